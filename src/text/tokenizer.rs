//! Splits a tweet into tokens and sentences, by the conventions of the ARK tag set: contractions,
//! possessives and hyphenated words are single tokens.

use unicode_normalization::char::is_combining_mark;

use super::fold::{decode_char_at, is_invisible};
use super::{ChunkLabel, Tag, Token, TokenKind};

/// The combining enclosing keycap, which makes the preceding digit an emoji.
const KEYCAP: char = '\u{20e3}';

/// Replaces `output` with the untagged tokens of `text`.
pub fn tokenize(text: &str, output: &mut Vec<Token>) {
    output.clear();
    let (mut offset, mut follows_newline) = (0, false);
    while let Some((first_char, next_offset)) = decode_char_at(text, offset) {
        if first_char.is_whitespace() || first_char.is_control() || is_invisible(first_char) {
            follows_newline |= first_char == '\n';
            offset = next_offset;
            continue;
        }
        let (kind, end) = scan_token(text, offset, first_char, next_offset);
        push_token(text, offset, end, kind, follows_newline, output);
        (offset, follows_newline) = (end, false);
    }
    mark_truncated_word(text, output);
}

/// Replaces `output` with one untagged token per word. Returns the text that the token offsets
/// refer to: `words` joined by spaces.
pub fn join_words<S: AsRef<str>>(words: &[S], output: &mut Vec<Token>) -> String {
    output.clear();
    let mut text = String::new();
    for word in words {
        let word = word.as_ref();
        if !output.is_empty() {
            text.push(' ');
        }
        let start = text.len();
        text.push_str(word);
        let kind = match decode_char_at(word, 0)
            .map(|(first_char, next_offset)| scan_token(word, 0, first_char, next_offset))
        {
            Some((TokenKind::Punctuation, _)) if word.contains(char::is_alphabetic) => {
                if word.starts_with('&') { TokenKind::Punctuation } else { TokenKind::Word }
            }
            Some((kind, _)) => kind,
            None => TokenKind::Punctuation,
        };
        push_token(&text, start, text.len(), kind, false, output);
    }
    text
}

#[inline]
fn push_token(
    text: &str,
    start: usize,
    end: usize,
    kind: TokenKind,
    follows_newline: bool,
    output: &mut Vec<Token>,
) {
    let starts_sentence = follows_newline || ends_sentence(text, output, start);
    let (start, end) = (start as u32, end as u32);
    output.push(Token {
        start,
        end,
        kind,
        tag: Tag::Other,
        chunk: ChunkLabel::Outside,
        starts_sentence,
    });
}

/// Returns `true` if a sentence ends after `previous_tokens`. The next token starts at byte
/// `next_offset`.
#[inline]
fn ends_sentence(text: &str, previous_tokens: &[Token], next_offset: usize) -> bool {
    let Some(last_token) = previous_tokens.last() else { return true };
    match last_token.kind {
        TokenKind::Link => last_token.text(text).contains('/'),
        TokenKind::Emoji => !text[next_offset..].starts_with(char::is_lowercase),
        TokenKind::Punctuation => match last_token.text(text) {
            ":" | ";" | "|" | "•" => true,
            punctuation => punctuation.starts_with(['.', '!', '?', '…', '。']),
        },
        _ => false,
    }
}

/// Returns the kind and end offset of the token that starts at byte `offset` with `first_char`.
/// `next_offset` is the byte offset after `first_char`.
#[inline]
fn scan_token(
    text: &str,
    offset: usize,
    first_char: char,
    next_offset: usize,
) -> (TokenKind, usize) {
    if is_word_char(first_char) && first_char != '_' && !is_non_ascii_combining_mark(first_char) {
        return scan_word(text, offset, offset);
    }
    let second_char = decode_char_at(text, next_offset).map_or(' ', |(second_char, _)| second_char);
    match first_char {
        '@' if second_char.is_ascii_alphanumeric() || second_char == '_' => {
            (TokenKind::Mention, find_possessive_end(text, find_handle_end(text, next_offset)))
        }
        '#' | '$' | '£' | '€' | '¥' | '₹' if second_char.is_ascii_digit() => {
            let (_, end) = scan_word(text, offset, next_offset);
            let is_hashtag =
                first_char == '#' && text[next_offset..end].contains(char::is_alphabetic);
            (if is_hashtag { TokenKind::Hashtag } else { TokenKind::Number }, end)
        }
        '#' if second_char.is_alphabetic() => (
            TokenKind::Hashtag,
            find_possessive_end(text, skip_while(text, next_offset, is_word_char)),
        ),
        '$' if second_char.is_ascii_alphabetic() => {
            (TokenKind::Word, skip_while(text, next_offset, is_word_char))
        }
        _ if is_emoji(first_char) => {
            (TokenKind::Emoji, find_emoji_end(text, first_char, next_offset))
        }
        _ => match find_emoticon_end(text, first_char, next_offset) {
            Some(end) => (TokenKind::Emoji, end),
            None if matches!(first_char, '.' | '!' | '?') => (
                TokenKind::Punctuation,
                skip_while(text, next_offset, |character| matches!(character, '.' | '!' | '?')),
            ),
            None if matches!(first_char, '"' | '(' | ')') => (TokenKind::Punctuation, next_offset),
            None => (
                TokenKind::Punctuation,
                skip_while(text, next_offset, |character| character == first_char),
            ),
        },
    }
}

