//! Compact storage for a day's tweets, sorted independently of arrival order.

use jiff::Timestamp;

use super::{
    authors::AuthorResolver,
    interner::{KeyInterner, hash_text},
    ragged::{RaggedArray, StringArena},
};
use crate::{
    model::{Tweet, TweetKind},
    text::Analysis,
};

/// A borrowed view of a stored tweet, used as input to detection.
#[derive(Clone, Copy, Debug)]
pub struct DayTweet<'a> {
    /// The tweet's unique key.
    pub key: &'a str,
    /// The creation time.
    pub created_at: Timestamp,
    /// The author's handle.
    pub author_name: Option<&'a str>,
    /// The author's account id.
    pub author_id: Option<&'a str>,
    /// The tweet type, such as retweet.
    pub kind: TweetKind,
    /// The key of the referenced original tweet.
    pub original_key: Option<&'a str>,
    /// The handle of the original tweet's author.
    pub original_author_name: Option<&'a str>,
    /// The account id of the original tweet's author.
    pub original_author_id: Option<&'a str>,
    /// The tweet's text.
    pub text: &'a str,
    /// Expanded links, joined by spaces.
    pub links: &'a str,
    /// The encoded [`Analysis`] of `text`.
    pub analysis: &'a [u8],
    /// A caller-assigned identifier. It does not affect detection.
    pub ordinal: u32,
}

impl<'a> DayTweet<'a> {
    /// Borrows from `tweet`. `links` are its links, joined by spaces.
    pub fn new(tweet: &'a Tweet, links: &'a str, analysis: &'a [u8], ordinal: u32) -> Self {
        let original = tweet.original.as_ref();
        Self {
            key: &tweet.key,
            created_at: tweet.created_at,
            author_name: tweet.author.name.as_deref(),
            author_id: tweet.author.id.as_deref(),
            kind: tweet.kind,
            original_key: original.and_then(|original| original.key.as_deref()),
            original_author_name: original.and_then(|original| original.author.name.as_deref()),
            original_author_id: original.and_then(|original| original.author.id.as_deref()),
            text: &tweet.text,
            links,
            analysis,
            ordinal,
        }
    }
}

/// One tweet. Its interned ids depend on arrival order: test them for equality, but never sort
/// results by them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CompactTweet {
    /// The creation time in Unix milliseconds.
    pub created_at_ms: i64,
    /// The interned id of the text. Equal texts have the same id.
    pub text_id: u32,
    /// The interned id of the account that posted the tweet.
    pub poster: u32,
    /// The author of the text: the poster, or the original author of a retweet. A retweet is
    /// attributed to its poster if no other account posts as or retweets that author on the day.
    pub author: u32,
    pub kind: TweetKind,
    pub ordinal: u32,
    /// The index into `keys`, `users` and `links` of `DayTweetTable`.
    row_index: u32,
}

impl CompactTweet {
    pub fn created_at(&self) -> Timestamp {
        Timestamp::from_millisecond(self.created_at_ms)
            .expect("the milliseconds came from a timestamp")
    }
}

/// The tweets of one day, with each distinct text stored once.
#[derive(Debug, Default)]
pub(crate) struct DayTweetTable {
    /// Every added tweet, with unresolved labels in `poster` and `author`.
    unresolved_posts: Vec<CompactTweet>,
    posts: Vec<CompactTweet>,
    keys: StringArena,
    users: StringArena,
    links: StringArena,
    text_ids: KeyInterner,
    texts: StringArena,
    analyses: RaggedArray<u8>,
    authors: AuthorResolver,
    is_resolved: bool,
}

impl DayTweetTable {
    /// Each of `muted_authors` may be a handle or an account id.
    pub(super) fn new(muted_authors: &[String]) -> Self {
        Self { authors: AuthorResolver::new(muted_authors), ..Self::default() }
    }

