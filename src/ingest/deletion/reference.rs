//! The hashes by which the index of a sealed day refers to ids, authors and words.
//!
//! They are stored, so the seeds and the encoding must not change.

use jiff::civil::Date;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A value by which deletion finds a dropped tweet.
#[derive(Clone, Copy, Debug)]
pub(super) enum SealedIndexKey<'a> {
    /// A tweet's key, or a copy key.
    Key(&'a str),
    /// The sender's own id for a tweet.
    SentId(&'a str),
    /// A Mastodon server's own id for a status.
    LocalId(&'a str),
    Handle(&'a str),
    AccountId(&'a str),
    /// A word that the events or bursts of the day retain, in the form of `fold_text`.
    Word(Date, &'a str),
    /// A frame element that the counts of the day retain.
    Element(Date, &'a str),
}

impl SealedIndexKey<'_> {
    pub fn to_hash(self) -> i64 {
        let hash = |seed, text: &str| xxh3_64_with_seed(text.as_bytes(), seed) as i64;
        match self {
            Self::Key(key) => hash(1, key),
            Self::SentId(id) => hash(2, id),
            Self::LocalId(id) => hash(3, id),
            Self::Handle(handle) => hash(4, &handle.to_lowercase()),
            Self::AccountId(id) => hash(5, id),
            Self::Word(date, word) => hash(6, &format!("{date}{word}")),
            Self::Element(date, element) => hash(7, &format!("{date}{element}")),
        }
    }
}

/// Returns the hash for the retweets of the tweet whose [`SealedIndexKey::Key`] hash is `key_hash`.
pub(super) fn to_retweet_hash(key_hash: i64) -> i64 {
    !key_hash
}
