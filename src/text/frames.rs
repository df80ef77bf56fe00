//! Finds frames: a verb phrase of the pattern `V | VP | VW*P`, and the nearest noun phrase on each
//! side of it within the sentence.

use std::ops::Range;

use super::analysis::find_chunk_range;
use super::roles::WordRole;
use super::{ChunkLabel, FrameSpan, Tag, Token};

/// Replaces `output` with the frames of `tokens`, which must be tagged and chunked.
pub(crate) fn find_frames(tokens: &[Token], roles: &[WordRole], output: &mut Vec<FrameSpan>) {
    output.clear();
    let mut start = 0;
    for sentence in tokens.chunk_by(|_, next| !next.starts_sentence) {
        let end = start + sentence.len();
        FrameFinder { tokens: &tokens[..end], roles, start }.find_frames(output);
        start = end;
    }
}

/// Finds the frames of one sentence, `tokens[start..]`.
struct FrameFinder<'a> {
    tokens: &'a [Token],
    roles: &'a [WordRole],
    start: usize,
}

impl FrameFinder<'_> {
    fn find_frames(&self, output: &mut Vec<FrameSpan>) {
        // Both noun phrase iterators only advance, so the time is linear in the sentence length.
        let mut subject_candidates = self.iter_arguments().peekable();
        let mut object_candidates = self.iter_arguments().peekable();
        let (mut index, mut nearest_subject) = (self.start, None);
        while index < self.tokens.len() {
            let Some(verb) = self.match_verb_phrase(index) else {
                index += 1;
                continue;
            };
            while let Some(phrase) = subject_candidates.next_if(|phrase| phrase.end <= verb.start) {
                nearest_subject = Some(phrase);
            }
            while object_candidates.next_if(|phrase| phrase.start < verb.end).is_some() {}
            let subject = match self.tokens[index].tag {
                Tag::ExistentialVerb => None,
                Tag::NominalVerb => Some(index..index + 1),
                Tag::ProperNounVerb => {
                    let rest_of_name =
                        nearest_subject.as_ref().filter(|phrase| phrase.end == index);
                    Some(rest_of_name.map_or(index, |phrase| phrase.start)..index + 1)
                }
                _ => nearest_subject.clone(),
            };
            let object = object_candidates.peek().cloned();
            index = verb.end;
            if subject.is_some() || object.is_some() {
                output.push(FrameSpan { subject, verb, object });
            }
        }
    }

    /// Iterates over the candidate arguments: noun phrases, and contractions that contain a
    /// subject.
    fn iter_arguments(&self) -> impl Iterator<Item = Range<usize>> {
        (self.start..self.tokens.len())
            .filter(|&index| {
                self.tokens[index].chunk == ChunkLabel::Begin || self.is_contraction(index)
            })
            .map(|index| find_chunk_range(self.tokens, index))
            .filter(|phrase| phrase.len() > 1 || !self.is_placeholder(phrase.start))
    }

    /// Returns `true` if the token at `index` is a wh-word or existential "there".
    fn is_placeholder(&self, index: usize) -> bool {
        match self.roles[index] {
            WordRole::Wh => true,
            WordRole::That => {
                index > self.start && self.tokens[index - 1].chunk != ChunkLabel::Outside
            }
            _ => matches!(self.tokens[index].tag, Tag::Existential | Tag::ExistentialVerb),
        }
    }

    /// Returns the longest verb phrase match at index `start`, merged with all adjacent matches.
    fn match_verb_phrase(&self, start: usize) -> Option<Range<usize>> {
        let first_verb_end =
            if self.is_contraction(start) { Some(start + 1) } else { self.match_verb(start) };
        let mut end = self.match_complement(first_verb_end?);
        while let Some(next_verb_end) = self.match_verb(end) {
            end = self.match_complement(next_verb_end);
        }
        Some(start..end)
    }

    /// Matches `adverb? verb` at `index` and returns the end index.
    fn match_verb(&self, index: usize) -> Option<usize> {
        let index = index + usize::from(self.is_adverb(index));
        self.has_tag_outside_chunk(index, Tag::Verb).then_some(index + 1)
    }

    /// Matches `particle? adverb? (W* P)?` at `index` and returns the end index.
    fn match_complement(&self, mut index: usize) -> usize {
        index += usize::from(self.has_tag_outside_chunk(index, Tag::Particle));
        index += usize::from(self.is_adverb(index));
        let filler_count = (index..self.tokens.len())
            .take_while(|&token_index| self.is_filler(token_index))
            .count();
        let prepositions = (index + filler_count..self.tokens.len())
            .take_while(|&token_index| self.is_preposition(token_index));
        prepositions.last().map_or(index, |last| last + 1)
    }

    fn has_tag_outside_chunk(&self, index: usize, tag: Tag) -> bool {
        self.tokens.get(index).is_some_and(|token| {
            token.tag == tag && token.chunk == ChunkLabel::Outside && token.can_be_in_phrase()
        })
    }

    fn is_contraction(&self, index: usize) -> bool {
        self.tokens[index].tag.is_contraction() && self.tokens[index].can_be_in_phrase()
    }

    fn is_adverb(&self, index: usize) -> bool {
        self.has_tag_outside_chunk(index, Tag::Adverb) && self.roles[index] != WordRole::Wh
    }

    /// Returns `true` if the token at `index` matches `W` in the pattern.
    fn is_filler(&self, index: usize) -> bool {
        let token = &self.tokens[index];
        let is_candidate =
            token.chunk != ChunkLabel::Outside || matches!(token.tag, Tag::Adjective | Tag::Adverb);
        is_candidate && self.roles[index] != WordRole::Wh && !token.tag.is_contraction()
    }

    /// Returns `true` if the token at `index` matches `P` in the pattern.
    fn is_preposition(&self, index: usize) -> bool {
        (self.has_tag_outside_chunk(index, Tag::Preposition)
            || self.has_tag_outside_chunk(index, Tag::Particle))
            && !matches!(self.roles[index], WordRole::Subordinator | WordRole::That | WordRole::Wh)
    }
}

