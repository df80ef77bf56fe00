//! Removes tweets' rows and, in the same transaction, everything that was derived from them.
//!
//! A feature that stores or caches data derived from tweets must either be invalidated here or be
//! keyed by `day.reset_revision`, which this module advances.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::{
    redaction::{RemovedTweet, RemovedTweets, fold_words, list_phrases, redact_bursts},
    reference::SealedIndexKey,
};
use crate::{
    model::{ChangeKind, DateRange, Element, EventChange, Result},
    store::{DEFAULT_LIST_NAME, DayRow, Db, StoredEvent, StreamRow, extract_day_id},
};

/// The rows to remove from one stream.
#[derive(Default)]
pub(super) struct RowRemoval {
    pub row_ids: Vec<i64>,
    /// Dropped tweets in the index of sealed days.
    pub sealed_row_ids: Vec<i64>,
    /// For the days that 0.1.0 sealed: the day id and the key of each quoted tweet.
    pub quoted_keys: Vec<(i64, String)>,
}

/// The tweets and index entries that were removed from one day.
#[derive(Default)]
struct DayRemoval {
    tweets: RemovedTweets,
    /// Rows removed from the table `tweet`.
    row_count: usize,
    /// Hashes removed from the table `sealed_reference`.
    reference_hashes: HashSet<i64>,
}

/// Removes the stored tweets with `row_ids` from the locked `stream`, without their copies.
pub(in crate::ingest) async fn remove_tweets(
    db: &mut Db,
    stream: &StreamRow,
    row_ids: Vec<i64>,
) -> Result<()> {
    RowRemoval { row_ids, ..RowRemoval::default() }.remove_rows(db, stream).await.map(drop)
}

impl RowRemoval {
    /// Returns the number of rows removed from the table `tweet`.
    pub async fn remove_rows(self, db: &mut Db, stream: &StreamRow) -> Result<usize> {
        let mut days = BTreeMap::<i64, DayRemoval>::new();
        for (row_id, key, created_at) in db.delete_tweet_rows(self.row_ids).await? {
            let day = days.entry(extract_day_id(row_id)).or_default();
            day.row_count += 1;
            day.tweets.key_hashes.insert(SealedIndexKey::Key(&key).to_hash());
            let tweet = RemovedTweet { created_at: Some(created_at), author_hash: None };
            day.tweets.by_row_id.insert(row_id, tweet);
        }
        if !self.sealed_row_ids.is_empty() {
            let (tweets, references) = db.delete_sealed_index(self.sealed_row_ids).await?;
            for sealed in tweets {
                let day = days.entry(extract_day_id(sealed.row_id)).or_default();
                day.tweets.key_hashes.insert(sealed.key_hash);
                let (created_at, author_hash) = (Some(sealed.created_at), Some(sealed.author_hash));
                day.tweets
                    .by_row_id
                    .insert(sealed.row_id, RemovedTweet { created_at, author_hash });
            }
            for reference in references {
                let day = days.entry(extract_day_id(reference.row_id)).or_default();
                day.reference_hashes.insert(reference.hash);
            }
        }
        for (day_id, key) in self.quoted_keys {
            let day = days.entry(day_id).or_default();
            day.tweets.key_hashes.insert(SealedIndexKey::Key(&key).to_hash());
        }
        for (&day_id, removal) in &days {
            let day = db.get_day(stream.id, day_id).await?;
            db.record_removal(stream, &day, removal.row_count).await?;
            db.invalidate_on_demand_lists(stream.id, DateRange::from_date(day.date)).await?;
            redact_day(db, stream, &day, removal).await?;
        }
        Ok(days.values().map(|removal| removal.row_count).sum())
    }
}

/// Redacts the default list of `day` and, if the day is sealed, its element counts. The worker later
/// replaces the list and the counts of an unsealed day.
async fn redact_day(
    db: &mut Db,
    stream: &StreamRow,
    day: &DayRow,
    removal: &DayRemoval,
) -> Result<()> {
    let Some(list) = db.find_list(day.id, DEFAULT_LIST_NAME).await? else { return Ok(()) };
    let old_events = db.list_stored_events(list.id).await?;
    let mut bursts = db.get_bursts(list.id).await?;
    let hash_word = |word: &str| SealedIndexKey::Word(day.date, word).to_hash();
    let mut supported_hashes = HashSet::default();
    if day.sealed {
        let words = list_words(&old_events, &bursts);
        supported_hashes =
            find_hashes(db, stream, words.iter().map(|word| hash_word(word))).await?;
    }
    let is_supported = |word: &str| supported_hashes.contains(&hash_word(word));
    let has_lost_support =
        |word: String| removal.reference_hashes.contains(&hash_word(&word)) && !is_supported(&word);

    let mut events = Vec::new();
    for mut stored in old_events.iter().cloned() {
        let mut words = list_phrases(&stored.event.report).flat_map(fold_words);
        let is_affected = removal.tweets.affects_event(&stored)
            || (!removal.reference_hashes.is_empty() && words.any(has_lost_support));
        drop(words);
        if is_affected {
            let indexed = match day.sealed {
                true => Some(db.find_sealed_tweets(stored.row_ids.clone()).await?),
                false => None,
            };
            if !removal.tweets.redact_event(&mut stored, indexed.as_deref(), is_supported) {
                continue;
            }
        }
        stored.event.report.rank = events.len() as u32 + 1;
        events.push(stored);
    }
    redact_bursts(&mut bursts, &events, is_supported);
    db.set_bursts(list.id, &bursts).await?;
    store_redacted_events(db, stream, day, list.id, &old_events, &events).await?;
    if day.sealed {
        let mut lost_words = &list_words(&old_events, &[]) - &list_words(&events, &bursts);
        lost_words.retain(|word| !is_supported(word));
        redact_element_counts(db, stream, day, removal, &lost_words).await?;
    }
    Ok(())
}

