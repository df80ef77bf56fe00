//! Parses tweets from Twitter's APIs, archive and scrapers, and generic records with those fields.

use std::collections::BTreeSet;
use std::iter::{once, successors};

use super::key::{self, RawTweetId};
use super::page::PageIncludes;
use super::raw_tweet::{RawAuthor, RawOriginal, RawTweet};
use crate::intake::field::Field::{self, *};
use crate::intake::field::FieldSet;
use crate::intake::record_value::RecordValue;
use crate::intake::{python, time};
use crate::model::{LanguageLabel, TweetKind};

/// The fields that may contain the text, most complete first.
pub(in crate::intake) const TEXT_FIELDS: [Field; 8] =
    [ChosenText, Extended, FullText, Text, Tweet, Content, Body, Post];

/// Returns the most complete text of `record`.
pub(in crate::intake) fn extract_text<'a>(record: &'a RecordValue) -> Option<&'a str> {
    TEXT_FIELDS.iter().find_map(|&field| match record.get_field(field) {
        extended @ RecordValue::Object(_) if field == Extended => {
            extended.get_field(FullText).as_text().or(extended.get_field(Text).as_text())
        }
        // A flattened table has `NA` in these columns for tweets without extended text.
        value if matches!(field, Extended | FullText) => value.as_scalar().and(value.as_text()),
        value => value.as_text(),
    })
}

pub(super) fn extract_id<'a>(record: &'a RecordValue) -> Option<&'a str> {
    record.find_scalar(&[ChosenId, IdStr, TweetId, Field::Id, RowId]).map(key::strip_id_affixes)
}

/// The fields that reference other tweets or web pages.
const RELATION_FIELDS: FieldSet = FieldSet::from_fields(&[
    Retweeted,
    RetweetedId,
    RetweetedName,
    RetweetedText,
    References,
    ReplyToId,
    ReplyToUser,
    ReplyToUserId,
    Quoted,
    IsQuote,
    Entities,
    Urls,
    Extended,
]);

const EDIT_FIELDS: FieldSet = FieldSet::from_fields(&[EditHistory, EditInfo]);
/// Maximum number of version ids read from an edit history. Twitter allows five edits.
const MAX_VERSIONS: usize = 32;

pub(super) fn parse_tweet<'a>(
    record: &'a RecordValue,
    text: &'a str,
    includes: &PageIncludes<'a>,
) -> RawTweet<'a> {
    let english = record.get_field(Lang).as_scalar().and_then(super::raw_tweet::is_english);
    let mut raw_tweet = RawTweet {
        id: resolve_tweet_id(record, includes),
        time: time::extract_time_text(record),
        zone: record.get_field(Zone).as_scalar(),
        defaults_to_now: record.has_field(Now),
        author: extract_author(record, includes),
        text: python::parse_bytes_literal(text).map_or(text.into(), Into::into),
        language: english
            .map_or(LanguageLabel::Unknown, |english| LanguageLabel::Detected { english }),
        ..RawTweet::default()
    };
    let (mut is_reply, mut original) = (None, None);
    if record.has_any_field(RELATION_FIELDS) {
        original = find_original(record, includes);
        raw_tweet.original = parse_original(record, &raw_tweet.text, original, includes);
        raw_tweet.links = extract_links(
            original.filter(|candidate| extract_text(candidate).is_some()).unwrap_or(record),
        );
        is_reply = is_reply_to_other_account(record, &raw_tweet, includes);
        if is_quote(record) {
            raw_tweet.kind = TweetKind::Quote;
        }
    }
    if is_reply.or_else(|| starts_with_other_mention(&raw_tweet)) == Some(true) {
        raw_tweet.kind = TweetKind::Reply;
    }
    raw_tweet.edit_history = extract_edit_history(original.unwrap_or(record));
    raw_tweet
}

/// The objects that decide whether `record` is public: the tweet, the original of a retweet, and
/// the entries of their authors in `includes`.
pub(super) fn list_visibility_objects<'a>(
    record: &'a RecordValue,
    includes: &PageIncludes<'a>,
) -> impl Iterator<Item = &'a RecordValue<'a>> {
    let posts = once(record).chain(find_original(record, includes));
    posts.flat_map(|post| once(post).chain(includes.get_author(post)))
}

