//! The deletions that a caller can request: one tweet, one author or one day.
//!
//! An author's or a day's tweets are selected in one snapshot, by key. Keys do not change when a
//! concurrent write moves tweets to other days, so the selection stays complete without the lock.

use jiff::civil::Date;

use super::{
    authors::select_author,
    invalidation::clear_default_list,
    lookup::{IdField, describe_ambiguous_id, find_candidates},
    selection::{Permanence, TweetSelection, delete_selection},
};
use crate::{
    model::{DateRange, Error, ErrorKind, Result},
    store::{Store, StreamRow, TweetFilter, TweetScan},
};

/// A larger selection takes several transactions, so that other writes can run in between.
const MAX_KEYS_PER_TRANSACTION: usize = 8192;

/// Permanently deletes the tweet whose key is `id` or, failing that, the one that was sent with `id`.
/// It need not be stored yet. Returns the number of tweets removed.
pub async fn delete_tweet(store: &Store, stream_name: &str, id: &str) -> Result<usize> {
    let (mut db, stream) = store.begin_revision(stream_name).await?;
    let candidates = find_candidates(&mut db, &stream, vec![id.to_owned()]).await?;
    let mut candidates: Vec<_> = candidates.values().flatten().collect();
    // A repeated request must not reach another tweet that was sent with the deleted tweet's key.
    let is_deleted = !db.find_tombstones(stream.id, vec![id.to_owned()]).await?.is_empty();
    if is_deleted || candidates.iter().any(|candidate| candidate.field == IdField::Key) {
        candidates.retain(|candidate| candidate.field == IdField::Key);
    }
    let mut selection = TweetSelection::default();
    match candidates[..] {
        [] => selection.keys.push(id.to_owned()),
        [candidate] => selection.add_candidate(candidate),
        _ => {
            let detail = describe_ambiguous_id(id, &candidates);
            return Err(Error::new(ErrorKind::Conflict, "ambiguous_id", detail));
        }
    }
    let deleted_count =
        delete_selection(&mut db, &stream, selection, Permanence::Permanent).await?;
    db.commit().await.map(|()| deleted_count)
}

/// Deletes the tweets of `user`, an account id or a handle. Returns the number of tweets removed.
pub async fn delete_author(store: &Store, stream: &StreamRow, user: &str) -> Result<usize> {
    let selection = select_author(&mut store.begin_snapshot().await?, stream, user).await?;
    delete_in_chunks(store, stream, selection).await
}

/// Deletes the tweets of `date` or, if the day is sealed, its events and counts. Returns the number
/// of tweets removed.
pub async fn delete_day(store: &Store, stream: &StreamRow, date: Date) -> Result<usize> {
    let mut db = store.begin_snapshot().await?;
    let Some(day) = db.list_days(stream.id, DateRange::from_date(date)).await?.pop() else {
        return Ok(0);
    };
    let mut selection = TweetSelection::default();
    let mut scan = TweetScan::new(day.get_assigned_row_ids(), TweetFilter::All);
    while let Some(page) = scan.fetch_next_page(&mut db).await? {
        selection.keys.extend(page.decode_rows()?.iter().map(|row| row.key.to_owned()));
    }
    drop(db);
    let mut deleted_count = delete_in_chunks(store, stream, selection).await?;

    let (mut db, stream) = store.begin_revision(&stream.name).await?;
    if let Some(day) =
        db.list_days(stream.id, DateRange::from_date(date)).await?.pop().filter(|day| day.sealed)
    {
        let sealed_row_ids = db.list_sealed_row_ids(day.get_row_id_range()).await?;
        let selection = TweetSelection { sealed_row_ids, ..TweetSelection::default() };
        deleted_count +=
            delete_selection(&mut db, &stream, selection, Permanence::Reversible).await?;
        clear_default_list(&mut db, &stream, &day).await?;
        db.clear_day(&stream, &day).await?;
    }
    db.commit().await.map(|()| deleted_count)
}

async fn delete_in_chunks(
    store: &Store,
    stream: &StreamRow,
    mut selection: TweetSelection,
) -> Result<usize> {
    let mut deleted_count = 0;
    loop {
        let chunk_start = selection.keys.len().saturating_sub(MAX_KEYS_PER_TRANSACTION);
        let chunk = match chunk_start {
            0 => std::mem::take(&mut selection),
            _ => TweetSelection {
                keys: selection.keys.split_off(chunk_start),
                ..TweetSelection::default()
            },
        };
        let (mut db, stream) = store.begin_revision(&stream.name).await?;
        deleted_count += delete_selection(&mut db, &stream, chunk, Permanence::Reversible).await?;
        db.commit().await?;
        if chunk_start == 0 {
            return Ok(deleted_count);
        }
    }
}
