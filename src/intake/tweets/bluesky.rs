//! Bluesky posts, from Jetstream events and from the views that its API returns.

use jiff::Timestamp;

use super::key::RawTweetId;
use super::notices::check_notice;
use super::raw_tweet::{self, MAX_FUTURE_SKEW, RawAuthor, RawOriginal, RawTweet};
use super::{PostParseResult, STREAM_NOTICE, visibility};
use crate::intake::error::RecordRejection;
use crate::intake::field::Field::*;
use crate::intake::record_value::RecordValue;
use crate::model::{
    self, LanguageLabel, Notice, NoticeAction, NoticeSubject, Restriction, RestrictionReason,
    TweetKind,
};

const POST_COLLECTION: &str = "app.bsky.feed.post";
const REPOST_COLLECTION: &str = "app.bsky.feed.repost";

/// Returns `record` if it is a Jetstream event, or the event in a protocol version 2 frame.
pub(super) fn find_event<'a>(record: &'a RecordValue) -> Option<&'a RecordValue<'a>> {
    let payload = record.get_field(Payload);
    if payload
        .get_field(Type)
        .as_scalar()
        .is_some_and(|name| name.starts_with("network.bsky.jetstream."))
    {
        return Some(payload);
    }
    (record.has_field(Did) && record.has_field(Kind)).then_some(record)
}

/// Returns the time at which Jetstream received `event`.
pub(super) fn get_relay_time<'a>(event: &'a RecordValue) -> Option<&'a str> {
    event.find_scalar(&[TimeUs, Time])
}

/// Parses a Jetstream `event`. `now` is the default time of a removal.
pub(super) fn parse_event<'a>(event: &'a RecordValue, now: Timestamp) -> PostParseResult<'a> {
    let sequence = get_relay_time(event).and_then(parse_timestamp).unwrap_or(now).as_microsecond();
    let commit = if event.has_field(Operation) { event } else { event.get_field(Commit) };
    if !commit.is_object() {
        return Err(Box::new(
            read_account_event(event, sequence).map_or(STREAM_NOTICE, check_notice),
        ));
    }
    let Some(collection @ (POST_COLLECTION | REPOST_COLLECTION)) =
        commit.get_field(Collection).as_scalar()
    else {
        return Err(Box::new(model::RecordContent::Skipped("not_a_post")));
    };
    let (Some(did), Some(rkey)) =
        (event.get_field(Did).as_scalar(), commit.get_field(Rkey).as_scalar())
    else {
        let rejection =
            RecordRejection::new("invalid_event", "the commit has no `did` or no `rkey`");
        return Err(Box::new(rejection.into()));
    };
    let uri = format!("at://{did}/{collection}/{rkey}");
    let edit = match commit.get_field(Operation).as_scalar() {
        Some("delete") => return Err(Box::new(check_notice(Notice::retract_post(uri, sequence)))),
        Some("update") => sequence,
        _ => 0,
    };
    let author = RawAuthor { name: None, id: Some(did) };
    let id = RawTweetId::Uri { uri: uri.into(), local_id: None, edit };
    let parse_record = if collection == POST_COLLECTION { parse_post } else { read_repost };
    parse_record(commit.get_field(Record), id, author, get_relay_time(event))
}

fn read_account_event(event: &RecordValue, sequence: i64) -> Option<Notice> {
    let account = Some(event.get_field(Account)).filter(|account| account.is_object())?;
    let restriction = |reason| Restriction { reason, sequence };
    let action = match account.get_field(Status).as_scalar() {
        _ if account.has_field(Active) => {
            NoticeAction::Lift(restriction(RestrictionReason::Inactive))
        }
        // These describe the connection to the account's host, not the account's visibility.
        Some("desynchronized" | "throttled") => return None,
        Some("deleted") => NoticeAction::Restrict(restriction(RestrictionReason::Retracted)),
        _ => NoticeAction::Restrict(restriction(RestrictionReason::Inactive)),
    };
    Some(Notice::new(NoticeSubject::Account(event.get_field(Did).as_scalar()?.to_owned()), action))
}

/// Reads an `app.bsky.feed.repost` record, which has the URI of its original and no text.
fn read_repost<'a>(
    record: &'a RecordValue,
    id: RawTweetId<'a>,
    author: RawAuthor<'a>,
    relay_time: Option<&'a str>,
) -> PostParseResult<'a> {
    let original_uri = record.get_field(Subject).get_field(Uri).as_scalar();
    let original_uri = original_uri.ok_or(Box::new(model::RecordContent::Skipped("not_a_post")))?;
    let original_author = RawAuthor { name: None, id: parse_author_did(original_uri) };
    Ok(RawTweet {
        original: Some(RawOriginal {
            key: Some(original_uri),
            author: original_author,
            text: None,
        }),
        ..read_record_header(record, id, author, relay_time)
    })
}

/// Returns a `RawTweet` with the fields that posts and reposts share.
fn read_record_header<'a>(
    record: &'a RecordValue,
    id: RawTweetId<'a>,
    author: RawAuthor<'a>,
    relay_time: Option<&'a str>,
) -> RawTweet<'a> {
    RawTweet {
        id,
        relayed_at_us: relay_time.and_then(parse_timestamp).map_or(0, Timestamp::as_microsecond),
        time: select_post_time(record.get_field(CreatedAt).as_scalar(), relay_time).map(Into::into),
        author,
        ..RawTweet::default()
    }
}

