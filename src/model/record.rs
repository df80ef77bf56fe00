//! Parsed records of an upload.

use super::Notice;

/// One parsed record of an upload, with its position in the input.
#[derive(Clone, Debug, PartialEq)]
pub struct InputRecord<T> {
    /// The line, or spreadsheet row, on which the record starts, counted from 1.
    pub line: u64,
    /// The result of parsing the record.
    pub content: RecordContent<T>,
}

/// The result of parsing a record. `T` is a tweet or an article.
#[derive(Clone, Debug, PartialEq)]
pub enum RecordContent<T> {
    /// A valid tweet or article.
    Item(T),
    /// A notice that a post or an account was removed, or the reversal of such a notice.
    Deletion(Notice),
    /// A valid record that is intentionally ignored, with a reason code such as `stream_notice`.
    Skipped(&'static str),
    /// An invalid record.
    Rejected {
        /// A stable, machine-readable error code.
        code: &'static str,
        /// A message that names the field and the value.
        detail: String,
    },
}
