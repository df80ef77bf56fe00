//! Anchor probability Q: the probability that a phrase is link text in a Wikipedia article that
//! contains it.

use super::fold::strip_accents;
use super::hash_table::{PackedHashTable, hash_key};

/// Two check bytes and eight entries per bucket give a false positive rate of 1 in 8,000.
pub(crate) type AnchorTable = PackedHashTable<2, 1>;

/// Maximum number of words in a key.
pub(crate) const MAX_ANCHOR_WORDS: usize = 6;

/// Pseudo-count of articles without the link, added to every denominator so that one link in one
/// article is weak evidence.
const SMOOTHING_ARTICLE_COUNT: f32 = 1.0;

/// Quantized anchor probabilities by phrase hash.
pub(crate) struct AnchorProbabilities(pub AnchorTable);

impl AnchorProbabilities {
    /// Builds the table from `(key hash, articles that link it, articles that contain it)` triples.
    pub fn from_counts(counts: impl Iterator<Item = (u64, u32, u32)>) -> Self {
        let entries = counts.filter_map(|(key, link_count, article_count)| {
            let probability = link_count as f32
                / (article_count.max(link_count) as f32 + SMOOTHING_ARTICLE_COUNT);
            // The square root gives finer quantization to small values, which are the most common.
            let quantized = (probability.sqrt() * 255.0).round() as u8;
            (quantized > 0).then_some((key, [quantized]))
        });
        Self(AnchorTable::from_entries(entries.collect(), 8))
    }

    /// Returns Q for `phrase`. For an unknown phrase, returns the maximum over its word n-grams of
    /// Q times the fraction of the words that the n-gram covers.
    pub fn estimate_probability(&self, phrase: &str) -> f32 {
        let mut key = String::with_capacity(phrase.len());
        write_anchor_key(phrase, &mut key);
        if let Some(probability) = self.get_exact_probability(&key) {
            return probability;
        }
        let word_count = key.split(' ').count() as f32;
        let scale_probability = |(ngram, ngram_length)| {
            Some(self.get_exact_probability(ngram)? * ngram_length as f32 / word_count)
        };
        iter_word_ngrams(&key).filter_map(scale_probability).fold(0.0, f32::max)
    }

    /// Returns Q for `key`, without back-off.
    pub fn get_exact_probability(&self, key: &str) -> Option<f32> {
        self.0
            .find_entry(hash_key(key))
            .map(|(_, &[quantized])| (f32::from(quantized) / 255.0).powi(2))
    }
}

/// Iterates over the n-grams of `key` of up to [`MAX_ANCHOR_WORDS`] words, with their word counts.
pub(crate) fn iter_word_ngrams(key: &str) -> impl Iterator<Item = (&str, usize)> {
    let find_spaces = |text| memchr::memchr_iter(b' ', str::as_bytes(text));
    let suffixes =
        [0].into_iter().chain(find_spaces(key).map(|space| space + 1)).map(|start| &key[start..]);
    suffixes.flat_map(move |suffix| {
        find_spaces(suffix)
            .chain([suffix.len()])
            .map(|end| &suffix[..end])
            .zip(1..=MAX_ANCHOR_WORDS)
    })
}

/// Replaces `key` with the words of `phrase` in lower case, without accents or apostrophes.
pub(crate) fn write_anchor_key(phrase: &str, key: &mut String) {
    key.clear();
    let mut push_char = |character: char| match character {
        '\'' | '’' => {}
        _ if character.is_ascii_alphanumeric() => key.push(character.to_ascii_lowercase()),
        _ if character.is_alphanumeric() => key.extend(character.to_lowercase()),
        _ if key.is_empty() || key.ends_with(' ') => {}
        _ => key.push(' '),
    };
    for character in phrase.chars() {
        if character.is_ascii() {
            push_char(character)
        } else {
            strip_accents(character, &mut push_char)
        }
    }
    key.truncate(key.trim_end().len());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_smoothed_and_unknown_phrases_back_off() {
        let counts = [("new york", 90, 99), ("cote divoire", 1, 1), ("the", 1, 1_000_000)];
        let anchors =
            AnchorProbabilities::from_counts(counts.into_iter().map(
                |(key, link_count, article_count)| (hash_key(key), link_count, article_count),
            ));
        for (phrase, expected) in [
            ("new york", 0.9),
            ("Côte d’Ivoire!", 0.5),
            ("the new york mayor", 0.45),
            ("the", 0.0),
            ("", 0.0),
        ] {
            assert!((anchors.estimate_probability(phrase) - expected).abs() < 0.01, "{phrase}");
        }
    }
}
