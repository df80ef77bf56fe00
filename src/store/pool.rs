//! Opens and migrates a SQLite or Postgres database, and provides sessions from its pools.

use std::{path::PathBuf, str::FromStr, time::Duration};

use anyhow::{Context, bail};
use futures_util::future::{BoxFuture, LocalBoxFuture};
use sqlx::{
    ConnectOptions, Database, Pool, Postgres, Sqlite, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use tokio::sync::watch;

use super::{
    RequestScope,
    db::{Db, DbSession},
    error::{SQLITE_BUSY, get_sqlite_code},
    postgres::open_postgres,
    schema, wal,
};
use crate::{
    config::Secret,
    model::{Error, Result},
};

/// How long a write waits for another writer before it reports the database as unavailable.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// A handle to the database. Clones share the connection pools.
#[derive(Clone)]
pub struct Store {
    pub(super) pools: ConnectionPools,
    commit_counter: watch::Sender<u64>,
}

#[derive(Clone)]
pub(super) enum ConnectionPools {
    /// SQLite allows one writer, so writers queue here rather than poll its lock.
    Sqlite {
        writer: SqlitePool,
        readers: SplitPool<Sqlite>,
    },
    Postgres(SplitPool<Postgres>),
}

/// Two pools, so read requests cannot take the connections of writes, health checks and the worker.
pub(super) struct SplitPool<D: Database> {
    pub general: Pool<D>,
    pub read_requests: Pool<D>,
}

impl<D: Database> Clone for SplitPool<D> {
    fn clone(&self) -> Self {
        Self { general: self.general.clone(), read_requests: self.read_requests.clone() }
    }
}

impl<D: Database> SplitPool<D> {
    /// Returns the pool for the current [`RequestScope`].
    pub fn select_pool(&self) -> &Pool<D> {
        if RequestScope::is_in_read() { &self.read_requests } else { &self.general }
    }

    async fn close(&self) {
        self.read_requests.close().await;
        self.general.close().await;
    }
}

// The futures here and in `Db` are boxed so that the drivers are compiled once, not into every caller.
impl Store {
    /// Opens `sqlite://PATH` or `postgres://…`, creating and migrating its tables.
    pub fn open(url: &Secret) -> LocalBoxFuture<'_, anyhow::Result<Self>> {
        Box::pin(async {
            let url = url.expose_secret();
            let pools = match url.split_once(':') {
                Some(("sqlite", _)) => open_sqlite(url).await,
                Some(("postgres" | "postgresql", _)) => {
                    open_postgres(url).await.map(ConnectionPools::Postgres)
                }
                _ => bail!("the database must be given as sqlite://PATH or postgres://…"),
            };
            Ok(Self { pools: pools?, commit_counter: watch::Sender::new(0) })
        })
    }

    /// Acquires a connection on which each statement sees the latest commit.
    pub fn acquire_reader(&self) -> BoxFuture<'_, Result<Db>> {
        Box::pin(async {
            Ok(self.wrap_session(match &self.pools {
                ConnectionPools::Sqlite { readers, .. } => {
                    DbSession::Sqlite(readers.select_pool().acquire().await?)
                }
                ConnectionPools::Postgres(pool) => {
                    DbSession::Postgres(pool.select_pool().acquire().await?)
                }
            }))
        })
    }

    /// Begins a read-only transaction in which all statements see the same commit.
    pub fn begin_snapshot(&self) -> BoxFuture<'_, Result<Db>> {
        Box::pin(async {
            Ok(self.wrap_session(match &self.pools {
                ConnectionPools::Sqlite { readers, .. } => {
                    DbSession::SqliteTransaction(readers.select_pool().begin().await?)
                }
                ConnectionPools::Postgres(pool) => DbSession::PostgresTransaction(
                    pool.select_pool()
                        .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                        .await?,
                ),
            }))
        })
    }

    /// Begins a write transaction. The caller must not acquire another session while it is open.
    pub fn begin_write(&self) -> BoxFuture<'_, Result<Db>> {
        Box::pin(async {
            Ok(self.wrap_session(match &self.pools {
                ConnectionPools::Sqlite { writer, .. } => {
                    DbSession::SqliteTransaction(writer.begin_with("BEGIN IMMEDIATE").await?)
                }
                ConnectionPools::Postgres(pool) => {
                    DbSession::PostgresTransaction(pool.select_pool().begin().await?)
                }
            }))
        })
    }

    fn wrap_session(&self, session: DbSession) -> Db {
        Db { session, commit_counter: self.commit_counter.clone() }
    }

    /// Returns the number of transactions that this process has committed.
    pub fn commit_count(&self) -> u64 {
        *self.commit_counter.borrow()
    }

    /// Returns a watcher to await between polls of the database.
    pub fn watch_commits(&self) -> CommitWatcher {
        CommitWatcher(self.commit_counter.subscribe())
    }

    /// Closes every connection, which lets SQLite checkpoint its write-ahead log.
    pub async fn close(&self) {
        match &self.pools {
            ConnectionPools::Sqlite { writer, readers } => {
                readers.close().await;
                writer.close().await;
            }
            ConnectionPools::Postgres(pool) => pool.close().await,
        }
    }
}

