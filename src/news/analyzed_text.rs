//! Builds event tuples from one analyzed tweet, title or lead.

use std::ops::Range;

use jiff::civil::Date;

use super::{
    extract::{self, EventMention, SlotFiller, lexicon::LEXICON},
    merge::{OTHER_TYPE_PREFIX, PARTICIPANT_ROLE},
};
use crate::{
    model::{Argument, EventTuple, ItemSource},
    text::{
        Analysis, ChunkLabel, FrameSpan, Models, Tag, TokenKind,
        extract::{DateMention, Entity, entities, extract_dates, words::ExtractorInput},
        is_pronoun,
    },
};

/// Unit nouns. As an argument, each is extended to include the preceding numerals.
const UNIT_NOUNS: [&str; 8] =
    ["million", "billion", "trillion", "years", "months", "dollars", "euros", "pounds"];

/// The tokens, named entities, frames and dates of one text.
pub struct AnalyzedText<'a> {
    pub words: ExtractorInput<'a>,
    pub entities: Vec<Entity>,
    pub frames: &'a [FrameSpan],
    dates: Vec<DateMention>,
    source: ItemSource,
}

impl<'a> AnalyzedText<'a> {
    /// Finds the entities and dates of `text`. Dates are resolved only if `reference_date` is set.
    pub fn new(
        models: &'a Models,
        text: &'a str,
        analysis: &'a Analysis,
        reference_date: Option<Date>,
        source: ItemSource,
    ) -> Self {
        let words = ExtractorInput::from_analysis(models, text, analysis);
        let dates = reference_date.map_or_else(Vec::new, |day| extract_dates(text, analysis, day));
        Self {
            entities: entities::find_entities(&words),
            words,
            frames: &analysis.frames,
            dates,
            source,
        }
    }

    /// Returns the ACE event mentions that the joint model predicts.
    pub fn predict_mentions(&self) -> Vec<EventMention> {
        extract::find_events(&extract::EVENT_MODEL, &self.words, &self.entities)
    }

    /// Like [`Self::predict_mentions`], but accepts every unambiguous lexicon trigger.
    pub fn find_lexicon_mentions(&self) -> Vec<EventMention> {
        extract::find_events_with_unambiguous_triggers(
            &extract::EVENT_MODEL,
            &self.words,
            &self.entities,
        )
    }

    /// Returns the fillers of `mention` except pronouns, which have no referent outside the text.
    pub fn iter_non_pronoun_fillers<'m>(
        &self,
        mention: &'m EventMention,
    ) -> impl Iterator<Item = &'m SlotFiller> {
        mention.fillers.iter().filter(|filler| {
            filler.is_name || !is_pronoun(self.words.get_folded_word(filler.tokens.start))
        })
    }

    /// Builds the tuple of an ACE event mention, including its arguments.
    pub fn build_mention_tuple(&self, mention: &EventMention) -> EventTuple {
        let mut tuple =
            self.build_tuple(mention.subtype.name(), &mention.trigger, &mention.sentence);
        for filler in self.iter_non_pronoun_fillers(mention) {
            tuple.add_argument(self.build_argument(mention, filler));
        }
        tuple
    }

    /// Builds the tuple of a non-ACE event phrase (a token range), without arguments.
    pub fn build_phrase_tuple(&self, phrase: &Range<usize>) -> EventTuple {
        let kind =
            LEXICON.get_non_ace_type(self.words[phrase.start].form).unwrap_or(OTHER_TYPE_PREFIX);
        self.build_tuple(kind, phrase, &self.find_sentence(phrase.start))
    }

    /// Returns the token range of the sentence that contains `token_index`, or an empty range.
    pub fn find_sentence(&self, token_index: usize) -> Range<usize> {
        self.words
            .iter_sentences()
            .find(|sentence| sentence.contains(&token_index))
            .unwrap_or_default()
    }

    /// Builds a tuple for `phrase` with the nearest date mention in `sentence`.
    fn build_tuple(
        &self,
        kind: &str,
        phrase: &Range<usize>,
        sentence: &Range<usize>,
    ) -> EventTuple {
        let (sentence, phrase_offset) = (
            self.words.get_byte_range(sentence.clone()),
            self.words.get_byte_range(phrase.clone()).start,
        );
        let dates = self.dates.iter().filter(|mention| sentence.contains(&mention.span.start));
        let date = dates
            .min_by_key(|mention| mention.span.start.abs_diff(phrase_offset))
            .map(|mention| mention.date);
        EventTuple {
            kind: kind.into(),
            phrases: vec![self.words.get_surface_form(phrase.clone()).replace('#', "")],
            phrase_sources: vec![self.source],
            arguments: vec![],
            date,
            date_source: date.map(|_| self.source),
            source: self.source,
        }
    }

    fn build_argument(&self, mention: &EventMention, filler: &SlotFiller) -> Argument {
        let text = match self.find_entity_index(filler.tokens.start).filter(|_| filler.is_name) {
            Some(entity_index) => self.entities[entity_index].format_name(&self.words),
            None => self
                .words
                .get_surface_form(self.extend_to_numerals(filler.tokens.clone()))
                .replace('#', ""),
        };
        let role = mention.subtype.get_role_name(filler.slot).unwrap_or(PARTICIPANT_ROLE).into();
        Argument { text, role, named: filler.is_name, source: self.source }
    }

    /// Builds an argument with the generic `Participant` role from `entity`.
    pub fn build_participant(&self, entity: &Entity) -> Argument {
        let text = entity.format_name(&self.words);
        Argument { text, role: PARTICIPANT_ROLE.into(), named: true, source: self.source }
    }

    /// Extends `tokens` over up to two preceding numerals: "million" becomes "$5 million".
    fn extend_to_numerals(&self, tokens: Range<usize>) -> Range<usize> {
        let is_numeral = |token_index: &usize| self.words.tokens[*token_index].tag == Tag::Numeral;
        if !UNIT_NOUNS.contains(&self.words.get_folded_word(tokens.start)) {
            return tokens;
        }
        let numeral_count = (0..tokens.start).rev().take(2).take_while(is_numeral).count();
        tokens.start - numeral_count..tokens.end
    }

    /// Returns the index in `entities` of the entity that starts at `token_index`.
    pub fn find_entity_index(&self, token_index: usize) -> Option<usize> {
        self.entities.iter().position(|entity| entity.tokens.start == token_index)
    }

    /// Returns `false` if `entity` is the tweet's source or addressee, a modifier (the "US" of
    /// "US official") or truncated.
    pub fn is_participant(&self, entity: &Entity) -> bool {
        let (tokens, start_index) = (self.words.tokens, entity.tokens.start);
        let is_attribution = matches!(
            self.words.get_folded_word(start_index.wrapping_sub(1)),
            "rt" | "via" | "mt" | "cc"
        );
        let is_addressee =
            tokens[..=start_index].iter().all(|token| token.kind == TokenKind::Mention);
        let is_modifier = tokens
            .get(entity.tokens.end)
            .is_some_and(|next| next.chunk == ChunkLabel::Inside && next.kind == TokenKind::Word);
        let is_truncated = tokens[entity.tokens.end - 1].kind == TokenKind::Truncated;
        !(is_attribution || is_addressee || is_modifier || is_truncated)
    }
}
