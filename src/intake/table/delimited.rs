//! Reads delimited text with a comma, tab, semicolon or pipe as the separator.

use super::MAX_SAMPLE_ROWS;
use super::layout::{DetectedLayout, TableLayout};
use super::rows::{DelimitedRow, RowTerminator};
use crate::intake::decode;
use crate::intake::error::{ReadError, RecordRejection};
use crate::intake::format_detection::{FormatReader, RawRecord, RawRecordSink, ReadResult};
use crate::intake::read_buffer::ReadBuffer;

const SEPARATORS: [u8; 4] = [b',', b'\t', b';', b'|'];
/// The header, or enough rows to infer the columns, must occur within this number of bytes.
const MAX_SAMPLE_BYTES: usize = 1 << 20;

/// The detected format of text that does not start like JSON.
pub(in crate::intake) enum DetectedTextFormat {
    Table(DelimitedTable),
    /// JSON, after a comment or a malformed first line.
    Json,
}

pub(in crate::intake) struct DelimitedTable {
    separator: u8,
    layout: TableLayout,
}

/// The first rows of the input, split by one candidate separator.
#[derive(Default)]
struct SeparatorSample {
    separator: u8,
    rows: Vec<Vec<String>>,
    /// The byte offset of each row in the buffer.
    row_offsets: Vec<usize>,
    end_offset: usize,
    /// The next row is truncated or too large.
    has_failed: bool,
}

impl SeparatorSample {
    /// Appends and returns the next non-empty row, if there is one.
    fn read_next_row(&mut self, buffer: &mut ReadBuffer) -> Option<&[String]> {
        let mut row = DelimitedRow::default();
        while !self.has_failed
            && self.end_offset < MAX_SAMPLE_BYTES
            && buffer.peek_byte(self.end_offset).is_some()
        {
            if matches!(
                row.split_cells(buffer, self.end_offset, self.separator),
                RowTerminator::Truncated | RowTerminator::TooLarge
            ) {
                self.has_failed = true;
                break;
            }
            let row_offset = std::mem::replace(&mut self.end_offset, row.end_offset);
            if !row.is_blank_from(0, buffer.as_bytes()) {
                self.row_offsets.push(row_offset);
                self.rows.push(row.to_strings(buffer.as_bytes()));
                return self.rows.last().map(Vec::as_slice);
            }
        }
        None
    }

    /// Advances `buffer` to the first record, and returns the detected table.
    fn seek_first_record(
        &self,
        buffer: &mut ReadBuffer,
        DetectedLayout { layout, first_row_index }: DetectedLayout,
    ) -> DetectedTextFormat {
        buffer.consume_bytes(
            self.row_offsets.get(first_row_index).copied().unwrap_or(self.end_offset),
        );
        DetectedTextFormat::Table(DelimitedTable { separator: self.separator, layout })
    }
}

/// Detects the separator and the columns. Reads no further than the header, if there is one.
pub(in crate::intake) fn detect_table(
    reader: FormatReader,
    buffer: &mut ReadBuffer,
) -> Result<DetectedTextFormat, ReadError> {
    let mut samples =
        SEPARATORS.map(|separator| SeparatorSample { separator, ..SeparatorSample::default() });
    for index in 0..MAX_SAMPLE_ROWS {
        for sample in &mut samples {
            let Some(row) = sample.read_next_row(buffer) else { continue };
            if row[0].starts_with("{\"")
                || row[0].starts_with("[{")
                || ["{", "["].contains(&&*row[0])
            {
                return Ok(DetectedTextFormat::Json);
            }
            if let Some(detected) = TableLayout::detect_from_row(reader, row, index) {
                return Ok(sample.seek_first_record(buffer, detected));
            }
        }
    }
    // Commas are common in text, so the separator with the most equal-width rows is tried first.
    samples.sort_by_key(|sample| {
        std::cmp::Reverse(super::column_inference::select_typical_rows(&sample.rows).len())
    });
    if let Some((sample, detected)) = samples
        .iter()
        .find_map(|sample| Some((sample, TableLayout::infer_from_content(reader, &sample.rows)?)))
    {
        return Ok(sample.seek_first_record(buffer, detected));
    }
    buffer.check_error()?;
    if samples[0].rows.is_empty() && buffer.as_bytes().len() > MAX_SAMPLE_BYTES {
        return Err(ReadError::too_large("the first row", MAX_SAMPLE_BYTES as u64));
    }
    let prefix = &buffer.as_bytes()[..samples[0].end_offset];
    if prefix.trim_ascii_start().starts_with(b"<") {
        return Err(ReadError::unsupported("XML or HTML as tweets"));
    }
    if prefix.contains(&0) {
        return Err(ReadError::unsupported("binary data"));
    }
    if str::from_utf8(prefix).is_err_and(|error| error.error_len().is_some()) {
        return Err(ReadError::not_utf8());
    }
    Err(TableLayout::build_unknown_columns_error(reader, &samples[0].rows))
}

impl DelimitedTable {
    pub fn read_rows(&self, mut buffer: ReadBuffer, emit: RawRecordSink) -> ReadResult {
        let mut row = DelimitedRow::default();
        let mut expected_cell_count = self.layout.count_used_columns();
        while buffer.peek_byte(0).is_some() {
            let line = buffer.line;
            let terminator = row.split_cells(&mut buffer, 0, self.separator);
            if terminator == RowTerminator::TooLarge {
                emit(line, RawRecord::Rejected(RecordRejection::record_too_large()))?;
                buffer.consume_bytes(row.end_offset);
                buffer.skip_line();
                continue;
            }
            if terminator != RowTerminator::LineBreak {
                buffer.check_error()?;
            }
            let bytes = buffer.consume_bytes(row.end_offset);
            if terminator == RowTerminator::Truncated {
                emit(line, RawRecord::Rejected(RecordRejection::truncated()))?;
            } else if !row.is_blank_from(0, bytes) {
                let is_truncated =
                    terminator == RowTerminator::EndOfInput && row.len() < expected_cell_count;
                let record = if is_truncated {
                    Err(RecordRejection::truncated())
                } else {
                    self.parse_row(&row, bytes)
                };
                emit(line, record.unwrap_or_else(RawRecord::Rejected))?;
                expected_cell_count = row.len().min(self.layout.column_count);
            }
            // Classic Mac OS ends lines with a carriage return alone.
            buffer.line += u64::from(bytes.ends_with(b"\r"));
        }
        Ok(buffer.check_error()?)
    }

    fn parse_row<'a>(
        &self,
        row: &DelimitedRow,
        bytes: &'a [u8],
    ) -> Result<RawRecord<'a>, RecordRejection> {
        let (cell_count, column_count) = (row.len(), self.layout.column_count);
        if !row.is_blank_from(column_count, bytes) {
            let detail = format!(
                "the row has {cell_count} cells where the table has {column_count}; put quotes around a cell \
                 that contains {:?}",
                char::from(self.separator)
            );
            return Err(RecordRejection::new("too_many_cells", detail));
        }
        let text = decode::as_utf8(bytes).ok_or_else(RecordRejection::not_utf8)?;
        Ok(self.layout.build_record(|index| row.get_cell(index, text)))
    }
}
