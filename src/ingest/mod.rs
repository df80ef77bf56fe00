//! The write path: parses, analyzes and commits tweets and articles.

mod analyze;
mod articles;
mod chunks;
mod commit;
mod day_assignment;
mod deletion;
mod edits;
mod group_commit;
mod identity;
mod pending_tweets;
mod reposts;
mod timezone_cache;
mod upload;
mod versions;

use std::sync::Arc;

pub use analyze::analyze_tweets;
pub use day_assignment::reassign_tweet_days;
pub use deletion::{
    SealedIndexBuilder, delete_author, delete_day, delete_tweet, redact_missing_tweets,
};
use group_commit::GroupCommitWriter;
use timezone_cache::TimezoneCache;
pub use upload::{IngestResult, PayloadKind, UploadInput, UploadRequest};

use crate::context::AppContext;

/// Ingests tweets and articles. Clones share one writer.
#[derive(Clone)]
pub struct Ingest {
    context: Arc<AppContext>,
    writer: GroupCommitWriter,
    timezone_cache: Arc<TimezoneCache>,
}

/// A live source's name, and the state to save with its batch.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub source: String,
    pub state: String,
}

impl Ingest {
    pub fn new(context: Arc<AppContext>) -> Self {
        Self {
            writer: GroupCommitWriter::new(context.clone()),
            timezone_cache: Arc::new(TimezoneCache::new()),
            context,
        }
    }
}
