//! Clustering algorithms for similarity graphs.

use super::{
    ragged::RaggedArray,
    similarity::{Component, Edge, SparseAccumulator},
};

/// Clusters mutual `k`-nearest neighbours in one pass, as FrED's authors do.
///
/// Items are visited by ascending index. An item without a cluster starts one, and each item adds
/// its unclustered mutual neighbours to its own cluster. Clusters never merge. Similarity ties are
/// broken by the lower index. Each cluster's items are in ascending order.
pub(crate) fn cluster_mutual_neighbours(
    item_count: usize,
    edges: &[Edge],
    k: usize,
) -> Vec<Vec<u32>> {
    let nearest: RaggedArray<u32> = (build_adjacency_lists(item_count, edges).iter())
        .map(|neighbours| {
            let mut neighbours = neighbours.to_vec();
            neighbours.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            neighbours.into_iter().take(k).map(|(item, _)| item)
        })
        .collect();
    let mut cluster_by_item = vec![None; item_count];
    let mut clusters = Vec::new();
    for (item, candidates) in (0..).zip(nearest.iter()) {
        let cluster = *cluster_by_item[item as usize].get_or_insert_with(|| {
            clusters.push(Vec::new());
            clusters.len() - 1
        });
        clusters[cluster].push(item);
        for &other in candidates.iter().filter(|&&other| nearest[other as usize].contains(&item)) {
            cluster_by_item[other as usize].get_or_insert(cluster);
        }
    }
    clusters
}

/// Merges the two most similar clusters while the mean similarity between their items exceeds
/// `threshold`. An item has weight `sizes[item]`, and a missing edge has similarity 0.
///
/// Uses the nearest-neighbour chain algorithm, which yields the same clusters as greedily merging
/// the best pair, without a priority queue of all pairs.
pub(crate) fn cluster_by_average_linkage(
    sizes: &[f32],
    edges: &[Edge],
    threshold: f32,
) -> Vec<Vec<u32>> {
    let mut sizes = sizes.to_vec();
    // For each cluster, its summed similarity to other clusters, which may since have been merged.
    let mut links: Vec<Vec<Component>> =
        (build_adjacency_lists(sizes.len(), edges).iter().zip(&sizes))
            .map(|(list, size)| {
                list.iter().map(|&(b, weight)| (b, weight * size * sizes[b as usize])).collect()
            })
            .collect();
    let mut sets = DisjointSets::new(sizes.len());
    let mut sums = SparseAccumulator::new(sizes.len());
    let mut is_finished = vec![false; sizes.len()];
    let mut chain: Vec<(u32, f32)> = Vec::new();
    for start in 0..sizes.len() as u32 {
        while !is_finished[start as usize] || !chain.is_empty() {
            if chain.is_empty() {
                chain.push((start, threshold));
            }
            let (cluster, similarity_bound) = chain[chain.len() - 1];
            let cluster_links = &mut links[cluster as usize];
            cluster_links.retain_mut(|(other, _)| {
                *other = sets.find_root(*other);
                *other != cluster && !is_finished[*other as usize]
            });
            sums.add_scaled(cluster_links, 1.0);
            cluster_links.clear();
            cluster_links.extend(sums.drain());
            let mean = |&(other, sum): &Component| {
                (other, sum / (sizes[cluster as usize] * sizes[other as usize]))
            };
            let nearest = cluster_links.iter().map(mean).max_by(|a, b| a.1.total_cmp(&b.1));
            let is_new = |other| chain.iter().all(|link| link.0 != other);
            match nearest.filter(|&(other, mean)| mean > similarity_bound && is_new(other)) {
                Some(link) => chain.push(link),
                None if chain.len() == 1 => {
                    is_finished[cluster as usize] = true;
                    chain.clear();
                }
                None => {
                    let partner = chain[chain.len() - 2].0;
                    chain.truncate(chain.len() - 2);
                    let [target, source] = [cluster.min(partner), cluster.max(partner)]
                        .map(|cluster_id| cluster_id as usize);
                    sets.merge_sets(cluster, partner);
                    let source_links = std::mem::take(&mut links[source]);
                    links[target].extend(source_links);
                    sizes[target] += sizes[source];
                    is_finished[source] = true;
                }
            }
        }
    }
    sets.into_groups()
}

fn build_adjacency_lists(item_count: usize, edges: &[Edge]) -> RaggedArray<Component> {
    let to_directed_edges =
        |&Edge { a, b, weight }| [(a as usize, (b, weight)), (b as usize, (a, weight))];
    RaggedArray::from_indexed_items(item_count, edges.iter().flat_map(to_directed_edges))
}

