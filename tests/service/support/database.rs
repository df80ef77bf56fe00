//! An isolated database and temporary directory for each test.

use std::{
    path::{Path, PathBuf},
    process::{Command, Output},
};

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;

pub struct Database {
    pub url: String,
    temp_directory: TempDir,
    /// Postgres only: the server URL and the database name, for dropping the database.
    postgres_cleanup: Option<(String, String)>,
}

impl Database {
    pub fn new_sqlite() -> Self {
        let directory = TempDir::new().unwrap();
        Self {
            url: format!("sqlite://{}", directory.path().join("test.db").display()),
            temp_directory: directory,
            postgres_cleanup: None,
        }
    }

    pub async fn new_postgres() -> Self {
        let server_url = std::env::var("TEST_POSTGRES_URL");
        let server_url = server_url
            .expect("TEST_POSTGRES_URL must name a Postgres in which databases can be created");
        let database_name = format!("tidings_test_{:016x}", fastrand::u64(..));
        run_on_postgres(&server_url, format!("CREATE DATABASE {database_name}")).await.unwrap();
        let mut url = url::Url::parse(&server_url).unwrap();
        url.set_path(&database_name);
        Self {
            url: url.into(),
            temp_directory: TempDir::new().unwrap(),
            postgres_cleanup: Some((server_url, database_name)),
        }
    }

    pub fn is_postgres(&self) -> bool {
        self.url.starts_with("postgres")
    }

    pub fn directory(&self) -> &Path {
        self.temp_directory.path()
    }

    /// Writes `content` to the file `name` in the test's directory, and returns its path.
    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.directory().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Builds a `tidings` command that uses this database and runs in the test's directory.
    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tidings"));
        command
            .env_clear()
            .env("DATABASE_URL", &self.url)
            .current_dir(self.directory())
            .args(arguments);
        command
    }

    /// Runs `tidings` with `arguments`, asserts that it succeeds, and returns its stdout.
    pub fn run_command(&self, arguments: &[&str]) -> String {
        let Output { status, stdout, stderr } = self.build_command(arguments).output().unwrap();
        assert!(status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// Runs `tidings` with `arguments`, asserts that it fails, and returns its stderr.
    pub fn run_failing_command(&self, arguments: &[&str]) -> String {
        let Output { status, stderr, .. } = self.build_command(arguments).output().unwrap();
        assert!(!status.success(), "{arguments:?} succeeded");
        String::from_utf8(stderr).unwrap()
    }

    /// Executes `statement` on a new connection, and returns the first column of each row as text.
    pub async fn execute_sql(&self, statement: &str) -> Vec<String> {
        if self.is_postgres() {
            let mut connection = PgConnection::connect(&self.url).await.unwrap();
            sqlx::query_scalar(AssertSqlSafe(statement)).fetch_all(&mut connection).await.unwrap()
        } else {
            let mut connection = SqliteConnection::connect(&self.url).await.unwrap();
            sqlx::query_scalar(AssertSqlSafe(statement)).fetch_all(&mut connection).await.unwrap()
        }
    }
}

async fn run_on_postgres(url: &str, statement: String) -> sqlx::Result<()> {
    sqlx::raw_sql(AssertSqlSafe(statement))
        .execute(&mut PgConnection::connect(url).await?)
        .await
        .map(drop)
}

impl Drop for Database {
    fn drop(&mut self) {
        let Some((server_url, database_name)) = self.postgres_cleanup.take() else { return };
        // `block_on` panics inside another Tokio runtime, so it runs on a separate thread.
        let cleanup_thread = std::thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(run_on_postgres(
                &server_url,
                format!("DROP DATABASE {database_name} WITH (FORCE)"),
            ))
        });
        _ = cleanup_thread.join();
    }
}
