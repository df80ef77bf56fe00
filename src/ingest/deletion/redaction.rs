//! Removes from events and bursts all text that a removed tweet may have contributed.
//!
//! The rule needs no text of the removed tweet: an affected event keeps a phrase only if a remaining
//! tweet is known to contain each of its words.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::reference::SealedIndexKey;
use crate::{
    model::{Element, Report, Result},
    store::{Db, SealedTweet, StoredEvent, TweetLookup},
};

const SECONDS_PER_HOUR: i64 = 3600;

/// The tweets that were removed from one day.
#[derive(Default)]
pub(super) struct RemovedTweets {
    pub by_row_id: HashMap<i64, RemovedTweet>,
    /// The [`SealedIndexKey::Key`] hashes of their keys.
    pub key_hashes: HashSet<i64>,
}

/// The fields of a removed tweet that an event's counts depend on, where they are known.
#[derive(Clone, Copy, Default)]
pub(super) struct RemovedTweet {
    pub created_at: Option<Timestamp>,
    pub author_hash: Option<i64>,
}

impl RemovedTweets {
    /// Returns `true` if `stored` contains or quotes a removed tweet.
    pub fn affects_event(&self, stored: &StoredEvent) -> bool {
        stored.row_ids.iter().any(|row_id| self.by_row_id.contains_key(row_id))
            || list_quoted_keys(&stored.event.report).any(|key| self.contains_key(key))
    }

    /// Redacts `stored`, and returns `false` if none of its tweets remains. For a sealed event,
    /// `indexed` has its remaining tweets in the index. `is_supported` returns `true` for a word that
    /// a remaining tweet of the day is known to contain.
    pub fn redact_event(
        &self,
        stored: &mut StoredEvent,
        indexed: Option<&[SealedTweet]>,
        is_supported: impl Fn(&str) -> bool,
    ) -> bool {
        let removed =
            stored.row_ids.iter().filter_map(|row_id| self.by_row_id.get(row_id).copied());
        let removed: Vec<_> = removed.collect();
        stored.row_ids.retain(|row_id| !self.by_row_id.contains_key(row_id));
        stored.event.news.tuple = None;
        let report = &mut stored.event.report;
        subtract_counts(report, &removed, indexed.unwrap_or_default());

        if report.headline_tweet_id.take_if(|key| self.contains_key(key)).is_some() {
            report.headline = None;
        }
        report.frames.retain(|frame| !self.contains_key(&frame.tweet_id));
        report.examples.retain(|example| !self.contains_key(&example.id));
        let slots = report.frames.iter().flat_map(|frame| frame.frame.iter_slots());
        let examples = report.examples.iter().map(|example| example.text.as_str());
        let quotes = slots.chain(examples).chain(report.headline.as_deref());
        let quotes: Vec<_> = quotes.map(fold_text).collect();
        let is_retained = |phrase: &String| {
            fold_words(phrase)
                .all(|word| is_supported(&word) || quotes.iter().any(|quote| quote.contains(&word)))
        };
        report.elements.retain(|element| is_retained(&element.text));
        for phrases in [&mut report.entities, &mut report.hashtags, &mut report.links] {
            phrases.retain(is_retained);
        }
        match indexed {
            Some(indexed) => !indexed.is_empty() || !quotes.is_empty(),
            None => !stored.row_ids.is_empty(),
        }
    }

    fn contains_key(&self, key: &str) -> bool {
        self.key_hashes.contains(&SealedIndexKey::Key(key).to_hash())
    }
}

fn subtract_counts(report: &mut Report, removed: &[RemovedTweet], remaining: &[SealedTweet]) {
    // `peak_time` is the start of the first busiest hour, which locates the timeline in time.
    let max_count = report.timeline.iter().max();
    let peak_index = report.timeline.iter().position(|count| Some(count) == max_count);
    let start = report.peak_time.as_second() - peak_index.unwrap_or(0) as i64 * SECONDS_PER_HOUR;
    for created_at in removed.iter().filter_map(|tweet| tweet.created_at) {
        let index = usize::try_from((created_at.as_second() - start).div_euclid(SECONDS_PER_HOUR));
        if let Some(count) = index.ok().and_then(|index| report.timeline.get_mut(index)) {
            *count = count.saturating_sub(1);
        }
    }
    let max_count = report.timeline.iter().max();
    if let Some(index) = report.timeline.iter().position(|count| Some(count) == max_count) {
        let peak_time = Timestamp::from_second(start + index as i64 * SECONDS_PER_HOUR);
        report.peak_time = peak_time.unwrap_or(report.peak_time);
    }

    let mut lost_authors: BTreeSet<_> =
        removed.iter().filter_map(|tweet| tweet.author_hash).collect();
    remaining.iter().for_each(|tweet| _ = lost_authors.remove(&tweet.author_hash));
    report.tweet_count = report.tweet_count.saturating_sub(removed.len() as u32);
    let author_count = report.author_count.saturating_sub(lost_authors.len() as u32);
    report.author_count = author_count.max(1).min(report.tweet_count);
}

