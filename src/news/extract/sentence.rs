//! The candidate triggers and arguments of one sentence.

use std::ops::Range;

use super::{
    ace::RoleSlot,
    lexicon::{LEXICON, Sense},
};
use crate::text::{
    ChunkLabel, Tag, TokenKind,
    extract::{Entity, EntityKind, is_calendar_word, words::ExtractorInput},
    hash_table::hash_key,
    is_stop_word,
};

/// Longer sentences are split into chunks of this length, which bounds the search time.
const MAX_SENTENCE_TOKENS: usize = 70;
/// Maximum distance between a trigger and its cue word.
const MAX_CUE_DISTANCE_TOKENS: usize = 4;

/// A word that may trigger an event.
pub struct TriggerCandidate {
    /// The index of the word in the text's tokens.
    pub token_index: usize,
    /// One sense for each subtype that the word can have in this context.
    pub senses: Vec<&'static Sense>,
}

/// A name, noun, number or pronoun that may be an argument.
pub struct ArgumentCandidate {
    /// The token range of the mention.
    pub tokens: Range<usize>,
    /// The token range of the enclosing noun phrase.
    pub phrase: Range<usize>,
    /// The hash of its class, such as "person".
    pub class: u64,
    /// `true` if the mention is a proper name.
    pub is_name: bool,
    /// `true` if the mention is the head of `phrase`, not a modifier or a possessor.
    pub is_head: bool,
}

impl ArgumentCandidate {
    /// Returns `false` if the mention cannot fill `slot` in any context, such as a name as a sum.
    pub fn can_fill_slot(&self, slot: RoleSlot) -> bool {
        let has_class = |class| self.class == hash_key(class);
        match slot {
            RoleSlot::Sum => has_class("money") || has_class("time"),
            _ if has_class("money") || has_class("time") => false,
            RoleSlot::Actor | RoleSlot::Undergoer => true,
            RoleSlot::Topic | RoleSlot::Means => {
                !(self.is_name || has_class("number") || has_class("pronoun"))
            }
            _ => !has_class("number"),
        }
    }
}

/// The trigger and argument candidates of one sentence.
pub struct SentenceCandidates<'a> {
    /// The words of the whole text.
    pub words: &'a ExtractorInput<'a>,
    /// The token range of the sentence.
    pub tokens: Range<usize>,
    /// The trigger candidates, in text order.
    pub triggers: Vec<TriggerCandidate>,
    /// The argument candidates, in text order.
    pub mentions: Vec<ArgumentCandidate>,
}

impl<'a> SentenceCandidates<'a> {
    /// Yields the sentences of `words` that contain at least one trigger candidate.
    pub fn iter_sentences(
        words: &'a ExtractorInput<'a>,
        entities: &'a [Entity],
    ) -> impl Iterator<Item = Self> {
        let chunks = words.iter_sentences().flat_map(|sentence| {
            let end = sentence.end;
            sentence
                .step_by(MAX_SENTENCE_TOKENS)
                .map(move |start| start..end.min(start + MAX_SENTENCE_TOKENS))
        });
        chunks.filter_map(move |tokens| {
            let triggers: Vec<_> = tokens
                .clone()
                .filter_map(|token_index| build_trigger_candidate(words, &tokens, token_index))
                .collect();
            let mut sentence = Self { words, tokens, triggers, mentions: vec![] };
            (!sentence.triggers.is_empty()).then(|| {
                sentence.find_mentions(entities);
                sentence
            })
        })
    }

    /// Returns the range of the noun phrase that contains `token_index`, or of that token alone.
    pub fn find_noun_phrase(&self, token_index: usize) -> Range<usize> {
        let is_continuation =
            |token_index: &usize| self.words.tokens[*token_index].chunk == ChunkLabel::Inside;
        let start = token_index
            - (self.tokens.start + 1..=token_index).rev().take_while(is_continuation).count();
        start
            ..token_index
                + 1
                + (token_index + 1..self.tokens.end).take_while(is_continuation).count()
    }

    /// Returns `true` if `trigger` is a noun with a single subtype of strength 2 or more, and the
    /// sentence mentions a location. Verbs, and nouns without a location, are too often figurative.
    pub fn is_unambiguous(&self, trigger: &TriggerCandidate) -> bool {
        let (tokens, token_index) = (self.words.tokens, trigger.token_index);
        let senses = LEXICON.get_senses(self.words[token_index].form);
        let is_noun = match tokens[token_index].tag {
            Tag::Noun => self.is_head(token_index),
            // The tagger mislabels the noun in "intense fighting" as a verb.
            Tag::Verb => {
                token_index > self.tokens.start && tokens[token_index - 1].tag == Tag::Adjective
            }
            _ => false,
        };
        is_noun
            && senses.iter().all(|sense| sense.subtype == senses[0].subtype)
            && senses.iter().any(|sense| sense.usage == b'n' && sense.strength >= 2)
            && self.mentions.iter().any(|mention| mention.class == hash_key("place"))
    }

