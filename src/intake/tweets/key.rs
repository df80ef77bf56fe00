//! Assigns tweet keys: the id if it is globally unique, and a content hash otherwise.

use std::borrow::Cow;

use foldhash::HashMap;
use jiff::Timestamp;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::raw_tweet::MAX_FUTURE_SKEW;
use crate::intake::MAX_NAME_BYTES;
use crate::intake::error::RecordRejection;
use crate::model::{Notice, RecordContent, Tweet};

/// Since November 2010, a Twitter id encodes the milliseconds since this epoch above its low 22
/// bits.
const TWITTER_EPOCH_MS: i64 = 1_288_834_974_657;
/// 2010-12-03. Every later tweet has an id of 17 digits or more.
pub(super) const END_OF_SHORT_IDS: Timestamp = Timestamp::constant(1_291_334_400, 0);
/// This run of zeros indicates an id that was rounded or incremented from a round number.
const ROUNDED_ID_ZEROS: &str = "0000000";
/// Maximum number of distinct authorless records that are counted (about 100 MB).
const MAX_ORDINALS: usize = 3_000_000;

/// A record's id, classified by the uniqueness that its format guarantees.
#[derive(Default)]
pub(super) enum RawTweetId<'a> {
    #[default]
    None,
    /// An unverified id, which may be a platform id, a row number, or rounded.
    Unverified(&'a str),
    /// A numeric Twitter id, with the id of the first version if the format provides it.
    Twitter { id: &'a str, first_version: Option<&'a str> },
    /// Another platform's URI, with the server-local id and the edit's sequence number.
    Uri { uri: Cow<'a, str>, local_id: Option<&'a str>, edit: i64 },
}

impl RawTweetId<'_> {
    pub fn decode_time(&self) -> Option<Timestamp> {
        let (Self::Unverified(id) | Self::Twitter { id, .. }) = self else { return None };
        decode_id_time(id)
    }

    /// Reclassifies an unverified id that is a platform id. `id_time` is its decoded timestamp.
    pub fn classify_id(self, id_time: Option<Timestamp>, created_at: Timestamp) -> Self {
        match self {
            Self::Unverified(id) if is_status_uri(id) => {
                Self::Uri { uri: id.into(), local_id: None, edit: 0 }
            }
            Self::Unverified(id) if is_twitter_id(id, id_time, created_at) => {
                Self::Twitter { id, first_version: None }
            }
            other => other,
        }
    }

    /// The content of a record that is not stored for `reason`. If the record is an edit, it still
    /// retracts the earlier versions.
    pub fn skip_or_retract(&self, reason: &'static str) -> RecordContent<Tweet> {
        match self {
            Self::Uri { uri, edit, .. } if *edit > 0 => {
                super::notices::check_notice(Notice::retract_post(uri.to_string(), *edit))
            }
            _ => RecordContent::Skipped(reason),
        }
    }

    /// Sets the `key`, `sent_id` and `edit` of an otherwise complete `tweet`. `explicit_time` is
    /// `None` if the tweet was timestamped on arrival.
    pub fn assign_key(
        self,
        tweet: &mut Tweet,
        explicit_time: Option<Timestamp>,
        ordinals: &mut DuplicateCounter,
    ) -> Result<(), RecordRejection> {
        let (key, sent_id, edit) = match self {
            Self::Uri { uri, local_id, edit } => (uri.into_owned(), local_id, edit),
            Self::Twitter { id, first_version: Some(first_id) } if first_id != id => {
                (first_id.to_owned(), Some(id), id.parse().unwrap_or(0))
            }
            Self::Twitter { id, .. } => (id.to_owned(), None, 0),
            Self::Unverified(id) => {
                (derive_content_key(tweet, Some(id), explicit_time, ordinals), Some(id), 0)
            }
            Self::None => (derive_content_key(tweet, None, explicit_time, ordinals), None, 0),
        };
        RecordRejection::check_length("id", &key, MAX_NAME_BYTES)?;
        RecordRejection::check_length("id", sent_id.unwrap_or_default(), MAX_NAME_BYTES)?;
        (tweet.key, tweet.sent_id, tweet.edit) = (key, sent_id.map(str::to_owned), edit);
        Ok(())
    }
}

/// Decodes the timestamp, in whole seconds, of a Twitter `id` of 17 or more digits.
pub(in crate::intake) fn decode_id_time(id: &str) -> Option<Timestamp> {
    let number: i64 =
        id.parse().ok().filter(|&number| number >= 10_i64.pow(16) && !is_rounded(id))?;
    Timestamp::from_second(((number >> 22) + TWITTER_EPOCH_MS) / 1000).ok()
}

fn is_status_uri(id: &str) -> bool {
    id.starts_with("at://") || (id.starts_with("https://") && id.contains("/statuses/"))
}

/// Returns `true` if the unverified `id` is a Twitter id, and therefore unique across files.
fn is_twitter_id(id: &str, id_time: Option<Timestamp>, created_at: Timestamp) -> bool {
    match id_time {
        Some(id_time) => {
            id_time.duration_since(created_at).abs() <= MAX_FUTURE_SKEW
                || !id.contains(ROUNDED_ID_ZEROS)
        }
        // Too long for a row number, and not the epoch time that some tools use as an id.
        None => {
            created_at < END_OF_SHORT_IDS
                && (9..17).contains(&id.len())
                && is_exact_integer(id)
                && !id.starts_with(&(created_at.as_second() / 100_000).to_string())
        }
    }
}

