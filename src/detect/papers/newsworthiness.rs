//! Scores the newsworthiness of clusters (equations 7 to 10).

use crate::detect::similarity::Edge;

/// The maximum sub-phrase length in words, which is that of the paper's anchor texts.
const MAX_ANCHOR_WORDS: usize = 5;

/// A cluster with its scores.
#[derive(Debug, PartialEq)]
pub(super) struct ScoredCluster {
    /// Element indices in descending order of μ(e).
    pub elements: Vec<u32>,
    /// The mean μ(e) of `elements` (equation 7).
    pub news_probability: f64,
    /// The sum of pairwise similarities divided by the element count (equation 9).
    pub cohesion: f64,
    /// `true` if the ratio of the best score to this cluster's score is below τ.
    pub is_news: bool,
}

impl ScoredCluster {
    /// Returns `news_probability` times `cohesion` (equation 10).
    pub fn compute_score(&self) -> f64 {
        self.news_probability * self.cohesion
    }
}

/// Computes μ(e) for `element` (equation 8), where `anchor_probability` is Q.
pub(super) fn score_element(element: &str, anchor_probability: impl Fn(&str) -> f32) -> f64 {
    let words = Vec::from_iter(element.split(' '));
    let sub_phrases = (1..=MAX_ANCHOR_WORDS).flat_map(|length| words.windows(length));
    let max_probability =
        sub_phrases.map(|words| anchor_probability(&words.join(" "))).fold(0.0, f32::max);
    f64::from(max_probability).exp_m1()
}

/// Scores `clusters` and sorts them by descending score. `mu` contains μ(e) for each element.
pub(super) fn rank_clusters(
    clusters: Vec<Vec<u32>>,
    mu: &[f64],
    edges: &[Edge],
    tau: f64,
) -> Vec<ScoredCluster> {
    let mut cluster_by_element = vec![None; mu.len()];
    for (cluster, elements) in clusters.iter().enumerate() {
        elements.iter().for_each(|&element| cluster_by_element[element as usize] = Some(cluster));
    }
    let mut similarities = vec![0.0; clusters.len()];
    for edge in edges {
        if let Some(cluster) = cluster_by_element[edge.a as usize]
            && cluster_by_element[edge.b as usize] == Some(cluster)
        {
            // The double sum counts each pair twice.
            similarities[cluster] += 2.0 * f64::from(edge.weight);
        }
    }
    let scored = clusters.into_iter().zip(similarities).map(|(mut elements, similarity)| {
        elements.sort_by(|&a, &b| mu[b as usize].total_cmp(&mu[a as usize]));
        let size = elements.len() as f64;
        let news_probability =
            elements.iter().map(|&element| mu[element as usize]).sum::<f64>() / size;
        ScoredCluster { elements, news_probability, cohesion: similarity / size, is_news: false }
    });
    let mut ranked = Vec::from_iter(scored);
    ranked.sort_by(|a, b| b.compute_score().total_cmp(&a.compute_score()));
    let best_score = ranked.first().map_or(0.0, ScoredCluster::compute_score);
    ranked
        .iter_mut()
        .for_each(|cluster| cluster.is_news = best_score / cluster.compute_score() < tau);
    ranked
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank_example_clusters(tau: f64) -> Vec<ScoredCluster> {
        let edge = |a, b, weight| Edge { a, b, weight };
        let edges = [edge(0, 1, 0.5), edge(2, 3, 0.5), edge(3, 4, 0.25), edge(1, 2, 0.125)];
        rank_clusters(vec![vec![0, 1], vec![2, 3, 4]], &[0.25, 0.75, 1.5, 0.5, 1.0], &edges, tau)
    }

    #[test]
    fn equation_7_averages_element_scores() {
        let ranked = rank_example_clusters(2.0);
        assert_eq!((ranked[0].news_probability, ranked[1].news_probability), (1.0, 0.5));
        assert_eq!((&ranked[0].elements, &ranked[1].elements), (&vec![2, 4, 3], &vec![1, 0]));
    }

    #[test]
    fn equation_8_uses_most_probable_sub_phrase() {
        let q = |phrase: &str| match phrase {
            "sugar bowl" => 0.5,
            "bowl" => 0.125,
            _ => 0.0,
        };
        assert!((score_element("the sugar bowl final", q) - 0.648_721_27).abs() < 1e-8);
        assert_eq!(score_element("goes", q), 0.0);
    }

    #[test]
    fn equation_9_sums_ordered_pairs_within_cluster() {
        // 2 × (0.5 + 0.25) / 3 and 2 × 0.5 / 2; the edge between the clusters is excluded.
        assert!(rank_example_clusters(2.0).iter().all(|cluster| cluster.cohesion == 0.5));
    }

    #[test]
    fn equation_10_is_product_and_threshold_is_strict() {
        let classify_clusters = |tau| {
            Vec::from_iter(
                rank_example_clusters(tau)
                    .iter()
                    .map(|cluster| (cluster.compute_score(), cluster.is_news)),
            )
        };
        assert_eq!(classify_clusters(2.0), [(0.5, true), (0.25, false)]);
        assert_eq!(classify_clusters(2.01), [(0.5, true), (0.25, true)]);
    }
}
