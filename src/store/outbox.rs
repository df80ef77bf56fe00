//! The alerts recorded for each watch list, and the queue of webhook deliveries.

use super::{
    Db,
    events::{encode_hashes, encode_signature, read_array, read_signature},
    sql::sql,
};
use crate::model::{Result, StorySignature};

/// Identifies the outbox rows of one watch list.
#[derive(Clone, Copy, Debug)]
pub struct OutboxKey<'a> {
    pub stream_id: i64,
    pub watch: &'a str,
}

/// An event for which a watch list has been alerted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AlertRow {
    pub event_id: String,
    pub story_id: Option<String>,
    /// A digest of the event's main frame.
    pub main_frame: Option<i64>,
    /// Sorted hashes of some of its tweets' keys.
    pub sample: Vec<u32>,
    pub headline_tweet_hash: Option<i64>,
    /// Sorted hashes of the word stems in the event.
    pub term_hashes: Vec<u32>,
    pub signature: StorySignature,
}

/// A pending webhook delivery.
#[derive(Clone, Debug)]
pub struct DeliveryRow {
    pub id: String,
    pub is_digest: bool,
    pub created_at: i64,
    pub attempt_count: i64,
}

/// The SQL expression for the current id of an alert's event, after merges.
const CURRENT_EVENT_ID: &str = "COALESCE((SELECT successor_id FROM event_successor \
    WHERE event_successor.event_id = alert.event_id), alert.event_id)";

impl Db {
    /// Returns the alerts created since `since_ms` or about `story_ids`, each with its event's current id.
    pub async fn find_alerts(
        &mut self,
        outbox_key: OutboxKey<'_>,
        since_ms: i64,
        story_ids: Vec<String>,
    ) -> Result<Vec<(AlertRow, String)>> {
        let story_condition = self.build_in_clause(4);
        let text = format!(
            "SELECT event_id, story_id, main_frame, sample, headline_tweet_hash, term_hashes, \
             signature, {CURRENT_EVENT_ID} FROM alert \
             WHERE stream_id = $1 AND watch = $2 AND (created_at >= $3 OR story_id {story_condition} \
             OR event_id IN (SELECT event_id FROM event WHERE story_id {story_condition}))"
        );
        self.fetch_all(
            sql!(text, outbox_key.stream_id, outbox_key.watch, since_ms, story_ids),
            |row| {
                let alert = AlertRow {
                    event_id: row.read_value()?,
                    story_id: row.read_value()?,
                    main_frame: row.read_value()?,
                    sample: read_array(row, u32::from_le_bytes)?,
                    headline_tweet_hash: row.read_value()?,
                    term_hashes: read_array(row, u32::from_le_bytes)?,
                    signature: read_signature(row)?,
                };
                Ok((alert, row.read_value()?))
            },
        )
        .await
    }