fn parse_author_did(uri: &str) -> Option<&str> {
    uri.strip_prefix("at://")?.split('/').next()
}

/// Returns `true` if `record` is a post view, or a feed item that contains one.
pub(super) fn is_view(record: &RecordValue) -> bool {
    let is_post = |view: &RecordValue| view.get_field(Record).is_object() && view.has_field(Uri);
    is_post(record) || is_post(record.get_field(Post))
}

pub(super) fn parse_view<'a>(item: &'a RecordValue) -> PostParseResult<'a> {
    let view = if item.has_field(Record) { item } else { item.get_field(Post) };
    let uri = view.get_field(Uri).as_scalar();
    let mut raw_tweet = parse_post(
        view.get_field(Record),
        classify_uri(uri),
        parse_profile(view.get_field(User)),
        view.get_field(IndexedAt).as_scalar(),
    )?;
    let reason = item.get_field(Reason);
    raw_tweet.skip_reason = [view, reason].into_iter().find_map(visibility::find_skip_reason);
    if !reason.get_field(Type).as_scalar().is_some_and(|name| name.ends_with("#reasonRepost")) {
        return Ok(raw_tweet);
    }
    Ok(RawTweet {
        id: classify_uri(reason.get_field(Uri).as_scalar()),
        time: reason.get_field(IndexedAt).as_scalar().map(Into::into),
        author: parse_profile(reason.get_field(User)),
        original: Some(RawOriginal {
            key: uri,
            author: raw_tweet.author,
            text: Some(raw_tweet.text),
        }),
        text: "".into(),
        ..raw_tweet
    })
}

fn classify_uri(uri: Option<&str>) -> RawTweetId<'_> {
    match uri {
        Some(uri) if uri.starts_with("at://") => {
            RawTweetId::Uri { uri: uri.into(), local_id: None, edit: 0 }
        }
        Some(other) => RawTweetId::Unverified(other),
        None => RawTweetId::None,
    }
}

fn parse_profile<'a>(profile: &'a RecordValue) -> RawAuthor<'a> {
    // All accounts whose handle fails verification share the handle `handle.invalid`.
    let name =
        profile.get_field(ScreenName).as_scalar().filter(|&handle| handle != "handle.invalid");
    RawAuthor { name: name.map(Into::into), id: profile.get_field(Did).as_scalar() }
}

/// Parses an `app.bsky.feed.post` record that the network first received at `relay_time`.
fn parse_post<'a>(
    record: &'a RecordValue,
    id: RawTweetId<'a>,
    author: RawAuthor<'a>,
    relay_time: Option<&'a str>,
) -> PostParseResult<'a> {
    let skip = |reason| Box::new(id.skip_or_retract(reason));
    visibility::find_skip_reason(record).map_or(Ok(()), |reason| Err(skip(reason)))?;
    let text = record.get_field(Text).as_text().ok_or_else(|| skip("no_text"))?;
    let parent = record.get_field(Reply).get_field(Parent).get_field(Uri).as_scalar();
    let parent_author = parent.and_then(parse_author_did);
    let embed = record.get_field(Embed);
    let quoted = [embed.get_field(Record), embed.get_field(Record).get_field(Record)];
    let kind = if parent.is_some() && parent_author != author.id {
        TweetKind::Reply
    } else if quoted.iter().any(|embedded| {
        embedded.get_field(Uri).as_scalar().is_some_and(|uri| uri.contains(POST_COLLECTION))
    }) {
        TweetKind::Quote
    } else {
        TweetKind::Post
    };
    let labels = record.get_field(Langs).as_slice().iter();
    let english = labels.filter_map(|label| raw_tweet::is_english(label.as_scalar()?)).max();
    let features = record
        .get_field(Facets)
        .as_slice()
        .iter()
        .flat_map(|facet| facet.get_field(Features).as_slice());
    let cards = [embed.get_field(External), embed.get_field(Media).get_field(External)];
    Ok(RawTweet {
        text: text.into(),
        language: english
            .map_or(LanguageLabel::Unknown, |english| LanguageLabel::Declared { english }),
        kind,
        links: raw_tweet::collect_links(
            features.chain(cards).filter_map(|link| link.get_field(Uri).as_scalar()),
        ),
        ..read_record_header(record, id, author, relay_time)
    })
}

/// Returns `client_time` (`createdAt`, set by the author's device), or `relay_time` if
/// `client_time` is invalid or more than `MAX_FUTURE_SKEW` after it.
fn select_post_time<'a>(
    client_time: Option<&'a str>,
    relay_time: Option<&'a str>,
) -> Option<&'a str> {
    match (client_time.and_then(parse_timestamp), relay_time.and_then(parse_timestamp)) {
        (Some(created_at), Some(relayed_at))
            if created_at.duration_since(relayed_at) > MAX_FUTURE_SKEW =>
        {
            relay_time
        }
        (None, Some(_)) => relay_time,
        _ => client_time,
    }
}

/// Parses RFC 3339 or Unix microseconds.
pub(super) fn parse_timestamp(time: &str) -> Option<Timestamp> {
    match time.parse() {
        Ok(microseconds) => Timestamp::from_microsecond(microseconds).ok(),
        Err(_) => time.parse().ok(),
    }
}
