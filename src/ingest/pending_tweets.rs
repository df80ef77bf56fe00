//! Stores incoming tweets as new rows or as new versions of stored ones.

use super::{
    analyze::TweetBatch,
    day_assignment::DayAssignment,
    deletion::{Permanence, RemovalFilter, RemovalKind, TweetSelection, delete_selection},
    edits::{apply_alias, apply_stored_aliases, register_aliases},
    identity::{StoredRows, assign_collision_key, link_duplicates, separate_collisions},
    versions::{MergeOutcome, merge_versions},
};
use crate::{
    model::{Result, Tweet, to_local_date},
    store::{AnalyzedTweet, Db, StreamRow, TweetPage},
};

/// An incoming tweet and the position at which it is reported.
pub(super) struct PendingTweet {
    pub batch_index: usize,
    pub line: u64,
    pub analyzed: Box<AnalyzedTweet>,
}

/// Stores `pending_tweets` in the locked `stream`, and counts each in the report of its batch.
pub(super) async fn store_pending_tweets(
    db: &mut Db,
    stream: &StreamRow,
    analysis_version: i64,
    mut pending_tweets: Vec<PendingTweet>,
    batches: &mut [TweetBatch],
) -> Result<()> {
    if pending_tweets.is_empty() {
        return Ok(());
    }
    let page = resolve_keys(db, stream, analysis_version, &mut pending_tweets).await?;
    let stored = index_rows(&page)?;
    let is_stored = |tweet: &Tweet| stored.contains_key(tweet.key.as_str());
    let tweets = pending_tweets.iter().map(|pending| &pending.analyzed.tweet);
    let tweets: Vec<_> = tweets.map(|tweet| (tweet, is_stored(tweet))).collect();
    let filter = RemovalFilter::load_for_tweets(db, stream.id, &tweets).await?;
    let mut colliding = borrow_tweets(&mut pending_tweets);
    colliding.retain(|tweet| filter.has_key_of_other_tweet(tweet));
    if !colliding.is_empty() {
        colliding.into_iter().for_each(assign_collision_key);
        return Box::pin(store_pending_tweets(
            db,
            stream,
            analysis_version,
            pending_tweets,
            batches,
        ))
        .await;
    }
    let (mut deleted, mut restricted) = (TweetSelection::default(), TweetSelection::default());
    pending_tweets.retain(|PendingTweet { batch_index, line, analyzed }| {
        let tweet = &analyzed.tweet;
        match filter.find_removal(tweet, is_stored(tweet)) {
            None => return true,
            Some(RemovalKind::Tombstone) => deleted.tweets.push(tweet.clone()),
            // A stored version is a later one, which the restriction does not cover.
            Some(RemovalKind::Restriction) if is_stored(tweet) => {}
            Some(RemovalKind::Restriction) => restricted.tweets.push(tweet.clone()),
        }
        batches[*batch_index].report.record_skip(*line, "deleted");
        false
    });
    // Keep a restricted tweet only if its key is absent from `pending_tweets`, which can contain a
    // later version of it.
    restricted.tweets.retain(|tweet| {
        pending_tweets
            .binary_search_by(|pending| pending.analyzed.tweet.key.cmp(&tweet.key))
            .is_err()
    });
    store_versions(db, stream, analysis_version, pending_tweets, &stored, batches).await?;
    delete_selection(db, stream, deleted, Permanence::Permanent).await?;
    delete_selection(db, stream, restricted, Permanence::Reversible).await.map(drop)
}

