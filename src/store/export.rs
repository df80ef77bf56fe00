//! Exports and imports whole tables as rows of JSON values.

use base64::{Engine, engine::general_purpose::STANDARD};
use foldhash::HashMap;
use serde_json::{Value as Json, json};

use super::{
    Db, extract_day_id,
    sql::{ColumnReader, SqlValue, sql},
};
use crate::model::{Error, ErrorKind, Result};

/// A table that is included in exports.
#[derive(Clone, Copy, Debug)]
pub struct ExportTable {
    pub name: &'static str,
    /// The primary key, by which rows are paged.
    primary_key: &'static str,
    /// Lower for tables whose rows can be megabytes in size.
    rows_per_page: usize,
}

const fn define_table(
    name: &'static str,
    primary_key: &'static str,
    rows_per_page: usize,
) -> ExportTable {
    ExportTable { name, primary_key, rows_per_page }
}

/// Each table follows the tables that it references. Tables that can conflict are first, to fail fast.
pub const EXPORT_TABLES: [ExportTable; 27] = [
    define_table("key_requirement", "id", 1024),
    define_table("revoked_key", "digest", 1024),
    define_table("access_key", "name", 1024),
    define_table("stream", "stream_id", 64),
    define_table("source_state", "source", 1024),
    define_table("day", "day_id", 1024),
    define_table("tweet", "place", 2048),
    define_table("tweet_version", "stream_id, id", 4096),
    define_table("tombstone", "stream_id, key", 4096),
    define_table("restriction", "stream_id, subject, reason", 4096),
    define_table("sealed_tweet", "place", 4096),
    define_table("sealed_reference", "stream_id, hash, place", 4096),
    define_table("unit_counts", "day_id, unit", 2),
    define_table("element_run", "day_id, first_hash", 256),
    define_table("top_frames", "day_id", 16),
    define_table("list", "list_id", 16),
    define_table("event", "event_id", 1024),
    define_table("event_detail", "event_id", 256),
    define_table("event_successor", "event_id", 4096),
    define_table("former_event", "list_id, event_id", 1024),
    define_table("quote", "event_id, key, source", 4096),
    define_table("label", "stream_id, event_id, judge", 4096),
    define_table("article", "stream_id, ordinal", 32),
    define_table("latent_model", "stream_id", 1),
    define_table("delivery", "delivery_id", 4096),
    define_table("alert", "stream_id, watch, event_id", 1024),
    define_table("webhook_endpoint", "url_hash", 1024),
];

/// Columns that store the state of running processes, which is invalid in another database.
const TRANSIENT_COLUMNS: [&str; 7] = [
    "awaited_revision",
    "training_until",
    "held_until",
    "claim",
    "claimed_until",
    "leased_until",
    "order_version",
];

#[derive(Clone, Debug)]
pub struct ExportColumn {
    pub name: String,
    column_type: ExportColumnType,
}

#[derive(Clone, Copy, Debug)]
enum ExportColumnType {
    Bool,
    Integer,
    Real,
    Text,
    /// Encoded as Base64.
    Bytes,
}

impl ExportColumnType {
    fn from_sql_type(sql_type: &str) -> Result<Self> {
        Ok(match sql_type.to_uppercase().as_str() {
            "BOOLEAN" => Self::Bool,
            "INTEGER" | "BIGINT" => Self::Integer,
            "DOUBLE PRECISION" => Self::Real,
            "TEXT" => Self::Text,
            "BLOB" | "BYTEA" => Self::Bytes,
            other => return Err(Error::internal(format!("a {other} column cannot be exported"))),
        })
    }

    fn read_json(self, row: &mut ColumnReader<'_>) -> Result<Json> {
        Ok(match self {
            Self::Bool => json!(row.read_value::<bool>()?),
            Self::Integer => json!(row.read_value::<Option<i64>>()?),
            Self::Real => json!(row.read_value::<Option<f64>>()?),
            Self::Text => json!(row.read_value::<Option<&str>>()?),
            Self::Bytes => STANDARD.encode(row.read_value::<&[u8]>()?).into(),
        })
    }

    fn parse_cell(self, cell: Json) -> Option<SqlValue> {
        Some(match (self, cell) {
            (Self::Bool, Json::Bool(flag)) => flag.into(),
            (Self::Integer, Json::Null) => SqlValue::Integer(None),
            (Self::Integer, number) => number.as_i64()?.into(),
            (Self::Real, Json::Null) => SqlValue::Real(None),
            (Self::Real, number) => number.as_f64()?.into(),
            (Self::Text, Json::Null) => SqlValue::Text(None),
            (Self::Text, Json::String(text)) => text.into(),
            (Self::Bytes, Json::String(text)) => STANDARD.decode(text).ok()?.into(),
            _ => return None,
        })
    }
}

fn join_column_names(columns: &[ExportColumn]) -> String {
    columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ")
}

