//! Days, their revisions, and the workers' leases on them.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp, civil::Date};

use super::{
    Db, StreamRow, extract_day_id,
    sql::{ColumnReader, Sql, sql},
};
use crate::model::{DateRange, Error, Result, compute_day_span, get_unix_millis};

/// A tweet that is dated at most this far ahead of the clock is not a future tweet.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(30);
/// An upper bound on the length of a day in any zone.
const MAX_DAY_LENGTH: SignedDuration = SignedDuration::from_hours(26);
/// Exceeds the number of days that can contain only future tweets.
const MAX_FUTURE_DAYS: usize = 8;

/// One day of one stream. The migration documents each column.
#[derive(Clone, Debug, Default)]
pub struct DayRow {
    pub id: i64,
    pub date: Date,
    pub tweet_count: i64,
    pub next_ordinal: i64,
    /// The time of the day's latest tweet, among those that were not in the future when it was read.
    pub latest_tweet_at: Option<Timestamp>,
    pub analysis_version: i64,
    pub written_at: i64,
    pub stale_since: i64,
    pub revision: i64,
    pub reset_revision: i64,
    pub news_revision: i64,
    pub counted_revision: i64,
    pub tabulated_revision: i64,
    pub covered_revision: i64,
    pub event_count: i64,
    pub held_until: i64,
    pub leased_until: i64,
    pub failure_count: i64,
    pub retry_at: i64,
    pub error: Option<String>,
    pub retained_until: i64,
    pub sealed: bool,
}

impl DayRow {
    /// Returns the row ids that have been assigned to the day's tweets.
    pub fn get_assigned_row_ids(&self) -> Range<i64> {
        self.id << 32..(self.id << 32) + self.next_ordinal
    }

    /// Returns the range of all row ids that the day's tweets can have.
    pub fn get_row_id_range(&self) -> Range<i64> {
        self.id << 32..(self.id + 1) << 32
    }
}

/// A summary of the tweets that were appended to a day.
pub struct DayWrite {
    pub added_count: usize,
    pub latest_tweet_at: Option<Timestamp>,
    pub analysis_version: i64,
    pub retained_until: i64,
}

/// The revisions of a day that a worker has processed.
pub struct DayProgress {
    pub counted_revision: i64,
    pub covered_revision: i64,
    pub version: i64,
    /// When the worker read the day.
    pub read_at: i64,
}

const COLUMNS: &str = "day_id, date, tweet_count, next_ordinal, latest_tweet_at, analysis_version, \
    written_at, stale_since, revision, reset_revision, news_revision, counted_revision, tabulated_revision, \
    covered_revision, event_count, held_until, claimed_until, failures, retry_at, error, \
    kept_until, sealed";

/// Marks the updated days as stale from revision `$1`, which forces a full reload.
const RESET_STATEMENT: &str = "UPDATE day SET revision = $1, reset_revision = $1, retry_at = 0";

fn read_day(row: &mut ColumnReader<'_>) -> Result<DayRow> {
    Ok(DayRow {
        id: row.read_value()?,
        date: row.read_date()?,
        tweet_count: row.read_value()?,
        next_ordinal: row.read_value()?,
        latest_tweet_at: row
            .read_value::<Option<i64>>()?
            .map(Timestamp::from_millisecond)
            .transpose()?,
        analysis_version: row.read_value()?,
        written_at: row.read_value()?,
        stale_since: row.read_value()?,
        revision: row.read_value()?,
        reset_revision: row.read_value()?,
        news_revision: row.read_value()?,
        counted_revision: row.read_value()?,
        tabulated_revision: row.read_value()?,
        covered_revision: row.read_value()?,
        event_count: row.read_value()?,
        held_until: row.read_value()?,
        leased_until: row.read_value()?,
        failure_count: row.read_value()?,
        retry_at: row.read_value()?,
        error: row.read_value()?,
        retained_until: row.read_value()?,
        sealed: row.read_value()?,
    })
}

