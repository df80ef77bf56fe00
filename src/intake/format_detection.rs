//! Detects the format from the first bytes and dispatches to that format's reader.

use super::decode::{self, ByteLimit, InputStream};
use super::error::{ReadError, ReadErrorKind, RecordRejection};
use super::read_buffer::ReadBuffer;
use super::record_value::RecordValue;
use super::table::delimited::{self, DetectedTextFormat};
use super::{EXPORT_MAGIC, ReadOptions, feed, json};

/// Input with more leading whitespace than this goes to the JSON reader, which skips whitespace
/// without buffering it.
const MAX_LEADING_WHITESPACE_BYTES: usize = 1 << 20;

/// The type of record that an input is expected to contain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RecordType {
    Tweets,
    Articles,
}

/// One record as produced by a format reader, before interpretation.
pub(super) enum RawRecord<'a> {
    /// The known fields, and the source JSON if the record was JSON.
    Fields(RecordValue<'a>, Option<&'a str>),
    Skipped(&'static str),
    Rejected(RecordRejection),
}

/// The reason that reading ended early.
pub(super) enum ReadAbort {
    /// The sink returned `Break`.
    Cancelled,
    Failed(ReadError),
}

impl From<ReadError> for ReadAbort {
    fn from(error: ReadError) -> Self {
        Self::Failed(error)
    }
}

pub(super) type ReadResult = Result<(), ReadAbort>;

/// Callback that receives each record and the number of the line on which it starts.
pub(super) type RawRecordSink<'a> = &'a mut dyn FnMut(u64, RawRecord<'_>) -> ReadResult;

/// State shared by all format readers during one pass over an upload.
#[derive(Clone, Copy)]
pub(super) struct FormatReader<'a> {
    pub record_type: RecordType,
    pub options: &'a ReadOptions,
    pub byte_limit: &'a ByteLimit,
    /// The JavaScript variables to read from the scripts of a Twitter archive.
    pub variables: &'a [&'a str],
}

impl FormatReader<'_> {
    /// Reads decompressed text in any format.
    pub fn read_text(self, input: InputStream<'_>, emit: RawRecordSink<'_>) -> ReadResult {
        let text = decode::decode_text(
            self.byte_limit.limit_reader(input),
            self.options.charset.as_deref(),
        )?;
        let mut buffer = ReadBuffer::new(text);
        reject_unsupported_format(&mut buffer)?;
        let mut next_non_whitespace = |start| {
            let index = buffer.find_byte(start, MAX_LEADING_WHITESPACE_BYTES, |bytes| {
                bytes.iter().position(|&byte| byte != 0 && !byte.is_ascii_whitespace())
            })?;
            Some((buffer.as_bytes()[index], index + 1))
        };
        let is_json = match next_non_whitespace(0) {
            None | Some((b'{', _)) => true,
            // A table's title row may also start with a bracket.
            Some((b'[', next_index)) => next_non_whitespace(next_index)
                .is_none_or(|(byte, _)| b"{[]\"0123456789".contains(&byte)),
            Some((b'<', _)) if self.record_type == RecordType::Articles => {
                return feed::read_feed(buffer, self.options, emit);
            }
            _ => json::starts_with_script(&mut buffer),
        };
        if !is_json
            && let DetectedTextFormat::Table(table) = delimited::detect_table(self, &mut buffer)?
        {
            return table.read_rows(buffer, emit);
        }
        json::read_json(self, buffer, emit)
    }
}

/// Returns a specific error for common unsupported formats and encodings.
fn reject_unsupported_format(buffer: &mut ReadBuffer) -> Result<(), ReadError> {
    const UNSUPPORTED_SIGNATURES: [(&[u8], &str); 7] = [
        (b"\xd0\xcf\x11\xe0", "an .xls or password-protected workbook"),
        (b"PAR1", "Parquet"),
        (b"\xfd7zXZ", "xz"),
        (b"7z\xbc\xaf", "7z"),
        (b"Rar!\x1a", "RAR"),
        (b"%PDF-", "PDF"),
        (b"SQLite format 3", "an SQLite database"),
    ];
    if let Some((_, name)) =
        UNSUPPORTED_SIGNATURES.iter().find(|(magic, _)| buffer.starts_with(magic))
    {
        return Err(ReadError::unsupported(name));
    }
    if buffer.starts_with(EXPORT_MAGIC) {
        let message = "this is a Tidings export: restore it on its own with `tidings import FILE`";
        return Err(ReadError::new(ReadErrorKind::Unsupported, "export_file", message));
    }
    buffer.peek_byte(3);
    match buffer.as_bytes() {
        // Wide characters without a byte-order mark.
        [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..] | [0, 0, 1..=255, 0, ..] => {
            Err(ReadError::not_utf8())
        }
        bytes if bytes.get(257..262) == Some(b"ustar") && bytes[99] == 0 => {
            Err(ReadError::unsupported("a tar file (unpack it first)"))
        }
        _ => Ok(()),
    }
}
