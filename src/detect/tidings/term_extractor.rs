//! Extracts a text's terms: the stems of its content words, and pairs of adjacent stems.

use std::ops::Range;

use super::{
    copies::PackedWord,
    cues::{self, Cue, CueSet},
    words::{self, SpellingCache, TokenWord},
};
use crate::{
    detect::interner::KeyInterner,
    text::{Analysis, Models, Tag, Token, TokenKind},
};

/// Maximum number of tokens processed per text. A long post states its topic within this limit.
pub(super) const MAX_TEXT_TOKENS: usize = u8::MAX as usize;

/// A property of one term occurrence.
#[derive(Clone, Copy)]
pub(crate) enum OccurrenceFlag {
    /// The term consists of two adjacent words.
    Pair,
    /// A pair whose first word is in the previous token.
    TwoTokens,
    /// Not the term's first occurrence in its text.
    Repeat,
    /// The word is a name or part of a mention.
    Name,
    /// The token is a word tagged as a verb.
    Verb,
    /// The token is a number.
    Number,
    /// The token is a hashtag.
    Hashtag,
    /// The token is a mention.
    Mention,
}

impl OccurrenceFlag {
    fn to_mask_if(self, condition: bool) -> u8 {
        u8::from(condition) << self as u8
    }
}

/// One occurrence of a term. Packed, because a large day contains tens of millions.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(2))]
pub(crate) struct TermOccurrence {
    term_id: u32,
    token_index: u8,
    flags: u8,
}

impl TermOccurrence {
    /// Returns the term's index in [`TermExtractor::keys`].
    pub fn term_id(self) -> usize {
        self.term_id as usize
    }

    /// Returns `true` if `flag` is set.
    pub fn has_flag(self, flag: OccurrenceFlag) -> bool {
        self.flags & flag.to_mask_if(true) != 0
    }

    /// Returns the index range of the one or two tokens that contain the occurrence.
    pub fn get_token_range(self) -> Range<usize> {
        let last_index = usize::from(self.token_index);
        last_index - usize::from(self.has_flag(OccurrenceFlag::TwoTokens))..last_index + 1
    }
}

/// Extracts terms from texts and assigns each distinct term an id.
#[derive(Default)]
pub(crate) struct TermExtractor {
    terms: KeyInterner,
    /// The term occurrences of the current text.
    occurrences: Vec<TermOccurrence>,
    /// The term key of each of `occurrences`.
    occurrence_keys: Vec<u64>,
    words: Vec<TokenWord>,
    packed_words: Vec<PackedWord>,
}

impl TermExtractor {
    /// Returns all term keys, indexed by term id.
    pub fn keys(&self) -> &[u64] {
        self.terms.keys()
    }

    /// Returns all words of the most recently processed text.
    pub(super) fn get_packed_words(&self) -> &[PackedWord] {
        &self.packed_words
    }

    /// Returns the term occurrences of `text`, in order.
    pub fn extract_terms(
        &mut self,
        models: &Models,
        text: &str,
        analysis: &Analysis,
    ) -> &[TermOccurrence] {
        SpellingCache::with_pooled_cache(models, |cache| {
            self.extract_terms_and_cues(models, cache, text, analysis).0
        })
    }

    /// Returns the term occurrences of `text` in order, and its cues.
    pub(super) fn extract_terms_and_cues(
        &mut self,
        models: &Models,
        cache: &mut SpellingCache,
        text: &str,
        analysis: &Analysis,
    ) -> (&[TermOccurrence], CueSet) {
        self.occurrences.clear();
        self.occurrence_keys.clear();
        self.words.clear();
        self.packed_words.clear();
        let mut starts_clause = true;
        let mut cues = CueSet::default();
        // The key and token index of the immediately preceding term.
        let mut previous: Option<(u64, u8)> = None;
        let tokens = &analysis.tokens[..analysis.tokens.len().min(MAX_TEXT_TOKENS)];
        let start_index = find_body_start(text, &analysis.tokens).min(tokens.len());
        let body = (0..MAX_TEXT_TOKENS as u8).zip(tokens).skip(start_index);
        for ((index, token), words) in
            body.zip(cache.lookup_words(models, text, &tokens[start_index..]))
        {
            let is_word_or_number = matches!(token.kind, TokenKind::Word | TokenKind::Number);
            previous = previous.filter(|_| is_word_or_number && !token.starts_sentence);
            let has_term = words.iter().any(|word| word.term_key().is_some());
            cues.extend(cues::detect_token_cue(
                text,
                &analysis.tokens[..=usize::from(index)],
                has_term,
            ));
            starts_clause |= token.starts_sentence
                || words.is_empty()
                || token.text(text).eq_ignore_ascii_case("via");
            for word in words {
                self.packed_words.push(PackedWord::new(token, word, starts_clause));
                starts_clause = false;
                if let Some(term) = word.term_key() {
                    let flags = compute_flags(token, word);
                    self.push_occurrence(term, index, flags);
                    if let Some((previous_term, previous_index)) = previous {
                        let flags = flags
                            | OccurrenceFlag::Pair.to_mask_if(true)
                            | OccurrenceFlag::TwoTokens.to_mask_if(previous_index != index);
                        self.push_occurrence(
                            words::compute_pair_key(previous_term, term),
                            index,
                            flags,
                        );
                    }
                }
                previous = word.term_key().map(|term| (term, index));
            }
            self.words.extend(words);
            previous = previous.filter(|_| is_word_or_number);
        }
        self.assign_term_ids();
        cues.extend(cues::find_phrase_cues(&self.words));
        let mut subjects = analysis.frames.iter().filter_map(|frame| frame.subject.as_ref());
        let has_actor = subjects.any(|subject| analysis.tokens[subject.end - 1].tag.is_name());
        cues.extend(has_actor.then_some(Cue::Actor));
        (&self.occurrences, cues)
    }

