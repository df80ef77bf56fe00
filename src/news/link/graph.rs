//! The text-to-text links of WTMF-G: by hashtag, by named entity and by time.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;

use super::{als::LatentMatrix, terms::StemHash};

/// Number of neighbors per text for each link type.
pub const NEIGHBOR_COUNT: usize = 4;
/// Maximum time difference between two texts with a temporal link.
const MAX_TIME_DIFFERENCE: SignedDuration = SignedDuration::from_hours(24);
/// Number of texts compared on each side for temporal links. The limit makes the search linear.
const TEMPORAL_CANDIDATES_PER_SIDE: usize = 200;

/// The attributes of a text that determine its links.
pub struct TextNode {
    pub is_article: bool,
    pub time: Option<Timestamp>,
    /// A tweet's hashtags and named entities.
    pub topics: Vec<StemHash>,
}

/// Returns the indices of the `nodes` that have each topic, oldest first.
pub fn group_by_topic(nodes: &[TextNode]) -> BTreeMap<StemHash, Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for index in sort_indices_by_time(nodes, |_| true) {
        for &topic in &nodes[index].topics {
            groups.entry(topic).or_default().push(index);
        }
    }
    groups
}

/// Returns the neighbors of each text. Links are symmetric. `unit_vectors` contains the normalized
/// WTMF vector of each text.
pub fn build_links(nodes: &[TextNode], unit_vectors: &LatentMatrix) -> Vec<Vec<u32>> {
    let mut pairs = vec![];
    for group in group_by_topic(nodes).values() {
        // Half of a text's neighbors precede it in time, and half follow it.
        for (position, &text_index) in group.iter().enumerate() {
            pairs.extend(
                group[position + 1..]
                    .iter()
                    .take(NEIGHBOR_COUNT / 2)
                    .map(|&next_index| (text_index, next_index)),
            );
        }
    }
    for is_article in [false, true] {
        let order = sort_indices_by_time(nodes, |node| {
            node.is_article == is_article && node.time.is_some()
        });
        pairs.par_extend((0..order.len()).into_par_iter().flat_map_iter(|position| {
            let candidate_range = position.saturating_sub(TEMPORAL_CANDIDATES_PER_SIDE)
                ..order.len().min(position + TEMPORAL_CANDIDATES_PER_SIDE);
            find_temporal_neighbors(nodes, unit_vectors, order[position], &order[candidate_range])
        }));
    }
    let mut links = vec![vec![]; nodes.len()];
    for (source_index, target_index) in pairs {
        links[source_index].push(target_index as u32);
        links[target_index].push(source_index as u32);
    }
    for neighbors in &mut links {
        neighbors.sort_unstable();
        neighbors.dedup();
    }
    links
}

fn sort_indices_by_time(nodes: &[TextNode], predicate: impl Fn(&TextNode) -> bool) -> Vec<usize> {
    let mut indices: Vec<_> = (0..nodes.len()).filter(|&index| predicate(&nodes[index])).collect();
    indices.sort_by_key(|&index| nodes[index].time);
    indices
}

fn find_temporal_neighbors(
    nodes: &[TextNode],
    unit_vectors: &LatentMatrix,
    text_index: usize,
    candidates: &[usize],
) -> Vec<(usize, usize)> {
    let is_in_time_window = |other_index: usize| {
        let times = nodes[text_index].time.zip(nodes[other_index].time);
        other_index != text_index
            && times.is_some_and(|(a, b)| a.duration_since(b).abs() <= MAX_TIME_DIFFERENCE)
    };
    let in_window =
        candidates.iter().copied().filter(|&other_index| is_in_time_window(other_index));
    let scored = in_window.map(|other_index| {
        (other_index, unit_vectors.column(text_index).dot(&unit_vectors.column(other_index)))
    });
    super::select_top_scores(scored, NEIGHBOR_COUNT)
        .into_iter()
        .map(|(other_index, _)| (text_index, other_index))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topic_links_ignore_time_and_temporal_links_require_same_genre() {
        let build_node = |is_article, hour: i64, topics: &[StemHash]| TextNode {
            is_article,
            time: Timestamp::from_second(hour * 3600).ok(),
            topics: topics.to_vec(),
        };
        let nodes = [
            build_node(false, 0, &[7]),
            build_node(false, 500, &[7]),
            build_node(false, 23, &[]),
            build_node(true, 1, &[]),
            build_node(true, 20, &[]),
            build_node(true, 45, &[]),
        ];
        let links = build_links(&nodes, &LatentMatrix::repeat(1, nodes.len(), 1.0));
        assert_eq!(links, [vec![1, 2], vec![0], vec![0], vec![4], vec![3], vec![]]);
    }
}
