//! Splits clusters that mix stories sharing a name, or similar events at different locations.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::{
    bursts::Bursts,
    profile::{Cluster, ClusterProfiler, TermUsage},
    text_vectors::TextVectors,
    words::{self, is_pair},
};

/// Minimum number of authors in each part of a split.
const MIN_PART_AUTHORS: u32 = 3;
/// Clusters with more texts are not split, which bounds the running time.
const MAX_SPLIT_TEXTS: usize = 400;
/// Number of names, and separately of other words, tried as the pivot term of a split.
const MAX_PIVOTS_PER_KIND: usize = 2;
/// Minimum mean number of names per author when most authors name one location.
const MIN_MEAN_NAMES_ONE_LOCATION: f32 = 0.75;
/// Minimum mean number of names per author when most authors name two opponents.
const MIN_MEAN_NAMES_TWO_OPPONENTS: f32 = 1.5;

/// Appends `cluster` to `stories`, splitting it recursively if it contains several stories.
pub(super) fn split_into_stories(
    texts: &TextVectors,
    profiler: &mut ClusterProfiler,
    cluster: Cluster,
    stories: &mut Vec<Cluster>,
) {
    let is_splittable =
        cluster.author_count >= 2 * MIN_PART_AUTHORS && cluster.text_ids.len() <= MAX_SPLIT_TEXTS;
    match is_splittable.then(|| try_split_cluster(texts, profiler, &cluster)).flatten() {
        Some(parts) => {
            parts.into_iter().for_each(|part| split_into_stories(texts, profiler, part, stories))
        }
        None => stories.push(cluster),
    }
}

fn try_split_cluster(
    texts: &TextVectors,
    profiler: &mut ClusterProfiler,
    cluster: &Cluster,
) -> Option<[Cluster; 2]> {
    let words = iter_single_words(texts.bursts, cluster);
    // A word used by over 80% of the authors would occur in both parts of any split.
    let is_common = |word: &&TermUsage| 5 * word.author_count > 4 * cluster.author_count;
    let common_words = Vec::from_iter(words.clone().filter(is_common));
    let can_partition = |word: &&TermUsage| {
        (MIN_PART_AUTHORS..=cluster.author_count - MIN_PART_AUTHORS).contains(&word.author_count)
    };
    let partitioning_words = words.clone().filter(|word| can_partition(word) && !is_common(word));
    if common_words.iter().any(|word| word.is_name())
        && (common_words.len() > 2 || !common_words.iter().all(|word| word.is_name()))
        && compute_names_per_author(partitioning_words, cluster) < MIN_MEAN_NAMES_TWO_OPPONENTS
    {
        return None;
    }
    let compute_weight = |word: &TermUsage| {
        word.author_count as f32 * texts.bursts.get_burst(word.term_index).weight
    };
    let mut pivots = Vec::from_iter(words.filter(can_partition));
    pivots.sort_unstable_by(|a, b| {
        compute_weight(b).total_cmp(&compute_weight(a)).then(a.term_index.cmp(&b.term_index))
    });
    let select_pivots = |is_name: bool| {
        pivots.iter().filter(move |pivot| pivot.is_name() == is_name).take(MAX_PIVOTS_PER_KIND)
    };
    select_pivots(true).chain(select_pivots(false)).find_map(|pivot| {
        let contains_pivot = |&text_id: &u32| {
            texts.iter_shared_terms(text_id).any(|(term_index, ..)| term_index == pivot.term_index)
        };
        let (with_pivot, without_pivot) =
            cluster.text_ids.iter().copied().partition(contains_pivot);
        let parts = [profiler.build_cluster(with_pivot)?, profiler.build_cluster(without_pivot)?];
        (parts[1].author_count >= MIN_PART_AUTHORS
            && are_distinct_stories(texts, &parts[0], &parts[1]))
        .then_some(parts)
    })
}

