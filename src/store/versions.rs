//! The ids of edited tweets' versions.

use super::{Db, sql::sql};
use crate::model::Result;

impl Db {
    /// Returns (alias, key) for every alias of the tweets that have one of `ids` as key or alias.
    pub async fn find_versions(
        &mut self,
        stream_id: i64,
        ids: Vec<String>,
    ) -> Result<Vec<(String, String)>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let condition = self.build_in_clause(2);
        let text = format!(
            "SELECT id, key FROM tweet_version WHERE stream_id = $1 AND key {condition} UNION \
             SELECT id, key FROM tweet_version WHERE stream_id = $1 AND key IN \
             (SELECT key FROM tweet_version WHERE stream_id = $1 AND id {condition})"
        );
        self.fetch_all(sql!(text, stream_id, ids), |row| Ok((row.read_value()?, row.read_value()?)))
            .await
    }

    pub async fn has_versions(&mut self, stream_id: i64) -> Result<bool> {
        let text = "SELECT 1 FROM tweet_version WHERE stream_id = $1 LIMIT 1";
        Ok(!self.fetch_rows(sql!(text, stream_id)).await?.is_empty())
    }

    /// Inserts (version id, tweet key) pairs. Each version id must be new.
    pub async fn add_versions(
        &mut self,
        stream_id: i64,
        versions: impl IntoIterator<Item = (&String, &String)>,
    ) -> Result<()> {
        let values = versions
            .into_iter()
            .flat_map(|(id, key)| [stream_id.into(), id.as_str().into(), key.as_str().into()]);
        self.insert_rows("tweet_version", "stream_id, id, key", values.collect()).await
    }
}
