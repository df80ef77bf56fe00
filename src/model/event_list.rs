//! Listed events, the provenance of event lists, and change log entries.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Coverage, Method, Report};

/// An event detected on one day.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    /// The event's id, which remains stable as tweets are added to the day.
    pub id: String,
    /// The event's date in the stream's time zone.
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    /// The detector's output.
    #[serde(flatten)]
    pub report: Report,
    /// The id shared by the events of one story. `null` for the papers' methods.
    pub story_id: Option<String>,
    /// Whether the story is new or continues from an earlier day.
    pub story_status: Option<StoryStatus>,
    /// The linked news coverage.
    #[serde(flatten)]
    pub news: Coverage,
}

/// Whether an event starts a story or continues one from an earlier day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StoryStatus {
    /// The story starts on this day.
    New,
    /// The story has an event on an earlier day.
    Continuing,
}

impl std::fmt::Display for StoryStatus {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// The inputs required to reproduce an event list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Provenance {
    /// The Tidings version that computed the list.
    pub release: String,
    /// A hash of each model, by name.
    pub models: BTreeMap<String, String>,
    /// The detection method.
    pub method: Method,
    /// The settings in effect.
    pub settings: BTreeMap<String, serde_json::Value>,
    /// The stream's IANA time zone.
    pub timezone: String,
    /// The days from whose counts the expected rates were computed.
    #[schema(value_type = Vec<String>)]
    pub baseline_days: Vec<Date>,
    /// An order-independent digest of the day's tweets that were used.
    pub tweets_digest: String,
    /// A digest of the baseline days' counts.
    pub baseline_digest: String,
}

/// An entry in a stream's log of changes to its default lists.
#[derive(Clone, Debug, PartialEq)]
pub struct EventChange {
    /// The type of change.
    pub kind: ChangeKind,
    /// The date of the changed event.
    pub date: Date,
    /// The id of the changed event.
    pub event_id: String,
    /// For a merged event, the id of the event that it was merged into.
    pub successor_id: Option<String>,
}

/// The type of change to a listed event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// The event was added to the list.
    New,
    /// The event's content changed.
    Updated,
    /// The event was merged into another event.
    Merged,
    /// The event was removed from the list.
    Removed,
}

impl std::fmt::Display for ChangeKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

/// A frame and the number of a day's tweets that contain it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FrameCount {
    /// The subject, verb and object.
    #[serde(flatten)]
    pub frame: super::Frame,
    /// The number of tweets that contain the frame.
    pub count: u32,
}
