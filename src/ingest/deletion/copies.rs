//! Matches a tweet with the retweets that repeat its text and have no key for it.

use std::{borrow::Cow, collections::BTreeSet};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    ingest::identity::normalize_text,
    model::{Tweet, TweetKind},
    store::{TweetRow, format_author_key},
};

/// A truncated retweet still has this many characters of its original.
const COPY_KEY_CHARS: usize = 100;

/// Returns the key that identifies `tweet` in keyless retweets; `None` for a retweet or without a handle.
pub(super) fn compute_copy_key(tweet: &Tweet) -> Option<String> {
    Some(format_copy_key(get_copied_handle(tweet)?, &normalize_text(&tweet.text)))
}

/// The key of a retweet's original, or else the original's copy key.
pub(super) fn compute_original_key(retweet: &Tweet) -> Option<Cow<'_, str>> {
    let original = retweet.original.as_ref()?;
    original.key.as_deref().map(Cow::from).or_else(|| {
        let handle = original.author.name.as_deref()?;
        Some(format_copy_key(handle, &extract_copied_text(&retweet.text)).into())
    })
}

/// The texts of deleted tweets, by `@` and their author's handle in lower case.
#[derive(Default)]
pub(super) struct DeletedTexts(HashMap<String, BTreeSet<String>>);

impl DeletedTexts {
    pub fn from_tweets(tweets: &[Tweet]) -> Self {
        let mut texts = Self::default();
        for tweet in tweets {
            if let Some(handle) = get_copied_handle(tweet) {
                let text = normalize_text(&tweet.text).into_owned();
                texts.0.entry(format_author_key(handle)).or_default().insert(text);
            }
        }
        texts
    }

    /// The values that the column `tweet.original` has in keyless retweets of these authors.
    pub fn list_original_values(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// Returns `true` if `retweet` repeats one of the texts, whole or truncated.
    pub fn is_copied_by(&self, retweet: &TweetRow<'_>) -> bool {
        let texts =
            retweet.original_author.and_then(|handle| self.0.get(&format_author_key(handle)));
        let Some(texts) = texts else { return false };
        let copied = extract_copied_text(retweet.text);
        match copied.strip_suffix('…').or(copied.strip_suffix("...")).map(str::trim_end) {
            Some(prefix) => {
                texts.range(prefix.to_owned()..).next().is_some_and(|text| text.starts_with(prefix))
            }
            None => texts.contains(&*copied),
        }
    }
}

fn get_copied_handle(tweet: &Tweet) -> Option<&str> {
    tweet.author.name.as_deref().filter(|_| tweet.kind != TweetKind::Retweet)
}

fn format_copy_key(handle: &str, text: &str) -> String {
    let prefix: String = text.chars().take(COPY_KEY_CHARS).collect();
    format!("{}/{:x}", format_author_key(handle), xxh3_64(prefix.as_bytes()))
}

/// The text after `RT @author`, which a colon or a space ends.
fn extract_copied_text(retweet: &str) -> Cow<'_, str> {
    let copied = retweet.strip_prefix("RT @").and_then(|rest| rest.split_once([':', ' ']));
    normalize_text(copied.map_or(retweet, |(_, copied)| copied))
}
