//! Enqueues one watch list's alerts in the outbox and delivers them.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{
    ChangeCursor,
    message::{WebhookKind, WebhookMessage},
    outbox::{HOUR_MS, enqueue_alerts},
    webhook::{DeliveryFailure, FailureAction, WebhookClient},
};
use crate::{
    config::Watch,
    context::AppContext,
    model::{Result, get_unix_millis},
    store::{Db, DeliveryRow, OutboxKey},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const ERROR_RETRY_DELAY: Duration = Duration::from_secs(5);
/// A digest can become due without any event change, so it is also checked periodically.
const DIGEST_CHECK_INTERVAL: Duration = Duration::from_secs(30);
/// The lease time beyond the request timeout, after which another node may retry the delivery.
const LEASE_MARGIN_MS: i64 = 15_000;
const MAX_DELIVERY_AGE_MS: i64 = 24 * HOUR_MS;

pub(super) struct WebhookDispatcher<'a> {
    context: &'a AppContext,
    watch_name: &'a str,
    watch: &'a Watch,
    webhook: WebhookClient<'a>,
    url_hash: String,
    /// Whether the endpoint was disabled at the last check, so that the state is logged once.
    was_disabled: bool,
    /// The end cursor of the stream's log at the last check for alerts, and the time of that check.
    last_check: Option<(ChangeCursor, Instant)>,
}

impl<'a> WebhookDispatcher<'a> {
    pub fn new(
        context: &'a AppContext,
        watch_name: &'a str,
        watch: &'a Watch,
    ) -> anyhow::Result<Self> {
        let (webhook, url_hash) = (WebhookClient::new(watch)?, watch.hash_url());
        Ok(Self {
            context,
            watch_name,
            watch,
            webhook,
            url_hash,
            was_disabled: false,
            last_check: None,
        })
    }

    /// Never returns. Cancel-safe: an interrupted attempt is retried.
    pub async fn run_dispatch_loop(mut self) {
        loop {
            match self.dispatch_next().await {
                Ok(true) => {}
                Ok(false) => tokio::time::sleep(POLL_INTERVAL).await,
                Err(error) => {
                    tracing::warn!(watch = self.watch_name, %error, "alerts are paused");
                    tokio::time::sleep(ERROR_RETRY_DELAY).await;
                }
            }
        }
    }

    /// Enqueues new alerts and processes one due delivery. Returns `false` if none can be processed.
    async fn dispatch_next(&mut self) -> Result<bool> {
        let store = &self.context.store;
        let Some(stream) = store.acquire_reader().await?.find_stream(&self.watch.stream).await?
        else {
            return Ok(false);
        };
        let log_end = ChangeCursor::from_log_end(Some(&stream));
        if self.last_check.is_none_or(|(checked_cursor, checked_at)| {
            checked_cursor != log_end || checked_at.elapsed() > DIGEST_CHECK_INTERVAL
        }) {
            enqueue_alerts(store, &stream, self.watch_name, self.watch).await?;
            self.last_check = Some((log_end, Instant::now()));
        }
        let outbox_key = OutboxKey { stream_id: stream.id, watch: self.watch_name };
        let due_delivery =
            store.acquire_reader().await?.find_due_delivery(outbox_key, get_unix_millis()).await?;
        let Some(delivery) = due_delivery else { return Ok(false) };
        if get_unix_millis() - delivery.created_at >= MAX_DELIVERY_AGE_MS {
            return self.expire_delivery(&delivery).await.map(|()| true);
        }
        if !self.is_endpoint_available().await? {
            return Ok(false);
        }
        self.attempt_delivery(&delivery).await.map(|()| true)
    }

    /// Checks the endpoint without a write lock. `attempt_delivery` rechecks it when leasing it.
    async fn is_endpoint_available(&mut self) -> Result<bool> {
        let state =
            self.context.store.acquire_reader().await?.get_endpoint_state(&self.url_hash).await?;
        if let Some(reason) = state.disabled_reason.as_ref().filter(|_| !self.was_disabled) {
            self.log_disabled_endpoint(reason);
        }
        self.was_disabled = state.disabled_reason.is_some();
        Ok(!self.was_disabled && state.available_at_ms <= get_unix_millis())
    }

    fn log_disabled_endpoint(&self, reason: &str) {
        let watch = self.watch_name;
        tracing::error!(
            watch,
            reason,
            "the webhook endpoint is disabled; fix it and run `tidings alerts enable {watch}`"
        );
    }

    async fn expire_delivery(&self, delivery: &DeliveryRow) -> Result<()> {
        let mut db = self.context.store.begin_write().await?;
        if db.begin_attempt(delivery, get_unix_millis()).await? {
            self.abandon_delivery(&mut db, delivery, "it was not delivered within a day").await?;
        }
        db.commit().await
    }

