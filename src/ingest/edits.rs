//! Maps a tweet's alternative ids to its key, regardless of arrival order.
//!
//! Each edit of a tweet has its own id, and a format without edit history has only that id. A tweet
//! that is also sent without an id has a derived key as well.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    day_assignment::DayAssignment,
    deletion::{Permanence, TweetSelection, delete_selection},
    identity::KeyAliases,
    versions::merge_versions,
};
use crate::{
    model::{KeyKind, Result, Tweet, to_local_date},
    store::{Db, StreamRow, TweetLookup},
};

/// 2022-09-01. No earlier tweet can be an edit.
const MIN_EDIT_TIME: Timestamp = Timestamp::constant(1_661_990_400, 0);

/// Moves the edit histories out of `tweets`, as aliases from each version's id to the first one's.
pub(super) fn take_edit_aliases<'a>(tweets: impl Iterator<Item = &'a mut Tweet>) -> KeyAliases {
    let mut aliases = KeyAliases::default();
    for history in tweets.map(|tweet| std::mem::take(&mut tweet.edit_history)) {
        aliases.extend(history.iter().map(|id| (id.clone(), history[0].clone())));
    }
    aliases
}

/// Stores the new `aliases`, and applies them to the tweets that were stored or deleted under one.
pub(super) async fn register_aliases(
    db: &mut Db,
    stream: &StreamRow,
    analysis_version: i64,
    mut aliases: KeyAliases,
) -> Result<()> {
    for (known_id, _) in db.find_versions(stream.id, aliases.keys().cloned().collect()).await? {
        aliases.remove(&known_id);
    }
    if aliases.is_empty() {
        return Ok(());
    }
    db.add_versions(stream.id, &aliases).await?;
    let ids: Vec<_> = aliases.keys().chain(aliases.values()).cloned().collect();
    let keys = db.find_tombstones(stream.id, ids.clone()).await?;
    let selection = TweetSelection { keys, ..TweetSelection::default() };
    delete_selection(db, stream, selection, Permanence::Permanent).await?;
    merge_stored_rows(db, stream, analysis_version, ids, &aliases).await
}

/// Merges the rows with one of `ids` that `aliases` identify as one tweet.
async fn merge_stored_rows(
    db: &mut Db,
    stream: &StreamRow,
    analysis_version: i64,
    ids: Vec<String>,
    aliases: &KeyAliases,
) -> Result<()> {
    let page = db.find_tweets(stream.id, TweetLookup::Keys(ids)).await?;
    let rows = page.decode_rows()?;
    let times: Vec<_> = rows.iter().map(|row| row.created_at).collect();
    let mut assignment = DayAssignment::new(db, stream, &times).await?;
    let mut rows_by_key = BTreeMap::<&str, Vec<_>>::new();
    for row in rows {
        rows_by_key
            .entry(aliases.get(row.key).map_or(row.key, String::as_str))
            .or_default()
            .push(row);
    }
    rows_by_key.retain(|&key, rows| rows.iter().any(|row| row.key != key));
    for rows in rows_by_key.values() {
        let mut versions = rows.iter().map(|row| {
            let mut version = row.to_analyzed();
            apply_alias(&mut version.tweet, aliases);
            version
        });
        let Some(mut merged) = versions.next() else { continue };
        versions.for_each(|version| _ = merge_versions(&mut merged, version));
        let date = to_local_date(merged.tweet.created_at, &stream.zone);
        if !assignment.is_sealed(date) {
            rows.iter().for_each(|row| assignment.remove_row(row.row_id));
            assignment.add_tweet(date, Box::new(merged));
        }
    }
    assignment.store_changes(db, stream, analysis_version).await
}

/// Replaces each key in `tweets` that is a stored alias.
pub(super) async fn apply_stored_aliases(
    db: &mut Db,
    stream: &StreamRow,
    tweets: &mut [&mut Tweet],
) -> Result<()> {
    if !db.has_versions(stream.id).await? {
        return Ok(());
    }
    let may_be_alias = |tweet: &Tweet| match KeyKind::from_key(&tweet.key) {
        KeyKind::Twitter => tweet.created_at >= MIN_EDIT_TIME && tweet.sent_id.is_none(),
        KeyKind::Derived => true,
        KeyKind::Uri => false,
    };
    let ids = tweets.iter().filter(|tweet| may_be_alias(tweet)).map(|tweet| tweet.key.clone());
    let aliases = KeyAliases::from_iter(db.find_versions(stream.id, ids.collect()).await?);
    for tweet in tweets.iter_mut().filter(|tweet| may_be_alias(tweet)) {
        apply_alias(tweet, &aliases);
    }
    Ok(())
}

/// Replaces the key of `tweet` if it is one of `aliases`.
pub(super) fn apply_alias(tweet: &mut Tweet, aliases: &KeyAliases) {
    let Some(key) = aliases.get(&tweet.key).filter(|&key| *key != tweet.key) else { return };
    let alias = std::mem::replace(&mut tweet.key, key.clone());
    match (KeyKind::from_key(&alias), KeyKind::from_key(key)) {
        (KeyKind::Derived, KeyKind::Twitter) => {}
        // With a URI, `sent_id` is reserved for the server's own id.
        (KeyKind::Derived, _) => tweet.sent_id = None,
        // Twitter's edits are ordered by their ids.
        _ => (tweet.edit, tweet.sent_id) = (alias.parse().unwrap_or(0), Some(alias)),
    }
}
