//! A bounded cache of values that are computed per day and are valid for one version of that day.

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::{context::WeightedLruCache, store::DayRow};

const MAX_CACHED_DAYS: usize = 200_000;
/// The minimum weight of an entry, which bounds the number of entries.
const MIN_ENTRY_DAYS: usize = 400;

/// Per-day values, keyed by a stream id and a hash of the other inputs of the computation.
pub(super) struct DayCache<V>(WeightedLruCache<(i64, u128), Arc<Mutex<DayValues<V>>>>);

/// The values of one cache entry, by day id.
pub(super) struct DayValues<V>(HashMap<i64, (DayVersion, V)>);

/// Changes whenever the day's tweets or its sealed events do.
type DayVersion = (i64, i64, bool);

fn get_day_version(day: &DayRow) -> DayVersion {
    (day.revision, day.reset_revision, day.sealed)
}

impl<V> DayCache<V> {
    pub fn new() -> Self {
        Self(WeightedLruCache::new(MAX_CACHED_DAYS))
    }

    /// Locks an entry that will have up to `day_count` values, so that concurrent requests with the
    /// same inputs compute each value once.
    pub async fn lock_entry(
        &self,
        stream_id: i64,
        inputs_hash: u128,
        day_count: usize,
    ) -> OwnedMutexGuard<DayValues<V>> {
        let key = (stream_id, inputs_hash);
        let entry = self.0.get(&key).unwrap_or_else(|| {
            let entry = Arc::new(Mutex::new(DayValues(HashMap::default())));
            self.0.insert(key, entry.clone(), day_count.max(MIN_ENTRY_DAYS));
            entry
        });
        let values = entry.clone().lock_owned().await;
        if values.0.len() > MIN_ENTRY_DAYS {
            self.0.insert(key, entry, values.0.len().max(day_count));
        }
        values
    }
}

impl<V> DayValues<V> {
    /// Returns the value for `day`, unless the day has changed since the value was inserted.
    pub fn get(&self, day: &DayRow) -> Option<&V> {
        let (version, value) = self.0.get(&day.id)?;
        (*version == get_day_version(day)).then_some(value)
    }

    /// `day` must have been read before `value` was computed.
    pub fn insert(&mut self, day: &DayRow, value: V) {
        self.0.insert(day.id, (get_day_version(day), value));
    }
}
