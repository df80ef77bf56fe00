//! Splits a JSON stream into records, and resynchronizes after a malformed record.

use super::scan::{JsonScanOutcome, JsonScanner, has_text_field};
use crate::intake::error::{ReadError, RecordRejection, quote_value};
use crate::intake::read_buffer::ReadBuffer;
use crate::intake::{MAX_NESTING_DEPTH, MAX_RECORD_BYTES};

/// Length of the record prefix that is quoted in messages or searched for the first field name.
const PREVIEW_BYTES: usize = 100;

pub(super) enum JsonChunk<'a> {
    Object(&'a [u8]),
    /// The first object of the input, which may be the only one.
    FirstObject(Vec<u8>),
    /// The variable that a Twitter archive script assigns, such as `tweets` or `like`.
    Variable(String),
    Malformed(RecordRejection),
}

/// The result of scanning one object.
enum ScannedObject {
    /// A complete object, with its length in bytes.
    Object(usize),
    /// An envelope. The buffer is now positioned inside its record array.
    Envelope,
    Malformed(RecordRejection),
}

#[derive(Clone, Copy, PartialEq)]
enum JsonArrayKind {
    Bare,
    InEnvelope,
}

pub(super) struct JsonSplitter<'a> {
    buffer: ReadBuffer<'a>,
    /// The keys of envelope arrays that contain records.
    envelope_keys: &'a [&'a str],
    open_arrays: Vec<JsonArrayKind>,
    /// The indentation of the line on which the last record started.
    indent: usize,
    /// The first object's bytes up to its first colon. Later objects probably share this prefix.
    first_object_prefix: Vec<u8>,
    is_first: bool,
    /// The buffer starts with a record that was reported as malformed.
    in_malformed_record: bool,
    /// The line on which the last unparsable object ended.
    invalid_line: u64,
}

