//! Computes corpus statistics for a stream, in the units of the FrED paper's Table 3.

use foldhash::HashSet;
use serde::Serialize;
use tokio::task::spawn_blocking;

use crate::{
    model::{DateRange, Result, compute_day_span},
    service::Service,
    worker::OpenDay,
};

/// Corpus statistics for a date range.
#[derive(Debug, Serialize)]
pub struct CorpusStatistics {
    /// The number of days that have tweets.
    pub days: usize,
    pub units: Vec<UnitCount>,
}

/// Counts for one unit type. Except for tweets, `per_day` and `total` count distinct values.
#[derive(Debug, Serialize)]
pub struct UnitCount {
    pub unit: &'static str,
    pub per_day: f64,
    pub total: usize,
}

impl Service {
    /// Computes statistics over the tweets that detection reads, which excludes muted tweets.
    pub async fn compute_statistics(
        &self,
        stream: &str,
        date_range: DateRange,
    ) -> Result<CorpusStatistics> {
        let stream = self.require_stream(stream).await?;
        let mut days =
            self.context.store.acquire_reader().await?.list_days(stream.id, date_range).await?;
        days.retain(|day| day.tweet_count > 0 && !day.sealed);
        let (mut tweet_count, mut unit_counts) = (0, <[(usize, HashSet<u64>); 4]>::default());
        for day in &days {
            let open_day =
                OpenDay::new(&self.context, &stream, compute_day_span(day.date, &stream.zone)?);
            let mut open_day =
                open_day.load_tweets(&self.context.store, day.get_assigned_row_ids()).await?;
            let (day_tweet_count, units) =
                spawn_blocking(move || open_day.day.count_distinct_units()).await?;
            tweet_count += day_tweet_count;
            for ((sum, distinct), keys) in unit_counts.iter_mut().zip(units) {
                *sum += keys.len();
                distinct.extend(keys);
            }
        }
        let unit_counts = unit_counts.map(|(sum, distinct)| (sum, distinct.len()));
        let names = ["tweet", "word", "segment", "frame", "frame element"];
        let units =
            names.into_iter().zip([(tweet_count, tweet_count)].into_iter().chain(unit_counts));
        let units = units.map(|(unit, (sum, total))| UnitCount {
            unit,
            per_day: sum as f64 / days.len().max(1) as f64,
            total,
        });
        Ok(CorpusStatistics { days: days.len(), units: units.collect() })
    }
}
