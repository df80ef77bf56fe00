//! Helpers that build inputs, parse them and inspect the results.

use std::io::{self, Cursor, Read, Write};
use std::ops::ControlFlow;

use tidings::intake::{ReadError, ReadOptions, read_tweets};
use tidings::model::{InputRecord, RecordContent, Tweet};

/// A Twitter snowflake ID whose timestamp is 2020-06-05T14:30:07Z.
pub const TWEET_ID: &str = "1268912992365719553";
pub const TIME: &str = "2020-06-05T14:30:07Z";

pub fn build_default_options() -> ReadOptions {
    ReadOptions { now: "2024-03-01T12:00:00Z".parse().unwrap(), ..ReadOptions::default() }
}

pub fn build_column_options(columns: &str) -> ReadOptions {
    ReadOptions { columns: Some(columns.parse().unwrap()), ..build_default_options() }
}

/// The records that the sink received, and the error that ended parsing, if any.
pub struct ParseOutcome {
    pub records: Vec<InputRecord<Tweet>>,
    pub error: Option<ReadError>,
}

pub fn parse_with_options(input: impl Read, options: &ReadOptions) -> ParseOutcome {
    let mut records = Vec::new();
    let result = read_tweets(input, options, &mut |record| {
        records.push(record);
        ControlFlow::Continue(())
    });
    ParseOutcome { records, error: result.err() }
}

pub fn parse_input(input: impl AsRef<[u8]>) -> ParseOutcome {
    parse_with_options(input.as_ref(), &build_default_options())
}

/// Parses `input` and returns its tweet. Panics unless there is exactly one.
#[track_caller]
pub fn parse_single_tweet(input: impl AsRef<[u8]>) -> Tweet {
    let [tweet] = parse_input(input).into_tweets().try_into().expect("exactly one tweet");
    tweet
}

impl ParseOutcome {
    /// Returns the tweets. Panics unless parsing succeeded and every record is a tweet.
    #[track_caller]
    pub fn into_tweets(self) -> Vec<Tweet> {
        assert!(self.error.is_none(), "{:?}", self.error);
        let unwrap_tweet = |record: InputRecord<Tweet>| match record.content {
            RecordContent::Item(tweet) => tweet,
            other => panic!("line {}: {other:?}", record.line),
        };
        self.records.into_iter().map(unwrap_tweet).collect()
    }

    /// Returns one string per record: a tweet's text, `-key` for a deletion, `(reason)` for a skipped
    /// record or `!code` for a rejection. Appends `error:code` if parsing failed.
    pub fn summarize_records(&self) -> Vec<String> {
        let records = self.records.iter().map(|record| match &record.content {
            RecordContent::Item(tweet) => tweet.text.clone(),
            RecordContent::Deletion(notice) => format!("-{}", notice.subject.id()),
            RecordContent::Skipped(reason) => format!("({reason})"),
            RecordContent::Rejected { code, .. } => format!("!{code}"),
        });
        records.chain(self.error.iter().map(|error| format!("error:{}", error.code()))).collect()
    }

    pub fn list_line_numbers(&self) -> Vec<u64> {
        self.records.iter().map(|record| record.line).collect()
    }

    /// Returns the error's message or, without an error, the `detail` of the first rejection.
    pub fn get_error_message(&self) -> String {
        let rejection = self.records.iter().find_map(|record| match &record.content {
            RecordContent::Rejected { detail, .. } => Some(detail.clone()),
            _ => None,
        });
        self.error.as_ref().map(ToString::to_string).or(rejection).unwrap_or_default()
    }
}

/// Builds a minimal JSON tweet. `text` is inserted without escaping.
pub fn build_tweet_json(text: &str) -> String {
    format!(r#"{{"text":"{text}","created_at":"{TIME}","user":"ferry"}}"#)
}

pub fn compress_gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn build_zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// A reader over the bytes in field 0. Field 1 is the maximum byte count of each `read` call.
pub struct ChunkedReader<'a>(pub &'a [u8], pub usize);

impl Read for ChunkedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = buffer.len().min(self.1);
        self.0.read(&mut buffer[..byte_count])
    }
}
