//! Maps the columns of a table to fields.

use std::borrow::Cow;

use super::column_inference;
use crate::intake::error::{ReadError, ReadErrorKind, format_names, quote_value};
use crate::intake::field::{Field, is_same_name};
use crate::intake::format_detection::{FormatReader, RawRecord, RecordType};
use crate::intake::json;
use crate::intake::record_value::RecordValue;
use crate::intake::time::{self, TIME_FIELDS};
use crate::intake::tweets::TEXT_FIELDS;

/// The fields whose cells may contain JSON or the equivalent Python literal.
const NESTED_FIELDS: [Field; 11] = [
    Field::References,
    Field::Urls,
    Field::Entities,
    Field::User,
    Field::Account,
    Field::Extended,
    Field::EditHistory,
    Field::Retweeted,
    Field::Quoted,
    Field::ReplyToUser,
    Field::ChosenUser,
];

#[derive(Default)]
pub(super) struct TableLayout {
    pub column_count: usize,
    columns: Vec<(Field, usize)>,
    /// The header cells. Empty if the table has no header.
    column_names: Vec<String>,
    /// The time zone from a header cell such as `Date (UTC)`.
    zone: Option<String>,
    escapes: TextEscaping,
}

/// The escaping that twarc-csv uses to write a text on one line.
#[derive(Clone, Copy, Default)]
enum TextEscaping {
    #[default]
    None,
    /// Early versions write a JSON string.
    Json,
    /// Later versions write `\n`.
    LineBreaks,
}

/// A layout, and the index in the sample of the first row that it applies to.
pub(super) struct DetectedLayout {
    pub layout: TableLayout,
    pub first_row_index: usize,
}

impl TableLayout {
    /// Returns the layout if `row` is a complete header, or is the first record of a table whose
    /// `columns` option gives positions. `index` is the index of `row` in the sample.
    pub fn detect_from_row(
        reader: FormatReader,
        row: &[String],
        index: usize,
    ) -> Option<DetectedLayout> {
        let layout = Self::from_header(reader, row)?;
        let is_complete = match reader.record_type {
            RecordType::Tweets => layout.find_column(&TIME_FIELDS).is_some(),
            RecordType::Articles => layout.columns.len() > 1 || reader.options.columns.is_some(),
        };
        if !is_complete {
            return None;
        }
        let is_record = row.iter().any(|cell| time::is_formatted_date(cell))
            || layout.find_column(&TIME_FIELDS).is_some_and(|column| time::is_time(&row[column]))
            || (reader.record_type == RecordType::Articles
                && row.iter().all(|cell| Field::from_name(cell).is_none()));
        let positional_layout = Self::from_positions(reader, row.len(), Vec::new());
        match positional_layout.filter(|_| is_record) {
            Some(layout) if layout.has_text(reader) => {
                Some(DetectedLayout { layout, first_row_index: index })
            }
            _ if row.iter().any(|cell| time::is_formatted_date(cell)) => None,
            _ => Some(DetectedLayout { layout, first_row_index: index + 1 }),
        }
    }

    /// Infers the layout from sample `rows` that have no complete header.
    pub fn infer_from_content(
        reader: FormatReader,
        rows: &[Vec<String>],
    ) -> Option<DetectedLayout> {
        let from_partial_header = rows.iter().enumerate().find_map(|(index, row)| {
            let layout = Self::from_header(reader, row)?;
            let is_sufficient = reader.record_type == RecordType::Articles || {
                let id_column =
                    layout.find_column(&[Field::ChosenId, Field::IdStr, Field::TweetId, Field::Id]);
                column_inference::encodes_time(rows.get(index + 1)?.get(id_column?)?)
            };
            is_sufficient.then_some(DetectedLayout { layout, first_row_index: index + 1 })
        });
        from_partial_header.or_else(|| {
            let typical_rows = column_inference::select_typical_rows(rows);
            let row = rows.iter().position(|row| Some(&row.as_slice()) == typical_rows.first())?;
            let inferred_columns = column_inference::infer_columns(&typical_rows)
                .filter(|_| reader.record_type == RecordType::Tweets)?;
            let layout = Self::from_positions(reader, typical_rows[0].len(), inferred_columns)?;
            layout.has_text(reader).then_some(DetectedLayout { layout, first_row_index: row })
        })
    }

