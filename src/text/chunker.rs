//! Finds base noun phrases, which contain no other noun phrase. A possessor and the possessed noun
//! form one phrase, as in "Japan's economy".

use super::roles::WordRole;
use super::{ChunkLabel, Tag, Token};

/// Sets the chunk label of every token in `tokens`.
pub(crate) fn label_chunks(tokens: &mut [Token], roles: &[WordRole]) {
    let (mut start, mut parts) = (0, Vec::with_capacity(tokens.len()));
    for tokens in tokens.chunk_by_mut(|_, next| !next.starts_sentence) {
        let roles = &roles[start..];
        parts.clear();
        parts.extend(
            (0..tokens.len())
                .map(|index| NounPhrasePart::from_token(tokens, roles, index, start == 0)),
        );
        SentenceChunker { tokens, roles, parts: &parts }.label_chunks();
        start += tokens.len();
    }
}

struct SentenceChunker<'a> {
    tokens: &'a mut [Token],
    roles: &'a [WordRole],
    parts: &'a [NounPhrasePart],
}

/// The function that a token can have in a noun phrase.
#[derive(Clone, Copy, PartialEq)]
enum NounPhrasePart {
    /// A token that is a complete noun phrase.
    Pronoun,
    Determiner,
    Possessor,
    Adjective,
    Number,
    Noun,
    Name,
    None,
}

impl NounPhrasePart {
    /// Classifies the token at `index` in the sentence `tokens`.
    fn from_token(
        tokens: &[Token],
        roles: &[WordRole],
        index: usize,
        is_first_sentence: bool,
    ) -> Self {
        let part = match tokens[index].tag {
            Tag::Pronoun | Tag::Existential => Self::Pronoun,
            Tag::Determiner => Self::Determiner,
            Tag::PossessiveNoun | Tag::PossessiveProperNoun => Self::Possessor,
            Tag::Adjective => Self::Adjective,
            Tag::Numeral => Self::Number,
            Tag::Noun => Self::Noun,
            Tag::ProperNoun => Self::Name,
            _ => Self::None,
        };
        if !tokens[index].can_be_in_phrase() {
            Self::None
        } else if matches!(roles[index], WordRole::RelativeDay | WordRole::Indefinite)
            && part == Self::Noun
        {
            Self::Pronoun
        } else if tokens[index].tag == Tag::Mention
            && is_mention_used_as_name(tokens, roles, index, is_first_sentence)
        {
            Self::Name
        } else {
            part
        }
    }

    fn is_noun(self) -> bool {
        matches!(self, Self::Noun | Self::Name)
    }

    fn is_content(self) -> bool {
        self.is_noun() || matches!(self, Self::Adjective | Self::Number | Self::Possessor)
    }
}

