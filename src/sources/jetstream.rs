//! Subscribes to Bluesky's Jetstream, a WebSocket of all public posts, reposts and account events.

mod cursor;
mod protocol;

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::StreamExt;
use jiff::Timestamp;
use reqwest_websocket::Message;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use self::cursor::JetstreamCursor;
use self::protocol::{CursorTooOld, JetstreamFrame};
use super::{SourceSink, url_redaction};
use crate::config::JetstreamSource;
use crate::ingest::Checkpoint;
use crate::intake::{self, ReadOptions};
use crate::model::{InputRecord, Notice, RecordContent, Tweet};
use crate::text::PhraseMatcher;

const MAX_BATCH_RECORDS: usize = 5_000;
const MAX_BATCH_BYTES: usize = 32 << 20;
/// Servers behind one address see an event at slightly different times, so a connection that
/// resumes by time starts at this offset before the cursor. The replayed posts are duplicates.
const REWIND_MICROSECONDS: i64 = 2_000_000;
/// The lag from which a connection that drops without a reason is logged as a slow consumer.
const SLOW_CONSUMER_LAG_SECONDS: f64 = 60.0;

/// The batching, timeout and reconnection intervals of a subscription.
#[derive(Clone, Copy, Debug)]
pub struct JetstreamTiming {
    /// The maximum time that an event is buffered before its batch is stored.
    pub max_batch_delay: Duration,
    /// The timeout of the handshake, and of the wait for the next event.
    pub idle_timeout: Duration,
    /// The initial reconnection delay. It doubles while connections do not advance the cursor.
    pub min_retry_delay: Duration,
    pub max_retry_delay: Duration,
}

impl Default for JetstreamTiming {
    fn default() -> Self {
        Self {
            max_batch_delay: Duration::from_secs(1),
            idle_timeout: Duration::from_secs(30),
            min_retry_delay: Duration::from_millis(500),
            max_retry_delay: Duration::from_secs(60),
        }
    }
}

/// Stores posts and deletions in `sink` until `cancel` is cancelled.
pub async fn run_jetstream(
    source: JetstreamSource,
    sink: &impl SourceSink,
    cancel: CancellationToken,
) {
    run_jetstream_with_timing(source, JetstreamTiming::default(), sink, cancel).await;
}

/// Like [`run_jetstream`], with custom `timing`.
pub async fn run_jetstream_with_timing(
    source: JetstreamSource,
    timing: JetstreamTiming,
    sink: &impl SourceSink,
    cancel: CancellationToken,
) {
    let mut consumer = JetstreamConsumer {
        name: url_redaction::build_source_name("jetstream", &source.stream, &source.url),
        keywords: PhraseMatcher::new(&source.keywords),
        source,
        timing,
        sink,
        cancel,
        stored_cursor: None,
        first_cursor: None,
        may_rewind: true,
        is_seq_invalid: false,
    };
    let mut retry_delay = timing.min_retry_delay;
    loop {
        let previous_cursor = consumer.stored_cursor;
        let Err(error) = consumer.consume_connection().await else { return };
        if consumer.stored_cursor != previous_cursor {
            retry_delay = timing.min_retry_delay;
        }
        consumer.report_lag();
        tracing::warn!(source = consumer.name, pause = ?retry_delay, "reconnecting: {error:#}");
        let jittered_delay = retry_delay.mul_f64(0.5 + fastrand::f64() / 2.0);
        if consumer.cancel.run_until_cancelled(sleep(jittered_delay)).await.is_none() {
            return;
        }
        retry_delay = (retry_delay * 2).min(timing.max_retry_delay);
    }
}

struct JetstreamConsumer<'a, D> {
    source: JetstreamSource,
    name: String,
    keywords: PhraseMatcher,
    timing: JetstreamTiming,
    sink: &'a D,
    cancel: CancellationToken,
    /// The position of the last stored event.
    stored_cursor: Option<JetstreamCursor>,
    /// The position of the first event ever read, to resume from if no batch has been stored yet.
    first_cursor: Option<JetstreamCursor>,
    /// `false` while connections end before they pass the events that a rewind replays.
    may_rewind: bool,
    /// The server cannot resume from the saved `seq`, so the next connection resumes by time.
    is_seq_invalid: bool,
}

