//! Linear models over hashed features, read from the model file's bytes without copying.

/// The hash of a template and its values.
pub type FeatureHash = u64;

/// Hashes a template name and any number of integer values into a [`FeatureHash`].
macro_rules! hash_feature {
    ($template:literal $(, $value:expr)*) => {{
        let hash = const { $crate::text::extract::weights::hash_template_name($template) };
        $(let hash = $crate::text::extract::weights::mix_hash(hash, $value as u64);)*
        hash
    }};
}
pub(crate) use hash_feature as feature;

/// Combines `value` into `hash`.
#[inline]
pub const fn mix_hash(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(29) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Hashes the template `name`, at compile time if it is a constant.
pub const fn hash_template_name(name: &str) -> u64 {
    let (mut hash, mut index) = (1, 0);
    while index < name.len() {
        hash = mix_hash(hash, name.as_bytes()[index] as u64);
        index += 1;
    }
    hash
}

/// Returns the index, in `0..row_count`, of the weight row for `feature`.
#[inline]
pub fn compute_row_index(feature: FeatureHash, row_count: usize) -> usize {
    (((feature >> 32) * row_count as u64) >> 32) as usize
}

/// A linear model with `N` classes. Inference uses a model file; training uses the learner.
pub trait Scorer<const N: usize> {
    /// Returns each class's sum of the weights of `features`.
    fn compute_scores(&self, features: &[FeatureHash]) -> [f32; N];
}

/// A model file: the quantization step as a little-endian `f32`, then rows of `N` signed bytes.
pub struct QuantizedWeights<'a, const N: usize>(pub &'a [u8]);

impl<const N: usize> Scorer<N> for QuantizedWeights<'_, N> {
    #[inline]
    fn compute_scores(&self, features: &[FeatureHash]) -> [f32; N] {
        let (step, rows) = self.0.split_first_chunk().expect("a model file has a header");
        let (rows, _) = rows.as_chunks::<N>();
        let mut sums = [0_i32; N];
        for &feature in features {
            for (sum, &weight) in sums.iter_mut().zip(&rows[compute_row_index(feature, rows.len())])
            {
                *sum += i32::from(weight as i8);
            }
        }
        sums.map(|sum| sum as f32 * f32::from_le_bytes(*step))
    }
}
