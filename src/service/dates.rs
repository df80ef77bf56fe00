//! Resolves the date parameters of a request.

use std::str::FromStr;

use jiff::{Timestamp, civil::Date};
use serde::Deserialize;

use crate::{
    model::{DateRange, Error, Result, add_days, parse_date, to_local_date},
    store::{Db, StreamRow},
};

const MAX_RANGE_DAYS: i64 = 3660;

/// A date parameter: an absolute date, or one relative to the current day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum DateParameter {
    Date(Date),
    Today,
    Yesterday,
}

impl FromStr for DateParameter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "today" => Ok(Self::Today),
            "yesterday" => Ok(Self::Yesterday),
            _ => parse_date(text)
                .map(Self::Date)
                .map_err(|reason| format!("{reason}, nor `today` or `yesterday`")),
        }
    }
}

impl TryFrom<String> for DateParameter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl DateParameter {
    pub fn resolve_date(self, stream: &StreamRow) -> Date {
        let today = to_local_date(Timestamp::now(), &stream.zone);
        match self {
            Self::Date(date) => date,
            Self::Today => today,
            Self::Yesterday => add_days(today, -1),
        }
    }
}

/// The `from` and `to` parameters of a request, either of which may be omitted.
#[derive(Clone, Copy, Debug, Default)]
pub struct DateRangeParameters {
    pub from: Option<DateParameter>,
    pub to: Option<DateParameter>,
}

impl DateRangeParameters {
    /// An omitted bound defaults to the stream's first or last day, within [`MAX_RANGE_DAYS`].
    pub(super) async fn resolve_range(self, db: &mut Db, stream: &StreamRow) -> Result<DateRange> {
        let from = self.from.map(|from| from.resolve_date(stream));
        let to = match self.to {
            Some(to) => to.resolve_date(stream),
            None => {
                let last_date =
                    db.find_last_day(stream.id, DateRange::ALL).await?.map(|day| day.date);
                last_date.max(from).unwrap_or(DateParameter::Today.resolve_date(stream))
            }
        };
        let from = match from {
            Some(from) => from,
            None => {
                let first_date =
                    db.find_first_day(stream.id, DateRange::ALL).await?.map_or(to, |day| day.date);
                first_date.clamp(add_days(to, 1 - MAX_RANGE_DAYS), to)
            }
        };
        let date_range = DateRange { from, to };
        match date_range.count_days() {
            ..=0 => Err(Error::invalid_parameter("from", from, format!("it is after `to`, {to}"))),
            1..=MAX_RANGE_DAYS => Ok(date_range),
            _ => Err(Error::invalid_parameter(
                "from",
                from,
                format!("a range is limited to {MAX_RANGE_DAYS} days"),
            )),
        }
    }
}

/// Resolves `day`. `None` resolves to the latest day that has tweets, or else to today.
pub(super) async fn resolve_day_or_latest(
    db: &mut Db,
    stream: &StreamRow,
    day: Option<DateParameter>,
) -> Result<Date> {
    if let Some(day) = day {
        return Ok(day.resolve_date(stream));
    }
    let today = DateParameter::Today.resolve_date(stream);
    Ok(db.find_latest_day(stream.id).await?.map_or(today, |day| day.date))
}