/// Returns `true` if clusters `a` and `b` share only one name, or are about different names.
pub(super) fn are_distinct_stories(texts: &TextVectors, a: &Cluster, b: &Cluster) -> bool {
    let [a, b] = [a, b].map(|cluster| ComparedCluster::new(texts.bursts, cluster));
    let shared_words =
        Vec::from_iter(a.majority_words.iter().filter(|word| is_word_in(word, &b.majority_words)));
    let is_one_name = match shared_words[..] {
        [shared_word] => shared_word.is_name(),
        [first, second] => {
            first.is_name()
                && second.is_name()
                && (a.has_pair(first, second) || a.has_pair(second, first))
        }
        _ => false,
    };
    if is_one_name {
        return a.iter_exclusive_words(&b).count() >= 2 && b.iter_exclusive_words(&a).count() >= 2;
    }
    let is_used_by_most = |word: &&TermUsage| 4 * word.author_count >= 3 * a.cluster.author_count;
    let names_of_a = Vec::from_iter(
        a.iter_exclusive_words(&b).filter(|word| word.is_name()).filter(is_used_by_most),
    );
    // `b` may itself contain several events of the same type, each with its own names.
    let frequent_names_in_b = iter_single_words(texts.bursts, b.cluster)
        .filter(|word| word.is_name() && word.author_count >= MIN_PART_AUTHORS);
    let names_of_b =
        Vec::from_iter(frequent_names_in_b.filter(|word| !is_word_in(word, &a.cluster.usages)));
    if !shared_words.iter().any(|word| word.is_name()) {
        return !names_of_a.is_empty()
            && compute_names_per_author(names_of_b.into_iter(), b.cluster)
                >= MIN_MEAN_NAMES_ONE_LOCATION;
    }
    // Two matches in one tournament share its name, but neither mentions the other's teams.
    a.iter_leading_words(&names_of_a).count() >= 2
        && compute_names_per_author(b.iter_leading_words(&names_of_b), b.cluster)
            >= MIN_MEAN_NAMES_TWO_OPPONENTS
}

/// One of two clusters that are being compared.
struct ComparedCluster<'a> {
    bursts: &'a Bursts,
    cluster: &'a Cluster,
    /// The words used by at least half of the cluster's authors.
    majority_words: Vec<TermUsage>,
    /// The keys of all of the cluster's terms, computed on first use.
    term_keys: OnceCell<HashSet<u64>>,
}

impl<'a> ComparedCluster<'a> {
    fn new(bursts: &'a Bursts, cluster: &'a Cluster) -> Self {
        let majority_words = iter_single_words(bursts, cluster)
            .filter(|word| 2 * word.author_count >= cluster.author_count);
        Self {
            bursts,
            cluster,
            majority_words: majority_words.copied().collect(),
            term_keys: OnceCell::new(),
        }
    }

    /// Returns the `majority_words` that do not occur in `other`.
    fn iter_exclusive_words(&self, other: &Self) -> impl Iterator<Item = &TermUsage> {
        self.majority_words.iter().filter(|word| !is_word_in(word, &other.cluster.usages))
    }

    /// Returns the `words` that never follow another of `words`, so "Real Madrid" counts once.
    fn iter_leading_words<'w>(
        &self,
        words: &[&'w TermUsage],
    ) -> impl Iterator<Item = &'w TermUsage> {
        words.iter().copied().filter(|word| !words.iter().any(|first| self.has_pair(first, word)))
    }

    fn has_pair(&self, first: &TermUsage, second: &TermUsage) -> bool {
        let get_key = |usage: &TermUsage| self.bursts.get_burst(usage.term_index).key;
        let keys = self.term_keys.get_or_init(|| self.cluster.usages.iter().map(get_key).collect());
        keys.contains(&words::compute_pair_key(get_key(first), get_key(second)))
    }
}

/// Returns the single-word terms of `cluster`, excluding pairs.
fn iter_single_words<'a>(
    bursts: &Bursts,
    cluster: &'a Cluster,
) -> impl Iterator<Item = &'a TermUsage> + Clone {
    cluster.usages.iter().filter(|usage| !is_pair(bursts.get_burst(usage.term_index).key))
}

fn is_word_in(word: &TermUsage, usages: &[TermUsage]) -> bool {
    usages.iter().any(|usage| usage.term_index == word.term_index)
}

/// Returns the mean number of names in `words` used per author of `cluster`.
fn compute_names_per_author<'a>(
    words: impl Iterator<Item = &'a TermUsage>,
    cluster: &Cluster,
) -> f32 {
    words.filter(|word| word.is_name()).map(|name| name.author_count).sum::<u32>() as f32
        / cluster.author_count as f32
}
