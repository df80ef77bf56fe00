//! The appendable tweet corpus of one day of one stream.

use std::{ops::Range, sync::Arc};

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_128;

use super::{Baseline, DayTweet, DayUnitCounts, Detection, papers, tidings, tweets::DayTweetTable};
use crate::{
    config::PaperSettings,
    model::{BurstUnit, Method},
    text::{Models, PhraseMatcher},
};

/// The tweets of a day, or of its latest hours. Results are independent of insertion order.
pub struct DayCorpus {
    pub(crate) models: Arc<Models>,
    pub(crate) span: Range<Timestamp>,
    pub(crate) tweets: DayTweetTable,
    pub(super) terms: tidings::DayTerms,
    muted_words: PhraseMatcher,
    added_count: usize,
    digest: u128,
    digest_buffer: Vec<u8>,
}

impl DayCorpus {
    /// Creates an empty corpus for `span`. It excludes tweets that contain one of `muted_words`,
    /// and tweets by, or retweets of, one of `muted_authors`.
    pub fn new(
        models: Arc<Models>,
        span: Range<Timestamp>,
        muted_words: &[String],
        muted_authors: &[String],
    ) -> Self {
        let muted_author_hashes = muted_authors.iter().map(|author| xxh3_128(author.as_bytes()));
        Self {
            models,
            span,
            tweets: DayTweetTable::new(muted_authors),
            terms: tidings::DayTerms::default(),
            muted_words: PhraseMatcher::new(muted_words),
            added_count: 0,
            // Author mutes are resolved only after all tweets are added, so the digest includes them.
            digest: muted_author_hashes.fold(0, u128::wrapping_add),
            digest_buffer: Vec::new(),
        }
    }

    /// Adds `tweet`, which must not have been added before. A tweet outside `span` is ignored.
    pub fn add_tweet(&mut self, tweet: &DayTweet) {
        self.added_count += 1;
        if self.span.contains(&tweet.created_at) && !self.muted_words.is_match(tweet.text) {
            self.digest =
                self.digest.wrapping_add(compute_tweet_digest(tweet, &mut self.digest_buffer));
            self.tweets.add_tweet(tweet);
            self.terms.mark_stale();
        }
    }

    /// Returns the number of calls to [`add_tweet`](Self::add_tweet), muted tweets included.
    pub fn len(&self) -> usize {
        self.added_count
    }

    /// Returns `true` if no tweet was added.
    pub fn is_empty(&self) -> bool {
        self.added_count == 0
    }

    /// Returns an order-independent digest of the included tweets and the muted authors.
    pub fn digest(&self) -> u128 {
        self.digest
    }

    /// Returns the frequency of each unit of type `unit`, for use in the baselines of other days.
    pub fn count_units(&mut self, unit: BurstUnit) -> DayUnitCounts {
        self.prepare_for_unit(unit);
        match unit {
            BurstUnit::Term => self.terms.build_counts(),
            _ => papers::count_units(self, unit),
        }
    }

    /// Detects the day's events with `method`. `baseline` must contain counts of `method.unit()`.
    pub fn detect_events(
        &mut self,
        method: Method,
        baseline: &Baseline,
        settings: &PaperSettings,
    ) -> Detection {
        self.prepare_for_unit(method.get_burst_unit());
        match method {
            Method::Tidings => tidings::detect_events(self, baseline),
            _ => papers::detect_events(self, method, baseline, settings),
        }
    }

    pub(crate) fn prepare_for_unit(&mut self, unit: BurstUnit) {
        self.tweets.resolve_posts();
        if unit == BurstUnit::Term {
            self.terms.refresh_counts(&self.tweets, &self.models);
        }
    }
}

fn compute_tweet_digest(tweet: &DayTweet, buffer: &mut Vec<u8>) -> u128 {
    buffer.clear();
    buffer.extend(tweet.created_at.as_millisecond().to_le_bytes());
    buffer.push(tweet.kind as u8);
    let authors =
        [tweet.author_name, tweet.author_id, tweet.original_author_name, tweet.original_author_id];
    let optional_fields =
        authors.into_iter().chain([tweet.original_key]).map(Option::unwrap_or_default);
    for field in optional_fields.chain([tweet.key, tweet.text, tweet.links]) {
        buffer.extend(field.as_bytes());
        // Field separator: 0xFF never occurs in UTF-8.
        buffer.push(0xFF);
    }
    xxh3_128(buffer)
}
