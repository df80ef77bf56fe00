//! Splits a token into words and computes each word's term key.
//!
//! Hashtags, handles and hyphenated words are split into their words, so `#SplashMountain` and
//! "Splash Mountain" produce the same terms.

use std::{
    borrow::Cow,
    num::NonZeroU64,
    sync::{Mutex, PoisonError},
};

use rust_stemmers::{Algorithm, Stemmer};

use super::cues::CuePhraseIndex;
use crate::{
    detect::{
        interner::{KeyInterner, hash_key_pair, hash_text},
        ragged::RaggedArray,
    },
    text::{Models, Token, TokenKind, is_stop_word},
};

/// Maximum number of words extracted from one token.
const MAX_TOKEN_WORDS: usize = 8;
/// Number of cached spellings above which a cache is cleared.
const MAX_CACHED_SPELLINGS: usize = 400_000;
/// Maximum number of idle caches in the pool.
const MAX_POOLED_CACHES: usize = 2;
/// A word capitalized in more than this share of its occurrences is a name in any position.
const MIN_NAME_CAPITALIZED_SHARE: f32 = 0.7;

/// One word of a token.
#[derive(Clone, Copy)]
pub(super) struct TokenWord {
    /// The key of the word itself.
    pub key: u64,
    /// The key of its stem, unless it is a stop word, a date or a time of day.
    term_key: Option<NonZeroU64>,
    pub is_name: bool,
    /// `true` if the word is mostly lower case according to the lexicon.
    pub is_common: bool,
    /// The cue phrases that start with this word.
    pub phrases: CuePhraseIndex,
}

impl TokenWord {
    pub fn term_key(&self) -> Option<u64> {
        self.term_key.map(NonZeroU64::get)
    }
}

/// Returns the key of the pair term formed by the adjacent terms `first` and `second`.
pub(super) fn compute_pair_key(first: u64, second: u64) -> u64 {
    hash_key_pair(first, second) | 1
}

/// Returns `true` if `key` identifies a two-word term. Pair keys are odd and stem keys are even.
pub(crate) fn is_pair(key: u64) -> bool {
    key & 1 == 1
}

/// Caches the words of recently seen token spellings. Most tokens recur across days.
#[derive(Default)]
pub(super) struct SpellingCache {
    models_version: u64,
    spellings: KeyInterner,
    words: RaggedArray<TokenWord>,
    /// The spelling key of each token of the current text.
    keys: Vec<u64>,
    /// The interned id of each of `keys`.
    spelling_ids: Vec<u32>,
}

impl SpellingCache {
    /// Calls `callback` with a cache from the pool, or a new one, then pools it if there is capacity.
    pub fn with_pooled_cache<T>(models: &Models, callback: impl FnOnce(&mut Self) -> T) -> T {
        static CACHE_POOL: Mutex<Vec<SpellingCache>> = Mutex::new(Vec::new());
        let lock_pool = || CACHE_POOL.lock().unwrap_or_else(PoisonError::into_inner);
        let models_version = models.compute_version();
        let pooled = lock_pool().pop().filter(|cache| cache.models_version == models_version);
        let mut cache = pooled.unwrap_or_else(|| Self { models_version, ..Self::default() });
        let result = callback(&mut cache);
        let mut pool = lock_pool();
        if pool.len() < MAX_POOLED_CACHES {
            pool.push(cache);
        }
        result
    }

    /// Returns the words of each of `tokens`. Links, emoji, punctuation and truncated words have none.
    pub fn lookup_words(
        &mut self,
        models: &Models,
        text: &str,
        tokens: &[Token],
    ) -> impl Iterator<Item = &[TokenWord]> {
        if self.words.len() > MAX_CACHED_SPELLINGS {
            *self = Self { models_version: self.models_version, ..Self::default() };
        }
        self.keys.clear();
        self.keys.extend(tokens.iter().map(|token| compute_spelling_key(text, token)));
        self.spellings.prefetch_slots(&self.keys);
        self.spelling_ids.clear();
        for (token, &key) in tokens.iter().zip(&self.keys) {
            let (spelling_id, is_new) = self.spellings.intern(key);
            if is_new {
                let mut words = Vec::new();
                if has_words(token) {
                    split_token(models, text, token, |_, word| words.push(word));
                }
                self.words.push(words);
            }
            self.spelling_ids.push(spelling_id);
        }
        self.spelling_ids.iter().map(|&spelling_id| &self.words[spelling_id as usize])
    }
}

