//! The day's independent reports, as weighted vectors of shared terms.

use rayon::prelude::*;

use super::{
    bursts::Bursts,
    term_extractor::{OccurrenceFlag, TermOccurrence},
};
use crate::{
    detect::{DayCorpus, event_summary::sample_evenly, ragged::RaggedArray, similarity::Component},
    model::TweetKind,
};

/// Number of texts per parallel task. A day with more texts is processed on multiple cores.
pub(super) const TEXTS_PER_TASK: usize = 32_768;
/// Minimum surprise for a term to count as bursting.
const MIN_BURST_SURPRISE: f32 = 2.0;
/// Maximum number of texts to cluster. Texts of the strongest bursts are selected first.
const MAX_SEED_TEXTS: usize = 60_000;
const _: () =
    assert!(MAX_SEED_TEXTS < u16::MAX as usize, "term ranks up to MAX_SEED_TEXTS must fit in u16");
/// Maximum number of seed texts selected for one term.
const MAX_SEEDS_PER_TERM: usize = 100;
const NAME_EMPHASIS: f32 = 1.15;
/// Number of hashtag terms in a text at which their squared weights are halved.
const HASHTAG_HALF_WEIGHT_TERMS: f32 = 12.0;
/// Added to a text's squared norm per unshared word, in units of the squared maximum rarity.
const UNSHARED_WORD_PADDING: f32 = 0.25;
/// Added to every squared norm (same unit), so two short texts sharing one word are not similar.
const BASE_NORM_PADDING: f32 = 1.6;

/// The first tweet of a report.
#[derive(Clone, Copy)]
pub(super) struct ReportTweet {
    pub position: u32,
    pub text_id: u32,
    pub author: u32,
    pub is_retweet: bool,
}

pub(super) struct TextVectors<'a> {
    pub day: &'a DayCorpus,
    pub bursts: &'a Bursts,
    /// For each report, the positions of its first tweet and then of its copies.
    positions: RaggedArray<u32>,
    /// The text id of each report, in order of first occurrence.
    pub text_ids: Vec<u32>,
}

impl<'a> TextVectors<'a> {
    pub fn new(day: &'a DayCorpus, bursts: &'a Bursts) -> Self {
        let (posts, reports) = (day.tweets.posts(), &day.terms.reports);
        let members = (0..).zip(posts).filter_map(|(position, post)| {
            Some((reports.index_by_text[post.text_id as usize]? as usize, position))
        });
        let positions = RaggedArray::from_indexed_items(reports.positions.len(), members);
        let text_ids =
            reports.positions.iter().map(|&index| posts[index as usize].text_id).collect();
        Self { day, bursts, positions, text_ids }
    }

    /// Returns the text ids to cluster, in order: all with a bursting term, or a sample on large days.
    pub fn select_seeds(&self) -> Vec<u32> {
        let postings = self.build_burst_postings();
        let mut is_seed = vec![false; self.text_ids.len()];
        let mut remaining_count = MAX_SEED_TEXTS;
        for postings in postings.iter() {
            let unselected = Vec::from_iter(
                postings.iter().filter(|&&text_index| !is_seed[text_index as usize]),
            );
            let sample_size = MAX_SEEDS_PER_TERM * unselected.len() / postings.len().max(1);
            for &&text_index in sample_evenly(&unselected, sample_size.min(remaining_count)) {
                is_seed[text_index as usize] = true;
                remaining_count -= 1;
            }
        }
        let seeds = self.text_ids.iter().zip(is_seed).filter(|&(_, is_seed)| is_seed);
        seeds.map(|(&text_id, _)| text_id).collect()
    }

    /// Returns, per bursting term (strongest first), the indices in `text_ids` of texts containing it.
    fn build_burst_postings(&self) -> RaggedArray<u32> {
        let strongest_terms = self.bursts.find_strongest(MIN_BURST_SURPRISE, MAX_SEED_TEXTS);
        let ranks = self.bursts.build_rank_table(&strongest_terms);
        let postings =
            self.text_ids.par_chunks(TEXTS_PER_TASK).enumerate().map(|(task_index, text_ids)| {
                let mut postings = Vec::new();
                for (text_index, &text_id) in ((task_index * TEXTS_PER_TASK) as u32..).zip(text_ids)
                {
                    let occurrences = self
                        .day
                        .terms
                        .get_occurrences(text_id)
                        .iter()
                        .filter(|occurrence| !occurrence.has_flag(OccurrenceFlag::Repeat));
                    postings.extend(
                        occurrences.filter_map(|occurrence| {
                            Some((ranks[occurrence.term_id()]?, text_index))
                        }),
                    );
                }
                postings
            });
        let postings: Vec<_> = postings.collect();
        let postings = postings
            .iter()
            .flatten()
            .map(|&(rank, text_index)| (usize::from(rank.get() - 1), text_index));
        RaggedArray::from_indexed_items(strongest_terms.len(), postings)
    }

