//! Configuration types, defaults and validation. `docs/operation.md` describes each setting.

mod alerts;
mod bounds;
mod detection;
mod load;
mod secret;
mod sources;

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf};

pub use alerts::*;
pub use bounds::check_bounds;
pub use detection::{DetectionSettings, PaperSettings};
pub use secret::Secret;
use serde::Deserialize;
pub use sources::{FeedSource, JetstreamSource};

/// Returns the stream name used when a request or source specifies none.
pub fn default_stream() -> String {
    "default".to_owned()
}

/// The server configuration.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    pub database: Secret,
    pub role: Role,
    pub access: AccessSettings,
    pub limits: Limits,
    pub models: ModelFiles,
    pub detection: DetectionSettings,
    pub log: LogSettings,
    pub jetstream: Vec<JetstreamSource>,
    pub feeds: Vec<FeedSource>,
    pub alerts: AlertSettings,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 8080)),
            database: Secret::from("sqlite://tidings.db".to_owned()),
            role: Role::All,
            access: AccessSettings::default(),
            limits: Limits::default(),
            models: ModelFiles::default(),
            detection: DetectionSettings::default(),
            log: LogSettings::default(),
            jetstream: Vec::new(),
            feeds: Vec::new(),
            alerts: AlertSettings::default(),
        }
    }
}

/// The tasks that a node runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Serve API requests.
    Api,
    /// Compute events, read live sources and send alerts; serve only health checks and metrics.
    Worker,
    /// Both.
    All,
}

/// Access control settings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AccessSettings {
    /// Allows read requests without a key.
    pub open_reads: bool,
    /// Origins allowed to make cross-origin (CORS) requests to the API.
    pub allowed_origins: Vec<String>,
    /// Path to which a generated admin key is written.
    pub admin_key_file: Option<PathBuf>,
}

/// Configurable resource limits.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Maximum size of one upload after decompression, in bytes.
    pub upload_bytes: u64,
    pub concurrent_uploads: usize,
    /// Maximum number of requests in progress, excluding the capacity reserved for reads and writes.
    pub connections: usize,
    /// Memory limit for the bodies of all read requests and their responses, in bytes.
    pub response_memory_bytes: usize,
    pub streams: u32,
    /// Timeout for a client that neither sends nor reads data, in seconds.
    pub idle_seconds: u64,
    /// Rate limit per key; unlimited if unset.
    pub requests_per_second: Option<NonZeroU32>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            upload_bytes: 64 << 30,
            concurrent_uploads: 16,
            connections: 900,
            response_memory_bytes: 512 << 20,
            streams: 1000,
            idle_seconds: 60,
            requests_per_second: None,
        }
    }
}

impl Limits {
    fn validate_settings(&self) -> crate::model::Result<()> {
        check_bounds("limits.upload_bytes", self.upload_bytes, 1..=u64::MAX)?;
        // Each upload occupies a thread, as does each slow upload in addition to this limit.
        check_bounds("limits.concurrent_uploads", self.concurrent_uploads, 1..=256)?;
        check_bounds("limits.connections", self.connections, 1..=1_000_000)?;
        check_bounds(
            "limits.response_memory_bytes",
            self.response_memory_bytes,
            1 << 20..=usize::MAX / 2,
        )?;
        check_bounds("limits.streams", self.streams, 1..=100_000)?;
        check_bounds("limits.idle_seconds", self.idle_seconds, 1..=86_400)
    }
}

/// Files that replace embedded models.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelFiles {
    /// Spelling variants and their standard forms, such as Han's dictionary.
    pub dictionary: Option<PathBuf>,
    /// A table from `tidings train anchors`.
    pub anchors: Option<PathBuf>,
    /// An ARPA file for `fred-filt`.
    pub language_model: Option<PathBuf>,
}

/// Settings of the log, which is written to standard error.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    /// Defaults to text on a terminal and to JSON otherwise.
    pub format: Option<LogFormat>,
    pub level: LogLevel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}
