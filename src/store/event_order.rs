//! Keyset pagination of events in the order that they had at the first page.
//!
//! Ranks and scores change as tweets arrive. Each write therefore copies the sort keys that it
//! replaces to `sort_key_log`, under a version that increases within the stream. A cursor has the
//! version of its first page, and an event sorts by its oldest key logged after that version, or else
//! by its current key. Readers write nothing, so a cursor is valid on every node.

use std::cmp::Ordering;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{
    Db, EventFilter, EventOrder,
    sql::{ColumnReader, sql},
};
use crate::model::Result;

/// The maximum rows of `sort_key_log` for a stream. Versions increase by one for each row.
const MAX_LOGGED_KEYS: i64 = 100_000;

/// An event's position in a list: by `value` and `date` descending, then by `rank` and `id`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventSortKey {
    value: f64,
    date: Date,
    rank: i64,
    pub id: String,
}

/// The pagination state between two pages.
#[derive(Debug, Serialize, Deserialize)]
pub struct EventCursor {
    /// The result of [`Db::get_order_version`] on the first page.
    pub version: i64,
    #[serde(flatten)]
    pub last_key: EventSortKey,
}

/// Returns the expression for [`EventSortKey::value`] over a table named `event`.
fn build_value_expression(order: EventOrder) -> String {
    let value = match order {
        EventOrder::Rank => "0",
        EventOrder::Score => "score",
        EventOrder::Confidence => "COALESCE(confidence, -1)",
        EventOrder::Authors => "author_count",
        EventOrder::Tweets => "event.tweet_count",
        EventOrder::Newest => "first_seen",
        EventOrder::Oldest => "-first_seen",
    };
    format!("CAST({value} AS DOUBLE PRECISION)")
}

fn read_sort_key(row: &mut ColumnReader<'_>) -> Result<EventSortKey> {
    Ok(EventSortKey {
        value: row.read_value()?,
        date: row.read_date()?,
        rank: row.read_value()?,
        id: row.read_value()?,
    })
}

impl Db {
    /// Logs the sort keys of `event_ids` before they are updated or deleted. The caller must have
    /// the stream's lock.
    pub async fn log_sort_keys(&mut self, list_id: i64, event_ids: Vec<String>) -> Result<()> {
        let text = "SELECT stream_id, (SELECT COALESCE(MAX(version), 0) FROM sort_key_log \
            WHERE sort_key_log.stream_id = day.stream_id) \
            FROM list JOIN day USING (day_id) WHERE list_id = $1";
        let read_row =
            |row: &mut ColumnReader<'_>| Ok((row.read_value::<i64>()?, row.read_value::<i64>()?));
        let Some((stream_id, last_version)) =
            self.fetch_optional(sql!(text, list_id), read_row).await?
        else {
            return Ok(());
        };
        let version = last_version + event_ids.len() as i64;
        let columns =
            "event_id, list_id, rank, score, confidence, author_count, tweet_count, first_seen";
        let text = format!(
            "INSERT INTO sort_key_log (stream_id, version, previous_version, {columns}) \
             SELECT $1, $2, order_version, {columns} FROM event JOIN list USING (list_id) \
             WHERE event_id {}",
            self.build_in_clause(3)
        );
        if self.execute_statement(sql!(text, stream_id, version, event_ids)).await? == 0 {
            return Ok(());
        }
        let text = "UPDATE list SET order_version = $2 WHERE list_id = $1";
        self.execute_statement(sql!(text, list_id, version)).await?;
        let text = "DELETE FROM sort_key_log WHERE stream_id = $1 AND version <= $2";
        self.execute_statement(sql!(text, stream_id, version - MAX_LOGGED_KEYS)).await.map(drop)
    }

    /// Returns the version of the last change to the lists that `filter` selects.
    pub async fn get_order_version(&mut self, stream_id: i64, filter: &EventFilter) -> Result<i64> {
        let text = "SELECT COALESCE(MAX(order_version), 0) FROM list JOIN day USING (day_id) \
            WHERE stream_id = $1 AND date BETWEEN $2 AND $3 AND variant = $4";
        let EventFilter { date_range, list_name, .. } = filter;
        self.fetch_integer(sql!(
            text,
            stream_id,
            date_range.from,
            date_range.to,
            list_name.as_str()
        ))
        .await
    }

