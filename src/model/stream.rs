//! A stream's settings, and the state of its days.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, Result};

/// The configurable settings of a stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StreamSettings {
    /// The IANA time zone that defines day boundaries.
    pub timezone: String,
    /// Tweets that contain one of these whole words or phrases are excluded from detection.
    pub muted_words: Vec<String>,
    /// Tweets by these handles or account ids are excluded from detection.
    pub muted_authors: Vec<String>,
    /// The number of days after which a day's tweets are deleted. Its events are retained.
    pub retention_days: Option<u32>,
}

impl Default for StreamSettings {
    fn default() -> Self {
        Self {
            timezone: "UTC".to_owned(),
            muted_words: Vec::new(),
            muted_authors: Vec::new(),
            retention_days: None,
        }
    }
}

/// Looks up the IANA time zone `name`.
pub fn parse_timezone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).ok().filter(|zone| zone.iana_name().is_some()).ok_or_else(|| {
        Error::invalid_parameter("timezone", name, "not an IANA zone, such as Europe/London or UTC")
    })
}

/// Checks that `name` is safe in a URL, a log line and a metric label. The error names `field`.
pub fn check_name(field: &str, name: &str) -> Result<()> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    if (1..=64).contains(&name.len()) && name.chars().all(is_allowed) && !name.starts_with('.') {
        return Ok(());
    }
    Err(Error::invalid_parameter(
        field,
        name,
        "use 1 to 64 letters, digits, `-`, `_` or `.`, not `.` first",
    ))
}

/// The freshness of a day's events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The tweets were deleted by the retention policy; the events are final.
    Sealed,
    /// The events cover every stored tweet.
    Fresh,
    /// The worker has not yet processed the newest tweets.
    Pending,
    /// The worker failed on this day and will retry.
    Failed,
}
