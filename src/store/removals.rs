//! Tombstones and restrictions: the records that prevent removed tweets from being stored again.

use super::{Db, sql::sql};
use crate::model::{Restriction, Result};

/// The latest notice for one subject and reason.
#[derive(Clone, Debug, PartialEq)]
pub struct RestrictionRow {
    /// A post's key, or `@` and an account id.
    pub subject: String,
    pub restriction: Restriction,
    /// `false` once the restriction is lifted.
    pub is_active: bool,
}

impl Db {
    /// Returns those of `keys` that have a tombstone.
    pub async fn find_tombstones(
        &mut self,
        stream_id: i64,
        keys: Vec<String>,
    ) -> Result<Vec<String>> {
        let text = format!(
            "SELECT key FROM tombstone WHERE stream_id = $1 AND key {}",
            self.build_in_clause(2)
        );
        self.fetch_all(sql!(text, stream_id, keys), |row| row.read_value()).await
    }

    /// Returns whether the stream has any tombstone, and whether it has any restriction.
    pub async fn has_removals(&mut self, stream_id: i64) -> Result<(bool, bool)> {
        let text = "SELECT EXISTS (SELECT 1 FROM tombstone WHERE stream_id = $1), \
            EXISTS (SELECT 1 FROM restriction WHERE stream_id = $1)";
        let flags = self
            .fetch_optional(sql!(text, stream_id), |row| Ok((row.read_value()?, row.read_value()?)))
            .await?;
        Ok(flags.unwrap_or_default())
    }

    pub async fn insert_tombstones(&mut self, stream_id: i64, mut keys: Vec<String>) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        keys.sort_unstable();
        keys.dedup();
        let mut existing = self.find_tombstones(stream_id, keys.clone()).await?;
        existing.sort_unstable();
        keys.retain(|key| existing.binary_search(key).is_err());
        let values = keys.into_iter().flat_map(|key| [stream_id.into(), key.into()]).collect();
        self.insert_rows("tombstone", "stream_id, key", values).await
    }

    /// Returns the restrictions of `subjects`, including lifted ones.
    pub async fn find_restrictions(
        &mut self,
        stream_id: i64,
        subjects: Vec<String>,
    ) -> Result<Vec<RestrictionRow>> {
        let text = format!(
            "SELECT subject, reason, sequence, is_active FROM restriction \
             WHERE stream_id = $1 AND subject {}",
            self.build_in_clause(2)
        );
        self.fetch_all(sql!(text, stream_id, subjects), |row| {
            let (subject, reason, sequence) =
                (row.read_value()?, row.read_enum()?, row.read_value()?);
            let restriction = Restriction { reason, sequence };
            Ok(RestrictionRow { subject, restriction, is_active: row.read_value()? })
        })
        .await
    }

    /// Replaces all restrictions of the subjects that occur in `rows`.
    pub async fn replace_restrictions(
        &mut self,
        stream_id: i64,
        rows: Vec<RestrictionRow>,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let subjects: Vec<_> = rows.iter().map(|row| row.subject.clone()).collect();
        let text = format!(
            "DELETE FROM restriction WHERE stream_id = $1 AND subject {}",
            self.build_in_clause(2)
        );
        self.execute_statement(sql!(text, stream_id, subjects)).await?;
        let values = rows.into_iter().flat_map(|row| {
            let Restriction { reason, sequence } = row.restriction;
            let (subject, reason) = (row.subject.into(), reason.to_string().into());
            [stream_id.into(), subject, reason, sequence.into(), row.is_active.into()]
        });
        let columns = "stream_id, subject, reason, sequence, is_active";
        self.insert_rows("restriction", columns, values.collect()).await
    }
}
