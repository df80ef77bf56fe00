//! Resolves a record's timestamp from its time text, zone field, Twitter id and stream time zone.

mod date_order;
mod parse;
mod zone;

use std::borrow::Cow;
use std::cell::Cell;

use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub(super) use self::date_order::DateOrderDetector;
use self::date_order::DateOrderEvidence;
pub(super) use self::parse::is_time_of_day;
use self::parse::{ParsedDate, ParsedTime};
use self::zone::{ParsedZone, find_local_offset};
use super::error::{RecordRejection, quote_value};
use super::field::Field;
use super::record_value::RecordValue;
use super::{DateOrder, ReadOptions};

/// The fields that may contain a record's timestamp, in order of precedence.
pub(super) const TIME_FIELDS: [Field; 10] = [
    Field::ChosenTime,
    Field::ChosenClock,
    Field::TweetDate,
    Field::TweetTime,
    Field::Published,
    Field::CreatedAt,
    Field::Timestamp,
    Field::Date,
    Field::Time,
    Field::Created,
];

/// Maximum absolute UTC offset of any time zone.
const MAX_OFFSET: SignedDuration = SignedDuration::from_hours(14);

/// The maximum difference between a written time and the time in its id, at the same offset.
const MAX_ID_SKEW: SignedDuration = SignedDuration::from_mins(2);

/// Parses `text` in any supported time format. A time without a zone is in `options.zone`.
pub fn parse_time(text: &str, options: &ReadOptions) -> Result<Timestamp, RecordRejection> {
    TimeResolver::new(options, options.date_order).resolve_time(text, None, None)
}

/// Returns `true` if `text` parses as a time in some zone and date order.
pub(super) fn is_time(text: &str) -> bool {
    parse::parse_time_text(text).is_some()
}

/// Returns `true` if `text` is a time that is not a bare number.
pub(super) fn is_formatted_date(text: &str) -> bool {
    text.replacen(',', ".", 1).parse::<f64>().is_err() && is_time(text)
}

pub(super) fn is_zone(text: &str) -> bool {
    !text.starts_with(|first_char: char| first_char.is_ascii_digit())
        && !matches!(ParsedZone::from_text(text), ParsedZone::Unknown(_))
}

/// Returns the time text of `record`, joining separate date and time-of-day fields.
pub(super) fn extract_time_text<'a>(record: &'a RecordValue<'_>) -> Option<Cow<'a, str>> {
    let mut values = TIME_FIELDS.iter().filter_map(|&field| record.get_field(field).as_scalar());
    let Some(date) = values.find(|value| !parse::is_time_of_day(value)) else {
        return record.find_scalar(&TIME_FIELDS).map(Cow::Borrowed);
    };
    let time_of_day = record.find_scalar(&[Field::ChosenClock, Field::TweetTime, Field::Time]);
    let Some(time_of_day) = time_of_day.filter(|time_of_day| parse::is_time_of_day(time_of_day))
    else {
        return Some(date.into());
    };
    // A spreadsheet may append midnight to the values of a date column.
    let trimmed_date = date.trim_end_matches("00:00:00").trim_end_matches(['T', ' ']);
    let includes_time = trimmed_date.contains(':')
        || (trimmed_date.len() > 8 && trimmed_date.bytes().all(|byte| byte.is_ascii_digit()));
    Some(if includes_time { date.into() } else { format!("{trimmed_date} {time_of_day}").into() })
}

/// Resolves time text to timestamps.
pub(super) struct TimeResolver<'a> {
    pub options: &'a ReadOptions,
    date_order: Option<DateOrder>,
    evidence: Cell<Option<DateOrderEvidence>>,
    is_detecting_order: Cell<bool>,
    /// Set once a time has had a zone abbreviation. Until then, keys need no second parse.
    has_seen_abbreviation: Cell<bool>,
}

/// Selects whether a time is resolved as the record's timestamp or as input to its key.
#[derive(Clone, Copy, PartialEq)]
enum ResolutionMode {
    Instant,
    Key,
}

