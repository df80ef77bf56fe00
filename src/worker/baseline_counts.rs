//! The counts of baseline days, cached in memory between computations.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::civil::Date;
use tokio::task::spawn_blocking;
use xxhash_rust::xxh3::xxh3_64;

use super::{Worker, open_day::OpenDay};
use crate::{
    context::{AppContext, WeightedLruCache, hash_integers},
    detect::{DayUnitCounts, TermKey},
    model::{BurstUnit, DateRange, Result, compute_day_span},
    store::{CountsVersion, DayRow, Db, StreamRow},
};

const MAX_CACHED_BYTES: usize = 512 << 20;

/// The counts of the baseline days, from which a list's expected rates are computed.
#[derive(Default)]
pub(super) struct BaselineCounts {
    pub days: Vec<(Date, Arc<DayUnitCounts>)>,
    digest_inputs: Vec<i64>,
}

impl BaselineCounts {
    fn add_day(&mut self, date: Date, day_counts: &HashedDayCounts) {
        if day_counts.counts.tweet_count() > 0 {
            self.days.push((date, day_counts.counts.clone()));
            self.digest_inputs
                .extend([Date::default().duration_until(date).as_hours(), day_counts.digest]);
        }
    }

    /// Returns a hash that changes whenever the set of days or any count changes.
    pub fn compute_digest(&self) -> i64 {
        hash_integers(self.digest_inputs.iter().copied())
    }
}

#[derive(Clone)]
struct HashedDayCounts {
    digest: i64,
    counts: Arc<DayUnitCounts>,
}

/// A day's counts, encoded for storage.
pub(super) struct EncodedDayCounts {
    day_counts: HashedDayCounts,
    encoded: Vec<u8>,
    unit: BurstUnit,
}

impl EncodedDayCounts {
    pub fn from_open_day(open_day: &mut OpenDay, unit: BurstUnit) -> Self {
        let counts = Arc::new(open_day.day.count_units(unit));
        let encoded = counts.encode();
        Self {
            day_counts: HashedDayCounts { digest: xxh3_64(&encoded) as i64, counts },
            encoded,
            unit,
        }
    }
}

/// Reads and writes counts through a cache.
pub(super) struct CountsCache(WeightedLruCache<(i64, BurstUnit), HashedDayCounts>);

impl CountsCache {
    pub fn new() -> Self {
        Self(WeightedLruCache::new(MAX_CACHED_BYTES))
    }

    pub fn evict_idle(&self) {
        self.0.evict_idle();
    }

    pub async fn store_counts(
        &self,
        db: &mut Db,
        day_id: i64,
        revision: i64,
        encoded_counts: EncodedDayCounts,
    ) -> Result<()> {
        let stamp = CountsVersion { day_id, revision, digest: encoded_counts.day_counts.digest };
        self.0.insert(
            (day_id, encoded_counts.unit),
            encoded_counts.day_counts,
            encoded_counts.encoded.len(),
        );
        db.upsert_counts(stamp, encoded_counts.unit, encoded_counts.encoded).await
    }

    /// Returns the counts of `days` as stored in the snapshot `db`, which may be stale.
    pub async fn load_stored_counts(
        &self,
        db: &mut Db,
        stream_id: i64,
        days: &[DayRow],
        unit: BurstUnit,
    ) -> Result<BaselineCounts> {
        let mut baseline_counts = BaselineCounts::default();
        let stamps = list_counts_stamps(db, stream_id, days, unit).await?;
        for day in days {
            let Some(stamp) = stamps.iter().find(|stamp| stamp.day_id == day.id) else { continue };
            if let Some(day_counts) = self.read_day_counts(db, *stamp, unit).await? {
                baseline_counts.add_day(day.date, &day_counts);
            }
        }
        Ok(baseline_counts)
    }

