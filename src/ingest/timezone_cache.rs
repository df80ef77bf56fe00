//! Loads a stream's time zones for each upload. Concurrent uploads share one database read.

use std::{sync::Arc, time::Instant};

use tokio::sync::Mutex;

use crate::{
    context::WeightedLruCache,
    intake::ReadOptions,
    model::{Error, Result},
    store::{Store, StreamRow},
};

const MAX_CACHED_STREAMS: usize = 256;

/// The latest lookup of each stream that receives uploads, by stream name.
pub(super) struct TimezoneCache(WeightedLruCache<String, Arc<Mutex<Option<StreamLookup>>>>);

struct StreamLookup {
    started_at: Instant,
    /// Errors are shared too; otherwise queued uploads would each wait for an unreachable database.
    stream: Result<Option<StreamRow>>,
}

impl TimezoneCache {
    pub fn new() -> Self {
        Self(WeightedLruCache::new(MAX_CACHED_STREAMS))
    }

    /// Copies the current time zones of the stream `stream_name`, if it exists, into `options`.
    pub async fn load_timezones(
        &self,
        store: &Store,
        stream_name: &str,
        options: &mut ReadOptions,
    ) -> Result<()> {
        let (requested_at, key) = (Instant::now(), stream_name.to_owned());
        let entry = self.0.get(&key).unwrap_or_else(|| {
            let entry = Arc::<Mutex<_>>::default();
            self.0.insert(key, entry.clone(), 1);
            entry
        });
        let mut latest_lookup = entry.lock().await;
        // A lookup that started after `requested_at` includes every change committed before it.
        let lookup = match latest_lookup.take().filter(|lookup| lookup.started_at > requested_at) {
            Some(lookup) => lookup,
            None => {
                let started_at = Instant::now();
                StreamLookup {
                    started_at,
                    stream: async { store.acquire_reader().await?.find_stream(stream_name).await }
                        .await,
                }
            }
        };
        if let Some(stream) = latest_lookup.insert(lookup).stream.as_ref().map_err(Error::clone)? {
            (options.zone, options.first_zone) = (stream.zone.clone(), stream.first_zone.clone());
        }
        Ok(())
    }
}
