//! Atomic creation of export and backup files that never overwrites an existing file.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use atomic_write_file::AtomicWriteFile;

/// An atomically created file with owner-only permissions. On Linux it has no directory entry
/// until [`AtomicFile::commit_file`], so the kernel discards it if the process exits earlier.
pub struct AtomicFile {
    output: AtomicWriteFile,
    path: PathBuf,
    pub directory: PathBuf,
}

impl AtomicFile {
    pub fn create_new(path: &Path, database: Option<PathBuf>) -> anyhow::Result<Self> {
        let describe_failure = || format!("cannot create {}", path.display());
        ensure_path_absent(path)?;
        let directory = std::path::absolute(path)?.with_file_name("");
        let directory = directory.canonicalize().with_context(describe_failure)?;
        // Rejects SQLite's WAL, shared-memory and journal paths, even if they do not exist yet.
        if let Some(database) = database {
            let (database, target) =
                (database.canonicalize()?, directory.join(path.file_name().unwrap_or_default()));
            let suffix = target
                .as_os_str()
                .as_encoded_bytes()
                .strip_prefix(database.as_os_str().as_encoded_bytes());
            let is_sqlite_sidecar = matches!(suffix, Some(b"-wal" | b"-shm" | b"-journal"));
            ensure!(
                !is_sqlite_sidecar,
                "{} belongs to the database; name another file",
                path.display()
            );
        }
        let mut options = AtomicWriteFile::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let output = options.open(path).with_context(describe_failure)?;
        Ok(Self { output, path: path.to_owned(), directory })
    }

    pub fn as_file(&self) -> &File {
        self.output.as_file()
    }

    /// Syncs the file to disk and links it at `path`. Fails if `path` already exists.
    pub fn commit_file(self) -> anyhow::Result<()> {
        let describe_failure = || format!("cannot write {}", self.path.display());
        // `commit` replaces an existing file, so the slow sync runs before the existence check.
        self.output.sync_all().with_context(describe_failure)?;
        ensure_path_absent(&self.path)?;
        self.output.commit().with_context(describe_failure)
    }
}

fn ensure_path_absent(path: &Path) -> anyhow::Result<()> {
    ensure!(path.symlink_metadata().is_err(), "{} exists; name a new file", path.display());
    Ok(())
}