impl<'a> JsonSplitter<'a> {
    pub fn new(buffer: ReadBuffer<'a>, envelope_keys: &'a [&'a str]) -> Self {
        Self {
            buffer,
            envelope_keys,
            open_arrays: Vec::new(),
            indent: 0,
            first_object_prefix: Vec::new(),
            is_first: true,
            in_malformed_record: false,
            invalid_line: 0,
        }
    }

    /// Returns the next chunk and its line number.
    pub fn next_chunk(&mut self) -> Result<Option<(u64, JsonChunk<'_>)>, ReadError> {
        if std::mem::take(&mut self.in_malformed_record) {
            self.skip_malformed_record(true);
        }
        while let Some(byte) = self.skip_separators() {
            let line = self.buffer.line;
            let chunk = match byte {
                b'{' => match self.scan_object(JsonScanner::new_for_object())? {
                    ScannedObject::Envelope => continue,
                    ScannedObject::Object(length) => {
                        if self.first_object_prefix.is_empty() {
                            self.first_object_prefix = self.get_object_prefix();
                        }
                        match self.is_first && self.open_arrays.is_empty() {
                            true => {
                                JsonChunk::FirstObject(self.buffer.consume_bytes(length).to_vec())
                            }
                            false => JsonChunk::Object(self.buffer.consume_bytes(length)),
                        }
                    }
                    ScannedObject::Malformed(rejection) => JsonChunk::Malformed(rejection),
                },
                b'[' if self.open_arrays.len() >= MAX_NESTING_DEPTH => {
                    self.in_malformed_record = true;
                    self.open_arrays.clear();
                    JsonChunk::Malformed(build_too_deep_rejection())
                }
                // A collector's log line, such as `[INFO] connected`, does not open an array.
                b'[' if !self
                    .buffer
                    .peek_byte(1)
                    .is_some_and(|next_byte| next_byte.is_ascii_uppercase()) =>
                {
                    self.buffer.consume_bytes(1);
                    self.open_arrays.push(JsonArrayKind::Bare);
                    continue;
                }
                b']' => match self.close_array()? {
                    Some(rejection) => JsonChunk::Malformed(rejection),
                    None => continue,
                },
                _ => match self.handle_unexpected_text()? {
                    Some(chunk) => chunk,
                    None => continue,
                },
            };
            self.is_first = false;
            return Ok(Some((line, chunk)));
        }
        self.buffer.check_error()?;
        if self.open_arrays.is_empty() { Ok(None) } else { Err(self.build_truncation_error()) }
    }

    /// Records that the last object failed to parse. It may have closed early, leaving trailing
    /// text.
    pub fn mark_invalid(&mut self) {
        self.invalid_line = self.buffer.line;
    }

    /// Returns `true` if only separators remain. Blocks until more input or the end arrives.
    pub fn is_at_end(&mut self) -> bool {
        self.skip_separators().is_none()
    }

    fn build_truncation_error(&self) -> ReadError {
        ReadError::truncated().with_line(self.buffer.line)
    }

    /// Skips whitespace and record separators, and returns the next byte without consuming it.
    fn skip_separators(&mut self) -> Option<u8> {
        let mut at_line_start = false;
        loop {
            match self.buffer.peek_byte(0)? {
                b'\n' => (at_line_start, self.indent) = (true, 0),
                b' ' | b'\t' => self.indent += usize::from(at_line_start),
                b'\r' | b',' | b';' | 0 | 0x1a | 0x1e => {}
                // Concatenated files retain their byte-order marks.
                0xef if self.buffer.starts_with("\u{feff}".as_bytes()) => {
                    self.buffer.consume_bytes(2);
                }
                byte => return Some(byte),
            }
            self.buffer.consume_bytes(1);
        }
    }

    fn scan_object(&mut self, mut scanner: JsonScanner) -> Result<ScannedObject, ReadError> {
        let rejection = loop {
            let outcome = scanner.scan_bytes(self.buffer.as_bytes(), self.envelope_keys);
            let array_offset = match outcome {
                // An array too large for an API page has no `includes`, so it can be streamed.
                _ if scanner.is_too_large() => match scanner.data_list_offset {
                    Some(start) => start,
                    None => break RecordRejection::record_too_large(),
                },
                Some(JsonScanOutcome::Closed) => return Ok(ScannedObject::Object(scanner.length)),
                Some(JsonScanOutcome::Envelope) => scanner.length,
                Some(JsonScanOutcome::Malformed) => break self.build_unclosed_rejection(),
                Some(JsonScanOutcome::TooDeep) => break build_too_deep_rejection(),
                None if self.buffer.fill_buffer() => continue,
                None => {
                    return self
                        .handle_eof_in_object(scanner.in_string)
                        .map(ScannedObject::Malformed);
                }
            };
            if self.open_arrays.len() >= MAX_NESTING_DEPTH {
                break build_too_deep_rejection();
            }
            self.buffer.consume_bytes(array_offset);
            self.open_arrays.push(JsonArrayKind::InEnvelope);
            return Ok(ScannedObject::Envelope);
        };
        self.in_malformed_record = true;
        Ok(ScannedObject::Malformed(rejection))
    }

    /// Consumes a `]` and the rest of its envelope. Returns a rejection if the envelope is invalid.
    fn close_array(&mut self) -> Result<Option<RecordRejection>, ReadError> {
        self.buffer.consume_bytes(1);
        if self.open_arrays.pop() != Some(JsonArrayKind::InEnvelope) {
            return Ok(None);
        }
        Ok(match self.scan_object(JsonScanner::new_for_envelope_suffix())? {
            ScannedObject::Object(length) => has_text_field(self.buffer.consume_bytes(length))
                .then(|| {
                    let detail =
                        "the object has both a list of records and `text`; rename the list";
                    RecordRejection::new("invalid_envelope", detail)
                }),
            ScannedObject::Envelope => None,
            ScannedObject::Malformed(rejection) => Some(rejection),
        })
    }

    /// Handles the end of the input inside an object: either the input is truncated, or the object
    /// is unclosed and the scan included the following records.
    fn handle_eof_in_object(&mut self, in_string: bool) -> Result<RecordRejection, ReadError> {
        let (line, unclosed_rejection, was_in_array) =
            (self.buffer.line, self.build_unclosed_rejection(), !self.open_arrays.is_empty());
        if self.skip_malformed_record(in_string) || (was_in_array && self.open_arrays.is_empty()) {
            return Ok(unclosed_rejection);
        }
        self.buffer.line = line;
        self.buffer.check_error()?;
        if was_in_array {
            Err(self.build_truncation_error())
        } else {
            Ok(RecordRejection::truncated())
        }
    }

    fn get_object_prefix(&self) -> Vec<u8> {
        let head = self.buffer.as_bytes().iter().take(PREVIEW_BYTES);
        head.copied().take_while(|&byte| byte != b':').collect()
    }

    fn build_unclosed_rejection(&self) -> RecordRejection {
        let detail =
            format!("not valid JSON: unbalanced quotes or brackets in {}", self.format_preview());
        RecordRejection::new("invalid_json", detail)
    }

    fn format_preview(&self) -> String {
        let line =
            self.buffer.as_bytes().iter().take(PREVIEW_BYTES).take_while(|&&byte| byte != b'\n');
        quote_value(String::from_utf8_lossy(&line.copied().collect::<Vec<_>>()).trim_end())
    }

    /// Handles text that does not start an object or array.
    fn handle_unexpected_text(&mut self) -> Result<Option<JsonChunk<'static>>, ReadError> {
        let buffer = &mut self.buffer;
        if ["//", "#", "```"]
            .iter()
            .any(|comment_prefix| buffer.starts_with(comment_prefix.as_bytes()))
        {
            buffer.skip_line();
            return Ok(None);
        }
        if starts_with_script(buffer)
            && let Some(equals_index) =
                buffer.find_byte(0, PREVIEW_BYTES, |b| memchr::memchr(b'=', b))
        {
            let path = String::from_utf8_lossy(buffer.consume_bytes(equals_index + 1));
            let name = path.rsplit('.').nth(1).unwrap_or_default();
            return Ok(Some(JsonChunk::Variable(name.to_owned())));
        }
        if buffer.line == self.invalid_line {
            self.skip_malformed_record(true);
            return Ok(None);
        }
        buffer.find_byte(0, PREVIEW_BYTES, |bytes| memchr::memchr(b'\n', bytes));
        let detail = format!("expected a JSON object, not {}", self.format_preview());
        if !self.open_arrays.is_empty() && self.skip_array_item() {
            return Ok(Some(JsonChunk::Malformed(RecordRejection::new("not_an_object", detail))));
        }
        self.in_malformed_record = true;
        Ok(Some(JsonChunk::Malformed(RecordRejection::new("invalid_json", detail))))
    }

