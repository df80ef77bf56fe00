//! Parses time text into its components.
//!
//! Dates have too many formats to enumerate, so the parser collects the numbers, month name, time
//! of day and zone in any position, and then checks that they form a date.

use jiff::civil::{Date, DateTime, Time, date};
use jiff::{SignedDuration, Timestamp};

use super::zone::ParsedZone;
use crate::model::{MONTHS, WEEKDAYS};

/// Upper bound on the length of a time in any format, in bytes.
const MAX_TIME_TEXT_BYTES: usize = 100;

const IGNORED_WORDS: [&str; 8] = ["t", "at", "of", "on", "st", "nd", "rd", "th"];

pub(super) enum ParsedTime<'a> {
    Instant(Timestamp),
    Civil { day: ParsedDate, time: Option<Time>, zone: Option<ParsedZone<'a>> },
}

pub(super) enum ParsedDate {
    Unambiguous(Date),
    /// The two interpretations of a date such as `01/02/2020`. At least one is `Some`.
    OrderDependent {
        day_first: Option<Date>,
        month_first: Option<Date>,
    },
}

pub(super) fn parse_time_text(text: &str) -> Option<ParsedTime<'_>> {
    let text = Some(text.trim()).filter(|text| text.len() <= MAX_TIME_TEXT_BYTES)?;
    let has_offset = |rest: &[u8]| rest.iter().any(|byte| matches!(byte, b'Z' | b'+' | b'-'));
    if let [_, _, _, _, b'-', _, _, b'-', _, _, rest @ ..] = text.as_bytes()
        && has_offset(rest)
        && let Ok(instant) = text.parse()
    {
        return Some(ParsedTime::Instant(instant));
    }
    parse_numeric_time(text).or_else(|| TimeComponents::from_text(text)?.into_parsed_time())
}

/// Returns `true` if `text` is a time of day with no date, such as `9:05 PM`.
pub(in crate::intake) fn is_time_of_day(text: &str) -> bool {
    text.bytes().take(3).any(|byte| byte == b':')
        && text.len() <= MAX_TIME_TEXT_BYTES
        && TimeComponents::from_text(text).is_some_and(|parts| parts.number_count == 0)
}

/// Parses a number by its digit count, as a spreadsheet serial date, compact date or Unix time.
fn parse_numeric_time(text: &str) -> Option<ParsedTime<'static>> {
    if let Some((mantissa, _)) = text.split_once(['e', 'E']) {
        // A short mantissa has a rounding error of hours.
        let value: f64 = text.parse().ok().filter(|_| mantissa.len() > 8)?;
        return parse_numeric_time(&format!(
            "{:.3}",
            Some(value).filter(|value| value.is_normal())?
        ));
    }
    let (integer_part, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    if !integer_part.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let value: i64 = integer_part.parse().ok()?;
    let nanoseconds = i64::from(parse_nanoseconds(fraction));
    let build_civil_time = |datetime: DateTime, has_time: bool| {
        let (day, time) =
            (ParsedDate::Unambiguous(datetime.date()), has_time.then_some(datetime.time()));
        Some(ParsedTime::Civil { day, time, zone: None })
    };
    let nanoseconds_per_unit: i128 = match integer_part.len() {
        5 => {
            let seconds = value * 86_400 + (nanoseconds * 86_400 + 500_000_000) / 1_000_000_000;
            let serial_epoch = DateTime::from(date(1899, 12, 30));
            let datetime = serial_epoch.checked_add(SignedDuration::from_secs(seconds)).ok()?;
            return build_civil_time(datetime, nanoseconds > 0);
        }
        8 | 12 | 14 if integer_part.starts_with("19") || integer_part.starts_with("20") => {
            let padded = format!("{integer_part:0<14}");
            return build_civil_time(
                DateTime::strptime("%Y%m%d%H%M%S", padded).ok()?,
                integer_part.len() > 8,
            );
        }
        9 | 10 => 1_000_000_000,
        12 | 13 => 1_000_000,
        16 => 1_000,
        19 => 1,
        _ => return None,
    };
    let epoch_nanoseconds = i128::from(value) * nanoseconds_per_unit
        + i128::from(nanoseconds) * nanoseconds_per_unit / 1_000_000_000;
    Timestamp::from_nanosecond(epoch_nanoseconds).ok().map(ParsedTime::Instant)
}