impl Db {
    /// Returns a stream's days in `date_range`, oldest first.
    pub async fn list_days(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
    ) -> Result<Vec<DayRow>> {
        let text = format!(
            "SELECT {COLUMNS} FROM day WHERE stream_id = $1 AND date BETWEEN $2 AND $3 ORDER BY date"
        );
        self.query_days(stream_id, sql!(text, stream_id, date_range.from, date_range.to)).await
    }

    /// Returns the day with `day_id`, which must exist.
    pub async fn get_day(&mut self, stream_id: i64, day_id: i64) -> Result<DayRow> {
        let sql = sql!(format!("SELECT {COLUMNS} FROM day WHERE day_id = $1"), day_id);
        let day = self.query_days(stream_id, sql).await?.pop();
        day.ok_or_else(|| Error::internal(format!("there is no day with the id {day_id}")))
    }

    /// Reads the days that `sql` selects, and excludes future tweets from their `latest_tweet_at`.
    async fn query_days(&mut self, stream_id: i64, sql: Sql) -> Result<Vec<DayRow>> {
        let mut days = self.fetch_all(sql, read_day).await?;
        let now = Timestamp::now().checked_add(MAX_CLOCK_SKEW)?;
        for day in &mut days {
            let Some(future_time) = day.latest_tweet_at.filter(|&time| time > now) else {
                continue;
            };
            let text = "SELECT place, created_at FROM tweet WHERE created_at BETWEEN $2 AND $3 \
                AND +stream_id = $1 ORDER BY created_at DESC LIMIT 1";
            let sql = sql!(text, stream_id, future_time.checked_sub(MAX_DAY_LENGTH)?, now);
            let latest = self
                .fetch_optional(sql, |row| Ok((row.read_value()?, row.read_timestamp()?)))
                .await?;
            day.latest_tweet_at = latest
                .filter(|&(row_id, _)| extract_day_id(row_id) == day.id)
                .map(|(_, time)| time);
        }
        Ok(days)
    }

    /// Returns the last day in `date_range` that has tweets, or had tweets before it was sealed.
    pub async fn find_last_day(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
    ) -> Result<Option<DayRow>> {
        self.find_boundary_day(stream_id, date_range, "tweet_count > 0 ORDER BY date DESC").await
    }

    pub async fn find_first_day(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
    ) -> Result<Option<DayRow>> {
        self.find_boundary_day(stream_id, date_range, "tweet_count > 0 ORDER BY date").await
    }

    /// Returns the day of the latest tweet that is not dated in the future.
    pub async fn find_latest_day(&mut self, stream_id: i64) -> Result<Option<DayRow>> {
        let text = format!(
            "SELECT {COLUMNS} FROM day WHERE stream_id = $1 AND tweet_count > 0 ORDER BY date DESC LIMIT $2"
        );
        let days = self.query_days(stream_id, sql!(text, stream_id, MAX_FUTURE_DAYS)).await?;
        Ok(days.into_iter().find(|day| day.latest_tweet_at.is_some()))
    }

    async fn find_boundary_day(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
        filter_and_order: &str,
    ) -> Result<Option<DayRow>> {
        let text = format!(
            "SELECT {COLUMNS} FROM day WHERE stream_id = $1 AND date BETWEEN $2 AND $3 AND {filter_and_order} LIMIT 1"
        );
        Ok(self
            .query_days(stream_id, sql!(text, stream_id, date_range.from, date_range.to))
            .await?
            .pop())
    }

    pub async fn create_day(&mut self, stream_id: i64, date: Date) -> Result<DayRow> {
        let text = "INSERT INTO day (stream_id, date) VALUES ($1, $2) RETURNING day_id";
        Ok(DayRow {
            id: self.fetch_integer(sql!(text, stream_id, date)).await?,
            date,
            ..DayRow::default()
        })
    }