/// Keeps the bursts that are elements of the redacted `events`, or whose words are all supported.
pub(super) fn redact_bursts(
    bursts: &mut Vec<Element>,
    events: &[StoredEvent],
    is_supported: impl Fn(&str) -> bool,
) {
    let elements = events.iter().flat_map(|stored| &stored.event.report.elements);
    let elements: HashSet<_> = elements.map(|element| &element.text).collect();
    bursts.retain(|burst| {
        elements.contains(&burst.text) || fold_words(&burst.text).all(|word| is_supported(&word))
    });
}

/// Redacts a list that was computed before some of its day's tweets were removed. `db` must hold the
/// stream's lock.
pub async fn redact_missing_tweets(
    db: &mut Db,
    stream_id: i64,
    events: &mut Vec<StoredEvent>,
    bursts: &mut Vec<Element>,
) -> Result<()> {
    let row_ids: Vec<_> = events.iter().flat_map(|stored| &stored.row_ids).copied().collect();
    let existing = HashSet::from_iter(db.find_existing_row_ids(row_ids.clone()).await?);
    let missing = row_ids.into_iter().filter(|row_id| !existing.contains(row_id));
    let by_row_id = missing.map(|row_id| (row_id, RemovedTweet::default())).collect();

    let keys = events.iter().flat_map(|stored| list_quoted_keys(&stored.event.report));
    let keys: Vec<_> = keys.map(str::to_owned).collect();
    let mut key_hashes: HashSet<_> =
        keys.iter().map(|key| SealedIndexKey::Key(key).to_hash()).collect();
    // An edited tweet keeps its key and gets a new row id.
    for row in db.find_tweets(stream_id, TweetLookup::Keys(keys)).await?.decode_rows()? {
        if existing.contains(&row.row_id) {
            key_hashes.remove(&SealedIndexKey::Key(row.key).to_hash());
        }
    }
    let removed = RemovedTweets { by_row_id, key_hashes };
    events.retain_mut(|stored| {
        !removed.affects_event(stored) || removed.redact_event(stored, None, |_| false)
    });
    (1..).zip(events.iter_mut()).for_each(|(rank, stored)| stored.event.report.rank = rank);
    redact_bursts(bursts, events, |_| false);
    Ok(())
}

/// The keys of the tweets that the headline, frames and examples are taken from.
pub(super) fn list_quoted_keys(report: &Report) -> impl Iterator<Item = &str> {
    let frames = report.frames.iter().map(|frame| &frame.tweet_id);
    let examples = report.examples.iter().map(|example| &example.id);
    frames.chain(examples).chain(&report.headline_tweet_id).map(String::as_str)
}

/// The texts of an event that do not name the tweet they are taken from.
pub(super) fn list_phrases(report: &Report) -> impl Iterator<Item = &str> {
    let elements = report.elements.iter().map(|element| &element.text);
    let phrases = elements.chain(&report.entities).chain(&report.hashtags).chain(&report.links);
    phrases.map(String::as_str)
}

/// `text` in lower case without whitespace and ASCII punctuation, so that it contains the words of
/// its hashtags and hyphenated words as substrings.
pub(super) fn fold_text(text: &str) -> String {
    let is_kept =
        |character: &char| !character.is_whitespace() && !character.is_ascii_punctuation();
    text.chars().filter(is_kept).flat_map(char::to_lowercase).collect()
}

/// The non-empty [`fold_text`] form of each word of `phrase`.
pub(super) fn fold_words(phrase: &str) -> impl Iterator<Item = String> {
    phrase.split_whitespace().map(fold_text).filter(|word| !word.is_empty())
}
