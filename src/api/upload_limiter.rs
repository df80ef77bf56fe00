//! Limits concurrent uploads. Slow uploads use a separate semaphore, so they cannot block fast ones.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::body::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{
    context::lock_ignoring_poison,
    model::{Error, ErrorKind, Result},
};

/// An upload is slow while receiving this number of bytes takes longer than `FAST_UPLOAD_TIMEOUT`.
const FAST_UPLOAD_MIN_BYTES: usize = 64 << 10;
const FAST_UPLOAD_TIMEOUT: Duration = Duration::from_secs(2);
/// Slow permits per fast permit. A slow upload buffers few records, but it occupies a thread.
const SLOW_PERMIT_MULTIPLIER: usize = 4;

#[derive(Clone)]
pub struct UploadLimiter {
    max_fast_uploads: usize,
    fast_permits: Arc<Semaphore>,
    slow_permits: Arc<Semaphore>,
}

/// The fast or slow permit of one upload. It is released when all clones are dropped.
#[derive(Clone)]
pub struct UploadPermit {
    limiter: UploadLimiter,
    permit: Arc<Mutex<OwnedSemaphorePermit>>,
}

impl UploadLimiter {
    pub fn new(max_fast_uploads: usize) -> Self {
        let [fast_permits, slow_permits] =
            [max_fast_uploads, max_fast_uploads * SLOW_PERMIT_MULTIPLIER]
                .map(Semaphore::new)
                .map(Arc::new);
        Self { max_fast_uploads, fast_permits, slow_permits }
    }

    pub fn try_acquire_permit(&self) -> Result<UploadPermit> {
        let permit = self
            .fast_permits
            .clone()
            .try_acquire_owned()
            .map_err(|_| self.build_limit_error(""))?;
        Ok(UploadPermit { limiter: self.clone(), permit: Arc::new(Mutex::new(permit)) })
    }

    fn try_acquire_slow_permit(&self) -> Result<OwnedSemaphorePermit> {
        self.slow_permits.clone().try_acquire_owned().map_err(|_| {
            self.build_limit_error(&format!(
                ", and {SLOW_PERMIT_MULTIPLIER} times as many slow ones are in progress"
            ))
        })
    }

    fn build_limit_error(&self, detail_suffix: &str) -> Error {
        let detail =
            format!("`limits.concurrent_uploads` is {}{detail_suffix}", self.max_fast_uploads);
        Error::new(ErrorKind::TooMany, "too_many_uploads", detail)
    }
}

impl UploadPermit {
    /// Forwards `chunks`, and switches between a fast and a slow permit as their throughput changes.
    pub fn monitor_throughput(
        self,
        chunks: impl Stream<Item = Result<Bytes>> + Unpin,
    ) -> impl Stream<Item = Result<Bytes>> {
        let monitor = ThroughputMonitor {
            upload_permit: self,
            is_slow: false,
            wait_time: Duration::ZERO,
            byte_count: 0,
        };
        stream::try_unfold((monitor, chunks), |(mut monitor, mut chunks)| async move {
            Ok(monitor.read_chunk(&mut chunks).await?.map(|chunk| (chunk, (monitor, chunks))))
        })
    }
}

/// Measures only the time spent waiting for the client, so server load cannot make an upload slow.
struct ThroughputMonitor {
    upload_permit: UploadPermit,
    is_slow: bool,
    wait_time: Duration,
    byte_count: usize,
}

impl ThroughputMonitor {
    async fn read_chunk(
        &mut self,
        chunks: &mut (impl Stream<Item = Result<Bytes>> + Unpin),
    ) -> Result<Option<Bytes>> {
        loop {
            let started_at = Instant::now();
            let Ok(chunk) =
                timeout(FAST_UPLOAD_TIMEOUT.saturating_sub(self.wait_time), chunks.next()).await
            else {
                self.update_permit(true).await?;
                continue;
            };
            let Some(chunk) = chunk.transpose()? else { return Ok(None) };
            self.wait_time += started_at.elapsed();
            self.byte_count += chunk.len();
            if self.byte_count >= FAST_UPLOAD_MIN_BYTES {
                self.update_permit(false).await?;
            }
            return Ok(Some(chunk));
        }
    }

    /// Switches to the permit type that `is_slow` selects, and resets the measurement.
    async fn update_permit(&mut self, is_slow: bool) -> Result<()> {
        if is_slow != self.is_slow {
            let limiter = &self.upload_permit.limiter;
            let permit = match is_slow {
                true => limiter.try_acquire_slow_permit()?,
                false => {
                    limiter.fast_permits.clone().acquire_owned().await.map_err(Error::internal)?
                }
            };
            *lock_ignoring_poison(&self.upload_permit.permit) = permit;
        }
        (self.is_slow, self.wait_time, self.byte_count) = (is_slow, Duration::ZERO, 0);
        Ok(())
    }
}
