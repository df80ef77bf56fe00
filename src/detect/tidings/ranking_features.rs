//! Computes the features by which the ranker scores an event candidate.

use super::{
    bursts::{Bursts, TermBurst},
    clustering::{CHANCE_SIMILARITY, EventCandidate, RepresentativeTweet},
    cues::{Cue, CueSet},
    profile::TermUsage,
    source_diversity::SourceDiversity,
    term_extractor::OccurrenceFlag,
    term_weights::TermWeights,
    words::is_pair,
};
use crate::detect::{DayCorpus, event_summary::sample_evenly};

/// The maximum number of representative tweets that text features are computed from.
const MAX_SAMPLE_TWEETS: usize = 40;
/// Caps on the size features, which keep very large candidates within the ranker's training range.
const MAX_AUTHOR_COUNT: f32 = 40.0;
const MAX_SURPRISE: f32 = 60.0;
/// A surprise value that rarely occurs by chance.
const SIGNIFICANT_SURPRISE: f32 = 5.0;
/// The maximum number of copiers that count towards `SIGNIFICANT_SURPRISE`.
const MAX_BURST_COPIERS: f32 = 2.0;

/// The definition of one ranker input.
#[derive(Clone, Copy)]
pub(crate) struct RankingFeature {
    /// The score part that the feature contributes to.
    pub part: &'static str,
    /// The feature's name in `ranker.tsv`.
    pub name: &'static str,
    /// The feature's fixed weight, or `None` if the weight is learned.
    pub fixed_weight: Option<f64>,
    value: fn(&FeatureInput) -> f32,
}

const fn define_learned_feature(
    part: &'static str,
    name: &'static str,
    value: fn(&FeatureInput) -> f32,
) -> RankingFeature {
    RankingFeature { part, name, fixed_weight: None, value }
}

/// Defines a feature with a fixed `weight`, whose value is zero for most candidates. The training
/// streams contain too few shares or days of casual conversation to learn these weights.
const fn define_fixed_feature(
    part: &'static str,
    name: &'static str,
    weight: f64,
    value: fn(&FeatureInput) -> f32,
) -> RankingFeature {
    RankingFeature { part, name, fixed_weight: Some(weight), value }
}

/// All ranking features, in the order of the values in a feature vector.
#[rustfmt::skip]
pub(crate) const FEATURES: [RankingFeature; 26] = [
    define_learned_feature("prior", "prior", |_| 1.0),
    define_learned_feature("authors", "few_voices", |input| 1.0 / input.diversity.effective_count.max(1.5)),
    define_fixed_feature("authors", "copies", 2.0, |input| input.diversity.compute_copier_share()),
    define_learned_feature("authors", "reporters", |input| input.compute_log_author_count(input.compute_style_share(CueSet::is_report))),
    define_learned_feature("burst", "surprise", |input| input.compute_log_surprise()),
    define_learned_feature("burst", "running", |input| input.compute_profile_mean(|term| term.burst.compute_excess() - term.burst.compute_novelty())),
    define_fixed_feature("burst", "no_burst", -1.5, |input| compute_excess(SIGNIFICANT_SURPRISE, input.compute_max_day_surprise())),
    define_learned_feature("cohesion", "fit", |input| input.compute_sample_mean(|tweet| tweet.similarity)),
    define_learned_feature("cohesion", "shared_weight", |input| input.compute_shared_weight()),
    define_learned_feature("cohesion", "overshadowed", |input| compute_excess(input.candidate.similarity_to_larger, CHANCE_SIMILARITY)),
    define_learned_feature("language", "news_words", |input| input.sum_by_agreement(|term| term.news_score.max(0.0)).ln_1p()),
    define_learned_feature("language", "news_verbs", |input| input.sum_by_agreement(|term| term.compute_author_share(term.usage.verb_count) * compute_excess(term.news_score, -1.0)).ln_1p()),
    define_learned_feature("language", "verb_core", |input| input.compute_profile_mean(|term| term.compute_author_share(term.usage.verb_count))),
    define_learned_feature("language", "length", |input| input.compute_sample_mean(|tweet| (input.day.terms.get_occurrences(tweet.text).len().max(12) as f32).ln())),
    define_learned_feature("language", "hashtags", |input| input.compute_hashtag_share()),
    define_learned_feature("language", "past", |input| input.compute_cue_share(Cue::Past)),
    define_learned_feature("language", "recent", |input| input.compute_cue_share(Cue::Recent)),
    define_learned_feature("language", "report", |input| input.compute_cue_share(Cue::Report)),
    define_fixed_feature("language", "no_substance", -12.0, |input| compute_excess(1.0, input.compute_news_content_score())),
    define_learned_feature("chatter", "appeal", |input| input.compute_cue_share(Cue::Appeal)),
    define_learned_feature("chatter", "second_person", |input| input.compute_cue_share(Cue::SecondPerson)),
    define_learned_feature("chatter", "question", |input| input.compute_cue_share(Cue::Question)),
    define_learned_feature("chatter", "exclamation", |input| input.compute_cue_share(Cue::Exclamation)),
    define_learned_feature("chatter", "emoji", |input| input.compute_cue_share(Cue::Emoji)),
    define_fixed_feature("chatter", "occasion", -16.0, |input| compute_excess(input.compute_style_share(CueSet::is_calendar_driven), 0.35)),
    define_fixed_feature("chatter", "advertising", -16.0, |input| compute_excess(input.compute_cue_share(Cue::Promotion), 0.55)),
];

