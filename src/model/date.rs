//! Date arithmetic in a stream's time zone, date ranges, and English month and weekday names.

use std::{fmt, ops::Range, str::FromStr};

use jiff::{Span, Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Lowercase English month names, starting with January.
#[rustfmt::skip]
pub const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
];
/// Lowercase English weekday names, starting with Monday.
pub const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Returns the current time in Unix milliseconds, the unit that the database stores.
pub fn get_unix_millis() -> i64 {
    Timestamp::now().as_millisecond()
}

/// Adds `day_count` days, which may be negative, to `date`. Saturates on overflow.
pub fn add_days(date: Date, day_count: i64) -> Date {
    date.saturating_add(Span::new().days(day_count))
}

/// Returns the half-open timestamp range of `date` in `zone`.
pub fn compute_day_span(date: Date, zone: &TimeZone) -> Result<Range<Timestamp>, jiff::Error> {
    let compute_start =
        |date: Date| date.to_zoned_datetime(zone.clone()).map(|start| start.timestamp());
    Ok(compute_start(date)?..compute_start(date.tomorrow()?)?)
}

/// Returns the calendar date of `time` in `zone`.
pub fn to_local_date(time: Timestamp, zone: &TimeZone) -> Date {
    zone.to_datetime(time).date()
}

/// Parses exactly `YYYY-MM-DD`. The year must be valid for a tweet: 1970 to 2999.
pub fn parse_date(text: &str) -> Result<Date, String> {
    match text.parse::<Date>() {
        Ok(date) if date.to_string() == text && (1970..=2999).contains(&date.year()) => Ok(date),
        _ => Err(format!("`{text}` is not a date from 1970 to 2999 in the form YYYY-MM-DD")),
    }
}

/// An inclusive range of dates, formatted as `FROM..TO`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DateRange {
    /// The first date, inclusive.
    pub from: Date,
    /// The last date, inclusive.
    pub to: Date,
}

impl DateRange {
    /// A range that contains every date that a stream can have.
    pub const ALL: Self = Self { from: Date::constant(1900, 1, 1), to: Date::constant(3999, 1, 1) };

    /// Creates the range that contains only `date`.
    pub fn from_date(date: Date) -> Self {
        Self { from: date, to: date }
    }

    /// Creates a range from optional bounds. A missing bound defaults to that of [`Self::ALL`].
    pub fn from_bounds(from: Option<Date>, to: Option<Date>) -> Self {
        Self { from: from.unwrap_or(Self::ALL.from), to: to.unwrap_or(Self::ALL.to) }
    }

    /// Returns the range with its start moved `day_count` days earlier.
    pub fn with_history(self, day_count: u32) -> Self {
        Self { from: add_days(self.from, -i64::from(day_count)), to: self.to }
    }

    /// Returns `true` if `date` is in the range.
    pub fn contains(self, date: Date) -> bool {
        (self.from..=self.to).contains(&date)
    }

    /// Returns the number of days in the range, including both bounds.
    pub fn count_days(self) -> i64 {
        self.from.duration_until(self.to).as_hours() / 24 + 1
    }

    /// Returns the shortest range that contains all `dates`, or `None` if `dates` is empty.
    pub fn from_dates(dates: impl IntoIterator<Item = Date>) -> Option<Self> {
        let ranges = dates.into_iter().map(Self::from_date);
        ranges.reduce(|a, b| Self { from: a.from.min(b.from), to: a.to.max(b.to) })
    }
}

impl fmt::Display for DateRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}..{}", self.from, self.to)
    }
}

impl FromStr for DateRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (from, to) =
            text.split_once("..").ok_or_else(|| format!("`{text}` is not of the form FROM..TO"))?;
        let range = Self { from: parse_date(from)?, to: parse_date(to)? };
        if range.from > range.to {
            return Err(format!("`{text}` ends before it begins"));
        }
        Ok(range)
    }
}

impl Serialize for DateRange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for DateRange {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
