//! A day's event lists, one for each combination of method and settings.

use jiff::Timestamp;

use super::{Db, sql::sql};
use crate::model::{DateRange, Element, Provenance, Result, add_days};

/// The name of the list that the worker keeps up to date. Other lists are computed on demand.
pub const DEFAULT_LIST_NAME: &str = "tidings";

/// The maximum number of on-demand lists retained for a day, excluding lists that have labels.
const MAX_ON_DEMAND_LISTS: usize = 24;

/// The attributes of a list, excluding its events and bursts.
#[derive(Clone, Debug)]
pub struct ListMetadata {
    /// A digest of the inputs of the computation; 0 after a deletion has invalidated the list.
    pub input_digest: i64,
    pub computed_at: Timestamp,
    pub needs_history: bool,
    pub provenance: Provenance,
}

#[derive(Clone, Debug)]
pub struct ListRow {
    pub id: i64,
    pub metadata: ListMetadata,
}

impl Db {
    pub async fn find_list(&mut self, day_id: i64, list_name: &str) -> Result<Option<ListRow>> {
        let text = "SELECT list_id, inputs, computed_at, needs_history, provenance FROM list \
            WHERE day_id = $1 AND variant = $2";
        self.fetch_optional(sql!(text, day_id, list_name), |row| {
            let (id, input_digest, computed_at) =
                (row.read_value()?, row.read_value()?, row.read_timestamp()?);
            let metadata = ListMetadata {
                input_digest,
                computed_at,
                needs_history: row.read_value()?,
                provenance: row.read_json()?,
            };
            Ok(ListRow { id, metadata })
        })
        .await
    }

    pub async fn get_bursts(&mut self, list_id: i64) -> Result<Vec<Element>> {
        let sql = sql!("SELECT bursts FROM list WHERE list_id = $1", list_id);
        Ok(self.fetch_optional(sql, |row| row.read_json()).await?.unwrap_or_default())
    }

    pub async fn set_bursts(&mut self, list_id: i64, bursts: &[Element]) -> Result<()> {
        let text = "UPDATE list SET bursts = $2 WHERE list_id = $1 AND bursts <> $2";
        self.execute_statement(sql!(text, list_id, serde_json::to_string(bursts)?)).await.map(drop)
    }

    /// Creates or overwrites a list, keeping its events, and returns its id.
    pub async fn upsert_list(
        &mut self,
        day_id: i64,
        list_name: &str,
        metadata: &ListMetadata,
        bursts: &[Element],
    ) -> Result<i64> {
        self.fetch_integer(sql!(
            "INSERT INTO list (day_id, variant, inputs, computed_at, needs_history, provenance, bursts) \
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (day_id, variant) DO UPDATE SET \
             inputs = excluded.inputs, computed_at = excluded.computed_at, \
             needs_history = excluded.needs_history, provenance = excluded.provenance, \
             bursts = excluded.bursts RETURNING list_id",
            day_id,
            list_name,
            metadata.input_digest,
            metadata.computed_at,
            metadata.needs_history,
            serde_json::to_string(&metadata.provenance)?,
            serde_json::to_string(bursts)?,
        ))
        .await
    }

    /// Deletes a day's oldest on-demand lists, so that requests with varying settings cannot fill the disk.
    pub async fn prune_on_demand_lists(&mut self, day_id: i64) -> Result<()> {
        let text = "DELETE FROM list WHERE day_id = $1 AND variant <> $2 \
            AND list_id NOT IN (SELECT list_id FROM list WHERE day_id = $1 ORDER BY computed_at DESC LIMIT $3) \
            AND variant NOT IN (SELECT variant FROM label JOIN day USING (stream_id, date) WHERE day_id = $1)";
        self.execute_statement(sql!(text, day_id, DEFAULT_LIST_NAME, MAX_ON_DEMAND_LISTS))
            .await
            .map(drop)
    }

    /// Deletes all text from the on-demand lists that may quote the tweets of `date_range`: the lists
    /// of its days, and the windows that can overlap them. Event ids are retained for the next computation.
    pub async fn invalidate_on_demand_lists(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
    ) -> Result<()> {
        let DateRange { from, to } = date_range;
        // A 24-hour window spans three days if the middle day has 23 hours.
        let text = "UPDATE list SET inputs = 0, bursts = '[]' WHERE list_id IN \
            (SELECT list_id FROM list JOIN day USING (day_id) \
             WHERE stream_id = $1 AND date BETWEEN $2 AND $3 AND variant <> $4 AND inputs <> 0 \
             AND (date <= $5 OR variant LIKE '%window_hours=%')) RETURNING list_id";
        let sql = sql!(text, stream_id, from, add_days(to, 2), DEFAULT_LIST_NAME, to);
        for list_id in self.fetch_all(sql, |row| row.read_value()).await? {
            self.clear_event_text(list_id).await?;
        }
        Ok(())
    }
}
