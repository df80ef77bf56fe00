//! Resolves date expressions such as "tomorrow", "last Friday" and "Jan 14" to calendar dates.

use std::ops::Range;

use jiff::{
    ToSpan,
    civil::{Date, Weekday},
};

use crate::{
    model::{MONTHS, WEEKDAYS},
    text::{Analysis, Tag, Token},
};

/// A date expression in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DateMention {
    /// The byte range of the expression.
    pub span: Range<usize>,
    /// The resolved date.
    pub date: Date,
}

const NUMBER_WORDS: [&str; 10] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];

/// Maximum number of tokens searched on each side of a weekday for a verb that gives the tense.
const MAX_VERB_DISTANCE_TOKENS: usize = 25;

/// Returns the date expressions in `text`, resolved relative to `today`, the date it was written.
pub fn extract_dates(text: &str, analysis: &Analysis, today: Date) -> Vec<DateMention> {
    find_dates(text, today, |offset| is_past_tense(text, &analysis.tokens, offset))
}

/// Returns `true` if the nearest tensed word in the sentence is in the past tense. Searches before
/// byte `offset` first, then after it.
fn is_past_tense(text: &str, tokens: &[Token], offset: usize) -> bool {
    let index = tokens.partition_point(|token| token.end as usize <= offset);
    let preceding_indices = (0..index)
        .rev()
        .take_while(|&index| tokens.get(index + 1).is_some_and(|next| !next.starts_sentence));
    let following_indices =
        (index + 1..tokens.len()).take_while(|&index| !tokens[index].starts_sentence);
    let get_word = |index: usize| {
        tokens.get(index).map_or(String::new(), |token| token.text(text).to_lowercase())
    };
    let classify_tense = |index: usize| {
        let verb = get_word(index);
        match verb.as_str() {
            "scheduled" | "planned" | "expected" | "excited" | "postponed" | "tired" => Some(false),
            "was" | "were" | "had" | "did" | "said" | "went" | "got" | "took" | "came" | "made"
            | "saw" | "told" | "won" | "lost" | "left" | "met" | "fell" | "found" | "gave"
            | "began" | "shot" | "thanks" | "thx" => Some(true),
            "will" | "gonna" => Some(false),
            _ if tokens[index].tag != Tag::Verb => None,
            _ if get_word(index.wrapping_sub(1)) == "be" => Some(false),
            _ if verb.ends_with("ed") && !verb.ends_with("eed") => Some(true),
            _ => None,
        }
    };
    preceding_indices
        .take(MAX_VERB_DISTANCE_TOKENS)
        .chain(following_indices.take(MAX_VERB_DISTANCE_TOKENS))
        .find_map(classify_tense)
        .unwrap_or(false)
}

/// Finds the date expressions in `text`. `is_past` returns `true` if the clause at a byte offset is
/// in the past tense, which disambiguates a bare weekday such as "Friday".
fn find_dates(text: &str, today: Date, is_past: impl Fn(usize) -> bool) -> Vec<DateMention> {
    let lowercase = text.to_ascii_lowercase();
    let parser =
        DateExpressionParser { text: &lowercase, runs: split_alphanumeric_runs(&lowercase), today };
    let mut mentions = vec![];
    let mut index = 0;
    while index < parser.runs.len() {
        let start = parser.runs[index].start;
        let date_match = (parser.parse_numeric_date(index))
            .or_else(|| parser.parse_month_first_date(index))
            .or_else(|| parser.parse_day_first_date(index))
            .or_else(|| parser.parse_relative_day(index))
            .or_else(|| parser.parse_day_offset(index))
            .or_else(|| parser.parse_holiday(index))
            .or_else(|| parser.parse_weekday_date(index, || is_past(start)));
        let Some((date, end)) = date_match else {
            index += 1;
            continue;
        };
        mentions.push(DateMention { span: start..parser.runs[end - 1].end, date });
        index = end;
    }
    mentions
}

