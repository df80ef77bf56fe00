//! Streams, and the row lock that serializes their writes.

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{
    Db, Store,
    sql::{ColumnReader, sql},
};
use crate::model::{
    Error, ErrorKind, Result, StreamSettings, add_days, parse_timezone, to_local_date,
};

/// A snapshot of a stream's row.
#[derive(Clone, Debug)]
pub struct StreamRow {
    pub id: i64,
    pub name: String,
    pub settings: StreamSettings,
    pub zone: TimeZone,
    /// The time zone of its first tweets; `None` until the zone changes.
    pub first_zone: Option<TimeZone>,
    pub revision: i64,
    pub awaited_revision: i64,
    pub last_change: i64,
    pub article_count: i64,
    pub trained_size: i64,
    pub trained_at: i64,
}

impl StreamRow {
    /// Returns a placeholder stream that is not stored, so its id matches no row.
    pub fn new_placeholder(name: &str) -> Self {
        Self {
            id: 0,
            name: name.to_owned(),
            settings: StreamSettings::default(),
            zone: TimeZone::UTC,
            first_zone: None,
            revision: 0,
            awaited_revision: 0,
            last_change: 0,
            article_count: 0,
            trained_size: 0,
            trained_at: 0,
        }
    }

    /// Returns the oldest date within `retention_days`, or `None` if that setting is unset.
    pub fn compute_retention_cutoff(&self) -> Option<Date> {
        let retention_days = self.settings.retention_days?;
        Some(add_days(to_local_date(Timestamp::now(), &self.zone), -i64::from(retention_days)))
    }
}

const COLUMNS: &str = "stream_id, name, settings, first_zone, revision, awaited_revision, \
    last_change, article_count, trained_size, trained_at";

fn read_stream(row: &mut ColumnReader<'_>) -> Result<StreamRow> {
    let (id, name, settings): (_, _, StreamSettings) =
        (row.read_value()?, row.read_value()?, row.read_json()?);
    Ok(StreamRow {
        id,
        name,
        zone: parse_timezone(&settings.timezone)?,
        settings,
        first_zone: row.read_value::<Option<&str>>()?.map(parse_timezone).transpose()?,
        revision: row.read_value()?,
        awaited_revision: row.read_value()?,
        last_change: row.read_value()?,
        article_count: row.read_value()?,
        trained_size: row.read_value()?,
        trained_at: row.read_value()?,
    })
}

impl Store {
    /// Begins a write transaction, locks the stream `name`, which must exist, and increments its revision.
    pub async fn begin_revision(&self, name: &str) -> Result<(Db, StreamRow)> {
        let mut db = self.begin_write().await?;
        let stream =
            db.increment_revision(name).await?.ok_or_else(|| Error::stream_not_found(name))?;
        Ok((db, stream))
    }
}

impl Db {
    pub async fn list_streams(&mut self) -> Result<Vec<StreamRow>> {
        self.fetch_all(sql!(format!("SELECT {COLUMNS} FROM stream ORDER BY name")), read_stream)
            .await
    }

    pub async fn find_stream(&mut self, name: &str) -> Result<Option<StreamRow>> {
        let text = format!("SELECT {COLUMNS} FROM stream WHERE name = $1");
        self.fetch_optional(sql!(text, name), read_stream).await
    }

    /// Locks the stream `name` until the transaction ends, and increments its revision.
    pub async fn increment_revision(&mut self, name: &str) -> Result<Option<StreamRow>> {
        let text = format!(
            "UPDATE stream SET revision = revision + 1 WHERE name = $1 RETURNING {COLUMNS}"
        );
        self.fetch_optional(sql!(text, name), read_stream).await
    }

    /// Like [`Db::increment_revision`], but creates a missing stream unless `limit` streams exist.
    pub async fn increment_revision_or_create_stream(
        &mut self,
        name: &str,
        limit: u32,
    ) -> Result<StreamRow> {
        if let Some(stream) = self.increment_revision(name).await? {
            return Ok(stream);
        }
        let insert = "INSERT INTO stream (name, settings) SELECT $1, $2 \
            WHERE (SELECT COUNT(*) FROM stream) < $3 ON CONFLICT DO NOTHING";
        let settings = serde_json::to_string(&StreamSettings::default())?;
        self.execute_statement(sql!(insert, name, settings, limit)).await?;
        self.increment_revision(name).await?.ok_or_else(|| {
            let detail = format!("cannot create the stream `{name}`: `limits.streams` is {limit}");
            Error::new(ErrorKind::Conflict, "too_many_streams", detail)
        })
    }

    /// Locks a stream without incrementing its revision.
    pub async fn lock_stream(&mut self, stream_id: i64) -> Result<Option<StreamRow>> {
        let text = format!(
            "UPDATE stream SET revision = revision WHERE stream_id = $1 RETURNING {COLUMNS}"
        );
        self.fetch_optional(sql!(text, stream_id), read_stream).await
    }

    pub async fn set_stream_settings(
        &mut self,
        stream_id: i64,
        settings: &StreamSettings,
    ) -> Result<()> {
        let text = "UPDATE stream SET settings = $2 WHERE stream_id = $1";
        self.execute_statement(sql!(text, stream_id, serde_json::to_string(settings)?))
            .await
            .map(drop)
    }

    /// Stores the outgoing `zone` as `first_zone`, if that is unset and the stream has days or articles.
    pub async fn record_first_zone(&mut self, stream_id: i64, zone: &str) -> Result<()> {
        let text = "UPDATE stream SET first_zone = $2 WHERE stream_id = $1 AND first_zone IS NULL \
            AND (article_count > 0 OR EXISTS (SELECT 1 FROM day WHERE stream_id = $1))";
        self.execute_statement(sql!(text, stream_id, zone)).await.map(drop)
    }

    /// Signals to workers that a reader is waiting for `revision`.
    pub async fn set_awaited_revision(&mut self, stream_id: i64, revision: i64) -> Result<()> {
        let text = "UPDATE stream SET awaited_revision = $2 WHERE stream_id = $1 AND awaited_revision < $2";
        self.execute_statement(sql!(text, stream_id, revision)).await.map(drop)
    }

    /// Deletes a locked stream and all its data. Returns the number of deleted tweets.
    pub async fn delete_stream(&mut self, stream_id: i64) -> Result<u64> {
        let tweet_count = self
            .execute_statement(sql!("DELETE FROM tweet WHERE stream_id = $1", stream_id))
            .await?;
        self.execute_statement(sql!("DELETE FROM stream WHERE stream_id = $1", stream_id)).await?;
        Ok(tweet_count)
    }
}
