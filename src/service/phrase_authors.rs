//! Counts the accounts that posted a phrase.

use std::sync::Arc;

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::{store::TweetRow, text::PhraseMatcher};

/// The distinct posters of the tweets that match. A retweet counts for the account that retweeted.
pub(super) struct PhraseAuthors {
    matcher: Arc<PhraseMatcher>,
    authors: HashSet<AuthorHash>,
    /// The handles that a matching tweet pairs with an account id, which is counted instead.
    paired_handles: HashSet<AuthorHash>,
}

#[derive(PartialEq, Eq, Hash)]
enum AuthorHash {
    AccountId(u64),
    Handle(u64),
    /// Tweets without an author count once for each distinct text.
    Text(u64),
}

impl PhraseAuthors {
    pub fn new(matcher: Arc<PhraseMatcher>) -> Self {
        Self { matcher, authors: HashSet::default(), paired_handles: HashSet::default() }
    }

    pub fn add_tweet(&mut self, tweet: &TweetRow<'_>) {
        if !self.matcher.is_match(tweet.text) {
            return;
        }
        let hash = |text: &str| xxh3_64(text.as_bytes());
        let handle = tweet.author.map(|handle| AuthorHash::Handle(hash(&handle.to_lowercase())));
        self.authors.insert(match tweet.author_id {
            Some(account_id) => {
                self.paired_handles.extend(handle);
                AuthorHash::AccountId(hash(account_id))
            }
            None => handle.unwrap_or_else(|| AuthorHash::Text(hash(tweet.text))),
        });
    }

    pub fn count_authors(&self) -> u32 {
        self.authors.difference(&self.paired_handles).count() as u32
    }
}
