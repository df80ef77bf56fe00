//! Decompresses input bytes and decodes them to UTF-8.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Cursor, Read, Write};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::{ReadError, ReadErrorKind, quote_value};
use super::{ReadOptions, archive};

pub(super) type InputStream<'a> = Box<dyn Read + 'a>;

/// Two layers, because a compressed file may be compressed again for transport.
const MAX_COMPRESSION_LAYERS: usize = 2;
const BUFFER_BYTES: usize = 64 << 10;

enum Compression {
    Gzip,
    Zlib,
    Zstd,
    Bzip2,
}

impl Compression {
    fn from_magic(magic: &[u8]) -> Option<Self> {
        match magic {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x78, 0x01 | 0x9c | 0xda, ..] => Some(Self::Zlib),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            _ => None,
        }
    }
}

/// Returns `true` if `prefix` starts a compressed stream or a zip file, which may expand greatly.
pub fn is_compressed(prefix: &[u8]) -> bool {
    Compression::from_magic(prefix).is_some() || prefix.starts_with(archive::ZIP_MAGIC)
}

/// Decompresses gzip, zlib, zstd or bzip2, detected from the content. Other input is unchanged.
pub fn decompress<'a>(input: impl Read + 'a) -> io::Result<Box<dyn BufRead + 'a>> {
    Ok(Box::new(buffer_input(decompress_with_limit(Box::new(input), u64::MAX)?)))
}

/// Like [`decompress`], reading at most `max_bytes` of each compressed layer.
pub(super) fn decompress_with_limit(
    mut input: InputStream<'_>,
    max_bytes: u64,
) -> io::Result<InputStream<'_>> {
    for _ in 0..MAX_COMPRESSION_LAYERS {
        let (magic, stream) = peek_magic(input)?;
        let limit_stream =
            |stream| buffer_input(Read::take(stream, max_bytes.saturating_add(1 << 20)));
        input = match Compression::from_magic(&magic) {
            Some(Compression::Gzip) => {
                Box::new(flate2::bufread::MultiGzDecoder::new(limit_stream(stream)))
            }
            Some(Compression::Zlib) => {
                Box::new(flate2::bufread::ZlibDecoder::new(limit_stream(stream)))
            }
            Some(Compression::Zstd) => Box::new(zstd::Decoder::with_buffer(limit_stream(stream))?),
            Some(Compression::Bzip2) => {
                Box::new(bzip2::bufread::MultiBzDecoder::new(limit_stream(stream)))
            }
            None => return Ok(stream),
        };
    }
    Ok(input)
}

fn buffer_input<R: Read>(input: R) -> BufReader<R> {
    BufReader::with_capacity(BUFFER_BYTES, input)
}

/// Returns the first four bytes of `input`, and a stream that still includes them.
pub(super) fn peek_magic(mut input: InputStream<'_>) -> io::Result<(Vec<u8>, InputStream<'_>)> {
    let mut magic = Vec::with_capacity(4);
    input.by_ref().take(4).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(input))))
}

/// Returns the `charset` parameter of a `Content-Type` header.
pub fn parse_charset(content_type: &str) -> Option<String> {
    let mut parameters = content_type.split(';').filter_map(|part| part.split_once('='));
    let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Some(label.trim().trim_matches('"').to_owned())
}

/// Decodes `input` by its byte-order mark, or else by `charset`. UTF-8 is not validated here, so
/// an invalid byte rejects only its record and is never silently replaced.
pub(super) fn decode_text<'a>(
    input: InputStream<'a>,
    charset: Option<&str>,
) -> Result<InputStream<'a>, ReadError> {
    let declared_encoding = charset.map(find_encoding).transpose()?;
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(declared_encoding.filter(|&encoding| encoding != UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .utf8_passthru(true)
        .build(input);
    Ok(Box::new(decoder))
}

fn find_encoding(label: &str) -> Result<&'static Encoding, ReadError> {
    let normalized_label = label.to_lowercase().replace("latin-", "latin");
    Encoding::for_label_no_replacement(normalized_label.as_bytes()).ok_or_else(|| {
        let label = quote_value(label);
        let message =
            format!("`charset` {label} is not a known encoding; use a label such as windows-1252");
        ReadError::new(ReadErrorKind::Unsupported, "unsupported_encoding", message)
    })
}

/// Validates `bytes` as UTF-8 with SIMD instructions, which the standard library does not use.
pub(super) fn as_utf8(bytes: &[u8]) -> Option<&str> {
    match UTF_8.decode_without_bom_handling_and_without_replacement(bytes)? {
        Cow::Borrowed(text) => Some(text),
        Cow::Owned(_) => None,
    }
}

/// Tags the I/O errors of a source or file, to distinguish them from decompressor errors.
pub(super) struct IoErrorTagger<T>(pub T);

impl<R: Read> Read for IoErrorTagger<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map_err(tag_io_error),
            }
        }
    }
}

impl<W: Write> Write for IoErrorTagger<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(tag_io_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(tag_io_error)
    }
}

fn tag_io_error(error: io::Error) -> io::Error {
    io::Error::other(ReadError::from_io(error))
}

/// A limit on the number of bytes read, shared by all files of an upload.
pub(super) struct ByteLimit {
    description: &'static str,
    max_bytes: u64,
    remaining_bytes: Cell<u64>,
}

impl ByteLimit {
    pub fn new(description: &'static str, max_bytes: u64) -> Self {
        Self { description, max_bytes, remaining_bytes: Cell::new(max_bytes) }
    }

    pub fn from_options(options: &ReadOptions) -> Self {
        Self::new("the decompressed input", options.max_bytes)
    }

    /// Wraps `input` so that its bytes count against the limit. A read beyond the limit fails.
    pub fn limit_reader<'a>(&'a self, input: impl Read + 'a) -> InputStream<'a> {
        Box::new(ByteLimitedReader { input, byte_limit: self })
    }
}

struct ByteLimitedReader<'a, R> {
    input: R,
    byte_limit: &'a ByteLimit,
}

impl<R: Read> Read for ByteLimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let ByteLimit { description, max_bytes, remaining_bytes } = self.byte_limit;
        let byte_count = self.input.read(buffer)?;
        let Some(new_remaining_bytes) = remaining_bytes.get().checked_sub(byte_count as u64) else {
            return Err(io::Error::other(ReadError::too_large(description, *max_bytes)));
        };
        remaining_bytes.set(new_remaining_bytes);
        Ok(byte_count)
    }
}
