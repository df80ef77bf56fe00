//! A platform's notice that a post or an account was deleted, hidden or made visible again.

use serde::{Deserialize, Serialize};

use super::Tweet;

/// One removal notice, or the reversal of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// The affected post or account.
    pub subject: NoticeSubject,
    /// The effect on `subject`.
    pub action: NoticeAction,
    /// `true` if the source delivers every notice after the posts that it refers to. Its restriction
    /// is then stored only if it matches a stored tweet.
    pub is_ordered: bool,
}

/// The post or account that a notice refers to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoticeSubject {
    /// A post, by its platform id or by the id that it was sent with.
    Post {
        /// The post's id.
        id: String,
        /// The account id of the post's author, if the notice includes it.
        author_id: Option<String>,
    },
    /// A Mastodon status, by an id that is unique only on one server.
    LocalPost(String),
    /// All posts of an account, by its platform id.
    Account(String),
    /// An id from X's batch compliance results, which have one shape for posts and accounts.
    PostOrAccount(String),
}

/// The effect of a notice on its subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeAction {
    /// Deletes the subject permanently.
    Delete,
    /// Deletes the subject's stored tweets, and rejects them until the restriction is lifted.
    Restrict(Restriction),
    /// Lifts an earlier restriction with the same reason.
    Lift(Restriction),
    /// Deletes the stored copy of a post that was received again and is no longer public. The value
    /// is the skip reason.
    Hide(&'static str),
}

/// A reversible removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Restriction {
    /// The cause of the restriction.
    pub reason: RestrictionReason,
    /// Orders the notices of one subject and reason: the notice's time in Unix microseconds, or the
    /// [`Tweet::version`] that retracts the earlier ones.
    pub sequence: i64,
}

/// The cause of a restriction. Each reason is set and lifted independently of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RestrictionReason {
    /// X removed the post from public view.
    Dropped,
    /// X withholds the post or account in one or more countries.
    Withheld,
    /// The owner deactivated the X account.
    Deactivated,
    /// The owner made the X account private.
    Protected,
    /// X suspended the account.
    Suspended,
    /// The Bluesky account is deactivated, suspended or taken down.
    Inactive,
    /// The versions so far were deleted, or replaced by a version that is not stored.
    Retracted,
}

impl Notice {
    /// Creates a notice from a source that does not guarantee delivery order.
    pub fn new(subject: NoticeSubject, action: NoticeAction) -> Self {
        Self { subject, action, is_ordered: false }
    }

    /// Creates a notice that retracts the versions of the post `key` up to `version`, inclusive.
    pub fn retract_post(key: String, version: i64) -> Self {
        let restriction = Restriction { reason: RestrictionReason::Retracted, sequence: version };
        let subject = NoticeSubject::Post { id: key, author_id: None };
        Self::new(subject, NoticeAction::Restrict(restriction))
    }

    /// A notice for `tweet`, which is skipped for `reason` because it is not public.
    pub fn hide_post(tweet: Tweet, reason: &'static str) -> Self {
        let subject = NoticeSubject::Post { id: tweet.key, author_id: tweet.author.id };
        Self::new(subject, NoticeAction::Hide(reason))
    }
}

impl NoticeSubject {
    /// The id of the post or account.
    pub fn id(&self) -> &str {
        let (Self::Post { id, .. }
        | Self::LocalPost(id)
        | Self::Account(id)
        | Self::PostOrAccount(id)) = self;
        id
    }
}

impl Restriction {
    /// Returns `true` if the restriction applies to a tweet with this `version`. Bluesky relays no
    /// posts of an inactive account, so a later version proves that its restriction has ended.
    pub fn covers_version(self, version: i64) -> bool {
        use RestrictionReason::{Inactive, Retracted};
        !matches!(self.reason, Inactive | Retracted) || version <= self.sequence
    }
}

impl std::fmt::Display for RestrictionReason {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}
