//! Checks and migrates a Postgres database, and creates its connection pools.

use std::time::Duration;

use anyhow::{anyhow, ensure};
use sqlx::{
    Connection, Executor, PgConnection, Postgres, Row,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use super::{pool::SplitPool, postgres_options::build_connect_options, schema};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
const GENERAL_CONNECTION_COUNT: u32 = 7;
const READ_REQUEST_CONNECTION_COUNT: u32 = 5;

/// Overrides the defaults of the server, the database and the role.
/// - Writers lock a stream's row and then read the latest commit, which requires read committed.
/// - An acknowledged commit must be on disk.
/// - A generic plan cached while a table was empty would scan the table on every execution.
const SESSION_SETTINGS: &str = "SET default_transaction_isolation = 'read committed'; \
    SELECT set_config('synchronous_commit', 'on', false) \
    WHERE current_setting('synchronous_commit') = 'off'; \
    SET plan_cache_mode = force_custom_plan; SET jit = off";
/// Releases the locks of a frozen node. Migrations run without these timeouts.
const SESSION_TIMEOUTS: &str =
    "SET lock_timeout = '60s'; SET idle_in_transaction_session_timeout = '30s'";

pub(super) async fn open_postgres(url: &str) -> anyhow::Result<SplitPool<Postgres>> {
    let options = build_connect_options(url).await?;
    let mut connection = open_connection(&options).await?;
    check_encoding(&mut connection).await?;
    check_session_pooling(&mut connection, &options).await?;
    connection.execute(SESSION_SETTINGS).await?;
    schema::apply_migrations(schema::POSTGRES_MIGRATIONS, &mut connection).await?;
    connection.close().await?;
    let create_pool = |connection_count| {
        PgPoolOptions::new()
            .max_connections(connection_count)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            .after_connect(|connection, _| {
                Box::pin(async move {
                    connection.execute(SESSION_SETTINGS).await?;
                    connection.execute(SESSION_TIMEOUTS).await.map(drop)
                })
            })
            .connect_lazy_with(options.clone())
    };
    Ok(SplitPool {
        general: create_pool(GENERAL_CONNECTION_COUNT),
        read_requests: create_pool(READ_REQUEST_CONNECTION_COUNT),
    })
}

async fn open_connection(options: &PgConnectOptions) -> anyhow::Result<PgConnection> {
    PgConnection::connect_with(options).await.map_err(|error| {
        let (host, port) = (options.get_host(), options.get_port());
        anyhow!("cannot connect to Postgres at {host}:{port}: {error}")
    })
}

/// Uses the simple query protocol, which every pooling mode supports.
async fn query_text(connection: &mut PgConnection, query: &'static str) -> sqlx::Result<String> {
    connection.fetch_one(query).await?.try_get(0)
}

async fn check_encoding(connection: &mut PgConnection) -> anyhow::Result<()> {
    let encoding = query_text(connection, "SHOW server_encoding").await?;
    ensure!(
        encoding == "UTF8",
        "the database's encoding is {encoding}, but tweets require UTF-8; \
         create one with `CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0`"
    );
    Ok(())
}

/// Session settings, prepared statements and the migration lock require one backend process for
/// each connection. A pooler in transaction mode shares backends, or rotates through them.
async fn check_session_pooling(
    connection: &mut PgConnection,
    options: &PgConnectOptions,
) -> anyhow::Result<()> {
    const BACKEND_PID: &str = "SELECT pg_backend_pid()::text";
    let first_pid = query_text(connection, BACKEND_PID).await?;
    let repeated_pid = query_text(connection, BACKEND_PID).await?;
    let mut other_connection = open_connection(options).await?;
    let other_pid = query_text(&mut other_connection, BACKEND_PID).await?;
    other_connection.close().await?;
    ensure!(
        first_pid == repeated_pid && first_pid != other_pid,
        "the connection pooler is in transaction or statement mode, which is not supported; \
         set `pool_mode = session`, or connect to Postgres directly"
    );
    Ok(())
}
