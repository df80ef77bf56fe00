//! Resolves tweet identity where keys are insufficient: key collisions and duplicates.
//!
//! Different tweets can share a key, for example after their ids were rounded to 64-bit floats. One
//! tweet can have two keys, if it is sent with and without its id.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    intake::derive_key,
    model::{Author, KeyKind, Result, Tweet},
    store::{Db, StreamRow, TweetRow},
};

const FINGERPRINT_WORD_COUNT: usize = 3;

/// The stored tweets that have the keys of a batch, by key.
pub(super) type StoredRows<'a> = HashMap<&'a str, TweetRow<'a>>;
/// The key of the tweet that each alternative id refers to.
pub(super) type KeyAliases = HashMap<String, String>;

/// `text` without the differences between formats: outer whitespace and HTML escapes.
pub(super) fn normalize_text(text: &str) -> Cow<'_, str> {
    htmlize::unescape(text.trim())
}

/// Gives a derived key to each tweet whose key belongs to a different tweet, stored or earlier in
/// `tweets`. `tweets` must be sorted by key. Returns `true` if any key changed.
pub(super) fn separate_collisions(tweets: &mut [&mut Tweet], stored: &StoredRows<'_>) -> bool {
    let mut has_changed = false;
    for group in tweets.chunk_by_mut(|a, b| a.key == b.key) {
        let stored_tweet = stored.get(group[0].key.as_str()).map(|row| row.to_tweet());
        let (owner, others) = match (&stored_tweet, group) {
            (Some(owner), others) => (owner, others),
            (None, [owner, others @ ..]) => (&**owner, others),
            (None, []) => continue,
        };
        for tweet in others.iter_mut().filter(|tweet| !is_same_tweet(owner, tweet)) {
            assign_collision_key(tweet);
            has_changed = true;
        }
    }
    has_changed
}

/// Replaces the key of `tweet`, which belongs to a different tweet, with a derived one.
pub(super) fn assign_collision_key(tweet: &mut Tweet) {
    let salt = [tweet.key.as_str(), tweet.author.id.as_deref().unwrap_or_default()].join(" ");
    let key = derive_key(tweet, tweet.author.get_display_name(), Some(&salt));
    let shared_key = std::mem::replace(&mut tweet.key, key);
    if KeyKind::from_key(&shared_key) != KeyKind::Derived {
        (tweet.sent_id, tweet.edit) = (Some(shared_key), 0);
    }
}

/// For a tweet with an author and an id that may be rounded: its key, `#`, and a hash of each of its
/// handle, account id and first words. A record with that key and none of the hashes is another tweet.
pub(super) fn list_fingerprints(tweet: &Tweet) -> Vec<String> {
    if !may_be_rounded(&tweet.key) || tweet.author == Author::default() {
        return Vec::new();
    }
    let prefix = split_words(&tweet.text).into_iter().take(FINGERPRINT_WORD_COUNT).collect();
    let parts = [
        tweet.author.name.as_deref().map(str::to_lowercase),
        tweet.author.id.clone(),
        Some(prefix),
    ];
    let hashes = parts.into_iter().flatten().map(|part| xxh3_64(part.as_bytes()));
    hashes.map(|hash| format!("{}#{hash:x}", tweet.key)).collect()
}

/// Returns `true` if two records with one key are versions of one tweet.
fn is_same_tweet(first: &Tweet, second: &Tweet) -> bool {
    let is_same_author = first.author.is_same_as(&second.author);
    let has_other_account =
        is_same_author == Some(false) && first.author.id.is_some() && second.author.id.is_some();
    let has_same_text =
        || first.text == second.text || is_prefix_version(&first.text, &second.text);
    match KeyKind::from_key(&first.key) {
        KeyKind::Derived | KeyKind::Twitter if has_other_account => false,
        KeyKind::Derived => true,
        _ if first.edit != second.edit => true,
        KeyKind::Twitter if may_be_rounded(&first.key) => {
            // A name with a space is a display name, which cannot be compared with a handle.
            let is_handle =
                |author: &Author| author.name.as_ref().is_some_and(|name| !name.contains(' '));
            let has_other_handle = is_same_author == Some(false)
                && is_handle(&first.author)
                && is_handle(&second.author);
            !has_other_handle && has_same_text()
        }
        _ => is_same_author != Some(false) || has_same_text(),
    }
}

/// Returns `true` if `id` is above 2^53 and a 64-bit float represents it exactly.
fn may_be_rounded(id: &str) -> bool {
    id.parse::<u64>().is_ok_and(|id| id > 1 << f64::MANTISSA_DIGITS && id as f64 as u64 == id)
}

