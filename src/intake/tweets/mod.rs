//! Converts records to tweets and notices.

mod bluesky;
mod key;
mod mastodon;
mod notices;
mod page;
mod raw_tweet;
mod twitter;
mod visibility;

use jiff::Timestamp;

use self::key::DuplicateCounter;
pub use self::key::derive_key;
pub(super) use self::key::{decode_id_time, is_rounded};
use self::page::PageIncludes;
use self::raw_tweet::RawTweet;
pub(super) use self::twitter::{TEXT_FIELDS, extract_text};
use super::ReadOptions;
use super::field::Field;
use super::format_detection::{ReadResult, RecordType};
use super::json;
use super::record_value::RecordValue;
use super::time::TimeResolver;
use super::upload::RecordInterpreter;
use crate::model::{Notice, RecordContent, Tweet};

const STREAM_NOTICE: RecordContent<Tweet> = RecordContent::Skipped("stream_notice");

#[derive(Default)]
pub(super) struct TweetInterpreter {
    ordinals: DuplicateCounter,
}

/// The result of parsing a record: a tweet to validate, or a final notice, skip or rejection.
type PostParseResult<'a> = Result<RawTweet<'a>, Box<RecordContent<Tweet>>>;

impl RecordInterpreter for TweetInterpreter {
    type Item = Tweet;
    const RECORD_TYPE: RecordType = RecordType::Tweets;

    fn interpret_record(
        &mut self,
        record: &RecordValue<'_>,
        time_resolver: &TimeResolver<'_>,
        emit: &mut dyn FnMut(RecordContent<Tweet>) -> ReadResult,
    ) -> ReadResult {
        if let Some(status) = mastodon::extract_streamed_status(record) {
            return emit(match json::parse_embedded(status, &mut String::new()) {
                Ok(status) => self.convert_record(&status, &PageIncludes::default(), time_resolver),
                Err(rejection) => rejection.into(),
            });
        }
        if !record.has_field(Field::Data) || extract_text(record).is_some() {
            return emit(self.convert_record(record, &PageIncludes::default(), time_resolver));
        }
        let includes = PageIncludes::from_page(record);
        let mut posts = record.get_field(Field::Data).as_slice().iter();
        posts.try_for_each(|post| emit(self.convert_record(post, &includes, time_resolver)))
    }
}

impl TweetInterpreter {
    fn convert_record(
        &mut self,
        record: &RecordValue,
        includes: &PageIncludes,
        time_resolver: &TimeResolver,
    ) -> RecordContent<Tweet> {
        match parse_post_record(record, includes, time_resolver.options.now) {
            Ok(raw_tweet) => {
                let skip_reason = raw_tweet.skip_reason;
                match (raw_tweet.into_tweet(time_resolver, &mut self.ordinals), skip_reason) {
                    (Ok(tweet), None) => RecordContent::Item(tweet),
                    (Ok(tweet), Some(reason)) => {
                        RecordContent::Deletion(Notice::hide_post(tweet, reason))
                    }
                    (Err(rejection), None) => rejection.into(),
                    (Err(_), Some(reason)) => RecordContent::Skipped(reason),
                }
            }
            Err(content) => *content,
        }
    }
}

/// Parses one Jetstream `message`. Returns the time Jetstream received the event, and its content.
pub fn read_jetstream_event(
    message: &str,
    options: &ReadOptions,
) -> (Option<Timestamp>, RecordContent<Tweet>) {
    let mut repaired = String::new();
    let record = match json::parse_embedded(message, &mut repaired) {
        Ok(record) => record,
        Err(rejection) => return (None, rejection.into()),
    };
    let Some(event) = bluesky::find_event(&record) else { return (None, STREAM_NOTICE) };
    let time_resolver = TimeResolver::new(options, None);
    let content = TweetInterpreter::default().convert_record(
        &record,
        &PageIncludes::default(),
        &time_resolver,
    );
    (bluesky::get_relay_time(event).and_then(bluesky::parse_timestamp), content)
}

/// Detects the platform from the structure of `record`, and calls that platform's parser.
fn parse_post_record<'a>(
    record: &'a RecordValue,
    includes: &PageIncludes<'a>,
    now: Timestamp,
) -> PostParseResult<'a> {
    // The account archive, among others, wraps each tweet.
    let wrapped = record.get_field(Field::Tweet);
    let record =
        if wrapped.is_object() && extract_text(record).is_none() { wrapped } else { record };
    if let Some(event) = bluesky::find_event(record) {
        bluesky::parse_event(event, now)
    } else if bluesky::is_view(record) {
        bluesky::parse_view(record)
    } else if mastodon::is_status(record) {
        mastodon::parse_status(record)
    } else if let Some(text) = extract_text(record) {
        let mut objects = twitter::list_visibility_objects(record, includes);
        let skip_reason = objects.find_map(visibility::find_skip_reason);
        Ok(RawTweet { skip_reason, ..twitter::parse_tweet(record, text, includes) })
    } else {
        Err(Box::new(notices::read_notice(record, now)))
    }
}
