//! Counts term usage per cluster and builds the cluster's profile and context vectors.

use super::{
    bursts::Bursts, term_extractor::OccurrenceFlag, text_vectors::TextVectors, words::is_pair,
};
use crate::detect::similarity::{Component, scale_to_norm};

/// Maximum number of terms in a cluster's vectors.
const MAX_VECTOR_TERMS: usize = 40;
/// Fixed-point scale for emphasis sums. Integer addition does not depend on order.
const EMPHASIS_SCALE: f32 = 64.0;

/// Usage statistics of one term in one cluster. Each author counts once.
#[derive(Clone, Copy, Default)]
pub(super) struct TermUsage {
    pub term_index: u32,
    pub author_count: u32,
    /// Number of authors who used the term as a name.
    pub name_count: u32,
    /// Number of authors who used the term as a verb.
    pub verb_count: u32,
    emphasis_sum: u32,
    last_author: u32,
}

impl TermUsage {
    pub fn is_name(&self) -> bool {
        2 * self.name_count > self.author_count
    }

    fn compute_mean_emphasis(&self) -> f32 {
        self.emphasis_sum as f32 / EMPHASIS_SCALE / self.author_count as f32
    }
}

/// A term used by at least two of a cluster's authors.
#[derive(Clone, Copy)]
pub(super) struct ProfileTerm {
    pub usage: TermUsage,
    /// The term's component in the cluster's unit vector.
    pub weight: f32,
}

/// A set of texts in which at least two authors share a term.
pub(super) struct Cluster {
    pub text_ids: Vec<u32>,
    pub author_count: u32,
    /// One entry per term, in unspecified order.
    pub usages: Vec<TermUsage>,
}

impl Cluster {
    /// Returns the terms with at least two authors, by descending weight. Texts are compared with this.
    pub fn compute_profile(&self, bursts: &Bursts) -> Vec<ProfileTerm> {
        let compute_weight = |usage: &TermUsage| {
            (usage.author_count as f32 - 0.5) * bursts.get_burst(usage.term_index).weight
        };
        let top_terms = self.select_top_terms(2, compute_weight).into_iter();
        top_terms
            .map(|(index, weight)| ProfileTerm { usage: self.usages[index as usize], weight })
            .collect()
    }

    /// Returns the vector used to compare clusters, which also includes single-author terms. Rare
    /// words and exact phrases are down-weighted, so two wordings of one story have similar vectors.
    pub fn compute_context_vector(&self, bursts: &Bursts) -> impl Iterator<Item = Component> {
        let weight = |usage: &TermUsage| {
            let burst = bursts.get_burst(usage.term_index);
            let log_weight = 0.7 * (usage.author_count as f32).ln()
                + 0.6 * burst.weight.ln()
                + 0.1 * burst.author_count.ln();
            log_weight.exp() * if is_pair(burst.key) { 0.3 } else { 1.0 }
        };
        self.select_top_terms(1, weight)
            .into_iter()
            .map(|(index, weight)| (self.usages[index as usize].term_index, weight))
    }

    /// Returns the top usages with at least `min_authors`, as a unit vector over indices in `usages`.
    fn select_top_terms(
        &self,
        min_authors: u32,
        weight: impl Fn(&TermUsage) -> f32,
    ) -> Vec<Component> {
        let usages = (0..).zip(&self.usages).filter(|(_, usage)| usage.author_count >= min_authors);
        let mut vector = Vec::from_iter(
            usages.map(|(index, usage)| (index, weight(usage) * usage.compute_mean_emphasis())),
        );
        // Weights are positive, so their bits sort as they do.
        vector.sort_unstable_by_key(|&(index, weight): &Component| {
            u64::from(!weight.to_bits()) << 32 | u64::from(self.usages[index as usize].term_index)
        });
        vector.truncate(MAX_VECTOR_TERMS);
        scale_to_norm(1.0, &mut vector);
        vector
    }
}

/// Counts the terms of clusters.
pub(super) struct ClusterProfiler<'a> {
    texts: &'a TextVectors<'a>,
    /// For each shared term, its 1-based index in the current cluster's `usages`, or 0 if absent.
    usage_indices: Vec<u32>,
}

impl<'a> ClusterProfiler<'a> {
    pub fn new(texts: &'a TextVectors) -> Self {
        Self { texts, usage_indices: vec![0; texts.bursts.all().len()] }
    }

    /// Builds a cluster from `text_ids`. Returns `None` unless two of their authors share a term.
    pub fn build_cluster(&mut self, text_ids: Vec<u32>) -> Option<Cluster> {
        let reports = self.texts.list_report_tweets(&text_ids);
        let author_count = reports.chunk_by(|a, b| a.author == b.author).count() as u32;
        if author_count < 2 {
            return None;
        }
        let mut usages: Vec<TermUsage> = Vec::with_capacity(2 * MAX_VECTOR_TERMS);
        for report in reports {
            for (term_index, occurrence, emphasis) in self.texts.iter_shared_terms(report.text_id) {
                let usage_index = &mut self.usage_indices[term_index as usize];
                if *usage_index == 0 {
                    usages.push(TermUsage {
                        term_index,
                        last_author: u32::MAX,
                        ..TermUsage::default()
                    });
                    *usage_index = usages.len() as u32;
                }
                let usage = &mut usages[*usage_index as usize - 1];
                if std::mem::replace(&mut usage.last_author, report.author) != report.author {
                    usage.author_count += 1;
                    usage.name_count += u32::from(occurrence.has_flag(OccurrenceFlag::Name));
                    usage.verb_count += u32::from(occurrence.has_flag(OccurrenceFlag::Verb));
                    usage.emphasis_sum += (emphasis * EMPHASIS_SCALE) as u32;
                }
            }
        }
        usages.iter().for_each(|usage| self.usage_indices[usage.term_index as usize] = 0);
        usages.iter().any(|usage| usage.author_count > 1).then_some(Cluster {
            text_ids,
            author_count,
            usages,
        })
    }
}