/// Returns the byte ranges of the runs of letters and runs of digits, excluding links and handles.
fn split_alphanumeric_runs(text: &str) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = vec![];
    let mut offset = 0;
    for word in text.split_inclusive(char::is_whitespace) {
        if !word.contains('@') && !word.contains("://") && !word.contains(".com/") {
            let mut last_was_digit = false;
            for (char_offset, character) in
                word.char_indices().filter(|(_, character)| character.is_alphanumeric())
            {
                let span = offset + char_offset..offset + char_offset + character.len_utf8();
                match runs.last_mut() {
                    Some(last_run)
                        if last_run.end == span.start
                            && last_was_digit == character.is_numeric() =>
                    {
                        last_run.end = span.end;
                    }
                    _ => runs.push(span),
                }
                last_was_digit = character.is_numeric();
            }
        }
        offset += word.len();
    }
    runs
}

/// A parsed date and the index of the first run after its expression.
type DateMatch = Option<(Date, usize)>;

struct DateExpressionParser<'a> {
    text: &'a str,
    runs: Vec<Range<usize>>,
    today: Date,
}

impl DateExpressionParser<'_> {
    fn get_word(&self, index: usize) -> &str {
        self.runs.get(index).map_or("", |run| &self.text[run.clone()])
    }

    fn get_previous_word(&self, index: usize) -> &str {
        self.get_word(index.wrapping_sub(1))
    }

    /// Returns the text between the run at `index` and the previous run.
    fn get_separator(&self, index: usize) -> &str {
        let adjacent_runs = self.runs.get(index.wrapping_sub(1)).zip(self.runs.get(index));
        adjacent_runs.map_or("\n", |(previous, current)| &self.text[previous.end..current.start])
    }

    /// Returns `true` if the separator before the run at `index` can occur inside a date
    /// expression.
    fn has_date_separator(&self, index: usize) -> bool {
        self.get_separator(index).len() <= 3
            && self.get_separator(index).chars().all(|character| " .,-/#".contains(character))
    }

    fn add_days_to_today(&self, day_count: i64) -> Option<Date> {
        self.today.checked_add(day_count.days()).ok()
    }

    fn parse_month(&self, index: usize) -> Option<i8> {
        let word = self.get_word(index);
        let month_index = MONTHS.iter().position(|month| {
            *month == word || (word.len() == 3 || word == "sept") && month.starts_with(word)
        });
        month_index.map(|month_index| month_index as i8 + 1)
    }

    /// Parses a day of the month: "14" or "14th", but not the start of "14:30", "14,000", "2pm" or
    /// "5k".
    fn parse_day(&self, index: usize) -> Option<(i8, usize)> {
        let day = self.get_word(index).parse().ok().filter(|_| self.get_word(index).len() <= 2)?;
        match (self.get_separator(index + 1), self.get_word(index + 1)) {
            ("", "st" | "nd" | "rd" | "th") => Some((day, index + 2)),
            ("", _) if self.parse_month(index + 1).is_none() => None,
            (":", next) if next.len() == 2 && next.parse::<u8>().is_ok() => None,
            (",", next) if next.len() == 3 => None,
            _ => Some((day, index + 1)),
        }
    }

    fn parse_year(&self, index: usize) -> Option<i16> {
        self.get_word(index).parse().ok().filter(|year| (1800..2200).contains(year))
    }

    /// Completes `month` and `day` with the year at run `end`, or else the year closest to `today`.
    fn resolve_year(&self, month: i8, day: i8, end: usize) -> DateMatch {
        if let Some(year) = self.parse_year(end).filter(|_| self.has_date_separator(end)) {
            return Some((Date::new(year, month, day).ok()?, end + 1));
        }
        let years = self.today.year() - 1..=self.today.year() + 1;
        Some((
            self.select_nearest_date(years.filter_map(|year| Date::new(year, month, day).ok()))?,
            end,
        ))
    }

    fn select_nearest_date(&self, dates: impl Iterator<Item = Date>) -> Option<Date> {
        dates.min_by_key(|date| date.duration_since(self.today).abs())
    }

    /// Parses a numeric date: "2015-03-15", "3/15/15", "15.03.2015" or "on 3/15".
    fn parse_numeric_date(&self, index: usize) -> DateMatch {
        let separator = self.get_separator(index + 1);
        if !matches!(separator, "/" | "-" | ".") || self.get_separator(index) == separator {
            return None;
        }
        let parse_i8 = |index| self.get_word(index).parse::<i8>().ok();
        let has_third_field = self.get_separator(index + 2) == separator
            && self.get_word(index + 2).parse::<u16>().is_ok();
        if let Some(year) = self.parse_year(index).filter(|_| has_third_field) {
            return Some((
                Date::new(year, parse_i8(index + 1)?, parse_i8(index + 2)?).ok()?,
                index + 3,
            ));
        }
        let (first, second) = (parse_i8(index)?, parse_i8(index + 1)?);
        let month_day_pairs = [(first, second), (second, first)].into_iter();
        if has_third_field {
            let two_digit_year =
                parse_i8(index + 2).filter(|_| self.get_word(index + 2).len() == 2);
            let expand_year = |year: i8| {
                let year = 2000 + i16::from(year);
                if year > self.today.year() + 10 { year - 100 } else { year }
            };
            let year = self.parse_year(index + 2).or(two_digit_year.map(expand_year))?;
            let dates = month_day_pairs.filter_map(|(month, day)| Date::new(year, month, day).ok());
            return Some((self.select_nearest_date(dates)?, index + 3));
        }
        // Two numbers alone are more often a score or a fraction.
        let previous_word = self.get_previous_word(index);
        let has_cue = parse_weekday(previous_word).is_some()
            || matches!(
                previous_word,
                "on" | "until" | "till" | "thru" | "ends" | "starts" | "due"
            );
        let dates = month_day_pairs
            .filter_map(|(month, day)| Some(self.resolve_year(month, day, index + 2)?.0));
        let date = self.select_nearest_date(dates)?;
        let is_within_two_weeks = date.duration_since(self.today).abs().as_hours() <= 14 * 24;
        (separator == "/" && (has_cue || is_within_two_weeks && first.max(second) > 10))
            .then_some((date, index + 2))
    }

    /// Parses a date that starts with the month: "Jan 14", "January the 14th, 2013".
    fn parse_month_first_date(&self, index: usize) -> DateMatch {
        let month = self.parse_month(index).filter(|_| self.has_date_separator(index + 1))?;
        let (day, end) =
            self.parse_day(index + 1 + usize::from(self.get_word(index + 1) == "the"))?;
        self.resolve_year(month, day, end)
    }

    /// Parses a date that starts with the day: "14 Jan", "14th of January 2013", "on the 14th".
    fn parse_day_first_date(&self, index: usize) -> DateMatch {
        let (day, end) = self.parse_day(index).filter(|_| self.get_separator(index) != ":")?;
        let is_ordinal = end == index + 2;
        let month_index = end + usize::from(self.get_word(end) == "of");
        if let Some(month) =
            self.parse_month(month_index).filter(|_| self.has_date_separator(month_index))
        {
            let is_modal = self.get_word(month_index) == "may"
                && matches!(
                    self.get_word(month_index + 1),
                    "be" | "have" | "not" | "get" | "face" | "need"
                );
            return self.resolve_year(month, day, month_index + 1).filter(|_| !is_modal);
        }
        let has_cue = self.get_previous_word(index) == "the"
            && matches!(
                self.get_word(index.wrapping_sub(2)),
                "on" | "until" | "till" | "by" | "since"
            );
        let ends_phrase = self.get_separator(end) != " "
            || matches!(self.get_word(end), "at" | "and" | "for" | "i");
        let months = (-1..=1).filter_map(|months| self.today.checked_add(months.months()).ok());
        let date =
            self.select_nearest_date(months.filter_map(|date| date.with().day(day).build().ok()))?;
        (is_ordinal && has_cue && ends_phrase).then_some((date, end))
    }

    /// Parses a relative day: "today", "tmrw", "last night", "the day after tomorrow".
    fn parse_relative_day(&self, index: usize) -> DateMatch {
        let (day_offset, run_count) =
            match (self.get_word(index), self.get_word(index + 1), self.get_word(index + 2)) {
                ("day", "after", "tomorrow") => (2, 3),
                ("day", "before", "yesterday") => (-2, 3),
                ("usa", "today", _) => return None,
                (
                    "today" | "todays" | "tonight" | "tonights" | "tonite" | "tonght" | "tday",
                    ..,
                ) => (self.get_previous_word(index) != "usa").then_some((0, 1))?,
                ("this", "morning" | "afternoon" | "evening", _) => (0, 2),
                ("tomorrow" | "tomorrows" | "tommorow" | "tomorow" | "tommorrow" | "tomoz", ..)
                | ("tmrw" | "tmr" | "tmw" | "tomo" | "tomoro" | "tmro" | "tmrow", ..) => (1, 1),
                ("yesterday" | "yesterdays" | "yday", ..) => (-1, 1),
                ("last", "night" | "nite" | "nights" | "evening", _) => (-1, 2),
                ("2", rest, _) if self.get_separator(index + 1).is_empty() => match rest {
                    "day" | "night" | "nite" => (0, 2),
                    _ => (rest.starts_with("mor") || rest.starts_with("mr")).then_some((1, 2))?,
                },
                _ => return None,
            };
        Some((self.add_days_to_today(day_offset)?, index + run_count))
    }

    /// Parses an offset in days or weeks: "three days ago", "in 2 days", "a week from today".
    fn parse_day_offset(&self, index: usize) -> DateMatch {
        let days_per_unit = match self.get_word(index + 1) {
            "day" | "days" => 1,
            "week" | "weeks" => 7,
            _ => return None,
        };
        let count = match self.get_word(index) {
            "a" => 1,
            word => (NUMBER_WORDS
                .iter()
                .position(|count| *count == word)
                .map(|word_index| word_index as i64 + 1))
            .or_else(|| word.parse::<u8>().ok().map(i64::from))?,
        };
        let (sign, run_count) = match (self.get_word(index + 2), self.get_word(index + 3)) {
            ("ago", "today") => (-1, 4),
            ("ago", _) => (-1, 3),
            ("from", "today" | "now") | ("to", "go") => (1, 4),
            ("until" | "till" | "til" | "away", _) if days_per_unit == 1 => (1, 3),
            _ if self.get_previous_word(index) == "in" && days_per_unit == 1 && count > 1 => (1, 2),
            _ => return None,
        };
        Some((self.add_days_to_today(sign * count * days_per_unit)?, index + run_count))
    }

    fn parse_holiday(&self, index: usize) -> DateMatch {
        // The "s" of "New Year's Eve" is a separate run.
        let find_next_index =
            |index: usize| index + 1 + usize::from(self.get_word(index + 1) == "s");
        let (month, day, end) = match (self.get_word(index), self.get_word(find_next_index(index)))
        {
            ("christmas" | "xmas", "eve") => (12, 24, index + 2),
            ("christmas" | "xmas", "day" | "morning") => (12, 25, index + 2),
            ("boxing", "day") => (12, 26, index + 2),
            ("valentine" | "valentines", "day") => (2, 14, find_next_index(index) + 1),
            ("new", "year" | "years") => match self.get_word(find_next_index(index + 1)) {
                "eve" => (12, 31, find_next_index(index + 1) + 1),
                "day" => (1, 1, find_next_index(index + 1) + 1),
                _ => return None,
            },
            _ => return None,
        };
        self.resolve_year(month, day, end)
    }

    /// Parses a weekday: "Friday", "last Fri", "next Tuesday". If a calendar date follows, the
    /// match covers both and resolves to that date.
    fn parse_weekday_date(&self, index: usize, is_past: impl Fn() -> bool) -> DateMatch {
        let (word, previous_word) = (self.get_word(index), self.get_previous_word(index));
        let weekday = parse_weekday(word)?;
        let has_cue =
            matches!(previous_word, "on" | "this" | "next" | "last" | "until" | "till" | "by");
        let is_homograph = matches!(word, "sun" | "sat" | "wed" | "mon") && !has_cue;
        if is_homograph || matches!(previous_word, "every" | "each" | "a" | "black" | "cyber") {
            return None;
        }
        let next_index = index + 1 + usize::from(self.get_word(index + 1) == "the");
        let date = self
            .parse_month_first_date(next_index)
            .or_else(|| self.parse_day_first_date(next_index))
            .or(self.parse_numeric_date(next_index));
        if date.is_some() && self.has_date_separator(index + 1) {
            return date;
        }
        let days_ahead = i64::from(weekday.since(self.today.weekday()));
        let day_offset = match previous_word {
            "last" | "past" => days_ahead - 7,
            "next" if days_ahead == 0 => 7,
            "next" | "coming" | "until" | "till" => days_ahead,
            _ if days_ahead > 0 && (previous_word == "since" || is_past()) => days_ahead - 7,
            // Without a tense cue, yesterday is more likely than the same weekday next week.
            _ if days_ahead == 6 && previous_word != "this" && self.get_word(index + 1) == "s" => {
                -1
            }
            _ => days_ahead,
        };
        Some((self.add_days_to_today(day_offset)?, index + 1))
    }
}