    fn find_mentions(&mut self, entities: &[Entity]) {
        let words = self.words;
        let find_entity_at = |token_index| {
            entities
                .binary_search_by_key(&token_index, |entity| entity.tokens.start)
                .ok()
                .map(|entity_index| &entities[entity_index])
        };
        // In title case, common words such as "Killed" and "Soldiers" are mistagged as names.
        let is_common = |token_index: usize| {
            let form = words[token_index].form;
            words[token_index].casing < 4
                && (LEXICON.get_noun_class(form).is_some() || !LEXICON.get_senses(form).is_empty())
        };
        let is_proper = |token_index: usize| {
            words.tokens[token_index].tag.is_name()
                && !is_common(token_index)
                && !is_calendar_word(words.get_folded_word(token_index))
        };
        let mut token_index = self.tokens.start;
        while token_index < self.tokens.end {
            let token = words.tokens[token_index];
            let entity = find_entity_at(token_index)
                .filter(|entity| entity.tokens.len() > 1 || !is_common(token_index));
            let (end, class) = match (entity, token.tag) {
                (Some(entity), _) => {
                    (entity.tokens.end.min(self.tokens.end), Some(hash_entity_class(entity.kind)))
                }
                _ if is_proper(token_index) => {
                    let is_continuation = |&next_index: &usize| {
                        is_proper(next_index)
                            && find_entity_at(next_index).is_none()
                            && words.tokens[next_index - 1].tag == Tag::ProperNoun
                    };
                    (
                        token_index
                            + 1
                            + (token_index + 1..self.tokens.end)
                                .take_while(is_continuation)
                                .count(),
                        Some(hash_key("name")),
                    )
                }
                _ if is_calendar_word(words.get_folded_word(token_index))
                    || token.kind == TokenKind::Truncated =>
                {
                    (token_index + 1, None)
                }
                (
                    _,
                    Tag::Noun | Tag::PossessiveNoun | Tag::ProperNoun | Tag::PossessiveProperNoun,
                ) => {
                    let class = LEXICON
                        .get_noun_class(words[token_index].form)
                        .unwrap_or(hash_key("thing"));
                    (
                        token_index + 1,
                        Some(class).filter(|_| !is_stop_word(words.get_folded_word(token_index))),
                    )
                }
                (_, Tag::Numeral) if token.text(words.text).starts_with(['$', '£', '€']) => {
                    (token_index + 1, Some(hash_key("money")))
                }
                (_, Tag::Numeral) => (
                    token_index + 1,
                    Some(hash_key("number")).filter(|_| self.is_head(token_index)),
                ),
                (_, Tag::Pronoun) => {
                    let is_personal = matches!(
                        words.get_folded_word(token_index),
                        "he" | "she" | "they" | "him" | "her" | "them" | "i" | "we"
                    );
                    (token_index + 1, is_personal.then(|| hash_key("pronoun")))
                }
                _ => (token_index + 1, None),
            };
            if let Some(class) = class {
                let phrase =
                    self.find_noun_phrase(token_index).start..self.find_noun_phrase(end - 1).end;
                let is_name = entity.is_some() || is_proper(token_index);
                self.mentions.push(ArgumentCandidate {
                    tokens: token_index..end,
                    phrase,
                    class,
                    is_name,
                    is_head: self.is_head(end - 1),
                });
            }
            token_index = end;
        }
    }

    fn is_head(&self, token_index: usize) -> bool {
        self.find_noun_phrase(token_index).end == token_index + 1
            || is_calendar_word(self.words.get_folded_word(token_index + 1))
    }
}

fn hash_entity_class(kind: EntityKind) -> u64 {
    hash_key(match kind {
        EntityKind::Person => "person",
        EntityKind::Place => "place",
        EntityKind::Organization => "group",
    })
}

fn build_trigger_candidate(
    words: &ExtractorInput,
    sentence: &Range<usize>,
    token_index: usize,
) -> Option<TriggerCandidate> {
    let token = words.tokens[token_index];
    if !matches!(token.kind, TokenKind::Word | TokenKind::Hashtag) {
        return None;
    }
    let cue_window = token_index.saturating_sub(MAX_CUE_DISTANCE_TOKENS).max(sentence.start)
        ..sentence.end.min(token_index + MAX_CUE_DISTANCE_TOKENS + 1);
    let matching_senses = LEXICON.get_senses(words[token_index].form).iter().filter(|sense| {
        let has_cue = cue_window.clone().any(|cue_index| {
            cue_index != token_index && sense.cues.contains(&words[cue_index].form)
        });
        (has_cue || sense.cues.is_empty())
            && sense
                .particle
                .is_none_or(|particle| words.get_neighbor(token_index, 1).form == particle)
    });
    let mut senses: Vec<&Sense> = vec![];
    for sense in matching_senses {
        match senses.iter_mut().find(|existing| existing.subtype == sense.subtype) {
            Some(existing) if !existing.matches_tag(token.tag) && sense.matches_tag(token.tag) => {
                *existing = sense
            }
            Some(_) => {}
            None => senses.push(sense),
        }
    }
    (!senses.is_empty()).then_some(TriggerCandidate { token_index, senses })
}