/// Returns the amount by which `value` exceeds `limit`, or 0.
fn compute_excess(value: f32, limit: f32) -> f32 {
    (value - limit).max(0.0)
}

/// The ranker's input for one event candidate.
#[derive(Clone, Debug)]
pub(crate) struct FeatureVector {
    /// The value of each of [`FEATURES`].
    pub values: [f32; FEATURES.len()],
    /// The effective number of independent authors, increased slightly if they are widely shared.
    pub reach: f32,
}

impl FeatureVector {
    /// Returns `None` if `candidate` has too few independent reports or wordings to be an event.
    pub(super) fn new(
        day: &DayCorpus,
        bursts: &Bursts,
        candidate: &EventCandidate,
    ) -> Option<Self> {
        let diversity = SourceDiversity::new(day, candidate)?;
        let author_count = candidate.authors.len();
        let sample =
            Vec::from_iter(sample_evenly(&candidate.representatives, MAX_SAMPLE_TWEETS).copied());
        let terms = candidate.profile.iter().map(|term| {
            let burst = bursts.get_burst(term.usage.term_index);
            let news_score =
                TermWeights::from_key(burst.key).map_or(-1.0, |topic| topic.news_log_ratio);
            ProfileTermStats { usage: term.usage, weight: term.weight, burst, news_score }
        });
        let input = FeatureInput {
            day,
            candidate,
            author_count: author_count as f32,
            sample,
            diversity,
            terms: terms.collect(),
        };
        Some(Self {
            values: FEATURES.map(|feature| (feature.value)(&input)),
            reach: input.compute_reach(),
        })
    }
}

/// The data of one event candidate that its features are computed from.
struct FeatureInput<'a> {
    day: &'a DayCorpus,
    candidate: &'a EventCandidate,
    author_count: f32,
    sample: Vec<RepresentativeTweet>,
    diversity: SourceDiversity,
    /// The profile terms, by descending weight.
    terms: Vec<ProfileTermStats<'a>>,
}

struct ProfileTermStats<'a> {
    usage: TermUsage,
    weight: f32,
    burst: &'a TermBurst,
    /// How strongly the term is associated with news rather than with tweets.
    news_score: f32,
}

impl ProfileTermStats<'_> {
    /// Returns `author_count` as a fraction of the candidate's authors who used the term.
    fn compute_author_share(&self, author_count: u32) -> f32 {
        author_count as f32 / self.usage.author_count as f32
    }
}