    /// Returns the term index, occurrence and emphasis of each shared term in the text `text_id`.
    pub fn iter_shared_terms(
        &self,
        text_id: u32,
    ) -> impl Iterator<Item = (u32, TermOccurrence, f32)> {
        let occurrences = self.day.terms.get_occurrences(text_id);
        let get_emphasis = build_emphasis_fn(occurrences);
        self.bursts
            .iter_shared_terms(occurrences)
            .map(move |(term_index, occurrence)| (term_index, occurrence, get_emphasis(occurrence)))
    }

    /// Overwrites `vector` with the vector of the text `text_id`. Its norm is below 1.
    pub fn compute_vector(&self, text_id: u32, vector: &mut Vec<Component>) {
        let occurrences = self.day.terms.get_occurrences(text_id);
        let (get_emphasis, mut component_count, mut unshared_word_count) =
            (build_emphasis_fn(occurrences), 0, 0u16);
        vector.resize(occurrences.len(), (0, 0.0));
        // The loop does not branch on lookup results, so the CPU can overlap the memory loads.
        for &occurrence in occurrences {
            let component = self.bursts.get_component(occurrence);
            let (term_index, weight) = component.unwrap_or_default();
            vector[component_count] = (term_index, weight * get_emphasis(occurrence));
            component_count +=
                usize::from(component.is_some() & !occurrence.has_flag(OccurrenceFlag::Repeat));
            unshared_word_count +=
                u16::from(component.is_none() & !occurrence.has_flag(OccurrenceFlag::Pair));
        }
        vector.truncate(component_count);
        let padding = (BASE_NORM_PADDING + UNSHARED_WORD_PADDING * f32::from(unshared_word_count))
            * self.bursts.max_rarity().powi(2);
        let squared_norm = vector.iter().fold(padding, |sum, (_, weight)| sum + weight * weight);
        let scale = squared_norm.sqrt().recip();
        vector.iter_mut().for_each(|(_, weight)| *weight *= scale);
    }

    /// Returns the positions of the first tweet and of the copies of the report with this `text_id`.
    pub fn get_positions(&self, text_id: u32) -> &[u32] {
        let report_index = self.day.terms.reports.index_by_text[text_id as usize];
        report_index.map_or(&[], |report_index| &self.positions[report_index as usize])
    }

    /// Returns the first tweet of each of `text_ids`, sorted by author and then oldest first.
    pub fn list_report_tweets(&self, text_ids: &[u32]) -> Vec<ReportTweet> {
        let mut tweets = Vec::from_iter(text_ids.iter().map(|&text_id| {
            let position = self.get_positions(text_id)[0];
            let post = &self.day.tweets.posts()[position as usize];
            let is_retweet = post.kind == TweetKind::Retweet;
            ReportTweet { position, text_id: post.text_id, author: post.author, is_retweet }
        }));
        tweets.sort_unstable_by_key(|tweet| (tweet.author, tweet.position));
        tweets
    }
}

/// Returns a function that gives the weight multiplier of each of one text's `occurrences`.
fn build_emphasis_fn(occurrences: &[TermOccurrence]) -> impl Fn(TermOccurrence) -> f32 + use<> {
    let hashtag_term_count = occurrences
        .iter()
        .filter(|occurrence| occurrence.has_flag(OccurrenceFlag::Hashtag))
        .count() as f32;
    let hashtag_emphasis =
        (HASHTAG_HALF_WEIGHT_TERMS / (hashtag_term_count + HASHTAG_HALF_WEIGHT_TERMS)).sqrt();
    let emphasis_by_flags = [[1.0, NAME_EMPHASIS], [hashtag_emphasis; 2]];
    move |occurrence| {
        emphasis_by_flags[usize::from(occurrence.has_flag(OccurrenceFlag::Hashtag))]
            [usize::from(occurrence.has_flag(OccurrenceFlag::Name))]
    }
}
