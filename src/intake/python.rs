//! Parses Python string and bytes literals, which scripts write into table cells.

/// Decodes `value` as UTF-8 if all of it is a bytes literal such as `b'caf\xc3\xa9'`.
pub(super) fn parse_bytes_literal(value: &str) -> Option<String> {
    let literal = value.strip_prefix('b').filter(|_| value.is_ascii())?;
    let (bytes, rest) = unescape_literal(literal, |byte, bytes| bytes.push(byte))?;
    String::from_utf8(bytes).ok().filter(|_| rest.trim().is_empty())
}

/// Parses the quoted string that starts `source`; also returns the rest. Accepts JSON escapes.
pub(super) fn parse_string_literal(source: &str) -> Option<(String, &str)> {
    let (bytes, rest) = unescape_literal(source, |byte, bytes| push_char(byte.into(), bytes))?;
    Some((String::from_utf8(bytes).ok()?, rest))
}

/// Unescapes the literal that starts `source`. `push_hex` appends `\xNN` as a byte or a character.
fn unescape_literal(source: &str, push_hex: fn(u8, &mut Vec<u8>)) -> Option<(Vec<u8>, &str)> {
    let quote = source.bytes().next().filter(|first_byte| matches!(first_byte, b'\'' | b'"'))?;
    let mut bytes = Vec::new();
    let mut rest = &source[1..];
    loop {
        let (literal_run, from_delimiter) =
            rest.split_at(memchr::memchr2(quote, b'\\', rest.as_bytes())?);
        bytes.extend_from_slice(literal_run.as_bytes());
        if !from_delimiter.starts_with('\\') {
            return Some((bytes, &from_delimiter[1..]));
        }
        let escape = from_delimiter[1..].chars().next()?;
        rest = &from_delimiter[1 + escape.len_utf8()..];
        match escape {
            'n' => bytes.push(b'\n'),
            'r' => bytes.push(b'\r'),
            't' => bytes.push(b'\t'),
            'b' | 'f' => bytes.push(b' '),
            '\\' | '\'' | '"' | '/' => bytes.push(escape as u8),
            'x' => push_hex(take_hex(&mut rest, 2)? as u8, &mut bytes),
            'u' => push_char(take_utf16(&mut rest)?, &mut bytes),
            'U' => push_char(char::from_u32(take_hex(&mut rest, 8)?)?, &mut bytes),
            _ => return None,
        }
    }
}

fn push_char(character: char, bytes: &mut Vec<u8>) {
    bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
}

fn take_hex(rest: &mut &str, digit_count: usize) -> Option<u32> {
    let (hex, remainder) = rest.split_at_checked(digit_count)?;
    *rest = remainder;
    u32::from_str_radix(hex, 16).ok()
}

/// Consumes the digits of one `\u` escape or surrogate pair. A lone surrogate yields U+FFFD.
fn take_utf16(rest: &mut &str) -> Option<char> {
    let first_unit = take_hex(rest, 4)?;
    if let Some(character) = char::from_u32(first_unit) {
        return Some(character);
    }
    if let Some(mut remainder) = rest.strip_prefix("\\u")
        && let Some(second_unit) = take_hex(&mut remainder, 4)
        && let Some(Ok(character)) =
            char::decode_utf16([first_unit as u16, second_unit as u16]).next()
    {
        *rest = remainder;
        return Some(character);
    }
    Some(char::REPLACEMENT_CHARACTER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_literals_are_decoded() {
        assert_eq!(parse_bytes_literal(r"b'caf\xc3\xa9\nit\'s'").as_deref(), Some("café\nit's"));
        assert_eq!(parse_bytes_literal(r#"b"it's""#).as_deref(), Some("it's"));
    }

    #[test]
    fn invalid_bytes_literals_are_not_decoded() {
        for text in ["b'day party", "b'day at Jo's place", "bakery", r"b'\xff'"] {
            assert_eq!(parse_bytes_literal(text), None, "{text}");
        }
    }

    #[test]
    fn surrogate_pairs_are_combined() {
        let (text, rest) = parse_string_literal(r#""\ud83d\ude00 \ud83d\u0041", 1"#).unwrap();
        assert_eq!((text.as_str(), rest), ("😀 \u{fffd}A", ", 1"));
    }
}
