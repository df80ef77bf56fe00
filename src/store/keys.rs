//! Access keys, of which only digests are stored.

use jiff::Timestamp;

use super::{
    Db,
    sql::{SqlValue, sql},
};
use crate::model::{Result, Scope};

#[derive(Clone, Debug)]
pub struct KeyRow {
    pub name: String,
    pub digest: String,
    pub scope: Scope,
    pub created_at: Timestamp,
}

impl Db {
    pub async fn list_keys(&mut self) -> Result<Vec<KeyRow>> {
        self.fetch_all(
            sql!("SELECT name, digest, scope, created_at FROM access_key ORDER BY name"),
            |row| {
                Ok(KeyRow {
                    name: row.read_value()?,
                    digest: row.read_value()?,
                    scope: row.read_enum()?,
                    created_at: row.read_timestamp()?,
                })
            },
        )
        .await
    }

    /// Inserts `key`. Returns `false` if its name or digest already exists.
    pub async fn add_key(&mut self, key: KeyRow) -> Result<bool> {
        let text = "INSERT INTO access_key (name, digest, scope, created_at) VALUES ($1, $2, $3, $4) \
            ON CONFLICT DO NOTHING";
        Ok(self
            .execute_statement(sql!(
                text,
                key.name,
                key.digest,
                key.scope.to_string(),
                key.created_at
            ))
            .await?
            == 1)
    }

    /// Revokes the key called `name`. Returns `false` if there is none.
    pub async fn revoke_key(&mut self, name: &str) -> Result<bool> {
        let query = sql!("SELECT digest FROM access_key WHERE name = $1", name);
        let Some(digest) = self.fetch_optional(query, |row| row.read_value::<String>()).await?
        else {
            return Ok(false);
        };
        self.revoke_digest(digest.into()).await.map(|()| true)
    }

    /// Deletes the key with `digest`, if it is stored, and records its revocation.
    pub(super) async fn revoke_digest(&mut self, digest: SqlValue) -> Result<()> {
        self.execute_statement(sql!("DELETE FROM access_key WHERE digest = $1", digest.clone()))
            .await?;
        let insert = "INSERT INTO revoked_key (digest) VALUES ($1) ON CONFLICT DO NOTHING";
        self.execute_statement(sql!(insert, digest)).await?;
        self.require_keys().await
    }

    pub async fn list_revoked_digests(&mut self) -> Result<Vec<String>> {
        self.fetch_all(sql!("SELECT digest FROM revoked_key"), |row| row.read_value()).await
    }

    pub(super) async fn is_revoked(&mut self, digest: SqlValue) -> Result<bool> {
        let query = sql!("SELECT COUNT(*) FROM revoked_key WHERE digest = $1", digest);
        Ok(self.fetch_integer(query).await? > 0)
    }

    /// Permanently disables keyless access on every node that uses this database.
    pub async fn require_keys(&mut self) -> Result<()> {
        let insert = "INSERT INTO key_requirement (id) VALUES (1) ON CONFLICT DO NOTHING";
        self.execute_statement(sql!(insert)).await.map(drop)
    }

    /// Returns `true` if [`Db::require_keys`] has been committed.
    pub async fn has_key_requirement(&mut self) -> Result<bool> {
        Ok(self.fetch_integer(sql!("SELECT COUNT(*) FROM key_requirement")).await? > 0)
    }
}
