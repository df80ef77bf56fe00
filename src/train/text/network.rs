//! The trainable, floating-point form of the tagger's network.
//!
//! A word vector is the sum of the word's sparse feature embeddings and a projection of its dense
//! features. The vectors in a window, the case rows and the two previous tags feed one hidden
//! layer, from which the tag scores are computed.

use fastrand::Rng;

use super::examples::{TaggerExample, WordTable, WordTableEntry};
use super::vectors::Matrix;
use crate::text::Tag;
use crate::text::tagger::features::{CONTEXT_ROW_COUNT, compute_history_rows};

pub const TAG_COUNT: usize = Tag::ALL.len();

/// The context row that is active only for converted examples, so it models their domain shift.
const CONVERTED_ROW: usize = CONTEXT_ROW_COUNT;

#[derive(Clone, Copy)]
pub struct NetworkShape {
    pub embedding_size: usize,
    pub hidden_size: usize,
    /// The number of context words on each side of a token.
    pub window_radius: usize,
}

/// The regularization settings of a training step.
#[derive(Clone, Copy)]
pub struct DropoutConfig {
    /// The fraction of inputs and of hidden units that are dropped.
    pub dropout: f32,
    /// The fraction of rare words that are treated as unknown.
    pub unknown_word_rate: f32,
    /// The tagged occurrence count at which a word's identity feature has a dropout rate of 0.5.
    pub identity_dropout_count: f32,
}

/// Weights, with the running mean square of their gradients.
pub struct TrainableLayer {
    pub weights: Matrix,
    mean_squares: Matrix,
}

impl TrainableLayer {
    fn new(row_count: usize, column_count: usize, init_scale: f32, rng: &mut Rng) -> Self {
        let weights =
            Matrix::from_fn(row_count, column_count, |_, _| (rng.f32() * 2.0 - 1.0) * init_scale);
        Self { weights, mean_squares: Matrix::from_element(row_count, column_count, 1e-2) }
    }

    /// Applies one RMSProp step to the weights, starting at the column with index `first_column`.
    fn apply_gradient(&mut self, first_column: usize, gradient: &[f32], learning_rate: f32) {
        let start = first_column * self.weights.nrows();
        let weights = self.weights.as_mut_slice()[start..].iter_mut();
        for ((weight, mean_square), derivative) in
            weights.zip(&mut self.mean_squares.as_mut_slice()[start..]).zip(gradient)
        {
            *mean_square = 0.99 * *mean_square + 0.01 * derivative * derivative + 1e-8;
            *weight -= learning_rate * derivative / mean_square.sqrt();
        }
    }
}

pub struct TaggerNetwork {
    shape: NetworkShape,
    pub embeddings: TrainableLayer,
    projection: TrainableLayer,
    pub window: TrainableLayer,
    pub context: TrainableLayer,
    pub output: TrainableLayer,
}

/// The inputs of a batch, with one column per token.
struct BatchInputs {
    sparse_features: Vec<Vec<u32>>,
    dense_features: Matrix,
}

impl TaggerNetwork {
    pub fn new(shape: NetworkShape, word_table: &WordTable, rng: &mut Rng) -> Self {
        let input_size = shape.embedding_size * (2 * shape.window_radius + 1);
        Self {
            shape,
            embeddings: TrainableLayer::new(
                shape.embedding_size,
                word_table.features.len(),
                0.0,
                rng,
            ),
            projection: TrainableLayer::new(
                shape.embedding_size,
                word_table.count_dense_features(),
                0.3,
                rng,
            ),
            window: TrainableLayer::new(
                shape.hidden_size,
                input_size,
                (3.0 / input_size as f32).sqrt(),
                rng,
            ),
            context: TrainableLayer::new(shape.hidden_size, CONTEXT_ROW_COUNT + 1, 0.0, rng),
            output: TrainableLayer::new(
                TAG_COUNT,
                shape.hidden_size,
                (3.0 / shape.hidden_size as f32).sqrt(),
                rng,
            ),
        }
    }

    /// Returns a matrix with one column vector for each of `words`.
    pub fn compute_word_vectors(&self, words: &[WordTableEntry]) -> Matrix {
        self.encode_inputs(&self.build_inputs(words.iter().map(|word| (word, true, true))))
    }