#[cfg(test)]
mod tests {
    use crate::text::Models;
    use crate::text::testing::parse_tagged_words;

    #[test]
    fn frames_match_verb_phrase_pattern() {
        for (words, expected) in [
            ("Ann/^ sells/V boats/N", "ann|sells|boats"),
            ("Ann/^ gave/V up/T on/P boats/N", "ann|gave up on|boats"),
            ("Oslo/^ gets/V its/D best/A win/N in/P years/N", "oslo|gets its best win in|years"),
            ("Ann/^ wants/V to/P sell/V boats/N", "ann|wants to sell|boats"),
            ("Ann/^ did/V not/R sell/V boats/N", "ann|did not sell|boats"),
            ("Ann/^ never/R sold/V boats/N", "ann|never sold|boats"),
            ("Ann/^ said/V that/P Bo/^ left/V", "ann|said|bo bo|left|"),
            ("the/D man/N who/O sold/V it/O", "the man|sold|it"),
            ("the/D law/N that/O bans/V it/O", "the law|bans|it"),
            ("there/X is/V a/D fire/N", "|is|a fire"),
            ("Ann/^ left/V ./, Rain/N ./, Go/V !/,", "ann|left|"),
            ("they're/L closing/V schools/N", "they|are closing|schools"),
            ("Bo/^ Li's/M been/V fined/V", "bo li|has been fined|"),
            ("Ann/^ says/V she's/L in/P Oslo/^", "ann|says|she she|is in|oslo"),
            ("we/O ❤/V Oslo/^", ""),
            ("ppl/N luv/V #NewYork/^", "people|love|new york"),
        ] {
            let (text, analysis) = parse_tagged_words(words);
            let frames = analysis.frames.iter().map(|span| {
                let mut slots = Default::default();
                Models::embedded().write_frame(&text, &analysis, span, &mut slots);
                slots.join("|")
            });
            assert_eq!(frames.collect::<Vec<_>>().join(" "), expected);
        }
    }
}
