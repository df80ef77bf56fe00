//! Assigns each text to the most similar cluster.

use std::array::from_fn;

use rayon::prelude::*;

use super::{
    profile::Cluster,
    text_vectors::{TEXTS_PER_TASK, TextVectors},
};
use crate::detect::{
    ragged::RaggedArray,
    similarity::{self, Component, SparseAccumulator},
};

/// The minimum similarity between a text and its cluster.
const MIN_TEXT_SIMILARITY: f32 = 0.23;
/// A profile term is indexed only if its weight exceeds this threshold.
const INDEXED_WEIGHT_THRESHOLD: f32 = 0.05;
/// A text is assigned only if it contains a term with at least this weight in some profile.
const MIN_TOP_TERM_WEIGHT: f32 = 0.15;
/// The maximum length of a term's posting list. The clusters with the highest weights are retained.
const MAX_CLUSTERS_PER_TERM: usize = 24;
/// The number of lanes that clusters are partitioned into, to sum similarity bounds in parallel.
const LANES: usize = 32;

/// Returns, for each of `clusters`, the texts in `candidates` that match it best.
pub(super) fn assign_texts(
    texts: &TextVectors,
    candidates: &[u32],
    clusters: &[Cluster],
) -> Vec<Vec<u32>> {
    let profiles = clusters.iter().map(|cluster| {
        let indexed_terms = cluster
            .compute_profile(texts.bursts)
            .into_iter()
            .filter(|term| term.weight > INDEXED_WEIGHT_THRESHOLD);
        indexed_terms.map(|term| (term.usage.term_index, term.weight))
    });
    let size_boosts = clusters.iter().map(|cluster| (cluster.text_ids.len() as f32).powf(0.1));
    let index =
        ProfileIndex::new(texts.bursts.all().len(), &profiles.collect(), size_boosts.collect());
    let assignments = candidates.par_chunks(TEXTS_PER_TASK).map(|candidates| {
        let (mut vector, mut similarities) = (Vec::new(), SparseAccumulator::new(clusters.len()));
        let assign_text = |&text: &u32| {
            texts.compute_vector(text, &mut vector);
            Some((index.find_best_cluster(&mut vector, &mut similarities)?, text))
        };
        Vec::from_iter(candidates.iter().filter_map(assign_text))
    });
    let mut members = vec![Vec::new(); clusters.len()];
    for (cluster, text) in assignments.collect::<Vec<_>>().concat() {
        members[cluster as usize].push(text);
    }
    members
}

/// An inverted index of the cluster profiles.
struct ProfileIndex {
    /// For each shared term, its row in `postings` and `max_weights`, or `NO_ROW` if no profile has it.
    rows: Vec<u32>,
    /// For each row, the term's weight in each cluster, in descending order.
    postings: RaggedArray<Component>,
    /// For each row, the term's maximum weight in each lane, in units of 1/255, rounded up.
    max_weights: Vec<[u8; LANES]>,
    /// Per-cluster similarity multipliers, which offset the broader profiles of large clusters.
    size_boosts: Vec<f32>,
}

impl ProfileIndex {
    const NO_ROW: u32 = u32::MAX;

    /// `profiles` are unit vectors with `term_count` dimensions.
    fn new(term_count: usize, profiles: &RaggedArray<Component>, size_boosts: Vec<f32>) -> Self {
        let (mut rows, mut row_count) = (vec![Self::NO_ROW; term_count], 0);
        for &(term_index, _) in profiles.iter().flatten() {
            if rows[term_index as usize] == Self::NO_ROW {
                (rows[term_index as usize], row_count) = (row_count, row_count + 1);
            }
        }
        let to_row_component =
            |&(term_index, weight): &Component| (rows[term_index as usize], weight);
        let profiles =
            profiles.iter().map(|profile| profile.iter().map(to_row_component)).collect();
        let (mut postings, mut max_weights, mut top_postings) =
            (RaggedArray::default(), Vec::new(), Vec::<Component>::new());
        for weights in similarity::build_postings(&profiles).iter() {
            weights.clone_into(&mut top_postings);
            top_postings.sort_by(|a, b| b.1.total_cmp(&a.1));
            top_postings.truncate(MAX_CLUSTERS_PER_TERM);
            let mut lane_weights = [0; LANES];
            for &(cluster, weight) in top_postings.iter().rev() {
                lane_weights[cluster as usize % LANES] = (weight * 255.0 + 1.0) as u8;
            }
            postings.push(top_postings.iter().copied());
            max_weights.push(lane_weights);
        }
        Self { rows, postings, max_weights, size_boosts }
    }