    fn push_occurrence(&mut self, key: u64, token_index: u8, flags: u8) {
        self.occurrence_keys.push(key);
        self.occurrences.push(TermOccurrence { term_id: 0, token_index, flags });
    }

    fn assign_term_ids(&mut self) {
        self.terms.prefetch_slots(&self.occurrence_keys);
        // A 128-bit filter indexed by the top seven bits of each key; it avoids most linear searches.
        let mut seen_mask = 0u128;
        for (index, &key) in self.occurrence_keys.iter().enumerate() {
            let bit = 1 << (key >> 57);
            let is_repeat = seen_mask & bit != 0 && self.occurrence_keys[..index].contains(&key);
            seen_mask |= bit;
            self.occurrences[index].term_id = self.terms.intern(key).0;
            self.occurrences[index].flags |= OccurrenceFlag::Repeat.to_mask_if(is_repeat);
        }
    }
}

fn compute_flags(token: &Token, word: &TokenWord) -> u8 {
    let is_tagged_name = token.kind == TokenKind::Word && token.tag.is_name();
    OccurrenceFlag::Name
        .to_mask_if(word.is_name || is_tagged_name || token.kind == TokenKind::Mention)
        | OccurrenceFlag::Verb.to_mask_if(token.kind == TokenKind::Word && token.tag == Tag::Verb)
        | OccurrenceFlag::Number.to_mask_if(token.kind == TokenKind::Number)
        | OccurrenceFlag::Hashtag.to_mask_if(token.kind == TokenKind::Hashtag)
        | OccurrenceFlag::Mention.to_mask_if(token.kind == TokenKind::Mention)
}

/// Returns the index of the first token after "RT @someone:" or after a reply's leading mentions.
pub(super) fn find_body_start(text: &str, tokens: &[Token]) -> usize {
    let is_mention = |token: &&Token| token.kind == TokenKind::Mention;
    let is_inflected = |verb: &str| verb.ends_with('s') || verb.ends_with("ed");
    match tokens {
        [marker, author, colon, ..] if is_mention(&author) && marker.text(text) == "RT" => {
            2 + usize::from(colon.text(text) == ":")
        }
        // "@NASA launches a probe" is about the account, not to it.
        [_, verb, ..] if verb.tag == Tag::Verb && is_inflected(verb.text(text)) => 0,
        _ => tokens.iter().take_while(is_mention).count(),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::text::Analyzer;

    fn extract_keys_and_cues(text: &str) -> (BTreeSet<u64>, CueSet) {
        let (models, mut analysis, mut extractor) =
            (Models::embedded(), Analysis::default(), TermExtractor::default());
        Analyzer::new(models.clone()).analyze_text(text, &mut analysis);
        let cues = SpellingCache::with_pooled_cache(&models, |cache| {
            extractor.extract_terms_and_cues(&models, cache, text, &analysis).1
        });
        (extractor.keys().iter().copied().collect(), cues)
    }

    #[test]
    fn spelling_variants_produce_same_terms() {
        let (terms, _) = extract_keys_and_cues("Harbour Bridge");
        assert_eq!(terms.len(), 3);
        for text in
            ["#HarbourBridge", "the harbour-bridge's", "RT @news: HARBOUR BRIDGES on Friday"]
        {
            assert_eq!(extract_keys_and_cues(text).0, terms, "{text}");
        }
    }

    #[test]
    fn phrases_and_punctuation_produce_cues() {
        for (text, cue) in [
            ("RT &amp; follow for a chance to win!", Cue::Giveaway),
            ("We’re sorry, please DM us", Cue::Service),
            ("Ten years ago we opened", Cue::Throwback),
            ("Enjoy #WorldBeeDay", Cue::Observance),
            ("It is Open Data Week", Cue::Observance),
            ("Is it true?", Cue::Question),
        ] {
            assert!(extract_keys_and_cues(text).1.contains(cue), "{text}");
        }
        assert_eq!(extract_keys_and_cues("the river at dawn").1, CueSet::default());
    }
}