    /// Records appended tweets. `day` must have been read under the stream's lock.
    pub async fn append_to_day(
        &mut self,
        stream: &StreamRow,
        day: &DayRow,
        write: DayWrite,
    ) -> Result<()> {
        let has_uniform_version =
            day.tweet_count == 0 || day.analysis_version == write.analysis_version;
        self.execute_statement(sql!(
            "UPDATE day SET revision = $2, tweet_count = tweet_count + $3, \
             next_ordinal = next_ordinal + $3, analysis_version = $5, \
             latest_tweet_at = CASE WHEN latest_tweet_at > $4 THEN latest_tweet_at ELSE $4 END, \
             written_at = $6, stale_since = CASE stale_since WHEN 0 THEN $6 ELSE stale_since END, \
             kept_until = $7 WHERE day_id = $1",
            day.id,
            stream.revision,
            write.added_count,
            write.latest_tweet_at.map(|time| time.as_millisecond()),
            if has_uniform_version { write.analysis_version } else { 0 },
            get_unix_millis(),
            write.retained_until,
        ))
        .await
        .map(drop)
    }

    /// Advances the `reset_revision` of `day`. If it is unsealed, also subtracts `removed_count` from
    /// its tweets, makes it stale and deletes its stored frame counts.
    pub async fn record_removal(
        &mut self,
        stream: &StreamRow,
        day: &DayRow,
        removed_count: usize,
    ) -> Result<()> {
        if day.sealed {
            let text = "UPDATE day SET reset_revision = $1 WHERE day_id = $2";
            return self.execute_statement(sql!(text, stream.revision, day.id)).await.map(drop);
        }
        let text = format!("{RESET_STATEMENT}, tweet_count = tweet_count - $3 WHERE day_id = $2");
        self.execute_statement(sql!(text, stream.revision, day.id, removed_count)).await?;
        self.execute_statement(sql!("DELETE FROM top_frames WHERE day_id = $1", day.id)).await?;
        self.refresh_latest_time(stream, day).await
    }

    /// Sets the `latest_tweet_at` of `day` from the stored tweets.
    pub async fn refresh_latest_time(&mut self, stream: &StreamRow, day: &DayRow) -> Result<()> {
        let time_range = compute_day_span(day.date, &stream.zone)?;
        let text = "UPDATE day SET latest_tweet_at = (SELECT created_at FROM tweet \
            WHERE created_at >= $3 AND created_at < $4 AND +tweet.stream_id = $2 \
            ORDER BY created_at DESC LIMIT 1) WHERE day_id = $1";
        self.execute_statement(sql!(text, day.id, stream.id, time_range.start, time_range.end))
            .await
            .map(drop)
    }

    /// Marks the unsealed days in `date_range` for recomputation from their tweets. Returns their count.
    pub async fn reset_days(
        &mut self,
        stream: &StreamRow,
        date_range: DateRange,
        should_reanalyze: bool,
    ) -> Result<u64> {
        let text = format!(
            "{RESET_STATEMENT}, analysis_version = CASE WHEN $5 THEN 0 ELSE analysis_version END \
             WHERE stream_id = $2 AND date BETWEEN $3 AND $4 AND NOT sealed"
        );
        self.execute_statement(sql!(
            text,
            stream.revision,
            stream.id,
            date_range.from,
            date_range.to,
            should_reanalyze
        ))
        .await
    }

    /// Resets the days that were computed with a version other than `version`. Returns their count.
    pub async fn reset_outdated_days(&mut self, stream: &StreamRow, version: i64) -> Result<u64> {
        let text = format!(
            "{RESET_STATEMENT} WHERE stream_id = $2 AND covered_version NOT IN (0, $3) AND NOT sealed"
        );
        self.execute_statement(sql!(text, stream.revision, stream.id, version)).await
    }

    /// Marks the unsealed days in `date_range` for relinking of their events to articles.
    pub async fn mark_news_stale(
        &mut self,
        stream: &StreamRow,
        date_range: DateRange,
    ) -> Result<()> {
        let text = "UPDATE day SET news_revision = $1 \
            WHERE stream_id = $2 AND date BETWEEN $3 AND $4 AND NOT sealed";
        self.execute_statement(sql!(
            text,
            stream.revision,
            stream.id,
            date_range.from,
            date_range.to
        ))
        .await
        .map(drop)
    }

