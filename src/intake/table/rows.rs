//! Splits delimited text into rows and cells.
//!
//! With the `csv` crate, an unmatched opening quote, common in tab-separated tweets, silently
//! merges the following rows into one cell, and a truncated row is indistinguishable from a
//! complete one. Here a quote starts a quoted cell only if the cell also has a valid closing quote.

use std::borrow::Cow;
use std::ops::Range;

use super::MAX_COLUMNS;
use crate::intake::MAX_RECORD_BYTES;
use crate::intake::read_buffer::ReadBuffer;

/// The condition that ended a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RowTerminator {
    LineBreak,
    EndOfInput,
    /// The input ended inside a quoted cell.
    Truncated,
    TooLarge,
}

/// The byte ranges of one row's cells. The allocation is reused for each row.
#[derive(Default)]
pub(super) struct DelimitedRow {
    cells: Vec<CellSpan>,
    /// The byte offset of the next row in the buffer.
    pub end_offset: usize,
}

struct CellSpan {
    range: Range<usize>,
    is_quoted: bool,
}

enum QuoteMatch {
    /// The offsets of the closing quote and of the separator or line break after it.
    Closed(usize, usize),
    Unquoted,
    Truncated,
}

impl DelimitedRow {
    /// Splits the row at offset `start` of `buffer` into cells, without consuming it.
    pub fn split_cells(
        &mut self,
        buffer: &mut ReadBuffer,
        start: usize,
        separator: u8,
    ) -> RowTerminator {
        let max_offset = start + MAX_RECORD_BYTES;
        self.cells.clear();
        self.end_offset = start;
        loop {
            let mut cell_start = self.end_offset;
            while cell_start < max_offset && buffer.peek_byte(cell_start) == Some(b' ') {
                cell_start += 1;
            }
            let quote_match = match buffer.peek_byte(cell_start) {
                Some(b'"') => self.find_closing_quote(buffer, cell_start, separator, max_offset),
                _ => QuoteMatch::Unquoted,
            };
            let (cell, delimiter_offset) = match quote_match {
                QuoteMatch::Closed(quote_offset, delimiter_offset) => (
                    CellSpan { range: cell_start + 1..quote_offset, is_quoted: true },
                    delimiter_offset,
                ),
                QuoteMatch::Unquoted => {
                    let find_delimiter =
                        |bytes: &[u8]| memchr::memchr3(separator, b'\n', b'\r', bytes);
                    let delimiter_offset = buffer
                        .find_byte(cell_start, max_offset, find_delimiter)
                        .unwrap_or(buffer.as_bytes().len());
                    (
                        CellSpan { range: cell_start..delimiter_offset, is_quoted: false },
                        delimiter_offset,
                    )
                }
                QuoteMatch::Truncated => {
                    self.end_offset = buffer.as_bytes().len();
                    return RowTerminator::Truncated;
                }
            };
            if delimiter_offset > max_offset || self.cells.len() == MAX_COLUMNS {
                return RowTerminator::TooLarge;
            }
            self.cells.push(cell);
            let Some(byte) = buffer.peek_byte(delimiter_offset) else {
                self.end_offset = delimiter_offset;
                return RowTerminator::EndOfInput;
            };
            self.end_offset = delimiter_offset + 1;
            if byte != separator {
                self.end_offset +=
                    usize::from(byte == b'\r' && buffer.peek_byte(self.end_offset) == Some(b'\n'));
                return RowTerminator::LineBreak;
            }
        }
    }

