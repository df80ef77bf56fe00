//! Finds the terms that more authors used than the baseline predicts.
//!
//! Every term of the day has an id, in order of arrival. A term that several authors share also has
//! a `term_index`, in order of key, which vectors and profiles use.

use std::num::NonZeroU16;

use super::{
    background,
    term_extractor::{OccurrenceFlag, TermOccurrence},
    words::is_pair,
};
use crate::{
    detect::{Baseline, DayCorpus, baseline, similarity::Component},
    model::add_days,
};

/// The weight of the background rates, in tweets of history.
const BACKGROUND_TWEETS: f32 = 3000.0;
/// The minimum expected author count of any term, including an unseen one.
const MIN_EXPECTED_AUTHORS: f32 = 0.05;
/// Pseudo-tweets at the baseline rates that smooth the rarity estimate, so that a day of thirty
/// tweets also has rare terms.
const RARITY_SMOOTHING_TWEETS: f32 = 300.0;
/// The weight multiplier of a word pair, which is partly redundant with its two words.
const PAIR_WEIGHT: f32 = 0.65;

/// A term that several authors used.
#[derive(Clone, Copy, Debug)]
pub(super) struct TermBurst {
    pub key: u64,
    /// The term's id among all of the day's terms.
    term_id: u32,
    pub author_count: f32,
    /// The author count that the baseline predicts.
    pub expected: f32,
    /// The author count that the previous day predicts.
    pub previous_day_expected: f32,
    /// The term's weight in text vectors, which increases with its rarity and lift.
    pub weight: f32,
}

impl TermBurst {
    /// Returns the Poisson log-likelihood ratio of `author_count` against `expected`, or 0 if not above it.
    pub fn compute_surprise_at(&self, author_count: f32) -> f32 {
        let excess = author_count - self.expected;
        if excess > 0.0 { author_count * (author_count / self.expected).ln() - excess } else { 0.0 }
    }

    pub fn compute_surprise(&self) -> f32 {
        self.compute_surprise_at(self.author_count)
    }

    /// Returns the fraction of `author_count` that the baseline does not explain.
    pub fn compute_excess(&self) -> f32 {
        (1.0 - self.expected / self.author_count).max(0.0)
    }

    /// Returns the fraction of `author_count` that neither the baseline nor the previous day explains.
    pub fn compute_novelty(&self) -> f32 {
        (1.0 - self.previous_day_expected / self.author_count).clamp(0.0, self.compute_excess())
    }
}

/// The day's shared terms.
pub(super) struct Bursts {
    all: Vec<TermBurst>,
    /// For each term id, its index in `all` and its weight, stored together to need a single lookup.
    components: Vec<Component>,
    volume: f32,
    max_rarity: f32,
}

/// The `term_index` of a term that is not shared.
const NO_INDEX: u32 = u32::MAX;

impl Bursts {
    pub fn new(day: &DayCorpus, baseline: &Baseline) -> Self {
        let (terms, volume) = (&day.terms, day.terms.volume() as f32);
        let min_author_count = terms.get_min_author_count();
        let shared = (0u32..)
            .zip(terms.author_counts())
            .filter(|&(_, &author_count)| author_count >= min_author_count.max(2));
        let mut shared =
            Vec::from_iter(shared.map(|(term, _)| (terms.keys()[term as usize], term)));
        shared.sort_unstable_by_key(|&(key, _)| key);
        let keys = Vec::from_iter(shared.iter().map(|&(key, _)| key));

        let history_tweet_count = baseline.count_tweets() as f32;
        let previous_day =
            baseline.days.iter().find(|(date, _)| *date == add_days(baseline.date, -1));
        let mut previous_day_rates = previous_day.into_iter().flat_map(|(_, previous_day)| {
            previous_day
                .lookup_sorted_keys(&keys)
                .map(|count| count as f32 / previous_day.tweet_count().max(1) as f32)
        });
        // Large days omit their rarest terms from their counts.
        let uncounted = (min_author_count - 1) as f32 / 2.0 + MIN_EXPECTED_AUTHORS;

        let mut components = vec![(NO_INDEX, 0.0); terms.keys().len()];
        let all = (0..).zip(shared).zip(baseline.sum_counts(&keys)).map(
            |((term_index, (key, term)), total)| {
                let author_count = terms.author_counts()[term as usize] as f32;
                let rate = estimate_baseline_rate(
                    total as f32,
                    history_tweet_count,
                    background::get_rate(key),
                );
                let expected = volume * rate + uncounted;
                let rarity = ((volume + RARITY_SMOOTHING_TWEETS)
                    / (author_count + RARITY_SMOOTHING_TWEETS * rate))
                    .ln()
                    .max(0.1);
                let lift = (author_count / (expected + 0.3)).ln().clamp(0.0, 3.0);
                let weight =
                    rarity * (0.5 + lift).sqrt() * if is_pair(key) { PAIR_WEIGHT } else { 1.0 };
                components[term as usize] = (term_index, weight);
                TermBurst {
                    key,
                    term_id: term,
                    author_count,
                    expected,
                    previous_day_expected: volume * previous_day_rates.next().unwrap_or(0.0),
                    weight,
                }
            },
        );
        Self {
            all: all.collect(),
            components,
            volume,
            max_rarity: (volume + RARITY_SMOOTHING_TWEETS).ln(),
        }
    }

