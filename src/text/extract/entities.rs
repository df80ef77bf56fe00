//! Named entity recognition: a linear sequence model over tokens, plus names inside hashtags.

use std::ops::Range;

use super::{
    is_calendar_word,
    weights::{FeatureHash, QuantizedWeights, Scorer, feature},
    words::{CASING_CAPITALIZED, CASING_LOWER, CASING_UNKNOWN, ExtractorInput, classify_casing},
};
use crate::text::{TokenKind, hash_table::hash_key, is_stop_word};

/// Number of BIO labels: [`OUTSIDE_LABEL`], then a begin and an inside label per entity kind.
pub const LABEL_COUNT: usize = 7;
/// The label of a token outside any entity.
pub const OUTSIDE_LABEL: usize = 0;

/// The embedded weights of the sequence model.
pub static MODEL: QuantizedWeights<LABEL_COUNT> =
    QuantizedWeights(include_bytes!("../../../models/entities.bin"));

/// A named person, location or organization.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entity {
    /// The range of token indices.
    pub tokens: Range<usize>,
    /// The entity type.
    pub kind: EntityKind,
    /// The range of a hashtag's words that form the name, if not all do, as in `#PrayForParis`.
    pub hashtag_word_range: Option<Range<usize>>,
}

/// The type of a named entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntityKind {
    /// A person.
    Person,
    /// A geographic location.
    Place,
    /// An organization.
    Organization,
}

impl EntityKind {
    const ALL: [Self; 3] = [Self::Person, Self::Place, Self::Organization];

    /// Returns this kind's begin label if `is_begin` is set, otherwise its inside label.
    pub(crate) fn to_label(self, is_begin: bool) -> usize {
        2 * self as usize + if is_begin { 1 } else { 2 }
    }
}

impl Entity {
    /// Returns the display name: `#AaronSwartz` becomes "Aaron Swartz". Handles retain their `@`.
    pub(crate) fn format_name(&self, words: &ExtractorInput) -> String {
        let surface_form = words.get_surface_form(self.tokens.clone());
        if words.tokens[self.tokens.start].kind != TokenKind::Hashtag || self.tokens.len() > 1 {
            return surface_form.replace('#', "");
        }
        let hashtag_words = words.models.split_hashtag(&surface_form);
        let lowercase = surface_form.to_ascii_lowercase();
        let capitalized_words = hashtag_words
            [self.hashtag_word_range.clone().unwrap_or(0..hashtag_words.len())]
        .iter()
        .map(|word| {
            let word = lowercase
                .find(word)
                .map_or(word.as_str(), |offset| &surface_form[offset..offset + word.len()]);
            let mut letters = word.chars();
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
        });
        let name = capitalized_words.collect::<Vec<String>>().join(" ");
        if name.is_empty() { surface_form } else { name }
    }
}

/// Returns the entities in `words`, in text order.
pub fn find_entities(words: &ExtractorInput) -> Vec<Entity> {
    let mut scores = Vec::with_capacity(words.tokens.len());
    visit_token_features(words, |features| scores.push(MODEL.compute_scores(features)));
    let mut entities: Vec<Entity> = vec![];
    for (index, label) in decode_best_labels(&MODEL, &scores).into_iter().enumerate() {
        match (label, entities.last_mut()) {
            (OUTSIDE_LABEL, _) => {
                let kind = EntityKind::ALL.into_iter().max_by(|a, b| {
                    scores[index][a.to_label(true)].total_cmp(&scores[index][b.to_label(true)])
                });
                entities.extend(kind.and_then(|kind| find_entity_in_hashtag(words, index, kind)));
            }
            (_, Some(last_entity)) if label % 2 == 0 => last_entity.tokens.end = index + 1,
            _ => entities.push(Entity {
                tokens: index..index + 1,
                kind: EntityKind::ALL[label / 2],
                hashtag_word_range: None,
            }),
        }
    }
    // The sequence model labels all of "#PrayForParis" as a name; narrow it to the last part.
    for entity in entities.iter_mut().filter(|entity| entity.tokens.len() == 1) {
        let inner_entity = find_entity_in_hashtag(words, entity.tokens.start, entity.kind);
        if let Some(word_range) = inner_entity
            .and_then(|inner_entity| inner_entity.hashtag_word_range)
            .filter(|word_range| word_range.start > 0)
        {
            let hashtag_words =
                words.models.split_hashtag(&words.get_surface_form(entity.tokens.clone()));
            if hashtag_words
                .get(word_range.start - 1)
                .is_some_and(|word| matches!(word.as_str(), "for" | "with" | "in" | "to"))
            {
                entity.hashtag_word_range = Some(word_range);
            }
        }
    }
    entities
}