impl FeatureInput<'_> {
    fn compute_sample_mean(&self, value: impl Fn(&RepresentativeTweet) -> f32) -> f32 {
        self.sample.iter().map(value).sum::<f32>() / self.sample.len() as f32
    }

    fn compute_style_share(&self, predicate: impl Fn(CueSet) -> bool) -> f32 {
        self.compute_sample_mean(|tweet| predicate(self.day.terms.get_cues(tweet.text)).into())
    }

    fn compute_cue_share(&self, cue: Cue) -> f32 {
        self.compute_style_share(|style| style.contains(cue))
    }

    /// Converts `share` of the independent sources to a count, capped and on a logarithmic scale.
    fn compute_log_author_count(&self, share: f32) -> f32 {
        (share * self.diversity.independent_count as f32).min(MAX_AUTHOR_COUNT).ln_1p()
    }

    /// Returns the mean of `value` over the profile terms, weighted by their squared weights.
    fn compute_profile_mean(&self, value: impl Fn(&ProfileTermStats) -> f32) -> f32 {
        self.terms.iter().map(|term| term.weight * term.weight * value(term)).sum()
    }

    /// Returns the sum of `value` over the profile's single words, each weighted by the fraction of
    /// authors, excluding its first, who also used it.
    fn sum_by_agreement(&self, value: impl Fn(&ProfileTermStats) -> f32) -> f32 {
        let words = self.terms.iter().filter(|term| !is_pair(term.burst.key));
        words.map(|term| (term.usage.author_count - 1) as f32 * value(term)).sum::<f32>()
            / (self.author_count - 1.0)
    }

    fn compute_reach(&self) -> f32 {
        let accounts_per_author = self.diversity.account_count as f32 / self.author_count;
        self.diversity.effective_count * accounts_per_author.max(1.0).powf(0.25)
    }

    /// Returns `ln(1 + x)` of the expected weight `x` of the words that two of the authors share.
    fn compute_shared_weight(&self) -> f32 {
        self.sum_by_agreement(|term| {
            term.usage.author_count as f32 / self.author_count * term.burst.weight
        })
        .ln_1p()
    }

    /// Returns the maximum surprise of a term's use within the candidate, capped and log-scaled.
    fn compute_log_surprise(&self) -> f32 {
        let surprises = self
            .terms
            .iter()
            .map(|term| term.burst.compute_surprise_at(term.usage.author_count as f32));
        surprises.fold(0.0, f32::max).min(MAX_SURPRISE).ln_1p()
    }

    /// Returns the maximum whole-day surprise among the top eight profile terms. Up to
    /// `MAX_BURST_COPIERS` copiers also count, in proportion to the term's use within the candidate.
    fn compute_max_day_surprise(&self) -> f32 {
        let copier_count =
            (self.diversity.source_count as f32 - self.author_count).clamp(0.0, MAX_BURST_COPIERS);
        let compute_surprise = |term: &ProfileTermStats| {
            let copied_uses = copier_count * term.usage.author_count as f32 / self.author_count;
            term.burst.compute_surprise_at(term.burst.author_count + copied_uses)
        };
        self.terms.iter().take(8).map(compute_surprise).fold(0.0, f32::max)
    }

    /// Scores the names and news words that the authors share, plus the fraction of report-style tweets.
    /// Casual conversation scores near 0, and a single name is insufficient: it is only a topic.
    fn compute_news_content_score(&self) -> f32 {
        let compute_name_share =
            |term: &ProfileTermStats| term.compute_author_share(term.usage.name_count);
        let news_score = self.sum_by_agreement(|term| {
            (1.0 - compute_name_share(term)) * (term.news_score - 0.3).clamp(0.0, 1.0)
        });
        let name_score = self.sum_by_agreement(compute_name_share);
        // Discount news words in personal tweets without names, where they have other senses.
        let personal_share =
            self.compute_style_share(CueSet::is_personal) * compute_excess(1.0, name_score);
        0.45 * name_score
            + news_score * (1.0 - 0.7 * personal_share)
            + self.compute_style_share(CueSet::is_report)
    }

    fn compute_hashtag_share(&self) -> f32 {
        self.compute_sample_mean(|tweet| {
            let hits = self.day.terms.get_occurrences(tweet.text);
            hits.iter().filter(|hit| hit.has_flag(OccurrenceFlag::Hashtag)).count() as f32
                / hits.len() as f32
        })
    }
}
