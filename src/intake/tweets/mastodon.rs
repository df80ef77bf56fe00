//! Mastodon statuses, from its REST and streaming APIs.

use jiff::Timestamp;

use super::PostParseResult;
use super::key::RawTweetId;
use super::raw_tweet::{self, RawAuthor, RawOriginal, RawTweet};
use crate::intake::field::Field::{self, *};
use crate::intake::html;
use crate::intake::record_value::RecordValue;
use crate::model::{LanguageLabel, TweetKind};

pub(super) fn is_status(record: &RecordValue) -> bool {
    record.get_field(Account).is_object() && (record.has_field(Uri) || record.has_field(Content))
}

/// Returns the status JSON that a streaming `event` embeds as a string.
pub(super) fn extract_streamed_status<'a>(event: &'a RecordValue) -> Option<&'a str> {
    let has_status = matches!(event.get_field(Event).as_scalar()?, "update" | "status.update");
    event.get_field(Payload).as_text().filter(|_| has_status)
}

pub(super) fn parse_status<'a>(status: &'a RecordValue) -> PostParseResult<'a> {
    let boosted = Some(status.get_field(Retweeted)).filter(|boosted| boosted.is_object());
    let displayed_status = boosted.unwrap_or(status);
    let content = displayed_status.get_field(Content).as_text().unwrap_or_default();
    let text = match displayed_status.get_field(Spoiler).as_scalar() {
        Some(warning) => {
            format!("{warning}\n\n{}", html::extract_text(content)).trim_end().to_owned()
        }
        None => html::extract_text(content),
    };
    if text.is_empty() {
        return Err(Box::new(parse_status_id(status).skip_or_retract("no_text")));
    }
    let english = displayed_status.get_field(Lang).as_scalar().and_then(raw_tweet::is_english);
    Ok(RawTweet {
        id: parse_status_id(status),
        time: status.get_field(CreatedAt).as_scalar().map(Into::into),
        author: parse_account(status.get_field(Account)),
        original: boosted.map(|boosted| RawOriginal {
            key: boosted.get_field(Uri).as_scalar(),
            author: parse_account(boosted.get_field(Account)),
            text: None,
        }),
        text: text.into(),
        language: english
            .map_or(LanguageLabel::Unknown, |english| LanguageLabel::Declared { english }),
        kind: classify_status(status),
        links: raw_tweet::collect_links(html::extract_links(content)),
        skip_reason: [status, displayed_status]
            .into_iter()
            .find_map(super::visibility::find_skip_reason),
        ..RawTweet::default()
    })
}

fn parse_status_id<'a>(status: &'a RecordValue) -> RawTweetId<'a> {
    let local_id = status.get_field(Field::Id).as_scalar();
    let edited_at =
        status.get_field(EditedAt).as_scalar().and_then(|time| time.parse::<Timestamp>().ok());
    let edit = edited_at.map_or(0, Timestamp::as_millisecond);
    match status.find_scalar(&[Uri, Url]) {
        Some(uri) => RawTweetId::Uri { uri: uri.into(), local_id, edit },
        None => local_id.map_or(RawTweetId::None, RawTweetId::Unverified),
    }
}

/// Returns an author that is identical on every server. The home server omits the domain from the
/// handle, and numeric account ids are server-local, so the URL is the id.
fn parse_account<'a>(account: &'a RecordValue) -> RawAuthor<'a> {
    let account_url = account.find_scalar(&[Url, Uri]);
    let host = account_url.and_then(|account_url| account_url.split('/').nth(2));
    let name = account.find_scalar(&[ScreenName, Username]).map(|name| match host {
        Some(host) if !name.contains('@') => format!("{name}@{host}").into(),
        _ => name.into(),
    });
    RawAuthor { name, id: account_url }
}

fn classify_status(status: &RecordValue) -> TweetKind {
    let author_id = super::twitter::extract_id(status.get_field(Account));
    if status.has_field(ReplyToId) && status.get_field(ReplyToUserId).as_scalar() != author_id {
        TweetKind::Reply
    } else if status.has_field(Quoted) {
        TweetKind::Quote
    } else {
        TweetKind::Post
    }
}