/// The events that are not yet stored.
#[derive(Default)]
struct PendingEventBatch {
    records: Vec<InputRecord<Tweet>>,
    byte_count: usize,
    cursor: Option<JetstreamCursor>,
    flush_deadline: Option<Instant>,
}

impl<D: SourceSink> JetstreamConsumer<'_, D> {
    /// Reads one connection, until it fails or the source is cancelled.
    async fn consume_connection(&mut self) -> anyhow::Result<()> {
        let state = self.sink.load_state(&self.name).await.context("cannot read the cursor")?;
        self.stored_cursor = state.as_deref().and_then(JetstreamCursor::parse);
        let mut resume_cursor = self.stored_cursor.or(self.first_cursor);
        if let Some(cursor) = resume_cursor.as_mut().filter(|_| self.is_seq_invalid) {
            cursor.seq = None;
        }
        let rewind_us = if self.may_rewind { REWIND_MICROSECONDS } else { 0 };
        let cursor_parameter =
            resume_cursor.map(|cursor| cursor.seq.unwrap_or(cursor.time_us - rewind_us));
        let connect = timeout(
            self.timing.idle_timeout,
            protocol::open_subscription(&self.source.url, cursor_parameter),
        );
        let Some(connect_result) = self.cancel.run_until_cancelled(connect).await else {
            return Ok(());
        };
        let connect_result = connect_result.context("the WebSocket handshake timed out")?;
        let mut socket = connect_result
            .inspect_err(|error| self.is_seq_invalid |= error.is::<CursorTooOld>())?;
        tracing::info!(source = self.name, cursor = cursor_parameter, "connected");

        let initial_cursor = self.stored_cursor;
        let mut batch = PendingEventBatch::default();
        let mut idle_deadline = Instant::now() + self.timing.idle_timeout;
        let mut line_number = 0;
        let result = loop {
            let receive = timeout_at(batch.flush_deadline.unwrap_or(idle_deadline), socket.next());
            let Some(received) = self.cancel.run_until_cancelled(receive).await else {
                break Ok(());
            };
            match received.map(Option::transpose) {
                Ok(Ok(Some(Message::Text(message)))) => {
                    line_number += 1;
                    if let Err(error) =
                        self.add_frame(&mut batch, line_number, &message, &mut resume_cursor)
                    {
                        break Err(error);
                    }
                    idle_deadline = Instant::now() + self.timing.idle_timeout;
                }
                Ok(Ok(Some(Message::Binary(_)))) => {
                    break Err(anyhow!(
                        "the server sent a binary frame; compression is not supported"
                    ));
                }
                Ok(Ok(Some(Message::Close { code, reason }))) => {
                    break Err(anyhow!(
                        "the server closed the connection with code {code}: {reason:?}"
                    ));
                }
                Ok(Ok(None)) => {
                    break Err(self.add_disconnect_context(anyhow!("the connection ended")));
                }
                Ok(Err(error)) => {
                    break Err(self.add_disconnect_context(protocol::redact_error(error)));
                }
                // A ping shows that the server is reachable, not that it still sends events.
                Ok(Ok(Some(Message::Ping(_) | Message::Pong(_)))) => {}
                Err(_elapsed) => {}
            }
            if batch.is_due() {
                self.store_batch(std::mem::take(&mut batch)).await?;
                idle_deadline = Instant::now() + self.timing.idle_timeout;
            } else if batch.flush_deadline.is_none() && Instant::now() >= idle_deadline {
                bail!("no event for {:?}", self.timing.idle_timeout);
            }
        };
        self.store_batch(batch).await?;
        self.may_rewind =
            line_number == 0 || self.stored_cursor != initial_cursor || self.is_seq_invalid;
        result
    }

    /// Adds an event to `batch`, or logs a notice. The first event of a connection takes
    /// `resume_cursor` and is checked against it. An error ends the connection.
    fn add_frame(
        &mut self,
        batch: &mut PendingEventBatch,
        line_number: u64,
        message: &str,
        resume_cursor: &mut Option<JetstreamCursor>,
    ) -> anyhow::Result<()> {
        let (seq, witnessed_at) = match JetstreamFrame::parse(message) {
            JetstreamFrame::Event { seq, witnessed_at } => (seq, witnessed_at),
            JetstreamFrame::Info(notice) => {
                tracing::warn!(source = self.name, "the server sent {notice}");
                return Ok(());
            }
            JetstreamFrame::Error(notice) => bail!("the server sent {notice}"),
        };
        let options = ReadOptions::default();
        let (seen_at, content) = intake::read_jetstream_event(message, &options);
        if let Some(time) = witnessed_at.or(seen_at) {
            // A cursor in the future would make the next connection skip to the present.
            let position = JetstreamCursor { time_us: time.min(options.now).as_microsecond(), seq };
            if let Some(requested) = resume_cursor.take() {
                self.check_resume(requested, position)?;
            }
            batch.cursor = Some(position.advance_from(batch.cursor.or(self.stored_cursor)));
            self.first_cursor = self.first_cursor.or(Some(position));
        }
        batch.flush_deadline.get_or_insert_with(|| Instant::now() + self.timing.max_batch_delay);
        if let Some(content) = self.filter_content(content) {
            batch.byte_count += message.len();
            batch.records.push(InputRecord { line: line_number, content });
        }
        Ok(())
    }

    /// Returns the record to store for an event, if any.
    fn filter_content(&self, content: RecordContent<Tweet>) -> Option<RecordContent<Tweet>> {
        let notice = match content {
            // A repost is stored only if its original is.
            RecordContent::Item(post)
                if post.is_bare_repost()
                    || self.keywords.is_empty()
                    || self.keywords.is_match(&post.text) =>
            {
                return Some(RecordContent::Item(post));
            }
            RecordContent::Item(post) if post.edit > 0 => Notice::retract_post(post.key, post.edit),
            RecordContent::Deletion(notice) => notice,
            RecordContent::Rejected { .. } => return Some(content),
            RecordContent::Item(_) | RecordContent::Skipped(_) => return None,
        };
        Some(RecordContent::Deletion(Notice { is_ordered: true, ..notice }))
    }

    /// Checks that a connection starts at `requested`. A `seq` is valid only on the instance that
    /// assigned it, and `/subscribe` moves an unknown or expired cursor without a notice.
    fn check_resume(
        &mut self,
        requested: JetstreamCursor,
        first_event: JetstreamCursor,
    ) -> anyhow::Result<()> {
        if requested.seq.is_some() {
            self.is_seq_invalid = !requested.is_resumed_by(first_event);
            ensure!(
                !self.is_seq_invalid,
                "the server did not resume at the saved `seq`; resuming by time"
            );
        } else if requested.has_gap_before(first_event) {
            let from = Timestamp::from_microsecond(requested.time_us)?;
            let to = Timestamp::from_microsecond(first_event.time_us)?;
            tracing::error!(
                source = self.name, %from, %to,
                "OutdatedCursor: the server resumed after the saved cursor; events between `from` and `to` are lost"
            );
        }
        Ok(())
    }

    /// `/subscribe` drops a slow consumer without an error frame, so the lag is the only evidence.
    fn add_disconnect_context(&self, error: anyhow::Error) -> anyhow::Error {
        match self.compute_lag_seconds() {
            Some(lag_seconds) if lag_seconds >= SLOW_CONSUMER_LAG_SECONDS => error.context(
                format!("dropped with a lag of {lag_seconds:.0} s, possibly as ConsumerTooSlow"),
            ),
            _ => error,
        }
    }

    async fn store_batch(&mut self, batch: PendingEventBatch) -> anyhow::Result<()> {
        let cursor = batch.cursor.or(self.stored_cursor);
        if cursor != self.stored_cursor || !batch.records.is_empty() {
            let state = cursor.map(|cursor| cursor.to_string()).unwrap_or_default();
            let checkpoint = Checkpoint { source: self.name.clone(), state };
            let store_future =
                self.sink.store_tweets(&self.source.stream, batch.records, checkpoint);
            store_future.await.context("cannot store a batch")?;
            self.stored_cursor = cursor;
        }
        self.is_seq_invalid &= batch.cursor.is_none();
        self.report_lag();
        Ok(())
    }

    fn compute_lag_seconds(&self) -> Option<f64> {
        Some((Timestamp::now().as_microsecond() - self.stored_cursor?.time_us).max(0) as f64 / 1e6)
    }

    fn report_lag(&self) {
        if let Some(lag_seconds) = self.compute_lag_seconds() {
            self.sink.report_lag(&self.name, lag_seconds);
        }
    }
}

impl PendingEventBatch {
    fn is_due(&self) -> bool {
        self.records.len() >= MAX_BATCH_RECORDS
            || self.byte_count >= MAX_BATCH_BYTES
            || self.flush_deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
