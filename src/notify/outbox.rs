//! Turns a stream's fresh events into deliveries in the outbox.

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_128;

use super::rules::{build_alert, matches_watch, record_if_new};
use crate::{
    config::Watch,
    model::{DateRange, Result, get_unix_millis, to_local_date},
    store::{
        AlertRow, DEFAULT_LIST_NAME, Db, DeliveryRow, OutboxKey, Store, StoredEvent, StreamRow,
    },
};

pub(super) const HOUR_MS: i64 = 3_600_000;
/// An event whose newest tweet is older than this triggers no alert.
const MAX_EVENT_AGE_MS: i64 = 2 * HOUR_MS;
/// How far a sender's clock may be ahead of the local clock at midnight.
const MAX_CLOCK_SKEW_MS: i64 = 300_000;
/// The lookback for duplicate alerts. It exceeds the time that one day's event can stay fresh.
const DEDUPLICATION_WINDOW_MS: i64 = 48 * HOUR_MS;
/// How long alerts are retained, to deduplicate the alerts of long-running stories.
const ALERT_RETENTION_MS: i64 = 90 * 24 * HOUR_MS;

/// Returns the events in `date_range` that match `watch`, ordered by day and then by rank.
pub(super) async fn list_matching_events(
    db: &mut Db,
    stream_id: i64,
    date_range: DateRange,
    watch: &Watch,
) -> Result<Vec<StoredEvent>> {
    let mut events = Vec::new();
    for day in db.list_days(stream_id, date_range).await? {
        if let Some(list) = db.find_list(day.id, DEFAULT_LIST_NAME).await? {
            let day_events = db.list_stored_events(list.id).await?.into_iter();
            events.extend(day_events.filter(|stored| matches_watch(watch, &stored.event.report)));
        }
    }
    Ok(events)
}

/// Enqueues the alerts and the digest that are due for `watch`. Nodes may call it concurrently.
pub(super) async fn enqueue_alerts(
    store: &Store,
    stream: &StreamRow,
    watch_name: &str,
    watch: &Watch,
) -> Result<()> {
    let (outbox_key, now_ms) =
        (OutboxKey { stream_id: stream.id, watch: watch_name }, get_unix_millis());
    // Usually nothing is due, so check on a snapshot first to avoid blocking writers.
    let mut db = store.begin_snapshot().await?;
    if find_new_alerts(&mut db, stream, outbox_key, watch, now_ms).await?.is_empty()
        && list_due_digest_events(&mut db, outbox_key, now_ms).await?.is_empty()
    {
        return Ok(());
    }
    drop(db);

    let mut db = store.begin_write().await?;
    let Some(stream) = db.lock_stream(stream.id).await? else { return Ok(()) };
    let build_delivery = |is_digest, event_ids: &[String]| {
        // An id derived from the content stays the same after a backup is restored.
        let content = format!("{watch_name}/{is_digest}/{}", event_ids.join("/"));
        let id = format!("msg_{:032x}", xxh3_128(content.as_bytes()));
        DeliveryRow { id, is_digest, created_at: now_ms, attempt_count: 0 }
    };
    db.prune_outbox(stream.id, now_ms - ALERT_RETENTION_MS).await?;
    let sent_count = db.count_deliveries(outbox_key, false, now_ms - HOUR_MS).await?;
    for (delivery_count, alert) in
        (sent_count..).zip(find_new_alerts(&mut db, &stream, outbox_key, watch, now_ms).await?)
    {
        let event_ids = vec![alert.event_id.clone()];
        db.add_alert(outbox_key, alert, now_ms).await?;
        if delivery_count < watch.max_per_hour.into() {
            db.add_delivery(outbox_key, &build_delivery(false, &event_ids), event_ids).await?;
        }
    }
    let event_ids = list_due_digest_events(&mut db, outbox_key, now_ms).await?;
    if !event_ids.is_empty() {
        db.add_delivery(outbox_key, &build_delivery(true, &event_ids), event_ids).await?;
    }
    db.commit().await
}

/// Returns alerts for the stream's fresh events that match `watch` and repeat no earlier alert.
async fn find_new_alerts(
    db: &mut Db,
    stream: &StreamRow,
    outbox_key: OutboxKey<'_>,
    watch: &Watch,
    now_ms: i64,
) -> Result<Vec<AlertRow>> {
    let min_time = Timestamp::from_millisecond(now_ms - MAX_EVENT_AGE_MS)?;
    let max_time = Timestamp::from_millisecond(now_ms + MAX_CLOCK_SKEW_MS)?;
    let date_range = DateRange {
        from: to_local_date(min_time, &stream.zone),
        to: to_local_date(max_time, &stream.zone),
    };
    let mut events = list_matching_events(db, stream.id, date_range, watch).await?;
    events.retain(|stored| stored.event.report.last_seen >= min_time);

    let story_ids = events.iter().filter_map(|stored| stored.event.story_id.clone()).collect();
    let (mut earlier_alerts, alerted_event_ids): (Vec<_>, Vec<_>) = db
        .find_alerts(outbox_key, now_ms - DEDUPLICATION_WINDOW_MS, story_ids)
        .await?
        .into_iter()
        .unzip();
    events.retain(|stored| !alerted_event_ids.contains(&stored.event.id));
    if !events.is_empty() {
        // Since its alert, an event's story or main frame may have changed.
        earlier_alerts.extend(
            db.find_events(&alerted_event_ids).await?.iter().map(|event| build_alert(event, &[])),
        );
    }
    Ok(events.iter().filter_map(|stored| record_if_new(&mut earlier_alerts, stored)).collect())
}

/// Returns the ids of the events pending a digest, or none if one was created in the last hour.
async fn list_due_digest_events(
    db: &mut Db,
    outbox_key: OutboxKey<'_>,
    now_ms: i64,
) -> Result<Vec<String>> {
    match db.count_deliveries(outbox_key, true, now_ms - HOUR_MS).await? {
        0 => db.list_pending_alert_ids(outbox_key).await,
        _ => Ok(Vec::new()),
    }
}
