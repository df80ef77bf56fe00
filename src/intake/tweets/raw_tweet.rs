//! Validation and normalization shared by all formats: limits, time, retweet text and key.

use std::borrow::Cow;

use jiff::{SignedDuration, Timestamp};

use super::key::{DuplicateCounter, RawTweetId};
use crate::intake::error::RecordRejection;
use crate::intake::time::TimeResolver;
use crate::intake::{MAX_NAME_BYTES, MAX_TEXT_BYTES, python};
use crate::model::{Author, LanguageLabel, OriginalTweet, Tweet, TweetKind};

/// 2006-01-01, the year of the first tweet.
const MIN_CREATED_AT: Timestamp = Timestamp::constant(1_136_073_600, 0);
/// Maximum time that a timestamp may be in the future. Allows for a wrong zone and clock skew.
pub(super) const MAX_FUTURE_SKEW: SignedDuration = SignedDuration::from_hours(48);
const MAX_LINKS: usize = 32;

/// A post as parsed from its format, before validation.
#[derive(Default)]
pub(super) struct RawTweet<'a> {
    pub id: RawTweetId<'a>,
    pub edit_history: Vec<String>,
    pub relayed_at_us: i64,
    /// Set if the post is not public.
    pub skip_reason: Option<&'static str>,
    pub time: Option<Cow<'a, str>>,
    pub zone: Option<&'a str>,
    /// If `true`, a missing time defaults to the current time.
    pub defaults_to_now: bool,
    pub author: RawAuthor<'a>,
    pub text: Cow<'a, str>,
    pub language: LanguageLabel,
    /// The kind of the post. Overridden if the post is a retweet.
    pub kind: TweetKind,
    pub original: Option<RawOriginal<'a>>,
    pub links: Vec<String>,
}

#[derive(Default)]
pub(super) struct RawAuthor<'a> {
    pub name: Option<Cow<'a, str>>,
    pub id: Option<&'a str>,
}

/// The original post of a retweet, as parsed from its format.
#[derive(Default)]
pub(super) struct RawOriginal<'a> {
    pub key: Option<&'a str>,
    pub author: RawAuthor<'a>,
    pub text: Option<Cow<'a, str>>,
}

impl RawTweet<'_> {
    pub fn into_tweet(
        self,
        time_resolver: &TimeResolver,
        ordinals: &mut DuplicateCounter,
    ) -> Result<Tweet, RecordRejection> {
        let now = time_resolver.options.now;
        let unchecked_id_time = self.id.decode_time();
        let id_time = unchecked_id_time.filter(|time| time.duration_since(now) <= MAX_FUTURE_SKEW);
        let explicit_time = match &self.time {
            Some(time) => Some(time_resolver.resolve_time(time, self.zone, id_time)?),
            None => id_time,
        };
        if time_resolver.is_detecting_order() {
            // The date order detection pass uses only the times, and discards its tweets.
            return Ok(Tweet::default());
        }
        let created_at =
            explicit_time.or(self.defaults_to_now.then_some(now)).ok_or_else(|| {
                RecordRejection::new("missing_time", "the record has no `created_at`")
            })?;
        let key_time = match (explicit_time, &self.time) {
            (Some(explicit_time), Some(time)) => {
                Some(time_resolver.resolve_key_time(explicit_time, time, self.zone, id_time))
            }
            _ => explicit_time,
        };
        let (text, original) = resolve_retweet(self.text, self.original)?;
        let mut tweet = Tweet {
            edit_history: self.edit_history,
            relayed_at_us: self.relayed_at_us,
            created_at: validate_time(created_at, now)?,
            author: self.author.into_author()?,
            text,
            language: self.language,
            kind: if original.is_some() { TweetKind::Retweet } else { self.kind },
            original,
            links: self.links,
            ..Tweet::default()
        };
        self.id
            .classify_id(unchecked_id_time, created_at)
            .assign_key(&mut tweet, key_time, ordinals)?;
        Ok(tweet)
    }
}

/// Checks that `time` is in the accepted range, and truncates it to milliseconds.
fn validate_time(time: Timestamp, now: Timestamp) -> Result<Timestamp, RecordRejection> {
    let reason = if time < MIN_CREATED_AT {
        "before 2006"
    } else if time.duration_since(now) > MAX_FUTURE_SKEW {
        "more than two days in the future"
    } else {
        return Ok(Timestamp::from_millisecond(time.as_millisecond()).unwrap_or(time));
    };
    Err(RecordRejection::new("time_out_of_range", format!("the time {time} is {reason}")))
}

