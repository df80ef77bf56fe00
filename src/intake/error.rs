//! Error types for a whole input and for a single record.

use std::fmt::Display;
use std::io;

use super::table::MAX_COLUMNS;
use super::{MAX_RECORD_BYTES, MAX_VALUES};
use crate::model::RecordContent;

/// An error that stopped reading before the end of the input.
#[derive(Debug, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct ReadError {
    kind: ReadErrorKind,
    code: &'static str,
    line: Option<u64>,
    message: String,
}

/// The categories of [`ReadError`] that callers handle differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadErrorKind {
    /// The input exceeds a size limit.
    TooLarge,
    /// The encoding or the format is not supported.
    Unsupported,
    /// The format is supported, but the input is corrupt or requires an option.
    BadInput,
    /// The input is truncated. Its complete records were read.
    Truncated,
    /// An I/O operation on the source or on a temporary file failed.
    Io,
}

impl ReadError {
    /// The error's category.
    pub fn kind(&self) -> ReadErrorKind {
        self.kind
    }

    /// The stable error code, in snake case.
    pub fn code(&self) -> &'static str {
        self.code
    }

    /// The 1-based line number at which reading stopped or the problem was detected.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    pub(super) fn new(kind: ReadErrorKind, code: &'static str, message: impl Into<String>) -> Self {
        Self { kind, code, line: None, message: message.into() }
    }

    pub(super) fn with_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    pub(super) fn too_large(description: &str, max_bytes: u64) -> Self {
        let message =
            format!("{description} is larger than the limit of {max_bytes} bytes; split it");
        Self::new(ReadErrorKind::TooLarge, "too_large", message)
    }

    pub(super) fn unsupported(description: &str) -> Self {
        let message = format!(
            "cannot read {description}; send JSON, JSON Lines, CSV or xlsx, or RSS or Atom for news, \
             plain or as gzip, zstd, bzip2 or zip"
        );
        Self::new(ReadErrorKind::Unsupported, "unsupported_format", message)
    }

    pub(super) fn not_utf8() -> Self {
        Self::new(ReadErrorKind::Unsupported, "unsupported_encoding", NOT_UTF8_MESSAGE)
    }

    pub(super) fn corrupt_input(description: &str, cause: impl Display) -> Self {
        Self::new(
            ReadErrorKind::BadInput,
            "damaged_input",
            format!("{description} is corrupt: {cause}"),
        )
    }

    pub(super) fn truncated() -> Self {
        let message = "the input is truncated; the complete records before this point were read, and \
                       the complete input can safely be sent again";
        Self::new(ReadErrorKind::Truncated, "cut_off", message)
    }

    pub(super) fn from_io(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::truncated(),
            _ => Self::new(ReadErrorKind::Io, "read_failed", format!("reading failed: {error}")),
        }
    }

    /// Extracts a `ReadError` that a decompressor propagated inside `error`. Any other error is
    /// attributed to the decompressor.
    pub(super) fn from_stream(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::truncated(),
            _ => Self::corrupt_input("the compressed data", error),
        })
    }
}

const NOT_UTF8_MESSAGE: &str = "the text is not UTF-8; save it as UTF-8, or name its encoding with \
                        `charset`, such as windows-1252 or utf-16le";

/// The reason that one record or value could not be parsed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct RecordRejection {
    /// The stable rejection code, in snake case.
    pub code: &'static str,
    /// The human-readable description.
    pub detail: String,
}

impl RecordRejection {
    pub(super) fn new(code: &'static str, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into() }
    }

    pub(super) fn not_utf8() -> Self {
        Self::new("unsupported_encoding", NOT_UTF8_MESSAGE)
    }

    pub(super) fn truncated() -> Self {
        Self::new("cut_off", "the input ends in the middle of this record")
    }

    pub(super) fn record_too_large() -> Self {
        let limits =
            format!("{MAX_RECORD_BYTES} bytes, {MAX_VALUES} values and {MAX_COLUMNS} columns");
        Self::new("record_too_large", format!("the record exceeds one of the limits of {limits}"))
    }

    /// Returns a rejection that names `field` if `value` is longer than `max_bytes`.
    pub(super) fn check_length(field: &str, value: &str, max_bytes: usize) -> Result<(), Self> {
        if value.len() <= max_bytes {
            return Ok(());
        }
        let detail = format!("`{field}` has {} bytes, over the limit of {max_bytes}", value.len());
        Err(Self::new("value_too_long", detail))
    }
}

impl<T> From<RecordRejection> for RecordContent<T> {
    fn from(RecordRejection { code, detail }: RecordRejection) -> Self {
        RecordContent::Rejected { code, detail }
    }
}

/// Quotes `value` for an error message, truncated to 60 characters.
pub(super) fn quote_value(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &value[..end]),
        None => format!("{value:?}"),
    }
}

/// Formats up to 100 column or field `names` as a quoted list for an error message.
pub(super) fn format_names<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names: Vec<_> =
        names.into_iter().take(100).map(|name| quote_value(name.as_ref())).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
