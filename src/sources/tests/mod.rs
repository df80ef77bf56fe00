//! Runs the sources against mock servers on loopback.

mod feeds;
mod jetstream;

use std::sync::Mutex;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::SourceSink;
use crate::ingest::Checkpoint;
use crate::intake::ReadOptions;
use crate::model::{Article, InputRecord, RecordContent, Tweet};

/// An in-memory sink for one source.
#[derive(Default)]
struct InMemorySink(Mutex<SinkContents>);

#[derive(Clone, Default)]
struct SinkContents {
    /// Texts, titles, and `-key` for deletions.
    records: Vec<String>,
    state: Option<String>,
    lag_seconds: Option<f64>,
    /// The number of upcoming batches that fail to store.
    remaining_failure_count: usize,
}

impl InMemorySink {
    fn get_contents(&self) -> SinkContents {
        self.0.lock().unwrap().clone()
    }

    async fn wait_until(&self, predicate: impl Fn(&SinkContents) -> bool) {
        while !predicate(&self.get_contents()) {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    fn store_records<T>(
        &self,
        records: Vec<InputRecord<T>>,
        state: &str,
        get_text: fn(T) -> String,
    ) -> anyhow::Result<()> {
        let mut contents = self.0.lock().unwrap();
        if contents.remaining_failure_count > 0 {
            contents.remaining_failure_count -= 1;
            anyhow::bail!("the database is down");
        }
        contents.state = Some(state.to_owned());
        contents.records.extend(records.into_iter().map(|record| match record.content {
            RecordContent::Item(item) => get_text(item),
            RecordContent::Deletion(notice) => format!("-{}", notice.subject.id()),
            RecordContent::Skipped(code) | RecordContent::Rejected { code, .. } => {
                format!("!{code}")
            }
        }));
        Ok(())
    }
}

impl SourceSink for InMemorySink {
    async fn load_state(&self, _: &str) -> anyhow::Result<Option<String>> {
        Ok(self.get_contents().state)
    }

    async fn load_read_options(&self, _: &str) -> anyhow::Result<ReadOptions> {
        Ok(ReadOptions::default())
    }

    async fn store_tweets(
        &self,
        _: &str,
        records: Vec<InputRecord<Tweet>>,
        checkpoint: Checkpoint,
    ) -> anyhow::Result<()> {
        self.store_records(records, &checkpoint.state, |tweet| tweet.text)
    }

    async fn store_articles(
        &self,
        _: &str,
        records: Vec<InputRecord<Article>>,
        checkpoint: Checkpoint,
    ) -> anyhow::Result<()> {
        self.store_records(records, &checkpoint.state, |article| article.title)
    }

    fn report_lag(&self, _: &str, seconds: f64) {
        self.0.lock().unwrap().lag_seconds = Some(seconds);
    }
}

/// Runs `source` concurrently with the `server` script, and cancels it when the script ends.
async fn run_with_server<F: Future + Send>(
    source: impl FnOnce(CancellationToken) -> F,
    server: impl Future,
) {
    let cancel = CancellationToken::new();
    let script = async {
        let _open_sockets = server.await;
        cancel.cancel();
    };
    let joined = async { tokio::join!(source(cancel.clone()), script) };
    tokio::time::timeout(Duration::from_secs(60), joined)
        .await
        .expect("the source timed out after 60 s");
}
