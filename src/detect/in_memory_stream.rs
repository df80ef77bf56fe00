//! Runs the detection methods on in-memory tweets, as the service does on stored tweets.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::{HashMap, HashSet};
use jiff::{civil::Date, tz::TimeZone};

use super::{BASELINE_DAYS, DayCorpus, DayTweet, DayUnitCounts};
use crate::{
    model::{BurstUnit, Tweet, add_days, compute_day_span, to_local_date},
    text::{Analysis, Analyzer, Models},
};

/// The tweets of one stream, grouped by day, with cached unit counts.
pub struct InMemoryStream {
    days: BTreeMap<Date, DayCorpus>,
    counts: HashMap<(Date, BurstUnit), Arc<DayUnitCounts>>,
}

impl InMemoryStream {
    /// Analyzes the English tweets, deduplicates them by key and groups them by date in `zone`.
    /// A tweet's ordinal is its index in `tweets`.
    pub fn new(models: Arc<Models>, zone: &TimeZone, tweets: &[Tweet]) -> Self {
        let mut analyzer = Analyzer::new(models.clone());
        let (mut analysis, mut encoded) = (Analysis::default(), Vec::new());
        let mut seen_keys = HashSet::default();
        let mut days = BTreeMap::new();
        for (ordinal, tweet) in (0..).zip(tweets) {
            let date = to_local_date(tweet.created_at, zone);
            let Ok(span) = compute_day_span(date, zone) else { continue };
            if seen_keys.insert(&tweet.key)
                && analyzer.analyze_english(&tweet.text, tweet.language, &mut analysis)
            {
                encoded.clear();
                analysis.encode_into(&mut encoded);
                let day = days
                    .entry(date)
                    .or_insert_with(|| DayCorpus::new(models.clone(), span, &[], &[]));
                day.add_tweet(&DayTweet::new(tweet, &tweet.links.join(" "), &encoded, ordinal));
            }
        }
        Self { days, counts: HashMap::default() }
    }

    /// Returns the dates that have tweets, in ascending order.
    pub fn list_dates(&self) -> Vec<Date> {
        self.days.keys().copied().collect()
    }

    /// Returns the corpus of `date`, or `None` if that date has no tweets.
    pub fn get_day_mut(&mut self, date: Date) -> Option<&mut DayCorpus> {
        self.days.get_mut(&date)
    }

    /// Returns the `unit` counts of each day with tweets in the `BASELINE_DAYS` days before `date`.
    pub fn get_baseline_counts(
        &mut self,
        date: Date,
        unit: BurstUnit,
    ) -> Vec<(Date, Arc<DayUnitCounts>)> {
        let window = self.days.range_mut(add_days(date, -i64::from(BASELINE_DAYS))..date);
        let daily_counts = window.map(|(&date, day)| {
            let counts =
                self.counts.entry((date, unit)).or_insert_with(|| Arc::new(day.count_units(unit)));
            (date, counts.clone())
        });
        daily_counts.collect()
    }
}
