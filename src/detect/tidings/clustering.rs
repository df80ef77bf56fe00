//! Clusters a day's tweets into event candidates.
//!
//! Texts with a bursting term are clustered by average linkage. Then, in each of two passes, similar
//! clusters are merged and each text is reassigned to the most similar cluster. Finally, a cluster
//! that contains two stories is split.

use std::cmp::Reverse;

use super::{
    assign,
    bursts::Bursts,
    profile::{Cluster, ClusterProfiler, ProfileTerm},
    source_diversity::remove_repeated_wordings,
    split,
    text_vectors::{ReportTweet, TextVectors},
};
use crate::detect::{
    DayCorpus, cluster,
    ragged::RaggedArray,
    similarity::{self, Edge},
};

/// The number of earlier texts, or clusters, that each text or cluster is compared with per term.
const TEXT_COMPARISON_WINDOW: usize = 25;
const CLUSTER_COMPARISON_WINDOW: usize = 100;
/// A similarity below this value is treated as 0.
const MIN_EDGE_SIMILARITY: f32 = 0.06;
/// The minimum mean similarity between the texts of an initial cluster.
const MIN_COHESION: f32 = 0.18;
/// The minimum similarity at which clusters are merged.
const MIN_MERGE_SIMILARITY: f32 = 0.32;
/// The similarity that unrelated clusters can have by chance.
pub(super) const CHANCE_SIMILARITY: f32 = 0.12;
/// The maximum number of clusters retained after each merge pass.
const MAX_CLUSTERS: usize = 3000;

/// A cluster of tweets that may be one event.
pub(super) struct EventCandidate {
    /// The positions of its tweets in the day, copies included, ascending.
    pub members: Vec<u32>,
    /// The authors of its independent reports, ascending.
    pub authors: Vec<u32>,
    /// At most one report for each author and each wording, by descending similarity.
    pub representatives: Vec<RepresentativeTweet>,
    /// The terms that its authors share, by descending weight.
    pub profile: Vec<ProfileTerm>,
    /// Its maximum similarity to a candidate with more authors that may be the same story.
    pub similarity_to_larger: f32,
}

#[derive(Clone, Copy)]
pub(super) struct RepresentativeTweet {
    pub position: u32,
    pub text: u32,
    /// The similarity of the text to the candidate's profile.
    pub similarity: f32,
}

pub(super) fn find_candidates(day: &DayCorpus, bursts: &Bursts) -> Vec<EventCandidate> {
    let texts = TextVectors::new(day, bursts);
    let mut profiler = ClusterProfiler::new(&texts);
    let seeds = texts.select_seeds();
    let (mut vectors, mut vector) = (RaggedArray::default(), Vec::new());
    for &seed in &seeds {
        texts.compute_vector(seed, &mut vector);
        vectors.push(vector.iter().copied());
    }
    let edges =
        similarity::build_similarity_graph(&vectors, TEXT_COMPARISON_WINDOW, MIN_EDGE_SIMILARITY);
    let initial_clusters =
        cluster::cluster_by_average_linkage(&vec![1.0; seeds.len()], &edges, MIN_COHESION);
    let to_text_ids = |seed_indices: Vec<u32>| {
        seed_indices.into_iter().map(|seed| seeds[seed as usize]).collect()
    };
    let mut clusters = Vec::from_iter(
        initial_clusters
            .into_iter()
            .filter_map(|seed_indices| profiler.build_cluster(to_text_ids(seed_indices))),
    );

    for candidates in [&seeds, &texts.text_ids] {
        let merged =
            select_strongest_clusters(bursts, merge_clusters(bursts, clusters, &mut profiler));
        let members = assign::assign_texts(&texts, candidates, &merged);
        clusters =
            members.into_iter().filter_map(|members| profiler.build_cluster(members)).collect();
    }

    let mut stories = Vec::new();
    for cluster in clusters {
        split::split_into_stories(&texts, &mut profiler, cluster, &mut stories);
    }
    build_candidates(&texts, &stories)
}

fn build_candidates(texts: &TextVectors, clusters: &[Cluster]) -> Vec<EventCandidate> {
    let bursts = texts.bursts;
    let mut weights = vec![0.0; bursts.all().len()];
    let mut groups = Vec::from_iter(
        clusters.iter().map(|cluster| build_candidate(texts, cluster, &mut weights)),
    );
    for edge in compute_similarity_edges(bursts, clusters) {
        let size = |group: &u32| (groups[*group as usize].authors.len(), Reverse(*group));
        let mut pair = [edge.a, edge.b];
        pair.sort_unstable_by_key(size);
        let [smaller, larger] = pair.map(|group| group as usize);
        let is_candidate = clusters[smaller].author_count > 2;
        if is_candidate
            && edge.weight > groups[smaller].similarity_to_larger.max(CHANCE_SIMILARITY)
            && !split::are_distinct_stories(texts, &clusters[smaller], &clusters[larger])
        {
            groups[smaller].similarity_to_larger = edge.weight;
        }
    }
    groups
}