/// Returns the feature for a transition from `previous_label`.
pub fn hash_transition_feature(previous_label: usize) -> FeatureHash {
    feature!("previous label", previous_label)
}

/// Returns the highest-scoring label sequence (Viterbi) in which every inside label follows a begin
/// or inside label of the same kind.
pub fn decode_best_labels(
    model: &impl Scorer<LABEL_COUNT>,
    scores: &[[f32; LABEL_COUNT]],
) -> Vec<usize> {
    let transitions: [_; LABEL_COUNT] = std::array::from_fn(|previous_label| {
        model.compute_scores(&[hash_transition_feature(previous_label)])
    });
    let mut best_scores = [f32::NEG_INFINITY; LABEL_COUNT];
    best_scores[OUTSIDE_LABEL] = 0.0;
    let mut backpointers = Vec::with_capacity(scores.len());
    for token_scores in scores {
        let mut token_backpointers = [0_u8; LABEL_COUNT];
        best_scores = std::array::from_fn(|label| {
            let allowed_labels =
                if label > 0 && label % 2 == 0 { label - 1..label + 1 } else { 0..LABEL_COUNT };
            let mut max_score = f32::NEG_INFINITY;
            for previous_label in allowed_labels {
                let score = best_scores[previous_label] + transitions[previous_label][label];
                if score > max_score {
                    (max_score, token_backpointers[label]) = (score, previous_label as u8);
                }
            }
            max_score + token_scores[label]
        });
        backpointers.push(token_backpointers);
    }
    let mut label =
        (0..LABEL_COUNT).max_by(|&a, &b| best_scores[a].total_cmp(&best_scores[b])).unwrap_or(0);
    let mut labels = vec![0; scores.len()];
    for (slot, token_backpointers) in labels.iter_mut().zip(backpointers).rev() {
        *slot = label;
        label = token_backpointers[label].into();
    }
    labels
}

/// Calls `visit` with the features of each token, in text order.
pub fn visit_token_features(words: &ExtractorInput, mut visit: impl FnMut(&[FeatureHash])) {
    let mut features = Vec::with_capacity(48);
    let mut previous_bigram_bucket = 0;
    for (index, token) in words.tokens.iter().enumerate() {
        let (word, previous, next) =
            (&words[index], words.get_neighbor(index, -1), words.get_neighbor(index, 1));
        let is_candidate_bigram = token.kind == TokenKind::Word
            && next.casing != CASING_LOWER
            && index + 1 < words.tokens.len();
        let next_bigram_bucket = if is_candidate_bigram {
            quantize_anchor_probability(words, words.get_folded_phrase(index..index + 2))
        } else {
            0
        };
        let (kind, starts_sentence) = (token.kind as u8, token.starts_sentence);
        features.clear();
        features.extend([
            feature!("kind", kind),
            feature!("form", word.form),
            feature!("form and shape", word.form, word.shape),
            feature!("suffix", word.suffix, kind),
            feature!("prefix", word.prefix, kind),
            feature!("shape", word.shape, words.style, starts_sentence),
            feature!("casing", word.casing, word.shape, words.style),
            feature!("commonness", word.log_frequency, word.casing, kind),
            feature!("tag", word.tag, word.casing),
            feature!("tags", previous.tag, word.tag, next.tag),
            feature!("cluster", word.clusters[0], kind),
            feature!("coarse cluster", word.clusters[1], word.shape),
            feature!("middle cluster", word.clusters[2]),
            feature!("anchors", previous_bigram_bucket, next_bigram_bucket, word.casing > 2),
            feature!("last form", previous.form, kind),
            feature!("next form", next.form, kind),
            feature!("last pair", previous.form, word.form),
            feature!("next pair", word.form, next.form),
            feature!("last cluster", previous.clusters[2], word.tag),
            feature!("next cluster", next.clusters[2], word.tag),
            feature!("last shape", previous.shape, word.shape, previous.casing),
            feature!("next shape", word.shape, next.shape, next.casing),
            feature!("second last", words.get_neighbor(index, -2).form),
            feature!("second next", words.get_neighbor(index, 2).form),
        ]);
        match token.kind {
            TokenKind::Word if word.casing != CASING_LOWER => {
                features.push(feature!(
                    "anchor",
                    quantize_anchor_probability(words, words.get_folded_word(index)),
                    word.casing
                ));
            }
            TokenKind::Hashtag | TokenKind::Mention => {
                append_hashtag_features(words, index, &mut features)
            }
            _ => {}
        }
        visit(&features);
        previous_bigram_bucket = next_bigram_bucket;
    }
}

