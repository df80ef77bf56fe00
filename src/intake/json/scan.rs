//! Finds where a JSON object ends, without parsing it.

use std::ops::Range;

use crate::intake::{MAX_NESTING_DEPTH, MAX_RECORD_BYTES, MAX_VALUES};

/// The outcome of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum JsonScanOutcome {
    Closed,
    /// The object is an envelope, and the scan stopped after the `[` of its record array.
    Envelope,
    /// Invalid syntax: the object is truncated or its quotes are unbalanced.
    Malformed,
    TooDeep,
}

/// An incremental scanner that resumes when more bytes arrive.
#[derive(Default)]
pub(super) struct JsonScanner {
    /// Number of bytes scanned.
    pub length: usize,
    /// Byte offset of the first record of a `data` array, if the object has one.
    pub data_list_offset: Option<usize>,
    comma_count: usize,
    depth: usize,
    /// The object has its own `text` field, so its arrays are not record arrays.
    is_tweet: bool,
    pub in_string: bool,
    /// The last non-whitespace byte outside strings.
    last_byte: u8,
    /// Byte range of the last string, excluding its quotes.
    last_string_range: Range<usize>,
}

impl JsonScanner {
    /// Creates a scanner for bytes that start with an object's `{`.
    pub fn new_for_object() -> Self {
        Self { last_byte: b',', ..Self::default() }
    }

    /// Creates a scanner for the bytes that follow an envelope's record array.
    pub fn new_for_envelope_suffix() -> Self {
        Self { depth: 1, last_byte: b']', ..Self::default() }
    }

    pub fn is_too_large(&self) -> bool {
        self.length > MAX_RECORD_BYTES || self.comma_count > MAX_VALUES
    }

    /// Scans the unscanned suffix of `bytes`. Returns `None` if more input is needed.
    pub fn scan_bytes(&mut self, bytes: &[u8], envelope_keys: &[&str]) -> Option<JsonScanOutcome> {
        loop {
            while self.in_string {
                let rest = bytes.get(self.length..)?;
                let Some(offset) = memchr::memchr3(b'"', b'\\', b'\n', rest) else {
                    self.length = bytes.len();
                    return None;
                };
                self.length += offset + 1;
                match rest[offset] {
                    b'"' => (self.in_string, self.last_string_range.end) = (false, self.length - 1),
                    b'\\' => self.length += 1,
                    _ => return Some(JsonScanOutcome::Malformed),
                }
            }
            let byte = *bytes.get(self.length)?;
            self.length += 1;
            match byte {
                b' ' | b'\t' | b'\r' | b'\n' => continue,
                b'"' => (self.in_string, self.last_string_range.start) = (true, self.length),
                b'{' | b'[' => {
                    if let Some(outcome) = self.open_bracket(byte, bytes, envelope_keys) {
                        return Some(outcome);
                    }
                }
                b'}' | b']' if self.depth == 1 => return Some(JsonScanOutcome::Closed),
                b'}' | b']' => self.depth -= 1,
                b'\\' => return Some(JsonScanOutcome::Malformed),
                b',' => self.comma_count += 1,
                _ => {}
            }
            self.last_byte = byte;
        }
    }

    fn open_bracket(
        &mut self,
        bracket: u8,
        bytes: &[u8],
        envelope_keys: &[&str],
    ) -> Option<JsonScanOutcome> {
        if !matches!(self.last_byte, b':' | b',' | b'[') {
            return Some(JsonScanOutcome::Malformed);
        }
        if bracket == b'[' && self.depth == 1 {
            let name = &bytes[self.last_string_range.clone()];
            if !self.is_tweet
                && envelope_keys.iter().any(|key| name.eq_ignore_ascii_case(key.as_bytes()))
            {
                self.is_tweet = has_text_field(&bytes[..self.length]);
                if !self.is_tweet {
                    return Some(JsonScanOutcome::Envelope);
                }
            }
            if matches!(name, b"data" | b"results" | b"records" | b"items") {
                self.data_list_offset = Some(self.length);
            }
        }
        self.depth += 1;
        (self.depth > MAX_NESTING_DEPTH).then_some(JsonScanOutcome::TooDeep)
    }
}

/// Returns `true` if `bytes` contains a `text` key, which indicates a tweet, not an envelope.
pub(super) fn has_text_field(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"\"text\":").is_some()
}
