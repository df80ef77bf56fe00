//! Predicts a sentence's triggers and arguments together by beam search, after Li, Ji and Huang
//! (2013).
//!
//! A structure is a sequence of choices. Each trigger has one step for its sense, then one step for
//! each mention's slot; choice 0 always means none. Global features depend on the earlier choices.

use super::{ace::RoleSlot, lexicon::Sense, sentence::SentenceCandidates};
use crate::text::extract::weights::{FeatureHash, Scorer, feature};

/// Number of weight columns. Column 0 scores triggers; the others score the slots.
pub const SCORE_COLUMN_COUNT: usize = RoleSlot::ALL.len() + 1;
const BEAM_WIDTH: usize = 6;

/// A prefix of a choice sequence, with its score.
#[derive(Clone, Default)]
pub struct Hypothesis {
    /// The choice at each completed step.
    pub choices: Vec<u8>,
    /// The sum of the model scores and bonuses of `choices`.
    pub score: f32,
}

impl SentenceCandidates<'_> {
    /// Returns the number of search steps per trigger: one for the sense and one per mention.
    pub fn count_steps_per_trigger(&self) -> usize {
        self.mentions.len() + 1
    }

    /// Returns the sense that `choices` assigns to the trigger at `trigger_index`, if any.
    pub fn get_chosen_sense(&self, trigger_index: usize, choices: &[u8]) -> Option<&'static Sense> {
        let sense_index =
            usize::from(choices[trigger_index * self.count_steps_per_trigger()]).checked_sub(1)?;
        Some(self.triggers[trigger_index].senses[sense_index])
    }

    /// Returns the best hypothesis after each step. `bonus(step, choice)` is added to the score of
    /// each choice; training uses it to enforce a margin.
    pub fn run_beam_search(
        &self,
        model: &impl Scorer<SCORE_COLUMN_COUNT>,
        bonus: impl Fn(usize, u8) -> f32,
    ) -> Vec<Hypothesis> {
        let mut beam = vec![Hypothesis::default()];
        let mut best_hypotheses = vec![];
        for step in 0..self.triggers.len() * self.count_steps_per_trigger() {
            let (trigger_index, mention_index) = self.decompose_step(step);
            let senses = &self.triggers[trigger_index].senses;
            let local_scores: Vec<_> = senses
                .iter()
                .map(|sense| model.compute_scores(&self.compute_local_features(step, sense)))
                .collect();
            let mut expansions = vec![];
            for (parent_index, Hypothesis { choices, score }) in beam.iter().enumerate() {
                let mut add_expansion = |choice: usize, gain: f32| {
                    expansions.push((
                        score + gain + bonus(step, choice as u8),
                        parent_index,
                        choice as u8,
                    ))
                };
                add_expansion(0, 0.0);
                let global_scores =
                    |sense| model.compute_scores(&self.compute_global_features(choices, sense));
                let Some(mention_index) = mention_index else {
                    for (sense_index, sense) in senses.iter().enumerate() {
                        add_expansion(
                            sense_index + 1,
                            local_scores[sense_index][0] + global_scores(sense)[0],
                        );
                    }
                    continue;
                };
                let Some(sense) = self
                    .get_chosen_sense(trigger_index, choices)
                    .filter(|_| self.is_step_allowed(step))
                else {
                    continue;
                };
                let chosen_index =
                    usize::from(choices[trigger_index * self.count_steps_per_trigger()]) - 1;
                let (local_scores, global_scores) =
                    (local_scores[chosen_index], global_scores(sense));
                for slot in RoleSlot::ALL {
                    if sense.subtype.get_role_name(slot).is_some()
                        && self.mentions[mention_index].can_fill_slot(slot)
                    {
                        add_expansion(
                            slot as usize,
                            local_scores[slot as usize] + global_scores[slot as usize],
                        );
                    }
                }
            }
            expansions.sort_by(|a, b| b.0.total_cmp(&a.0));
            let extend = |&(score, parent_index, choice): &(f32, usize, u8)| Hypothesis {
                choices: [&beam[parent_index].choices[..], &[choice]].concat(),
                score,
            };
            beam = expansions.iter().take(BEAM_WIDTH).map(extend).collect();
            best_hypotheses.push(beam[0].clone());
        }
        best_hypotheses
    }

    /// Returns the features of the last element of `choices` and the weight column that scores
    /// them, or `None` if that choice is 0.
    pub fn compute_choice_features(&self, choices: &[u8]) -> Option<(Vec<FeatureHash>, usize)> {
        let (&choice, previous_choices) =
            choices.split_last().filter(|(choice, _)| **choice != 0)?;
        let (trigger_index, mention_index) = self.decompose_step(previous_choices.len());
        let sense = self.get_chosen_sense(trigger_index, choices)?;
        let mut features = self.compute_local_features(previous_choices.len(), sense);
        features.extend(self.compute_global_features(previous_choices, sense));
        Some((features, if mention_index.is_some() { choice.into() } else { 0 }))
    }

    /// Returns `false` if `step` would make a trigger an argument of its own event.
    fn is_step_allowed(&self, step: usize) -> bool {
        let (trigger_index, mention_index) = self.decompose_step(step);
        mention_index.is_none_or(|mention_index| {
            !self.mentions[mention_index].tokens.contains(&self.triggers[trigger_index].token_index)
        })
    }

    /// Returns the trigger index and mention index of `step`. A sense step has no mention index.
    pub fn decompose_step(&self, step: usize) -> (usize, Option<usize>) {
        (
            step / self.count_steps_per_trigger(),
            (step % self.count_steps_per_trigger()).checked_sub(1),
        )
    }

    fn compute_local_features(&self, step: usize, sense: &Sense) -> Vec<FeatureHash> {
        let (trigger_index, mention_index) = self.decompose_step(step);
        let token_index = self.triggers[trigger_index].token_index;
        match mention_index {
            None => self.compute_trigger_features(token_index, sense),
            Some(mention_index) if self.is_step_allowed(step) => {
                self.compute_argument_features(token_index, sense, &self.mentions[mention_index])
            }
            Some(_) => vec![],
        }
    }

    /// Returns the features that relate the next choice to the earlier `choices`.
    fn compute_global_features(&self, choices: &[u8], sense: &Sense) -> Vec<FeatureHash> {
        let (trigger_index, mention_index) = self.decompose_step(choices.len());
        let subtype = sense.subtype.0;
        let events = (0..trigger_index)
            .filter_map(|other| Some((other, self.get_chosen_sense(other, choices)?.subtype.0)));
        let Some(mention_index) = mention_index else {
            let is_adjacent = |other: usize| {
                self.triggers[other].token_index + 1 == self.triggers[trigger_index].token_index
            };
            let build_pair_feature = |(other, other_subtype)| match is_adjacent(other) {
                true => feature!("adjacent events", other_subtype == subtype),
                false => feature!("event pair", other_subtype, subtype),
            };
            return events.map(build_pair_feature).collect();
        };
        let mut features = vec![];
        let slots = &choices[trigger_index * self.count_steps_per_trigger() + 1..];
        for (other, other_subtype) in events {
            let slot = choices[other * self.count_steps_per_trigger() + 1 + mention_index];
            if slot != 0 {
                features.extend([
                    feature!("shared", slot),
                    feature!("shared by", slot, other_subtype, subtype),
                ]);
            }
        }
        let current_mention = &self.mentions[mention_index];
        for (other, &slot) in self.mentions.iter().zip(slots).filter(|(_, slot)| **slot != 0) {
            let connector = match current_mention.phrase.start.checked_sub(other.phrase.end) {
                None => 0,
                Some(1) => self.words[other.phrase.end].form,
                Some(_) => 1,
            };
            features.extend([
                feature!("filled", slot, connector),
                feature!("filled alike", slot, connector > 1, other.class == current_mention.class),
            ]);
        }
        if features.is_empty() {
            features.push(feature!("first argument", sense.strength));
        }
        features
    }
}
