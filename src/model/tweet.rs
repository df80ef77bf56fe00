//! The normalized tweet type that every input format is parsed into.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// One post from any platform.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tweet {
    /// The unique key within a stream, which the API returns as `id`: a Twitter id (of the first
    /// version, for an edited tweet), another platform's URI, or `~` and a hash if the record has no
    /// reliable id.
    pub key: String,
    /// The id in the input record, if it differs from `key`. Used only for lookups.
    pub sent_id: Option<String>,
    /// Orders the edits of one key; 0 for a tweet that was never edited.
    pub edit: i64,
    /// If the tweet or a retweet's original was edited, the version ids that the record lists,
    /// oldest first. They are not stored with the tweet.
    pub edit_history: Vec<String>,
    /// When the platform relayed this record, in Unix microseconds; 0 if unknown. It is not stored.
    pub relayed_at_us: i64,
    /// When the tweet was posted, to the millisecond.
    pub created_at: Timestamp,
    /// The account that posted the tweet.
    pub author: Author,
    /// The most complete text in the record. A retweet has the form `RT @author: text`.
    pub text: String,
    /// The language label in the record.
    pub language: LanguageLabel,
    /// Whether the tweet is a post, reply, quote or retweet.
    pub kind: TweetKind,
    /// For a retweet, the retweeted tweet.
    pub original: Option<OriginalTweet>,
    /// Expanded URLs, if the input format provides them.
    pub links: Vec<String>,
}

impl Tweet {
    /// Returns the version that orders records with the same `key`; 0 if the record has no order.
    pub fn version(&self) -> i64 {
        self.edit.max(self.relayed_at_us)
    }

    /// Returns `true` for a retweet that has its original's key but not its text.
    pub fn is_bare_repost(&self) -> bool {
        self.text.is_empty() && self.kind == TweetKind::Retweet
    }

    /// Returns the key of the retweeted tweet, if this is a retweet and the key is known.
    pub fn original_key(&self) -> Option<&str> {
        self.original.as_ref()?.key.as_deref()
    }

    /// Iterates over the tweet's author and, for a retweet, the author of its original.
    pub fn iter_authors(&self) -> impl Iterator<Item = &Author> {
        [&self.author].into_iter().chain(self.original.iter().map(|original| &original.author))
    }
}

/// The origin of a [`Tweet::key`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// The digits of a Twitter id.
    Twitter,
    /// Another platform's URI.
    Uri,
    /// A digest of the tweet's time, author and text.
    Derived,
}

impl KeyKind {
    /// Classifies `key` by its first byte.
    pub fn from_key(key: &str) -> Self {
        match key.as_bytes().first() {
            Some(b'~') => Self::Derived,
            Some(b'0'..=b'9') => Self::Twitter,
            _ => Self::Uri,
        }
    }
}

/// The author of a tweet. An input format may provide a handle, an id, both or neither.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    /// The handle as written, without `@`. Handles are compared case-insensitively.
    pub name: Option<String>,
    /// The platform's account id.
    pub id: Option<String>,
}

impl Author {
    /// Returns the handle, or the account id if there is no handle.
    pub fn get_display_name(&self) -> Option<&str> {
        self.name.as_deref().or(self.id.as_deref())
    }

    /// Compares the account ids if both authors have one, and otherwise the handles. Returns `None`
    /// if the two have neither field in common.
    pub fn is_same_as(&self, other: &Self) -> Option<bool> {
        match (&self.id, &other.id, &self.name, &other.name) {
            (Some(id), Some(other_id), ..) => Some(id == other_id),
            (.., Some(name), Some(other_name)) => {
                Some(name == other_name || name.to_lowercase() == other_name.to_lowercase())
            }
            _ => None,
        }
    }
}

/// A reference to a retweeted tweet, which may not be stored itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OriginalTweet {
    /// The key of the retweeted tweet, if known.
    pub key: Option<String>,
    /// The author of the retweeted tweet.
    pub author: Author,
}

/// How a tweet relates to other tweets.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum TweetKind {
    /// A standalone tweet.
    #[default]
    Post,
    /// A reply to another account. Replies in an author's own thread are classified as posts.
    Reply,
    /// A tweet that quotes another tweet.
    Quote,
    /// A repost of another tweet.
    Retweet,
}

/// The language metadata of an input record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LanguageLabel {
    /// No label, or one that names no language (`und`, `zxx`, `qme`).
    #[default]
    Unknown,
    /// A language detected by Twitter's classifier, which is trusted.
    Detected {
        /// `true` if the language is English.
        english: bool,
    },
    /// The author's own setting, which is only a hint.
    Declared {
        /// `true` if the language is English.
        english: bool,
    },
}

/// A lowercase subject-verb-object triple.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Frame {
    /// The subject, if the clause has one.
    #[schema(required)]
    pub subject: Option<String>,
    /// The verb or verb phrase.
    pub verb: String,
    /// The object, if the clause has one.
    #[schema(required)]
    pub object: Option<String>,
}

impl Frame {
    /// Iterates over the subject, verb and object, skipping absent slots.
    pub fn iter_slots(&self) -> impl Iterator<Item = &str> {
        [self.subject.as_deref(), Some(&self.verb), self.object.as_deref()].into_iter().flatten()
    }

    /// Returns the slots joined by spaces.
    pub fn to_phrase(&self) -> String {
        self.iter_slots().collect::<Vec<_>>().join(" ")
    }
}