impl<'a> TimeResolver<'a> {
    pub fn new(options: &'a ReadOptions, date_order: Option<DateOrder>) -> Self {
        Self {
            options,
            date_order,
            evidence: Cell::new(None),
            is_detecting_order: Cell::new(false),
            has_seen_abbreviation: Cell::new(false),
        }
    }

    /// Switches to date order detection: only evidence is collected, and records may be incomplete.
    pub fn begin_order_detection(&self) {
        self.is_detecting_order.set(true);
    }

    pub fn is_detecting_order(&self) -> bool {
        self.is_detecting_order.get()
    }

    /// Takes the date order evidence of the last resolved time. `None` if the order is configured.
    pub fn take_evidence(&self) -> Option<DateOrderEvidence> {
        self.evidence.take()
    }

    /// Resolves `text` to a timestamp, using the record's `zone_field` and the time in its id.
    pub fn resolve_time(
        &self,
        text: &str,
        zone_field: Option<&str>,
        id_time: Option<Timestamp>,
    ) -> Result<Timestamp, RecordRejection> {
        self.resolve_with_mode(ResolutionMode::Instant, text, zone_field, id_time)
    }

    /// Returns the timestamp for key derivation; `resolved` is from [`TimeResolver::resolve_time`].
    /// Changing the stream's zone shifts a time that has no zone, but must not change its key. For
    /// the same reason, an abbreviation that has a default offset is keyed by that offset in every
    /// stream.
    pub fn resolve_key_time(
        &self,
        resolved: Timestamp,
        text: &str,
        zone_field: Option<&str>,
        id_time: Option<Timestamp>,
    ) -> Timestamp {
        if self.options.first_zone.is_none() && !self.has_seen_abbreviation.get() {
            return resolved;
        }
        self.resolve_with_mode(ResolutionMode::Key, text, zone_field, id_time).unwrap_or(resolved)
    }

    fn resolve_with_mode(
        &self,
        mode: ResolutionMode,
        text: &str,
        zone_field: Option<&str>,
        id_time: Option<Timestamp>,
    ) -> Result<Timestamp, RecordRejection> {
        let build_rejection = |reason: &str| {
            RecordRejection::new("invalid_time", format!("the time {} {reason}", quote_value(text)))
        };
        let build_parse_rejection =
            || build_rejection("cannot be parsed; use the format 2020-06-25T14:30:00Z");
        let (day, time, zone) =
            match parse::parse_time_text(text).ok_or_else(build_parse_rejection)? {
                ParsedTime::Instant(instant) => return Ok(instant),
                ParsedTime::Civil { day, time, zone } => (day, time, zone),
            };
        let date = self.resolve_date(day, text, id_time)?;
        // An abbreviation can denote several zones, so `zone_field` takes precedence.
        let zone = match (zone, zone_field.map(ParsedZone::from_text)) {
            (Some(zone @ ParsedZone::Exact(_)), _) | (_, Some(zone @ ParsedZone::Exact(_))) => {
                Some(zone)
            }
            (Some(ParsedZone::Unknown(_)), Some(field @ ParsedZone::Abbreviated(..)))
            | (None, Some(field)) => Some(field),
            (parsed_zone, _) => parsed_zone,
        };
        let stream_zone = match (mode, &self.options.first_zone) {
            (ResolutionMode::Key, Some(first_zone)) => first_zone,
            _ => &self.options.zone,
        };
        let local_time = date.to_datetime(time.unwrap_or_default());
        let convert_in_zone =
            |zone: &TimeZone| zone.to_timestamp(local_time).map_err(|_| build_parse_rejection());
        let convert_at_offset = |offset| convert_in_zone(&TimeZone::fixed(offset));
        let matching_id_time = id_time.filter(|&id_time| matches_in_any_zone(date, time, id_time));
        match (zone, matching_id_time) {
            (Some(ParsedZone::Exact(zone)), _) => convert_in_zone(&zone),
            (Some(ParsedZone::Abbreviated(_, default_offset)), _)
                if mode == ResolutionMode::Key =>
            {
                convert_at_offset(default_offset)
            }
            (Some(ParsedZone::Abbreviated(name, default_offset)), _) => {
                self.has_seen_abbreviation.set(true);
                let offset =
                    find_local_offset(stream_zone, name, local_time).unwrap_or(default_offset);
                let instant = convert_at_offset(offset)?;
                // The id determines the offset if the author meant another zone with this
                // abbreviation.
                let is_conflicting = |id_time: &Timestamp| {
                    time.is_some() && id_time.duration_since(instant).abs() > MAX_ID_SKEW
                };
                Ok(matching_id_time.filter(is_conflicting).unwrap_or(instant))
            }
            (_, Some(id_time)) => Ok(id_time),
            (Some(ParsedZone::Unknown(name)), None) => {
                match find_local_offset(stream_zone, name, local_time) {
                    Some(offset) => convert_at_offset(offset),
                    // The stream's first zone did not use `name`. Any constant offset gives a
                    // stable key.
                    None if mode == ResolutionMode::Key => convert_at_offset(Offset::UTC),
                    None => {
                        let field = zone_field.map(|zone| format!(" ({})", quote_value(zone)));
                        let zone = field.unwrap_or_default();
                        Err(build_rejection(&format!(
                            "has an unknown zone{zone}; give an offset such as +05:30, or set the \
                         stream's `timezone` to one that uses this abbreviation"
                        )))
                    }
                }
            }
            (None, None) => convert_in_zone(stream_zone),
        }
    }

