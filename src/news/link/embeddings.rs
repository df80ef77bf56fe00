//! Pretrained word embeddings, which match "quits" to "resigns" without any training on the stream.

use super::terms::StemHash;

/// Records of a term and its vector, sorted by term.
pub static EMBEDDINGS_FILE: &[u8] = include_bytes!("../../../models/news-vectors.bin");

/// The number of dimensions of an embedding.
pub const EMBEDDING_DIMENSIONS: usize = 128;
/// The factor that quantizes the components of a unit vector to signed bytes.
pub const QUANTIZATION_SCALE: f32 = 127.0;
/// The cosine that unrelated words can reach. It maps to similarity 0.
const BASELINE_COSINE: f32 = 0.3;

/// The quantized unit vector of a term.
#[derive(Clone, Copy)]
pub struct Embedding(&'static [u8; EMBEDDING_DIMENSIONS]);

impl Embedding {
    /// Returns the embedding of `term`, or `None` if it is out of vocabulary.
    pub fn from_term(term: StemHash) -> Option<Self> {
        let (records, _) =
            EMBEDDINGS_FILE.as_chunks::<{ size_of::<StemHash>() + EMBEDDING_DIMENSIONS }>();
        let search_result = records
            .binary_search_by_key(&term, |&[a, b, c, d, ..]| StemHash::from_le_bytes([a, b, c, d]));
        records[search_result.ok()?].last_chunk().map(Self)
    }

    /// Returns the rescaled cosine with `other`, from 0 (unrelated) to 1 (identical).
    pub fn compute_similarity(self, other: Self) -> f32 {
        let pairs = self.0.iter().zip(other.0);
        let product: i32 = pairs.map(|(&a, &b)| i32::from(a as i8) * i32::from(b as i8)).sum();
        ((product as f32 / (QUANTIZATION_SCALE * QUANTIZATION_SCALE) - BASELINE_COSINE)
            / (1.0 - BASELINE_COSINE))
            .max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::{super::terms::StemExtractor, *};
    use crate::text::Models;

    #[test]
    fn synonyms_are_similar_and_unrelated_words_score_zero() {
        let get_embedding = |word| {
            Embedding::from_term(
                StemExtractor::new(Models::embedded()).extract_tweet_terms(word)[0],
            )
            .unwrap()
        };
        assert!(get_embedding("physicians").compute_similarity(get_embedding("doctor")) > 0.3);
        assert_eq!(get_embedding("physicians").compute_similarity(get_embedding("river")), 0.0);
    }
}