    /// Skips a string, number or word that is a complete array item. Returns `false` if there is
    /// none.
    fn skip_array_item(&mut self) -> bool {
        let (mut index, mut in_string) = (0, false);
        while let Some(byte) = self.buffer.peek_byte(index).filter(|_| index < MAX_RECORD_BYTES) {
            match byte {
                b'"' => in_string = !in_string,
                b'\\' if in_string => index += 1,
                b',' | b']' | b'\n' if !in_string => {
                    self.buffer.consume_bytes(index);
                    return true;
                }
                b'\n' => break,
                b'{' | b':' | b'\\' if !in_string => break,
                _ => {}
            }
            index += 1;
        }
        false
    }

    /// Skips from a malformed record to the next record: a line with no greater indentation, an
    /// object concatenated without a comma, or an array item with the same prefix. Returns `false`
    /// if the input ends first; then, if `may_close_arrays` is set, trailing brackets close the
    /// open arrays.
    fn skip_malformed_record(&mut self, may_close_arrays: bool) -> bool {
        let prefixes = [self.get_object_prefix(), self.first_object_prefix.clone()];
        let has_known_prefix = |buffer: &mut ReadBuffer| {
            prefixes.iter().any(|prefix| !prefix.is_empty() && buffer.starts_with(prefix))
        };
        let mut indent = None;
        let mut previous_bytes = [0; 2];
        self.buffer.consume_bytes(self.buffer.as_bytes().len().min(1));
        while let Some(byte) = self.buffer.peek_byte(0) {
            match byte {
                b'\n' => indent = Some(0),
                b' ' | b'\t' | b'\r' => indent = indent.map(|indent| indent + 1),
                _ => {
                    let starts_line = indent.take().is_some_and(|indent| indent <= self.indent);
                    let starts_record = match (previous_bytes, byte) {
                        (_, b'}') => false,
                        _ if starts_line => true,
                        ([_, b'}'], b'{') => self.buffer.starts_with(b"{\""),
                        ([b'}', b','], b'{') => {
                            !self.open_arrays.is_empty() && has_known_prefix(&mut self.buffer)
                        }
                        ([_, b':' | b',' | b'['], _) => false,
                        (_, b'{') => has_known_prefix(&mut self.buffer),
                        _ => false,
                    };
                    if starts_record {
                        return true;
                    }
                    previous_bytes = [previous_bytes[1], byte];
                }
            }
            self.buffer.consume_bytes(1);
        }
        let closing_bytes: &[u8] =
            if self.open_arrays == [JsonArrayKind::Bare] { b"}]" } else { b"]}" };
        if may_close_arrays && previous_bytes == closing_bytes {
            self.open_arrays.clear();
        }
        false
    }
}

/// Returns `true` if `buffer` starts with an assignment such as `window.YTD.tweets.part0 =`.
pub(in crate::intake) fn starts_with_script(buffer: &mut ReadBuffer) -> bool {
    buffer.starts_with(b"window.") || buffer.starts_with(b"Grailbird.")
}

fn build_too_deep_rejection() -> RecordRejection {
    RecordRejection::new(
        "too_deep",
        format!("the record nests deeper than the limit of {MAX_NESTING_DEPTH}"),
    )
}
