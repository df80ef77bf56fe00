//! Truncates SQLite's write-ahead log, in which old page versions still contain deleted text.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Executor, SqlitePool};

use super::pool::{ConnectionPools, LOCK_TIMEOUT, Store};

const TRUNCATE_INTERVAL: Duration = Duration::from_secs(10);
/// The maximum time that a checkpoint blocks writers while it waits for readers. A longer read defers it.
const READER_TIMEOUT: Duration = Duration::from_millis(100);
/// Enough attempts to outlast the worker's reads. Other writers run between attempts.
const MAX_TRUNCATE_ATTEMPTS: usize = 20;

impl Store {
    /// Truncates the log without waiting for `TRUNCATE_INTERVAL`, unless a long read is using it.
    pub async fn truncate_wal(&self) {
        if let ConnectionPools::Sqlite { writer, .. } = &self.pools {
            for _ in 0..MAX_TRUNCATE_ATTEMPTS {
                // A separate task restores `busy_timeout` even if the caller is cancelled.
                if tokio::spawn(try_truncate_wal(writer.clone())).await.unwrap_or(true) {
                    break;
                }
            }
        }
    }
}

/// Truncates the log every `TRUNCATE_INTERVAL` until the pool closes. A timer is used because the last
/// copies of deleted text are removed later, by a worker that may be another process. It also makes the
/// cost independent of the number of deletions.
pub(super) async fn truncate_periodically(writer: SqlitePool) {
    while writer.close_event().do_until(tokio::time::sleep(TRUNCATE_INTERVAL)).await.is_ok() {
        try_truncate_wal(writer.clone()).await;
    }
}

/// Returns `true` if the log was truncated.
async fn try_truncate_wal(writer: SqlitePool) -> bool {
    let build_timeout_pragma =
        |timeout: Duration| AssertSqlSafe(format!("PRAGMA busy_timeout = {}", timeout.as_millis()));
    let is_busy = async {
        let mut connection = writer.acquire().await?;
        connection.execute(build_timeout_pragma(READER_TIMEOUT)).await?;
        let checkpoint = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)");
        let is_busy: sqlx::Result<bool> = checkpoint.fetch_one(&mut *connection).await;
        connection.execute(build_timeout_pragma(LOCK_TIMEOUT)).await.and(is_busy)
    };
    let log_error =
        |error: &sqlx::Error| tracing::debug!(%error, "cannot truncate the write-ahead log yet");
    is_busy.await.inspect_err(log_error).is_ok_and(|is_busy| !is_busy)
}