    fn resolve_date(
        &self,
        day: ParsedDate,
        text: &str,
        id_time: Option<Timestamp>,
    ) -> Result<Date, RecordRejection> {
        let (day_first, month_first) = match day {
            ParsedDate::Unambiguous(date) => return Ok(date),
            ParsedDate::OrderDependent { day_first, month_first } => (day_first, month_first),
        };
        let matches_id =
            |date| id_time.is_some_and(|id_time| matches_in_any_zone(date, None, id_time));
        let order = self.date_order.or_else(|| {
            let evidence = match (day_first, month_first) {
                (Some(day_first_date), Some(month_first_date))
                    if day_first_date == month_first_date =>
                {
                    DateOrderEvidence::Neutral
                }
                (Some(day_first_date), Some(month_first_date))
                    if matches_id(day_first_date) == matches_id(month_first_date) =>
                {
                    DateOrderEvidence::Ambiguous(quote_value(text))
                }
                (Some(day_first_date), month_first_date)
                    if month_first_date.is_none() || matches_id(day_first_date) =>
                {
                    DateOrderEvidence::Implies(DateOrder::DayFirst)
                }
                _ => DateOrderEvidence::Implies(DateOrder::MonthFirst),
            };
            let order = evidence.to_date_order();
            self.evidence.set(Some(evidence));
            order
        });
        let (date, order_name) = match order {
            Some(DateOrder::DayFirst) => (day_first, "dmy"),
            Some(DateOrder::MonthFirst) => (month_first, "mdy"),
            None => {
                return Err(RecordRejection::new(
                    "ambiguous_date",
                    date_order::format_ambiguity_message(&quote_value(text)),
                ));
            }
        };
        date.ok_or_else(|| {
            let detail =
                format!("the time {} does not match `date_order` {order_name}", quote_value(text));
            RecordRejection::new("invalid_time", detail)
        })
    }
}

/// Returns `true` if `instant` is `date` and `time`, to the minute or second, in some time zone.
fn matches_in_any_zone(date: Date, time: Option<Time>, instant: Timestamp) -> bool {
    const HALF_DAY: SignedDuration = SignedDuration::from_hours(12);
    const ZONE_STEP_SECONDS: i64 = 15 * 60;
    let utc = Offset::UTC.to_datetime(instant);
    let offset = date.to_datetime(time.unwrap_or_default()).duration_since(utc);
    match time {
        None => (offset + HALF_DAY).abs() <= MAX_OFFSET + HALF_DAY,
        Some(time) => {
            let tolerance_seconds = if time.second() == 0 { 60 } else { 2 };
            let remainder_seconds =
                (offset.as_secs() + tolerance_seconds).rem_euclid(ZONE_STEP_SECONDS);
            offset.abs() <= MAX_OFFSET && remainder_seconds <= 2 * tolerance_seconds
        }
    }
}
