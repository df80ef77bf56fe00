//! The hybrid linker's features of a tweet-article pair, and the log-linear model that scores them.

use std::{ops::Range, sync::LazyLock};

use serde::{Deserialize, Serialize};

use super::{
    embeddings::Embedding,
    index::InvertedIndex,
    terms::{ArticleTerms, StemHash, count_terms, get_background_idf},
};

/// The embedded reranker weights, as JSON.
pub static RERANKER_FILE: &[u8] = include_bytes!("../../../models/news-linker.json");
/// The embedded reranker, parsed on first use.
pub static RERANKER: LazyLock<LinkReranker> = LazyLock::new(|| {
    serde_json::from_slice(RERANKER_FILE).expect("news-linker.json must be valid")
});

/// The length, in terms, of the passage that is matched against a tweet.
const PASSAGE_TERMS: usize = 30;
/// Maximum number of lead terms that are compared by embedding similarity.
const MAX_EMBEDDED_LEAD_TERMS: usize = 40;
/// The range of index sizes, in articles, on which the reranker was trained.
const TRAINED_INDEX_SIZES: Range<usize> = 50..15_000;
/// The divisor that scales sums of term weights to about 1.
const TERM_WEIGHT_SCALE: f32 = 30.0;

/// The feature vector of a tweet-article pair. [`TweetMatcher::compute_features`] defines the
/// elements.
pub type LinkFeatures = [f32; 11];

/// A log-linear model over [`LinkFeatures`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LinkReranker {
    /// One weight per feature.
    pub weights: LinkFeatures,
}

impl LinkReranker {
    /// Returns the log odds of linking the article with `features` versus linking no article.
    pub fn compute_log_odds(&self, features: &LinkFeatures) -> f32 {
        self.weights.iter().zip(features).map(|(weight, value)| weight * value).sum()
    }

    /// Returns the logistic function of the log odds, from 0 to 1.
    pub fn compute_score(&self, features: &LinkFeatures) -> f32 {
        1.0 / (1.0 + (-self.compute_log_odds(features)).exp())
    }
}

/// Per-article statistics for feature extraction, computed when the article is indexed.
pub struct ArticleProfile {
    /// The sum of the background IDF of the distinct title terms, at least 1.
    title_idf_sum: f32,
    /// The L2 norm of the article's TF-IDF vector, at least 1.
    tf_idf_norm: f32,
    /// The distinct lead terms that have an embedding, with their IDF if in the title, else 0.
    lead_embeddings: Vec<(StemHash, Embedding, f32)>,
}

impl ArticleProfile {
    /// Computes the profile of an article from its `terms`.
    pub fn from_terms(terms: &ArticleTerms) -> Self {
        let squares = count_terms(terms.as_slice())
            .into_iter()
            .map(|(term, count)| (get_background_idf(term) * compute_sublinear_tf(count)).powi(2));
        let get_title_idf = |term| {
            if terms.get_title_terms().contains(&term) { get_background_idf(term) } else { 0.0 }
        };
        let lead_terms = count_terms(
            &terms.get_lead_terms()[..terms.get_lead_terms().len().min(MAX_EMBEDDED_LEAD_TERMS)],
        )
        .into_iter();
        let lead_embeddings = lead_terms
            .filter_map(|(term, _)| Some((term, Embedding::from_term(term)?, get_title_idf(term))));
        let title_idf_values = count_terms(terms.get_title_terms())
            .into_iter()
            .map(|(term, _)| get_background_idf(term));
        Self {
            title_idf_sum: title_idf_values.sum::<f32>().max(1.0),
            tf_idf_norm: squares.sum::<f32>().sqrt().max(1.0),
            lead_embeddings: lead_embeddings.collect(),
        }
    }
}

/// The features of a candidate article that the retrieval stage computes.
pub struct CandidateFeatures {
    /// The candidate's BM25F score.
    pub score: f32,
    /// The number of articles in the index.
    pub article_count: usize,
    /// The logarithm of the candidate's temporal proximity to the tweet divided by the mean
    /// proximity of all articles. It is 0 without timestamps, or if all articles have the same
    /// time.
    pub log_proximity_ratio: f32,
    /// The candidate's latent cosine minus the mean over the top candidates.
    pub centered_cosine: f32,
}

/// A tweet's terms, preprocessed for comparison with many articles.
pub struct TweetMatcher {
    /// The distinct terms in ascending order, each with its weight.
    pub terms: Vec<(StemHash, f32)>,
    idf_values: Vec<f32>,
    embeddings: Vec<Option<Embedding>>,
    /// `true` at the low 10 bits of each term. Avoids the binary search for most absent terms.
    filter: [bool; 1024],
}

/// The occurrences of one tweet term in an article.
#[derive(Clone, Copy, Default)]
struct TermOccurrences {
    count: usize,
    in_title: bool,
    in_lead: bool,
}

impl TweetMatcher {
    /// Preprocesses `tweet_terms`, with term weights from `index`.
    pub fn new(tweet_terms: &[StemHash], index: &InvertedIndex) -> Self {
        let terms: Vec<_> = count_terms(tweet_terms)
            .into_iter()
            .map(|(term, _)| (term, index.compute_term_weight(term)))
            .collect();
        let mut filter = [false; 1024];
        terms.iter().for_each(|&(term, _)| filter[term as usize % 1024] = true);
        Self {
            idf_values: terms.iter().map(|&(term, _)| get_background_idf(term)).collect(),
            embeddings: terms.iter().map(|&(term, _)| Embedding::from_term(term)).collect(),
            terms,
            filter,
        }
    }