    fn find_closing_quote(
        &self,
        buffer: &mut ReadBuffer,
        open_offset: usize,
        separator: u8,
        max_offset: usize,
    ) -> QuoteMatch {
        let mut search_start = open_offset + 1;
        while let Some(quote_offset) =
            buffer.find_byte(search_start, max_offset, |bytes| memchr::memchr(b'"', bytes))
        {
            if buffer.peek_byte(quote_offset + 1) == Some(b'"') {
                search_start = quote_offset + 2;
                continue;
            }
            let delimiter_offset =
                (quote_offset + 1..max_offset).find(|&index| buffer.peek_byte(index) != Some(b' '));
            let delimiter_offset = delimiter_offset.unwrap_or(quote_offset + 1);
            let is_closing_quote = buffer
                .peek_byte(delimiter_offset)
                .is_none_or(|b| [separator, b'\n', b'\r'].contains(&b));
            return if is_closing_quote {
                QuoteMatch::Closed(quote_offset, delimiter_offset)
            } else {
                QuoteMatch::Unquoted
            };
        }
        // There is no closing quote. The quote is literal text if the next line resembles a row.
        let next_line = buffer.as_bytes()[open_offset..].split(|&byte| byte == b'\n').nth(1);
        let separator_count = memchr::memchr_iter(separator, next_line.unwrap_or_default()).count();
        let is_row = separator_count >= self.cells.len().max(1);
        if is_row || buffer.as_bytes().len() > max_offset {
            QuoteMatch::Unquoted
        } else {
            QuoteMatch::Truncated
        }
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Returns `true` if all cells from `index` onward are blank. `bytes` is the split buffer.
    pub fn is_blank_from(&self, index: usize, bytes: &[u8]) -> bool {
        let mut rest = self.cells.iter().skip(index).flat_map(|cell| &bytes[cell.range.clone()]);
        rest.all(|&byte| byte <= b' ')
    }

    /// Returns the cell at `index`. `text` is the split buffer.
    pub fn get_cell<'a>(&self, index: usize, text: &'a str) -> Cow<'a, str> {
        self.cells
            .get(index)
            .map_or("".into(), |cell| cell.unescape_value(&text[cell.range.clone()]))
    }

    /// Returns all cells, replacing invalid UTF-8.
    pub fn to_strings(&self, bytes: &[u8]) -> Vec<String> {
        let decode_cell = |cell: &CellSpan| {
            cell.unescape_value(&String::from_utf8_lossy(&bytes[cell.range.clone()])).into_owned()
        };
        self.cells.iter().map(decode_cell).collect()
    }
}

impl CellSpan {
    fn unescape_value<'a>(&self, raw: &'a str) -> Cow<'a, str> {
        let raw = raw.trim_matches(|c: char| c.is_whitespace() || c == '\0');
        if self.is_quoted && memchr::memchr2(b'"', b'\r', raw.as_bytes()).is_some() {
            return raw.replace("\"\"", "\"").replace("\r\n", "\n").replace('\r', "\n").into();
        }
        raw.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split_first_row(text: &str) -> (Vec<String>, RowTerminator) {
        let mut buffer = ReadBuffer::new(Box::new(text.as_bytes()));
        let mut row = DelimitedRow::default();
        let terminator = row.split_cells(&mut buffer, 0, b',');
        (row.to_strings(buffer.as_bytes()), terminator)
    }

    #[test]
    fn quoted_cells_may_contain_separators_newlines_and_quotes() {
        let (cells, terminator) = split_first_row("a, \"b,\r\n\"\"c\"\"\" ,\r\nnext");
        assert_eq!(
            (cells, terminator),
            (vec!["a".into(), "b,\n\"c\"".into(), String::new()], RowTerminator::LineBreak)
        );
    }

    #[test]
    fn unmatched_quote_is_literal_text() {
        assert_eq!(split_first_row("1,\"Go\" she said\n2,\"x\"").0, ["1", "\"Go\" she said"]);
        assert_eq!(split_first_row("1,\"Go on\n2,x\n").0, ["1", "\"Go on"]);
    }

    #[test]
    fn unclosed_quote_at_end_of_input_is_truncation() {
        assert_eq!(split_first_row("1,\"two\nlin").1, RowTerminator::Truncated);
    }
}
