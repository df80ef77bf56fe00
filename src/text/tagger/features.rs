//! The tagger's input features. Training and inference share these definitions.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::text::fold::append_plain_text;
use crate::text::{Tag, Token, TokenKind};

/// The capitalization of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenCase {
    /// Padding before the first token and after the last token of a line.
    Padding,
    /// No cased letters, or a link, mention, emoji or punctuation token.
    NoLetters,
    /// Only lower-case letters.
    Lower,
    /// Mixed case, starting with an upper-case letter.
    Capitalized,
    /// Exactly one letter, in upper case.
    Initial,
    /// Two or more letters, all upper-case.
    Upper,
    /// Mixed case, not starting with an upper-case letter.
    Mixed,
}

const CASE_COUNT: usize = 7;

impl TokenCase {
    /// Classifies the capitalization of `token_text`, a token of class `kind`.
    #[inline]
    pub fn from_token(token_text: &str, kind: TokenKind) -> Self {
        if matches!(
            kind,
            TokenKind::Link | TokenKind::Mention | TokenKind::Emoji | TokenKind::Punctuation
        ) {
            return Self::NoLetters;
        }
        if token_text.is_ascii() {
            return Self::from_case_flags(
                token_text
                    .bytes()
                    .map(|byte| (byte.is_ascii_uppercase(), byte.is_ascii_lowercase())),
            );
        }
        let mut word = String::new();
        append_plain_text(token_text, &mut word);
        Self::from_case_flags(
            word.chars().map(|character| (character.is_uppercase(), character.is_lowercase())),
        )
    }

    /// Classifies a token from one `(is_upper, is_lower)` pair per character.
    #[inline]
    fn from_case_flags(characters: impl Iterator<Item = (bool, bool)> + Clone) -> Self {
        let count_cases = |(upper_count, lower_count): (u32, u32),
                           (is_upper, is_lower): (bool, bool)| {
            (upper_count + u32::from(is_upper), lower_count + u32::from(is_lower))
        };
        match characters.clone().fold((0, 0), count_cases) {
            (0, 0) => Self::NoLetters,
            (0, _) => Self::Lower,
            (1, 0) => Self::Initial,
            (_, 0) => Self::Upper,
            _ if characters.take(1).any(|(is_upper, _)| is_upper) => Self::Capitalized,
            _ => Self::Mixed,
        }
    }
}

/// The capitalization style of a sentence, which determines how informative a word's case is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SentenceCaseStyle {
    /// Fewer than three words.
    Short,
    /// Normal sentence case.
    Ordinary,
    /// All words are lower-case.
    Lower,
    /// Title case.
    Title,
    /// At least three quarters of the words are upper-case.
    Upper,
}

const STYLE_COUNT: usize = 5;

impl SentenceCaseStyle {
    /// Classifies `sentence`, given the `cases` of its tokens.
    pub fn from_sentence(sentence: &[Token], cases: &[TokenCase]) -> Self {
        let (mut word_count, mut lower_count, mut long_lower_count, mut upper_count) = (0, 0, 0, 0);
        for (token, &case) in sentence.iter().zip(cases) {
            let is_word = token.kind == TokenKind::Word
                && !matches!(case, TokenCase::Initial | TokenCase::NoLetters);
            let is_lower = is_word && case == TokenCase::Lower;
            word_count += u32::from(is_word);
            lower_count += u32::from(is_lower);
            // Titles leave short function words in lower case.
            long_lower_count += u32::from(is_lower && token.end - token.start > 4);
            upper_count += u32::from(is_word && case == TokenCase::Upper);
        }
        match word_count {
            0..3 => Self::Short,
            _ if lower_count == word_count => Self::Lower,
            _ if upper_count * 4 >= word_count * 3 => Self::Upper,
            _ if lower_count + 3 * long_lower_count <= word_count / 3 => Self::Title,
            _ => Self::Ordinary,
        }
    }
}

const STYLE_ROW_OFFSET: usize = CASE_COUNT * CASE_COUNT * CASE_COUNT;
const TAG_ROW_OFFSET: usize = STYLE_ROW_OFFSET + STYLE_COUNT * CASE_COUNT * 2;
const HISTORY_VALUE_COUNT: usize = Tag::ALL.len() + 1;

