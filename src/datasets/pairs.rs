//! Reads tweet-to-article linking datasets: tweets and their gold-standard articles.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;

use super::read_records;
use crate::{
    intake::{ReadOptions, parse_time},
    model::Article,
    news::{ArticleIndex, LinkQuery},
    text::Models,
};

/// The tweets and articles of a linking dataset.
pub struct LinkingDataset {
    /// The tweets, with their gold-standard links.
    pub tweets: Vec<LinkedTweet>,
    /// The candidate articles.
    pub articles: Vec<Article>,
}

/// A tweet with its gold-standard article links.
#[derive(Deserialize)]
pub struct LinkedTweet {
    /// The tweet id. The prefix `test:` marks the test split.
    pub id: String,
    /// The tweet text.
    pub text: String,
    /// The creation time, or `None` if it is missing or cannot be parsed.
    #[serde(default, deserialize_with = "deserialize_lenient_time")]
    pub time: Option<Timestamp>,
    /// The ids of the tweet's gold-standard articles.
    pub gold: Vec<String>,
}

#[derive(Deserialize)]
struct ArticleRecord {
    id: String,
    title: String,
    summary: Option<String>,
    body: Option<String>,
    #[serde(default, deserialize_with = "deserialize_lenient_time")]
    time: Option<Timestamp>,
}

impl LinkingDataset {
    /// Reads `tweets.jsonl.zst` and `news.jsonl.zst` from `directory`.
    pub fn from_directory(directory: &Path) -> Result<Self> {
        let to_article = |ArticleRecord { id, title, summary, body, time }| Article {
            id,
            title,
            summary,
            body,
            time,
            url: None,
        };
        Ok(Self {
            tweets: read_records(&directory.join("tweets.jsonl.zst"))?,
            articles: read_records(&directory.join("news.jsonl.zst"))?
                .into_iter()
                .map(to_article)
                .collect(),
        })
    }
}

impl LinkedTweet {
    /// Returns the linker query for this tweet, with no URLs.
    pub fn to_query(&self) -> LinkQuery<'_> {
        LinkQuery { text: &self.text, created_at: self.time, links: &[] }
    }

    /// Returns `true` if `id` marks the tweet as part of a test split.
    pub fn is_test(&self) -> bool {
        self.id.starts_with("test:")
    }
}

/// Builds an index of `articles`, with no latent model.
pub fn build_article_index<'a>(articles: impl IntoIterator<Item = &'a Article>) -> ArticleIndex {
    let mut index = ArticleIndex::new(Models::embedded());
    articles.into_iter().for_each(|article| index.add_article(article.clone()));
    index
}

/// Deserializes a timestamp in any format that the service accepts. Other strings become `None`.
pub fn deserialize_lenient_time<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Timestamp>, D::Error> {
    let text = Option::<String>::deserialize(deserializer)?;
    Ok(text.and_then(|text| parse_time(&text, &ReadOptions::default()).ok()))
}
