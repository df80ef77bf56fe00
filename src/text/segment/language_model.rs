//! A back-off n-gram model of English, queried directly in the model file's bytes.

use std::sync::LazyLock;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::NormalizedWords;
use crate::text::hash_table::PackedHashTable;

/// Each value is one byte of log probability and one byte of back-off weight.
type NgramTable = PackedHashTable<3, 2>;

/// Maximum number of words in an n-gram.
pub(super) const MAX_NGRAM_ORDER: usize = 5;
/// Quantization steps of a stored value per factor of ten.
const QUANTIZATION_STEPS: f32 = 25.0;
/// The log probability of an unknown word. A model's `<unk>` entry is the total for all unknown
/// words, so using it would give random strings a high fluency.
const UNKNOWN_WORD_LOG_PROBABILITY: f32 = -7.5;

static MODEL: &[u8] = include_bytes!("../../../models/ngrams.bin");

/// An n-gram with its base-10 log probability and back-off weight.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ngram {
    /// The hash from [`compute_ngram_key`].
    pub key: u64,
    /// The log probability of the last word, given the preceding words.
    pub log_probability: f32,
    /// The log weight added when this n-gram is the context of a word that it was not observed
    /// with.
    pub back_off: f32,
}

/// A back-off n-gram model: the probability of each word given the preceding words.
pub struct LanguageModel(NgramTable);

/// Returns the table key of the n-gram whose words have `word_hashes`.
pub(crate) fn compute_ngram_key(word_hashes: &[u64]) -> u64 {
    word_hashes.iter().rfold(0, prepend_word_to_key)
}

fn prepend_word_to_key(key: u64, word_hash: &u64) -> u64 {
    xxh3_64_with_seed(&word_hash.to_le_bytes(), key)
}

impl LanguageModel {
    /// Returns the trigram model embedded in the binary.
    pub fn embedded() -> &'static Self {
        static EMBEDDED: LazyLock<LanguageModel> = LazyLock::new(|| {
            LanguageModel(NgramTable::from_bytes(MODEL).expect("the embedded model is well formed"))
        });
        &EMBEDDED
    }

    /// Builds a model from `ngrams`. If several share a key, the most probable one is retained.
    pub(crate) fn new(ngrams: Vec<Ngram>) -> Self {
        let entries = ngrams.into_iter().map(|Ngram { key, log_probability, back_off }| {
            (
                key,
                [
                    (-log_probability * QUANTIZATION_STEPS).round() as u8,
                    (back_off * QUANTIZATION_STEPS).round() as i8 as u8,
                ],
            )
        });
        let mut entries = Vec::from_iter(entries);
        entries.sort_unstable();
        entries.dedup_by_key(|&mut (key, _)| key);
        Self(NgramTable::from_entries(entries, 8))
    }

    /// Returns the serialized model.
    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// Returns the hash of the serialized model.
    pub fn compute_hash(&self) -> u64 {
        xxh3_64(self.as_bytes())
    }

    /// Returns the mean log probability of `words` and their end-of-sentence markers, which is the
    /// negative log perplexity. Returns negative infinity if there are no words.
    pub fn compute_fluency(&self, words: &NormalizedWords) -> f32 {
        let (mut log_probability_sum, mut word_count) = (0.0, 0);
        for sentence in words.iter_sentences() {
            for index in 1..sentence.len() {
                log_probability_sum += self
                    .compute_conditionals(&sentence[..index], sentence[index])[MAX_NGRAM_ORDER - 1];
                word_count += 1;
            }
        }
        if word_count == 0 { f32::NEG_INFINITY } else { log_probability_sum / word_count as f32 }
    }

    /// Returns the conditional log probabilities of `word`. Element `n` is conditioned on the last
    /// `n` words of `history`.
    pub(crate) fn compute_conditionals(
        &self,
        history: &[u64],
        word: u64,
    ) -> [f32; MAX_NGRAM_ORDER] {
        let (mut key, mut context) = (compute_ngram_key(&[word]), 0);
        let unigram_log_probability = self
            .find_ngram(key)
            .map_or(UNKNOWN_WORD_LOG_PROBABILITY, |entry| entry.log_probability);
        let mut log_probabilities = [unigram_log_probability; MAX_NGRAM_ORDER];
        for (length, word) in (1..MAX_NGRAM_ORDER).zip(history.iter().rev()) {
            (key, context) = (prepend_word_to_key(key, word), prepend_word_to_key(context, word));
            // A model contains the context of each of its n-grams, so no longer n-gram can match.
            let Some(context) = self.find_ngram(context) else { break };
            let backed_off = context.back_off + log_probabilities[length - 1];
            log_probabilities[length..]
                .fill(self.find_ngram(key).map_or(backed_off, |entry| entry.log_probability));
        }
        log_probabilities
    }

    fn find_ngram(&self, key: u64) -> Option<Ngram> {
        let (_, &[probability, back_off]) = self.0.find_entry(key)?;
        let (probability, back_off) = (-f32::from(probability), f32::from(back_off as i8));
        Some(Ngram {
            key,
            log_probability: probability / QUANTIZATION_STEPS,
            back_off: back_off / QUANTIZATION_STEPS,
        })
    }
}
