//! Character normalization: HTML entity decoding, styled letters to plain ones, and case folding.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// Maximum length of a decoded HTML entity, including `&` and `;`.
const MAX_ENTITY_BYTES: usize = 10;

/// Returns the character at byte `offset` and the byte offset after it. An HTML entity is decoded
/// as one character.
#[inline]
pub(super) fn decode_char_at(text: &str, offset: usize) -> Option<(char, usize)> {
    match *text.as_bytes().get(offset)? {
        byte if byte < 128 && byte != b'&' => Some((char::from(byte), offset + 1)),
        _ => decode_entity_or_non_ascii_at(text, offset),
    }
}

fn decode_entity_or_non_ascii_at(text: &str, offset: usize) -> Option<(char, usize)> {
    let first = text[offset..].chars().next()?;
    let decoded = if first == '&' { decode_entity(&text[offset..]) } else { None };
    let (character, length) = decoded.unwrap_or((first, first.len_utf8()));
    Some((normalize_punctuation(character), offset + length))
}

fn decode_entity(text: &str) -> Option<(char, usize)> {
    let length = text.bytes().take(MAX_ENTITY_BYTES).position(|byte| byte == b';')? + 1;
    let decoded = htmlize::unescape(&text[..length]);
    let mut characters = decoded.chars();
    let character = characters.next()?;
    characters.next().is_none().then_some((character, length))
}

fn normalize_punctuation(character: char) -> char {
    match character {
        '‘' | '’' | 'ʼ' | '´' => '\'',
        '“' | '”' | '„' => '"',
        '‐' | '‑' => '-',
        '＃' => '#',
        '＠' => '@',
        _ => character,
    }
}

/// Returns `true` for zero-width characters: soft hyphens, joiners, direction marks and variation
/// selectors.
pub(super) fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

/// Appends `raw_text` to `output` with HTML entities decoded, curly quotes replaced by ASCII quotes
/// and styled letters replaced by plain ones.
pub(crate) fn append_plain_text(raw_text: &str, output: &mut String) {
    let (start, mut offset) = (output.len(), 0);
    while let Some((character, next_offset)) = decode_char_at(raw_text, offset) {
        if !is_invisible(character) {
            output.push(replace_small_capital(character));
        }
        offset = next_offset;
    }
    if !output[start..].is_ascii() && is_nfkc_quick(output[start..].chars()) != IsNormalized::Yes {
        let styled = output.split_off(start);
        output.extend(styled.nfkc());
    }
}

/// Maps a small capital to its ASCII letter. NFKC does this for bold and italic letters but not for
/// small capitals.
fn replace_small_capital(character: char) -> char {
    const SMALL_CAPITALS: &str = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ";
    if character.is_ascii() {
        return character;
    }
    SMALL_CAPITALS
        .chars()
        .zip('a'..)
        .find(|&(small_capital, _)| small_capital == character)
        .map_or(character, |(_, ascii_letter)| ascii_letter)
}

/// Appends `raw_text` to `output` in plain lower case, with runs of one letter truncated to three
/// characters.
pub fn fold_text(raw_text: &str, output: &mut String) {
    let start = output.len();
    // Fast path: nearly every word is plain ASCII with no run to truncate.
    let (mut is_simple, mut last_four_bytes) = (true, 0u32);
    for byte in raw_text.bytes() {
        last_four_bytes = last_four_bytes << 8 | u32::from(byte | 0x20);
        is_simple &=
            (byte < 128) & (byte != b'&') & (last_four_bytes != last_four_bytes.rotate_left(8));
    }
    if is_simple {
        output.push_str(raw_text);
        output[start..].make_ascii_lowercase();
        return;
    }
    let mut plain_text = String::new();
    append_plain_text(raw_text, &mut plain_text);
    truncate_letter_runs(plain_text.chars().flat_map(char::to_lowercase), 3, output);
}

/// Appends `characters` to `output`, truncating every run of one letter to `max_run_length`.
pub(super) fn truncate_letter_runs(
    characters: impl Iterator<Item = char>,
    max_run_length: usize,
    output: &mut String,
) {
    let (mut previous, mut run_length) = ('\0', 0);
    for character in characters {
        run_length = if character == previous { run_length + 1 } else { 1 };
        if run_length <= max_run_length || !character.is_alphabetic() {
            output.push(character);
        }
        previous = character;
    }
}

/// Calls `emit` with each part of the decomposition of `character` that is not a combining mark.
pub(super) fn strip_accents(character: char, mut emit: impl FnMut(char)) {
    decompose_compatible(character, |part| {
        if !is_combining_mark(part) {
            emit(part);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_to_plain_lower_case() {
        for (input, expected) in [
            ("London", "london"),
            ("It’s", "it's"),
            ("R&amp;B", "r&b"),
            ("&bogus;", "&bogus;"),
            ("𝐁𝐑𝐄𝐀𝐊𝐈𝐍𝐆", "breaking"),
            ("ɴᴇᴡꜱ", "news"),
            ("Cafe\u{301}", "café"),
            ("NOoooOO", "nooo"),
            ("1000000", "1000000"),
        ] {
            let mut folded = String::from("> ");
            fold_text(input, &mut folded);
            assert_eq!(folded, format!("> {expected}"));
        }
    }
}
