//! Finds every tweet that an id may refer to, on open and on sealed days.

use foldhash::HashMap;

use super::{reference::SealedIndexKey, selection::TweetSelection};
use crate::{
    model::{KeyKind, Result, Tweet},
    store::{Db, StreamRow, TweetLookup},
};

const MAX_LISTED_CANDIDATES: usize = 10;

/// The field of a tweet that an id matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IdField {
    Key,
    SentId,
    LocalId,
}

/// A tweet that an id matches.
#[derive(Clone, Debug)]
pub(super) struct IdCandidate {
    pub field: IdField,
    pub row_id: i64,
    /// `None` for a dropped tweet, unless the id is its key.
    pub key: Option<String>,
    pub author_id: Option<String>,
    /// See [`Tweet::edit`]; 0 for a dropped tweet.
    pub edit: i64,
}

/// The candidates of each id that has any.
pub(super) type CandidatesById = HashMap<String, Vec<IdCandidate>>;

impl TweetSelection {
    pub(super) fn add_candidate(&mut self, candidate: &IdCandidate) {
        match &candidate.key {
            Some(key) => self.keys.push(key.clone()),
            None => self.sealed_row_ids.push(candidate.row_id),
        }
    }
}

/// The `sent_id` of `tweet`, unless it is the id of an edit, which the table `tweet_version` has.
pub(super) fn get_sent_id_reference(tweet: &Tweet) -> Option<SealedIndexKey<'_>> {
    let sent_id = tweet.sent_id.as_deref()?;
    match KeyKind::from_key(&tweet.key) {
        KeyKind::Uri => Some(SealedIndexKey::LocalId(sent_id)),
        KeyKind::Twitter if tweet.edit > 0 => None,
        KeyKind::Twitter | KeyKind::Derived => Some(SealedIndexKey::SentId(sent_id)),
    }
}

pub(super) async fn find_candidates(
    db: &mut Db,
    stream: &StreamRow,
    ids: Vec<String>,
) -> Result<CandidatesById> {
    let mut candidates = CandidatesById::default();
    if ids.is_empty() {
        return Ok(candidates);
    }
    for row in db.find_tweets(stream.id, TweetLookup::Keys(ids.clone())).await?.decode_rows()? {
        let (key, author_id) = (Some(row.key.to_owned()), row.author_id.map(str::to_owned));
        let candidate =
            IdCandidate { field: IdField::Key, row_id: row.row_id, key, author_id, edit: row.edit };
        candidates.entry(row.key.to_owned()).or_default().push(candidate);
    }
    for row in db.find_tweets(stream.id, TweetLookup::SentIds(ids.clone())).await?.decode_rows()? {
        let tweet = row.to_tweet();
        let (field, id) = match get_sent_id_reference(&tweet) {
            Some(SealedIndexKey::LocalId(id)) => (IdField::LocalId, id.to_owned()),
            Some(SealedIndexKey::SentId(id)) => (IdField::SentId, id.to_owned()),
            _ => continue,
        };
        let (key, author_id) = (Some(tweet.key), tweet.author.id);
        candidates.entry(id).or_default().push(IdCandidate {
            field,
            row_id: row.row_id,
            key,
            author_id,
            edit: row.edit,
        });
    }

    let references = ids.iter().flat_map(|id| {
        [
            (SealedIndexKey::Key(id).to_hash(), (IdField::Key, id)),
            (SealedIndexKey::SentId(id).to_hash(), (IdField::SentId, id)),
            (SealedIndexKey::LocalId(id).to_hash(), (IdField::LocalId, id)),
        ]
    });
    let ids_by_hash: HashMap<_, _> = references.collect();
    let hashes = ids_by_hash.keys().copied().collect();
    for reference in db.find_sealed_references(stream.id, hashes).await? {
        let (field, id) = ids_by_hash[&reference.hash];
        let matches = candidates.entry(id.clone()).or_default();
        // A day that is being sealed has both the tweet and its index rows.
        if matches.iter().all(|candidate| candidate.row_id != reference.row_id) {
            let key = (field == IdField::Key).then(|| id.clone());
            matches.push(IdCandidate {
                field,
                row_id: reference.row_id,
                key,
                author_id: None,
                edit: 0,
            });
        }
    }
    Ok(candidates)
}

/// The error detail for an `id` that matches several tweets.
pub(super) fn describe_ambiguous_id(id: &str, candidates: &[&IdCandidate]) -> String {
    let keys = candidates.iter().filter_map(|candidate| candidate.key.as_deref());
    format!(
        "{} tweets were sent with the id `{id}`, so none was deleted; name one by its own id: {}",
        candidates.len(),
        keys.take(MAX_LISTED_CANDIDATES).collect::<Vec<_>>().join(", ")
    )
}
