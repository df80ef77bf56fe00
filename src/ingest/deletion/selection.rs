//! Extends a selection of tweets to their versions, duplicates and retweets, and deletes them all.

use super::{
    copies::{DeletedTexts, compute_copy_key},
    invalidation::RowRemoval,
    reference::{SealedIndexKey, to_retweet_hash},
};
use crate::{
    ingest::identity::{find_duplicates, list_fingerprints},
    intake::derive_key,
    model::{Result, Tweet},
    store::{Db, StreamRow, TweetLookup},
};

/// The tweets that a request or a notice names. None of them has to be stored.
#[derive(Clone, Default)]
pub(in crate::ingest) struct TweetSelection {
    /// Keys, or ids of edits.
    pub keys: Vec<String>,
    /// Incoming tweets that were rejected as deleted. Their texts identify stored copies.
    pub tweets: Vec<Tweet>,
    /// Dropped tweets in the index of sealed days.
    pub sealed_row_ids: Vec<i64>,
    /// Values of `quote.source` other than `keys`, for the days that 0.1.0 sealed.
    pub quote_sources: Vec<String>,
}

impl TweetSelection {
    pub(super) fn merge_selection(&mut self, other: Self) {
        self.keys.extend(other.keys);
        self.tweets.extend(other.tweets);
        self.sealed_row_ids.extend(other.sealed_row_ids);
        self.quote_sources.extend(other.quote_sources);
    }
}

/// Whether deleted tweets can be stored again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ingest) enum Permanence {
    /// Tombstones reject them and their copies.
    Permanent,
    Reversible,
}

/// Deletes `selection` from the locked `stream`. Returns the number of stored tweets removed.
pub(in crate::ingest) async fn delete_selection(
    db: &mut Db,
    stream: &StreamRow,
    selection: TweetSelection,
    permanence: Permanence,
) -> Result<usize> {
    let TweetSelection { mut keys, mut tweets, mut sealed_row_ids, mut quote_sources } = selection;
    keys.extend(tweets.iter().map(|tweet| tweet.key.clone()));
    if keys.is_empty() && sealed_row_ids.is_empty() && quote_sources.is_empty() {
        return Ok(0);
    }
    let versions = db.find_versions(stream.id, keys.clone()).await?;
    keys.extend(versions.into_iter().flat_map(|(id, key)| [id, key]));

    let page = db.find_tweets(stream.id, TweetLookup::Keys(keys.clone())).await?;
    let rows = page.decode_rows()?;
    let mut row_ids: Vec<_> = rows.iter().map(|row| row.row_id).collect();
    tweets.extend(rows.iter().map(|row| row.to_tweet()));
    for (row_id, key) in find_duplicates(db, stream, &tweets).await? {
        row_ids.push(row_id);
        keys.push(key);
    }
    row_ids.extend(find_retweets(db, stream, &keys, &tweets).await?);

    keys.extend(tweets.iter().filter_map(compute_copy_key));
    sealed_row_ids.extend(find_sealed_row_ids(db, stream, &keys, &sealed_row_ids).await?);
    quote_sources.extend(keys.iter().cloned());
    let quoted_keys = db.delete_quotes(stream.id, quote_sources).await?;
    if permanence == Permanence::Permanent {
        keys.extend(tweets.iter().flat_map(derive_content_keys));
        // Only a stored tweet is known to be the one that its key named.
        for tweet in &tweets[tweets.len() - rows.len()..] {
            let fingerprints = list_fingerprints(tweet);
            keys.extend((!fingerprints.is_empty()).then(|| format_fingerprint_marker(tweet)));
            keys.extend(fingerprints);
        }
        db.insert_tombstones(stream.id, keys).await?;
    }
    RowRemoval { row_ids, sealed_row_ids, quoted_keys }.remove_rows(db, stream).await
}

/// The keys that `tweet` would have if it were sent without an id: by handle and by account id.
pub(super) fn derive_content_keys(tweet: &Tweet) -> impl Iterator<Item = String> {
    let authors = [&tweet.author.name, &tweet.author.id].into_iter().flatten();
    authors.map(|author| derive_key(tweet, Some(author), None))
}

/// Returns the row ids of the stored retweets that refer to one of `keys` or repeat one of `tweets`.
async fn find_retweets(
    db: &mut Db,
    stream: &StreamRow,
    keys: &[String],
    tweets: &[Tweet],
) -> Result<Vec<i64>> {
    let texts = DeletedTexts::from_tweets(tweets);
    // In that column a value that starts with `@` is an author, not a key.
    let keys = keys.iter().filter(|key| !key.starts_with('@'));
    let originals = keys.chain(texts.list_original_values()).cloned().collect();
    let page = db.find_tweets(stream.id, TweetLookup::Originals(originals)).await?;
    let retweets = page.decode_rows()?.into_iter();
    let retweets = retweets.filter(|row| row.original_key.is_some() || texts.is_copied_by(row));
    Ok(retweets.map(|row| row.row_id).collect())
}

/// Returns the row ids of the dropped tweets that have one of `keys`, and of the dropped retweets of
/// those and of `selected_row_ids`.
async fn find_sealed_row_ids(
    db: &mut Db,
    stream: &StreamRow,
    keys: &[String],
    selected_row_ids: &[i64],
) -> Result<Vec<i64>> {
    let mut key_hashes: Vec<_> =
        keys.iter().map(|key| SealedIndexKey::Key(key).to_hash()).collect();
    let references = db.find_sealed_references(stream.id, key_hashes.clone()).await?;
    let mut row_ids: Vec<_> = references.iter().map(|reference| reference.row_id).collect();
    for original in db.find_sealed_tweets([&row_ids, selected_row_ids].concat()).await? {
        key_hashes.extend([Some(original.key_hash), original.copy_hash].into_iter().flatten());
    }
    let retweet_hashes = key_hashes.into_iter().map(to_retweet_hash).collect();
    let retweets = db.find_sealed_references(stream.id, retweet_hashes).await?;
    row_ids.extend(retweets.iter().map(|reference| reference.row_id));
    Ok(row_ids)
}

/// The tombstone whose presence shows that the fingerprints of the key of `tweet` are stored.
pub(super) fn format_fingerprint_marker(tweet: &Tweet) -> String {
    format!("{}#", tweet.key)
}
