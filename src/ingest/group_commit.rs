//! Group commit: batches that arrive during a stream's commit share its next transaction and flush.

use std::{
    collections::{VecDeque, hash_map::Entry},
    sync::{Arc, Mutex},
};

use foldhash::HashMap;
use tokio::sync::oneshot;

use super::{IngestResult, analyze::TweetBatch, commit::commit_batches};
use crate::{
    context::{AppContext, lock_ignoring_poison},
    model::{Error, Result},
};

/// No further batch is added to a commit once its tweet count reaches this value.
const TWEETS_PER_COMMIT: usize = 32_768;

struct QueuedBatch {
    batch: TweetBatch,
    result_sender: oneshot::Sender<Result<IngestResult>>,
}

/// Keeps one queue per stream with a commit in progress. Each upload queues at most one batch.
#[derive(Clone)]
pub(super) struct GroupCommitWriter {
    context: Arc<AppContext>,
    queues: Arc<Mutex<HashMap<String, VecDeque<QueuedBatch>>>>,
}

impl GroupCommitWriter {
    pub fn new(context: Arc<AppContext>) -> Self {
        Self { context, queues: Arc::default() }
    }

    /// Enqueues `batch` immediately. The returned future resolves when the batch is durable.
    pub fn submit_batch(
        &self,
        stream: &str,
        batch: TweetBatch,
    ) -> impl Future<Output = Result<IngestResult>> + use<> {
        let (result_sender, result_receiver) = oneshot::channel();
        let mut queues = lock_ignoring_poison(&self.queues);
        let queue = queues.entry(stream.to_owned());
        if matches!(queue, Entry::Vacant(_)) {
            tokio::spawn(self.clone().drain_queue(stream.to_owned()));
        }
        queue.or_default().push_back(QueuedBatch { batch, result_sender });
        async {
            result_receiver
                .await
                .map_err(|_| Error::internal("the commit task ended without a result"))?
        }
    }

    async fn drain_queue(self, stream: String) {
        while let Some(queued) = self.dequeue_batches(&stream) {
            // A separate task confines a panic to these batches, so the queue keeps draining.
            _ = tokio::spawn(commit_queued_batches(self.context.clone(), stream.clone(), queued))
                .await;
        }
    }

    /// Dequeues the batches for the next commit of `stream`. Removes the queue if it is empty.
    fn dequeue_batches(&self, stream: &str) -> Option<Vec<QueuedBatch>> {
        let mut queues = lock_ignoring_poison(&self.queues);
        let (queue, mut batches, mut tweet_count) = (queues.get_mut(stream)?, Vec::new(), 0);
        while tweet_count < TWEETS_PER_COMMIT
            && let Some(queued) = queue.pop_front()
        {
            tweet_count += queued.batch.tweets.len();
            batches.push(queued);
        }
        if batches.is_empty() {
            queues.remove(stream);
            return None;
        }
        Some(batches)
    }
}

async fn commit_queued_batches(context: Arc<AppContext>, stream: String, queued: Vec<QueuedBatch>) {
    let (mut batches, result_senders): (Vec<_>, Vec<_>) =
        queued.into_iter().map(|queued| (queued.batch, queued.result_sender)).unzip();
    let revision = commit_batches(&context, &stream, &mut batches).await;
    for (batch, result_sender) in batches.into_iter().zip(result_senders) {
        if revision.is_ok() {
            context.metrics.count_ingest("tweet", &batch.report);
        }
        _ = result_sender
            .send(revision.clone().map(|revision| IngestResult { report: batch.report, revision }));
    }
}
