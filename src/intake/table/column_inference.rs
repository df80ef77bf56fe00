//! Infers the columns of a headerless table of tweets from their values.

use std::collections::BTreeSet;

use crate::intake::field::Field;
use crate::intake::tweets::{decode_id_time, is_rounded};
use crate::intake::{DateOrder, ReadOptions, parse_time, time};

/// Maximum column count for inference. A wider table requires a header.
const MAX_INFERRED_COLUMNS: usize = 64;
/// Data set label values that would otherwise be classified as handles.
const LABEL_VALUES: [&str; 7] =
    ["no_query", "true", "false", "positive", "negative", "neutral", "none"];

/// Returns the rows with the most frequent cell count (at least 2), excluding titles and notes.
pub(super) fn select_typical_rows(rows: &[Vec<String>]) -> Vec<&[String]> {
    let rows_with_width = |width| rows.iter().filter(move |row| row.len() == width);
    let widths = rows.iter().map(Vec::len).filter(|&width| width > 1);
    let width = widths.max_by_key(|&width| (rows_with_width(width).count(), width)).unwrap_or(0);
    let is_note = |row: &&Vec<String>| row.iter().filter(|cell| !cell.is_empty()).count() < 2;
    rows_with_width(width).filter(|row| !is_note(row)).map(Vec::as_slice).collect()
}

/// Returns `true` if `id` encodes a timestamp, which can replace a missing time column.
pub(super) fn encodes_time(id: &str) -> bool {
    decode_id_time(id).is_some()
}

/// Returns the columns that can be inferred reliably. Returns `None` if no time column is found,
/// or if the first row is a header with unrecognized names.
pub(super) fn infer_columns(rows: &[&[String]]) -> Option<Vec<(Field, usize)>> {
    let table =
        Some(SampledRows(rows)).filter(|table| table.count_columns() <= MAX_INFERRED_COLUMNS)?;
    let long_id_columns = table.filter_columns(encodes_time);
    let mut time_columns = table.filter_columns(time::is_formatted_date);
    if time_columns.is_empty() {
        time_columns = table.filter_columns(|cell| cell.len() < 17 && is_plausible_time(cell));
    }
    // If an id and a time agree, they are the tweet's, not the author's id and sign-up date.
    let mut pairs =
        time_columns.iter().flat_map(|&time| long_id_columns.iter().map(move |&id| (time, id)));
    let consistent_pair = pairs
        .find(|&(time, id)| table.matches_most_rows(|row| time_matches_id(&row[time], &row[id])));
    let time = consistent_pair.map(|(time, _)| time).or(get_single_column(&time_columns))?;
    if !time::is_time(&rows[0][time]) {
        return None;
    }
    let mut other_id_columns = table.filter_columns(|cell| is_short_id(cell) || is_rounded(cell));
    other_id_columns
        .retain(|&column| column != time && table.count_distinct_values(column) * 2 > rows.len());
    let time_of_day_columns = table.filter_columns(time::is_time_of_day);
    let mut handle_columns = table.filter_columns(is_handle);
    handle_columns.retain(|&column| !table.matches_most_rows(|row| row[column].len() < 3));
    let text_column = table.find_text_column(|column| {
        !time_columns.contains(&column) && !time_of_day_columns.contains(&column)
    });
    handle_columns.retain(|&column| Some(column) != text_column);
    let language_columns = table.filter_columns(|cell| cell.len() == 2 || cell == "und");

    let inferred = [
        (Field::Date, Some(time)),
        (Field::Time, get_single_column(&time_of_day_columns)),
        (Field::Id, consistent_pair.map(|(_, id)| id).or(get_single_column(&other_id_columns))),
        (Field::Text, text_column),
        (
            Field::User,
            handle_columns
                .into_iter()
                .rev()
                .max_by_key(|&column| table.count_distinct_values(column)),
        ),
        (
            Field::Lang,
            language_columns
                .into_iter()
                .find(|&column_index| rows.iter().any(|row| row[column_index] == "en")),
        ),
    ];
    Some(inferred.into_iter().filter_map(|(field, column)| Some((field, column?))).collect())
}

struct SampledRows<'a>(&'a [&'a [String]]);

impl SampledRows<'_> {
    fn count_columns(&self) -> usize {
        self.0.first().map_or(0, |row| row.len())
    }

    fn matches_most_rows(&self, predicate: impl Fn(&[String]) -> bool) -> bool {
        self.0.iter().filter(|row| predicate(row)).count() * 3 >= self.0.len() * 2
    }

    fn filter_columns(&self, predicate: impl Fn(&str) -> bool) -> Vec<usize> {
        (0..self.count_columns())
            .filter(|&column| self.matches_most_rows(|row| predicate(&row[column])))
            .collect()
    }

    fn count_distinct_values(&self, column: usize) -> usize {
        self.0.iter().map(|row| &row[column]).collect::<BTreeSet<_>>().len()
    }

    /// Returns the candidate column that has more than twice as many spaces as any other.
    fn find_text_column(&self, is_candidate: impl Fn(usize) -> bool) -> Option<usize> {
        let count_spaces =
            |column: usize| self.0.iter().map(|row| row[column].matches(' ').count()).sum();
        let mut space_counts: Vec<(usize, usize)> = (0..self.count_columns())
            .filter(|&column| is_candidate(column))
            .map(|index| (count_spaces(index), index))
            .collect();
        space_counts.sort_unstable();
        let (max_count, column) = space_counts.pop()?;
        (max_count > 2 * space_counts.pop().map_or(0, |(second_count, _)| second_count))
            .then_some(column)
    }
}

fn get_single_column(columns: &[usize]) -> Option<usize> {
    if let [column] = columns { Some(*column) } else { None }
}

/// Parses `time` in both date orders, and returns the valid results in Unix seconds.
fn parse_in_both_orders(time: &str) -> impl Iterator<Item = i64> {
    [DateOrder::DayFirst, DateOrder::MonthFirst].into_iter().filter_map(move |order| {
        let options = ReadOptions { date_order: Some(order), ..ReadOptions::default() };
        Some(parse_time(time, &options).ok()?.as_second())
    })
}

/// Returns `true` if `cell` parses as a time from 2006 to 2037.
fn is_plausible_time(cell: &str) -> bool {
    parse_in_both_orders(cell).any(|second| (1_136_073_600..2_145_916_800).contains(&second))
}

fn time_matches_id(time: &str, id: &str) -> bool {
    decode_id_time(id).is_some_and(|id| {
        parse_in_both_orders(time).any(|second| (second - id.as_second()).abs() < 2 * 86_400)
    })
}

fn is_short_id(cell: &str) -> bool {
    (9..17).contains(&cell.len()) && cell.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_handle(cell: &str) -> bool {
    let handle = cell.strip_prefix('@').unwrap_or(cell);
    handle.len() <= 64
        && handle.chars().all(|c| c.is_alphanumeric() || "_.@".contains(c))
        && handle.contains(char::is_alphabetic)
        && !is_rounded(handle)
        && !LABEL_VALUES.iter().any(|label| label.eq_ignore_ascii_case(handle))
}
