//! The detector's output for one event.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Frame;

/// The part of an event that depends only on the stored tweets, the settings and the models.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    /// The 1-based position in the day's event list.
    pub rank: u32,
    /// The sort key of the list. Scores of different methods are not comparable.
    pub score: f64,
    /// The probability that the event is real news, from 0 to 1. `null` for the papers' methods.
    pub confidence: Option<f64>,
    /// `true` if the event passes the newsworthiness threshold and is listed without `all=true`.
    pub newsworthy: bool,
    /// An excerpt from one of the event's tweets. `null` for the papers' methods.
    pub headline: Option<String>,
    /// The tweet that the headline is taken from.
    pub headline_tweet_id: Option<String>,
    /// The event's frames, most informative first.
    pub frames: Vec<EventFrame>,
    /// The event's bursty words and phrases.
    pub elements: Vec<Element>,
    /// The news category, if one was assigned.
    pub category: Option<Category>,
    /// The named entities in the event's tweets.
    pub entities: Vec<String>,
    /// The event's hashtags, without the `#`.
    pub hashtags: Vec<String>,
    /// The most shared links.
    pub links: Vec<String>,
    /// The number of tweets in the event.
    pub tweet_count: u32,
    /// The number of independent authors. A retweet is attributed to the author of its original.
    pub author_count: u32,
    /// The time of the event's earliest tweet.
    #[schema(value_type = String, format = DateTime)]
    pub first_seen: Timestamp,
    /// The start of the hour with the most tweets.
    #[schema(value_type = String, format = DateTime)]
    pub peak_time: Timestamp,
    /// The time of the event's latest tweet.
    #[schema(value_type = String, format = DateTime)]
    pub last_seen: Timestamp,
    /// Tweet counts per hour from the start of the day: 24 values, or 23 or 25 on a DST transition.
    pub timeline: Vec<u32>,
    /// The components of the score, by name.
    pub score_parts: BTreeMap<String, f64>,
    /// Representative tweets.
    pub examples: Vec<Example>,
}

/// A frame of an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EventFrame {
    /// The subject, verb and object.
    #[serde(flatten)]
    pub frame: Frame,
    /// The number of tweets that contain the frame.
    pub count: u32,
    /// The id of one tweet that contains the frame.
    pub tweet_id: String,
}

/// A bursty word or phrase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Element {
    /// The word or phrase.
    pub text: String,
    /// The z-score: the number of standard deviations by which `count` exceeds the expected count.
    pub z: f64,
    /// The observed count.
    pub count: u32,
}

/// A representative tweet of an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Example {
    /// The tweet's id.
    pub id: String,
    /// The author's handle or account id, if known.
    pub user: Option<String>,
    /// The posting time.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    /// The tweet's text.
    pub text: String,
}

/// The news category of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// Armed conflicts and attacks.
    Conflict,
    /// Disasters and accidents.
    Disaster,
    /// Politics and elections.
    Politics,
    /// Law and crime.
    Law,
    /// Business and the economy.
    Business,
    /// Science and technology.
    Science,
    /// Health and medicine.
    Health,
    /// Arts and culture.
    Culture,
    /// Sports.
    Sport,
}

impl std::fmt::Display for Category {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// The weighted terms used to link events of different days into one story.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StorySignature(pub Vec<(u32, f32)>);
