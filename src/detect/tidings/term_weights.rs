//! Per-term weights for news categories and for newsworthiness.

use std::sync::LazyLock;

use crate::{model::Category, text::hash_table::PackedHashTable};

pub(super) const MODEL_FILE: &[u8] = include_bytes!("../../../models/topics.bin");

/// The predicted categories, in the order of the stored weights.
pub(crate) const CATEGORIES: [Category; 9] = [
    Category::Conflict,
    Category::Disaster,
    Category::Politics,
    Category::Law,
    Category::Business,
    Category::Science,
    Category::Health,
    Category::Culture,
    Category::Sport,
];

/// Fixed-point scale of a stored weight: quantization steps per unit.
const WEIGHT_SCALE: f32 = 16.0;

type TermWeightTable = PackedHashTable<3, { CATEGORIES.len() + 1 }>;

/// The learned weights of one term.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TermWeights {
    /// The log ratio of the term's frequency in news summaries to its frequency in tweets.
    pub news_log_ratio: f32,
    /// The term's weight for each of [`CATEGORIES`].
    pub category_weights: [f32; CATEGORIES.len()],
}

impl TermWeights {
    /// Looks up the term `key` in the embedded model. Returns `None` for an unknown term.
    pub fn from_key(key: u64) -> Option<Self> {
        static TABLE: LazyLock<TermWeightTable> = LazyLock::new(|| {
            PackedHashTable::from_bytes(MODEL_FILE).expect("the embedded topics are well formed")
        });
        let [news_log_ratio, weights @ ..] =
            TABLE.find_entry(key)?.1.map(|quantized| f32::from(quantized as i8) / WEIGHT_SCALE);
        Some(Self { news_log_ratio, category_weights: weights })
    }
}

/// Returns the score of each category for a text with these `terms`.
pub(crate) fn compute_category_scores(
    terms: impl Iterator<Item = TermWeights>,
) -> [f32; CATEGORIES.len()] {
    let mut scores = [0.0; CATEGORIES.len()];
    for term in terms {
        scores.iter_mut().zip(term.category_weights).for_each(|(score, weight)| *score += weight);
    }
    scores
}

/// Returns the index in [`CATEGORIES`] of the highest of `scores`.
pub(crate) fn find_best_category(scores: &[f32; CATEGORIES.len()]) -> usize {
    (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0)
}

/// Serializes `term_weights` (pairs of term key and weights) into a model file.
pub(crate) fn encode_model(term_weights: impl Iterator<Item = (u64, TermWeights)>) -> Vec<u8> {
    let entries =
        term_weights.map(|(key, TermWeights { news_log_ratio, category_weights: weights })| {
            let values = std::array::from_fn(|index| {
                index.checked_sub(1).map_or(news_log_ratio, |index| weights[index])
            });
            (key, values.map(|value: f32| (value * WEIGHT_SCALE).round() as i8 as u8))
        });
    TermWeightTable::from_entries(entries.collect(), 4).as_bytes().to_vec()
}