    pub(super) fn add_tweet(&mut self, tweet: &DayTweet) {
        let (text_id, is_new) = self.text_ids.intern(hash_text(tweet.text));
        if is_new {
            self.texts.push(tweet.text);
            self.analyses.push(tweet.analysis.iter().copied());
        }
        let authors = &mut self.authors;
        let poster = authors
            .intern_account(tweet.author_name, tweet.author_id)
            .unwrap_or_else(|| authors.intern_anonymous(tweet.text));
        let retweeted_handle = (tweet.kind != TweetKind::Retweet)
            .then(|| parse_manual_retweet_handle(tweet.text))
            .flatten();
        let author = match tweet.kind {
            TweetKind::Retweet => authors
                .intern_account(tweet.original_author_name, tweet.original_author_id)
                .unwrap_or_else(|| {
                    authors.intern_anonymous(tweet.original_key.unwrap_or(tweet.text))
                }),
            _ => authors.intern_account(retweeted_handle, None).unwrap_or(poster),
        };
        let row_index = self.keys.push(tweet.key) as u32;
        self.users.push(tweet.author_name.or(tweet.author_id).unwrap_or_default());
        self.links.push(tweet.links);
        let (created_at_ms, kind, ordinal) =
            (tweet.created_at.as_millisecond(), tweet.kind, tweet.ordinal);
        self.unresolved_posts.push(CompactTweet {
            created_at_ms,
            text_id,
            poster,
            author,
            kind,
            ordinal,
            row_index,
        });
        self.is_resolved = false;
    }

    /// Resolves author labels, drops the posts of muted authors, and sorts by time, then key.
    pub(super) fn resolve_posts(&mut self) {
        if std::mem::replace(&mut self.is_resolved, true) {
            return;
        }
        let Self { unresolved_posts, posts, authors, keys, .. } = self;
        let key = |post: &CompactTweet| &keys[post.row_index as usize];
        unresolved_posts
            .sort_by(|a, b| a.created_at_ms.cmp(&b.created_at_ms).then_with(|| key(a).cmp(key(b))));
        posts.clear();
        posts.extend(unresolved_posts.iter().filter_map(|&post| {
            let poster = authors.resolve_unmuted(post.poster)?;
            Some(CompactTweet { poster, author: authors.resolve_unmuted(post.author)?, ..post })
        }));
        attribute_uncorroborated_retweets(posts, authors.label_count());
    }

    /// Returns the resolved posts, sorted by time, then key.
    pub fn posts(&self) -> &[CompactTweet] {
        &self.posts
    }

    pub fn get_key(&self, post: &CompactTweet) -> &str {
        &self.keys[post.row_index as usize]
    }

    /// Returns the poster's handle, falling back to the account id.
    pub fn get_user(&self, post: &CompactTweet) -> Option<&str> {
        Some(&self.users[post.row_index as usize]).filter(|user| !user.is_empty())
    }

    pub fn iter_links(&self, post: &CompactTweet) -> impl Iterator<Item = &str> {
        self.links[post.row_index as usize].split_whitespace()
    }

    /// Returns the exclusive upper bound of text ids.
    pub fn text_id_bound(&self) -> usize {
        self.analyses.len()
    }

    /// Returns the exclusive upper bound of author ids.
    pub fn author_id_bound(&self) -> usize {
        self.authors.label_count()
    }

    pub fn get_text(&self, text_id: u32) -> &str {
        &self.texts[text_id as usize]
    }

    /// Decodes the analysis of `text_id` into `analysis`, reusing its buffers.
    pub fn decode_analysis(&self, text_id: u32, analysis: &mut Analysis) {
        analysis.decode_from(&self.analyses[text_id as usize]);
    }
}

/// Sets `author` to `poster` wherever only one account posts that author's text, so that an
/// account cannot become several authors by inventing the originals of its retweets.
fn attribute_uncorroborated_retweets(posts: &mut [CompactTweet], author_id_bound: usize) {
    let mut first_posters = vec![None; author_id_bound];
    let mut is_corroborated = vec![false; author_id_bound];
    for post in posts.iter() {
        let first_poster = *first_posters[post.author as usize].get_or_insert(post.poster);
        is_corroborated[post.author as usize] |= first_poster != post.poster;
    }
    for post in posts.iter_mut().filter(|post| !is_corroborated[post.author as usize]) {
        post.author = post.poster;
    }
}

/// Returns the handle quoted by a manual retweet, as in "wow RT @someone: ...".
fn parse_manual_retweet_handle(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once(" RT @")?;
    let (handle, _) = rest.split_once(':')?;
    (!handle.is_empty() && !handle.contains(char::is_whitespace)).then_some(handle)
}