/// Returns `true` if the longer text has every word of the shorter one, whose last word may be
/// truncated. Links and the `RT @author:` prefix differ between formats, and are ignored.
fn is_prefix_version(first_text: &str, second_text: &str) -> bool {
    let mut texts = [split_words(first_text), split_words(second_text)];
    texts.sort_by_key(|words| (words.len(), words.iter().map(String::len).sum::<usize>()));
    let [shorter, longer] = texts;
    let longer: HashSet<_> = longer.iter().collect();
    shorter.split_last().is_none_or(|(last_word, leading_words)| {
        leading_words.iter().all(|word| longer.contains(word))
            && longer.iter().any(|word| word.starts_with(last_word))
    })
}

/// The words of `text` in lower case, without links and the `RT @author:` prefix.
fn split_words(text: &str) -> Vec<String> {
    let text = normalize_text(text).to_lowercase();
    let body = text.strip_prefix("rt @").and_then(|rest| rest.split_once(' '));
    let tokens = body.map_or(text.as_str(), |(_, body)| body).split_whitespace();
    let tokens = tokens.filter(|token| !token.starts_with("http") && !token.starts_with("pic."));
    let words =
        tokens.flat_map(|token| token.split(|character: char| !character.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The fields by which duplicates under different keys are compared.
struct ContentRecord {
    key: String,
    sent_id: Option<String>,
    author: Author,
    /// `None` for a tweet of the current batch.
    row_id: Option<i64>,
}

/// Tweets by their Unix second and the hash of their text.
#[derive(Default)]
struct ContentIndex(HashMap<(i64, u64), Vec<ContentRecord>>);

impl ContentIndex {
    /// Loads the stored tweets that may be duplicates of `tweets`.
    async fn load(db: &mut Db, stream: &StreamRow, tweets: &[&Tweet]) -> Result<Self> {
        let mut index = Self::default();
        if tweets.is_empty() {
            return Ok(index);
        }
        let content_keys: HashSet<_> =
            tweets.iter().map(|tweet| compute_content_key(tweet.created_at, &tweet.text)).collect();
        let seconds: HashSet<_> = content_keys.iter().map(|&(second, _)| second).collect();
        let is_derived_only = !tweets.iter().any(|tweet| is_derived(&tweet.key));
        let page = db
            .find_tweets_by_second(stream.id, seconds.into_iter().collect(), is_derived_only)
            .await?;
        for row in page.decode_rows()? {
            if content_keys.contains(&compute_content_key(row.created_at, row.text)) {
                index.add_tweet(&row.to_tweet(), Some(row.row_id));
            }
        }
        Ok(index)
    }

    fn add_tweet(&mut self, tweet: &Tweet, row_id: Option<i64>) {
        let (key, sent_id, author) =
            (tweet.key.clone(), tweet.sent_id.clone(), tweet.author.clone());
        let records = self.0.entry(compute_content_key(tweet.created_at, &tweet.text)).or_default();
        records.push(ContentRecord { key, sent_id, author, row_id });
    }

    /// The records with the author, second and text of `tweet`. Two platform ids are two tweets.
    fn find_duplicates(&self, tweet: &Tweet) -> impl Iterator<Item = &ContentRecord> {
        let records = self.0.get(&compute_content_key(tweet.created_at, &tweet.text));
        records.into_iter().flatten().filter(|record| {
            (is_derived(&record.key) || is_derived(&tweet.key))
                && record.author.is_same_as(&tweet.author) == Some(true)
        })
    }
}

fn compute_content_key(created_at: jiff::Timestamp, text: &str) -> (i64, u64) {
    (created_at.as_second(), xxh3_64(normalize_text(text).replace('\r', "").as_bytes()))
}

fn is_derived(key: &str) -> bool {
    KeyKind::from_key(key) == KeyKind::Derived
}

/// Returns the row id and the key of each stored duplicate of `tweets` that has another key.
pub(super) async fn find_duplicates(
    db: &mut Db,
    stream: &StreamRow,
    tweets: &[Tweet],
) -> Result<Vec<(i64, String)>> {
    if tweets.is_empty() {
        return Ok(Vec::new());
    }
    let (_, has_derived_keys) = db.find_key_kinds(stream.id).await?;
    let tweets = tweets.iter().filter(|tweet| has_derived_keys || is_derived(&tweet.key));
    let tweets: Vec<_> = tweets.filter(|tweet| tweet.author.get_display_name().is_some()).collect();
    let index = ContentIndex::load(db, stream, &tweets).await?;
    let duplicates = tweets
        .iter()
        .flat_map(|tweet| index.find_duplicates(tweet).filter(|record| record.key != tweet.key));
    Ok(duplicates.filter_map(|record| Some((record.row_id?, record.key.clone()))).collect())
}

/// Finds the new `tweets` that duplicate another record under a different key. A duplicate of a
/// record with a derived key takes that key, unless it has a platform id. Returns `true` if any key
/// changed, and the aliases from derived keys to platform ids, which the caller must apply.
pub(super) async fn link_duplicates(
    db: &mut Db,
    stream: &StreamRow,
    tweets: &mut [&mut Tweet],
    stored: &StoredRows<'_>,
) -> Result<(bool, KeyAliases)> {
    let (mut has_platform_keys, mut has_derived_keys) = db.find_key_kinds(stream.id).await?;
    has_platform_keys |= tweets.iter().any(|tweet| !is_derived(&tweet.key));
    has_derived_keys |= tweets.iter().any(|tweet| is_derived(&tweet.key));
    // Two derived keys of one tweet differ if it names its author or its zone in two ways.
    let may_have_duplicate = |tweet: &Tweet| match is_derived(&tweet.key) {
        true => has_platform_keys || tweet.author.id.is_some() || stream.first_zone.is_some(),
        false => has_derived_keys,
    };
    let mut new_tweets: Vec<_> = tweets
        .iter_mut()
        .filter(|tweet| may_have_duplicate(tweet) && tweet.author.get_display_name().is_some())
        .filter(|tweet| !stored.contains_key(tweet.key.as_str()))
        .collect();
    let shared: Vec<&Tweet> = new_tweets.iter().map(|tweet| &***tweet).collect();
    let mut index = ContentIndex::load(db, stream, &shared).await?;

    let (mut has_changed, mut aliases) = (false, KeyAliases::default());
    // Platform ids go first, so that each derived key finds them in the index.
    new_tweets.sort_by_key(|tweet| is_derived(&tweet.key));
    for tweet in new_tweets {
        let duplicate = index.find_duplicates(tweet).min_by_key(|record| is_derived(&record.key));
        match duplicate.map(|record| (record.key.clone(), record.sent_id.clone())) {
            None => index.add_tweet(tweet, None),
            Some((key, _)) if key == tweet.key => {}
            Some((key, _)) if !is_derived(&key) => _ = aliases.insert(tweet.key.clone(), key),
            Some((key, _)) if is_derived(&tweet.key) => (tweet.key, has_changed) = (key, true),
            // The stored record lost this id in a collision.
            Some((key, sent_id)) if sent_id.as_ref() == Some(&tweet.key) => {
                (tweet.key, tweet.sent_id, has_changed) = (key, sent_id, true);
            }
            Some((key, _)) => {
                aliases.insert(key, tweet.key.clone());
                index.add_tweet(tweet, None);
            }
        }
    }
    Ok((has_changed, aliases))
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXACT_ID: &str = "1273571408732393473";
    const ROUNDED_ID: &str = "1273571408732393472";

    fn build_tweet(key: &str, handle: &str, text: &str) -> Tweet {
        let author = Author { name: Some(handle.to_owned()), id: None };
        Tweet { key: key.to_owned(), author, text: text.to_owned(), ..Tweet::default() }
    }

    #[test]
    fn records_with_same_key_match_only_if_content_is_compatible() {
        let text = "The ferry & the tram stop at noon https://t.co/abc";
        for (key, other_handle, other_text, expected) in [
            (EXACT_ID, "quay", "A corrected text", true),
            (EXACT_ID, "renamed", text, true),
            (EXACT_ID, "other", "The bakery opens", false),
            (ROUNDED_ID, "QUAY", "The ferry &amp; the tram st… https://t.co/xyz", true),
            (ROUNDED_ID, "Quay Desk", text, true),
            (ROUNDED_ID, "quay", "The second post of a thread", false),
            (ROUNDED_ID, "other", text, false),
        ] {
            let (first, second) =
                (build_tweet(key, "quay", text), build_tweet(key, other_handle, other_text));
            assert_eq!(
                is_same_tweet(&first, &second),
                expected,
                "{key} {other_handle} {other_text}"
            );
            assert_eq!(
                is_same_tweet(&second, &first),
                expected,
                "{key} {other_handle} {other_text}"
            );
        }
    }
}