/// Expands a retweet to its original's full text, and detects retweets marked only by `RT @`.
fn resolve_retweet(
    text: Cow<'_, str>,
    raw_original: Option<RawOriginal<'_>>,
) -> Result<(String, Option<OriginalTweet>), RecordRejection> {
    RecordRejection::check_length("text", &text, MAX_TEXT_BYTES)?;
    let retweet_prefix = text.strip_prefix("RT @").and_then(|rest| {
        let (handle, remainder) = rest.split_at(parse_leading_handle(rest).len());
        let retweeted_text = remainder.strip_prefix(':').or(remainder.strip_prefix(' '))?;
        (!handle.is_empty()).then_some((handle, retweeted_text.trim_start()))
    });
    let RawOriginal { key, mut author, text: full_text } = match (raw_original, retweet_prefix) {
        (Some(raw_original), _) if retweet_prefix.is_some() || !text.starts_with("RT @") => {
            raw_original
        }
        (_, Some(_)) => RawOriginal::default(),
        _ => return Ok((text.into_owned(), None)),
    };
    author.name = author.name.or(retweet_prefix.map(|(handle, _)| handle.into()));
    let author = author.into_author()?;
    let full_text = full_text.as_deref().or(retweet_prefix.is_none().then_some(&text));
    let text = match (author.get_display_name(), full_text) {
        (Some(name), Some(full_text)) if !full_text.is_empty() => {
            RecordRejection::check_length("text", full_text, MAX_TEXT_BYTES)?;
            format!("RT @{name}: {full_text}")
        }
        _ => text.to_string(),
    };
    let key = key.filter(|key| key.len() <= MAX_NAME_BYTES).map(str::to_owned);
    Ok((text, Some(OriginalTweet { key, author })))
}

/// Returns the handle that starts `text`. Bluesky and Mastodon handles include a domain.
pub(super) fn parse_leading_handle(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_.-@".contains(c));
    text[..end.unwrap_or(text.len())].trim_end_matches(['.', '-', '@'])
}

impl RawAuthor<'_> {
    pub fn is_known(&self) -> bool {
        self.name.is_some() || self.id.is_some()
    }

    pub fn has_handle(&self, handle: &str) -> bool {
        let name = self.name.as_deref().map(|name| name.trim_start_matches('@'));
        name.is_some_and(|name| name.eq_ignore_ascii_case(handle))
    }

    /// Compares by id, or else by name. Returns `None` if neither is present in both authors.
    pub fn is_same_as(&self, other: &RawAuthor) -> Option<bool> {
        match (self.id, other.id, &self.name, &other.name) {
            (Some(own_id), Some(other_id), ..) => Some(own_id == other_id),
            (.., Some(name), Some(_)) => Some(other.has_handle(name)),
            _ => None,
        }
    }

    fn into_author(self) -> Result<Author, RecordRejection> {
        for value in [self.name.as_deref(), self.id].into_iter().flatten() {
            RecordRejection::check_length("user", value, MAX_NAME_BYTES)?;
        }
        let name = self.name.map(|name| {
            python::parse_bytes_literal(&name)
                .unwrap_or_else(|| name.trim_start_matches('@').to_owned())
        });
        Ok(Author { name: name.filter(|name| !name.is_empty()), id: self.id.map(str::to_owned) })
    }
}

/// Returns whether the language `label` is English, or `None` if it identifies no language.
pub(super) fn is_english(label: &str) -> Option<bool> {
    let code = label.split(['-', '_']).next()?;
    let equals_code = |candidate: &str| candidate.eq_ignore_ascii_case(code);
    // Twitter's codes for tweets of only links, tags or emoji are in the private range from `qaa`.
    let is_private = code.len() == 3 && code.starts_with('q');
    let is_word = code.len() >= 2 && code.bytes().all(|byte| byte.is_ascii_alphabetic());
    let undetermined_matches =
        ["und", "zxx", "art", "mul", "xx", "un", "unknown", "undefined"].map(equals_code);
    (is_word && !is_private && !undetermined_matches.contains(&true))
        .then(|| ["en", "eng", "english"].into_iter().any(equals_code))
}

/// Returns the distinct HTTP URLs among the first `MAX_LINKS` of `candidates`.
pub(super) fn collect_links<T: AsRef<str>>(candidates: impl Iterator<Item = T>) -> Vec<String> {
    let mut links: Vec<String> = Vec::new();
    for link in candidates.take(MAX_LINKS) {
        let link = link.as_ref();
        if link.starts_with("http")
            && link.len() <= MAX_NAME_BYTES
            && links.iter().all(|existing| existing != link)
        {
            links.push(link.to_owned());
        }
    }
    links
}
