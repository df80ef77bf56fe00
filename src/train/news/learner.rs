//! Learns hashed weights by AdaGrad, and writes their average over all steps.

use crate::text::extract::weights::{FeatureHash, Scorer, compute_row_index};

#[derive(Clone, Copy, Default)]
struct WeightState {
    weight: f32,
    squared_gradients: f32,
    /// The sum of each weight update times its step number, used to compute the averaged weight.
    step_weighted_updates: f64,
}

/// A linear model with `N` classes over hashed features, trained by averaged AdaGrad.
pub struct AdaGradLearner<const N: usize> {
    rows: Vec<[WeightState; N]>,
    learning_rate: f32,
    step_count: f64,
}

impl<const N: usize> AdaGradLearner<N> {
    pub fn new(row_count: usize, learning_rate: f32) -> Self {
        Self { rows: vec![[WeightState::default(); N]; row_count], learning_rate, step_count: 1.0 }
    }

    /// Calls `train_step` on each of `examples` once per epoch, in a seeded random order.
    pub fn run_epochs<T>(
        &mut self,
        examples: &[T],
        epoch_count: usize,
        mut train_step: impl FnMut(&mut Self, &T, &mut fastrand::Rng),
    ) {
        let mut rng = fastrand::Rng::with_seed(2016);
        let mut shuffled: Vec<&T> = examples.iter().collect();
        for _ in 0..epoch_count {
            rng.shuffle(&mut shuffled);
            for example in &shuffled {
                train_step(self, example, &mut rng);
                self.step_count += 1.0;
            }
        }
    }

    /// Applies one AdaGrad update along `gradient` to the weights of `features` for `class`.
    pub fn update_weights(&mut self, features: &[FeatureHash], class: usize, gradient: f32) {
        let row_count = self.rows.len();
        for &feature in features {
            let state = &mut self.rows[compute_row_index(feature, row_count)][class];
            state.squared_gradients += gradient * gradient;
            let delta = self.learning_rate * gradient / (1.0 + state.squared_gradients).sqrt();
            state.weight += delta;
            state.step_weighted_updates += f64::from(delta) * self.step_count;
        }
    }

    /// Serializes the averaged weights in the format of [`crate::text::extract::weights::Weights`].
    pub fn to_bytes(&self) -> Vec<u8> {
        let average = |state: &WeightState| {
            state.weight - (state.step_weighted_updates / self.step_count) as f32
        };
        let weights = self.rows.iter().flatten().map(average);
        let quantization_step = weights
            .clone()
            .fold(f32::MIN_POSITIVE, |max_magnitude, weight| max_magnitude.max(weight.abs()))
            / 127.0;
        quantization_step
            .to_le_bytes()
            .into_iter()
            .chain(weights.map(|weight| (weight / quantization_step).round() as i8 as u8))
            .collect()
    }
}

impl<const N: usize> Scorer<N> for AdaGradLearner<N> {
    fn compute_scores(&self, features: &[FeatureHash]) -> [f32; N] {
        let mut sums = [0.0; N];
        for &feature in features {
            for (sum, state) in
                sums.iter_mut().zip(&self.rows[compute_row_index(feature, self.rows.len())])
            {
                *sum += state.weight;
            }
        }
        sums
    }
}

/// Drops each of `features` with probability `dropout_rate`, so no single feature dominates.
pub fn apply_dropout(
    features: &[FeatureHash],
    dropout_rate: f32,
    rng: &mut fastrand::Rng,
) -> Vec<FeatureHash> {
    features.iter().copied().filter(|_| rng.f32() >= dropout_rate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::extract::weights::{QuantizedWeights, feature};

    #[test]
    fn serialized_weights_classify_training_examples() {
        let examples = [(feature!("word", 1), 0), (feature!("word", 2), 1)];
        let mut learner = AdaGradLearner::<2>::new(64, 0.5);
        learner.run_epochs(&examples, 5, |learner, &(feature, class), _| {
            learner.update_weights(&[feature], class, 1.0);
            learner.update_weights(&[feature], 1 - class, -1.0);
        });
        let bytes = learner.to_bytes();
        for (feature, class) in examples {
            let scores = QuantizedWeights::<2>(&bytes).compute_scores(&[feature]);
            assert!(scores[class] > 0.5 && scores[1 - class] < -0.5, "{scores:?}");
        }
    }
}