fn parse_weekday(word: &str) -> Option<Weekday> {
    let is_abbreviation = word.len() == 3 || matches!(word, "tues" | "thur" | "thurs");
    let weekday_index =
        WEEKDAYS.iter().position(|day| *day == word || is_abbreviation && day.starts_with(word))?;
    Weekday::from_monday_zero_offset(weekday_index as i8).ok()
}

/// Returns `true` if lower-case `word` is a month, a weekday or a relative day such as "tomorrow".
pub fn is_calendar_word(word: &str) -> bool {
    MONTHS.contains(&word)
        || WEEKDAYS.contains(&word)
        || matches!(word, "today" | "tonight" | "tomorrow" | "yesterday")
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;
    use proptest::prelude::*;

    use super::*;

    /// Formats the dates in `text`, resolved relative to Wednesday, 9 January 2013.
    fn format_dates(text: &str, is_past: bool) -> String {
        let mentions = find_dates(text, date(2013, 1, 9), |_| is_past);
        mentions.iter().map(|mention| mention.date.to_string()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn expressions_resolve_relative_to_reference_date() {
        for (text, expected) in [
            ("Polls open TOMORROW", "2013-01-10"),
            ("c u 2nite or 2moro", "2013-01-09 2013-01-10"),
            ("last Friday, and next Wednesday", "2013-01-04 2013-01-16"),
            ("vote on #Friday", "2013-01-11"),
            ("due Jan 14", "2013-01-14"),
            ("closed since Dec. 28th", "2012-12-28"),
            ("Saturday, the 2nd of March", "2013-03-02"),
            ("born 4 July 1976", "1976-07-04"),
            ("2013-02-01 or 25/12/12", "2013-02-01 2012-12-25"),
            ("three days ago", "2013-01-06"),
            ("New Year’s Eve", "2012-12-31"),
            ("rent is due on the 1st.", "2013-01-01"),
        ] {
            assert_eq!(format_dates(text, false), expected, "{text}");
        }
        assert_eq!(format_dates("troops withdrew on Friday", true), "2013-01-04");
    }

    #[test]
    fn non_date_expressions_are_ignored() {
        for text in [
            "we may march 5,000 strong",
            "sat in the sun every Monday",
            "won 3/4 games, open 24/7",
            "on the 4th floor",
            "February 30",
            "says USA Today @monday http://example.org/2013/01/02",
            "all 3 may be wrong",
        ] {
            assert_eq!(format_dates(text, false), "", "{text}");
        }
    }

    proptest! {
        #[test]
        fn spans_are_in_bounds_for_extreme_reference_dates(
            text in "(may|fri|tomorrow|the|on|th|days ago|[0-9]{1,4}|[ /.,:é-]){0,12}",
            today in prop_oneof![Just(Date::MIN), Just(Date::MAX), Just(date(2020, 2, 29))],
        ) {
            for mention in find_dates(&text, today, |_| false) {
                prop_assert!(text.get(mention.span).is_some_and(|span| !span.is_empty()));
            }
        }
    }
}