/// A union-find structure over item indices. A set's root is its lowest member.
struct DisjointSets {
    parents: Vec<u32>,
}

impl DisjointSets {
    pub fn new(item_count: usize) -> Self {
        Self { parents: (0..item_count as u32).collect() }
    }

    pub fn find_root(&mut self, mut item: u32) -> u32 {
        while self.parents[item as usize] != item {
            let grandparent = self.parents[self.parents[item as usize] as usize];
            self.parents[item as usize] = grandparent;
            item = grandparent;
        }
        item
    }

    pub fn merge_sets(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find_root(a), self.find_root(b));
        self.parents[a.max(b) as usize] = a.min(b);
    }

    /// Returns the sets, ordered by lowest member, each with its members in ascending order.
    pub fn into_groups(mut self) -> Vec<Vec<u32>> {
        let mut groups = vec![Vec::new(); self.parents.len()];
        for item in 0..self.parents.len() as u32 {
            groups[self.find_root(item) as usize].push(item);
        }
        groups.retain(|group| !group.is_empty());
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate_random_graph(seed: u64) -> (usize, Vec<Edge>) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let item_count = rng.u32(1..20);
        let pairs = (0..item_count).flat_map(|b| (0..b).map(move |a| (a, b)));
        let edges = pairs.map(|(a, b)| Edge { a, b, weight: 2.0 * rng.f32() - 1.0 });
        (item_count as usize, edges.filter(|edge| edge.weight > 0.0).collect())
    }

    fn get_edge_weight(edges: &[Edge], a: u32, b: u32) -> f32 {
        let edge = edges.iter().find(|edge| (edge.a, edge.b) == (a.min(b), a.max(b)));
        edge.map_or(0.0, |edge| edge.weight)
    }

    /// Reference implementation: merges the pair with the highest `score` until all score `None`.
    fn cluster_naively(
        item_count: usize,
        score: impl Fn(&[u32], &[u32]) -> Option<f32>,
    ) -> Vec<Vec<u32>> {
        let mut groups: Vec<_> = (0..item_count as u32).map(|item| vec![item]).collect();
        loop {
            let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
            let scores = pairs.filter_map(|(a, b)| Some((score(&groups[a], &groups[b])?, a, b)));
            let Some((_, a, b)) = scores.max_by(|x, y| x.0.total_cmp(&y.0)) else { return groups };
            let merged_items = groups.remove(b);
            groups[a].extend(merged_items);
            groups[a].sort_unstable();
        }
    }

    #[test]
    fn non_mutual_neighbour_is_excluded() {
        let edges = [Edge { a: 0, b: 1, weight: 0.9 }, Edge { a: 1, b: 2, weight: 0.5 }];
        assert_eq!(cluster_mutual_neighbours(3, &edges, 1), [vec![0, 1], vec![2]]);
        assert_eq!(cluster_mutual_neighbours(3, &edges, 2), [vec![0, 1, 2]]);
    }

    #[test]
    fn mutual_neighbours_extend_but_never_merge_clusters() {
        let cluster_path = |path: [u32; 4]| {
            let make_edge = |pair: &[u32]| Edge {
                a: pair[0].min(pair[1]),
                b: pair[0].max(pair[1]),
                weight: 1.0,
            };
            cluster_mutual_neighbours(4, &Vec::from_iter(path.windows(2).map(make_edge)), 2)
        };
        assert_eq!(cluster_path([0, 1, 2, 3]), [vec![0, 1, 2, 3]]);
        assert_eq!(cluster_path([0, 2, 3, 1]), [vec![0, 2], vec![1, 3]]);
        // Item 1 is visited after its only neighbour was assigned to the cluster of item 0.
        assert_eq!(cluster_path([3, 0, 2, 1]), [vec![0, 2, 3], vec![1]]);
    }

    #[test]
    fn average_linkage_matches_naive_reference() {
        for seed in 0..60 {
            let (item_count, edges) = generate_random_graph(seed);
            let mean = |x: &[u32], y: &[u32]| {
                let pairs = x.iter().flat_map(|&a| y.iter().map(move |&b| (a, b)));
                let sum: f32 = pairs.map(|(a, b)| get_edge_weight(&edges, a, b)).sum();
                Some(sum / (x.len() * y.len()) as f32).filter(|&mean| mean > 0.3)
            };
            let actual = cluster_by_average_linkage(&vec![1.0; item_count], &edges, 0.3);
            assert_eq!(actual, cluster_naively(item_count, mean), "{seed}");
        }
    }
}
