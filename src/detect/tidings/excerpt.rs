//! Finds the token ranges of a sentence that are self-contained excerpts.

use std::ops::Range;

use super::modality::{Sentence, is_in_word_list};
use crate::text::{ChunkLabel, Tag, Token, TokenKind};

const MAX_EXCERPT_WORDS: usize = 20;

/// Words of a prefix label, such as "Breaking news:", that only introduces the sentence.
const PREFIX_LABEL_WORDS: &str = "breaking news just in new update watch live icymi exclusive video latest the \
                      developing alert official thread read now today";

/// The type of boundary at which an excerpt ends, from best to worst.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExcerptBoundary {
    Sentence,
    /// Before a comma, a dash or a word that starts a clause.
    Clause,
    /// Before a preposition.
    Phrase,
    /// After any noun phrase.
    Noun,
}

/// A text with its tokens.
#[derive(Clone, Copy)]
pub(super) struct TokenizedText<'a> {
    pub text: &'a str,
    pub tokens: &'a [Token],
}

impl TokenizedText<'_> {
    pub fn get_token_text(&self, index: usize) -> &str {
        self.tokens[index].text(self.text)
    }

    pub fn is_quote(&self, index: usize) -> bool {
        self.tokens[index].kind == TokenKind::Punctuation
            && matches!(self.get_token_text(index), "\"" | "“" | "”" | "'" | "‘" | "’" | "&quot;")
    }

    fn is_separator(&self, index: usize) -> bool {
        matches!(self.get_token_text(index), ":" | "-" | "--" | "–" | "—" | "|" | ";")
    }

    fn is_word(&self, index: usize) -> bool {
        matches!(self.tokens[index].kind, TokenKind::Word | TokenKind::Number)
    }

    pub fn is_hashtag_or_mention(&self, index: usize) -> bool {
        matches!(self.tokens[index].kind, TokenKind::Hashtag | TokenKind::Mention)
    }

    /// Yields the self-contained prefixes of `sentence`, including all of it if it is short and complete.
    pub fn iter_excerpts(
        self,
        sentence: &Sentence,
    ) -> impl Iterator<Item = (Range<usize>, ExcerptBoundary)> {
        let start = self.find_content_start(sentence.tokens.clone());
        let end = self.find_content_end(start..sentence.tokens.end);
        let mut word_count = 0;
        let last_indices = (start..end).take_while(move |&last| {
            word_count +=
                usize::from(last == start || self.tokens[last].start > self.tokens[last - 1].end);
            word_count <= MAX_EXCERPT_WORDS
        });
        let is_complete = !sentence.is_truncated;
        last_indices.filter_map(move |last| {
            Some((start..last + 1, self.classify_boundary(last, end, is_complete)?))
        })
    }

    /// Returns the first token index after any prefix label and leading hashtags, mentions and emoji.
    fn find_content_start(&self, Range { mut start, end }: Range<usize>) -> usize {
        let is_label = |index: usize| {
            !self.is_word(index)
                && !self.is_separator(index)
                && self.tokens[index].kind != TokenKind::Mention
                || is_in_word_list(self.get_token_text(index), PREFIX_LABEL_WORDS)
        };
        let after_label = (start..end).find(|&index| !is_label(index));
        start = after_label.filter(|&index| self.is_separator(index)).unwrap_or(start);
        let continues_sentence = |index: usize| {
            index + 1 < end
                && (self.get_token_text(index + 1).starts_with(char::is_lowercase)
                    || self.tokens[index + 1].tag == Tag::Verb)
        };
        let can_start = |&index: &usize| {
            self.is_word(index)
                || self.is_quote(index)
                || self.is_hashtag_or_mention(index) && continues_sentence(index)
        };
        (start..end).find(can_start).unwrap_or(end)
    }

    /// Returns the end index, excluding any link, "via" attribution, and trailing tags and punctuation.
    fn find_content_end(&self, Range { start, end }: Range<usize>) -> usize {
        let is_attribution = |index: usize| {
            index > start
                && index + 3 >= end
                && self.get_token_text(index).eq_ignore_ascii_case("via")
        };
        let end = (start..end)
            .find(|&index| self.tokens[index].kind == TokenKind::Link || is_attribution(index))
            .unwrap_or(end);
        let is_complement = |index: usize| {
            index > start
                && matches!(
                    self.tokens[index - 1].tag,
                    Tag::Preposition | Tag::Determiner | Tag::Conjunction | Tag::Verb
                )
        };
        let can_end = |&index: &usize| {
            self.is_word(index)
                || self.is_quote(index)
                || self.get_token_text(index) == ")"
                || self.get_token_text(index).contains('?')
                || self.is_hashtag_or_mention(index) && is_complement(index)
        };
        (start..end).rfind(can_end).map_or(start, |last| last + 1)
    }

    /// Returns the boundary type after token `last`, or `None` if an excerpt cannot end there.
    fn classify_boundary(
        &self,
        last: usize,
        end: usize,
        is_complete: bool,
    ) -> Option<ExcerptBoundary> {
        let (token, next) = (&self.tokens[last], last + 1);
        if matches!(token.tag, Tag::Preposition | Tag::Determiner | Tag::Conjunction)
            && !(next == end
                && is_complete
                && is_in_word_list(self.get_token_text(last), "in on up out over off this all"))
        {
            return None;
        }
        let ends_noun = token.chunk != ChunkLabel::Outside
            && !matches!(
                token.tag,
                Tag::Adjective | Tag::PossessiveNoun | Tag::PossessiveProperNoun
            )
            && self.tokens.get(next).is_none_or(|next| next.chunk != ChunkLabel::Inside);
        if next == end {
            return if is_complete {
                Some(ExcerptBoundary::Sentence)
            } else {
                ends_noun.then_some(ExcerptBoundary::Noun)
            };
        }
        let can_end_clause = ends_noun
            || matches!(token.tag, Tag::Verb | Tag::Adverb | Tag::Particle)
            || self.is_quote(last);
        let following = self.get_token_text(next);
        if can_end_clause
            && (self.is_separator(next) && following != ":" || matches!(following, "," | "("))
        {
            return Some(ExcerptBoundary::Clause);
        }
        let needs_continuation = following == "to" || self.tokens[next].tag == Tag::Verb;
        (ends_noun && !needs_continuation).then(|| match self.tokens[next].tag {
            Tag::Preposition | Tag::Conjunction
                if is_in_word_list(
                    following,
                    "after as amid because following while despite but",
                ) =>
            {
                ExcerptBoundary::Clause
            }
            Tag::Preposition | Tag::Conjunction if !is_in_word_list(following, "of than") => {
                ExcerptBoundary::Phrase
            }
            _ => ExcerptBoundary::Noun,
        })
    }
}
