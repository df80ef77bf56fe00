//! Finds stale days and recomputes them.

mod article_cache;
mod baseline_counts;
mod detection;
mod freshness;
mod lease;
mod list_queue;
mod list_spec;
mod on_demand;
mod open_day;
mod publish;
mod reanalyze;
mod refresh;
mod retention;
mod run_loop;
mod schedule;
mod stories;
mod string_counter;
mod tables;
mod training;

use std::sync::Arc;

pub use article_cache::CachedArticleIndex;
pub use freshness::{BaselineWindow, DayStates};
pub use list_spec::ListSpec;
pub use open_day::OpenDay;
pub use stories::derive_first_event_id;
pub use tables::{DayFrequencyTables, hash_element};
use tokio::sync::OnceCell;

use crate::context::{AppContext, WeightedLruCache};

/// The maximum total number of tweets in cached open days. A single day may exceed it.
const MAX_CACHED_TWEETS: usize = 1_000_000;

/// Computes lists: default lists in [`Worker::run_loop`], others in [`Worker::ensure_list`].
pub struct Worker {
    context: Arc<AppContext>,
    counts_cache: baseline_counts::CountsCache,
    open_days: WeightedLruCache<(i64, i64), refresh::CachedOpenDay>,
    article_indexes: WeightedLruCache<i64, article_cache::SharedArticleIndex>,
    list_queue: Arc<list_queue::ListQueue>,
    outdated_reset: OnceCell<()>,
}

impl Worker {
    pub fn new(context: Arc<AppContext>) -> Arc<Self> {
        Arc::new(Self {
            context,
            counts_cache: baseline_counts::CountsCache::new(),
            open_days: WeightedLruCache::new(MAX_CACHED_TWEETS),
            article_indexes: WeightedLruCache::new(article_cache::MAX_CACHED_ARTICLES),
            list_queue: list_queue::ListQueue::new(),
            outdated_reset: OnceCell::new(),
        })
    }
}
