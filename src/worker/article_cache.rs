//! Caches each stream's article index in memory, for linking.

use std::sync::Arc;

use tokio::{
    sync::{OwnedRwLockReadGuard, RwLock},
    task::spawn_blocking,
};

use super::Worker;
use crate::{
    model::Result,
    news::{ArticleIndex, LatentModel},
    store::{StoredEvent, StreamRow},
};

/// The index covers at least this many of a stream's latest articles, and at most twice as many.
const MIN_INDEXED_ARTICLES: i64 = 100_000;
pub(super) const MAX_CACHED_ARTICLES: usize = 4 * MIN_INDEXED_ARTICLES as usize;
const ARTICLES_PER_PAGE: usize = 2048;

/// A stream's article index, with the next article ordinal to load and its model's training time.
pub struct CachedArticleIndex {
    pub index: ArticleIndex,
    next_ordinal: i64,
    trained_at: i64,
}

pub(super) type SharedArticleIndex = Arc<RwLock<CachedArticleIndex>>;

impl CachedArticleIndex {
    fn is_stale_for(&self, stream: &StreamRow) -> bool {
        self.next_ordinal < stream.article_count || self.trained_at < stream.trained_at
    }
}

impl Worker {
    /// Returns the article index, updated to the `article_count` and `trained_at` of `stream`.
    pub async fn load_article_index(
        &self,
        stream: &StreamRow,
    ) -> Result<OwnedRwLockReadGuard<CachedArticleIndex>> {
        let create_empty_index = || CachedArticleIndex {
            index: ArticleIndex::new(self.context.models.clone()),
            next_ordinal: 0,
            trained_at: 0,
        };
        let shared_index = self
            .article_indexes
            .get(&stream.id)
            .unwrap_or_else(|| Arc::new(RwLock::new(create_empty_index())));
        let cached = shared_index.clone().read_owned().await;
        if !cached.is_stale_for(stream) {
            return Ok(cached);
        }
        drop(cached);
        self.article_indexes.insert(
            stream.id,
            shared_index.clone(),
            stream.article_count.min(MIN_INDEXED_ARTICLES) as usize,
        );
        let mut cached = shared_index.write_owned().await;
        let unread_count = stream.article_count - cached.next_ordinal;
        if cached.index.len() as i64 + unread_count > 2 * MIN_INDEXED_ARTICLES {
            *cached = CachedArticleIndex {
                next_ordinal: stream.article_count - MIN_INDEXED_ARTICLES,
                ..create_empty_index()
            };
        }
        let store = &self.context.store;
        while cached.next_ordinal < stream.article_count {
            let articles = store
                .acquire_reader()
                .await?
                .list_articles(stream.id, cached.next_ordinal, ARTICLES_PER_PAGE)
                .await?;
            if articles.is_empty() {
                break;
            }
            let add_articles = move || {
                cached.next_ordinal += articles.len() as i64;
                articles.into_iter().for_each(|article| cached.index.add_article(article));
                cached
            };
            cached = spawn_blocking(add_articles).await?;
        }
        if cached.trained_at < stream.trained_at {
            let encoded = store
                .acquire_reader()
                .await?
                .get_latent_model(stream.id)
                .await?
                .unwrap_or_default();
            // A model from another release that cannot be decoded is ignored until the next training.
            if let Ok(model) = spawn_blocking(move || LatentModel::from_bytes(&encoded)).await? {
                cached.index.set_model(Arc::new(model));
            }
            cached.trained_at = stream.trained_at;
        }
        Ok(cached.downgrade())
    }

    /// Sets the linked articles and merged tuples of `events`.
    pub(super) async fn add_news(
        &self,
        stream: &StreamRow,
        events: &mut Vec<StoredEvent>,
    ) -> Result<()> {
        if stream.article_count == 0 {
            return Ok(());
        }
        let (cached, context, mut owned_events) =
            (self.load_article_index(stream).await?, self.context.clone(), std::mem::take(events));
        let compute_coverages = move || {
            context.enrichers.with_stage(|enricher| {
                for StoredEvent { event, .. } in &mut owned_events {
                    event.news =
                        enricher.compute_coverage(&cached.index, &event.report, event.date);
                }
            });
            owned_events
        };
        *events = spawn_blocking(compute_coverages).await?;
        Ok(())
    }
}
