//! Reads, analyzes and commits one upload as three concurrent pipeline stages.

use std::{
    io::{Cursor, Read},
    ops::ControlFlow,
};

use bytes::Bytes;

use super::{
    Checkpoint, Ingest,
    analyze::{AMBIGUOUS_ID, Parallelism, TweetBatch, prepare_batch},
    chunks::ChunkReader,
};
use crate::{
    intake::{self, ReadError, ReadErrorKind, ReadOptions},
    model::{
        Article, DateRange, Error, ErrorKind, IngestReport, InputRecord, NoticeAction,
        RecordContent, Result, Tweet,
    },
};

/// A single text up to this size is analyzed inline, which is cheaper than using another thread.
const MAX_INLINE_TEXT_BYTES: usize = 1024;

/// A request to ingest `input` into `stream`.
pub struct UploadRequest {
    pub stream: String,
    pub payload: PayloadKind,
    pub input: UploadInput,
    /// The time zones in these options are overwritten with the stream's.
    pub options: ReadOptions,
    /// If `false`, deletion notices are rejected.
    pub allows_deletions: bool,
}

/// The source of an upload's bytes.
pub enum UploadInput {
    /// A few uncompressed records, which are cheaper to parse inline than on another thread.
    Inline(Bytes),
    Reader(Box<dyn Read + Send>),
}

impl UploadInput {
    fn into_reader(self) -> Box<dyn Read + Send> {
        match self {
            Self::Inline(bytes) => Box::new(Cursor::new(bytes)),
            Self::Reader(reader) => reader,
        }
    }
}

/// The type of the records in an upload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PayloadKind {
    Tweets,
    Articles,
}

/// The result of a committed upload or batch.
#[derive(Clone, Debug, Default)]
pub struct IngestResult {
    pub report: IngestReport,
    /// The stream's revision after the last commit.
    pub revision: i64,
}

impl IngestResult {
    fn merge_result(&mut self, other: Self) {
        self.report.merge_report(other.report);
        self.revision = self.revision.max(other.revision);
    }
}

impl Ingest {
    /// Stores `upload`. On failure, the error's `progress` reports the records processed before it.
    pub async fn store_upload(&self, upload: UploadRequest) -> Result<IngestResult> {
        let UploadRequest { stream, payload, input, mut options, allows_deletions } = upload;
        self.timezone_cache.load_timezones(&self.context.store, &stream, &mut options).await?;
        let mut result = IngestResult::default();
        let outcome = match (payload, input) {
            (PayloadKind::Tweets, UploadInput::Inline(bytes)) => {
                self.upload_inline_tweets(&stream, &bytes, options, allows_deletions, &mut result)
                    .await
            }
            (PayloadKind::Tweets, UploadInput::Reader(input)) => {
                self.upload_tweets(&stream, input, options, allows_deletions, &mut result).await
            }
            (PayloadKind::Articles, input) => {
                self.upload_articles(&stream, input.into_reader(), options, &mut result).await
            }
        };
        match outcome.and_then(|()| require_valid_record(&result.report)) {
            Ok(()) => Ok(result),
            Err(error) if result.report.count_records() == 0 => Err(error),
            Err(error) => Err(Error { progress: Some(Box::new(result.report)), ..error }),
        }
    }

    /// Stores a live source's batch of tweets together with its state.
    pub async fn store_tweets(
        &self,
        stream_name: &str,
        records: Vec<InputRecord<Tweet>>,
        checkpoint: Option<Checkpoint>,
    ) -> Result<IngestResult> {
        let batch = self.analyze_records(records, Parallelism::AllCores).await?;
        self.writer.submit_batch(stream_name, TweetBatch { checkpoint, ..batch }).await
    }

    async fn analyze_records(
        &self,
        records: Vec<InputRecord<Tweet>>,
        parallelism: Parallelism,
    ) -> Result<TweetBatch> {
        if let [InputRecord { content: RecordContent::Item(tweet), .. }] = &records[..]
            && tweet.text.len() <= MAX_INLINE_TEXT_BYTES
        {
            return Ok(prepare_batch(&self.context, records, parallelism));
        }
        let context = self.context.clone();
        Ok(tokio::task::spawn_blocking(move || prepare_batch(&context, records, parallelism))
            .await?)
    }