fn compute_similarity_edges(bursts: &Bursts, clusters: &[Cluster]) -> Vec<Edge> {
    let contexts = clusters.iter().map(|cluster| cluster.compute_context_vector(bursts)).collect();
    similarity::build_similarity_graph(&contexts, CLUSTER_COMPARISON_WINDOW, MIN_EDGE_SIMILARITY)
}

fn merge_clusters(
    bursts: &Bursts,
    clusters: Vec<Cluster>,
    profiler: &mut ClusterProfiler,
) -> Vec<Cluster> {
    let sizes = Vec::from_iter(clusters.iter().map(|cluster| cluster.text_ids.len() as f32));
    let discounts = Vec::from_iter(sizes.iter().copied().map(compute_size_discount));
    let mut edges = compute_similarity_edges(bursts, &clusters);
    for edge in &mut edges {
        edge.weight *= discounts[edge.a as usize] * discounts[edge.b as usize];
    }
    let mut clusters = Vec::from_iter(clusters.into_iter().map(Some));
    let merged =
        cluster::cluster_by_average_linkage(&sizes, &edges, MIN_MERGE_SIMILARITY).into_iter();
    let merged = merged.filter_map(|parts| {
        let mut taken = parts.iter().filter_map(|&part| clusters[part as usize].take());
        match parts.len() {
            1 => taken.next(),
            _ => profiler.build_cluster(taken.flat_map(|part| part.text_ids).collect()),
        }
    });
    merged.collect()
}

/// Returns the similarity multiplier for `text_count` texts. Large clusters share more words by chance.
fn compute_size_discount(text_count: f32) -> f32 {
    const REFERENCE_TEXT_COUNT: f32 = 4.2;
    const MAX_TEXT_COUNT: f32 = 200.0;
    (text_count.min(MAX_TEXT_COUNT) / REFERENCE_TEXT_COUNT).powf(-0.1)
}

/// Returns the `MAX_CLUSTERS` clusters with the highest term surprise, in their original order.
fn select_strongest_clusters(bursts: &Bursts, clusters: Vec<Cluster>) -> Vec<Cluster> {
    if clusters.len() <= MAX_CLUSTERS {
        return clusters;
    }
    let compute_max_surprise = |cluster: &Cluster| {
        let usages = cluster.usages.iter();
        usages
            .map(|usage| {
                bursts.get_burst(usage.term_index).compute_surprise_at(usage.author_count as f32)
            })
            .fold(0.0, f32::max)
    };
    let mut ranked = Vec::from_iter(
        (0..)
            .zip(clusters)
            .map(|(index, cluster)| (compute_max_surprise(&cluster), index, cluster)),
    );
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.truncate(MAX_CLUSTERS);
    ranked.sort_unstable_by_key(|&(_, index, _): &(_, u32, _)| index);
    ranked.into_iter().map(|(.., cluster)| cluster).collect()
}

/// Builds the candidate for `cluster`. `weights` is scratch space with a zero for each shared term.
fn build_candidate(texts: &TextVectors, cluster: &Cluster, weights: &mut [f32]) -> EventCandidate {
    let profile = cluster.compute_profile(texts.bursts);
    profile.iter().for_each(|term| weights[term.usage.term_index as usize] = term.weight);
    let mut vector = Vec::new();
    let mut build_representative = |&ReportTweet { position, text_id: text, .. }: &ReportTweet| {
        texts.compute_vector(text, &mut vector);
        let similarity =
            vector.iter().map(|&(term_index, weight)| weight * weights[term_index as usize]).sum();
        RepresentativeTweet { position, text, similarity }
    };
    let compare_representatives = |a: &RepresentativeTweet, b: &RepresentativeTweet| {
        b.similarity.total_cmp(&a.similarity).then(a.position.cmp(&b.position))
    };
    let statements = texts.list_report_tweets(&cluster.text_ids);
    let by_author = statements.chunk_by(|a, b| a.author == b.author);
    let select_representative = |own: &[ReportTweet]| {
        // A retweet is used only if the author has no original tweet in the cluster.
        let has_original = own.iter().any(|tweet| !tweet.is_retweet);
        let eligible = own.iter().filter(|tweet| tweet.is_retweet != has_original);
        eligible.map(&mut build_representative).min_by(compare_representatives)
    };
    let authors = by_author.clone().map(|statements| statements[0].author).collect();
    let mut representatives = Vec::from_iter(by_author.filter_map(select_representative));
    representatives.sort_unstable_by(compare_representatives);
    remove_repeated_wordings(texts.day, &mut representatives);
    profile.iter().for_each(|term| weights[term.usage.term_index as usize] = 0.0);

    let members = cluster.text_ids.iter().flat_map(|&text| texts.get_positions(text));
    let mut members = Vec::from_iter(members.copied());
    members.sort_unstable();
    EventCandidate { members, authors, representatives, profile, similarity_to_larger: 0.0 }
}
