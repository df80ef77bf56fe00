//! Matches whole words and phrases in a text, for muting, watch lists, keywords and phrase counts.

use foldhash::HashMap;

use super::{fold::append_plain_text, is_stop_word};

/// A set of phrases to search texts for.
///
/// A phrase matches where the text has the same characters, punctuation included, and no word
/// continues across either end. Any run of whitespace equals one space. HTML entities, styled
/// letters and curly quotes equal their plain forms. A match cannot start inside a URL.
///
/// Case is ignored, except in an acronym that spells a stop word: `US` does not match "us".
#[derive(Debug)]
pub struct PhraseMatcher {
    /// Patterns by the [`hash_token`] of their first token. A pattern is lower-case except for the
    /// letters that must be upper-case in the text.
    patterns: HashMap<u64, Vec<String>>,
    /// If there is only one pattern, its longest run of ASCII letters and digits, in lower case.
    required_substring: Option<String>,
}

impl PhraseMatcher {
    /// Builds a matcher for `phrases`, ignoring any phrase that has no visible character.
    pub fn new(phrases: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut patterns = HashMap::<_, Vec<_>>::default();
        for phrase in phrases {
            let pattern = Self::normalize_phrase(phrase.as_ref());
            if !pattern.is_empty() {
                patterns.entry(hash_token(&pattern).0).or_default().push(pattern);
            }
        }
        let required_substring = match patterns.values().flatten().collect::<Vec<_>>()[..] {
            [pattern] => {
                let runs = pattern.split(|character: char| !character.is_ascii_alphanumeric());
                runs.max_by_key(|run| run.len()).map(str::to_ascii_lowercase)
            }
            _ => None,
        };
        Self { patterns, required_substring }
    }

    /// Returns the canonical form of `phrase`. Phrases with one canonical form match the same
    /// texts.
    pub fn normalize_phrase(phrase: &str) -> String {
        let phrase = normalize_text(phrase);
        // Case carries no information in a phrase such as "NOT GUILTY".
        let has_acronyms = !phrase.contains(' ') || phrase.contains(char::is_lowercase);
        let words = phrase.split(' ').map(|word| {
            let lowercase: String = word.chars().map(fold_case).collect();
            let is_acronym = word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_uppercase());
            let is_case_sensitive = has_acronyms && is_acronym && is_stop_word(&lowercase);
            if is_case_sensitive { word.to_owned() } else { lowercase }
        });
        words.collect::<Vec<_>>().join(" ")
    }

    /// Returns `true` if there are no phrases, in which case no text matches.
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Returns `true` if `text` contains at least one of the phrases.
    pub fn is_match(&self, text: &str) -> bool {
        let is_missing = |substring| !contains_folded(text, substring);
        if self.is_empty() || self.required_substring.as_deref().is_some_and(is_missing) {
            return false;
        }
        let text = normalize_text(text);
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let (hash, token_length) = hash_token(rest);
            let mut patterns = self.patterns.get(&hash).into_iter().flatten();
            if patterns.any(|pattern| starts_with_pattern(rest, pattern)) {
                return true;
            }
            rest = &rest[token_length..];
            if rest.starts_with("://") {
                rest = rest.split_once(' ').map_or("", |(_, after_url)| after_url);
            }
            rest = rest.strip_prefix(' ').unwrap_or(rest);
        }
        false
    }
}

fn is_plain_ascii(text: &str) -> bool {
    text.is_ascii() && !text.contains('&')
}

/// Returns `true` if the normalized, case-folded `text` may contain `substring`, which has no spaces.
/// Normalizes only the words that need it, so it is several times faster than a full match.
fn contains_folded(text: &str, substring: &str) -> bool {
    let word_contains =
        |word| normalize_text(word).chars().map(fold_case).collect::<String>().contains(substring);
    let mut irregular_words = text.split_ascii_whitespace().filter(|word| !is_plain_ascii(word));
    text.to_ascii_lowercase().contains(substring)
        || !is_plain_ascii(text) && irregular_words.any(word_contains)
}

