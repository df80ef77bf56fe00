//! The normalized word sequence that n-gram models take as input.

use std::ops::Range;

use crate::text::{Analysis, Models, TokenKind, hash_table::hash_key};

/// The boundary between a word and the previous word, ordered by strength.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WordBoundary {
    None,
    /// Punctuation, a hashtag, a mention, a link or an emoji.
    Break,
    Sentence,
}

/// The normalized words and numbers of one text.
#[derive(Debug, Default)]
pub struct NormalizedWords {
    /// Each word, followed by a space.
    text: String,
    end_offsets: Vec<usize>,
    boundaries: Vec<WordBoundary>,
    pub(super) keys: Vec<u64>,
}

impl NormalizedWords {
    /// Replaces the contents with the words of `text`, given its `analysis`.
    pub fn load_analysis(&mut self, models: &Models, text: &str, analysis: &Analysis) {
        self.text.clear();
        self.end_offsets.clear();
        self.boundaries.clear();
        self.keys.clear();
        let mut boundary = WordBoundary::Sentence;
        for token in &analysis.tokens {
            if token.starts_sentence {
                boundary = WordBoundary::Sentence;
            }
            if !matches!(token.kind, TokenKind::Word | TokenKind::Number) {
                boundary = boundary.max(WordBoundary::Break);
                continue;
            }
            let mut end = self.text.len();
            models.normalize_token(text, token, &mut self.text);
            // A normalized form may have several words, such as "going to".
            for word in self.text[end..].split(' ') {
                end += word.len() + 1;
                self.end_offsets.push(end);
                self.keys.push(hash_key(word));
                self.boundaries.push(std::mem::replace(&mut boundary, WordBoundary::None));
            }
            self.text.push(' ');
        }
    }

    /// Iterates over the words in text order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.text.split_terminator(' ')
    }

    /// Returns the words in the non-empty index range `words`, joined by spaces.
    pub(super) fn get_phrase(&self, words: Range<usize>) -> &str {
        let start =
            words.start.checked_sub(1).map_or(0, |previous_index| self.end_offsets[previous_index]);
        &self.text[start..self.end_offsets[words.end - 1] - 1]
    }

    /// Splits the text at every boundary at least as strong as `min_boundary`, into word index
    /// ranges.
    pub(super) fn split_at_boundaries(
        &self,
        min_boundary: WordBoundary,
    ) -> impl Iterator<Item = Range<usize>> {
        self.boundaries.chunk_by(move |_, &boundary| boundary < min_boundary).scan(
            0,
            |end, boundaries| {
                *end += boundaries.len();
                Some(*end - boundaries.len()..*end)
            },
        )
    }

    /// Iterates over the word hashes of each sentence, enclosed in the `<s>` and `</s>` markers.
    pub(crate) fn iter_sentences(&self) -> impl Iterator<Item = Vec<u64>> {
        let (start, end) = ([hash_key("<s>")], [hash_key("</s>")]);
        self.split_at_boundaries(WordBoundary::Sentence)
            .map(move |words| [&start, &self.keys[words], &end].concat())
    }
}