/// Number of context weight rows, indexed by [`compute_case_rows`] and [`compute_history_rows`].
pub(crate) const CONTEXT_ROW_COUNT: usize = TAG_ROW_OFFSET + 2 * HISTORY_VALUE_COUNT;

/// Replaces `output` with two row indices per token of `line`. The first encodes the case of the
/// token and its neighbors; the second, its case, the sentence style and whether it is
/// sentence-initial.
pub(crate) fn compute_case_rows(line: &[Token], cases: &[TokenCase], output: &mut Vec<[u16; 2]>) {
    output.clear();
    let get_case = |index: usize| *cases.get(index).unwrap_or(&TokenCase::Padding) as usize;
    for sentence in line.chunk_by(|_, next| !next.starts_sentence) {
        let start = output.len();
        let style = SentenceCaseStyle::from_sentence(sentence, &cases[start..]) as usize;
        output.extend((start..start + sentence.len()).map(|index| {
            let neighbor_row = (get_case(index.wrapping_sub(1)) * CASE_COUNT + get_case(index))
                * CASE_COUNT
                + get_case(index + 1);
            let style_row = STYLE_ROW_OFFSET
                + (style * CASE_COUNT + get_case(index)) * 2
                + usize::from(index == start);
            [neighbor_row as u16, style_row as u16]
        }));
    }
}

/// Returns the row indices for `history`: the previous tag, then the tag before that.
#[inline]
pub(crate) fn compute_history_rows(history: [Option<Tag>; 2]) -> [u16; 2] {
    let index = |tag: Option<Tag>| tag.map_or(0, |tag| tag as usize + 1);
    [
        (TAG_ROW_OFFSET + index(history[0])) as u16,
        (TAG_ROW_OFFSET + HISTORY_VALUE_COUNT + index(history[1])) as u16,
    ]
}

/// Returns the vocabulary key of the token `folded`. Links, mentions, hashtags and multi-digit
/// numbers are too sparse to learn individually, so they map to placeholders.
#[inline]
pub(crate) fn compute_word_key(folded: &str, kind: TokenKind) -> Cow<'_, str> {
    match kind {
        TokenKind::Link => "<link>".into(),
        TokenKind::Mention => "<mention>".into(),
        TokenKind::Hashtag => "<hashtag>".into(),
        TokenKind::Emoji if !folded.is_ascii() => "<emoji>".into(),
        TokenKind::Number if folded.bytes().filter(u8::is_ascii_digit).count() > 1 => folded
            .chars()
            .map(|character| if character.is_ascii_digit() { '0' } else { character })
            .collect::<String>()
            .into(),
        TokenKind::Punctuation => folded[..folded.floor_char_boundary(3)].into(),
        _ => folded.into(),
    }
}

/// The feature shared by all out-of-vocabulary words.
pub(crate) const UNKNOWN_WORD_FEATURE: u64 = 0x9e37_79b9_7f4a_7c15;

/// Returns the feature hashes of the suffixes, prefixes, character pattern and length of `word`.
pub(crate) fn hash_spelling_features(word: &str) -> [u64; 9] {
    let suffix = |length| &word[word.floor_char_boundary(word.len().saturating_sub(length))..];
    let prefix = |length| &word[..word.ceil_char_boundary(length)];
    let mut pattern = [0; 6];
    let mut pattern_length = 0;
    for character in word.chars() {
        let class = match character {
            _ if character.is_alphabetic() => b'a',
            _ if character.is_numeric() => b'0',
            _ if character.is_ascii() => character as u8,
            _ => b'u',
        };
        if pattern_length < pattern.len() && !pattern[..pattern_length].ends_with(&[class]) {
            pattern[pattern_length] = class;
            pattern_length += 1;
        }
    }
    let length_and_vowel_flag =
        [word.len().min(9) as u8, u8::from(word.contains(['a', 'e', 'i', 'o', 'u', 'y']))];
    let affixes = [suffix(1), suffix(2), suffix(3), suffix(4), prefix(1), prefix(2), prefix(3)];
    let mut features =
        affixes.map(str::as_bytes).into_iter().chain([&pattern[..], &length_and_vowel_flag[..]]);
    std::array::from_fn(|seed| {
        xxh3_64_with_seed(features.next().unwrap_or_default(), seed as u64 + 1)
    })
}
