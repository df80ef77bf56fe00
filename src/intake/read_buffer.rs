//! A sliding buffer over a stream that reads only on demand.

use super::decode::InputStream;
use super::error::ReadError;

const INITIAL_CAPACITY_BYTES: usize = 64 << 10;

/// Buffers the bytes that have been read but not yet consumed.
///
/// A read error is treated as the end of the input until [`ReadBuffer::check_error`] is called, so
/// that the records before it are still processed.
pub(super) struct ReadBuffer<'a> {
    /// `None` after the end of the input or a read error.
    input: Option<InputStream<'a>>,
    error: Option<ReadError>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// The 1-based number of the line on which the unconsumed bytes start.
    pub line: u64,
}

impl<'a> ReadBuffer<'a> {
    pub fn new(input: InputStream<'a>) -> Self {
        let buffer = vec![0; INITIAL_CAPACITY_BYTES];
        Self { input: Some(input), error: None, buffer, start: 0, end: 0, line: 1 }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Blocks until more bytes are buffered. Returns `false` at the end of the input.
    pub fn fill_buffer(&mut self) -> bool {
        let Some(input) = &mut self.input else { return false };
        if self.buffer.len() - self.end < INITIAL_CAPACITY_BYTES / 2 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            self.buffer.resize(self.buffer.len().max(self.end * 2), 0);
        }
        match input.read(&mut self.buffer[self.end..]) {
            Ok(0) => self.input = None,
            Ok(byte_count) => self.end += byte_count,
            Err(error) => {
                self.error = Some(ReadError::from_stream(error));
                self.input = None;
            }
        }
        self.input.is_some()
    }

    /// Returns the unconsumed byte at `index`, reading more input if necessary.
    #[inline]
    pub fn peek_byte(&mut self, index: usize) -> Option<u8> {
        while self.start + index >= self.end {
            if !self.fill_buffer() {
                return None;
            }
        }
        Some(self.buffer[self.start + index])
    }

    /// Returns `true` if the next bytes equal `prefix`. Stops reading at the first mismatch.
    pub fn starts_with(&mut self, prefix: &[u8]) -> bool {
        prefix.iter().enumerate().all(|(index, &byte)| self.peek_byte(index) == Some(byte))
    }

    /// Returns the first index in `start..=max_index` at which `search` finds a byte.
    #[inline]
    pub fn find_byte(
        &mut self,
        mut start: usize,
        max_index: usize,
        search: impl Fn(&[u8]) -> Option<usize>,
    ) -> Option<usize> {
        loop {
            let end = self.as_bytes().len().min(max_index + 1).max(start);
            if let Some(offset) = search(&self.as_bytes()[start..end]) {
                return Some(start + offset);
            }
            start = end;
            if start > max_index || !self.fill_buffer() {
                return None;
            }
        }
    }

    /// Consumes and returns the next `byte_count` bytes.
    #[inline]
    pub fn consume_bytes(&mut self, byte_count: usize) -> &[u8] {
        let bytes = &self.buffer[self.start..self.start + byte_count];
        self.start += byte_count;
        self.line += match bytes {
            [byte] => u64::from(*byte == b'\n'),
            _ if memchr::memchr(b'\n', bytes).is_none() => 0,
            _ => memchr::memchr_iter(b'\n', bytes).count() as u64,
        };
        bytes
    }

    /// Consumes the input through the next newline, with no limit on the line's length.
    pub fn skip_line(&mut self) {
        loop {
            let end = memchr::memchr(b'\n', self.as_bytes());
            self.consume_bytes(end.map_or(self.as_bytes().len(), |end| end + 1));
            if end.is_some() || !self.fill_buffer() {
                return;
            }
        }
    }

    /// Returns the read error that ended the input, if any.
    pub fn check_error(&mut self) -> Result<(), ReadError> {
        self.error.take().map_or(Ok(()), |error| Err(error.with_line(self.line)))
    }
}
