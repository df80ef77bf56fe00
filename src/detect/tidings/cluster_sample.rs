//! A sample of a candidate's most typical tweets, indexed by keyword for building descriptions.

use std::ops::Range;

use super::{
    bursts::Bursts, clustering::EventCandidate, modality::TweetModality,
    term_extractor::OccurrenceFlag, term_weights::TermWeights, words::is_pair,
};
use crate::detect::{DayCorpus, event_summary::DecodedTweet};

/// Maximum number of representative tweets in the sample.
const MAX_SAMPLE_TWEETS: usize = 16;
/// Maximum number of profile words that a description tries to cover.
const MAX_KEYWORDS: usize = 24;

/// Minimum keyword coverage for a sentence to count as describing the event itself.
const MIN_KEYWORD_COVERAGE: f32 = 0.3;

/// A subset of a candidate's keywords, as a bit mask.
pub(super) type KeywordMask = u32;

pub(super) struct ClusterSample<'a> {
    pub day: &'a DayCorpus,
    pub bursts: &'a Bursts,
    pub candidate: &'a EventCandidate,
    pub tweets: Vec<DecodedTweet<'a>>,
    /// The modality analysis of each of `tweets`.
    pub modalities: Vec<TweetModality>,
    /// `true` if most of `tweets` deny or question the event.
    pub is_disputed: bool,
    /// The keywords that fewer than half of their authors use as verbs.
    pub noun_mask: KeywordMask,
    /// For each of `tweets`, the keyword mask of each token.
    token_masks: Vec<Vec<KeywordMask>>,
    /// The weight of each keyword. The weights sum to 1.
    keyword_weights: Vec<f32>,
}

impl<'a> ClusterSample<'a> {
    pub fn new(day: &'a DayCorpus, bursts: &'a Bursts, candidate: &'a EventCandidate) -> Self {
        let representatives = candidate.representatives.iter().take(MAX_SAMPLE_TWEETS);
        let tweets = Vec::from_iter(
            representatives.map(|representative| DecodedTweet::new(day, representative.position)),
        );
        let modalities = Vec::from_iter(tweets.iter().map(TweetModality::new));

        let usages = candidate.profile.iter().map(|term| term.usage);
        let keywords = Vec::from_iter(
            usages
                .filter(|usage| !is_pair(bursts.get_burst(usage.term_index).key))
                .take(MAX_KEYWORDS),
        );
        let noun_mask = (0..)
            .zip(&keywords)
            .map(|(bit, keyword)| {
                KeywordMask::from(2 * keyword.verb_count < keyword.author_count) << bit
            })
            .sum();
        // A term that is new since the previous day has double weight, so it leads an ongoing story.
        let mut weights = Vec::from_iter(keywords.iter().map(|keyword| {
            let burst = bursts.get_burst(keyword.term_index);
            let news_log_ratio = TermWeights::from_key(burst.key)
                .map_or(0.0, |topic| topic.news_log_ratio.clamp(0.0, 2.0));
            (keyword.author_count as f32 - 0.5)
                * burst.weight.sqrt()
                * (1.0 + burst.compute_novelty())
                * (1.0 + 0.2 * news_log_ratio)
        }));
        let total_weight: f32 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total_weight);

        let token_masks = tweets.iter().map(|tweet| {
            let mut masks = vec![0; tweet.analysis.tokens.len()];
            for &occurrence in day
                .terms
                .get_occurrences(tweet.post.text_id)
                .iter()
                .filter(|occurrence| !occurrence.has_flag(OccurrenceFlag::Pair))
            {
                let bit = bursts.get_term_index(occurrence).and_then(|term_index| {
                    keywords.iter().position(|keyword| keyword.term_index == term_index)
                });
                masks[occurrence.get_token_range().start] |= bit.map_or(0, |bit| 1 << bit);
            }
            masks
        });
        let token_masks = token_masks.collect();
        let mut cluster_sample = Self {
            day,
            bursts,
            candidate,
            tweets,
            modalities,
            is_disputed: false,
            noun_mask,
            token_masks,
            keyword_weights: weights,
        };
        let disputing_tweets =
            (0..cluster_sample.tweets.len()).filter(|&index| cluster_sample.disputes_event(index));
        cluster_sample.is_disputed = 2 * disputing_tweets.count() > cluster_sample.tweets.len();
        cluster_sample
    }

    /// Returns `true` if the tweet at `tweet_index` denies or questions a sentence about the event.
    fn disputes_event(&self, tweet_index: usize) -> bool {
        let modality = &self.modalities[tweet_index];
        modality.sentences.iter().any(|sentence| {
            (sentence.is_question || modality.has_negation_in(&sentence.tokens))
                && self
                    .compute_coverage(self.get_keyword_mask(tweet_index, sentence.tokens.clone()))
                    >= MIN_KEYWORD_COVERAGE
        })
    }

    /// Returns the keywords in `token_range` of the tweet at `tweet_index`.
    pub fn get_keyword_mask(&self, tweet_index: usize, token_range: Range<usize>) -> KeywordMask {
        self.token_masks[tweet_index][token_range]
            .iter()
            .fold(0, |union_mask, token_mask| union_mask | token_mask)
    }

    /// Returns the total weight of the keywords in `mask`, from 0 to 1.
    pub fn compute_coverage(&self, mut mask: KeywordMask) -> f32 {
        let mut coverage = 0.0;
        while mask != 0 {
            coverage += self.keyword_weights[mask.trailing_zeros() as usize];
            mask &= mask - 1;
        }
        coverage
    }
}
