//! The log of changes to each stream's default lists.

use super::{Db, sql::sql};
use crate::model::{EventChange, Result};

/// The number of changes retained for a stream. A client that lags by more must reload the lists.
const MAX_RETAINED_CHANGES: i64 = 100_000;

impl Db {
    /// Appends `changes` to the log. The stream must be locked, so that sequence numbers commit in
    /// order and without gaps.
    pub async fn log_changes(&mut self, stream_id: i64, changes: Vec<EventChange>) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let text = "UPDATE stream SET last_change = last_change + $2 WHERE stream_id = $1 RETURNING last_change";
        let last_sequence = self.fetch_integer(sql!(text, stream_id, changes.len())).await?;
        let sequences = last_sequence + 1 - changes.len() as i64..;
        let values = sequences.zip(changes).flat_map(|(sequence, change)| {
            let EventChange { kind, date, event_id, successor_id } = change;
            [
                stream_id.into(),
                sequence.into(),
                kind.to_string().into(),
                date.into(),
                event_id.into(),
                successor_id.into(),
            ]
        });
        let columns = "stream_id, number, kind, date, event_id, successor_id";
        self.insert_rows("event_change", columns, values.collect()).await?;
        let text = "DELETE FROM event_change WHERE stream_id = $1 AND number <= $2";
        self.execute_statement(sql!(text, stream_id, last_sequence - MAX_RETAINED_CHANGES))
            .await
            .map(drop)
    }

    /// Returns up to `limit` changes after `after_sequence`, each with its sequence number.
    pub async fn list_changes(
        &mut self,
        stream_id: i64,
        after_sequence: i64,
        limit: usize,
    ) -> Result<Vec<(i64, EventChange)>> {
        let text = "SELECT number, kind, date, event_id, successor_id FROM event_change \
            WHERE stream_id = $1 AND number > $2 ORDER BY number LIMIT $3";
        self.fetch_all(sql!(text, stream_id, after_sequence, limit), |row| {
            let (sequence, kind, date) = (row.read_value()?, row.read_enum()?, row.read_date()?);
            Ok((
                sequence,
                EventChange {
                    kind,
                    date,
                    event_id: row.read_value()?,
                    successor_id: row.read_value()?,
                },
            ))
        })
        .await
    }
}
