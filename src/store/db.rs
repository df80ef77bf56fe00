//! A connection or a transaction. Every query of the store is a method of [`Db`].

use std::{fmt::Write as _, time::Duration};

use futures_util::future::BoxFuture;
use sqlx::{PgConnection, Postgres, Sqlite, SqliteConnection, Transaction, pool::PoolConnection};

use tokio::sync::watch;

use super::sql::{ColumnReader, Sql, SqlRow, SqlValue};
use crate::model::{Error, Result};

/// A session with the database. Dropping a transaction rolls it back.
pub struct Db {
    pub(super) session: DbSession,
    /// The number of transactions that this process has committed.
    pub(super) commit_counter: watch::Sender<u64>,
}

pub(super) enum DbSession {
    Sqlite(PoolConnection<Sqlite>),
    SqliteTransaction(Transaction<'static, Sqlite>),
    Postgres(PoolConnection<Postgres>),
    PostgresTransaction(Transaction<'static, Postgres>),
}

enum DriverConnection<'a> {
    Sqlite(&'a mut SqliteConnection),
    Postgres(&'a mut PgConnection),
}

/// Maximum rows per `INSERT` on SQLite. Smaller batches are powers of two, which limits the number
/// of prepared statements.
const MAX_ROWS_PER_INSERT: usize = 512;

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(900);

impl Db {
    /// Commits the transaction, if there is one, and notifies commit watchers.
    pub fn commit(self) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            match self.session {
                DbSession::SqliteTransaction(transaction) => transaction.commit().await?,
                DbSession::PostgresTransaction(transaction) => {
                    run_with_timeout(transaction.commit()).await?
                }
                DbSession::Sqlite(_) | DbSession::Postgres(_) => {}
            }
            self.commit_counter.send_modify(|count| *count += 1);
            Ok(())
        })
    }

