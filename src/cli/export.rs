//! `tidings export` and `backup`, and the part of `import` that restores an export.

use std::{
    fs::File,
    io::{BufWriter, Read, stdout},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use flate2::{Compression, write::GzEncoder};

use super::{
    atomic_file::AtomicFile,
    output::print_json,
    progress::wait_for_events,
    runtime::run_until_interrupted,
    settings::{DatabaseArgs, require_database},
};
use crate::{
    model::DateRange,
    service::export::{self, ExportSummary},
    store::{Store, copy_sqlite_database, parse_sqlite_path},
};

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Debug, clap::Subcommand)]
pub enum ExportCommand {
    /// Write the entire database to a file that `import` restores into SQLite or Postgres
    Export {
        /// A new file, compressed if it ends in .zst or .gz; `-` is standard output
        #[arg(default_value = "-")]
        file: PathBuf,
        #[command(flatten)]
        settings: DatabaseArgs,
    },
    /// Copy a SQLite database, even while a server writes to it
    Backup {
        /// A new file
        file: PathBuf,
        #[command(flatten)]
        settings: DatabaseArgs,
    },
}

impl ExportCommand {
    pub async fn run_export_command(self) -> anyhow::Result<()> {
        match self {
            Self::Export { file, settings } => export_database(&settings, &file).await,
            Self::Backup { file, settings } => {
                run_until_interrupted(back_up_database(&settings, &file)).await
            }
        }
    }
}

async fn export_database(settings: &DatabaseArgs, path: &Path) -> anyhow::Result<()> {
    let service = settings.open_existing_service().await?;
    let store = &service.context.store;
    let result = if path == Path::new("-") {
        export::export_database(store, &mut BufWriter::with_capacity(BUFFER_BYTES, stdout()))
            .await
            .map(drop)
    } else {
        run_until_interrupted(async {
            let file =
                AtomicFile::create_new(path, parse_sqlite_path(&service.context.config.database))?;
            let summary = write_export(store, file.as_file(), path).await;
            let summary = summary.with_context(|| format!("cannot write {}", path.display()))?;
            file.commit_file()?;
            print_json(&summary)
        })
        .await
    };
    service.close().await;
    result
}

async fn write_export(store: &Store, file: &File, path: &Path) -> anyhow::Result<ExportSummary> {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("zst") => {
            let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            let summary = export::export_database(store, &mut encoder).await?;
            encoder.finish()?;
            Ok(summary)
        }
        Some("gz") => {
            let mut encoder = GzEncoder::new(file, Compression::fast());
            let summary = export::export_database(store, &mut encoder).await?;
            encoder.finish()?;
            Ok(summary)
        }
        _ => {
            export::export_database(store, &mut BufWriter::with_capacity(BUFFER_BYTES, file)).await
        }
    }
}

async fn back_up_database(settings: &DatabaseArgs, path: &Path) -> anyhow::Result<()> {
    let database = parse_sqlite_path(&settings.load_config()?.database)
        .context("`backup` copies SQLite files; for Postgres use `tidings export` or pg_dump")?;
    require_database(&database)?;
    ensure!(
        path != Path::new("-"),
        "a backup needs a file; `tidings export` writes to standard output"
    );
    let file = AtomicFile::create_new(path, Some(database.clone()))?;
    let error_message = format!("cannot copy {} to {}", database.display(), path.display());
    // Copies on a blocking thread, so that a signal drops `file` without waiting for the copy.
    let (directory, output) = (file.directory.clone(), file.as_file().try_clone()?);
    let copy_task =
        tokio::task::spawn_blocking(move || copy_sqlite_database(&database, &directory, &output));
    copy_task.await?.context(error_message)?;
    file.commit_file()
}

/// Restores an export, and returns when the events of its streams are up to date.
pub async fn restore_database(settings: &DatabaseArgs, input: impl Read) -> anyhow::Result<()> {
    let service = settings.open_service().await?;
    let restore_task = async {
        let summary = export::restore_database(&service.context.store, input).await;
        let summary = summary.context("nothing was imported")?;
        service.worker.reset_outdated_days_once().await?;
        service.start_worker();
        for stream in &summary.streams {
            wait_for_events(&service, stream, DateRange::ALL).await?;
        }
        print_json(&summary)
    };
    let result = restore_task.await;
    service.close().await;
    result
}
