//! Resolves a command's path arguments to input files and uploads each file.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::{Context, bail, ensure};

use super::{output::sanitize_for_terminal, progress::create_progress_bar};
use crate::{
    context::lock_ignoring_poison,
    intake::is_non_data_file,
    model::{Error, ErrorKind, IngestReport},
    service::export::detect_export,
};

const MAX_PRINTED_ERRORS: usize = 10;
const STDIN_PATH: &str = "-";

/// One file, or standard input.
pub struct InputFile {
    path: PathBuf,
    is_in_directory: bool,
    /// The reader, cached after its first bytes were inspected, because a pipe cannot be reopened.
    cached_reader: Mutex<Option<Box<dyn Read + Send>>>,
}

impl InputFile {
    /// Returns `true` if the input was written by `tidings export`.
    pub fn is_export(&self) -> bool {
        let Ok((is_export, reader)) = self.open_reader().map(detect_export) else { return false };
        *lock_ignoring_poison(&self.cached_reader) = Some(reader);
        is_export
    }

    pub fn open_reader(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match lock_ignoring_poison(&self.cached_reader).take() {
            Some(reader) => reader,
            None if self.path == Path::new(STDIN_PATH) => Box::new(io::stdin()),
            None => Box::new(File::open(&self.path)?),
        })
    }

    /// Returns the file size in bytes, or `None` if the input is not a regular file.
    fn get_size_bytes(&self) -> Option<u64> {
        self.path
            .metadata()
            .ok()
            .filter(|metadata| metadata.is_file())
            .map(|metadata| metadata.len())
    }

    /// Returns `true` if the input was found in a directory and `error` identifies it as a non-data
    /// file, such as an image or a text note.
    fn is_non_data_file(&self, error: &Error) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.is_in_directory && is_non_data_file(&name, error.code)
    }
}

/// Lists the files in `paths`. Directories are expanded recursively, sorted by file name.
pub fn find_input_files(paths: &[PathBuf]) -> anyhow::Result<Vec<InputFile>> {
    let mut inputs = Vec::new();
    for path in paths {
        let previous_count = inputs.len();
        collect_input_files(path, false, &mut inputs)
            .with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            inputs.len() > previous_count,
            "the directory {} contains no files",
            path.display()
        );
    }
    Ok(inputs)
}

fn collect_input_files(
    path: &Path,
    is_in_directory: bool,
    inputs: &mut Vec<InputFile>,
) -> io::Result<()> {
    if path == Path::new(STDIN_PATH) || !path.metadata()?.is_dir() {
        inputs.push(InputFile {
            path: path.to_owned(),
            is_in_directory,
            cached_reader: Mutex::default(),
        });
    } else if !(is_in_directory && path.is_symlink()) {
        let mut entries = path.read_dir()?.collect::<Result<Vec<_>, _>>()?;
        // Skips hidden files and the lock files of open spreadsheets.
        entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with(['.', '~']));
        entries.sort_unstable_by_key(|entry| entry.file_name());
        entries.iter().try_for_each(|entry| collect_input_files(&entry.path(), true, inputs))?;
    }
    Ok(())
}

/// The combined result of uploading all input files.
#[derive(Default)]
pub struct ImportOutcome {
    pub report: IngestReport,
    failed_file_count: usize,
}

impl ImportOutcome {
    pub fn require_success(&self) -> anyhow::Result<()> {
        ensure!(
            self.failed_file_count == 0,
            "{} of the files could not be read to the end",
            self.failed_file_count
        );
        Ok(())
    }
}

/// Uploads `inputs` sequentially with `upload`, and prints each file's errors to standard error.
pub async fn upload_files(
    inputs: &[InputFile],
    upload: impl AsyncFn(Box<dyn Read + Send>) -> Result<IngestReport, Error>,
) -> anyhow::Result<ImportOutcome> {
    let total_bytes = inputs.iter().map(InputFile::get_size_bytes).sum();
    let bar = create_progress_bar(total_bytes, "reading {wide_bar} {bytes}/{total_bytes} {eta}");
    let mut outcome = ImportOutcome::default();
    for input in inputs {
        let name = sanitize_for_terminal(&input.path.to_string_lossy());
        let reader = input.open_reader().with_context(|| format!("cannot read {name}"))?;
        let (report, error) = match upload(Box::new(bar.wrap_read(reader))).await {
            Ok(report) => (report, None),
            Err(mut error) => (*error.progress.take().unwrap_or_default(), Some(error)),
        };
        let print_message =
            |message: &str| bar.suspend(|| eprintln!("{name}: {}", sanitize_for_terminal(message)));
        for record_error in report.errors.iter().take(MAX_PRINTED_ERRORS) {
            print_message(&format!("line {}: {}", record_error.line, record_error.detail));
        }
        if report.rejected > MAX_PRINTED_ERRORS as u64 {
            print_message(&format!("{} records were rejected in total", report.rejected));
        }
        outcome.report.merge_report(report);
        let Some(error) = error else { continue };
        if input.is_non_data_file(&error) {
            print_message(&format!("skipped: {error}"));
        } else if matches!(
            error.kind,
            ErrorKind::Invalid | ErrorKind::TooLarge | ErrorKind::Unsupported
        ) {
            print_message(&error.detail);
            outcome.failed_file_count += 1;
        } else {
            bail!("{name}: {error}; it is safe to send the file again");
        }
    }
    Ok(outcome)
}