/// Deletes all events and bursts of a sealed day.
pub(super) async fn clear_default_list(
    db: &mut Db,
    stream: &StreamRow,
    day: &DayRow,
) -> Result<()> {
    let Some(list) = db.find_list(day.id, DEFAULT_LIST_NAME).await? else { return Ok(()) };
    let old_events = db.list_stored_events(list.id).await?;
    db.set_bursts(list.id, &[]).await?;
    store_redacted_events(db, stream, day, list.id, &old_events, &[]).await
}

/// Writes the differences between `old_events` and `events`, and logs them for live clients.
async fn store_redacted_events(
    db: &mut Db,
    stream: &StreamRow,
    day: &DayRow,
    list_id: i64,
    old_events: &[StoredEvent],
    events: &[StoredEvent],
) -> Result<()> {
    if old_events != events {
        let old_ids = old_events.iter().map(|stored| stored.event.id.clone()).collect();
        db.log_sort_keys(list_id, old_ids).await?;
    }
    let (mut removed, mut changes) = (Vec::new(), Vec::new());
    let mut events = events.iter().peekable();
    for old in old_events {
        let kind = match events.next_if(|stored| stored.event.id == old.event.id) {
            Some(stored) if stored == old => continue,
            Some(stored) => {
                db.update_event(stored).await?;
                ChangeKind::Updated
            }
            None => {
                removed.push(old);
                ChangeKind::Removed
            }
        };
        if old.event.report.newsworthy {
            let event_id = old.event.id.clone();
            changes.push(EventChange { kind, date: day.date, event_id, successor_id: None });
        }
    }
    if !removed.is_empty() {
        let ids = removed.iter().map(|stored| stored.event.id.clone()).collect();
        db.replace_events(list_id, ids, &[]).await?;
    }
    if !day.sealed {
        db.insert_removed_events(list_id, &removed).await?;
    }
    db.log_changes(stream.id, changes).await
}

/// Deletes the element counts of a sealed day that no remaining tweet supports. `lost_words` finds
/// them on the days that 0.1.0 sealed, which have no references.
async fn redact_element_counts(
    db: &mut Db,
    stream: &StreamRow,
    day: &DayRow,
    removal: &DayRemoval,
    lost_words: &HashSet<String>,
) -> Result<()> {
    let hash_element = |element: &str| SealedIndexKey::Element(day.date, element).to_hash();
    let mut runs = db.list_element_runs(day.id).await?;
    let mut affected_hashes = HashSet::default();
    for run in &runs {
        let elements =
            run.parse_counts()?.into_keys().map(|element| (hash_element(&element), element));
        let affected = elements.filter(|(hash, element)| {
            removal.reference_hashes.contains(hash)
                || fold_words(element).any(|word| lost_words.contains(&word))
        });
        affected_hashes.extend(affected.map(|(hash, _)| hash));
    }
    let supported_hashes = find_hashes(db, stream, affected_hashes.iter().copied()).await?;
    let lost_hashes = &affected_hashes - &supported_hashes;
    if lost_hashes.is_empty() {
        return Ok(());
    }
    for run in &mut runs {
        run.retain_elements(|element| !lost_hashes.contains(&hash_element(element)))?;
    }
    db.replace_count_tables(day.id, day.tabulated_revision, runs, &[]).await
}

/// The distinct words of the phrases of `events` and of `bursts`.
pub(super) fn list_words(events: &[StoredEvent], bursts: &[Element]) -> HashSet<String> {
    let phrases = events.iter().flat_map(|stored| list_phrases(&stored.event.report));
    phrases.chain(bursts.iter().map(|burst| burst.text.as_str())).flat_map(fold_words).collect()
}

/// Returns those of `hashes` that the index of sealed days contains.
async fn find_hashes(
    db: &mut Db,
    stream: &StreamRow,
    hashes: impl Iterator<Item = i64>,
) -> Result<HashSet<i64>> {
    let references = db.find_sealed_references(stream.id, hashes.collect()).await?;
    Ok(references.into_iter().map(|reference| reference.hash).collect())
}