    /// Builds the error for a table with no detectable layout, listing the columns found.
    pub fn build_unknown_columns_error(reader: FormatReader, rows: &[Vec<String>]) -> ReadError {
        let typical_rows = column_inference::select_typical_rows(rows);
        let header =
            typical_rows.first().copied().or(rows.first().map(Vec::as_slice)).unwrap_or_default();
        let mut mapped_columns = reader.options.columns.iter().flat_map(|columns| &columns.0);
        let problem =
            match mapped_columns.find(|(_, source)| locate_column(source, header).is_none()) {
                Some((_, source)) => {
                    format!("`columns` names {}, which is not a column", quote_value(source))
                }
                None if reader.record_type == RecordType::Articles => {
                    "no column is recognized as the title".into()
                }
                None if Self::from_header(reader, header).is_some() => {
                    "no column is recognized as the time".into()
                }
                None => "no column is recognized as the text".into(),
            };
        let example = match reader.record_type {
            RecordType::Tweets => "text=NAME,created_at=NAME",
            RecordType::Articles => "title=NAME,body=NAME",
        };
        let message = format!(
            "{problem}; the columns found are {}. Set `columns` to {example}, with names or \
             positions from 1",
            format_names(header)
        );
        ReadError::new(ReadErrorKind::BadInput, "unknown_columns", message)
    }

    /// Parses `row` as a header. It must have a text column and every column named in `columns`.
    fn from_header(reader: FormatReader, row: &[String]) -> Option<Self> {
        let mut layout =
            Self { column_count: row.len(), column_names: row.to_vec(), ..Self::default() };
        for (field, source) in reader.options.columns.iter().flat_map(|columns| &columns.0) {
            let column = locate_column(source, row)
                .filter(|&column| !row[column].is_empty() || *field == Field::ChosenId)?;
            layout.columns.push((*field, column));
        }
        let mapped_columns = layout.columns.clone();
        let has_other_time = row.iter().any(|name| is_secondary_time_column(name));
        for (column, name) in row.iter().enumerate() {
            let (field, zone) = parse_header_cell(name);
            let is_assigned = |field| {
                mapped_columns.iter().any(|&(_, mapped_column)| mapped_column == column)
                    || layout.find_column(&[field]).is_some()
                    // If another time column exists, `created` may be the account's creation time.
                    || (field == Field::Created && has_other_time)
            };
            if let Some(field) = field.filter(|&field| !is_assigned(field)) {
                layout.columns.push((field, column));
                layout.zone = layout.zone.or(zone.map(str::to_owned));
            }
        }
        if ["author.username", "reply_settings"]
            .iter()
            .all(|name| row.iter().any(|cell| is_same_name(cell, name)))
        {
            let is_early_twarc_version = layout.find_column(&[Field::Type]).is_some();
            layout.escapes =
                if is_early_twarc_version { TextEscaping::Json } else { TextEscaping::LineBreaks };
        }
        // A header may end in separators that its rows lack.
        layout.column_count -= row.iter().rev().take_while(|name| name.is_empty()).count();
        layout.has_text(reader).then_some(layout)
    }

    /// Builds a headerless layout from the positions in `columns`, then from `inferred_columns`.
    fn from_positions(
        reader: FormatReader,
        column_count: usize,
        inferred_columns: Vec<(Field, usize)>,
    ) -> Option<Self> {
        let mapped_columns = reader.options.columns.iter().flat_map(|columns| &columns.0);
        let mapped_columns = mapped_columns
            .map(|(field, source)| Some((*field, parse_position(source, column_count)?)));
        let mut columns: Vec<_> = mapped_columns.collect::<Option<_>>()?;
        for (field, column) in inferred_columns {
            if columns.iter().all(|&(_, assigned_column)| assigned_column != column) {
                columns.push((field, column));
            }
        }
        Some(Self { column_count, columns, ..Self::default() })
    }

