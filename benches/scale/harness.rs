//! Benchmark support: temporary databases, child processes, timing and result output.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use bytes::Bytes;
use reqwest::{Client, Method};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;

/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;
/// Query parameters with a timeout long enough to compute a day's list on the largest input.
pub const WAIT_QUERY: &str = "wait=true&timeout=86400";

#[derive(Clone)]
pub enum BenchBackend {
    Sqlite,
    Postgres(String),
}

/// A benchmark of one input on one backend. Its temporary files are deleted on drop.
pub struct BenchContext {
    binary: PathBuf,
    pub backend: BenchBackend,
    input_name: String,
    directory: TempDir,
}

/// The resource usage of a process. On Postgres, `cpu_seconds` includes the database's CPU time.
#[derive(Clone, Copy, Default)]
pub struct ResourceUsage {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_megabytes: f64,
}

impl BenchContext {
    pub fn new(binary: &Path, backend: &BenchBackend, input_name: &str) -> anyhow::Result<Self> {
        // Use the target directory, since the system's temporary directory may be a tmpfs.
        let directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        Ok(Self {
            binary: binary.to_owned(),
            backend: backend.clone(),
            input_name: input_name.to_owned(),
            directory,
        })
    }

    pub fn print_row(&self, description: &str, measurement: impl Display) {
        let database =
            if matches!(self.backend, BenchBackend::Sqlite) { "SQLite" } else { "Postgres" };
        println!("| {database} | {} | {description} | {measurement} |", self.input_name);
    }

    pub fn get_temp_path(&self, name: &str) -> String {
        self.directory.path().join(name).display().to_string()
    }

    pub fn write_temp_file(
        &self,
        name: &str,
        write_contents: impl FnOnce(&mut BufWriter<File>) -> anyhow::Result<()>,
    ) -> anyhow::Result<String> {
        let mut file = BufWriter::new(File::create(self.get_temp_path(name))?);
        write_contents(&mut file)?;
        file.flush()?;
        // Sync now, so that writeback is not included in the timing of the command that reads it.
        file.get_ref().sync_all()?;
        Ok(self.get_temp_path(name))
    }

    pub async fn create_database(&self) -> anyhow::Result<BenchDatabase> {
        let name = format!("tidings_bench_{:x}", fastrand::u64(..));
        let url = match &self.backend {
            BenchBackend::Sqlite => format!("sqlite://{}", self.get_temp_path(&name)),
            BenchBackend::Postgres(server_url) => {
                execute_postgres_statement(server_url, format!("CREATE DATABASE {name}")).await?;
                url::Url::parse(server_url)?.join(&name)?.into()
            }
        };
        Ok(BenchDatabase { url, name, backend: self.backend.clone() })
    }

    pub fn build_command(&self, database: &BenchDatabase, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.env("DATABASE_URL", &database.url).args(arguments).stdout(Stdio::null());
        command
    }