/// Converts the `digits` of a decimal fraction to billionths.
fn parse_nanoseconds(digits: &str) -> i32 {
    let padded = digits.bytes().chain(std::iter::repeat(b'0')).take(9);
    padded.fold(0, |value, digit| value * 10 + i32::from(digit - b'0'))
}

#[derive(Default)]
struct TimeComponents<'a> {
    /// The numeric components of the date, in input order.
    numbers: [&'a str; 3],
    number_count: usize,
    month: Option<i8>,
    time: Option<Time>,
    zone: Option<ParsedZone<'a>>,
}

impl<'a> TimeComponents<'a> {
    fn from_text(text: &'a str) -> Option<Self> {
        let mut components = Self::default();
        let mut rest = text;
        while let Some(first_char) = rest.chars().next() {
            match first_char {
                '0'..='9' => components.consume_digits(&mut rest)?,
                'a'..='z' | 'A'..='Z' => components.consume_word(&mut rest)?,
                '+' | '-' | '−' if components.is_offset_start(rest) => {
                    components.consume_zone(&mut rest)?
                }
                '(' | '[' if components.time.is_some() => {
                    components.zone.get_or_insert_with(|| ParsedZone::from_text(rest));
                    break;
                }
                '-' | '/' | '.' | ',' | '·' | '\'' => rest = &rest[first_char.len_utf8()..],
                _ if first_char.is_whitespace() => rest = rest.trim_start(),
                _ => return None,
            }
        }
        Some(components)
    }

    /// A sign starts an offset only after the time of day, and not inside a date that follows it.
    fn is_offset_start(&self, rest: &str) -> bool {
        let date_part_count = self.number_count + usize::from(self.month.is_some());
        let precedes_digit =
            rest.chars().nth(1).is_some_and(|next_char| next_char.is_ascii_digit());
        let is_date_complete = date_part_count == 3 || (date_part_count == 2 && rest.len() > 5);
        self.time.is_some() && precedes_digit && (is_date_complete || date_part_count == 0)
    }

    fn consume_digits(&mut self, rest: &mut &'a str) -> Option<()> {
        let digits = take_while(rest, |c| c.is_ascii_digit());
        let suffix = rest.trim_start().get(..2).unwrap_or_default();
        let precedes_meridiem =
            suffix.eq_ignore_ascii_case("am") || suffix.eq_ignore_ascii_case("pm");
        match digits.len() {
            1 | 2 if rest.starts_with(':') || precedes_meridiem => {
                let minute = take_digits_after(rest, &[':']).unwrap_or("0");
                let second = take_digits_after(rest, &[':']);
                let fraction = second.and_then(|_| take_digits_after(rest, &['.', ',']));
                self.set_time([digits, minute, second.unwrap_or("0"), fraction.unwrap_or("")])?;
            }
            6 if self.number_count == 3 => {
                self.set_time([&digits[..2], &digits[2..4], &digits[4..], ""])?
            }
            8 if self.number_count == 0 => {
                (self.numbers, self.number_count) =
                    ([&digits[..4], &digits[4..6], &digits[6..]], 3);
            }
            _ => {
                *self.numbers.get_mut(self.number_count)? = digits;
                self.number_count += 1;
            }
        }
        Some(())
    }

    fn set_time(&mut self, [hour, minute, second, fraction]: [&str; 4]) -> Option<()> {
        let (hour, minute, second) =
            (hour.parse().ok()?, minute.parse().ok()?, second.parse().ok()?);
        let time = Time::new(hour, minute, second, parse_nanoseconds(fraction)).ok()?;
        set_once(&mut self.time, time)
    }

