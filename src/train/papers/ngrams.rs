//! A trigram model with absolute discounting and back-off.
//!
//! Kneser-Ney smoothing would predict slightly better, but its lower-order distributions are not
//! the raw frequencies that segmentation needs.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::text::segment::{
    LanguageModel,
    language_model::{Ngram, compute_ngram_key},
};

const ORDER: usize = 3;
/// The amount subtracted from each count to reserve probability mass for unseen continuations.
const DISCOUNT: f64 = 0.75;

struct CountedNgram {
    count: u32,
    /// The keys of the n-gram without its last word and without its first. `None` for a unigram.
    subgram_keys: Option<(u64, u64)>,
}

#[derive(Default)]
pub(super) struct NgramCounts {
    ngrams: HashMap<u64, CountedNgram>,
    word_count: usize,
}

impl NgramCounts {
    /// Counts the n-grams of `sentence`, which must include its start and end markers.
    pub fn add_sentence(&mut self, sentence: &[u64]) {
        // The start marker is never predicted.
        self.word_count += sentence.len() - 1;
        for ngram in (1..=ORDER).flat_map(|length| sentence.windows(length)) {
            let last_index = ngram.len() - 1;
            let compute_subgram_keys = || {
                (last_index > 0).then(|| {
                    (compute_ngram_key(&ngram[..last_index]), compute_ngram_key(&ngram[1..]))
                })
            };
            let entry = self.ngrams.entry(compute_ngram_key(ngram));
            entry
                .or_insert_with(|| CountedNgram { count: 0, subgram_keys: compute_subgram_keys() })
                .count += 1;
        }
    }

    /// Builds a model of the most frequent n-grams, at most `max_ngrams`. Pruning by count
    /// guarantees that the prefix and suffix of each retained n-gram are retained too.
    pub fn into_model(self, max_ngrams: usize) -> LanguageModel {
        let mut counts = Vec::from_iter(self.ngrams.values().map(|ngram| ngram.count));
        counts.sort_unstable();
        let cutoff_count = counts.iter().rev().nth(max_ngrams).copied().unwrap_or(0);
        let retained = self.ngrams.into_iter().filter(|(_, ngram)| ngram.count > cutoff_count);
        let retained = BTreeMap::from_iter(retained);
        let compute_probability = |ngram: &CountedNgram| match ngram.subgram_keys {
            Some((context, _)) => {
                (f64::from(ngram.count) - DISCOUNT) / f64::from(retained[&context].count)
            }
            None => f64::from(ngram.count) / self.word_count as f64,
        };

        // Per context, the probability mass of unseen continuations at this order and one lower.
        let mut remaining_mass = HashMap::default();
        for ngram in retained.values() {
            if let Some((context, suffix_key)) = ngram.subgram_keys {
                let (higher_order, lower_order) =
                    remaining_mass.entry(context).or_insert((1.0, 1.0));
                *higher_order -= compute_probability(ngram);
                *lower_order -= compute_probability(&retained[&suffix_key]);
            }
        }
        let ngrams = retained.iter().map(|(&key, ngram)| Ngram {
            key,
            log_probability: compute_probability(ngram).log10() as f32,
            back_off: remaining_mass.get(&key).map_or(0.0, |(higher_order, lower_order)| {
                f64::log10(higher_order / lower_order) as f32
            }),
        });
        LanguageModel::new(ngrams.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probabilities_sum_to_one_for_every_context() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut counts = NgramCounts::default();
        for _ in 0..300 {
            let words = Vec::from_iter((0..6).map(|_| rng.u64(2..14).min(rng.u64(2..14))));
            counts.add_sentence(&[&[0], &words[..], &[1]].concat());
        }
        let model = counts.into_model(200);
        for context in [&[][..], &[0], &[2], &[0, 2], &[3, 2], &[12, 13], &[99]] {
            let compute_probability =
                |word| 10f32.powf(model.compute_conditionals(context, word)[ORDER - 1]);
            let sum: f32 = (1..14).map(compute_probability).sum();
            // The stored logarithms are rounded.
            assert!((sum - 1.0).abs() < 0.08, "{context:?}: {sum}");
        }
    }
}
