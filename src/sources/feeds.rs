//! Polls a news feed with conditional requests.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use reqwest::{Client, Response, StatusCode, header};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::http::{get_header, parse_retry_after, read_body, redact_url};
use super::{SourceSink, url_redaction};
use crate::config::FeedSource;
use crate::ingest::Checkpoint;
use crate::intake::{self, ReadOptions};
use crate::model::{Article, InputRecord, RecordContent};

/// The upper bound of the exponential backoff, unless the interval is longer.
const MAX_BACKOFF: Duration = Duration::from_secs(3_600);
/// The upper bound of the delay that a `Retry-After` header can set.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(86_400);

/// The poll interval, and the time and size limits of one poll.
#[derive(Clone, Copy, Debug)]
pub struct PollLimits {
    pub interval: Duration,
    /// The timeout of the whole request, from connecting to the last byte.
    pub timeout: Duration,
    /// The maximum size of the response body, before and after decompression.
    pub max_bytes: u64,
}

/// Polls the feed and stores its articles in `sink` until `cancel` is cancelled.
pub async fn run_feed(source: FeedSource, sink: &impl SourceSink, cancel: CancellationToken) {
    let interval = Duration::from_secs(source.interval_seconds.get());
    let limits = PollLimits { interval, timeout: Duration::from_secs(30), max_bytes: 32 << 20 };
    run_feed_with_limits(source, limits, sink, cancel).await;
}

/// Like [`run_feed`], with custom `limits`.
pub async fn run_feed_with_limits(
    source: FeedSource,
    limits: PollLimits,
    sink: &impl SourceSink,
    cancel: CancellationToken,
) {
    let name = url_redaction::build_source_name("feed", &source.stream, &source.url);
    // A `Referer` would show the feed's URL, and any key in it, to the target of a redirect.
    let client = match super::create_client_builder().timeout(limits.timeout).referer(false).build()
    {
        Ok(client) => client,
        Err(error) => {
            return tracing::error!(source = name, "cannot poll: {:#}", redact_url(error));
        }
    };
    let poller = FeedPoller { source, name, limits, client, sink };
    cancel.run_until_cancelled(poller.run_poll_loop()).await;
}

/// The cache validators of the last stored response.
#[derive(Default, Serialize, Deserialize)]
struct CacheValidators {
    etag: Option<String>,
    last_modified: Option<String>,
    /// The SHA-256 of the body, to detect an unchanged feed if the server resends it.
    digest: String,
}

/// An error response with a `Retry-After` header.
#[derive(Debug, thiserror::Error)]
#[error("the server responded with {0} and a `Retry-After` of {1:?}")]
struct RetryAfterError(StatusCode, Duration);

struct FeedPoller<'a, D> {
    source: FeedSource,
    name: String,
    limits: PollLimits,
    client: Client,
    sink: &'a D,
}

impl<D: SourceSink> FeedPoller<'_, D> {
    async fn run_poll_loop(&self) {
        let interval = self.limits.interval;
        let mut last_success = Instant::now();
        let mut failure_count = 0;
        loop {
            let mut delay = interval;
            match self.poll_feed().await {
                Ok(()) => (last_success, failure_count) = (Instant::now(), 0),
                Err(error) => {
                    let retry_after = match error.downcast_ref() {
                        Some(RetryAfterError(_, retry_after)) => *retry_after,
                        None => interval,
                    };
                    let backoff = interval.saturating_mul(2u32.saturating_pow(failure_count));
                    delay = backoff
                        .min(MAX_BACKOFF)
                        .max(retry_after.min(MAX_RETRY_AFTER))
                        .max(interval);
                    failure_count += 1;
                    tracing::warn!(source = self.name, pause = ?delay, "poll failed: {error:#}");
                }
            }
            self.sink.report_lag(&self.name, last_success.elapsed().as_secs_f64());
            tokio::time::sleep(delay).await;
        }
    }

    async fn poll_feed(&self) -> anyhow::Result<()> {
        let state = self.sink.load_state(&self.name).await.context("cannot read the state")?;
        let saved_validators: CacheValidators =
            state.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let Some(mut response) = self.fetch_if_modified(&saved_validators).await? else {
            return Ok(());
        };
        let body = read_body(&mut response, self.limits.max_bytes).await?;
        let headers = response.headers();
        let validators = CacheValidators {
            etag: get_header(headers, header::ETAG).map(str::to_owned),
            last_modified: get_header(headers, header::LAST_MODIFIED).map(str::to_owned),
            digest: Sha256::digest(&body).iter().map(|byte| format!("{byte:02x}")).collect(),
        };
        let options = ReadOptions {
            charset: get_header(headers, header::CONTENT_TYPE).and_then(intake::parse_charset),
            max_bytes: self.limits.max_bytes,
            base_url: Some(url_redaction::strip_secrets(response.url())),
            ..self.sink.load_read_options(&self.source.stream).await?
        };
        let records = match validators.digest == saved_validators.digest {
            true => Vec::new(),
            false => tokio::task::spawn_blocking(move || parse_articles(&body, &options)).await??,
        };
        let checkpoint =
            Checkpoint { source: self.name.clone(), state: serde_json::to_string(&validators)? };
        let store_future = self.sink.store_articles(&self.source.stream, records, checkpoint);
        store_future.await.context("cannot store the articles")
    }

    /// Sends a conditional request. Returns `None` if the feed has not changed.
    async fn fetch_if_modified(
        &self,
        validators: &CacheValidators,
    ) -> anyhow::Result<Option<Response>> {
        let mut request =
            self.client.get(self.source.url.clone()).header(header::ACCEPT_ENCODING, "gzip");
        let conditions = [
            (header::IF_NONE_MATCH, &validators.etag),
            (header::IF_MODIFIED_SINCE, &validators.last_modified),
        ];
        for (name, value) in conditions {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        let response = request.send().await.map_err(redact_url)?;
        match (response.status(), parse_retry_after(response.headers())) {
            (StatusCode::NOT_MODIFIED, _) => Ok(None),
            (status, _) if status.is_success() => Ok(Some(response)),
            (status, Some(delay)) => Err(RetryAfterError(status, delay).into()),
            (status, None) => bail!("the server responded with {status}"),
        }
    }
}

fn parse_articles(body: &[u8], options: &ReadOptions) -> anyhow::Result<Vec<InputRecord<Article>>> {
    let mut records = Vec::new();
    intake::read_articles(body, options, &mut |record| {
        records.push(record);
        ControlFlow::Continue(())
    })?;
    let is_rejected =
        |record: &InputRecord<Article>| matches!(record.content, RecordContent::Rejected { .. });
    if let Some(InputRecord { content: RecordContent::Rejected { detail, .. }, .. }) =
        records.first()
    {
        ensure!(
            !records.iter().all(is_rejected),
            "the response contains no valid article: {detail}"
        );
    }
    Ok(records)
}
