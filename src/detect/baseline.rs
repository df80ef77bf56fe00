//! Scores a unit's count against a baseline (equations 2 to 4 of the FrED paper).

use std::sync::Arc;

use jiff::civil::Date;

use super::DayUnitCounts;

/// The default length of the trailing baseline window, in days.
pub const BASELINE_DAYS: u32 = 28;

/// The unit counts of the days that a target day is compared with.
#[derive(Clone, Copy, Debug)]
pub struct Baseline<'a> {
    /// The date of the target day, on which events are detected.
    pub date: Date,
    /// Whether the target day is part of the papers' period D. The default method ignores this.
    pub includes_day: bool,
    /// The counts of the baseline days other than the target day, in any order.
    pub days: &'a [(Date, Arc<DayUnitCounts>)],
}

impl Baseline<'_> {
    /// Returns the total tweet count of `days`.
    pub(crate) fn count_tweets(&self) -> u64 {
        self.days.iter().map(|(_, counts)| counts.tweet_count()).sum()
    }

    /// Returns the count of each of `keys`, summed over `days`. `keys` must be in ascending order.
    pub(crate) fn sum_counts(&self, keys: &[u64]) -> Vec<u64> {
        let mut totals = vec![0; keys.len()];
        for (_, counts) in self.days {
            for (total, count) in totals.iter_mut().zip(counts.lookup_sorted_keys(keys)) {
                *total += u64::from(count);
            }
        }
        totals
    }
}

/// Returns the expected count and the z-score of a unit that occurs in `count` of the day's
/// `day_tweet_count` tweets and in `period_count` of the period's `period_tweet_count` tweets.
///
/// `period_count` can be 0 if the period excludes the day. It is then smoothed to 0.5, which keeps
/// the z-score finite.
pub fn compute_expected_and_z(
    count: u64,
    day_tweet_count: u64,
    period_count: u64,
    period_tweet_count: u64,
) -> (f64, f64) {
    if period_tweet_count == 0 || count + period_count == 0 {
        return (0.0, 0.0);
    }
    let rate = (period_count as f64).max(0.5) / period_tweet_count as f64;
    (day_tweet_count as f64 * rate, compute_z_score(count as f64, day_tweet_count as f64, rate))
}

/// Returns the z-score of `count` under a binomial distribution of `tweet_count` trials at `rate`.
pub(crate) fn compute_z_score(count: f64, tweet_count: f64, rate: f64) -> f64 {
    let variance = tweet_count * rate * (1.0 - rate);
    if variance > 0.0 { (count - tweet_count * rate) / variance.sqrt() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equation_3_pools_counts_across_period() {
        let make_day = |day, tweet_count, count| {
            (
                jiff::civil::date(2024, 5, day),
                Arc::new(DayUnitCounts::new(tweet_count, [(7, count)].into_iter())),
            )
        };
        let days = [make_day(1, 100, 1), make_day(2, 900, 99)];
        let baseline = Baseline { date: days[0].0, includes_day: false, days: &days };
        assert_eq!((baseline.sum_counts(&[3, 7]), baseline.count_tweets()), (vec![0, 100], 1000));
        // p = 100 / 1000, and not the mean of the days' rates, 0.06.
        assert_eq!(compute_expected_and_z(0, 400, 100, 1000).0, 40.0);
    }

    #[test]
    fn equations_2_and_4_use_binomial_standard_deviation() {
        // N = 400 and p = 0.1, so E = 40 and σ = √(400 × 0.1 × 0.9) = 6.
        assert_eq!(compute_expected_and_z(58, 400, 100, 1000), (40.0, 3.0));
        assert_eq!(compute_expected_and_z(34, 400, 100, 1000), (40.0, -1.0));
    }

    #[test]
    fn z_score_is_finite_for_boundary_inputs() {
        assert_eq!(compute_expected_and_z(5, 5, 10, 10), (5.0, 0.0));
        assert_eq!(compute_expected_and_z(5, 5, 0, 0), (0.0, 0.0));
        assert_eq!(compute_expected_and_z(0, 5, 0, 10), (0.0, 0.0));
        let (expected, z) = compute_expected_and_z(4, 100, 0, 50);
        assert!(expected == 1.0 && (z - 3.0 / 0.99f64.sqrt()).abs() < 1e-12);
    }
}
