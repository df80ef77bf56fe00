//! Looks up each token once and caches the per-word data that later stages need.

use std::sync::OnceLock;

use super::hash_table::hash_key;
use super::language::compute_word_english_score;
use super::roles::WordRole;
use super::speller::Speller;
use super::tagger::WordProfile;
use super::tagger::features::{TokenCase, compute_word_key};
use super::{Models, Token, TokenKind, fold_text};

/// Precomputed data for a word in the tagger's vocabulary.
pub(super) struct KnownWord {
    pub profile: WordProfile,
    pub english_score: f32,
    pub role: WordRole,
}

/// One slot per word in the tagger's vocabulary, initialized lazily and shared by all threads.
pub(super) struct WordCache(Box<[OnceLock<KnownWord>]>);

impl WordCache {
    pub fn new(word_count: usize) -> Self {
        Self(std::iter::repeat_with(OnceLock::new).take(word_count).collect())
    }
}

/// The lookup results for one text, indexed by token.
pub(super) struct TokenLookups<'a> {
    pub known_words: Vec<Option<&'a KnownWord>>,
    pub cases: Vec<TokenCase>,
    pub speller: &'a Speller,
}

/// A per-thread, direct-mapped cache of recent token lookups.
pub(super) struct TokenLookupCache {
    /// `(key, index in the WordCache, case)` entries; see [`pack_cache_key`]. The length is a power
    /// of two.
    slots: Vec<(u128, Option<u32>, TokenCase)>,
    miss_count: usize,
    folded: String,
}

/// Initial cache size. It is small so that an analyzer for a single text is cheap to create.
const MIN_CACHE_SLOTS: usize = 1 << 8;
const MAX_CACHE_SLOTS: usize = 1 << 15;

impl TokenLookupCache {
    fn with_slot_count(slot_count: usize) -> Self {
        Self {
            slots: vec![(0, None, TokenCase::Padding); slot_count],
            miss_count: 0,
            folded: String::new(),
        }
    }
}

impl Default for TokenLookupCache {
    fn default() -> Self {
        Self::with_slot_count(MIN_CACHE_SLOTS)
    }
}

/// Packs all inputs of the lookup of `token` (bytes, length and kind) into a key. Returns `None` if
/// they do not fit in 128 bits.
#[inline]
fn pack_cache_key(text: &str, token: &Token) -> Option<u128> {
    let ignores_text = matches!(token.kind, TokenKind::Link | TokenKind::Mention);
    let length = if ignores_text { 0 } else { token.end - token.start };
    // Reading a fixed number of bytes and masking them avoids an unpredictable branch on the
    // length.
    let rest = Some(&text.as_bytes()[token.start as usize..]).filter(|_| length < 16)?;
    let bytes = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    let token_bytes = u128::from_le_bytes(bytes) & ((1 << (8 * length)) - 1);
    Some(token_bytes << 8 | u128::from(length << 4 | (token.kind as u32 + 1)))
}

impl Models {
    pub(super) fn look_up_tokens(
        &self,
        text: &str,
        tokens: &mut [Token],
        cache: &mut TokenLookupCache,
    ) -> TokenLookups<'_> {
        if cache.miss_count > cache.slots.len() && cache.slots.len() < MAX_CACHE_SLOTS {
            *cache = TokenLookupCache::with_slot_count(2 * cache.slots.len());
        }
        let TokenLookupCache { slots, miss_count, folded } = cache;
        let shift = u64::BITS - slots.len().ilog2();
        self.unmark_complete_word(text, tokens, folded);
        let look_up_token = |token: &Token| {
            let (index, case) = match pack_cache_key(text, token) {
                Some(key) => {
                    let key_hash =
                        (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                    let slot = &mut slots[(key_hash >> shift) as usize];
                    if slot.0 != key {
                        let (index, case) = self.find_token(text, token, folded);
                        (*slot, *miss_count) = ((key, index, case), *miss_count + 1);
                    }
                    (slot.1, slot.2)
                }
                None => self.find_token(text, token, folded),
            };
            (index.and_then(|index| self.word_cache.0[index as usize].get()), case)
        };
        let (known_words, cases) = tokens.iter().map(look_up_token).unzip();
        TokenLookups { known_words, cases, speller: &self.speller }
    }

    /// Returns the [`WordCache`] index of `token` or of its standard form, and the case of `token`.
    fn find_token(
        &self,
        text: &str,
        token: &Token,
        folded: &mut String,
    ) -> (Option<u32>, TokenCase) {
        let case = TokenCase::from_token(token.text(text), token.kind);
        folded.clear();
        if !matches!(token.kind, TokenKind::Link | TokenKind::Mention | TokenKind::Hashtag) {
            fold_text(token.text(text), folded);
        }
        let index = self.find_word(&compute_word_key(folded, token.kind)).or_else(|| {
            // An unknown capitalized word is more often a name than a misspelling.
            self.find_word(
                &self.speller.find_standard_form(folded, case == TokenCase::Capitalized)?,
            )
        });
        (index, case)
    }

    /// Returns the [`WordCache`] index of `key`, initializing the slot on first use.
    fn find_word(&self, key: &str) -> Option<u32> {
        let (index, entry) = self.tagger.vectors.find_entry(hash_key(key))?;
        self.word_cache.0[index].get_or_init(|| KnownWord {
            profile: self.tagger.compute_profile(entry),
            english_score: compute_word_english_score(key, &self.speller),
            role: WordRole::from_word(key),
        });
        Some(index as u32)
    }

    /// Reclassifies a frequent word before a final "…" as complete, unless `text` is a retweet at
    /// Twitter's length limit, where truncation can occur at any character.
    fn unmark_complete_word(&self, text: &str, tokens: &mut [Token], folded: &mut String) {
        const MIN_TRUNCATED_RETWEET_BYTES: usize = 139;
        const MIN_COMPLETE_WORD_FREQUENCY: f32 = 2000.0;
        let Some(truncated_token) =
            tokens.iter_mut().rev().take(3).find(|token| token.kind == TokenKind::Truncated)
        else {
            return;
        };
        folded.clear();
        fold_text(truncated_token.text(text), folded);
        let is_common = folded.len() > 3
            && self
                .get_word_info(folded)
                .is_some_and(|info| info.frequency > MIN_COMPLETE_WORD_FREQUENCY);
        let is_truncated_retweet =
            text.starts_with("RT @") && text.len() >= MIN_TRUNCATED_RETWEET_BYTES;
        if is_common && !is_truncated_retweet {
            truncated_token.kind = TokenKind::Word;
        }
    }
}
