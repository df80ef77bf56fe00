//! Live sources: Bluesky's Jetstream and news feeds. See `docs/sources.md` for operation.
//!
//! A source runs until it is cancelled. It logs errors and retries.

pub(crate) mod feeds;
pub(crate) mod http;
pub(crate) mod jetstream;
#[cfg(test)]
mod tests;
mod url_redaction;

pub use http::create_client_builder;

use crate::{
    ingest::Checkpoint,
    intake::ReadOptions,
    model::{Article, InputRecord, Tweet},
};

/// Stores the records and checkpoints of sources.
pub(crate) trait SourceSink: Sync {
    /// Returns the state of the last checkpoint that `source` saved.
    fn load_state(
        &self,
        source: &str,
    ) -> impl Future<Output = anyhow::Result<Option<String>>> + Send;

    /// Returns the default options with the time zones of `stream`.
    fn load_read_options(
        &self,
        stream: &str,
    ) -> impl Future<Output = anyhow::Result<ReadOptions>> + Send;

    /// Stores `records`, which may be empty. `checkpoint` is committed with or after them.
    fn store_tweets(
        &self,
        stream: &str,
        records: Vec<InputRecord<Tweet>>,
        checkpoint: Checkpoint,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;

    /// Like [`SourceSink::store_tweets`], for articles.
    fn store_articles(
        &self,
        stream: &str,
        records: Vec<InputRecord<Article>>,
        checkpoint: Checkpoint,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;

    /// Records the lag of `source` behind the current time.
    fn report_lag(&self, source: &str, seconds: f64);
}
