//! Twevent's tweet segmentation (Li, Sun and Datta 2012) and the language model that it uses.
//!
//! The n-gram service that Twevent used no longer exists. Here, a phrase's prior probability
//! interpolates its count in the day's texts with the embedded language model.

mod arpa;
pub(crate) mod language_model;
mod stickiness;
mod words;

use std::ops::Range;

pub use arpa::ArpaError;
use foldhash::HashMap;
pub use language_model::LanguageModel;
use language_model::{MAX_NGRAM_ORDER, compute_ngram_key};
use stickiness::{compute_stickiness, find_best_segmentation};
pub use words::NormalizedWords;
use words::WordBoundary;

use super::{Models, anchors::write_anchor_key, is_stop_word};

/// Weight of the language model in the interpolation, as a pseudo-count of words in the day.
const MODEL_PSEUDO_WORD_COUNT: f64 = 1e6;
/// Minimum occurrences of a phrase in a day for its count to be used. Lower counts are unreliable
/// and would join any two rare words into a segment.
const MIN_PHRASE_OCCURRENCES: usize = 3;
/// Lower bound on the prior of a phrase with Q = 1, as a fraction of its rarest word's prior.
const MIN_ANCHOR_PRIOR_RATIO: f64 = 0.1;

/// Counts the n-grams without stop words in a collection of texts.
#[derive(Default)]
pub struct PhraseCounter {
    keys: Vec<u64>,
    word_count: usize,
}

impl PhraseCounter {
    /// Counts the n-grams in `words`, the words of one text.
    pub fn add_text(&mut self, words: &NormalizedWords) {
        self.word_count += words.keys.len();
        for run in words.split_at_boundaries(WordBoundary::Break) {
            let mut first = run.start;
            for last in run {
                if is_ignored_word(words.get_phrase(last..last + 1)) {
                    first = last + 1;
                }
                let starts = (first..=last).rev().take(MAX_NGRAM_ORDER);
                self.keys.extend(starts.map(|start| compute_ngram_key(&words.keys[start..=last])));
            }
        }
    }

    /// Builds a segmenter from the counts. The result is independent of the order of the texts.
    pub fn into_segmenter(mut self, models: &Models) -> Segmenter<'_> {
        self.keys.sort_unstable();
        let repeated = self
            .keys
            .chunk_by(u64::eq)
            .filter(|occurrences| occurrences.len() >= MIN_PHRASE_OCCURRENCES);
        let counts =
            repeated.map(|occurrences| (occurrences[0], occurrences.len() as u32)).collect();
        Segmenter { models, counts, word_count: self.word_count as f64 }
    }
}

/// Splits texts into segments.
pub struct Segmenter<'a> {
    models: &'a Models,
    counts: HashMap<u64, u32>,
    word_count: f64,
}

/// The statistics of an n-gram that may be a segment or part of one.
#[derive(Clone, Copy, Default)]
struct SegmentCandidate {
    /// The prior probability, Pr in the paper.
    prior: f64,
    /// The anchor probability, Q in the paper.
    anchor_probability: f64,
    /// `false` if a stop word is at either end, or is inside a phrase that is not a Wikipedia
    /// anchor.
    may_be_segment: bool,
}

impl Segmenter<'_> {
    /// Splits `words` into segments and returns them in text order.
    pub fn split_segments<'w>(&self, words: &'w NormalizedWords) -> impl Iterator<Item = &'w str> {
        let phrases = self.compute_candidates(words);
        let score = move |segment: Range<usize>| {
            let phrase = |words: Range<usize>| phrases[words.start][words.len() - 1];
            let SegmentCandidate { anchor_probability, may_be_segment, .. } =
                phrase(segment.clone());
            if !may_be_segment {
                return (segment.len() == 1).then_some(0.0);
            }
            Some(compute_stickiness(segment, anchor_probability, |words| phrase(words).prior))
        };
        let split = words
            .split_at_boundaries(WordBoundary::Break)
            .flat_map(move |words| find_best_segmentation(words, &score));
        split.map(|segment| words.get_phrase(segment)).filter(|segment| !is_ignored_word(segment))
    }

    /// Returns, for each word, the candidates that start at it, shortest first.
    fn compute_candidates(
        &self,
        words: &NormalizedWords,
    ) -> Vec<[SegmentCandidate; MAX_NGRAM_ORDER]> {
        let (keys, model) = (&words.keys, LanguageModel::embedded());
        let is_ignored = Vec::from_iter(words.iter().map(is_ignored_word));
        let conditionals =
            (0..keys.len()).map(|index| model.compute_conditionals(&keys[..index], keys[index]));
        let conditionals = Vec::from_iter(conditionals);
        let mut phrases = vec![[SegmentCandidate::default(); MAX_NGRAM_ORDER]; keys.len()];
        let mut key = String::new();
        for run in words.split_at_boundaries(WordBoundary::Break) {
            // Iterate backwards so that a phrase's unigrams are computed before the phrase.
            for start in run.clone().rev() {
                let (mut model_log_probability, mut min_word_prior, mut has_ignored_word) =
                    (0.0, 1.0f64, false);
                for (context_length, last) in (start..run.end).take(MAX_NGRAM_ORDER).enumerate() {
                    model_log_probability += f64::from(conditionals[last][context_length]);
                    has_ignored_word |= is_ignored[last];
                    let mut phrase = SegmentCandidate {
                        prior: 10f64.powf(model_log_probability),
                        ..SegmentCandidate::default()
                    };
                    if !has_ignored_word {
                        phrase.prior = self.interpolate_prior(&keys[start..=last], phrase.prior);
                    }
                    if !is_ignored[start] && !is_ignored[last] {
                        write_anchor_key(words.get_phrase(start..last + 1), &mut key);
                        let anchor_probability = self.models.get_exact_anchor_probability(&key);
                        phrase.anchor_probability = anchor_probability.unwrap_or(0.0).into();
                        phrase.may_be_segment = !has_ignored_word || anchor_probability.is_some();
                    }
                    let word = if last == start { phrase } else { phrases[last][0] };
                    min_word_prior = min_word_prior.min(word.prior);
                    let min_prior =
                        MIN_ANCHOR_PRIOR_RATIO * phrase.anchor_probability * min_word_prior;
                    phrases[start][context_length] =
                        SegmentCandidate { prior: phrase.prior.max(min_prior), ..phrase };
                }
            }
        }
        phrases
    }

    /// Returns the relative frequency of `phrase` in the day, smoothed with `model_probability`.
    fn interpolate_prior(&self, phrase: &[u64], model_probability: f64) -> f64 {
        let count = self.counts.get(&compute_ngram_key(phrase)).copied().unwrap_or(0);
        (f64::from(count) + MODEL_PSEUDO_WORD_COUNT * model_probability)
            / (self.word_count + MODEL_PSEUDO_WORD_COUNT)
    }
}

/// Returns `true` if `word` is a stop word or a single byte. Twevent ignores both.
fn is_ignored_word(word: &str) -> bool {
    word.len() < 2 || !word.contains(' ') && is_stop_word(word)
}

#[cfg(test)]
pub(crate) mod tests;
