//! Selects the bursty units (sections 5.1 and 7.2.1).

use super::{corpus::FilteredCorpus, units::UnitIndex};
use crate::{
    detect::{Baseline, compute_expected_and_z},
    model::{Element, Method},
};

/// The lower bound on the limit of bursty units to cluster, regardless of the tweet count.
const MIN_BURST_LIMIT: usize = 200;

/// A unit selected as bursty.
pub(super) struct SelectedBurst {
    pub unit_id: u32,
    pub element: Element,
}

/// The ranking criterion for units that are more frequent than expected.
#[derive(Clone, Copy)]
pub(super) enum BurstRanking {
    ZScore,
    /// Ranks by the weight of equation 11.
    ProbabilityAndUsers,
    /// Ranks by the worse of a unit's z-score rank and user count rank.
    ZScoreAndUsers,
}

impl BurstRanking {
    pub fn from_method(method: Method) -> Self {
        match method {
            Method::Twevent => Self::ProbabilityAndUsers,
            Method::TweventZu => Self::ZScoreAndUsers,
            _ => Self::ZScore,
        }
    }

    /// Reorders `candidates`, which must be sorted by descending z-score. The sort is stable.
    fn rank(self, candidates: &mut [BurstCandidate], count_users: impl FnOnce() -> Vec<u32>) {
        match self {
            Self::ZScore => {}
            Self::ProbabilityAndUsers => {
                let user_counts = count_users();
                let weight = |unit: &BurstCandidate| {
                    compute_burst_weight(unit.z, user_counts[unit.unit_id as usize])
                };
                candidates.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
            }
            Self::ZScoreAndUsers => {
                let user_counts = count_users();
                let mut sorted_counts = Vec::from_iter(
                    candidates.iter().map(|candidate| user_counts[candidate.unit_id as usize]),
                );
                sorted_counts.sort_unstable_by(|a, b| b.cmp(a));
                let mut worse_ranks = vec![0; user_counts.len()];
                for (z_rank, unit_id) in
                    (1..).zip(candidates.iter().map(|candidate| candidate.unit_id as usize))
                {
                    // Units with equal user counts all get the last rank of the tied group.
                    let user_rank =
                        sorted_counts.partition_point(|&other| other >= user_counts[unit_id]);
                    worse_ranks[unit_id] = user_rank.max(z_rank);
                }
                candidates.sort_by_key(|candidate| worse_ranks[candidate.unit_id as usize]);
            }
        }
    }
}

/// A unit that is more frequent than expected.
#[derive(Clone, Copy)]
struct BurstCandidate {
    unit_id: u32,
    count: u32,
    z: f64,
}

/// Computes equation 12, in which (f − (E + σ)) / σ equals `z` − 1.
fn compute_burst_probability(z: f64) -> f64 {
    if z >= 2.0 { 1.0 } else { 1.0 / (1.0 + (-10.0 * (z - 1.0)).exp()) }
}

/// Computes equation 11: the burst probability times log10 of `user_count`.
fn compute_burst_weight(z: f64, user_count: u32) -> f64 {
    compute_burst_probability(z) * f64::from(user_count).log10()
}

/// Returns the top units by `ranking`. Ties are broken by higher z-score, higher count, then text.
pub(super) fn select_bursts(
    corpus: &FilteredCorpus,
    units: &UnitIndex,
    baseline: &Baseline,
    ranking: BurstRanking,
) -> Vec<SelectedBurst> {
    let day = corpus.day;
    let frequencies = units.count_tweets_per_unit(day);
    let mut ids_by_key = Vec::from_iter(0..frequencies.len() as u32);
    ids_by_key.sort_unstable_by_key(|&unit| units.get_key(unit));
    let totals =
        baseline.sum_counts(&Vec::from_iter(ids_by_key.iter().map(|&unit| units.get_key(unit))));

    let tweet_count = corpus.len() as u64;
    let day_multiplier = u64::from(baseline.includes_day);
    let period_tweet_count = baseline.count_tweets() + day_multiplier * tweet_count;
    let scored = ids_by_key.into_iter().zip(totals).map(|(unit, total)| {
        let count = frequencies[unit as usize];
        let period_count = total + day_multiplier * u64::from(count);
        let (_, z) =
            compute_expected_and_z(count.into(), tweet_count, period_count, period_tweet_count);
        BurstCandidate { unit_id: unit, count, z }
    });
    let mut candidates = Vec::from_iter(scored.filter(|unit| unit.z > 0.0));
    candidates.sort_unstable_by(|a, b| {
        let by_text = || units.get_text(a.unit_id).cmp(units.get_text(b.unit_id));
        b.z.total_cmp(&a.z).then(b.count.cmp(&a.count)).then_with(by_text)
    });
    ranking.rank(&mut candidates, || units.count_users_per_unit(day));

    let nonempty_tweet_count =
        day.tweets.posts().iter().filter(|post| !units.get_unit_ids(post).is_empty()).count();
    let to_burst = |BurstCandidate { unit_id: unit, count, z }| SelectedBurst {
        unit_id: unit,
        element: Element { text: units.get_text(unit).to_owned(), z, count },
    };
    candidates
        .into_iter()
        .take(nonempty_tweet_count.isqrt().max(MIN_BURST_LIMIT))
        .map(to_burst)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the z-score of `count` among 400 tweets at a rate of 0.1, where E = 40 and σ = 6.
    fn compute_example_z(count: u64) -> f64 {
        compute_expected_and_z(count, 400, 100, 1000).1
    }

    #[test]
    fn equation_12_is_sigmoid_below_two_standard_deviations() {
        // S(−5), S(0), S(5), and then 1 in place of S(10).
        for (count, expected) in [(43, 0.006_692_851), (46, 0.5), (49, 0.993_307_149), (52, 1.0)] {
            assert!(
                (compute_burst_probability(compute_example_z(count)) - expected).abs() < 1e-9,
                "{count}"
            );
        }
    }

    #[test]
    fn equation_11_multiplies_by_log_user_count() {
        assert_eq!(compute_burst_weight(compute_example_z(46), 10), 0.5);
        assert_eq!(compute_burst_weight(compute_example_z(120), 100), 2.0);
        assert_eq!(compute_burst_weight(compute_example_z(120), 1), 0.0);
    }

    #[test]
    fn each_ranking_produces_expected_order() {
        let rank_units = |ranking: BurstRanking| {
            let scores = (0..).zip([9.0, 6.0, 3.0, 2.5, 1.0]);
            let mut candidates = Vec::from_iter(scores.map(|(unit, z)| BurstCandidate {
                unit_id: unit,
                count: 0,
                z,
            }));
            ranking.rank(&mut candidates, || vec![1, 20, 5, 30, 50]);
            Vec::from_iter(candidates.iter().map(|candidate| candidate.unit_id))
        };
        assert_eq!(rank_units(BurstRanking::ZScore), [0, 1, 2, 3, 4]);
        // The weights are 0, 1.30, 0.70, 1.48 and 0.85.
        assert_eq!(rank_units(BurstRanking::ProbabilityAndUsers), [3, 1, 4, 2, 0]);
        // The worse ranks are 5, 3, 4, 4 and 5.
        assert_eq!(rank_units(BurstRanking::ZScoreAndUsers), [1, 2, 3, 0, 4]);
    }
}