impl Db {
    /// Disables the idle timeout, so that the transaction can wait for a slow file or pipe. The
    /// transaction must not lock a stream that is in use.
    pub async fn disable_idle_timeout(&mut self) -> Result<()> {
        if self.is_postgres() {
            self.execute_statement(sql!("SET LOCAL idle_in_transaction_session_timeout = 0"))
                .await?;
        }
        Ok(())
    }

    /// Returns the exported columns of `table`.
    pub async fn list_export_columns(&mut self, table: ExportTable) -> Result<Vec<ExportColumn>> {
        let text = if self.is_postgres() {
            "SELECT attname::text, format_type(atttypid, NULL) FROM pg_attribute \
             WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        } else {
            "SELECT name, type FROM pragma_table_info($1) ORDER BY cid"
        };
        let read_column = |row: &mut ColumnReader<'_>| {
            Ok(ExportColumn {
                name: row.read_value()?,
                column_type: ExportColumnType::from_sql_type(row.read_value()?)?,
            })
        };
        let mut columns = self.fetch_all(sql!(text, table.name), read_column).await?;
        columns.retain(|column| !TRANSIENT_COLUMNS.contains(&column.name.as_str()));
        Ok(columns)
    }

    /// Returns the page of `table` after `last_row`, or the first page if it is `None`.
    pub async fn fetch_export_page(
        &mut self,
        table: ExportTable,
        columns: &[ExportColumn],
        last_row: Option<&[Json]>,
    ) -> Result<Vec<Vec<Json>>> {
        let ExportTable { name, primary_key, rows_per_page } = table;
        let mut sql = sql!(format!("SELECT {} FROM {name}", join_column_names(columns)));
        if let Some(last_row) = last_row {
            let placeholders = primary_key.split(", ").map(|key_column| {
                let index = columns.iter().position(|column| column.name == key_column)?;
                Some(
                    sql.bind_value(columns[index].column_type.parse_cell(last_row[index].clone())?),
                )
            });
            let placeholders = placeholders.collect::<Option<Vec<_>>>();
            let placeholders = placeholders
                .ok_or_else(|| Error::internal(format!("{name} has no key {primary_key}")))?;
            sql.push_str(&format!(" WHERE ({primary_key}) > ({})", placeholders.join(", ")));
        }
        sql.push_str(&format!(" ORDER BY {primary_key} LIMIT {rows_per_page}"));
        self.fetch_all(sql, |row| {
            columns.iter().map(|column| column.column_type.read_json(row)).collect()
        })
        .await
    }
}

/// Imports exported rows into a database, assigning new ids to streams, days and lists.
pub struct ExportImporter {
    pub db: Db,
    /// Maps (table name, exported id) to the new id.
    id_map: HashMap<(&'static str, i64), i64>,
}

/// The tables with database-generated ids, each with the name of its id column in all tables.
const GENERATED_ID_TABLES: [(&str, &str); 3] =
    [("stream", "stream_id"), ("day", "day_id"), ("list", "list_id")];

impl ExportImporter {
    pub fn new(db: Db) -> Self {
        Self { db, id_map: HashMap::default() }
    }

    pub async fn import_rows(
        &mut self,
        table: ExportTable,
        columns: &[ExportColumn],
        rows: Vec<Vec<Json>>,
    ) -> Result<()> {
        let build_mismatch_error = || {
            let detail = format!("the export is damaged: a row does not fit `{}`", table.name);
            Error::new(ErrorKind::Invalid, "damaged_export", detail)
        };
        let mut values = Vec::new();
        for row in rows {
            let row = self.convert_row(table, columns, row).ok_or_else(build_mismatch_error)?;
            let get_cell = |name| {
                let index = columns.iter().position(|column| column.name == name);
                index.map(|index| row[index].clone()).ok_or_else(build_mismatch_error)
            };
            match table.name {
                "key_requirement" => {
                    self.db.require_keys().await?;
                    continue;
                }
                "revoked_key" => {
                    self.db.revoke_digest(get_cell("digest")?).await?;
                    continue;
                }
                "access_key" if self.db.is_revoked(get_cell("digest")?).await? => continue,
                "access_key"
                    if !self.is_new_key(get_cell("name")?, get_cell("digest")?).await? =>
                {
                    continue;
                }
                "stream" => self.check_stream_conflict(get_cell("name")?).await?,
                // The leftover cursor of a deleted stream would skip the tweets that the export lacks.
                "source_state" => {
                    let text = "DELETE FROM source_state WHERE source = $1";
                    self.db.execute_statement(sql!(text, get_cell("source")?)).await?;
                }
                "webhook_endpoint" => {
                    let text = "DELETE FROM webhook_endpoint WHERE url_hash = $1";
                    self.db.execute_statement(sql!(text, get_cell("url_hash")?)).await?;
                }
                _ => {}
            }
            if !GENERATED_ID_TABLES.contains(&(table.name, table.primary_key)) {
                values.extend(row);
            } else if let SqlValue::Integer(Some(old_id)) = get_cell(table.primary_key)? {
                let new_id = self.insert_with_generated_id(table, columns, row).await?;
                self.id_map.insert((table.name, old_id), new_id);
            }
        }
        self.db.insert_rows(table.name, &join_column_names(columns), values).await
    }