    /// Runs `command` until it exits, and returns its resource usage.
    pub fn measure_command(&self, command: &mut Command) -> anyhow::Result<ResourceUsage> {
        let read_total_cpu =
            || anyhow::Ok(read_process_cpu_seconds("self")?.1 + self.read_database_cpu_seconds());
        let (started_at, initial_cpu_seconds, mut peak_megabytes) =
            (Instant::now(), read_total_cpu()?, 0.0);
        let mut child = command.spawn()?;
        let status = loop {
            peak_megabytes = read_process_megabytes(child.id(), "VmHWM:").unwrap_or(peak_megabytes);
            match child.try_wait()? {
                Some(status) => break status,
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        };
        ensure!(status.success(), "{:?} failed", command.get_args().collect::<Vec<_>>());
        Ok(ResourceUsage {
            wall_seconds: started_at.elapsed().as_secs_f64(),
            cpu_seconds: read_total_cpu()? - initial_cpu_seconds,
            peak_megabytes,
        })
    }

    /// Returns the CPU seconds of all Postgres processes on this machine, or 0 on SQLite.
    pub fn read_database_cpu_seconds(&self) -> f64 {
        let processes = fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter(|_| matches!(self.backend, BenchBackend::Postgres(_)));
        let postgres_processes = processes.filter(|process| {
            fs::read(process.path().join("comm")).is_ok_and(|name| name == b"postgres\n")
        });
        postgres_processes
            .filter_map(|process| read_process_cpu_seconds(process.file_name().display()).ok())
            .map(|(own_seconds, child_seconds)| own_seconds + child_seconds)
            .sum()
    }

    /// Starts a server on `database`, and returns once it responds.
    pub async fn start_server(&self, database: &BenchDatabase) -> anyhow::Result<BenchServer> {
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let mut command = self.build_command(database, &["serve", "--listen", &address]);
        let client = tidings::sources::create_client_builder().no_proxy().build()?;
        let process = command.stderr(File::create(self.get_temp_path("log"))?).spawn()?;
        let mut server = BenchServer { process, url: format!("http://{address}"), client };
        while server.get_bytes("/events?limit=20").await.is_err() {
            ensure!(
                server.process.try_wait()?.is_none(),
                "the server exited: {}",
                fs::read_to_string(self.get_temp_path("log"))?
            );
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(server)
    }
}

pub struct BenchDatabase {
    pub url: String,
    name: String,
    backend: BenchBackend,
}

impl BenchDatabase {
    pub async fn query_integer(&self, query: &str) -> anyhow::Result<i64> {
        Ok(match self.backend {
            BenchBackend::Sqlite => {
                sqlx::query_scalar(AssertSqlSafe(query))
                    .fetch_one(&mut SqliteConnection::connect(&self.url).await?)
                    .await?
            }
            BenchBackend::Postgres(_) => {
                sqlx::query_scalar(AssertSqlSafe(query))
                    .fetch_one(&mut PgConnection::connect(&self.url).await?)
                    .await?
            }
        })
    }

    pub async fn query_size_bytes(&self) -> anyhow::Result<i64> {
        match self.backend {
            BenchBackend::Sqlite => {
                self.query_integer(
                    "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                )
                .await
            }
            BenchBackend::Postgres(_) => {
                self.query_integer("SELECT pg_database_size(current_database())").await
            }
        }
    }
}

async fn execute_postgres_statement(url: &str, statement: String) -> sqlx::Result<()> {
    sqlx::raw_sql(AssertSqlSafe(statement))
        .execute(&mut PgConnection::connect(url).await?)
        .await
        .map(drop)
}

impl Drop for BenchDatabase {
    fn drop(&mut self) {
        let BenchBackend::Postgres(server) = self.backend.clone() else { return };
        let statement = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        _ = std::thread::spawn(move || {
            anyhow::Ok(
                tokio::runtime::Runtime::new()?
                    .block_on(execute_postgres_statement(&server, statement))?,
            )
        })
        .join();
    }
}

pub struct BenchServer {
    process: Child,
    pub url: String,
    client: Client,
}

impl BenchServer {
    pub async fn send_request(
        &self,
        method: Method,
        path: &str,
        body: impl Into<reqwest::Body>,
    ) -> anyhow::Result<Bytes> {
        let response =
            self.client.request(method, format!("{}{path}", self.url)).body(body).send().await?;
        ensure!(response.status().is_success(), "{path}: {}", response.text().await?);
        Ok(response.bytes().await?)
    }

    pub async fn get_bytes(&self, path: &str) -> anyhow::Result<Bytes> {
        self.send_request(Method::GET, path, "").await
    }

    pub async fn get_json(&self, path: &str) -> anyhow::Result<Value> {
        Ok(serde_json::from_slice(&self.get_bytes(path).await?)?)
    }

    pub async fn post_body(
        &self,
        path: &str,
        body: impl Into<reqwest::Body>,
    ) -> anyhow::Result<Value> {
        Ok(serde_json::from_slice(&self.send_request(Method::POST, path, body).await?)?)
    }

    pub fn read_cpu_seconds(&self) -> anyhow::Result<f64> {
        Ok(read_process_cpu_seconds(self.process.id())?.0)
    }

    /// Reads `field` of the process status in MB: `VmRSS:` (current) or `VmHWM:` (peak).
    pub fn read_memory_megabytes(&self, field: &str) -> anyhow::Result<f64> {
        read_process_megabytes(self.process.id(), field).context("the server has exited")
    }
}

impl Drop for BenchServer {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Returns the user plus system CPU seconds of process `pid`, and those of its reaped children.
fn read_process_cpu_seconds(pid: impl Display) -> anyhow::Result<(f64, f64)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4);
    let ticks = fields.map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    Ok(((ticks[0] + ticks[1]) / TICKS_PER_SECOND, (ticks[2] + ticks[3]) / TICKS_PER_SECOND))
}

fn read_process_megabytes(pid: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes: f64 = status.split_once(field)?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes / 1024.0)
}

/// Returns the nearest-rank quantile of `values` at `fraction` (0 to 1).
pub fn compute_quantile(values: &[f64], fraction: f64) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[((values.len() as f64 * fraction).ceil() as usize).max(1) - 1]
}

/// Awaits `future`, and returns the elapsed time in milliseconds.
pub async fn measure_millis<T>(
    future: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<f64> {
    let started_at = Instant::now();
    future.await?;
    Ok(started_at.elapsed().as_secs_f64() * 1000.0)
}