fn resolve_tweet_id<'a>(record: &'a RecordValue, includes: &PageIncludes) -> RawTweetId<'a> {
    let sent_id = extract_id(record);
    let first_version = extract_first_version_id(record);
    // Spreadsheets do not round URLs. The permalink is this tweet's unless `sent_id` conflicts.
    let permalink_id = record.get_field(Url).as_scalar().and_then(key::parse_permalink_id);
    if let Some(id) =
        permalink_id.filter(|id| sent_id.is_none_or(|sent_id| key::is_compatible_id(sent_id, id)))
    {
        return RawTweetId::Twitter { id, first_version };
    }
    let Some(sent_id) = sent_id else { return RawTweetId::None };
    let is_twitter_format = first_version.is_some()
        || includes.is_present()
        || record.has_field(References)
        || (record.has_field(IdStr) && !record.has_field(ChosenId))
        || record
            .get_field(Type)
            .as_scalar()
            .is_some_and(|name| name.starts_with("snscrape.modules.twitter"));
    if is_twitter_format && key::is_exact_integer(sent_id) {
        RawTweetId::Twitter { id: sent_id, first_version }
    } else {
        RawTweetId::Unverified(sent_id)
    }
}

fn extract_first_version_id<'a>(record: &'a RecordValue) -> Option<&'a str> {
    let edit_info = record.get_field(EditInfo);
    let first_listed_id =
        record.get_field(EditHistory).as_slice().first().and_then(RecordValue::as_scalar);
    let first_id = first_listed_id
        .or(edit_info.get_field(InitialId).as_scalar())
        .or(edit_info.get_field(Edit).get_field(InitialId).as_scalar());
    first_id.filter(|id| key::is_exact_integer(id))
}

/// Returns the ids of a tweet's versions, first version first. Empty if there is only one.
fn extract_edit_history(record: &RecordValue) -> Vec<String> {
    if !record.has_any_field(EDIT_FIELDS) {
        return Vec::new();
    }
    // The account archive nests the list two or three levels deep.
    let nested =
        successors(Some(record.get_field(EditInfo)), |container| Some(container.get_field(Edit)));
    let containers = once(record).chain(nested.take_while(|container| container.is_object()));
    let listed_ids = containers
        .flat_map(|container| container.get_field(EditHistory).as_slice())
        .filter_map(RecordValue::as_scalar);
    let first_id = extract_first_version_id(record);
    let mut ids = first_id
        .into_iter()
        .chain(listed_ids.take(MAX_VERSIONS))
        .chain(first_id.and(extract_id(record)));
    let Some(first_id) = ids.next() else { return Vec::new() };
    let mut later_ids = ids.filter(|&id| id != first_id && key::is_exact_integer(id)).peekable();
    if later_ids.peek().is_none() || !key::is_exact_integer(first_id) {
        return Vec::new();
    }
    once(first_id).chain(BTreeSet::from_iter(later_ids)).map(str::to_owned).collect()
}

fn extract_author<'a>(record: &'a RecordValue, includes: &PageIncludes<'a>) -> RawAuthor<'a> {
    if record.has_field(ChosenUser) {
        return parse_user(record.get_field(ChosenUser));
    }
    let id = record.get_field(UserId).as_scalar().map(key::strip_id_affixes);
    let user = match record.get_field(if record.has_field(User) { User } else { Account }) {
        RecordValue::Missing => {
            id.and_then(|id| includes.get_user(id)).map(parse_user).unwrap_or_default()
        }
        user => parse_user(user),
    };
    let name = record.find_scalar(&[ScreenName, Username]);
    let id = id.filter(|id| !key::is_rounded(id)).or(user.id);
    let name = name.map(Into::into).or(user.name);
    let name = name
        .or_else(|| record.get_field(Name).as_scalar().filter(|_| id.is_none()).map(Into::into));
    RawAuthor { name, id }
}

/// Parses `user` as a user object, a handle or a numeric id.
fn parse_user<'a>(user: &'a RecordValue) -> RawAuthor<'a> {
    match user.as_scalar().map(key::strip_id_affixes) {
        Some(id) if key::is_rounded(id) => RawAuthor::default(),
        Some(id) if key::is_exact_integer(id) => RawAuthor { name: None, id: Some(id) },
        Some(name) => RawAuthor { name: Some(name.into()), id: None },
        None => {
            let id = user.find_scalar(&[IdStr, Field::Id, UserId, Did]);
            let display_name = user.get_field(Name).as_scalar().filter(|_| id.is_none());
            RawAuthor {
                name: user.find_scalar(&[ScreenName, Username]).or(display_name).map(Into::into),
                id,
            }
        }
    }
}