    /// Converts `row` to SQL values and remaps the ids that it references. Returns `None` if it is invalid.
    fn convert_row(
        &self,
        table: ExportTable,
        columns: &[ExportColumn],
        row: Vec<Json>,
    ) -> Option<Vec<SqlValue>> {
        let remap_row_id = |row_id: i64| {
            Some(self.id_map.get(&("day", extract_day_id(row_id)))? << 32 | row_id & 0xffff_ffff)
        };
        let convert_cell = |(column, cell): (&ExportColumn, Json)| {
            let name = column.name.as_str();
            let referenced_table = GENERATED_ID_TABLES
                .iter()
                .find(|&&(other_table, id_column)| id_column == name && other_table != table.name);
            Some(match (name, column.column_type.parse_cell(cell)?, referenced_table) {
                (_, SqlValue::Integer(old_id), Some(&(referenced_table, _))) => {
                    (*self.id_map.get(&(referenced_table, old_id?))?).into()
                }
                ("place", SqlValue::Integer(row_id), _) => remap_row_id(row_id?)?.into(),
                ("places", SqlValue::Bytes(mut row_ids), _) => {
                    for row_id in row_ids.as_chunks_mut().0 {
                        *row_id = remap_row_id(i64::from_le_bytes(*row_id))?.to_le_bytes();
                    }
                    row_ids.into()
                }
                (_, value, _) => value,
            })
        };
        (row.len() == columns.len()).then(|| columns.iter().zip(row).map(convert_cell).collect())?
    }

    async fn insert_with_generated_id(
        &mut self,
        table: ExportTable,
        columns: &[ExportColumn],
        row: Vec<SqlValue>,
    ) -> Result<i64> {
        let ExportTable { name, primary_key, .. } = table;
        let mut sql = sql!("");
        let cells = columns.iter().zip(row).filter(|(column, _)| column.name != primary_key);
        let (columns, placeholders): (Vec<_>, Vec<_>) =
            cells.map(|(column, value)| (column.name.as_str(), sql.bind_value(value))).unzip();
        let (columns, placeholders) = (columns.join(", "), placeholders.join(", "));
        sql.push_str(&format!(
            "INSERT INTO {name} ({columns}) VALUES ({placeholders}) RETURNING {primary_key}"
        ));
        self.db.fetch_integer(sql).await
    }

    async fn check_stream_conflict(&mut self, name: SqlValue) -> Result<()> {
        let sql = sql!("SELECT name FROM stream WHERE name = $1", name);
        let Some(name) = self.db.fetch_optional(sql, |row| row.read_value::<String>()).await?
        else {
            return Ok(());
        };
        let detail = format!(
            "the database already has a stream `{name}`: delete it with DELETE /streams/{name}, \
             or import into another database"
        );
        Err(Error::new(ErrorKind::Conflict, "stream_exists", detail))
    }

    /// Returns `true` if the key is not stored yet. Fails if a different key has the same `name`.
    async fn is_new_key(&mut self, name: SqlValue, digest: SqlValue) -> Result<bool> {
        let text = "SELECT name, digest = $2 FROM access_key WHERE name = $1 OR digest = $2";
        let read_row =
            |row: &mut ColumnReader<'_>| Ok((row.read_value::<String>()?, row.read_value()?));
        match self.db.fetch_optional(sql!(text, name, digest), read_row).await? {
            None => Ok(true),
            Some((_, true)) => Ok(false),
            Some((name, false)) => {
                let detail = format!(
                    "the database has another key named `{name}`: end it with `tidings keys revoke {name}`"
                );
                Err(Error::new(ErrorKind::Conflict, "key_exists", detail))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::store::Store;

    #[tokio::test]
    async fn all_tables_except_logs_are_exported_by_primary_key() {
        let directory = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}", directory.path().join("test.db").display());
        let store = Store::open(&url.into()).await.unwrap();
        let text = "SELECT name, (SELECT group_concat(name, ', ' ORDER BY pk) \
            FROM pragma_table_info(item.name) WHERE pk > 0) FROM sqlite_schema AS item \
            WHERE type = 'table' AND name NOT IN ('sqlite_sequence', '_sqlx_migrations', 'event_change', 'sort_key_log')";
        let read_row = |row: &mut ColumnReader<'_>| Ok((row.read_value()?, row.read_value()?));
        let stored_tables =
            store.acquire_reader().await.unwrap().fetch_all(sql!(text), read_row).await.unwrap();
        let exported_tables =
            EXPORT_TABLES.map(|table| (table.name.to_owned(), table.primary_key.to_owned()));
        assert_eq!(BTreeSet::from_iter(stored_tables), BTreeSet::from(exported_tables));
    }
}
