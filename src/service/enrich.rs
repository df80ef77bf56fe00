//! Links tweets to articles and merges the events extracted from both.

use std::sync::Arc;

use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;
use tokio::sync::{OwnedRwLockReadGuard, Semaphore};
use utoipa::ToSchema;

use super::{Service, TweetView, WaitDeadline};
use crate::{
    context::AppContext,
    model::{Article, Enrichment, Error, LinkedArticle, Result, to_local_date},
    news::{LinkOptions, LinkQuery},
    worker::CachedArticleIndex,
};

/// Limits the blocking threads that enrich stored tweets.
static TWEET_PERMITS: Semaphore = Semaphore::const_new(2);

/// A tweet's linked articles, and the events extracted from the tweet and the best article.
#[derive(Debug, Serialize, ToSchema)]
pub struct Enriched {
    /// Sorted by descending score, including articles that score too low to be linked.
    pub articles: Vec<LinkedArticle>,
    /// Whether the first article scored high enough to be merged.
    pub linked: bool,
    #[serde(flatten)]
    pub enrichment: Enrichment,
}

/// A stored tweet, enriched.
#[derive(Debug, Serialize, ToSchema)]
pub struct TweetDetail {
    #[serde(flatten)]
    pub tweet: TweetView,
    #[serde(flatten)]
    pub enriched: Enriched,
}

/// Enriches tweets from one stream's articles. Enrichment must run on a blocking thread.
pub struct StreamEnricher {
    context: Arc<AppContext>,
    cached_index: OwnedRwLockReadGuard<CachedArticleIndex>,
    pub zone: TimeZone,
}

impl StreamEnricher {
    /// Enriches `query` from `article` or, if it is `None`, from the best match in the article index.
    pub fn enrich_tweet(
        &self,
        query: &LinkQuery<'_>,
        article: Option<&Article>,
        options: &LinkOptions,
    ) -> Enriched {
        let (article_index, text) = (&self.cached_index.index, query.text);
        let date = query.created_at.map(|time: Timestamp| to_local_date(time, &self.zone));
        self.context.enrichers.with_stage(|enricher| match article {
            Some(article) => {
                let enrichment = enricher.enrich_tweet(text, date, Some(article));
                Enriched {
                    articles: vec![LinkedArticle::new(article, 1.0)],
                    linked: true,
                    enrichment,
                }
            }
            None => {
                let links = article_index.link_tweet(query, options);
                let articles = links.articles.iter().map(|&(index, score)| {
                    LinkedArticle::new(article_index.get_article(index), score)
                });
                let enrichment =
                    enricher.enrich_from_index(text, date, article_index, links.get_linked_index());
                Enriched { articles: articles.collect(), linked: links.linked, enrichment }
            }
        })
    }
}

impl Service {
    /// Waits until the stream `name` needs no training, or until `deadline`.
    pub async fn wait_for_model(&self, name: &str, deadline: WaitDeadline) -> Result<()> {
        let wait_for_training = async {
            let mut commits = self.context.store.watch_commits();
            while self.worker.is_training_due(&self.get_stream_or_default(name).await?).await? {
                commits.wait_for_change().await;
            }
            Result::<()>::Ok(())
        };
        self.run_until_deadline(deadline, wait_for_training).await.transpose().map(drop)
    }

    /// Loads the articles and the model of the stream `name`.
    pub async fn load_enricher(&self, name: &str) -> Result<StreamEnricher> {
        let stream = self.get_stream_or_default(name).await?;
        Ok(StreamEnricher {
            context: self.context.clone(),
            cached_index: self.worker.load_article_index(&stream).await?,
            zone: stream.zone,
        })
    }

    pub async fn get_tweet(&self, stream: &str, id: &str) -> Result<TweetDetail> {
        let build_not_found_error = || {
            Error::not_found(
                "tweet_not_found",
                format!("the stream `{stream}` has no tweet `{id}`"),
            )
        };
        let tweet = self
            .find_tweet(&self.get_stream_or_default(stream).await?, id)
            .await?
            .ok_or_else(build_not_found_error)?;
        let permit = TWEET_PERMITS.acquire().await;
        let enricher = self.load_enricher(stream).await?;
        let enrich = move || {
            let _permit = permit;
            let links: Vec<_> = tweet.links.iter().map(String::as_str).collect();
            let query =
                LinkQuery { text: &tweet.text, created_at: Some(tweet.created_at), links: &links };
            TweetDetail {
                enriched: enricher.enrich_tweet(&query, None, &LinkOptions::default()),
                tweet,
            }
        };
        Ok(tokio::task::spawn_blocking(enrich).await?)
    }
}
