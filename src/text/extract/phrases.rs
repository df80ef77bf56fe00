//! Extracts event phrases: the verbs, nouns and adjectives that denote an event.

use std::ops::Range;

use super::{
    Entity,
    weights::{FeatureHash, QuantizedWeights, Scorer, feature},
    words::ExtractorInput,
};
use crate::text::{Tag, TokenKind, is_stop_word};

/// Linear model of the log odds that a word denotes an event.
pub static MODEL: QuantizedWeights<1> =
    QuantizedWeights(include_bytes!("../../../models/event-phrases.bin"));

/// Returns the token ranges of the event phrases outside `entities` whose log odds exceed
/// `min_log_odds`. A verb's range includes its particle.
pub fn find_event_phrases(
    words: &ExtractorInput,
    entities: &[Entity],
    min_log_odds: f32,
) -> Vec<Range<usize>> {
    let mut entities = entities.iter().peekable();
    let mut phrases = vec![];
    for index in 0..words.tokens.len() {
        while entities.next_if(|entity| entity.tokens.end <= index).is_some() {}
        let next_entity_start = entities.peek().map_or(usize::MAX, |entity| entity.tokens.start);
        if index < next_entity_start
            && compute_phrase_features(words, index)
                .is_some_and(|features| MODEL.compute_scores(&features)[0] > min_log_odds)
        {
            let has_particle = words.tokens[index].tag == Tag::Verb
                && words.tokens.get(index + 1).is_some_and(|next| next.tag == Tag::Particle)
                && index + 1 < next_entity_start;
            phrases.push(index..index + 1 + usize::from(has_particle));
        }
    }
    phrases
}

/// Returns the features of the token at `index`, or `None` if it is not a content word.
pub fn compute_phrase_features(words: &ExtractorInput, index: usize) -> Option<[FeatureHash; 17]> {
    let token = words.tokens[index];
    let is_content = matches!(token.tag, Tag::Verb | Tag::Noun | Tag::Adjective)
        && matches!(token.kind, TokenKind::Word | TokenKind::Hashtag)
        && !is_stop_word(words.get_folded_word(index));
    let (word, previous, next) =
        (&words[index], words.get_neighbor(index, -1), words.get_neighbor(index, 1));
    is_content.then_some([
        feature!("tag", word.tag),
        feature!("form", word.form),
        feature!("form and tag", word.form, word.tag),
        feature!("prefix", word.prefix, word.tag),
        feature!("suffix", word.suffix, word.tag),
        feature!("ending", word.suffix & 0xffff, word.tag),
        feature!("cluster", word.clusters[0], word.tag),
        feature!("coarse cluster", word.clusters[1], word.tag),
        feature!("middle cluster", word.clusters[2]),
        feature!("commonness", word.log_frequency, word.tag),
        feature!("casing", word.casing, word.tag),
        feature!("last tag", previous.tag, word.tag),
        feature!("next tag", word.tag, next.tag),
        feature!("last form", previous.form, word.tag),
        feature!("next form", word.tag, next.form),
        feature!("last cluster", previous.clusters[2], word.tag),
        feature!("next cluster", word.tag, next.clusters[2]),
    ])
}

#[cfg(test)]
mod tests {
    use crate::text::{Analysis, Analyzer, Models, extract::extract_mentions};

    #[test]
    fn only_event_verbs_and_nouns_are_extracted() {
        let (models, mut analysis) = (Models::embedded(), Analysis::default());
        let text = "The old bridge has collapsed after an earthquake in Peru";
        Analyzer::new(models.clone()).analyze_text(text, &mut analysis);
        assert_eq!(extract_mentions(&models, text, &analysis).phrases, [4..5, 7..8]);
    }
}