    pub fn all(&self) -> &[TermBurst] {
        &self.all
    }

    pub fn get_burst(&self, term_index: u32) -> &TermBurst {
        &self.all[term_index as usize]
    }

    /// Returns the indices of up to `limit` terms with at least `min_surprise`, by descending surprise.
    pub fn find_strongest(&self, min_surprise: f32, limit: usize) -> Vec<u32> {
        let surprises = self.all.iter().map(TermBurst::compute_surprise).zip(0..);
        let mut ranked =
            Vec::from_iter(surprises.filter(|&(surprise, _)| surprise >= min_surprise));
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        ranked.into_iter().take(limit).map(|(_, term_index)| term_index).collect()
    }

    /// Returns the `term_index` of the term of `hit`, if the term is shared.
    pub fn get_term_index(&self, hit: TermOccurrence) -> Option<u32> {
        self.get_component(hit).map(|(term_index, _)| term_index)
    }

    /// Returns the `term_index` and weight of the term of `hit`, if the term is shared.
    pub fn get_component(&self, hit: TermOccurrence) -> Option<Component> {
        Some(self.components[hit.term_id()]).filter(|&(term_index, _)| term_index != NO_INDEX)
    }

    /// Returns each term id's 1-based rank in `term_indices`, which must have under 65,535 elements.
    pub fn build_rank_table(&self, term_indices: &[u32]) -> Vec<Option<NonZeroU16>> {
        let mut ranks = vec![None; self.components.len()];
        for (rank, &term_index) in (1..).zip(term_indices) {
            ranks[self.get_burst(term_index).term_id as usize] = NonZeroU16::new(rank);
        }
        ranks
    }

    /// Yields the `term_index` and first occurrence of each shared term in `hits`.
    pub fn iter_shared_terms(
        &self,
        hits: &[TermOccurrence],
    ) -> impl Iterator<Item = (u32, TermOccurrence)> + Clone {
        hits.iter()
            .filter(|hit| !hit.has_flag(OccurrenceFlag::Repeat))
            .filter_map(|&hit| Some((self.get_term_index(hit)?, hit)))
    }

    /// Returns the rarity of a term with one author, which is the scale of all weights.
    pub fn max_rarity(&self) -> f32 {
        self.max_rarity
    }

    pub fn compute_z_score(&self, burst: &TermBurst) -> f64 {
        let rate = (burst.expected / self.volume).min(0.99);
        baseline::compute_z_score(burst.author_count.into(), self.volume.into(), rate.into())
    }
}

/// Estimates the rate of a term with `author_count` authors in `history_tweet_count` tweets. The rate
/// is smoothed towards `background_rate`, but at most one standard deviation below the observed rate.
fn estimate_baseline_rate(
    author_count: f32,
    history_tweet_count: f32,
    background_rate: f32,
) -> f32 {
    let blended = (author_count + BACKGROUND_TWEETS * background_rate)
        / (history_tweet_count + BACKGROUND_TWEETS);
    blended.max((author_count - author_count.sqrt()) / history_tweet_count.max(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn history_overrides_background_rate() {
        assert_eq!(estimate_baseline_rate(0.0, 0.0, 0.25), 0.25);
        assert_eq!(estimate_baseline_rate(16.0, 120.0, 0.0), 0.1);
        assert!(estimate_baseline_rate(0.0, 1e6, 0.25) < 0.001);
    }
}
