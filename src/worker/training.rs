//! Trains each stream's latent model on its own tweets and articles.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::Worker;
use crate::{
    model::{DateRange, Error, Result, TweetKind, get_unix_millis},
    news::{LatentModel, LinkQuery},
    store::{DayRow, StreamRow},
};

const MAX_SAMPLED_TWEETS: usize = 20_000;
const MAX_SAMPLED_ARTICLES: usize = 10_000;
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Exceeds the duration of a training run. After it, another worker may acquire the lease.
const LEASE_DURATION_MS: i64 = 300_000;
const RETRAIN_INTERVAL_MS: i64 = 86_400_000;

/// A stream's days, and its number of tweets and articles.
struct TrainingScope {
    days: Vec<DayRow>,
    document_count: i64,
}

impl Worker {
    /// Trains each model that is due, until `cancel` is cancelled.
    pub async fn run_training(self: Arc<Self>, cancel: CancellationToken) {
        let training_loop = async {
            loop {
                tokio::time::sleep(POLL_INTERVAL).await;
                if let Err(error) = self.train_due_models().await {
                    tracing::warn!(%error, "a linking model could not be trained");
                }
            }
        };
        cancel.run_until_cancelled(training_loop).await;
    }

    /// Returns `true` if `stream` has doubled since training, or has changed size and a day has passed.
    pub async fn is_training_due(&self, stream: &StreamRow) -> Result<bool> {
        Ok(self.find_due_training_scope(stream).await?.is_some())
    }

    async fn find_due_training_scope(&self, stream: &StreamRow) -> Result<Option<TrainingScope>> {
        if stream.article_count == 0 {
            return Ok(None);
        }
        let days =
            self.context.store.acquire_reader().await?.list_days(stream.id, DateRange::ALL).await?;
        let document_count =
            stream.article_count + days.iter().map(|day| day.tweet_count).sum::<i64>();
        let is_outdated = get_unix_millis() - stream.trained_at > RETRAIN_INTERVAL_MS
            && document_count != stream.trained_size;
        Ok((document_count >= 2 * stream.trained_size || is_outdated)
            .then_some(TrainingScope { days, document_count }))
    }

    async fn train_due_models(&self) -> Result<()> {
        let store = &self.context.store;
        let streams = store.acquire_reader().await?.list_streams().await?;
        for stream in streams {
            let Some(scope) = self.find_due_training_scope(&stream).await? else { continue };
            if scope.days.iter().any(|day| day.held_until > get_unix_millis()) {
                continue;
            }
            let mut db = store.begin_write().await?;
            if !db.acquire_training_lease(&stream, get_unix_millis() + LEASE_DURATION_MS).await? {
                continue;
            }
            db.commit().await?;
            let model = self.train_model(&stream, &scope.days).await?;
            let mut db = store.begin_write().await?;
            if db.lock_stream(stream.id).await?.is_some() {
                db.upsert_latent_model(stream.id, scope.document_count, model).await?;
            }
            db.commit().await?;
        }
        Ok(())
    }

    async fn train_model(&self, stream: &StreamRow, days: &[DayRow]) -> Result<Vec<u8>> {
        let mut db = self.context.store.acquire_reader().await?;
        let first_ordinal = (stream.article_count - MAX_SAMPLED_ARTICLES as i64).max(0);
        let articles = db.list_articles(stream.id, first_ordinal, MAX_SAMPLED_ARTICLES).await?;
        let mut tweets: Vec<(Timestamp, String)> = Vec::new();
        for row_ids in days.iter().rev().map(DayRow::get_assigned_row_ids) {
            let remaining_count = MAX_SAMPLED_TWEETS - tweets.len();
            if remaining_count == 0 {
                break;
            }
            let page = db
                .fetch_tweet_page(
                    row_ids.start.max(row_ids.end - remaining_count as i64)..row_ids.end,
                    remaining_count,
                )
                .await?;
            let original_tweets =
                page.decode_rows()?.into_iter().filter(|row| row.kind != TweetKind::Retweet);
            tweets.extend(original_tweets.map(|row| (row.created_at, row.text.to_owned())));
        }
        drop(db);
        let models = self.context.models.clone();
        let run_training = move || {
            tweets.sort_unstable();
            let queries: Vec<_> = tweets
                .iter()
                .map(|(time, text)| LinkQuery { text, created_at: Some(*time), links: &[] })
                .collect();
            // Use a dedicated thread pool, so that training does not block uploads.
            let thread_pool = rayon::ThreadPoolBuilder::new().build().map_err(Error::internal)?;
            Ok(thread_pool
                .install(|| LatentModel::train_on_texts(models, &queries, &articles))
                .to_bytes())
        };
        tokio::task::spawn_blocking(run_training).await?
    }
}