fn has_words(token: &Token) -> bool {
    matches!(
        token.kind,
        TokenKind::Word | TokenKind::Number | TokenKind::Hashtag | TokenKind::Mention
    )
}

/// Returns a cache key that covers every input on which the words of `token` depend.
fn compute_spelling_key(text: &str, token: &Token) -> u64 {
    // Using `type_bits` as the hash seed would make short words collide.
    let type_bits = u64::from(token.tag.is_name()) | (token.kind as u64) << 1;
    if has_words(token) { hash_text(token.text(text)) ^ type_bits } else { 0 }
}

/// Calls `on_word` with the normalized form and the [`TokenWord`] of each word in `token`.
pub(super) fn split_token(
    models: &Models,
    text: &str,
    token: &Token,
    mut on_word: impl FnMut(&str, TokenWord),
) {
    let token_text = token.text(text);
    // Acronyms such as "US" and "WHO" must not be treated as pronouns.
    let is_acronym =
        token.tag.is_name() && token_text.bytes().all(|byte| byte.is_ascii_uppercase());
    let mut normalized = String::new();
    if matches!(token.kind, TokenKind::Hashtag | TokenKind::Mention) {
        normalized = models.split_hashtag(token_text).join(" ");
    } else {
        models.normalize_token(text, token, &mut normalized);
    }
    // A score or a year range is not split at its hyphen.
    let has_letters = normalized.contains(char::is_alphabetic);
    for word in normalized.split(|c| c == ' ' || c == '-' && has_letters).take(MAX_TOKEN_WORDS) {
        on_word(word.trim_end_matches("'s"), analyze_word(models, word, is_acronym));
    }
}

pub(super) fn analyze_word(models: &Models, word: &str, is_acronym: bool) -> TokenWord {
    let key = hash_text(&strip_symbols(word));
    let base_form = word.trim_end_matches("'s");
    let is_content = is_acronym || !is_stop_word(word) && !is_calendar_word(base_form);
    let letters = Some(strip_symbols(base_form)).filter(|letters| is_content && letters.len() > 1);
    let term = letters.and_then(|letters| {
        NonZeroU64::new(hash_text(&Stemmer::create(Algorithm::English).stem(&letters)) & !1)
    });
    let capitalized =
        term.and_then(|_| models.get_word_info(base_form)).map(|info| info.capitalized_ratio);
    let is_name = capitalized.is_some_and(|share| share > MIN_NAME_CAPITALIZED_SHARE);
    let is_common = capitalized.is_some_and(|share| share < 0.5);
    TokenWord { key, term_key: term, is_name, is_common, phrases: CuePhraseIndex::from_word(key) }
}

/// Returns `word` without apostrophes, separators or currency signs.
fn strip_symbols(word: &str) -> Cow<'_, str> {
    const STRIPPED_SYMBOLS: [char; 6] = ['\'', '.', ',', '$', '£', '€'];
    if word.contains(STRIPPED_SYMBOLS) {
        word.replace(STRIPPED_SYMBOLS, "").into()
    } else {
        word.into()
    }
}

/// Returns `true` if `word` is a time of day, a day or a month. Such words burst periodically.
#[rustfmt::skip]
fn is_calendar_word(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
        && (word.contains(':') || word.ends_with("am") || word.ends_with("pm"))
    || matches!(word,
        "today" | "tonight" | "tomorrow" | "yesterday" | "weekend" | "morning" | "afternoon"
        | "evening" | "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday"
        | "sunday" | "january" | "february" | "march" | "april" | "june" | "july" | "august"
        | "september" | "october" | "november" | "december")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{ChunkLabel, Tag, TokenKind};

    #[test]
    fn word_key_is_independent_of_cache_contents() {
        let models = Models::embedded();
        let get_key = |cache: &mut SpellingCache, text, tag| {
            let (kind, chunk) = (TokenKind::Word, ChunkLabel::Outside);
            let token = Token { start: 0, end: 3, kind, tag, chunk, starts_sentence: false };
            cache.lookup_words(&models, text, &[token]).next().unwrap()[0].key
        };
        let (mut cold_cache, mut warm_cache) = (SpellingCache::default(), SpellingCache::default());
        get_key(&mut warm_cache, "Job", Tag::Noun);
        assert_eq!(
            get_key(&mut warm_cache, "Joe", Tag::ProperNoun),
            get_key(&mut cold_cache, "Joe", Tag::ProperNoun)
        );
    }
}