    /// Builds the batch inputs from `(word, is_known, uses_identity)` tuples.
    fn build_inputs<'a>(
        &self,
        words: impl Iterator<Item = (&'a WordTableEntry, bool, bool)>,
    ) -> BatchInputs {
        let dense_size = self.projection.weights.ncols();
        let (mut sparse_features, mut dense_features) = (Vec::new(), Vec::new());
        for (word, is_known, uses_identity) in words {
            let identity = word.identity_feature.filter(|_| is_known && uses_identity);
            let has_dense_features = is_known && !word.dense_features.is_empty();
            let unknown_feature = (!has_dense_features && identity.is_none()).then_some(0);
            let feature_ids =
                word.spelling_features.into_iter().chain(identity).chain(unknown_feature);
            sparse_features.push(feature_ids.collect());
            dense_features.extend_from_slice(if has_dense_features {
                &word.dense_features
            } else {
                &[]
            });
            dense_features.resize(sparse_features.len() * dense_size, 0.0);
        }
        BatchInputs {
            dense_features: Matrix::from_vec(dense_size, sparse_features.len(), dense_features),
            sparse_features,
        }
    }

    fn encode_inputs(&self, inputs: &BatchInputs) -> Matrix {
        let mut vectors = &self.projection.weights * &inputs.dense_features;
        for (token_index, features) in inputs.sparse_features.iter().enumerate() {
            for &feature in features {
                add_elementwise(
                    get_column_mut(&mut vectors, token_index),
                    get_column(&self.embeddings.weights, feature as usize),
                );
            }
        }
        vectors
    }

    /// Returns each token's window, as a token range and the slot index of its first token.
    fn compute_windows(&self, batch: &[TaggerExample]) -> Vec<(std::ops::Range<usize>, usize)> {
        let (mut windows, radius) = (Vec::new(), self.shape.window_radius);
        for example in batch {
            let (start, length) = (windows.len(), example.words.len());
            windows.extend((0..length).map(|index| {
                let tokens =
                    start + index.saturating_sub(radius)..start + length.min(index + radius + 1);
                (tokens, radius.saturating_sub(index))
            }));
        }
        windows
    }

    /// Stacks the vectors of each token's window into one column.
    fn stack_windows(&self, batch: &[TaggerExample], vectors: &Matrix) -> Matrix {
        let width = self.shape.embedding_size;
        let mut stacked = Matrix::zeros(self.window.weights.ncols(), vectors.ncols());
        for (token_index, (window, first_slot)) in
            self.compute_windows(batch).into_iter().enumerate()
        {
            let source = &vectors.as_slice()[window.start * width..window.end * width];
            add_elementwise(
                &mut get_column_mut(&mut stacked, token_index)[first_slot * width..],
                source,
            );
        }
        stacked
    }

    /// Returns each window's contribution to the hidden layer. `word_vectors` covers all words.
    pub fn compute_window_sums(&self, batch: &[TaggerExample], word_vectors: &Matrix) -> Matrix {
        let words = batch.iter().flat_map(|example| &example.words);
        let values = words
            .flat_map(|&word| get_column(word_vectors, word as usize))
            .copied()
            .collect::<Vec<_>>();
        let vectors = Matrix::from_vec(
            self.shape.embedding_size,
            values.len() / self.shape.embedding_size,
            values,
        );
        &self.window.weights * self.stack_windows(batch, &vectors)
    }

    /// Returns one token's tag probabilities from its window `sum` and its context `rows`.
    pub fn predict_probabilities(&self, sum: &mut [f32], rows: [u16; 4]) -> [f32; TAG_COUNT] {
        rows.iter()
            .for_each(|&row| add_elementwise(sum, get_column(&self.context.weights, row.into())));
        let mut scores = [0.0; TAG_COUNT];
        let units = sum.iter().zip(self.output.weights.as_slice().as_chunks::<TAG_COUNT>().0);
        for (activation, weights) in units.filter(|(activation, _)| **activation > 0.0) {
            scores
                .iter_mut()
                .zip(weights)
                .for_each(|(score, weight)| *score += activation * weight);
        }
        apply_softmax(&mut scores);
        scores
    }

