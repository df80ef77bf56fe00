//! A worker's lease on one day, which expires if the worker terminates.

use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use crate::{
    model::{Error, ErrorKind, Result, get_unix_millis},
    store::{Db, Store, StreamRow},
};

/// The time after the last heartbeat at which another worker may acquire the lease.
const LEASE_DURATION_MS: i64 = 6000;
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(1500);

pub(super) struct DayLease {
    stream_id: i64,
    day_id: i64,
    token: i64,
    _heartbeat: AbortOnDropHandle<()>,
}

impl DayLease {
    /// Acquires the lease on `day_id`. Returns `None` if another worker owns it.
    pub async fn try_acquire(store: &Store, stream_id: i64, day_id: i64) -> Result<Option<Self>> {
        let token = fastrand::i64(1..);
        let mut db = store.begin_write().await?;
        if !db.acquire_day_lease(day_id, token, get_unix_millis() + LEASE_DURATION_MS).await? {
            return Ok(None);
        }
        db.commit().await?;
        let store = store.clone();
        let heartbeat = tokio::spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT_INTERVAL).await;
                // A missed heartbeat is safe: at worst the lease is lost and `begin_release` fails.
                if let Ok(mut db) = store.begin_write().await
                    && db
                        .set_lease_expiry(day_id, token, get_unix_millis() + LEASE_DURATION_MS)
                        .await
                        .is_ok()
                {
                    _ = db.commit().await;
                }
            }
        });
        Ok(Some(Self { stream_id, day_id, token, _heartbeat: AbortOnDropHandle::new(heartbeat) }))
    }

    /// Begins the transaction that stores the result and releases the lease, with the stream locked.
    /// Fails if the lease was lost, so a slow worker cannot overwrite a newer result.
    pub async fn begin_release(&self, store: &Store) -> Result<(Db, StreamRow)> {
        let mut db = store.begin_write().await?;
        match db.lock_stream(self.stream_id).await? {
            Some(stream) if db.set_lease_expiry(self.day_id, self.token, 0).await? => {
                Ok((db, stream))
            }
            _ => Err(build_lease_lost_error()),
        }
    }
}

/// Returns the error for a day that another worker has leased, or that was deleted.
pub(super) fn build_lease_lost_error() -> Error {
    Error::new(ErrorKind::Conflict, "claim_lost", "the day was taken over or deleted")
}
