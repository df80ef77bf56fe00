//! Parses tweets and articles from byte streams.
//!
//! Bytes are decompressed and decoded (`decode`), split into records by format
//! (`format_detection`), and reduced to the fields with a known name (`field`, `record_value`).
//! `tweets` and `articles` interpret those fields, so JSON objects and spreadsheet rows share one
//! code path. `docs/formats.md` is the user documentation.

mod archive;
mod articles;
mod decode;
mod error;
mod feed;
mod field;
mod format_detection;
mod html;
mod json;
mod options;
mod python;
mod read_buffer;
mod record_value;
mod table;
mod time;
mod tweets;
mod upload;

use std::io::Read;
use std::ops::ControlFlow;

pub use archive::{NON_DATA_FILE_CODES, is_non_data_file};
pub use decode::{decompress, is_compressed, parse_charset};
pub use error::{ReadError, ReadErrorKind, RecordRejection};
pub use options::{ColumnMapping, DateOrder, ReadOptions};
pub use time::parse_time;
pub use tweets::{derive_key, read_jetstream_event};

use crate::model::{Article, InputRecord, Tweet};

/// Maximum size of a JSON object, API page or table row, in bytes.
pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// Maximum length of a tweet's text or an article's title, in bytes.
pub const MAX_TEXT_BYTES: usize = 128 << 10;
/// Maximum length of an id, author name or URL, in bytes.
pub const MAX_NAME_BYTES: usize = 2_000;
/// Maximum number of values in a JSON record.
pub const MAX_VALUES: usize = 1_000_000;
/// Maximum nesting depth of objects and arrays in a JSON record.
pub const MAX_NESTING_DEPTH: usize = 64;

/// Prefix of a file written by `tidings export`. Such input fails with the code `export_file`.
pub const EXPORT_MAGIC: &[u8] = br#"{"tidings_export":"#;

/// Streams each record of `input` to `sink` until the input ends or `sink` returns `Break`.
/// Compression and format are detected from the content.
///
/// # Errors
/// An invalid record is not an error: `sink` receives it as rejected. An error means that reading
/// could not continue; the records already passed to `sink` remain valid.
pub fn read_tweets(
    input: impl Read,
    options: &ReadOptions,
    sink: &mut dyn FnMut(InputRecord<Tweet>) -> ControlFlow<()>,
) -> Result<(), ReadError> {
    upload::read_upload::<tweets::TweetInterpreter>(Box::new(input), options, sink)
}

/// Streams each article of `input` to `sink`, with the same semantics as [`read_tweets`].
pub fn read_articles(
    input: impl Read,
    options: &ReadOptions,
    sink: &mut dyn FnMut(InputRecord<Article>) -> ControlFlow<()>,
) -> Result<(), ReadError> {
    upload::read_upload::<articles::ArticleInterpreter>(Box::new(input), options, sink)
}