/// Returns `true` if `id` is an integer that has not lost digits to rounding.
pub(super) fn is_exact_integer(id: &str) -> bool {
    (1..=20).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_digit()) && !is_rounded(id)
}

/// Returns `true` if `id` lost digits as a float: `1.27618E+18`, or its decimal expansion.
pub(in crate::intake) fn is_rounded(id: &str) -> bool {
    match id.as_bytes() {
        [b'1'..=b'9', b'.' | b',' | b'e' | b'E', ..] => {
            id.contains(['e', 'E']) && id.replace(',', ".").parse::<f64>().is_ok()
        }
        [.., b'.', b'0'] => id.len() > 17 && id.parse::<f64>().is_ok(),
        [.., b'0', b'0'] if id.len() > 16 => id.parse::<u64>().is_ok_and(|number| {
            // The low 12 bits of a real id are a sequence number per machine and millisecond.
            let has_unlikely_sequence = number & 0xfff >= 64;
            id.ends_with(ROUNDED_ID_ZEROS)
                || (has_unlikely_sequence && (number as f64).to_string() == id)
        }),
        _ => false,
    }
}

/// Returns `true` if `sent_id` equals `id` or is a rounded form of it.
pub(super) fn is_compatible_id(sent_id: &str, id: &str) -> bool {
    let parse_float = |id: &str| id.replace(',', ".").parse::<f64>().unwrap_or_default();
    sent_id == id
        || (is_rounded(sent_id) && (parse_float(sent_id) / parse_float(id) - 1.0).abs() < 1e-2)
}

/// Strips the affixes that prevent spreadsheets from rounding an id, as in `="123"` or `x123`,
/// and the `.0` that pandas appends to a number short enough to be exact.
pub(super) fn strip_id_affixes(id: &str) -> &str {
    let digits = match id.as_bytes() {
        [b'=' | b'\'' | b'"', ..] => id.trim_matches(['=', '\'', '"']),
        [b'x', ..] if id.len() > 17 => &id[1..],
        [b'I', b'D', b':', ..] => id[3..].trim_start(),
        [.., b'.', b'0'] if id.len() <= 17 => &id[..id.len() - 2],
        _ => return id,
    };
    if is_exact_integer(digits) { digits } else { id }
}

/// Returns the tweet id in a `url` such as `https://x.com/name/status/123`.
pub(super) fn parse_permalink_id(url: &str) -> Option<&str> {
    let (host, path) = url.split_once("://")?.1.split_once('/')?;
    let host = host.trim_start_matches("www.").trim_start_matches("mobile.");
    let id = path.split_once("/status/")?.1.split(['?', '#']).next()?;
    (matches!(host, "twitter.com" | "x.com") && is_exact_integer(id)).then_some(id)
}

/// Derives a key from the content of `tweet`: `~`, the Unix second in hex, and a 96-bit digest.
fn derive_content_key(
    tweet: &Tweet,
    id: Option<&str>,
    explicit_time: Option<Timestamp>,
    ordinals: &mut DuplicateCounter,
) -> String {
    let id = id.filter(|id| !is_rounded(id));
    // A tweet timestamped on arrival gets a later time on retry, so only its id identifies it.
    let second =
        explicit_time.or(id.is_none().then_some(tweet.created_at)).map_or(0, Timestamp::as_second);
    let author = tweet.author.get_display_name();
    let needs_id = author.is_none() || explicit_time.is_none();
    let mut content = encode_content(second, author, id.filter(|_| needs_id), &tweet.text);
    if author.is_none() && id.is_none() {
        content.extend(ordinals.next_ordinal(xxh3_64(&content)).to_le_bytes());
    }
    format_key(second, &content)
}

/// The key of `tweet` if it is sent without an id, with `author` as its handle or account id. A
/// `salt` separates different tweets that would otherwise have one key.
pub fn derive_key(tweet: &Tweet, author: Option<&str>, salt: Option<&str>) -> String {
    let second = tweet.created_at.as_second();
    format_key(second, &encode_content(second, author, salt, &tweet.text))
}

fn encode_content(second: i64, author: Option<&str>, id: Option<&str>, text: &str) -> Vec<u8> {
    let mut content = Vec::with_capacity(text.len() + 64);
    content.extend(second.to_le_bytes());
    for part in [author.map(str::to_lowercase).as_deref(), id] {
        content.extend(part.unwrap_or_default().as_bytes());
        content.push(0);
    }
    text.trim().split('\r').for_each(|part| content.extend(part.as_bytes()));
    content
}

fn format_key(second: i64, content: &[u8]) -> String {
    format!("~{second:08x}{:024x}", xxh3_128(content) >> 32)
}

/// Numbers the identical authorless records of one upload, which may be from different authors.
#[derive(Default)]
pub(super) struct DuplicateCounter {
    counts: HashMap<u64, u64>,
    record_count: u64,
}

impl DuplicateCounter {
    fn next_ordinal(&mut self, digest: u64) -> u64 {
        self.record_count += 1;
        if self.counts.len() >= MAX_ORDINALS && !self.counts.contains_key(&digest) {
            // The record's position in the upload also distinguishes it, and needs no memory.
            return self.record_count;
        }
        *self.counts.entry(digest).and_modify(|count| *count += 1).or_default()
    }
}
