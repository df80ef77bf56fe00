//! Selects the tweets of a day that a method processes.

use crate::{
    detect::DayCorpus,
    text::{Analysis, segment::NormalizedWords},
};

/// `fred-filt` drops one in `TWEETS_PER_DROPPED` tweets. The paper gives no threshold, and a
/// quantile is independent of the language model.
const TWEETS_PER_DROPPED: usize = 4;

/// A day's tweets, optionally filtered by fluency.
pub(super) struct FilteredCorpus<'a> {
    pub day: &'a DayCorpus,
    /// Indexed by text id.
    is_dropped: Vec<bool>,
}

impl<'a> FilteredCorpus<'a> {
    pub fn from_all_tweets(day: &'a DayCorpus) -> Self {
        Self { day, is_dropped: vec![false; day.tweets.text_id_bound()] }
    }

    /// Excludes the tweets of `day` with the lowest language model scores. Tweets whose score
    /// equals the threshold are retained.
    pub fn from_fluent_tweets(day: &'a DayCorpus) -> Self {
        let (model, mut words) = (day.models.language_model(), NormalizedWords::default());
        let mut fluencies = vec![0.0; day.tweets.text_id_bound()];
        Self::from_all_tweets(day).for_each_text(|text_id, text, analysis| {
            words.load_analysis(&day.models, text, analysis);
            fluencies[text_id] = model.compute_fluency(&words);
        });
        let posts = day.tweets.posts().iter();
        let mut sorted_fluencies =
            Vec::from_iter(posts.map(|post| fluencies[post.text_id as usize]));
        sorted_fluencies.sort_unstable_by(f32::total_cmp);
        let min_fluency = sorted_fluencies
            .get(sorted_fluencies.len() / TWEETS_PER_DROPPED)
            .copied()
            .unwrap_or_default();
        Self {
            day,
            is_dropped: fluencies.into_iter().map(|fluency| fluency < min_fluency).collect(),
        }
    }

    /// Returns the number of retained tweets (N in the paper).
    pub fn len(&self) -> usize {
        self.day
            .tweets
            .posts()
            .iter()
            .filter(|post| !self.is_dropped[post.text_id as usize])
            .count()
    }

    /// Calls `visit` with the id, text and analysis of each distinct text, by first occurrence.
    pub fn for_each_text(&self, mut visit: impl FnMut(usize, &str, &Analysis)) {
        let tweets = &self.day.tweets;
        let (mut should_skip, mut analysis) = (self.is_dropped.clone(), Analysis::default());
        for post in tweets.posts() {
            if !std::mem::replace(&mut should_skip[post.text_id as usize], true) {
                tweets.decode_analysis(post.text_id, &mut analysis);
                visit(post.text_id as usize, tweets.get_text(post.text_id), &analysis);
            }
        }
    }
}
