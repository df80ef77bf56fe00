//! Teacher networks, which are trained on tagged text and then tag the corpus for the student.

use fastrand::Rng;
use rayon::prelude::*;

use super::examples::{CaseVariants, TaggerExample, WordTable};
use super::network::{
    DropoutConfig, NetworkShape, TAG_COUNT, TaggerNetwork, add_elementwise, get_column_mut,
};
use super::vectors::Matrix;
use crate::text::Tag;
use crate::text::tagger::features::compute_history_rows;

const TEACHER_SHAPE: NetworkShape =
    NetworkShape { embedding_size: 48, hidden_size: 96, window_radius: 2 };
const DROPOUT_CONFIG: DropoutConfig =
    DropoutConfig { dropout: 0.25, unknown_word_rate: 0.15, identity_dropout_count: 2.0 };
const STEP_COUNT: usize = 3500;
const BATCH_SIZE: usize = 24;
const LEARNING_RATE: f32 = 0.003;
/// The fraction of examples that are recased.
const RECASE_PROBABILITY: f32 = 0.2;
/// The probability mass that is spread uniformly over all tags, because the labels are noisy.
const LABEL_SMOOTHING: f32 = 0.05;

struct Teacher {
    network: TaggerNetwork,
    word_vectors: Matrix,
    /// Half of the teachers process tokens from right to left, which decorrelates their errors.
    is_reversed: bool,
}

pub struct TeacherEnsemble(Vec<Teacher>);

impl TeacherEnsemble {
    pub fn train_ensemble(
        teacher_count: u64,
        word_table: &WordTable,
        tweets: &[CaseVariants],
        converted: &[CaseVariants],
    ) -> Self {
        Self(
            (0..teacher_count)
                .into_par_iter()
                .map(|seed| Teacher::train_with_seed(word_table, tweets, converted, seed))
                .collect(),
        )
    }

    /// Returns the mean tag probabilities of the teachers, with one column per token of `batch`.
    pub fn predict_probabilities(&self, batch: &[TaggerExample]) -> Matrix {
        let mut sum =
            Matrix::zeros(TAG_COUNT, batch.iter().map(|example| example.words.len()).sum());
        self.0.iter().for_each(|teacher| teacher.add_probabilities(batch, &mut sum));
        sum / self.0.len() as f32
    }
}

impl Teacher {
    fn train_with_seed(
        word_table: &WordTable,
        tweets: &[CaseVariants],
        converted: &[CaseVariants],
        seed: u64,
    ) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let (mut network, is_reversed) =
            (TaggerNetwork::new(TEACHER_SHAPE, word_table, rng), seed % 2 == 1);
        for step in 0..STEP_COUNT {
            let remaining_fraction = 1.0 - step as f32 / STEP_COUNT as f32;
            let sample_example = |_| {
                // Training begins on the larger, converted corpora and ends on the tweets.
                let pool =
                    if rng.f32() < 0.95 * remaining_fraction.sqrt() { converted } else { tweets };
                let variants = &pool[rng.usize(..pool.len())];
                let variant_index =
                    if rng.f32() < RECASE_PROBABILITY { rng.usize(1..variants.len()) } else { 0 };
                variants[variant_index].with_direction(is_reversed)
            };
            let batch: Vec<TaggerExample> = (0..BATCH_SIZE).map(sample_example).collect();
            let targets = batch.iter().flat_map(TaggerExample::encode_one_hot_tags);
            let targets: Vec<f32> = targets
                .map(|target| target * (1.0 - LABEL_SMOOTHING) + LABEL_SMOOTHING / TAG_COUNT as f32)
                .collect();
            network.train_batch(
                word_table,
                &batch,
                &targets,
                DROPOUT_CONFIG,
                LEARNING_RATE * remaining_fraction,
                rng,
            );
        }
        Self {
            word_vectors: network.compute_word_vectors(&word_table.entries),
            network,
            is_reversed,
        }
    }

    fn add_probabilities(&self, batch: &[TaggerExample], sum: &mut Matrix) {
        let batch: Vec<TaggerExample> =
            batch.iter().map(|example| example.with_direction(self.is_reversed)).collect();
        let mut hidden = self.network.compute_window_sums(&batch, &self.word_vectors);
        let mut start = 0;
        for example in &batch {
            let (mut history, length) = ([None; 2], example.words.len());
            for (index, &[neighbour_row, style_row]) in example.case_rows.iter().enumerate() {
                let [previous_row, earlier_row] = compute_history_rows(history);
                let rows = [neighbour_row, style_row, previous_row, earlier_row];
                let probabilities = self
                    .network
                    .predict_probabilities(get_column_mut(&mut hidden, start + index), rows);
                let token_index = if self.is_reversed { length - 1 - index } else { index };
                add_elementwise(get_column_mut(sum, start + token_index), &probabilities);
                history = [Some(select_best_tag(&probabilities)), history[0]];
            }
            start += length;
        }
    }
}

/// Returns the tag with the highest probability.
pub fn select_best_tag(probabilities: &[f32]) -> Tag {
    let tags = Tag::ALL.into_iter().zip(probabilities);
    tags.max_by(|a, b| a.1.total_cmp(b.1)).map_or(Tag::Other, |(tag, _)| tag)
}
