//! Events that were removed from their list: their successors, and samples that identify them if they reappear.

use super::{
    Db, StoredEvent,
    events::{encode_hashes, read_array},
    sql::sql,
};
use crate::model::{Result, get_unix_millis};

const MAX_REMOVED_EVENTS_PER_LIST: usize = 1000;
const MAX_SAMPLE_TWEETS: usize = 128;

pub struct RemovedEvent {
    pub id: String,
    /// A prefix of [`StoredEvent::tweet_hashes`].
    pub sample: Vec<u32>,
    pub successor_id: Option<String>,
}

/// Returns a sample that identifies an event. `tweet_hashes` is sorted, so a prefix is unbiased.
pub fn sample_tweet_hashes(tweet_hashes: &[u32]) -> &[u32] {
    &tweet_hashes[..tweet_hashes.len().min(MAX_SAMPLE_TWEETS)]
}

impl Db {
    /// Returns the removed events of `list_id`, most recently removed first.
    pub async fn list_removed_events(&mut self, list_id: i64) -> Result<Vec<RemovedEvent>> {
        let text = "SELECT event_id, sample, successor_id FROM former_event \
            LEFT JOIN event_successor USING (list_id, event_id) \
            WHERE list_id = $1 ORDER BY left_at DESC, event_id";
        self.fetch_all(sql!(text, list_id), |row| {
            let (id, sample) = (row.read_value()?, read_array(row, u32::from_le_bytes)?);
            Ok(RemovedEvent { id, sample, successor_id: row.read_value()? })
        })
        .await
    }

    /// Records `events` as removed, and deletes the oldest records beyond `MAX_REMOVED_EVENTS_PER_LIST`.
    pub async fn insert_removed_events(
        &mut self,
        list_id: i64,
        events: &[&StoredEvent],
    ) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let now_ms = get_unix_millis();
        let values = events.iter().flat_map(|StoredEvent { event, tweet_hashes, .. }| {
            let sample = encode_hashes(sample_tweet_hashes(tweet_hashes));
            [list_id.into(), event.id.as_str().into(), now_ms.into(), sample.into()]
        });
        self.insert_rows("former_event", "list_id, event_id, left_at, sample", values.collect())
            .await?;
        let text = "DELETE FROM former_event WHERE list_id = $1 AND event_id NOT IN (SELECT event_id \
            FROM former_event WHERE list_id = $1 ORDER BY left_at DESC, event_id LIMIT $2)";
        self.execute_statement(sql!(text, list_id, MAX_REMOVED_EVENTS_PER_LIST)).await.map(drop)
    }

    /// Marks `ids` as in use again, so that they no longer resolve to successors.
    pub async fn restore_event_ids(&mut self, list_id: i64, ids: Vec<String>) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        for table in ["former_event", "event_successor"] {
            let text = format!(
                "DELETE FROM {table} WHERE list_id = $1 AND event_id {}",
                self.build_in_clause(2)
            );
            self.execute_statement(sql!(text, list_id, ids.clone())).await?;
        }
        Ok(())
    }

    /// Deletes the removed events of `day_id`. Call it only when the day's lists are final.
    pub async fn delete_removed_events(&mut self, day_id: i64) -> Result<()> {
        let text = "DELETE FROM former_event WHERE list_id IN (SELECT list_id FROM list WHERE day_id = $1)";
        self.execute_statement(sql!(text, day_id)).await.map(drop)
    }

    /// Redirects the merged `event_id`, and the ids that resolved to it, to `successor_id`.
    pub async fn add_successor(
        &mut self,
        list_id: i64,
        event_id: &str,
        successor_id: &str,
    ) -> Result<()> {
        let text =
            "UPDATE event_successor SET successor_id = $3 WHERE list_id = $1 AND successor_id = $2";
        self.execute_statement(sql!(text, list_id, event_id, successor_id)).await?;
        let text = "INSERT INTO event_successor (list_id, event_id, successor_id) VALUES ($1, $2, $3) \
            ON CONFLICT (event_id) DO UPDATE SET successor_id = excluded.successor_id";
        self.execute_statement(sql!(text, list_id, event_id, successor_id)).await.map(drop)
    }
}