    /// Returns the number of columns up to and including the last mapped one.
    pub fn count_used_columns(&self) -> usize {
        self.columns.iter().map(|(_, column)| column + 1).max().unwrap_or(0)
    }

    fn has_text(&self, reader: FormatReader) -> bool {
        match reader.record_type {
            RecordType::Tweets => self.find_column(&TEXT_FIELDS).is_some(),
            RecordType::Articles => self.find_column(&[Field::Title]).is_some(),
        }
    }

    fn find_column(&self, fields: &[Field]) -> Option<usize> {
        let column = |expected| self.columns.iter().find(|(field, _)| field == expected);
        fields.iter().find_map(column).map(|&(_, column)| column)
    }

    /// Builds the record of one row. `get_cell` returns the cell at a column index.
    pub fn build_record<'a>(&self, get_cell: impl Fn(usize) -> Cow<'a, str>) -> RawRecord<'a> {
        // Concatenated files repeat their header, possibly after a byte-order mark.
        let equals_column_name = |&(_, column): &(Field, usize)| {
            self.column_names
                .get(column)
                .is_some_and(|name| name == get_cell(column).trim_start_matches('\u{feff}'))
        };
        if self.columns.iter().all(equals_column_name) {
            return RawRecord::Skipped("header");
        }
        let mut record = RecordValue::new_object();
        for &(field, column) in &self.columns {
            record.add_field(field, self.parse_cell(field, get_cell(column)));
        }
        if let Some(zone) = &self.zone {
            record.add_field(Field::Zone, RecordValue::from_text(zone.clone()));
        }
        RawRecord::Fields(record, None)
    }

    fn parse_cell<'a>(&self, field: Field, cell: Cow<'a, str>) -> RecordValue<'a> {
        let is_bracketed = cell.starts_with(['[', '{']) && cell.ends_with([']', '}']);
        match (field, self.escapes) {
            (Field::Text, TextEscaping::Json) => RecordValue::from_text(
                serde_json::from_str::<String>(&cell).map_or(cell, Into::into),
            ),
            (Field::Urls, _) if cell == "[]" => RecordValue::Missing,
            (Field::Text, TextEscaping::LineBreaks) => {
                RecordValue::from_text(cell.replace("\\n", "\n"))
            }
            _ if is_bracketed && NESTED_FIELDS.contains(&field) => {
                match json::parse_embedded(&cell, &mut String::new()) {
                    Ok(nested) => nested.into_owned(),
                    Err(_) if cell.starts_with('{') => RecordValue::Missing,
                    Err(_) => RecordValue::from_text(cell.to_string()),
                }
            }
            _ => RecordValue::from_text(cell),
        }
    }
}

/// Returns the field of a header cell, and the zone of one such as `Date (UTC)` or `time_utc`.
fn parse_header_cell(name: &str) -> (Option<Field>, Option<&str>) {
    let exact_field = Field::from_name(name);
    let parts = name.split_once(['(', '[', '（']).or_else(|| name.rsplit_once([' ', '_']));
    match parts
        .map(|(stem, suffix)| (Field::from_name(stem), suffix.trim_end_matches([')', ']', '）'])))
    {
        Some((Some(field), zone))
            if exact_field.is_none() && TIME_FIELDS.contains(&field) && time::is_zone(zone) =>
        {
            (Some(field), Some(zone))
        }
        _ => (exact_field, None),
    }
}

fn is_secondary_time_column(name: &str) -> bool {
    let is_other =
        |field| !matches!(field, Field::Created | Field::Time) && TIME_FIELDS.contains(&field);
    parse_header_cell(name).0.is_some_and(is_other)
}

/// Returns the index of the column that `source` specifies by name or 1-based position.
fn locate_column(source: &str, header: &[String]) -> Option<usize> {
    let exact_match = header.iter().position(|name| name == source);
    let is_position = source.bytes().all(|byte| byte.is_ascii_digit());
    if is_position {
        return parse_position(source, header.len()).or(exact_match);
    }
    exact_match.or_else(|| header.iter().position(|name| is_same_name(name, source)))
}

fn parse_position(source: &str, column_count: usize) -> Option<usize> {
    source.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < column_count)
}
