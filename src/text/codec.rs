//! The binary encoding of an [`Analysis`]: two bytes for nearly every token, about six per frame.
//!
//! The encoding starts with the format version. A token's first byte packs its tag, its chunk label
//! and its sentence-start flag. The second byte packs its kind, the gap after the previous token
//! (0 or 1 byte) and its length (up to 15 bytes). For any other gap or length, the length field is
//! 0 and both values follow in full. Counts and frames are LEB128 integers.

use std::ops::Range;

use super::{Analysis, ChunkLabel, FrameSpan, Tag, Token, TokenKind};

const FORMAT_VERSION: u8 = 1;

const TOKEN_KINDS: [TokenKind; 8] = {
    use TokenKind::*;
    [Word, Number, Hashtag, Mention, Link, Emoji, Punctuation, Truncated]
};
const CHUNK_LABELS: [ChunkLabel; 3] = [ChunkLabel::Outside, ChunkLabel::Begin, ChunkLabel::Inside];

impl Analysis {
    /// Appends the binary encoding to `output`.
    pub fn encode_into(&self, output: &mut Vec<u8>) {
        output.reserve(self.tokens.len() * 2 + self.frames.len() * 6 + 8);
        output.push(FORMAT_VERSION);
        write_varint(output, self.tokens.len());
        let mut end = 0;
        for token in &self.tokens {
            let (gap, length) = (token.start - end, token.end - token.start);
            let syntax_byte =
                token.tag as u8 | (token.chunk as u8) << 5 | u8::from(token.starts_sentence) << 7;
            let kind = (token.kind as u8) << 5;
            if gap <= 1 && (1..16).contains(&length) {
                output.extend([syntax_byte, kind | (gap << 4 | length) as u8]);
            } else {
                output.extend([syntax_byte, kind]);
                write_varint(output, gap as usize);
                write_varint(output, length as usize);
            }
            end = token.end;
        }
        for frame in &self.frames {
            for slot in [frame.subject.as_ref(), Some(&frame.verb), frame.object.as_ref()] {
                write_varint(output, slot.map_or(0, Range::len));
                if let Some(range) = slot {
                    write_varint(output, range.start);
                }
            }
        }
    }

    /// Replaces this analysis with the one encoded in `bytes`. Corrupt input or an unknown format
    /// version produces an empty analysis.
    pub fn decode_from(&mut self, bytes: &[u8]) {
        self.tokens.clear();
        self.frames.clear();
        if self.try_decode_from(bytes).is_none() {
            *self = Self::default();
        }
    }

    fn try_decode_from(&mut self, bytes: &[u8]) -> Option<()> {
        let mut bytes = bytes.strip_prefix(&[FORMAT_VERSION])?;
        let mut end = 0u32;
        for _ in 0..read_varint(&mut bytes)? {
            let (&[syntax_byte, layout_byte], rest) = bytes.split_first_chunk()?;
            bytes = rest;
            let (gap, length) = match u32::from(layout_byte & 15) {
                0 => (read_varint(&mut bytes)?, read_varint(&mut bytes)?),
                length => (u32::from(layout_byte >> 4 & 1), length),
            };
            let start = end.checked_add(gap)?;
            end = start.checked_add(length)?;
            self.tokens.push(Token {
                start,
                end,
                kind: TOKEN_KINDS[usize::from(layout_byte >> 5)],
                tag: *Tag::ALL.get(usize::from(syntax_byte & 31))?,
                chunk: *CHUNK_LABELS.get(usize::from(syntax_byte >> 5 & 3))?,
                starts_sentence: syntax_byte >> 7 == 1,
            });
        }
        while !bytes.is_empty() {
            let mut read_next_slot = || read_slot(&mut bytes, self.tokens.len());
            self.frames.push(FrameSpan {
                subject: read_next_slot()?,
                verb: read_next_slot()??,
                object: read_next_slot()?,
            });
        }
        Some(())
    }
}

fn write_varint(output: &mut Vec<u8>, mut number: usize) {
    while number >= 128 {
        output.push(number as u8 | 128);
        number >>= 7;
    }
    output.push(number as u8);
}

fn read_varint(bytes: &mut &[u8]) -> Option<u32> {
    let mut number = 0;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *bytes.split_off_first()?;
        number |= u32::from(byte & 127) << shift;
        if byte < 128 {
            return Some(number);
        }
    }
    None
}

fn read_slot(bytes: &mut &[u8], token_count: usize) -> Option<Option<Range<usize>>> {
    let length = read_varint(bytes)? as usize;
    if length == 0 {
        return Some(None);
    }
    let start = read_varint(bytes)? as usize;
    (start + length <= token_count).then_some(Some(start..start + length))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::testing::{create_seeded_config, generate_edge_case_text, parse_tagged_words};
    use crate::text::{Analyzer, Models};

    #[test]
    fn encoding_is_stable() {
        let mut bytes = Vec::new();
        parse_tagged_words("Ann/^ left/V").1.encode_into(&mut bytes);
        assert_eq!(bytes, [1, 2, 0xa2, 0x03, 0x05, 0x14, 1, 0, 1, 1, 0]);
    }

    proptest! {
        #![proptest_config(create_seeded_config())]
        #[test]
        fn encoding_round_trips(text in generate_edge_case_text()) {
            let (mut analysis, mut bytes) = (Analysis::default(), Vec::new());
            Analyzer::new(Models::embedded()).analyze_text(&text, &mut analysis);
            analysis.encode_into(&mut bytes);
            let mut decoded = parse_tagged_words("old/A news/N").1;
            decoded.decode_from(&bytes);
            prop_assert_eq!(decoded, analysis);
        }

        #[test]
        fn corrupt_input_yields_no_out_of_bounds_frame(offset in 0..20usize, byte: u8) {
            let (mut analysis, mut bytes) = (parse_tagged_words("Ann/^ left/V the/D town/N").1, Vec::new());
            analysis.encode_into(&mut bytes);
            let length = bytes.len();
            bytes[offset % length] = byte;
            analysis.decode_from(&bytes);
            let token_count = analysis.tokens.len();
            prop_assert!(analysis.frames.iter().all(|frame| frame.verb.end <= token_count));
        }
    }
}