    /// Returns the best cluster for a text's `vector`, which it overwrites. `similarities` is scratch space.
    fn find_best_cluster(
        &self,
        vector: &mut Vec<Component>,
        similarities: &mut SparseAccumulator,
    ) -> Option<u32> {
        vector.iter_mut().for_each(|(term_index, _)| *term_index = self.rows[*term_index as usize]);
        vector.retain(|&(row, _)| row != Self::NO_ROW);
        let has_high_weight =
            |&(row, _): &Component| self.postings[row as usize][0].1 >= MIN_TOP_TERM_WEIGHT;
        // Most texts of a large day match no cluster. The upper bound rejects them at a tenth of the cost.
        if self.compute_similarity_bound(vector) < MIN_TEXT_SIMILARITY
            || !vector.iter().any(has_high_weight)
        {
            return None;
        }
        for &(row, weight) in vector.iter() {
            similarities.add_scaled(&self.postings[row as usize], weight);
        }
        let boost_similarity =
            |&(cluster, similarity): &Component| similarity * self.size_boosts[cluster as usize];
        let similar_clusters =
            similarities.drain().filter(|&(_, similarity)| similarity >= MIN_TEXT_SIMILARITY);
        similar_clusters
            .max_by(|a, b| boost_similarity(a).total_cmp(&boost_similarity(b)))
            .map(|(cluster, _)| cluster)
    }

    fn compute_similarity_bound(&self, vector: &[Component]) -> f32 {
        let mut sums = [0u16; LANES];
        for &(row, weight) in vector {
            let (lane_weights, weight) =
                (&self.max_weights[row as usize], (weight * 255.0 + 1.0) as u16);
            sums =
                from_fn(|lane| sums[lane].saturating_add(weight * u16::from(lane_weights[lane])));
        }
        f32::from(sums.into_iter().fold(0, u16::max)) / (255.0 * 255.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn similarity_never_exceeds_upper_bound() {
        const TERMS: u32 = 30;
        let mut random = fastrand::Rng::with_seed(1);
        let mut generate_unit_vector = || {
            let length = random.usize(1..8);
            let term_indices = random.choose_multiple(0..TERMS, length).into_iter();
            let mut vector =
                Vec::from_iter(term_indices.map(|term_index| (term_index, 0.01 + random.f32())));
            similarity::scale_to_norm(1.0, &mut vector);
            vector
        };
        let profiles: RaggedArray<_> = (0..3 * LANES).map(|_| generate_unit_vector()).collect();
        let index = ProfileIndex::new(TERMS as usize, &profiles, vec![1.0; profiles.len()]);
        let mut similarities = SparseAccumulator::new(profiles.len());
        for _ in 0..500 {
            let vector = generate_unit_vector()
                .into_iter()
                .map(|(term_index, weight)| (index.rows[term_index as usize], weight));
            let vector = Vec::from_iter(vector);
            vector.iter().for_each(|&(row, weight)| {
                similarities.add_scaled(&index.postings[row as usize], weight)
            });
            let max_similarity = similarities.drain().map(|(_, score)| score).fold(0.0, f32::max);
            assert!(max_similarity <= index.compute_similarity_bound(&vector), "{vector:?}");
        }
    }
}