    /// Returns the feature vector of the tweet paired with `article`.
    pub fn compute_features(
        &self,
        article: &ArticleTerms,
        profile: &ArticleProfile,
        candidate: &CandidateFeatures,
    ) -> LinkFeatures {
        let matches: Vec<(usize, usize)> = (article.as_slice().iter().enumerate())
            .filter_map(|(position, &term)| Some((position, self.find_term_index(term)?)))
            .collect();
        let mut occurrences = vec![TermOccurrences::default(); self.terms.len()];
        for &(position, term) in &matches {
            occurrences[term].count += 1;
            occurrences[term].in_title |= position < article.get_title_terms().len();
            occurrences[term].in_lead |= position < article.get_lead_terms().len();
        }
        let (
            mut total_weight,
            mut squared_weight_sum,
            mut dot_product,
            mut lead_weight,
            mut title_idf,
        ) = (0.0, 0.0_f32, 0.0, 0.0, 0.0);
        for ((&(_, weight), idf), occurrence) in
            self.terms.iter().zip(&self.idf_values).zip(&occurrences)
        {
            total_weight += weight;
            squared_weight_sum += weight * weight;
            dot_product += weight * idf * compute_sublinear_tf(occurrence.count);
            lead_weight += weight * f32::from(occurrence.in_lead);
            title_idf += idf * f32::from(occurrence.in_title);
        }
        let cosine = dot_product / (profile.tf_idf_norm * squared_weight_sum.sqrt()).max(1.0);
        let (tweet_similarity, title_similarity) = self.compute_soft_matches(&occurrences, profile);
        let log_scale = |weight: f32| (weight / TERM_WEIGHT_SCALE).ln_1p();
        [
            // Bias terms: chance matches increase with the tweet's weight and the index size.
            1.0,
            log_scale(total_weight),
            (candidate.article_count.clamp(TRAINED_INDEX_SIZES.start, TRAINED_INDEX_SIZES.end)
                as f32
                / 1000.0)
                .ln(),
            // Exact term matches: anywhere, within one passage, and in the lead.
            log_scale(candidate.score),
            cosine.sqrt(),
            log_scale(self.compute_max_passage_weight(&matches)),
            log_scale(lead_weight),
            // Embedding matches, and the fraction of the title covered by exact or similar terms.
            log_scale(tweet_similarity),
            (title_idf + title_similarity) / profile.title_idf_sum,
            candidate.centered_cosine,
            candidate.log_proximity_ratio,
        ]
    }

    /// Returns the weighted embedding similarity of the unmatched tweet terms to the lead, and of
    /// the unmatched title terms to the tweet.
    fn compute_soft_matches(
        &self,
        occurrences: &[TermOccurrences],
        profile: &ArticleProfile,
    ) -> (f32, f32) {
        let unmatched_terms = (0..self.terms.len()).filter(|&term| !occurrences[term].in_lead);
        let mut unmatched_terms: Vec<_> = unmatched_terms
            .filter_map(|term| Some((self.embeddings[term]?, self.terms[term].1, 0.0_f32)))
            .collect();
        let mut title_similarity = 0.0;
        for &(_, lead_embedding, title_idf) in profile
            .lead_embeddings
            .iter()
            .filter(|(term, ..)| self.find_term_index(*term).is_none())
        {
            let mut max_for_lead_term = 0.0_f32;
            for (embedding, _, max_for_tweet_term) in &mut unmatched_terms {
                let similarity = embedding.compute_similarity(lead_embedding);
                (*max_for_tweet_term, max_for_lead_term) =
                    (max_for_tweet_term.max(similarity), max_for_lead_term.max(similarity));
            }
            title_similarity += title_idf * max_for_lead_term;
        }
        (
            unmatched_terms
                .iter()
                .map(|(_, weight, max_for_tweet_term)| weight * max_for_tweet_term)
                .sum(),
            title_similarity,
        )
    }

    /// Returns the maximum total weight of distinct `matches` in a window of `PASSAGE_TERMS` terms.
    fn compute_max_passage_weight(&self, matches: &[(usize, usize)]) -> f32 {
        let mut counts = vec![0; self.terms.len()];
        let (mut window_start, mut window_weight, mut max_weight) = (0, 0.0, 0.0_f32);
        for &(position, term_index) in matches {
            counts[term_index] += 1;
            window_weight += if counts[term_index] == 1 { self.terms[term_index].1 } else { 0.0 };
            while matches[window_start].0 + PASSAGE_TERMS <= position {
                let term_index = matches[window_start].1;
                counts[term_index] -= 1;
                window_weight -=
                    if counts[term_index] == 0 { self.terms[term_index].1 } else { 0.0 };
                window_start += 1;
            }
            max_weight = max_weight.max(window_weight);
        }
        max_weight
    }

    fn find_term_index(&self, term: StemHash) -> Option<usize> {
        let search = || self.terms.binary_search_by_key(&term, |&(term, _)| term).ok();
        self.filter[term as usize % 1024].then(search)?
    }
}

fn compute_sublinear_tf(count: usize) -> f32 {
    if count == 0 { 0.0 } else { 1.0 + (count as f32).ln() }
}
