//! Caller-supplied options for reading an input.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use url::Url;

use super::error::quote_value;
use super::field::Field;

/// Settings for one input. The defaults read every self-describing format.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// The stream's time zone, applied to timestamps that specify none.
    pub zone: TimeZone,
    /// The stream's original time zone, if it has changed since the first tweets. Tweet keys are
    /// derived in this zone.
    pub first_zone: Option<TimeZone>,
    /// The current time: the default timestamp of a single-object input, and the reference for
    /// rejecting timestamps far in the future.
    pub now: Timestamp,
    /// Explicit mapping for fields whose names are not recognized.
    pub columns: Option<ColumnMapping>,
    /// Disambiguates dates such as `01/02/2020`.
    pub date_order: Option<DateOrder>,
    /// The encoding of text without a byte-order mark, as a WHATWG label. The default is UTF-8.
    pub charset: Option<String>,
    /// Maximum number of bytes to read, after decompression.
    pub max_bytes: u64,
    /// The URL that the input was fetched from, used to resolve relative article links.
    pub base_url: Option<Url>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            zone: TimeZone::UTC,
            first_zone: None,
            now: Timestamp::now(),
            columns: None,
            date_order: None,
            charset: None,
            max_bytes: u64::MAX,
            base_url: None,
        }
    }
}

/// The order of day and month in a date such as `01/02/2020`. Parses from `dmy` or `mdy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// Day, month, year (`dmy`).
    DayFirst,
    /// Month, day, year (`mdy`).
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = String;

    fn from_str(value: &str) -> Result<Self, String> {
        match value.trim().to_ascii_lowercase().as_str() {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err(format!("`date_order` must be dmy or mdy, not {}", quote_value(value))),
        }
    }
}

/// Maps fields to input columns. Parses from pairs, `text=body,created_at=3`, whose right side is
/// a column name or a 1-based position; or from field names in column order,
/// `id,-,created_at,text`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnMapping(pub(super) Vec<(Field, String)>);

/// The field names accepted by the `columns` option, and the `Field` that each one sets.
const TARGET_FIELDS: [(&str, Field); 12] = [
    ("text", Field::ChosenText),
    ("created_at", Field::ChosenTime),
    ("date", Field::ChosenTime),
    ("time", Field::ChosenClock),
    ("timezone", Field::Zone),
    ("id", Field::ChosenId),
    ("user", Field::ChosenUser),
    ("lang", Field::Lang),
    ("title", Field::Title),
    ("summary", Field::Summary),
    ("body", Field::ChosenText),
    ("url", Field::Url),
];

impl FromStr for ColumnMapping {
    type Err = String;

    fn from_str(value: &str) -> Result<Self, String> {
        let mut columns = Vec::new();
        for (part, position) in value.split(',').zip(1usize..) {
            let (name, source) = match part.split_once('=') {
                Some((name, source)) => (name.trim(), source.trim().to_owned()),
                None if matches!(part.trim(), "" | "-" | "_") => continue,
                None => (part.trim(), position.to_string()),
            };
            let target = TARGET_FIELDS.iter().find(|(target, _)| target.eq_ignore_ascii_case(name));
            let Some(&(_, field)) = target else {
                let known_names = TARGET_FIELDS.map(|(target, _)| target).join(", ");
                return Err(format!(
                    "`columns` has no field {}; valid fields are {known_names}",
                    quote_value(name)
                ));
            };
            if source.is_empty() || columns.iter().any(|(mapped_field, _)| *mapped_field == field) {
                return Err(format!(
                    "`columns` must give {} exactly one column",
                    quote_value(name)
                ));
            }
            columns.push((field, source));
        }
        if columns.is_empty() {
            return Err(
                "`columns` specifies no field; use the form text=body,created_at=when".into()
            );
        }
        Ok(Self(columns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pair_and_positional_syntax_are_equivalent() {
        assert_eq!("id,-,text".parse::<ColumnMapping>(), "id=1, TEXT = 3".parse());
    }

    #[test]
    fn parse_errors_name_invalid_value() {
        assert!("txet=a".parse::<ColumnMapping>().unwrap_err().contains("\"txet\""));
        assert!("text=a,text=b".parse::<ColumnMapping>().unwrap_err().contains("exactly one"));
        assert!("".parse::<ColumnMapping>().is_err());
        assert!("ymd".parse::<DateOrder>().unwrap_err().contains("\"ymd\""));
    }
}
