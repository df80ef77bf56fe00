//! News enrichment of tweets and events: linked articles, and event tuples with item sources.

use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Article;

/// The kind of text from which an item was extracted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ItemSource)]
pub enum ItemSource {
    /// Only tweet text.
    Tweet,
    /// Only the news article.
    News,
    /// Both tweet text and the news article.
    Both,
}

impl ItemSource {
    /// Returns the source of an item that was found in both `self` and `other`.
    pub fn merge_with(self, other: Self) -> Self {
        if self == other { self } else { Self::Both }
    }
}

/// One event, with all of its mentions merged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EventTuple {
    /// One of ACE's 33 subtypes, or an `Other` type for a tweet's event outside them.
    #[serde(rename = "type")]
    #[schema(example = "Life.Die")]
    pub kind: String,
    /// The words that name the event.
    pub phrases: Vec<String>,
    /// The source of each phrase, in the same order.
    pub phrase_sources: Vec<ItemSource>,
    /// The participants in the event.
    pub arguments: Vec<Argument>,
    /// The date stated in the text, or else the date of the tweet that mentions the event.
    #[schema(value_type = Option<String>, format = Date, required)]
    pub date: Option<Date>,
    /// The source that states the date. It is `null` if the date is only the tweet's posting date.
    #[schema(required)]
    pub date_source: Option<ItemSource>,
    /// The sources that mention the event.
    pub source: ItemSource,
}

/// A participant in an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Argument {
    /// A whole name, or the head of a common noun phrase.
    pub text: String,
    /// An ACE role, or `Participant` for a tweet's entity whose role is not known.
    #[schema(example = "Victim")]
    pub role: String,
    /// `true` if `text` is a proper name.
    pub named: bool,
    /// The sources that mention the participant.
    pub source: ItemSource,
}

/// The events extracted from a tweet and its linked article, separately and merged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Enrichment {
    /// The events of the tweet alone.
    pub tweet_events: Vec<EventTuple>,
    /// The events of the linked article's title and lead.
    pub news_events: Vec<EventTuple>,
    /// The events of both texts, with the mentions of each event merged.
    pub events: Vec<EventTuple>,
}

/// The news coverage of a detected event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Coverage {
    /// Linked articles, best match first. Empty if no article matches.
    pub articles: Vec<LinkedArticle>,
    /// The event tuple extracted from the event's tweets and its best-matching article. It is `null`
    /// if there is no article or no event phrase was found.
    #[schema(required)]
    pub tuple: Option<EventTuple>,
}

/// An article about an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LinkedArticle {
    /// The article's id.
    pub id: String,
    /// The article's headline.
    pub title: String,
    /// The article's URL.
    #[schema(required)]
    pub url: Option<String>,
    /// The publication time.
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub time: Option<Timestamp>,
    /// The match score, from 0 to 1.
    pub score: f32,
}

impl LinkedArticle {
    /// Creates a link to `article` with the match `score`.
    pub fn new(article: &Article, score: f32) -> Self {
        let Article { id, title, url, time, .. } = article;
        Self { id: id.clone(), title: title.clone(), url: url.clone(), time: *time, score }
    }
}