    /// Returns current counts of `days`. Missing or stale counts are computed from tweets and stored.
    pub async fn load_or_compute_counts(
        &self,
        context: &AppContext,
        stream: &StreamRow,
        days: &[DayRow],
        unit: BurstUnit,
    ) -> Result<BaselineCounts> {
        let mut baseline_counts = BaselineCounts::default();
        let stamps =
            list_counts_stamps(&mut context.store.acquire_reader().await?, stream.id, days, unit)
                .await?;
        for day in days {
            let is_current =
                |stamp: &&CountsVersion| stamp.day_id == day.id && stamp.revision >= day.revision;
            let mut day_counts = match stamps.iter().find(is_current) {
                Some(stamp) => {
                    self.read_day_counts(&mut context.store.acquire_reader().await?, *stamp, unit)
                        .await?
                }
                None => None,
            };
            if day_counts.is_none() && !day.sealed {
                day_counts = Some(self.compute_day_counts(context, stream, day, unit).await?);
            }
            if let Some(day_counts) = &day_counts {
                baseline_counts.add_day(day.date, day_counts);
            }
        }
        Ok(baseline_counts)
    }

    async fn compute_day_counts(
        &self,
        context: &AppContext,
        stream: &StreamRow,
        day: &DayRow,
        unit: BurstUnit,
    ) -> Result<HashedDayCounts> {
        let open_day = OpenDay::new(context, stream, compute_day_span(day.date, &stream.zone)?);
        let mut open_day = open_day.load_tweets(&context.store, day.get_assigned_row_ids()).await?;
        let encoded_counts =
            spawn_blocking(move || EncodedDayCounts::from_open_day(&mut open_day, unit)).await?;
        let day_counts = encoded_counts.day_counts.clone();
        let mut db = context.store.begin_write().await?;
        db.lock_stream(stream.id).await?;
        // Retention may have deleted the tweets during the scan.
        if db
            .list_days(stream.id, DateRange::from_date(day.date))
            .await?
            .iter()
            .any(|day| !day.sealed)
        {
            self.store_counts(&mut db, day.id, day.revision, encoded_counts).await?;
        }
        db.commit().await?;
        Ok(day_counts)
    }

    async fn read_day_counts(
        &self,
        db: &mut Db,
        stamp: CountsVersion,
        unit: BurstUnit,
    ) -> Result<Option<HashedDayCounts>> {
        let key = (stamp.day_id, unit);
        if let Some(cached) = self.0.get(&key).filter(|cached| cached.digest == stamp.digest) {
            return Ok(Some(cached));
        }
        let Some(encoded) = db.get_counts(stamp.day_id, unit).await? else { return Ok(None) };
        let (digest, weight) = (xxh3_64(&encoded) as i64, encoded.len());
        let Some(counts) = spawn_blocking(move || DayUnitCounts::decode(&encoded)).await? else {
            tracing::warn!(day_id = stamp.day_id, %unit, "stored counts cannot be read");
            return Ok(None);
        };
        let day_counts = HashedDayCounts { digest, counts: Arc::new(counts) };
        self.0.insert(key, day_counts.clone(), weight);
        Ok(Some(day_counts))
    }
}

impl Worker {
    /// Returns [`TermKey::get_count`] by day id, for the days of `date_range` that have stored counts.
    pub async fn read_term_counts(
        &self,
        db: &mut Db,
        stream_id: i64,
        date_range: DateRange,
        term: TermKey,
    ) -> Result<HashMap<i64, Option<u32>>> {
        let mut series = HashMap::default();
        for stamp in db.list_counts_versions(stream_id, date_range, BurstUnit::Term).await? {
            let day_counts = self.counts_cache.read_day_counts(db, stamp, BurstUnit::Term).await?;
            series.extend(
                day_counts.map(|day_counts| (stamp.day_id, term.get_count(&day_counts.counts))),
            );
        }
        Ok(series)
    }
}

async fn list_counts_stamps(
    db: &mut Db,
    stream_id: i64,
    days: &[DayRow],
    unit: BurstUnit,
) -> Result<Vec<CountsVersion>> {
    match DateRange::from_dates(days.iter().map(|day| day.date)) {
        Some(date_range) => db.list_counts_versions(stream_id, date_range, unit).await,
        None => Ok(Vec::new()),
    }
}