/// Finds the `referenced_tweets` entry of `reference_type`, or its full tweet in `includes`.
fn find_referenced_tweet<'a>(
    record: &'a RecordValue,
    reference_type: &str,
    includes: &PageIncludes<'a>,
) -> Option<&'a RecordValue<'a>> {
    let references = record.get_field(References).as_slice();
    let reference =
        references.iter().find(|item| item.get_field(Type).as_scalar() == Some(reference_type))?;
    Some(extract_id(reference).and_then(|id| includes.get_tweet(id)).unwrap_or(reference))
}

fn find_original<'a>(
    record: &'a RecordValue,
    includes: &PageIncludes<'a>,
) -> Option<&'a RecordValue<'a>> {
    let nested = Some(record.get_field(Retweeted)).filter(|original| original.is_object());
    nested.or_else(|| find_referenced_tweet(record, "retweeted", includes))
}

fn parse_original<'a>(
    record: &'a RecordValue,
    text: &str,
    original: Option<&'a RecordValue>,
    includes: &PageIncludes<'a>,
) -> Option<RawOriginal<'a>> {
    let (id, author, full_text) = match original {
        Some(original) => {
            let id = extract_first_version_id(original).or(extract_id(original));
            (id, extract_author(original, includes), extract_text(original))
        }
        None => {
            let id = record.get_field(RetweetedId).as_scalar().map(key::strip_id_affixes);
            let name = record.get_field(RetweetedName).as_scalar().map(Into::into);
            let full_text = record.get_field(RetweetedText).as_scalar();
            // Some tools set `retweeted_status_id` to 0 or -1 for tweets that are not retweets.
            if id.is_none_or(|id| id.len() < 3) && name.is_none() && !text.starts_with("RT @") {
                return None;
            }
            let user_id = record.get_field(RetweetedUserId).as_scalar().map(key::strip_id_affixes);
            (id, RawAuthor { name, id: user_id.filter(|id| key::is_exact_integer(id)) }, full_text)
        }
    };
    let key = id.filter(|id| key::is_exact_integer(id));
    Some(RawOriginal { key, author, text: full_text.map(Into::into) })
}

/// Returns whether the reply fields address another account, or `None` if there are none.
fn is_reply_to_other_account(
    record: &RecordValue,
    raw_tweet: &RawTweet,
    includes: &PageIncludes,
) -> Option<bool> {
    let parent = find_referenced_tweet(record, "replied_to", includes);
    let is_id = |id: &&str| !matches!(*id, "0" | "-1");
    let mut recipient = parse_user(record.get_field(ReplyToUser));
    let user_id =
        record.get_field(ReplyToUserId).as_scalar().filter(is_id).map(key::strip_id_affixes);
    recipient.id =
        user_id.or(recipient.id).or(parent.and_then(|tweet| tweet.get_field(UserId).as_scalar()));
    let has_parent =
        parent.is_some() || record.get_field(ReplyToId).as_scalar().filter(is_id).is_some();
    match recipient.is_same_as(&raw_tweet.author) {
        Some(is_same) => Some(!is_same),
        // An archive has no author field, and only its replies to others start with a mention.
        None if has_parent || recipient.is_known() => {
            starts_with_other_mention(raw_tweet).or(Some(raw_tweet.author.is_known()))
        }
        None => None,
    }
}

/// Returns whether the leading mention is of another account, or `None` if there is none.
fn starts_with_other_mention(raw_tweet: &RawTweet) -> Option<bool> {
    let handle =
        super::raw_tweet::parse_leading_handle(raw_tweet.text.trim_start().strip_prefix('@')?);
    (!handle.is_empty()).then(|| !raw_tweet.author.has_handle(handle))
}

fn is_quote(record: &RecordValue) -> bool {
    let flag = record.get_field(IsQuote).as_scalar().unwrap_or_default();
    let quoted = record.get_field(Quoted);
    let mut references = record.get_field(References).as_slice().iter();
    flag.eq_ignore_ascii_case("true")
        || flag == "1"
        || quoted.is_object()
        || quoted.as_scalar().is_some_and(|id| id.len() > 5)
        || references.any(|item| item.get_field(Type).as_scalar() == Some("quoted"))
}

fn extract_links(record: &RecordValue) -> Vec<String> {
    let containers =
        [record.get_field(Extended).get_field(Entities), record.get_field(Entities), record];
    let items = containers
        .map(|container| container.get_field(Urls).as_slice())
        .into_iter()
        .find(|urls| !urls.is_empty());
    let Some(items) = items else { return Vec::new() };
    let extract_url =
        |item| RecordValue::as_scalar(item).or(item.find_scalar(&[UnwoundUrl, ExpandedUrl, Url]));
    super::raw_tweet::collect_links(items.iter().filter_map(extract_url))
}