    /// Runs one training step. `targets` contains the target tag probabilities of each token.
    pub fn train_batch(
        &mut self,
        word_table: &WordTable,
        batch: &[TaggerExample],
        targets: &[f32],
        dropout_config: DropoutConfig,
        learning_rate: f32,
        rng: &mut Rng,
    ) {
        let tokens = batch
            .iter()
            .flat_map(|example| &example.words)
            .map(|&id| &word_table.entries[id as usize]);
        let inputs = self.build_inputs(tokens.map(|word| {
            let tagged_count = word.tagged_count as f32;
            let is_known =
                rng.f32() >= dropout_config.unknown_word_rate / (1.0 + tagged_count / 10.0);
            (
                word,
                is_known,
                rng.f32() * (tagged_count + dropout_config.identity_dropout_count)
                    >= dropout_config.identity_dropout_count,
            )
        }));
        let mut vectors = self.encode_inputs(&inputs);
        let input_mask = sample_dropout_mask(&vectors, dropout_config.dropout, rng);
        vectors.component_mul_assign(&input_mask);
        let stacked = self.stack_windows(batch, &vectors);
        let mut hidden = &self.window.weights * &stacked;
        let rows: Vec<_> = batch.iter().flat_map(iter_context_rows).collect();
        for (token_index, rows) in rows.iter().enumerate() {
            for &row in rows.iter().flatten() {
                add_elementwise(
                    get_column_mut(&mut hidden, token_index),
                    get_column(&self.context.weights, row),
                );
            }
        }
        let mut hidden_mask = sample_dropout_mask(&hidden, dropout_config.dropout, rng);
        hidden_mask.zip_apply(&hidden, |mask, sum| *mask = if sum > 0.0 { *mask } else { 0.0 });
        hidden.component_mul_assign(&hidden_mask);
        let mut errors = &self.output.weights * &hidden;
        errors.as_mut_slice().chunks_mut(TAG_COUNT).for_each(apply_softmax);
        errors.iter_mut().zip(targets).for_each(|(error, target)| *error -= target);

        let hidden_errors = (self.output.weights.transpose() * &errors).component_mul(&hidden_mask);
        let stacked_errors = self.window.weights.transpose() * &hidden_errors;
        let mut vector_errors = Matrix::zeros(self.shape.embedding_size, vectors.ncols());
        let mut context_errors = Matrix::zeros(self.shape.hidden_size, CONTEXT_ROW_COUNT + 1);
        for (token_index, (window, first_slot)) in
            self.compute_windows(batch).into_iter().enumerate()
        {
            let width = self.shape.embedding_size;
            let target =
                &mut vector_errors.as_mut_slice()[window.start * width..window.end * width];
            add_elementwise(
                target,
                &get_column(&stacked_errors, token_index)[first_slot * width..],
            );
            for &row in rows[token_index].iter().flatten() {
                add_elementwise(
                    get_column_mut(&mut context_errors, row),
                    get_column(&hidden_errors, token_index),
                );
            }
        }
        vector_errors.component_mul_assign(&input_mask);

        self.output.apply_gradient(0, (errors * hidden.transpose()).as_slice(), learning_rate);
        self.window.apply_gradient(
            0,
            (hidden_errors * stacked.transpose()).as_slice(),
            learning_rate,
        );
        self.context.apply_gradient(0, context_errors.as_slice(), 2.0 * learning_rate);
        self.projection.apply_gradient(
            0,
            (&vector_errors * inputs.dense_features.transpose()).as_slice(),
            2.0 * learning_rate,
        );
        for (token_index, features) in inputs.sparse_features.iter().enumerate() {
            for &feature in features {
                self.embeddings.apply_gradient(
                    feature as usize,
                    get_column(&vector_errors, token_index),
                    learning_rate,
                );
            }
        }
    }
}

/// Yields the context row indices of each token of a tagged `example`.
fn iter_context_rows(example: &TaggerExample) -> impl Iterator<Item = [Option<usize>; 5]> {
    example.case_rows.iter().enumerate().map(|(index, &[neighbour_row, style_row])| {
        let [previous_row, earlier_row] = compute_history_rows(
            [1, 2].map(|lag| example.tags.get(index.wrapping_sub(lag)).copied()),
        );
        let [a, b, c, d] =
            [neighbour_row, style_row, previous_row, earlier_row].map(|row| Some(row.into()));
        [a, b, c, d, example.is_converted.then_some(CONVERTED_ROW)]
    })
}

fn sample_dropout_mask(template: &Matrix, dropout_rate: f32, rng: &mut Rng) -> Matrix {
    let mut bytes = vec![0; template.len()];
    rng.fill(&mut bytes);
    let (threshold, scale) = ((dropout_rate * 256.0) as u8, 1.0 / (1.0 - dropout_rate));
    let values = bytes.iter().map(|&byte| if byte >= threshold { scale } else { 0.0 }).collect();
    Matrix::from_vec(template.nrows(), template.ncols(), values)
}

fn apply_softmax(scores: &mut [f32]) {
    let max_score = scores.iter().copied().fold(f32::MIN, f32::max);
    // The floor keeps gradients out of the subnormal range, where arithmetic is slow.
    scores.iter_mut().for_each(|score| *score = (*score - max_score).max(-20.0).exp());
    let total: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}

pub fn get_column(matrix: &Matrix, index: usize) -> &[f32] {
    &matrix.as_slice()[index * matrix.nrows()..][..matrix.nrows()]
}

pub fn get_column_mut(matrix: &mut Matrix, index: usize) -> &mut [f32] {
    let row_count = matrix.nrows();
    &mut matrix.as_mut_slice()[index * row_count..][..row_count]
}

pub fn add_elementwise(sum: &mut [f32], values: &[f32]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}
