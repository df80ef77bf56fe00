//! Copies a live SQLite database without writing its content to any named file.

use std::{
    fs::File,
    io::{self, Seek, SeekFrom, Write},
    path::Path,
};

use anyhow::ensure;
use rusqlite::{
    Connection, OpenFlags,
    backup::{Backup, StepResult},
};
use tempfile::NamedTempFile;

use super::pool::LOCK_TIMEOUT;

/// The disk space that a backup needs in addition to its own size.
const MOVE_CHUNK_BYTES: u64 = 64 << 20;
/// Offset of the write and read format versions in a SQLite header: 1 is rollback journal, 2 is WAL.
const FORMAT_VERSIONS_OFFSET: u64 = 18;

/// Writes one snapshot of the database at `source_path` to `output`, through an unlinked file in
/// `scratch_directory`. It neither migrates the database nor blocks its writers.
pub fn copy_sqlite_database(
    source_path: &Path,
    scratch_directory: &Path,
    mut output: &File,
) -> anyhow::Result<()> {
    let source = Connection::open_with_flags(source_path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    source.busy_timeout(LOCK_TIMEOUT)?;
    // SQLite opens only named files, so this one is unlinked once it is open, while still empty.
    let scratch = NamedTempFile::with_prefix_in(".tidings-", scratch_directory)?;
    let mut destination = Connection::open(scratch.path())?;
    destination.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    let snapshot = scratch.into_file();
    let result = Backup::new(&source, &mut destination)?.step(-1)?;
    ensure!(result == StepResult::Done, "the database stayed locked for {LOCK_TIMEOUT:?}");
    drop(destination);
    move_content(&snapshot, output)?;
    // A database in WAL mode cannot be opened on read-only storage.
    output.seek(SeekFrom::Start(FORMAT_VERSIONS_OFFSET))?;
    Ok(output.write_all(&[1, 1])?)
}

/// Copies `source` to `output` from the last chunk to the first, truncating `source` after each.
fn move_content(mut source: &File, mut output: &File) -> io::Result<()> {
    for index in (0..source.metadata()?.len().div_ceil(MOVE_CHUNK_BYTES)).rev() {
        let offset = index * MOVE_CHUNK_BYTES;
        source.seek(SeekFrom::Start(offset))?;
        output.seek(SeekFrom::Start(offset))?;
        io::copy(&mut source, &mut output)?;
        source.set_len(offset)?;
    }
    Ok(())
}