    fn borrow_connection(&mut self) -> DriverConnection<'_> {
        match &mut self.session {
            DbSession::Sqlite(connection) => DriverConnection::Sqlite(connection),
            DbSession::SqliteTransaction(transaction) => DriverConnection::Sqlite(transaction),
            DbSession::Postgres(connection) => DriverConnection::Postgres(connection),
            DbSession::PostgresTransaction(transaction) => DriverConnection::Postgres(transaction),
        }
    }

    pub(super) fn is_postgres(&self) -> bool {
        matches!(self.session, DbSession::Postgres(_) | DbSession::PostgresTransaction(_))
    }

    /// Returns the SQL that tests the preceding expression for membership in the list parameter
    /// `parameter_number`.
    pub(super) fn build_in_clause(&self, parameter_number: usize) -> String {
        if self.is_postgres() {
            format!("= ANY(${parameter_number})")
        } else {
            format!("IN (SELECT value FROM json_each(${parameter_number}))")
        }
    }

    /// Runs a statement and returns the number of rows that it changed.
    pub(super) fn execute_statement(&mut self, sql: Sql) -> BoxFuture<'_, Result<u64>> {
        Box::pin(async move {
            Ok(match self.borrow_connection() {
                DriverConnection::Sqlite(connection) => {
                    sql.into_sqlite_query()?.execute(connection).await?.rows_affected()
                }
                DriverConnection::Postgres(connection) => {
                    run_with_timeout(sql.into_postgres_query()?.execute(connection))
                        .await?
                        .rows_affected()
                }
            })
        })
    }

    pub(super) fn fetch_rows(&mut self, sql: Sql) -> BoxFuture<'_, Result<Vec<SqlRow>>> {
        Box::pin(async move {
            Ok(match self.borrow_connection() {
                DriverConnection::Sqlite(connection) => sql
                    .into_sqlite_query()?
                    .fetch_all(connection)
                    .await?
                    .into_iter()
                    .map(SqlRow::Sqlite)
                    .collect(),
                DriverConnection::Postgres(connection) => {
                    run_with_timeout(sql.into_postgres_query()?.fetch_all(connection))
                        .await?
                        .into_iter()
                        .map(SqlRow::Postgres)
                        .collect()
                }
            })
        })
    }

    pub(super) async fn fetch_all<T>(
        &mut self,
        sql: Sql,
        read_row: impl Fn(&mut ColumnReader<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.fetch_rows(sql).await?.iter().map(|row| read_row(&mut row.read_columns())).collect()
    }

    pub(super) async fn fetch_optional<T>(
        &mut self,
        sql: Sql,
        read_row: impl Fn(&mut ColumnReader<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.fetch_rows(sql).await?.first().map(|row| read_row(&mut row.read_columns())).transpose()
    }

    /// Runs a statement that returns one integer.
    pub(super) async fn fetch_integer(&mut self, sql: Sql) -> Result<i64> {
        let value = self.fetch_optional(sql, |row| row.read_value()).await?;
        value.ok_or_else(|| Error::internal("the statement returned no row; expected one integer"))
    }

    /// Inserts rows in bulk. `columns` is comma-separated, and `values` is in row-major order.
    pub(super) fn insert_rows<'a>(
        &'a mut self,
        table: &'a str,
        columns: &'a str,
        values: Vec<SqlValue>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let column_count = columns.split(',').count();
            let mut remaining_rows = values.len() / column_count;
            if remaining_rows == 0 {
                return Ok(());
            }
            if let DriverConnection::Postgres(connection) = self.borrow_connection() {
                let copy = async {
                    let statement = format!("COPY {table} ({columns}) FROM STDIN (FORMAT binary)");
                    let mut copy = connection.copy_in_raw(&statement).await?;
                    copy.send(encode_copy_data(&values, column_count)).await?;
                    copy.finish().await
                };
                return Ok(run_with_timeout(copy).await.map(drop)?);
            }
            let placeholders = format!("({})", vec!["?"; column_count].join(","));
            let mut values = values.into_iter();
            while remaining_rows > 0 {
                let batch_size = 1 << remaining_rows.min(MAX_ROWS_PER_INSERT).ilog2();
                let mut text =
                    format!("INSERT OR FAIL INTO {table} ({columns}) VALUES {placeholders}");
                (1..batch_size).for_each(|_| _ = write!(text, ",{placeholders}"));
                let values = values.by_ref().take(batch_size * column_count).collect();
                self.execute_statement(Sql { text: text.into(), values }).await?;
                remaining_rows -= batch_size;
            }
            Ok(())
        })
    }
}

/// Fails after `STATEMENT_TIMEOUT`. Otherwise a host that fails without closing its connections
/// would block `statement` indefinitely.
async fn run_with_timeout<T>(statement: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let result = tokio::time::timeout(STATEMENT_TIMEOUT, statement).await;
    result.unwrap_or_else(|elapsed| Err(std::io::Error::from(elapsed).into()))
}

/// Encodes `values` in Postgres's binary `COPY` format.
fn encode_copy_data(values: &[SqlValue], column_count: usize) -> Vec<u8> {
    let mut data = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0".to_vec();
    for row in values.chunks(column_count) {
        data.extend((column_count as i16).to_be_bytes());
        for value in row {
            let bytes: &[u8] = match value {
                SqlValue::Bool(flag) => &[u8::from(*flag)],
                SqlValue::Integer(Some(number)) => &number.to_be_bytes(),
                SqlValue::Real(Some(number)) => &number.to_be_bytes(),
                SqlValue::Text(Some(text)) => text.as_bytes(),
                SqlValue::Bytes(bytes) => bytes,
                SqlValue::Integer(None) | SqlValue::Real(None) | SqlValue::Text(None) => {
                    data.extend((-1i32).to_be_bytes());
                    continue;
                }
                SqlValue::TextList(_) | SqlValue::IntegerList(_) => {
                    unreachable!("no column has a list type")
                }
            };
            data.extend((bytes.len() as i32).to_be_bytes());
            data.extend(bytes);
        }
    }
    data.extend((-1i16).to_be_bytes());
    data
}