    fn consume_word(&mut self, rest: &mut &'a str) -> Option<()> {
        let mut remainder = *rest;
        let word = take_while(&mut remainder, |c| c.is_ascii_alphabetic());
        let equals_word = |candidate: &str| candidate.eq_ignore_ascii_case(word);
        let is_abbreviated_by_word =
            |name: &&str| word.len() >= 3 && name.get(..word.len()).is_some_and(equals_word);
        if let Some(index) = MONTHS.iter().position(is_abbreviated_by_word) {
            set_once(&mut self.month, index as i8 + 1)?;
        } else if ["am", "pm", "a", "p"].into_iter().any(equals_word) {
            let time = self.time.filter(|time| time.hour() <= 12)?;
            let hour = time.hour() % 12 + if word.starts_with(['p', 'P']) { 12 } else { 0 };
            self.time = time.with().hour(hour).build().ok();
            remainder =
                remainder.strip_prefix(".m").or(remainder.strip_prefix(".M")).unwrap_or(remainder);
        } else if !WEEKDAYS.iter().any(is_abbreviated_by_word)
            && !IGNORED_WORDS.into_iter().any(equals_word)
        {
            return self.consume_zone(rest);
        }
        *rest = remainder;
        Some(())
    }

    /// Consumes an offset or a zone name. In `+0200 CEST` or `UTC +2`, the offset takes precedence.
    fn consume_zone(&mut self, rest: &mut &'a str) -> Option<()> {
        let is_offset = !rest.starts_with(|first_char: char| first_char.is_ascii_alphabetic());
        let text = match rest.ends_with(" Time") && !is_offset {
            true => std::mem::take(rest),
            false => take_while(rest, |c| !c.is_whitespace() && !"[(,".contains(c)),
        };
        let zone = ParsedZone::from_text(text);
        // Guam's is the only abbreviation in the IANA database with a lower-case letter.
        let is_name = text == "ChST"
            || (text.len() <= 5 && text.bytes().all(|byte| byte.is_ascii_uppercase()));
        if matches!(zone, ParsedZone::Unknown(_)) && !(is_name && self.time.is_some()) {
            return None;
        }
        if is_offset || self.zone.is_none() {
            self.zone = Some(zone);
        }
        Some(())
    }

    fn into_parsed_time(self) -> Option<ParsedTime<'a>> {
        let parse_month = |text: &str| text.parse().ok();
        let day = match (self.month, &self.numbers[..self.number_count]) {
            (Some(month), [year, day]) if year.len() == 4 => {
                ParsedDate::Unambiguous(build_date(year, month, day)?)
            }
            (Some(month), [day, year]) => ParsedDate::Unambiguous(build_date(year, month, day)?),
            (None, [year, month, day]) if year.len() == 4 => {
                ParsedDate::Unambiguous(build_date(year, parse_month(month)?, day)?)
            }
            (None, [first, second, year]) => {
                let day_first =
                    parse_month(second).and_then(|month| build_date(year, month, first));
                let month_first =
                    parse_month(first).and_then(|month| build_date(year, month, second));
                day_first.or(month_first)?;
                ParsedDate::OrderDependent { day_first, month_first }
            }
            _ => return None,
        };
        Some(ParsedTime::Civil { day, time: self.time, zone: self.zone })
    }
}

/// Sets `component`, and returns `None` if it was already set, as with a second month name.
fn set_once<T>(component: &mut Option<T>, value: T) -> Option<()> {
    component.replace(value).is_none().then_some(())
}

fn build_date(year: &str, month: i8, day: &str) -> Option<Date> {
    let year = match (year.len(), year.parse().ok()?) {
        (4, year) => year,
        (2, year @ 0..69) => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    Date::new(year, month, day.parse().ok()?).ok()
}

fn take_while<'a>(rest: &mut &'a str, predicate: impl Fn(char) -> bool) -> &'a str {
    let prefix;
    (prefix, *rest) = rest.split_at(rest.find(|c| !predicate(c)).unwrap_or(rest.len()));
    prefix
}

/// Consumes one of `separators` and the following digits, or nothing if either is absent.
fn take_digits_after<'a>(rest: &mut &'a str, separators: &[char]) -> Option<&'a str> {
    *rest = rest
        .strip_prefix(separators)
        .filter(|remainder| remainder.starts_with(|c: char| c.is_ascii_digit()))?;
    Some(take_while(rest, |c| c.is_ascii_digit()))
}