#[inline]
fn is_word_char(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_alphanumeric() || character == '_';
    }
    !is_emoji(character)
        && (character.is_alphanumeric()
            || is_non_ascii_combining_mark(character)
            || character == '\u{ad}')
}

fn is_non_ascii_combining_mark(character: char) -> bool {
    !character.is_ascii() && is_combining_mark(character)
}

/// Returns the byte offset of the first character at or after `offset` that fails `predicate`.
#[inline]
fn skip_while(text: &str, mut offset: usize, predicate: impl Fn(char) -> bool) -> usize {
    while let Some((_, next_offset)) =
        decode_char_at(text, offset).filter(|&(character, _)| predicate(character))
    {
        offset = next_offset;
    }
    offset
}

/// Returns the kind and end offset of the word, number or link that starts at byte `start` and has
/// a letter or digit at byte `offset`.
#[inline]
fn scan_word(text: &str, start: usize, mut offset: usize) -> (TokenKind, usize) {
    let bytes = text.as_bytes();
    loop {
        let part_start = offset;
        offset += bytes[offset..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        if bytes.get(offset) == Some(&b' ') {
            break;
        }
        offset = skip_while(text, offset, is_word_char);
        let Some((joiner, next_offset)) = decode_char_at(text, offset) else { break };
        if let Some(end) = find_link_end(text, start, offset, joiner) {
            return (TokenKind::Link, end);
        }
        let following = decode_char_at(text, next_offset).map_or(' ', |(following, _)| following);
        if !is_word_joiner(&text[part_start..offset], joiner, following, &text[next_offset..]) {
            if is_word_suffix(&text[start..offset], joiner, &text[next_offset..]) {
                offset = next_offset;
            }
            break;
        }
        offset = next_offset;
    }
    let kind = match bytes[start] {
        b'0'..=b'9' if text[..offset].ends_with(KEYCAP) => TokenKind::Emoji,
        b'0'..=b'9' => TokenKind::Number,
        _ => TokenKind::Word,
    };
    (kind, offset)
}

/// Returns `true` if `joiner` joins `part` and `rest` into one word. `rest` starts with
/// `following`.
fn is_word_joiner(part: &str, joiner: char, following: char, rest: &str) -> bool {
    let is_in_number =
        part.ends_with(|character: char| character.is_ascii_digit()) && following.is_ascii_digit();
    match joiner {
        '\'' | '-' | '*' => following.is_alphanumeric() && !rest.starts_with("http"),
        ',' | ':' | '–' => is_in_number,
        '/' | '.' => {
            is_in_number
                || part.len() == 1 && following.is_alphabetic() && starts_with_one_char_word(rest)
        }
        '&' => part.len() <= 2 && following.is_ascii_uppercase(),
        _ => false,
    }
}

/// Returns `true` if `text` starts with a word of one ASCII character.
fn starts_with_one_char_word(text: &str) -> bool {
    !text.as_bytes().get(1).is_some_and(|byte| byte.is_ascii_alphanumeric())
}

/// Returns `true` if `symbol` is the last character of `word`, as in "Dr.", "40%" and "w/".
fn is_word_suffix(word: &str, symbol: char, rest: &str) -> bool {
    match symbol {
        '.' if word == "No" => {
            rest.trim_start().starts_with(|character: char| character.is_ascii_digit())
        }
        '.' => !rest.starts_with('.') && is_abbreviation(word),
        '%' | '+' => word.ends_with(|character: char| character.is_ascii_digit()),
        '/' => word.eq_ignore_ascii_case("w"),
        _ => false,
    }
}

#[rustfmt::skip]
fn is_abbreviation(word: &str) -> bool {
    match word.as_bytes() {
        [initial] => initial.is_ascii_uppercase() && *initial != b'I' || *initial == b'v',
        [.., b'.', last] if last.is_ascii_alphabetic() => !word.starts_with(char::is_numeric),
        _ => matches!(word, "Mr" | "Mrs" | "Ms" | "Dr" | "Prof" | "St" | "Jr" | "Sr" | "Gov" | "Sen"
            | "Sens" | "Rep" | "Reps" | "Pres" | "Gen" | "Lt" | "Col" | "Sgt" | "Capt" | "Adm" | "Rev"
            | "Sec" | "Dept" | "Inc" | "Corp" | "Co" | "Ltd" | "Bros" | "Mt" | "Ft" | "ft" | "feat"
            | "vs" | "Vs" | "Vol" | "Jan" | "Feb" | "Aug" | "Sept" | "Oct" | "Nov" | "Dec" | "Calif"
            | "Fla" | "Ave" | "mr" | "mrs" | "dr" | "MR" | "DR" | "VS" | "GOV" | "SEN"),
    }
}

/// Returns the end offset of the link, if the word at bytes `start..offset` starts one.
#[rustfmt::skip]
fn find_link_end(text: &str, start: usize, offset: usize, joiner: char) -> Option<usize> {
    let (word, rest) = (&text[start..offset], &text[offset..]);
    let is_link = match joiner {
        ':' => rest.starts_with("://") || rest.starts_with(":/…"),
        '@' | '.' => {
            let is_host_byte = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-');
            let length = rest.bytes().skip(1).take(64).take_while(is_host_byte).count();
            let host = rest.get(1..1 + length)?.trim_end_matches('.');
            let suffix = host.rsplit('.').next()?;
            let has_path = rest[1 + length..].starts_with('/')
                && (2..=3).contains(&suffix.len())
                && suffix.bytes().all(|byte| byte.is_ascii_lowercase());
            has_path || word == "www" || matches!(suffix, "com" | "org" | "net" | "gov" | "edu" | "uk" | "io")
        }
        _ => false,
    };
    if !is_link {
        return None;
    }
    let length = rest.bytes().take_while(|byte| byte.is_ascii_graphic() && *byte != b'"').count();
    let trimmed = rest[..length].trim_end_matches(['.', ',', '!', '?', ';', ':', ')', ']', '\'']);
    Some(offset + trimmed.len())
}

/// Returns the end offset of the handle at `offset`. Bluesky and Mastodon handles include a host.
fn find_handle_end(text: &str, offset: usize) -> usize {
    let bytes = text.as_bytes();
    let find_run_end = |start: usize, predicate: fn(&u8) -> bool| {
        start + bytes[start..].iter().take(64).take_while(|byte| predicate(byte)).count()
    };
    let name_end = find_run_end(offset, |byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let host = find_run_end(
        name_end,
        |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'@'),
    );
    let host = text[name_end..host].trim_end_matches(['.', '-', '@']);
    let is_host = host.contains('.') && !host.contains("..") && !host.contains("http");
    if is_host { name_end + host.len() } else { name_end }
}

fn find_possessive_end(text: &str, offset: usize) -> usize {
    match decode_char_at(text, offset) {
        Some(('\'', next_offset))
            if text[next_offset..].starts_with('s')
                && starts_with_one_char_word(&text[next_offset..]) =>
        {
            next_offset + 1
        }
        _ => offset,
    }
}

#[inline]
fn is_emoji(character: char) -> bool {
    matches!(character, '\u{2190}'..='\u{21ff}' | '\u{2300}'..='\u{23ff}' | '\u{2500}'..='\u{27bf}'
        | '\u{2900}'..='\u{297f}' | '\u{2b00}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}' | '‼' | '⁉')
}

/// Returns the end offset of one emoji, including its skin tone modifier, zero-width-joined parts
/// or second regional indicator.
fn find_emoji_end(text: &str, first_char: char, mut offset: usize) -> usize {
    let is_regional_indicator = |character| matches!(character, '\u{1f1e6}'..='\u{1f1ff}');
    let (mut expects_regional_indicator, mut follows_joiner) =
        (is_regional_indicator(first_char), false);
    while let Some((character, next_offset)) = decode_char_at(text, offset) {
        let is_modifier = matches!(character, '\u{200d}' | '\u{fe0e}' | '\u{fe0f}'
            | '\u{1f3fb}'..='\u{1f3ff}' | '\u{e0020}'..='\u{e007f}');
        let is_continuation = follows_joiner && is_emoji(character)
            || expects_regional_indicator && is_regional_indicator(character);
        if !is_modifier && !is_continuation {
            break;
        }
        (expects_regional_indicator, follows_joiner, offset) =
            (false, character == '\u{200d}', next_offset);
    }
    offset
}

/// Returns the end offset of an emoticon (`:-)`, `^_^`, `<3`) that starts with `first_char`.
fn find_emoticon_end(text: &str, first_char: char, next_offset: usize) -> Option<usize> {
    let (second_char, second_end) = decode_char_at(text, next_offset)?;
    let end = match (first_char, second_char) {
        ('<', '3') => skip_while(text, second_end, |character| character == '3'),
        ('(', ':' | ';') => second_end,
        ('^' | '-' | '>' | '*' | ';', '_' | '.') => {
            let (eye, end) = decode_char_at(
                text,
                skip_while(text, next_offset, |character| character == second_char),
            )?;
            (eye == first_char || eye == '<').then_some(end)?
        }
        (':' | ';' | '=', _) => {
            let (mouth, end) = if matches!(second_char, '-' | '\'') {
                decode_char_at(text, second_end)?
            } else {
                (second_char, second_end)
            };
            ")(][DPpOoSs/\\|*3"
                .contains(mouth)
                .then(|| skip_while(text, end, |character| character == mouth))?
        }
        _ => return None,
    };
    (!text[end..].starts_with(char::is_alphanumeric)).then_some(end)
}

/// Marks the last word as truncated if "…" directly follows it, ignoring a trailing link.
fn mark_truncated_word(text: &str, tokens: &mut [Token]) {
    let ends_with_link = tokens.last().is_some_and(|last| last.kind == TokenKind::Link);
    let end = tokens.len() - usize::from(ends_with_link);
    if let [.., word, last] = &mut tokens[..end]
        && last.text(text) == "…"
        && word.end == last.start
        && !matches!(word.kind, TokenKind::Punctuation | TokenKind::Emoji | TokenKind::Link)
    {
        word.kind = TokenKind::Truncated;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::testing::{create_seeded_config, generate_edge_case_text};

    fn collect_tokens(text: &str) -> Vec<Token> {
        let mut tokens = Vec::new();
        tokenize(text, &mut tokens);
        tokens
    }

    #[test]
    fn tokenization_follows_ark_conventions() {
        for (text, expected) in [
            ("RT @a_b: Don’t go!!", "RT @a_b : Don’t go !!"),
            ("Dr. Li's U.S. trip (No. 1).", "Dr. Li's U.S. trip ( No. 1 ) ."),
            ("up 3.5%, to $1,200 at 10:30", "up 3.5% , to $1,200 at 10:30"),
            ("COVID-19 and/or flu-like w/o", "COVID-19 and / or flu-like w/o"),
            ("AT&amp;T &amp; it&#39;s &lt;3", "AT&amp;T &amp; it&#39;s &lt;3"),
            ("see:https://t.co/a?b=1. Or a.co.uk/b", "see : https://t.co/a?b=1 . Or a.co.uk/b"),
            ("wow👍🏽🇳🇴🇸🇪👩‍🚒ok:-)", "wow 👍🏽 🇳🇴 🇸🇪 👩‍🚒 ok :-)"),
            ("@ann.bsky.social, @bo@example.org.", "@ann.bsky.social , @bo@example.org ."),
            ("Москва—東京", "Москва — 東京"),
        ] {
            let words: Vec<_> = collect_tokens(text).iter().map(|token| token.text(text)).collect();
            assert_eq!(words.join(" "), expected);
        }
    }

    #[test]
    fn assigns_every_token_kind() {
        use TokenKind::*;
        let kinds: Vec<_> = collect_tokens("𝐁𝐢𝐠 #1 #Go2 @x ^_^ 1️⃣ ! presid… https://t.co/x")
            .iter()
            .map(|token| token.kind)
            .collect();
        assert_eq!(
            kinds,
            [
                Word,
                Number,
                Hashtag,
                Mention,
                Emoji,
                Emoji,
                Punctuation,
                Truncated,
                Punctuation,
                Link
            ]
        );
    }

    #[test]
    fn sentences_end_at_periods_colons_and_line_breaks() {
        let text = "RT @x: Mr. Ito won. Ito said\nno more";
        let sentence_starts: Vec<_> = collect_tokens(text)
            .iter()
            .filter(|token| token.starts_sentence)
            .map(|token| token.text(text))
            .collect();
        assert_eq!(sentence_starts, ["RT", "Mr.", "Ito", "no"]);
    }

    proptest! {
        #![proptest_config(create_seeded_config())]
        #[test]
        fn tokens_are_ordered_and_cover_every_letter(text in generate_edge_case_text()) {
            let mut end = 0;
            for token in collect_tokens(&text) {
                prop_assert!(!token.text(&text).is_empty());
                prop_assert!(!text[end..token.start as usize].contains(char::is_alphabetic));
                end = token.end as usize;
            }
            prop_assert!(!text[end..].contains(char::is_alphabetic));
        }
    }
}