    /// The endpoint's lease allows one request in flight across all watch lists and nodes, so a
    /// response that throttles or disables it applies before the next request is sent.
    async fn attempt_delivery(&self, delivery: &DeliveryRow) -> Result<()> {
        let mut db = self.context.store.begin_write().await?;
        let now_ms = get_unix_millis();
        let lease_expiry_ms =
            now_ms + i64::from(self.watch.timeout_seconds) * 1000 + LEASE_MARGIN_MS;
        if !db.lease_endpoint(&self.url_hash, now_ms, lease_expiry_ms).await?
            || !db.begin_attempt(delivery, lease_expiry_ms).await?
        {
            return Ok(());
        }
        let event_ids = db.list_delivery_event_ids(delivery).await?;
        let mut events = db.find_events(&event_ids).await?;
        if events.is_empty() {
            db.delete_delivery(delivery).await?;
            db.release_endpoint(&self.url_hash, lease_expiry_ms).await?;
            return db.commit().await.map(|()| self.count_outcome("withdrawn"));
        }
        db.commit().await?;

        events.sort_by_key(|event| (event.date, event.report.rank));
        let message = WebhookMessage {
            kind: if delivery.is_digest { WebhookKind::Digest } else { WebhookKind::Alert },
            watch: self.watch_name,
            stream: &self.watch.stream,
            time: Timestamp::from_millisecond(delivery.created_at)?,
            events: &events,
            public_url: self.context.config.alerts.public_url.as_ref(),
        };
        let outcome = self.webhook.send_message(&delivery.id, &message).await;
        let mut db = self.context.store.begin_write().await?;
        db.release_endpoint(&self.url_hash, lease_expiry_ms).await?;
        match outcome {
            Ok(()) => {
                self.count_outcome("delivered");
                db.reset_throttle_count(&self.url_hash).await?;
                db.end_attempt(delivery, None, None).await?;
            }
            Err(failure) => self.record_failure(&mut db, delivery, failure).await?,
        }
        db.commit().await
    }

    async fn record_failure(
        &self,
        db: &mut Db,
        delivery: &DeliveryRow,
        failure: DeliveryFailure,
    ) -> Result<()> {
        let DeliveryFailure { reason, action } = failure;
        let retry_in_ms = match action {
            FailureAction::RetryDelivery => {
                compute_retry_delay_ms(delivery.attempt_count, Duration::ZERO)
            }
            FailureAction::ThrottleEndpoint { retry_after } => {
                let throttle_count = db.get_endpoint_state(&self.url_hash).await?.throttle_count;
                let delay_ms = compute_retry_delay_ms(throttle_count, retry_after);
                db.throttle_endpoint(&self.url_hash, get_unix_millis() + delay_ms).await?;
                // The delivery's own backoff keeps one failing message from starving the others.
                delay_ms.max(compute_retry_delay_ms(delivery.attempt_count, Duration::ZERO))
            }
            FailureAction::AbandonDelivery => {
                return self.abandon_delivery(db, delivery, &reason).await;
            }
            FailureAction::DisableEndpoint => {
                db.disable_endpoint(&self.url_hash, &reason).await?;
                self.log_disabled_endpoint(&reason);
                return self.abandon_delivery(db, delivery, &reason).await;
            }
        };
        tracing::warn!(
            watch = self.watch_name,
            delivery = delivery.id,
            error = reason,
            retry_in_ms,
            "a webhook failed"
        );
        self.count_outcome("failed");
        db.end_attempt(delivery, Some(&reason), Some(get_unix_millis() + retry_in_ms)).await
    }

    async fn abandon_delivery(
        &self,
        db: &mut Db,
        delivery: &DeliveryRow,
        reason: &str,
    ) -> Result<()> {
        tracing::error!(
            watch = self.watch_name,
            delivery = delivery.id,
            error = reason,
            "abandoned a webhook delivery"
        );
        self.count_outcome("abandoned");
        db.end_attempt(delivery, Some(reason), None).await
    }

    fn count_outcome(&self, outcome: &str) {
        self.context.metrics.webhooks.get_or_create(&[("outcome", outcome.to_owned())]).inc();
    }
}

/// Doubles from one second to one hour with `failure_count`, plus up to 10% of jitter. A longer
/// `retry_after` takes precedence, up to the lifetime of a delivery.
fn compute_retry_delay_ms(failure_count: i64, retry_after: Duration) -> i64 {
    let backoff_ms = (1000 << failure_count.clamp(0, 12)).min(HOUR_MS);
    let retry_after_ms = retry_after.as_millis().min(MAX_DELIVERY_AGE_MS as u128) as i64;
    (backoff_ms + fastrand::i64(0..=backoff_ms / 10)).max(retry_after_ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_delay_is_the_longer_of_backoff_and_retry_after() {
        for (failure_count, retry_after_seconds, expected_ms) in [
            (0, 0, 1_000..=1_100),
            (3, 0, 8_000..=8_800),
            (3, 30, 30_000..=30_000),
            (99, 0, 3_600_000..=3_960_000),
            (0, 7_200, 7_200_000..=7_200_000),
            (0, u64::MAX, MAX_DELIVERY_AGE_MS..=MAX_DELIVERY_AGE_MS),
        ] {
            let delay_ms =
                compute_retry_delay_ms(failure_count, Duration::from_secs(retry_after_seconds));
            assert!(expected_ms.contains(&delay_ms), "{delay_ms} is not in {expected_ms:?}");
        }
    }
}