    /// Inserts `alert`. It is pending for the next digest until it is assigned to a delivery.
    pub async fn add_alert(
        &mut self,
        outbox_key: OutboxKey<'_>,
        alert: AlertRow,
        now_ms: i64,
    ) -> Result<()> {
        let text = "INSERT INTO alert (stream_id, watch, event_id, story_id, main_frame, sample, \
            headline_tweet_hash, term_hashes, signature, created_at) \
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        let insert = sql!(
            text,
            outbox_key.stream_id,
            outbox_key.watch,
            alert.event_id,
            alert.story_id,
            alert.main_frame,
            encode_hashes(&alert.sample),
            alert.headline_tweet_hash,
            encode_hashes(&alert.term_hashes),
            encode_signature(&alert.signature),
            now_ms
        );
        self.execute_statement(insert).await.map(drop)
    }

    /// Returns the event ids of the alerts that are not assigned to a delivery.
    pub async fn list_pending_alert_ids(
        &mut self,
        outbox_key: OutboxKey<'_>,
    ) -> Result<Vec<String>> {
        let text = "SELECT event_id FROM alert \
            WHERE stream_id = $1 AND watch = $2 AND delivery_id IS NULL ORDER BY event_id";
        self.fetch_all(sql!(text, outbox_key.stream_id, outbox_key.watch), |row| row.read_value())
            .await
    }

    /// Counts the deliveries created after `since_ms` that match `is_digest`.
    pub async fn count_deliveries(
        &mut self,
        outbox_key: OutboxKey<'_>,
        is_digest: bool,
        since_ms: i64,
    ) -> Result<i64> {
        let text = "SELECT COUNT(*) FROM delivery \
            WHERE stream_id = $1 AND watch = $2 AND is_digest = $3 AND created_at > $4";
        self.fetch_integer(sql!(text, outbox_key.stream_id, outbox_key.watch, is_digest, since_ms))
            .await
    }

    /// Enqueues `delivery` for the alerts of `event_ids`. It is due immediately.
    pub async fn add_delivery(
        &mut self,
        outbox_key: OutboxKey<'_>,
        delivery: &DeliveryRow,
        event_ids: Vec<String>,
    ) -> Result<()> {
        let (OutboxKey { stream_id, watch }, id) = (outbox_key, delivery.id.as_str());
        let text = "INSERT INTO delivery (delivery_id, stream_id, watch, is_digest, created_at, due_at) \
            VALUES ($1, $2, $3, $4, $5, $5)";
        self.execute_statement(sql!(
            text,
            id,
            stream_id,
            watch,
            delivery.is_digest,
            delivery.created_at
        ))
        .await?;
        let text = format!(
            "UPDATE alert SET delivery_id = $1 WHERE stream_id = $2 AND watch = $3 AND event_id {}",
            self.build_in_clause(4)
        );
        self.execute_statement(sql!(text, id, stream_id, watch, event_ids)).await.map(drop)
    }

    /// Returns the delivery with the earliest due time at or before `now_ms`.
    pub async fn find_due_delivery(
        &mut self,
        outbox_key: OutboxKey<'_>,
        now_ms: i64,
    ) -> Result<Option<DeliveryRow>> {
        let text = "SELECT delivery_id, is_digest, created_at, attempts FROM delivery \
            WHERE stream_id = $1 AND watch = $2 AND due_at <= $3 ORDER BY due_at, is_digest LIMIT 1";
        self.fetch_optional(sql!(text, outbox_key.stream_id, outbox_key.watch, now_ms), |row| {
            Ok(DeliveryRow {
                id: row.read_value()?,
                is_digest: row.read_value()?,
                created_at: row.read_value()?,
                attempt_count: row.read_value()?,
            })
        })
        .await
    }

    /// Increments the attempt count and leases `delivery` until `expires_at_ms`. Returns `false` if
    /// another node began the attempt first.
    pub async fn begin_attempt(
        &mut self,
        delivery: &DeliveryRow,
        expires_at_ms: i64,
    ) -> Result<bool> {
        let text = "UPDATE delivery SET attempts = attempts + 1, due_at = $3 \
            WHERE delivery_id = $1 AND attempts = $2 AND due_at IS NOT NULL";
        Ok(self
            .execute_statement(sql!(
                text,
                delivery.id.as_str(),
                delivery.attempt_count,
                expires_at_ms
            ))
            .await?
            == 1)
    }

    /// Records the result of an attempt. `due_at` is the time of the retry, or `None` for no retry.
    pub async fn end_attempt(
        &mut self,
        delivery: &DeliveryRow,
        error: Option<&str>,
        due_at: Option<i64>,
    ) -> Result<()> {
        let text = "UPDATE delivery SET error = $2, due_at = $3 WHERE delivery_id = $1 AND due_at IS NOT NULL";
        self.execute_statement(sql!(text, delivery.id.as_str(), error, due_at)).await.map(drop)
    }

    /// Returns the current ids of the events in `delivery`.
    pub async fn list_delivery_event_ids(&mut self, delivery: &DeliveryRow) -> Result<Vec<String>> {
        let text = format!("SELECT DISTINCT {CURRENT_EVENT_ID} FROM alert WHERE delivery_id = $1");
        self.fetch_all(sql!(text, delivery.id.as_str()), |row| row.read_value()).await
    }

    /// Deletes `delivery` and its alerts, so that its events can alert again if they reappear.
    pub async fn delete_delivery(&mut self, delivery: &DeliveryRow) -> Result<()> {
        self.execute_statement(sql!(
            "DELETE FROM delivery WHERE delivery_id = $1",
            delivery.id.as_str()
        ))
        .await
        .map(drop)
    }

    /// Deletes a stream's deliveries created before `cutoff_ms`, and their alerts.
    pub async fn prune_outbox(&mut self, stream_id: i64, cutoff_ms: i64) -> Result<()> {
        let text = "DELETE FROM delivery WHERE stream_id = $1 AND created_at < $2";
        self.execute_statement(sql!(text, stream_id, cutoff_ms)).await.map(drop)
    }
}