/// Assigns the final keys and sorts `pending_tweets` by key. Returns the stored tweets with these keys.
async fn resolve_keys(
    db: &mut Db,
    stream: &StreamRow,
    analysis_version: i64,
    pending_tweets: &mut [PendingTweet],
) -> Result<TweetPage> {
    apply_stored_aliases(db, stream, &mut borrow_tweets(pending_tweets)).await?;
    let page = sort_and_find_stored(db, stream, pending_tweets).await?;
    let (stored, mut tweets) = (index_rows(&page)?, borrow_tweets(pending_tweets));
    let has_collisions = separate_collisions(&mut tweets, &stored);
    let (has_duplicates, aliases) = link_duplicates(db, stream, &mut tweets, &stored).await?;
    if !has_collisions && !has_duplicates && aliases.is_empty() {
        return Ok(page);
    }
    tweets.into_iter().for_each(|tweet| apply_alias(tweet, &aliases));
    register_aliases(db, stream, analysis_version, aliases).await?;
    sort_and_find_stored(db, stream, pending_tweets).await
}

fn borrow_tweets(pending_tweets: &mut [PendingTweet]) -> Vec<&mut Tweet> {
    pending_tweets.iter_mut().map(|pending| &mut pending.analyzed.tweet).collect()
}

fn index_rows(page: &TweetPage) -> Result<StoredRows<'_>> {
    Ok(page.decode_rows()?.into_iter().map(|row| (row.key, row)).collect())
}

/// In order of key, the versions of one tweet are adjacent and the index is written sequentially.
async fn sort_and_find_stored(
    db: &mut Db,
    stream: &StreamRow,
    pending_tweets: &mut [PendingTweet],
) -> Result<TweetPage> {
    pending_tweets.sort_by(|a, b| a.analyzed.tweet.key.cmp(&b.analyzed.tweet.key));
    let keys: Vec<_> =
        pending_tweets.iter().map(|pending| pending.analyzed.tweet.key.as_str()).collect();
    db.find_tweets_by_sorted_keys(stream.id, &keys).await
}

/// Merges the `pending_tweets` of each key with its stored row, and writes the rows that changed.
async fn store_versions(
    db: &mut Db,
    stream: &StreamRow,
    analysis_version: i64,
    pending_tweets: Vec<PendingTweet>,
    stored: &StoredRows<'_>,
    batches: &mut [TweetBatch],
) -> Result<()> {
    let mut times: Vec<_> =
        pending_tweets.iter().map(|pending| pending.analyzed.tweet.created_at).collect();
    times.extend(stored.values().map(|row| row.created_at));
    let mut assignment = DayAssignment::new(db, stream, &times).await?;

    let mut pending_tweets = pending_tweets.into_iter().peekable();
    while let Some(first) = pending_tweets.peek() {
        let key = first.analyzed.tweet.key.clone();
        let row = stored.get(key.as_str());
        let mut current = row.map(|row| Box::new(row.to_analyzed()));
        let mut has_changed = false;
        while let Some(pending) = pending_tweets.next_if(|next| next.analyzed.tweet.key == key) {
            let report = &mut batches[pending.batch_index].report;
            let date = to_local_date(pending.analyzed.tweet.created_at, &stream.zone);
            let current_date = current
                .as_ref()
                .map(|current| to_local_date(current.tweet.created_at, &stream.zone));
            if current_date.into_iter().chain([date]).any(|date| assignment.is_sealed(date)) {
                report.record_skip(pending.line, "sealed_day");
                continue;
            }
            report.dates.insert(date);
            let outcome = match &mut current {
                Some(current) => merge_versions(current, *pending.analyzed),
                None => {
                    current = Some(pending.analyzed);
                    MergeOutcome::TextChanged
                }
            };
            has_changed |= outcome != MergeOutcome::Unchanged;
            match outcome {
                MergeOutcome::TextChanged => report.accepted += 1,
                MergeOutcome::MetadataChanged | MergeOutcome::Unchanged => report.duplicates += 1,
            }
        }
        if let Some(current) = current.filter(|_| has_changed) {
            let date = to_local_date(current.tweet.created_at, &stream.zone);
            match row {
                Some(row) => assignment.replace_row(row, date, current),
                None => assignment.add_tweet(date, current),
            }
        }
    }
    assignment.store_changes(db, stream, analysis_version).await
}
