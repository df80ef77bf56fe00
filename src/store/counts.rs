//! A day's counts: the compact encoding for baselines, and the JSON element and frame counts.

use std::collections::BTreeMap;

use super::{Db, sql::sql};
use crate::model::{BurstUnit, DateRange, FrameCount, Result};

/// Identifies the version of a day's stored counts.
#[derive(Clone, Copy, Debug)]
pub struct CountsVersion {
    pub day_id: i64,
    /// The counts include every write up to this revision.
    pub revision: i64,
    pub digest: i64,
}

/// The counts of elements that are consecutive in hash order.
pub struct ElementRun {
    pub first_hash: i64,
    /// JSON: `{element: tweets}`.
    pub counts: String,
}

/// Parses `json`, the `counts` of an [`ElementRun`].
pub fn parse_run_counts(json: &str) -> Result<BTreeMap<String, u32>> {
    Ok(serde_json::from_str(json)?)
}

impl ElementRun {
    /// Returns the tweet count of each element.
    pub fn parse_counts(&self) -> Result<BTreeMap<String, u32>> {
        parse_run_counts(&self.counts)
    }

    pub fn retain_elements(&mut self, is_retained: impl Fn(&str) -> bool) -> Result<()> {
        let mut counts = self.parse_counts()?;
        counts.retain(|element, _| is_retained(element));
        self.counts = serde_json::to_string(&counts)?;
        Ok(())
    }
}

impl Db {
    pub async fn list_counts_versions(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
        unit: BurstUnit,
    ) -> Result<Vec<CountsVersion>> {
        let text = "SELECT day_id, unit_counts.revision, digest FROM day JOIN unit_counts USING (day_id) \
            WHERE stream_id = $1 AND date BETWEEN $2 AND $3 AND unit = $4";
        self.fetch_all(
            sql!(text, stream_id, date_range.from, date_range.to, unit.to_string()),
            |row| {
                Ok(CountsVersion {
                    day_id: row.read_value()?,
                    revision: row.read_value()?,
                    digest: row.read_value()?,
                })
            },
        )
        .await
    }

    pub async fn get_counts(&mut self, day_id: i64, unit: BurstUnit) -> Result<Option<Vec<u8>>> {
        let text = "SELECT counts FROM unit_counts WHERE day_id = $1 AND unit = $2";
        self.fetch_optional(sql!(text, day_id, unit.to_string()), |row| row.read_value()).await
    }

    /// Stores `counts`, unless the stored counts have a later revision.
    pub async fn upsert_counts(
        &mut self,
        version: CountsVersion,
        unit: BurstUnit,
        counts: Vec<u8>,
    ) -> Result<()> {
        let text = "INSERT INTO unit_counts (day_id, unit, revision, digest, counts) \
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT (day_id, unit) DO UPDATE \
            SET revision = excluded.revision, digest = excluded.digest, counts = excluded.counts \
            WHERE unit_counts.revision <= excluded.revision";
        let sql =
            sql!(text, version.day_id, unit.to_string(), version.revision, version.digest, counts);
        self.execute_statement(sql).await.map(drop)
    }

    /// Replaces a day's element counts and top frames.
    pub async fn replace_count_tables(
        &mut self,
        day_id: i64,
        revision: i64,
        elements: Vec<ElementRun>,
        top_frames: &[FrameCount],
    ) -> Result<()> {
        self.execute_statement(sql!("DELETE FROM element_run WHERE day_id = $1", day_id)).await?;
        let runs = elements.into_iter();
        let values = runs.flat_map(|run| [day_id.into(), run.first_hash.into(), run.counts.into()]);
        self.insert_rows("element_run", "day_id, first_hash, counts", values.collect()).await?;
        let text = "INSERT INTO top_frames (day_id, frames) VALUES ($1, $2) \
            ON CONFLICT (day_id) DO UPDATE SET frames = excluded.frames";
        self.execute_statement(sql!(text, day_id, serde_json::to_string(top_frames)?)).await?;
        let text = "UPDATE day SET tabulated_revision = $2 WHERE day_id = $1";
        self.execute_statement(sql!(text, day_id, revision)).await.map(drop)
    }

    /// Returns all element runs of `day_id`.
    pub async fn list_element_runs(&mut self, day_id: i64) -> Result<Vec<ElementRun>> {
        let sql = sql!("SELECT first_hash, counts FROM element_run WHERE day_id = $1", day_id);
        self.fetch_all(sql, |row| {
            Ok(ElementRun { first_hash: row.read_value()?, counts: row.read_value()? })
        })
        .await
    }

    pub async fn get_top_frames(&mut self, day_id: i64) -> Result<Vec<FrameCount>> {
        let sql = sql!("SELECT frames FROM top_frames WHERE day_id = $1", day_id);
        Ok(self.fetch_optional(sql, |row| row.read_json()).await?.unwrap_or_default())
    }

    /// Returns the id of each day in `date_range`, with the counts (JSON) of the run that covers `hash`.
    pub async fn find_element_runs(
        &mut self,
        stream_id: i64,
        date_range: DateRange,
        hash: i64,
    ) -> Result<Vec<(i64, Option<String>)>> {
        let text = "SELECT day_id, (SELECT counts FROM element_run \
            WHERE element_run.day_id = day.day_id AND first_hash <= $4 ORDER BY first_hash DESC LIMIT 1) \
            FROM day WHERE stream_id = $1 AND date BETWEEN $2 AND $3";
        let sql = sql!(text, stream_id, date_range.from, date_range.to, hash);
        self.fetch_all(sql, |row| Ok((row.read_value()?, row.read_value()?))).await
    }
}
