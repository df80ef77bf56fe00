//! The saved cursor of each live source.

use super::{Db, sql::sql};
use crate::model::Result;

impl Db {
    pub async fn get_source_state(&mut self, source: &str) -> Result<Option<String>> {
        self.fetch_optional(
            sql!("SELECT state FROM source_state WHERE source = $1", source),
            |row| row.read_value(),
        )
        .await
    }

    pub async fn set_source_state(&mut self, source: &str, state: &str) -> Result<()> {
        let text = "INSERT INTO source_state (source, state) VALUES ($1, $2) \
            ON CONFLICT (source) DO UPDATE SET state = excluded.state";
        self.execute_statement(sql!(text, source, state)).await.map(drop)
    }
}
