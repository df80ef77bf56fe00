//! Computes pairwise similarities of sparse vectors.

use super::ragged::RaggedArray;

/// A dimension and its weight, which must be positive.
pub(crate) type Component = (u32, f32);

/// Two items and their similarity. `a` is less than `b`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Edge {
    pub a: u32,
    pub b: u32,
    pub weight: f32,
}

/// Returns the pairs of `vectors` whose dot product exceeds `threshold`, using an inverted index.
///
/// In each dimension a vector is compared only with the preceding `max_lookback` vectors, which
/// makes the running time linear. With `usize::MAX` the result is exact.
pub(crate) fn build_similarity_graph(
    vectors: &RaggedArray<Component>,
    max_lookback: usize,
    threshold: f32,
) -> Vec<Edge> {
    let postings = build_postings(vectors);
    let mut visited_count = vec![0usize; postings.len()];
    let mut products = SparseAccumulator::new(vectors.len());
    let mut edges = Vec::new();
    for (b, vector) in (0..).zip(vectors.iter()) {
        for &(dimension, weight) in vector {
            let visited_count = &mut visited_count[dimension as usize];
            products.add_scaled(
                &postings[dimension as usize]
                    [visited_count.saturating_sub(max_lookback)..*visited_count],
                weight,
            );
            *visited_count += 1;
        }
        let similar = products.drain().filter(|&(_, weight)| weight > threshold);
        edges.extend(similar.map(|(a, weight)| Edge { a, b, weight }));
    }
    edges
}

/// Builds an inverted index: for each dimension, its `(vector index, weight)` pairs.
pub(crate) fn build_postings(vectors: &RaggedArray<Component>) -> RaggedArray<Component> {
    let dimension_count =
        vectors.iter().flatten().map(|&(dimension, _)| dimension as usize + 1).max();
    let pairs = (0..).zip(vectors.iter()).flat_map(|(vector_index, vector)| {
        vector.iter().map(move |&(dimension, weight)| (dimension as usize, (vector_index, weight)))
    });
    RaggedArray::from_indexed_items(dimension_count.unwrap_or(0), pairs)
}

/// Scales `vector` so that its Euclidean norm is `norm`.
pub(crate) fn scale_to_norm(norm: f32, vector: &mut [Component]) {
    let factor = norm / vector.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt();
    vector.iter_mut().for_each(|(_, weight)| *weight *= factor);
}

/// Sums sparse vectors in time proportional to their components.
pub(crate) struct SparseAccumulator {
    sums: Vec<f32>,
    /// The first `touched_count` entries are the dimensions with a positive sum.
    touched_dimensions: Vec<u32>,
    touched_count: usize,
}

impl SparseAccumulator {
    pub fn new(dimension_count: usize) -> Self {
        Self {
            sums: vec![0.0; dimension_count],
            touched_dimensions: vec![0; dimension_count + 1],
            touched_count: 0,
        }
    }

    /// Adds `vector` multiplied by `factor`, which must be positive.
    pub fn add_scaled(&mut self, vector: &[Component], factor: f32) {
        for &(dimension, weight) in vector {
            let sum = &mut self.sums[dimension as usize];
            // Written without a branch, which would be mispredicted half the time.
            self.touched_dimensions[self.touched_count] = dimension;
            self.touched_count += usize::from(*sum == 0.0);
            *sum += (weight * factor).max(f32::MIN_POSITIVE);
        }
    }

    /// Yields the components of the sum in insertion order. The iterator must be exhausted to
    /// reset the accumulator.
    pub fn drain(&mut self) -> impl Iterator<Item = Component> {
        let Self { sums, touched_dimensions: touched, touched_count } = self;
        let touched = touched[..std::mem::take(touched_count)].iter();
        touched.map(|&dimension| (dimension, std::mem::take(&mut sums[dimension as usize])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn max_lookback_and_threshold_limit_edges() {
        let vectors = RaggedArray::from_iter([
            vec![(0, 1.0)],
            vec![(0, 2.0), (1, 1.0)],
            vec![(0, 3.0), (1, 1.0)],
        ]);
        let list_edges = |max_lookback, threshold| -> Vec<_> {
            build_similarity_graph(&vectors, max_lookback, threshold)
                .iter()
                .map(|edge| (edge.a, edge.b, edge.weight))
                .collect()
        };
        assert_eq!(list_edges(usize::MAX, 0.0), [(0, 1, 2.0), (0, 2, 3.0), (1, 2, 7.0)]);
        assert_eq!(list_edges(1, 0.0), [(0, 1, 2.0), (1, 2, 7.0)]);
        assert_eq!(list_edges(usize::MAX, 2.0), [(0, 2, 3.0), (1, 2, 7.0)]);
    }
}
