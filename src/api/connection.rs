//! Tracks the requests in progress on each connection, and limits the number of open sockets.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::sync::{AcquireError, Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::sync::CancellationToken;

/// A connection is not evicted until it has been idle this long, so a new one can send its request.
const MIN_IDLE_TIME: Duration = Duration::from_millis(500);

/// Limits open sockets. At the limit, a new connection replaces the one that has been idle longest.
pub struct SocketLimiter {
    permits: Arc<Semaphore>,
    /// Its waiters are the idle connections, in the order in which they became idle.
    eviction: Notify,
    has_waiter: AtomicBool,
}

impl SocketLimiter {
    pub fn new(max_socket_count: usize) -> Self {
        let permits = Arc::new(Semaphore::new(max_socket_count));
        Self { permits, eviction: Notify::new(), has_waiter: AtomicBool::new(false) }
    }

    /// Only the accept loop calls this, so there is at most one waiter.
    pub async fn acquire_permit(&self) -> Result<OwnedSemaphorePermit, AcquireError> {
        if let Ok(permit) = self.permits.clone().try_acquire_owned() {
            return Ok(permit);
        }
        self.eviction.notify_one();
        self.has_waiter.store(true, Ordering::Relaxed);
        let permit = self.permits.clone().acquire_owned().await;
        self.has_waiter.store(false, Ordering::Relaxed);
        permit
    }

    /// Returns `true` while a new connection waits for a permit.
    pub fn has_waiter(&self) -> bool {
        self.has_waiter.load(Ordering::Relaxed)
    }

    /// Returns when `connection` is idle and a new connection needs its permit.
    pub async fn wait_for_eviction(&self, connection: &ConnectionState) {
        let mut counts = connection.request_counts.subscribe();
        loop {
            _ = counts.wait_for(|counts| counts.total == 0).await;
            let eviction = async {
                tokio::time::sleep(MIN_IDLE_TIME).await;
                self.eviction.notified().await;
            };
            tokio::select! {
                biased;
                _ = counts.changed() => {}
                () = eviction => return,
            }
        }
    }
}

#[derive(Default)]
struct RequestCounts {
    total: usize,
    cancellable: usize,
}

/// The state of one connection. Every request has a clone as an extension.
#[derive(Clone, Default)]
pub struct ConnectionState {
    request_counts: watch::Sender<RequestCounts>,
    /// Cancelled when the client has closed its sending side.
    pub disconnect: CancellationToken,
}

impl ConnectionState {
    /// Counts a request as in progress until the result is dropped.
    pub fn start_request(&self, is_cancellable: bool) -> ActiveRequest {
        let request_counts = self.request_counts.clone();
        request_counts.send_modify(|counts| {
            counts.total += 1;
            counts.cancellable += usize::from(is_cancellable);
        });
        ActiveRequest { request_counts, is_cancellable }
    }

    /// Returns when a request is in progress, and all those in progress are cancellable.
    pub async fn wait_until_cancellable(&self) {
        let mut counts = self.request_counts.subscribe();
        _ = counts.wait_for(|counts| counts.total > 0 && counts.cancellable == counts.total).await;
    }
}

pub struct ActiveRequest {
    request_counts: watch::Sender<RequestCounts>,
    is_cancellable: bool,
}

impl Drop for ActiveRequest {
    fn drop(&mut self) {
        self.request_counts.send_modify(|counts| {
            counts.total -= 1;
            counts.cancellable -= usize::from(self.is_cancellable);
        });
    }
}
