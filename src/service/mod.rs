//! Operations shared by the HTTP API and the CLI: reads, writes, waiting, keys and output formats.

mod analyze;
mod counts;
mod daily_counts;
mod dates;
mod day_cache;
mod days;
mod deletion;
mod empty_reason;
mod enrich;
mod event_list;
mod events;
pub mod export;
mod keys;
pub mod labels;
mod lag;
mod muting;
mod pagination;
mod phrase_authors;
pub mod renderers;
mod series;
mod source_sink;
mod streams;
mod tweets;
mod visited_items;
mod waiting;

use std::{
    sync::{Arc, Once},
    time::Duration,
};

pub use analyze::*;
pub use counts::*;
pub use dates::*;
pub use days::*;
pub use deletion::*;
pub use empty_reason::EmptyReason;
pub use enrich::*;
pub use event_list::*;
pub use events::*;
use futures_util::future::LocalBoxFuture;
pub use keys::*;
pub use pagination::*;
pub use series::*;
pub use streams::*;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub use tweets::*;
pub use waiting::*;

use crate::{config::Config, context::AppContext, ingest::Ingest, worker::Worker};

/// The part of the 10-second shutdown budget that remains after draining in-flight requests.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(1500);

/// The entry point to all operations. Each process has one instance.
pub struct Service {
    pub context: Arc<AppContext>,
    pub ingest: Ingest,
    pub worker: Arc<Worker>,
    /// Cancelled at process shutdown.
    pub shutdown: CancellationToken,
    /// Background tasks, which exit when `shutdown` is cancelled.
    pub tasks: TaskTracker,
    worker_started: Once,
    key_cache: keys::KeyCache,
    muted_events: day_cache::DayCache<Vec<muting::MutedEvent>>,
    phrase_counts: day_cache::DayCache<u32>,
    visited_items: visited_items::VisitedItemCache,
}

impl Service {
    /// Opens the database. No worker runs until [`Service::start_worker`]. Boxed, so that the
    /// commands share one compiled copy.
    pub fn open(config: Config) -> LocalBoxFuture<'static, anyhow::Result<Arc<Self>>> {
        Box::pin(async { Ok(Arc::new(Self::new(AppContext::open(config).await?))) })
    }

    fn new(context: Arc<AppContext>) -> Self {
        Self {
            ingest: Ingest::new(context.clone()),
            worker: Worker::new(context.clone()),
            shutdown: CancellationToken::new(),
            tasks: TaskTracker::new(),
            worker_started: Once::new(),
            key_cache: keys::KeyCache::default(),
            muted_events: day_cache::DayCache::new(),
            phrase_counts: day_cache::DayCache::new(),
            visited_items: visited_items::VisitedItemCache::new(),
            context,
        }
    }

    /// Keeps the default lists up to date in the background. A second call does nothing.
    pub fn start_worker(&self) {
        self.worker_started.call_once(|| {
            self.tasks.spawn(self.worker.clone().run_loop(self.shutdown.clone()));
        });
    }

    /// Stops the background tasks and closes the database, waiting at most [`CLOSE_TIMEOUT`].
    pub async fn close(&self) {
        self.shutdown.cancel();
        self.tasks.close();
        let close = async {
            self.tasks.wait().await;
            self.context.store.close().await;
        };
        _ = tokio::time::timeout(CLOSE_TIMEOUT, close).await;
    }
}
