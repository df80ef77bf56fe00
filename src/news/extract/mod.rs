//! Extracts event mentions from text, with ACE subtypes and argument roles.

pub(crate) mod ace;
mod features;
mod hazard;
pub(crate) mod lexicon;
pub(crate) mod search;
pub(crate) mod sentence;

use std::ops::Range;

use ace::{RoleSlot, Subtype};
use search::SCORE_COLUMN_COUNT;
use sentence::{SentenceCandidates, TriggerCandidate};

use crate::text::extract::{
    Entity,
    weights::{QuantizedWeights, Scorer},
    words::ExtractorInput,
};

/// The embedded weights of the joint trigger and argument model.
pub static EVENT_MODEL: QuantizedWeights<SCORE_COLUMN_COUNT> =
    QuantizedWeights(include_bytes!("../../../models/news-events.bin"));

/// One mention of an event. All ranges are token indices.
#[derive(Clone, Debug, PartialEq)]
pub struct EventMention {
    /// The ACE subtype of the event.
    pub subtype: Subtype,
    /// The trigger word and its particle, if any.
    pub trigger: Range<usize>,
    /// The sentence that contains the trigger.
    pub sentence: Range<usize>,
    /// The arguments, in text order.
    pub fillers: Vec<SlotFiller>,
}

/// An argument of an event mention.
#[derive(Clone, Debug, PartialEq)]
pub struct SlotFiller {
    /// The slot that the argument fills.
    pub slot: RoleSlot,
    /// The token range of the argument.
    pub tokens: Range<usize>,
    /// `true` if the argument is a proper name.
    pub is_name: bool,
}

/// Score bonus that forces a trigger: it exceeds any model score.
const FORCED_TRIGGER_BONUS: f32 = 1e4;

/// Returns the event mentions that `model` predicts in `words`, in text order.
pub fn find_events(
    model: &impl Scorer<SCORE_COLUMN_COUNT>,
    words: &ExtractorInput,
    entities: &[Entity],
) -> Vec<EventMention> {
    decode_events(model, words, entities, |_, _| false)
}

/// Like [`find_events`], but always accepts an unambiguous trigger; `model` predicts only its
/// arguments.
pub fn find_events_with_unambiguous_triggers(
    model: &impl Scorer<SCORE_COLUMN_COUNT>,
    words: &ExtractorInput,
    entities: &[Entity],
) -> Vec<EventMention> {
    decode_events(model, words, entities, |sentence, trigger| sentence.is_unambiguous(trigger))
}

fn decode_events(
    model: &impl Scorer<SCORE_COLUMN_COUNT>,
    words: &ExtractorInput,
    entities: &[Entity],
    is_forced: fn(&SentenceCandidates, &TriggerCandidate) -> bool,
) -> Vec<EventMention> {
    let mut events = vec![];
    for sentence in SentenceCandidates::iter_sentences(words, entities) {
        let bonus = |step, choice| match sentence.decompose_step(step) {
            (trigger_index, None)
                if choice != 0 && is_forced(&sentence, &sentence.triggers[trigger_index]) =>
            {
                FORCED_TRIGGER_BONUS
            }
            _ => 0.0,
        };
        let choices = sentence.run_beam_search(model, bonus).pop().unwrap_or_default().choices;
        for (index, trigger_choices) in
            choices.chunks(sentence.count_steps_per_trigger()).enumerate()
        {
            let Some(sense) = sentence.get_chosen_sense(index, &choices) else { continue };
            let fillers = sentence.mentions.iter().zip(&trigger_choices[1..]).filter_map(
                |(mention, &choice)| {
                    let slot = RoleSlot::ALL[usize::from(choice).checked_sub(1)?];
                    Some(SlotFiller {
                        slot,
                        tokens: mention.tokens.clone(),
                        is_name: mention.is_name,
                    })
                },
            );
            let trigger_start = sentence.triggers[index].token_index;
            events.push(EventMention {
                subtype: sense.subtype,
                trigger: trigger_start..trigger_start + 1 + usize::from(sense.particle.is_some()),
                sentence: sentence.tokens.clone(),
                fillers: fillers.collect(),
            });
        }
    }
    events.retain(|event| !hazard::is_natural_hazard_attack(event, words));
    events
}