    /// Returns the first `limit` matching events after `cursor`, or `None` if the log no longer has
    /// the order at the cursor's version.
    pub async fn search_events(
        &mut self,
        stream_id: i64,
        filter: &EventFilter,
        cursor: Option<&EventCursor>,
        limit: usize,
    ) -> Result<Option<Vec<EventSortKey>>> {
        let order = filter.criteria.order;
        let (mut value, mut rank) = (build_value_expression(order), "rank");
        let (mut join, mut tie_breaker) = (String::new(), "");
        if let Some(&EventCursor { version, .. }) = cursor {
            match self.check_order_version(stream_id, filter, version).await? {
                OrderState::Current => {}
                OrderState::Expired => return Ok(None),
                OrderState::Logged => {
                    join = format!(
                        "LEFT JOIN (SELECT event_id, old_value, old_rank FROM \
                         (SELECT event_id, {value} AS old_value, rank AS old_rank, \
                         ROW_NUMBER() OVER (PARTITION BY event_id ORDER BY version) AS ordinal \
                         FROM sort_key_log AS event WHERE stream_id = $1 AND version > {version}) \
                         AS logged WHERE ordinal = 1) AS oldest USING (event_id)"
                    );
                    value = format!("COALESCE(old_value, {value})");
                    // An event that entered the list later may have the old rank of another.
                    (rank, tie_breaker) = ("COALESCE(old_rank, rank)", ", event_id");
                }
            }
        }
        let columns = format!("{value}, date, {rank}, event_id");
        let mut sql = self.build_event_query(&columns, &join, stream_id, filter);
        if let Some(EventCursor { last_key, .. }) = cursor {
            let (last_value, last_date) =
                (sql.bind_value(last_key.value), sql.bind_value(last_key.date));
            let (last_rank, last_id) =
                (sql.bind_value(last_key.rank), sql.bind_value(last_key.id.as_str()));
            sql.push_str(&format!(
                " AND ({value}, date, {last_rank}, {last_id}) \
                 < ({last_value}, {last_date}, {rank}, event_id)"
            ));
        }
        // Without a leading expression, the order by rank follows the indexes.
        let by_value = if order == EventOrder::Rank { String::new() } else { value + " DESC," };
        let limit = sql.bind_value(limit);
        sql.push_str(&format!(" ORDER BY {by_value} date DESC, {rank}{tie_breaker} LIMIT {limit}"));
        self.fetch_all(sql, read_sort_key).await.map(Some)
    }

    async fn check_order_version(
        &mut self,
        stream_id: i64,
        filter: &EventFilter,
        version: i64,
    ) -> Result<OrderState> {
        match self.get_order_version(stream_id, filter).await?.cmp(&version) {
            Ordering::Equal => return Ok(OrderState::Current),
            Ordering::Less => return Ok(OrderState::Expired),
            Ordering::Greater => {}
        }
        // Old versions are deleted first, so a list's changes are complete if the first one remains.
        let text = "SELECT COUNT(*) FROM list JOIN day USING (day_id) \
            WHERE stream_id = $1 AND date BETWEEN $2 AND $3 AND variant = $4 AND order_version > $5 \
            AND list_id NOT IN (SELECT list_id FROM sort_key_log \
            WHERE stream_id = $1 AND version > $5 AND previous_version <= $5)";
        let EventFilter { date_range, list_name, .. } = filter;
        let sql =
            sql!(text, stream_id, date_range.from, date_range.to, list_name.as_str(), version);
        Ok(if self.fetch_integer(sql).await? == 0 {
            OrderState::Logged
        } else {
            OrderState::Expired
        })
    }
}

/// The availability of the sort keys at a cursor's version.
enum OrderState {
    Current,
    Logged,
    Expired,
}
