//! Detects the incoming tweets that a tombstone or a restriction rejects.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::{
    copies::compute_original_key,
    selection::{derive_content_keys, format_fingerprint_marker},
};
use crate::{
    ingest::identity::list_fingerprints,
    model::{KeyKind, Restriction, Result, Tweet},
    store::Db,
};

/// The record that rejects an incoming tweet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::ingest) enum RemovalKind {
    Tombstone,
    Restriction,
}

/// The tombstones and the active restrictions that apply to one batch of tweets.
#[derive(Default)]
pub(in crate::ingest) struct RemovalFilter {
    tombstones: HashSet<String>,
    restrictions: HashMap<String, Vec<Restriction>>,
}

impl RemovalFilter {
    /// Loads the records for `tweets`, each with `true` if it is stored already.
    pub async fn load_for_tweets(
        db: &mut Db,
        stream_id: i64,
        tweets: &[(&Tweet, bool)],
    ) -> Result<Self> {
        let mut filter = Self::default();
        let (has_tombstones, has_restrictions) = db.has_removals(stream_id).await?;
        if has_tombstones {
            let keys =
                tweets.iter().flat_map(|&(tweet, is_stored)| list_tombstone_keys(tweet, is_stored));
            let keys = keys.map(Cow::into_owned).collect();
            filter.tombstones.extend(db.find_tombstones(stream_id, keys).await?);
            let deleted = tweets.iter().filter(|(tweet, _)| filter.tombstones.contains(&tweet.key));
            let keys: Vec<_> = deleted
                .flat_map(|(tweet, _)| {
                    list_fingerprints(tweet).into_iter().chain([format_fingerprint_marker(tweet)])
                })
                .collect();
            if !keys.is_empty() {
                filter.tombstones.extend(db.find_tombstones(stream_id, keys).await?);
            }
        }
        if has_restrictions {
            let subjects = tweets.iter().flat_map(|(tweet, _)| list_restriction_subjects(tweet));
            let rows =
                db.find_restrictions(stream_id, subjects.map(Cow::into_owned).collect()).await?;
            for row in rows.into_iter().filter(|row| row.is_active) {
                filter.restrictions.entry(row.subject).or_default().push(row.restriction);
            }
        }
        Ok(filter)
    }

    /// Returns `true` if the key of `tweet` belongs to a deleted tweet with another author and text.
    pub fn has_key_of_other_tweet(&self, tweet: &Tweet) -> bool {
        if !self.tombstones.contains(&tweet.key)
            || !self.tombstones.contains(&format_fingerprint_marker(tweet))
        {
            return false;
        }
        let fingerprints = list_fingerprints(tweet);
        let mut keys = fingerprints.iter().cloned().chain(derive_content_keys(tweet));
        !fingerprints.is_empty() && !keys.any(|key| self.tombstones.contains(&key))
    }

    pub fn find_removal(&self, tweet: &Tweet, is_stored: bool) -> Option<RemovalKind> {
        let has_tombstone = |key: Cow<'_, str>| self.tombstones.contains(&*key);
        let is_restricted = |subject: Cow<'_, str>| {
            let mut restrictions = self.restrictions.get(&*subject).into_iter().flatten();
            restrictions.any(|restriction| restriction.covers_version(tweet.version()))
        };
        if !self.tombstones.is_empty() && list_tombstone_keys(tweet, is_stored).any(has_tombstone) {
            Some(RemovalKind::Tombstone)
        } else if !self.restrictions.is_empty()
            && list_restriction_subjects(tweet).any(is_restricted)
        {
            Some(RemovalKind::Restriction)
        } else {
            None
        }
    }
}

/// The value of `restriction.subject` for an account. No key starts with `@`.
pub(super) fn format_account_subject(account_id: &str) -> String {
    format!("@{account_id}")
}

/// The key of `tweet` and, for a Twitter edit, the edit's own id. A sender's id is not unique.
fn list_unique_ids(tweet: &Tweet) -> impl Iterator<Item = Cow<'_, str>> {
    let is_edit = tweet.edit > 0 && KeyKind::from_key(&tweet.key) == KeyKind::Twitter;
    [&tweet.key].into_iter().chain(tweet.sent_id.as_ref().filter(|_| is_edit)).map(Cow::from)
}

fn list_tombstone_keys(tweet: &Tweet, is_stored: bool) -> impl Iterator<Item = Cow<'_, str>> {
    // The deleted copy may have been sent without its id.
    let may_be_duplicate = !is_stored && KeyKind::from_key(&tweet.key) != KeyKind::Derived;
    let content_keys = may_be_duplicate.then(|| derive_content_keys(tweet)).into_iter().flatten();
    list_unique_ids(tweet).chain(compute_original_key(tweet)).chain(content_keys.map(Cow::from))
}

fn list_restriction_subjects(tweet: &Tweet) -> impl Iterator<Item = Cow<'_, str>> {
    let account_ids = tweet.iter_authors().filter_map(|author| author.id.as_deref());
    let accounts = account_ids.map(|id| format_account_subject(id).into());
    list_unique_ids(tweet).chain(tweet.original_key().map(Cow::from)).chain(accounts)
}
