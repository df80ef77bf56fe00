//! Estimates the background rate of each term: its frequency on a day without related news.

use foldhash::HashMap;

use crate::{detect::InMemoryStream, model::BurstUnit};

/// Maximum number of terms in the background model.
const MAX_TERMS: usize = 120_000;
/// Minimum number of days, summed over all streams, on which a term must occur to be retained.
const MIN_TERM_DAYS: u32 = 3;

/// Term rates averaged over streams. A stream is weighted by the square root of its tweet count,
/// so that a large stream does not dominate the others.
#[derive(Default)]
pub(super) struct TermRateAccumulator {
    /// Maps a term key to the weighted sum of its rates and the number of days on which it occurs.
    terms: HashMap<u64, (f64, u32)>,
    total_weight: f64,
}

impl TermRateAccumulator {
    pub fn add_stream(&mut self, stream: &mut InMemoryStream) {
        // Maps a term key to its total count, maximum daily count and number of days.
        let mut terms = HashMap::<u64, (u32, u32, u32)>::default();
        let mut tweet_count = 0;
        for date in stream.list_dates() {
            let Some(counts) = stream.get_day_mut(date).map(|day| day.count_units(BurstUnit::Term))
            else {
                continue;
            };
            tweet_count += counts.tweet_count();
            for (key, count) in counts.iter_entries() {
                let (total_count, max_count, day_count) = terms.entry(key).or_default();
                (*total_count, *max_count, *day_count) =
                    (*total_count + count, count.max(*max_count), *day_count + 1);
            }
        }
        let weight = (tweet_count as f64).sqrt();
        self.total_weight += weight;
        for (key, (total_count, max_count, day_count)) in terms {
            // A term's peak day is assumed to be a news burst, so it counts as one occurrence.
            let term = self.terms.entry(key).or_default();
            *term = (term.0 + f64::from(total_count - max_count + 1) / weight, term.1 + day_count);
        }
    }

    /// Returns at most `MAX_TERMS` term keys with their rates, in descending order of rate.
    pub fn into_top_rates(self) -> Vec<(u64, f32)> {
        let recurring_terms =
            self.terms.into_iter().filter(|(_, (_, day_count))| *day_count >= MIN_TERM_DAYS);
        let mut rates = Vec::from_iter(
            recurring_terms
                .map(|(key, (weighted_sum, _))| (key, (weighted_sum / self.total_weight) as f32)),
        );
        rates.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        rates.truncate(MAX_TERMS);
        rates
    }
}