/// Appends the features of the words in the hashtag or handle at `index` to `features`.
fn append_hashtag_features(words: &ExtractorInput, index: usize, features: &mut Vec<FeatureHash>) {
    let token = words.tokens[index];
    let (parts, kind) = (words.models.split_hashtag(token.text(words.text)), token.kind as u8);
    let mut casings = 0_u32;
    for (part_index, part) in parts.iter().enumerate().take(4) {
        let info = words.models.get_word_info(part);
        casings = casings * 8 + 1 + u32::from(info.map_or(CASING_UNKNOWN, classify_casing));
        features.push(feature!("part", hash_key(part), kind));
        features.push(feature!(
            "part cluster",
            info.map_or(u16::MAX, |info| info.cluster),
            part_index == 0,
            kind
        ));
    }
    features.push(feature!("part casings", casings, kind));
    features.push(feature!(
        "parts anchor",
        quantize_anchor_probability(words, &parts.join(" ")),
        parts.len() > 1,
        kind
    ));
}

/// Quantizes the anchor probability of `phrase` to 1 through 5, or 0 if it is not in the table.
fn quantize_anchor_probability(words: &ExtractorInput, phrase: &str) -> u8 {
    words.models.get_exact_anchor_probability(phrase).map_or(0, |probability| {
        1 + [0.02, 0.1, 0.3, 0.6].into_iter().filter(|&threshold| probability > threshold).count()
            as u8
    })
}

/// Finds a name in the hashtag at `index`: its longest run of words that are nearly always
/// capitalized. This is a rule because the training data labels only whole tokens, and few
/// hashtags.
fn find_entity_in_hashtag(
    words: &ExtractorInput,
    index: usize,
    kind: EntityKind,
) -> Option<Entity> {
    let token = Some(words.tokens[index]).filter(|token| token.kind == TokenKind::Hashtag)?;
    let hashtag = token.text(words.text);
    let parts = words.models.split_hashtag(hashtag);
    let casings: Vec<u8> = (parts.iter())
        .map(|part| {
            let is_word = part.len() > 2 && part.chars().all(char::is_alphabetic);
            let may_be_name = is_word && !is_stop_word(part) && !is_calendar_word(part);
            if may_be_name {
                words.models.get_word_info(part).map_or(CASING_UNKNOWN, classify_casing)
            } else {
                CASING_LOWER
            }
        })
        .collect();
    // An out-of-lexicon word is treated as a surname after a known name, and ignored elsewhere.
    let find_run_from = |start: usize| {
        let is_name_casing = |casing: &&u8| matches!(**casing, CASING_UNKNOWN | CASING_CAPITALIZED);
        start..start + casings[start..].iter().take(3).take_while(is_name_casing).count()
    };
    let runs =
        (0..parts.len()).filter(|&start| casings[start] == CASING_CAPITALIZED).map(find_run_from);
    let run = runs.min_by_key(|run| std::cmp::Reverse(run.len()))?;
    let is_name = run.len() > 1 || quantize_anchor_probability(words, &parts[run.start]) >= 3;
    let part = (run.len() < parts.len()).then_some(run);
    is_name.then_some(Entity { tokens: index..index + 1, kind, hashtag_word_range: part })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{Analysis, Analyzer, Models};

    fn extract_names(text: &str) -> Vec<String> {
        let (models, mut analysis) = (Models::embedded(), Analysis::default());
        Analyzer::new(models.clone()).analyze_text(text, &mut analysis);
        let words = ExtractorInput::from_analysis(&models, text, &analysis);
        find_entities(&words).iter().map(|entity| entity.format_name(&words)).collect()
    }

    #[test]
    fn entities_are_found_in_text_and_hashtags() {
        assert_eq!(
            extract_names("Angela Merkel's plane lands in New York"),
            ["Angela Merkel", "New York"]
        );
        assert_eq!(extract_names("#AaronSwartz, dead at 26 #scandal"), ["Aaron Swartz"]);
        assert_eq!(extract_names("so sad #PrayForParis #MondayMotivation"), ["Paris"]);
        assert_eq!(extract_names(""), [""; 0]);
    }

    #[test]
    fn inside_label_requires_preceding_begin_label() {
        let zero_weights = QuantizedWeights::<LABEL_COUNT>(&[0; 4 + LABEL_COUNT]);
        let mut token_scores = [0.0; LABEL_COUNT];
        (token_scores[EntityKind::Place.to_label(false)], token_scores[0]) = (5.0, 1.0);
        assert_eq!(decode_best_labels(&zero_weights, &[token_scores; 2]), [3, 4]);
    }
}