/// Returns `text` in plain characters with single spaces between words. Case is preserved.
fn normalize_text(text: &str) -> String {
    let mut normalized = String::with_capacity(text.len() + 1);
    let mut decoded = String::new();
    let mut push_word = |word: &str| normalized.extend([word, " "]);
    for word in text.split_ascii_whitespace() {
        if is_plain_ascii(word) {
            push_word(word);
            continue;
        }
        decoded.clear();
        // NFKC would append "TM" to the preceding word.
        for part in word.split('™') {
            append_plain_text(part, &mut decoded);
            decoded.push('™');
        }
        decoded.pop();
        decoded.split_whitespace().for_each(&mut push_word);
    }
    normalized.pop();
    normalized
}

/// Returns the case-insensitive hash and the byte length of the first token of `text`. A token is a
/// run of word characters, or any other single character.
fn hash_token(text: &str) -> (u64, usize) {
    let mut hash = 0u64;
    for (offset, character) in text.char_indices() {
        if !is_word_character(character) {
            return if offset == 0 {
                (character.into(), character.len_utf8())
            } else {
                (hash, offset)
            };
        }
        hash = hash.wrapping_mul(131).wrapping_add(fold_case(character).into());
    }
    (hash, text.len())
}

fn starts_with_pattern(text: &str, pattern: &str) -> bool {
    let mut characters = text.chars();
    let has_prefix = pattern.chars().all(|expected| {
        characters.next().is_some_and(|actual| actual == expected || fold_case(actual) == expected)
    });
    has_prefix
        && !(pattern.ends_with(is_word_character)
            && characters.next().is_some_and(is_word_character))
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn fold_case(character: char) -> char {
    match character {
        _ if character.is_ascii() => character.to_ascii_lowercase(),
        'ς' => 'σ',
        _ if is_word_character(character) => character.to_lowercase().next().unwrap_or(character),
        _ => character,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phrase_matches_whole_words_with_its_punctuation() {
        let cases: [(&str, &[&str], &[&str]); 14] = [
            ("art", &["Modern ART!", "#art", "@art", "art’s", "𝐚𝐫𝐭", "Art™"], &["party", "art_x"]),
            ("art", &["https://a.example/x art"], &["https://a.example/art", "artist", ""]),
            ("New  York", &["in new\n york.", "new&nbsp;york"], &["new yorker", "new, york"]),
            ("c++", &["C++", "c++20 is out"], &["plan c", "c + +", "abc++"]),
            ("AT&T outage", &["at&amp;t outage"], &["at t outage"]),
            ("🎉", &["yes🎉", "🎉\u{fe0f}"], &["yes"]),
            ("#quake", &["big#Quake", "＃quake"], &["quake", "# quake", "#quakes"]),
            ("@WHO", &["cc @who."], &["WHO", "@WHO_Europe"]),
            ("US", &["the US's", "#US"], &["help us", "The Last of Us", "USA"]),
            ("us", &["US", "help us"], &["bus"]),
            ("US Senate", &["US SENATE", "US senate"], &["tell us senate"]),
            ("NOT GUILTY", &["not not guilty"], &["guilty", "not so guilty"]),
            ("Οδός", &["ΟΔΌΣ"], &["οδό"]),
            ("https://a.example", &["see https://a.example/x"], &["https://b.example"]),
        ];
        for (phrase, matching_texts, other_texts) in cases {
            // A single phrase also goes through `required_substring`.
            for matcher in [PhraseMatcher::new([phrase]), PhraseMatcher::new([phrase, "new deal"])]
            {
                for text in matching_texts {
                    assert!(matcher.is_match(text), "`{phrase}` must match `{text}`");
                }
                for text in other_texts {
                    assert!(!matcher.is_match(text), "`{phrase}` must not match `{text}`");
                }
            }
        }
    }

    #[test]
    fn invisible_phrases_are_ignored() {
        assert!(PhraseMatcher::new([" ", "\u{200b}"]).is_empty());
    }
}
