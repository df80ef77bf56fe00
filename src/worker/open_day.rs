//! A day's tweets in memory, updated incrementally with new tweets.

use std::ops::Range;

use jiff::{Timestamp, civil::Date};
use xxhash_rust::xxh3::xxh3_64;

use super::tables::DayFrequencyTables;
use crate::{
    context::AppContext,
    detect::{DayCorpus, DayTweet, DetectedEvent},
    model::{Event, Result},
    store::{Store, StoredEvent, StreamRow, TweetRow},
};

/// The detector's corpus for a time range, and the mapping from its ordinals to stored tweets.
pub struct OpenDay {
    pub day: DayCorpus,
    /// `Some` only if the worker will store the tables.
    pub tables: Option<DayFrequencyTables>,
    time_range: Range<Timestamp>,
    /// Indexed by the ordinal passed to the detector.
    tweet_locators: Vec<TweetLocator>,
}

struct TweetLocator {
    row_id: i64,
    created_at_ms: i64,
    key_hash: u32,
}

impl OpenDay {
    pub fn new(context: &AppContext, stream: &StreamRow, time_range: Range<Timestamp>) -> Self {
        let settings = &stream.settings;
        let day = DayCorpus::new(
            context.models.clone(),
            time_range.clone(),
            &settings.muted_words,
            &settings.muted_authors,
        );
        Self { day, tables: None, time_range, tweet_locators: Vec::new() }
    }

    pub async fn load_tweets(self, store: &Store, row_ids: Range<i64>) -> Result<Self> {
        store.fold_tweets(row_ids, self.time_range.clone(), self, Self::add_tweet).await
    }

    fn add_tweet(&mut self, row: &TweetRow<'_>) -> Result<()> {
        self.day.add_tweet(&DayTweet {
            key: row.key,
            created_at: row.created_at,
            author_name: row.author,
            author_id: row.author_id,
            kind: row.kind,
            original_key: row.original_key,
            original_author_name: row.original_author,
            original_author_id: row.original_author_id,
            text: row.text,
            links: row.links,
            analysis: row.analysis,
            ordinal: self.tweet_locators.len() as u32,
        });
        let key_hash = xxh3_64(row.key.as_bytes()) as u32;
        self.tweet_locators.push(TweetLocator {
            row_id: row.row_id,
            created_at_ms: row.created_at.as_millisecond(),
            key_hash,
        });
        match (&mut self.tables, row.frames) {
            (Some(tables), Some(frames)) => tables.add_tweet_frames(frames),
            _ => Ok(()),
        }
    }

    /// Maps `detected` to its stored tweets. Its id and story are assigned when it is published.
    pub fn resolve_event(&self, date: Date, detected: DetectedEvent) -> StoredEvent {
        let mut locators: Vec<_> = detected
            .ordinals
            .iter()
            .map(|&ordinal| &self.tweet_locators[ordinal as usize])
            .collect();
        locators.sort_unstable_by_key(|locator| (locator.created_at_ms, locator.key_hash));
        let mut tweet_hashes: Vec<_> = locators.iter().map(|locator| locator.key_hash).collect();
        tweet_hashes.sort_unstable();
        tweet_hashes.dedup();
        StoredEvent {
            event: Event { date, report: detected.report, ..Event::default() },
            signature: detected.signature,
            tweet_hashes,
            row_ids: locators.iter().map(|locator| locator.row_id).collect(),
        }
    }
}
