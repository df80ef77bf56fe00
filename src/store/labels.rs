//! Judges' labels. A label is stored under its original event id, and merges are resolved on read.

use jiff::{Timestamp, civil::Date};

use super::{
    Db, EventLocation,
    sql::{ColumnReader, Sql, sql},
};
use crate::model::{DateRange, Result};

/// One judge's label for one event.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelRow {
    pub event_id: String,
    pub judge: String,
    pub list_name: String,
    pub date: Date,
    pub is_real: bool,
    pub labeled_at: Timestamp,
}

/// A subquery that adds the current id of each label's event, after merges, as `resolved_event_id`.
const RESOLVED_LABELS: &str = "(SELECT label.*, COALESCE(successor_id, event_id) AS resolved_event_id FROM label \
    LEFT JOIN event_successor USING (event_id)) AS resolved_label";

fn read_label(row: &mut ColumnReader<'_>) -> Result<LabelRow> {
    Ok(LabelRow {
        event_id: row.read_value()?,
        judge: row.read_value()?,
        list_name: row.read_value()?,
        date: row.read_date()?,
        is_real: row.read_value()?,
        labeled_at: row.read_timestamp()?,
    })
}

/// Builds the query for the labels that satisfy `condition`. Among one judge's labels on merged
/// events, the label of the surviving event sorts first, followed by the most recent.
fn build_label_query(condition: &str) -> String {
    format!(
        "SELECT resolved_event_id, judge, variant, date, is_real, given_at FROM {RESOLVED_LABELS} \
         WHERE stream_id = $1 AND {condition} \
         ORDER BY resolved_event_id, judge, event_id = resolved_event_id DESC, given_at DESC, event_id"
    )
}

impl Db {
    /// Returns the labels in `date_range`, one for each event and judge, ordered by event and judge.
    pub async fn list_labels(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
    ) -> Result<Vec<LabelRow>> {
        let text = build_label_query("date BETWEEN $2 AND $3");
        self.query_effective_labels(sql!(text, stream_id, date_range.from, date_range.to)).await
    }

    /// Returns the labels of `event_id` and of the events merged into it, ordered by judge.
    pub async fn list_event_labels(
        &mut self,
        stream_id: i64,
        event_id: &str,
    ) -> Result<Vec<LabelRow>> {
        self.query_effective_labels(sql!(
            build_label_query("resolved_event_id = $2"),
            stream_id,
            event_id
        ))
        .await
    }

    async fn query_effective_labels(&mut self, sql: Sql) -> Result<Vec<LabelRow>> {
        let mut labels = self.fetch_all(sql, read_label).await?;
        labels.dedup_by(|a, b| a.event_id == b.event_id && a.judge == b.judge);
        Ok(labels)
    }

    /// Returns the location of a labelled event, even if it has since been removed from its list.
    pub async fn locate_labelled_event(&mut self, event_id: &str) -> Result<Option<EventLocation>> {
        let text = format!(
            "SELECT name, resolved_event_id, date, variant FROM {RESOLVED_LABELS} JOIN stream USING (stream_id) \
             WHERE $1 IN (event_id, resolved_event_id) ORDER BY name LIMIT 1"
        );
        self.fetch_optional(sql!(text, event_id), |row| {
            let (stream, event_id) = (row.read_value()?, row.read_value()?);
            Ok(EventLocation {
                stream,
                event_id,
                date: row.read_date()?,
                list_name: row.read_value()?,
            })
        })
        .await
    }

    /// Stores `label`, replacing the judge's previous label for the event.
    pub async fn upsert_label(&mut self, stream_id: i64, label: &LabelRow) -> Result<()> {
        let text = "INSERT INTO label (stream_id, event_id, judge, variant, date, is_real, given_at) \
            VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (stream_id, event_id, judge) \
            DO UPDATE SET is_real = excluded.is_real, given_at = excluded.given_at";
        let LabelRow { event_id, judge, list_name, date, is_real, labeled_at } = label.clone();
        let sql = sql!(text, stream_id, event_id, judge, list_name, date, is_real, labeled_at);
        self.execute_statement(sql).await.map(drop)
    }

    /// Deletes the labels of `judge` from `event_id` and from the events merged into it.
    pub async fn delete_label(
        &mut self,
        stream_id: i64,
        event_id: &str,
        judge: &str,
    ) -> Result<()> {
        let text = format!(
            "DELETE FROM label WHERE stream_id = $1 AND judge = $3 AND event_id IN \
             (SELECT event_id FROM {RESOLVED_LABELS} WHERE stream_id = $1 AND resolved_event_id = $2)"
        );
        self.execute_statement(sql!(text, stream_id, event_id, judge)).await.map(drop)
    }

    /// Returns the id, list name and `newsworthy` flag of each event in the labelled lists of `date_range`.
    pub async fn list_events_in_labelled_lists(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
    ) -> Result<Vec<(String, String, bool)>> {
        let text = "SELECT event_id, variant, newsworthy FROM (SELECT DISTINCT stream_id, date, variant \
            FROM label WHERE stream_id = $1 AND date BETWEEN $2 AND $3) AS labelled \
            JOIN day USING (stream_id, date) JOIN list USING (day_id, variant) JOIN event USING (list_id)";
        let sql = sql!(text, stream_id, date_range.from, date_range.to);
        self.fetch_all(sql, |row| Ok((row.read_value()?, row.read_value()?, row.read_value()?)))
            .await
    }
}
