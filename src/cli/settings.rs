//! Arguments that select the database and the config file.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::ensure;

use super::runtime;
use crate::{
    config::{Config, Secret},
    model::check_name,
    service::Service,
    store::parse_sqlite_path,
};

#[derive(Debug, clap::Args)]
pub struct ConfigArg {
    /// A TOML file of settings
    #[arg(long, env = "TIDINGS_CONFIG", value_name = "FILE", global = true)]
    config: Option<PathBuf>,
}

impl ConfigArg {
    pub fn load_config(&self) -> anyhow::Result<Config> {
        Config::from_file_and_env(self.config.as_deref())
    }
}

#[derive(Debug, clap::Args)]
pub struct DatabaseArgs {
    /// sqlite://PATH or postgres://… [default: DATABASE_URL, the config file, or sqlite://tidings.db]
    #[arg(long, value_name = "URL", global = true)]
    database: Option<Secret>,
    #[command(flatten)]
    config: ConfigArg,
}

impl DatabaseArgs {
    pub fn load_config(&self) -> anyhow::Result<Config> {
        let mut config = self.config.load_config()?;
        let read_env_url =
            || std::env::var("DATABASE_URL").ok().filter(|url| !url.is_empty()).map(Secret::from);
        config.database = self.database.clone().or_else(read_env_url).unwrap_or(config.database);
        Ok(config)
    }

    /// Opens the service for a command, creating the database if it does not exist.
    pub async fn open_service(&self) -> anyhow::Result<Arc<Service>> {
        open_command_service(self.load_config()?).await
    }

    /// Like [`Self::open_service`], but fails if the SQLite file does not exist, so that a mistyped
    /// path is not treated as an empty database.
    pub async fn open_existing_service(&self) -> anyhow::Result<Arc<Service>> {
        let config = self.load_config()?;
        if let Some(file) = parse_sqlite_path(&config.database) {
            require_database(&file)?;
        }
        open_command_service(config).await
    }
}

pub fn require_database(file: &Path) -> anyhow::Result<()> {
    ensure!(file.exists(), "there is no database at {}; name one with --database", file.display());
    Ok(())
}

/// Opens the service for a command, with logging limited to warnings and errors.
pub async fn open_command_service(config: Config) -> anyhow::Result<Arc<Service>> {
    runtime::init_warning_logging();
    Service::open(config).await
}

pub fn parse_stream_name(name: &str) -> crate::model::Result<String> {
    check_name("stream", name).map(|()| name.to_owned())
}