    /// Blocks workers from the days in `date_range` until `until_ms` (Unix milliseconds); 0 unblocks them.
    pub async fn defer_days(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
        until_ms: i64,
    ) -> Result<()> {
        let text = "UPDATE day SET held_until = $4 \
            WHERE stream_id = $1 AND date BETWEEN $2 AND $3 AND held_until <> $4";
        self.execute_statement(sql!(text, stream_id, date_range.from, date_range.to, until_ms))
            .await
            .map(drop)
    }

    /// Leases `day_id` until `expires_at_ms`. Returns `false` if another worker has an unexpired lease.
    pub async fn acquire_day_lease(
        &mut self,
        day_id: i64,
        lease_token: i64,
        expires_at_ms: i64,
    ) -> Result<bool> {
        let text = "UPDATE day SET claim = $2, claimed_until = $3 \
            WHERE day_id = $1 AND claimed_until < $4";
        Ok(self
            .execute_statement(sql!(text, day_id, lease_token, expires_at_ms, get_unix_millis()))
            .await?
            == 1)
    }

    /// Sets the lease expiry to `expires_at_ms` (Unix milliseconds); 0 releases the lease.
    /// Returns `false` if `lease_token` no longer owns the lease on `day_id`.
    pub async fn set_lease_expiry(
        &mut self,
        day_id: i64,
        lease_token: i64,
        expires_at_ms: i64,
    ) -> Result<bool> {
        let text = "UPDATE day SET claimed_until = $3 WHERE day_id = $1 AND claim = $2 AND claimed_until > 0";
        Ok(self.execute_statement(sql!(text, day_id, lease_token, expires_at_ms)).await? == 1)
    }

    pub async fn record_progress(&mut self, day_id: i64, progress: &DayProgress) -> Result<()> {
        self.execute_statement(sql!(
            "UPDATE day SET counted_revision = $2, covered_revision = $3, covered_version = $4, \
             failures = 0, retry_at = 0, error = NULL, \
             stale_since = CASE WHEN revision > $2 THEN $5 ELSE 0 END WHERE day_id = $1",
            day_id,
            progress.counted_revision,
            progress.covered_revision,
            progress.version,
            progress.read_at,
        ))
        .await
        .map(drop)
    }

    pub async fn record_failure(&mut self, day_id: i64, error: &str, retry_at: i64) -> Result<()> {
        let text =
            "UPDATE day SET failures = failures + 1, error = $2, retry_at = $3 WHERE day_id = $1";
        self.execute_statement(sql!(text, day_id, error, retry_at)).await.map(drop)
    }

    pub async fn set_analysis_version(&mut self, day_id: i64, version: i64) -> Result<()> {
        let text = "UPDATE day SET analysis_version = $2 WHERE day_id = $1";
        self.execute_statement(sql!(text, day_id, version)).await.map(drop)
    }

    /// Seals `day`. Returns `false` if its revision has changed since it was read.
    pub async fn seal_day(&mut self, day: &DayRow) -> Result<bool> {
        let text = "UPDATE day SET sealed = TRUE WHERE day_id = $1 AND revision = $2";
        Ok(self.execute_statement(sql!(text, day.id, day.revision)).await? == 1)
    }

    /// Deletes the counts of a sealed day and unseals it.
    pub async fn clear_day(&mut self, stream: &StreamRow, day: &DayRow) -> Result<()> {
        for table in ["unit_counts", "element_run", "top_frames"] {
            self.execute_statement(sql!(format!("DELETE FROM {table} WHERE day_id = $1"), day.id))
                .await?;
        }
        let text = format!(
            "{RESET_STATEMENT}, tweet_count = 0, event_count = 0, latest_tweet_at = NULL, sealed = FALSE \
             WHERE day_id = $2"
        );
        self.execute_statement(sql!(text, stream.revision, day.id)).await.map(drop)
    }
}