/// Returns the database path of `url`, or `None` if it is not a SQLite URL.
pub fn parse_sqlite_path(url: &Secret) -> Option<PathBuf> {
    let url = Some(url.expose_secret()).filter(|url| url.starts_with("sqlite:"))?;
    Some(SqliteConnectOptions::from_str(url).ok()?.get_filename().to_owned())
}

/// Signals when the database may have changed.
pub struct CommitWatcher(watch::Receiver<u64>);

impl CommitWatcher {
    /// Returns after this process's next commit, or after `POLL_INTERVAL`, because another process
    /// may have committed.
    pub async fn wait_for_change(&mut self) {
        // The delay coalesces consecutive commits into one poll.
        tokio::time::sleep(Duration::from_millis(2)).await;
        _ = tokio::time::timeout(POLL_INTERVAL, self.0.changed()).await;
    }
}

async fn open_sqlite(url: &str) -> anyhow::Result<ConnectionPools> {
    if url.contains(":memory:") || url.contains("mode=memory") {
        bail!(
            "an in-memory database cannot keep tweets: give sqlite://PATH, or use `tidings detect`"
        );
    }
    let options = SqliteConnectOptions::from_str(url)?
        .busy_timeout(LOCK_TIMEOUT)
        .row_buffer_size(8192)
        .statement_cache_capacity(200)
        .disable_statement_logging();
    let path = options.get_filename().display().to_string();
    // The file contains tweets and key hashes. SQLite gives its other files the same mode.
    #[cfg(unix)]
    let _ = std::os::unix::fs::OpenOptionsExt::mode(std::fs::File::options().write(true), 0o600)
        .create_new(true)
        .open(options.get_filename());
    let writer_options = options
        .clone()
        .create_if_missing(true)
        .page_size(16384)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("secure_delete", "ON")
        .pragma("cache_size", "-32768")
        // Checkpoint at 64 MB, so that a page that many commits change is written back only once.
        .pragma("wal_autocheckpoint", "4000")
        .pragma("journal_size_limit", "134217728");
    let build_pool_options = |connection_count| {
        SqlitePoolOptions::new()
            .max_connections(connection_count)
            .acquire_timeout(LOCK_TIMEOUT)
            .test_before_acquire(false)
    };
    let writer = build_pool_options(1).connect_lazy_with(writer_options);
    let migration = async {
        // sqlx takes no migration lock on SQLite; this transaction is one.
        let mut transaction = begin_first_write(&writer).await?;
        schema::apply_migrations(schema::SQLITE_MIGRATIONS, &mut *transaction).await?;
        anyhow::Ok(transaction.commit().await?)
    };
    migration.await.with_context(|| format!("cannot open the database {path}"))?;
    let create_reader_pool =
        || build_pool_options(8).connect_lazy_with(options.clone().pragma("query_only", "ON"));
    let readers = SplitPool { general: create_reader_pool(), read_requests: create_reader_pool() };
    tokio::spawn(wal::truncate_periodically(writer.clone()));
    Ok(ConnectionPools::Sqlite { writer, readers })
}

/// Retries on `SQLITE_BUSY`: switching a new file to WAL mode fails immediately if another process
/// is switching it concurrently.
async fn begin_first_write(writer: &SqlitePool) -> Result<sqlx::SqliteTransaction<'static>> {
    for _ in 0..20 {
        match writer.begin_with("BEGIN IMMEDIATE").await {
            Err(error) if get_sqlite_code(&error) == Some(SQLITE_BUSY) => {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(10..100))).await;
            }
            result => return result.map_err(Error::internal),
        }
    }
    Err(Error::internal("the database is locked by another process"))
}