    async fn upload_inline_tweets(
        &self,
        stream: &str,
        bytes: &[u8],
        options: ReadOptions,
        allows_deletions: bool,
        result: &mut IngestResult,
    ) -> Result<()> {
        let mut records = Vec::new();
        let reader_result = intake::read_tweets(bytes, &options, &mut |record| {
            records.push(authorize_record(record, allows_deletions));
            ControlFlow::Continue(())
        });
        if !records.is_empty() {
            result.merge_result(self.store_tweets(stream, records, None).await?);
        }
        Ok(reader_result?)
    }

    async fn upload_tweets(
        &self,
        stream: &str,
        input: Box<dyn Read + Send>,
        options: ReadOptions,
        allows_deletions: bool,
        result: &mut IngestResult,
    ) -> Result<()> {
        let get_size_bytes =
            |tweet: &Tweet| tweet.text.len() + tweet.links.iter().map(String::len).sum::<usize>();
        let mut chunks = ChunkReader::spawn_reader(
            move |sink| {
                intake::read_tweets(input, &options, &mut |record| {
                    sink(authorize_record(record, allows_deletions))
                })
            },
            get_size_bytes,
        );
        let (mut pending_commit, mut has_deferred_days) = (None, false);
        loop {
            let chunk = chunks.next_chunk().await;
            let is_idle = chunk.records.is_empty() && !has_deferred_days;
            let parallelism = if pending_commit.is_some() {
                Parallelism::ReserveOneCore
            } else {
                Parallelism::AllCores
            };
            let batch = if is_idle {
                None
            } else {
                Some(self.analyze_records(chunk.records, parallelism).await)
            };
            if let Some(previous_commit) = pending_commit.take() {
                result.merge_result(previous_commit.await?);
            }
            if let Some(batch) = batch {
                let get_written_range =
                    || DateRange::from_dates(result.report.dates.iter().copied());
                let batch = TweetBatch {
                    is_bulk: chunk.is_full,
                    previous_date_range: has_deferred_days.then(get_written_range).flatten(),
                    ..batch?
                };
                pending_commit = Some(self.writer.submit_batch(stream, batch));
                has_deferred_days = chunk.is_full;
            }
            if let Some(reader_result) = chunk.reader_result {
                if let Some(last_commit) = pending_commit {
                    result.merge_result(last_commit.await?);
                }
                return reader_result;
            }
        }
    }

    async fn upload_articles(
        &self,
        stream: &str,
        input: Box<dyn Read + Send>,
        options: ReadOptions,
        result: &mut IngestResult,
    ) -> Result<()> {
        let get_size_bytes = |article: &Article| {
            article.title.len()
                + article.summary.iter().chain(&article.body).map(String::len).sum::<usize>()
        };
        let mut chunks = ChunkReader::spawn_reader(
            move |sink| intake::read_articles(input, &options, sink),
            get_size_bytes,
        );
        loop {
            let chunk = chunks.next_chunk().await;
            if !chunk.records.is_empty() {
                result.merge_result(self.store_articles(stream, chunk.records, None).await?);
            }
            if let Some(reader_result) = chunk.reader_result {
                return reader_result;
            }
        }
    }
}

/// Turns a deletion notice into a rejected record unless `allows_deletions` is set.
fn authorize_record(mut record: InputRecord<Tweet>, allows_deletions: bool) -> InputRecord<Tweet> {
    if !allows_deletions && let RecordContent::Deletion(notice) = &record.content {
        let Error { code, detail, .. } = Error::unverified_client("a deletion notice");
        record.content = match notice.action {
            NoticeAction::Hide(reason) => RecordContent::Skipped(reason),
            _ => RecordContent::Rejected { code, detail },
        };
    }
    record
}

fn require_valid_record(report: &IngestReport) -> Result<()> {
    match report.errors.first() {
        // An ambiguous notice is rejected, but counts as a valid record.
        _ if report.rejected_codes.contains_key(AMBIGUOUS_ID) => Ok(()),
        Some(first_error) if report.rejected == report.count_records() => {
            let detail =
                format!("no record is valid; line {}: {}", first_error.line, first_error.detail);
            Err(Error::new(ErrorKind::Invalid, "no_valid_records", detail))
        }
        _ => Ok(()),
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        let kind = match error.kind() {
            ReadErrorKind::TooLarge => ErrorKind::TooLarge,
            ReadErrorKind::Unsupported => ErrorKind::Unsupported,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error.code(), error.to_string())
    }
}