impl SentenceChunker<'_> {
    fn label_chunks(&mut self) {
        let mut index = 0;
        while index < self.tokens.len() {
            let (end, resume_index) = self.match_noun_phrase(index);
            for token_index in index..end {
                self.tokens[token_index].chunk =
                    if token_index == index { ChunkLabel::Begin } else { ChunkLabel::Inside };
            }
            index = resume_index;
        }
    }

    /// Returns the end index of the noun phrase at `start` (equal to `start` if there is none), and
    /// the index at which to resume the search.
    fn match_noun_phrase(&self, start: usize) -> (usize, usize) {
        let (first, next_part) = (self.get_part(start), self.get_part(start + 1));
        let mut last_part = match first {
            NounPhrasePart::Pronoun
                if self.tokens[start].tag == Tag::Existential
                    && next_part == NounPhrasePart::Determiner =>
            {
                NounPhrasePart::Determiner
            }
            NounPhrasePart::Pronoun => return (start + 1, start + 1),
            NounPhrasePart::None
                if self.roles[start] == WordRole::Degree
                    && next_part == NounPhrasePart::Adjective =>
            {
                NounPhrasePart::Adjective
            }
            NounPhrasePart::None => return (start, start + 1),
            _ => first,
        };
        // Adjectives form a noun phrase only after a determiner, as in "the best".
        let has_determiner = last_part == NounPhrasePart::Determiner;
        let is_complete_phrase =
            last_part != NounPhrasePart::Adjective && self.roles[start] != WordRole::Article;
        let (mut end, mut index) = (start + usize::from(is_complete_phrase), start + 1);
        while index < self.tokens.len() && self.continues_phrase(last_part, index) {
            let part = self.get_part(index);
            index += 1;
            if part != NounPhrasePart::None
                && (part != NounPhrasePart::Adjective || has_determiner && !last_part.is_noun())
            {
                end = index;
            }
            last_part = if part == NounPhrasePart::None { NounPhrasePart::Adjective } else { part };
        }
        (end, index)
    }

    /// Returns `true` if the token at `index` continues a phrase that ends with `last_part`.
    fn continues_phrase(&self, last_part: NounPhrasePart, index: usize) -> bool {
        let (role, next_part) = (self.roles[index], self.get_part(index + 1));
        let is_complete = last_part.is_noun() || last_part == NounPhrasePart::Number;
        match self.get_part(index) {
            NounPhrasePart::Pronoun => false,
            NounPhrasePart::Determiner => last_part == NounPhrasePart::Determiner,
            _ if last_part.is_noun() && matches!(role, WordRole::Weekday | WordRole::Sequence) => {
                false
            }
            NounPhrasePart::Noun | NounPhrasePart::Name | NounPhrasePart::Possessor => true,
            NounPhrasePart::Number => last_part != NounPhrasePart::Noun || !next_part.is_content(),
            NounPhrasePart::Adjective => {
                !is_complete || last_part != NounPhrasePart::Noun && next_part.is_content()
            }
            NounPhrasePart::None => match (self.tokens[index].tag, role) {
                (_, WordRole::Coordinator) => self.is_coordination(index),
                (_, WordRole::Comma) => {
                    last_part == NounPhrasePart::Adjective && next_part == NounPhrasePart::Adjective
                }
                (_, WordRole::Quote) if !is_complete => next_part.is_content(),
                // A closing quote or a plural possessive, as in "the players' union".
                (_, WordRole::Quote) => {
                    next_part == NounPhrasePart::Noun
                        && self.tokens[index - 1].end == self.tokens[index].start
                }
                (Tag::Adverb, _) => !is_complete && next_part == NounPhrasePart::Adjective,
                // A participle, as in "the missing plane".
                (Tag::Verb, _) => {
                    matches!(last_part, NounPhrasePart::Determiner | NounPhrasePart::Possessor)
                        && next_part.is_content()
                }
                _ => false,
            },
        }
    }

    /// Returns `true` if the conjunction at `index` joins two like single words: "cats and dogs".
    fn is_coordination(&self, index: usize) -> bool {
        let (left, right) = (self.get_part(index - 1), self.get_part(index + 1));
        left == right
            && (left == NounPhrasePart::Adjective
                || left.is_content() && !self.get_part(index + 2).is_content())
    }

    fn get_part(&self, index: usize) -> NounPhrasePart {
        *self.parts.get(index).unwrap_or(&NounPhrasePart::None)
    }
}

/// Returns `true` if the mention at `index` is used as a name, not as an addressee or attribution.
fn is_mention_used_as_name(
    tokens: &[Token],
    roles: &[WordRole],
    index: usize,
    is_first_sentence: bool,
) -> bool {
    use Tag::*;
    let tag = |index: usize| tokens.get(index).map(|token| token.tag);
    match (tag(index.wrapping_sub(1)), tag(index + 1)) {
        (Some(Preposition), _) => roles[index - 1] != WordRole::Attribution,
        (Some(Verb | Determiner | Conjunction | Particle), _) => true,
        (Some(PossessiveNoun | PossessiveProperNoun), _) => true,
        (Some(Adjective | Numeral), Some(Noun | ProperNoun)) => true,
        (Some(Mention | Discourse), _) => false,
        (None, _) if is_first_sentence => false,
        (_, next) => matches!(next, Some(Verb | Conjunction)),
    }
}

#[cfg(test)]
mod tests {
    use crate::text::testing::parse_tagged_words;

    #[test]
    fn finds_base_noun_phrases() {
        for (words, expected) in [
            ("the/D very/R old/A stone/N bridge/N fell/V", "the very old stone bridge"),
            ("she/O gave/V Bo/^ a/D lift/N today/N", "she | Bo | a lift | today"),
            ("Japan's/Z economy/N is/V weak/A", "Japan's economy"),
            ("all/X the/D missing/V cats/N and/& dogs/N", "all the missing cats and dogs"),
            ("Ann/^ and/& Bo/^ Li/^ met/V Monday/^", "Ann | Bo Li | Monday"),
            ("a/D storm/N last/A night/N", "a storm | last night"),
            ("the/D best/A of/P 3/$ big/A games/N", "the best | 3 big games"),
            ("@ann/@ talk/V to/P @bo/@ via/P @cy/@", "@bo"),
            ("Rain/N ./, Wind/N on/P the/D", "Rain | Wind"),
        ] {
            let (text, analysis) = parse_tagged_words(words);
            let tokens = &analysis.tokens;
            let chunks = analysis.iter_chunks().map(|range| {
                &text[tokens[range.start].start as usize..tokens[range.end - 1].end as usize]
            });
            assert_eq!(chunks.collect::<Vec<_>>().join(" | "), expected);
        }
    }
}
