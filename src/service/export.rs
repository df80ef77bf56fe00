//! Exports and restores a database as JSON Lines. `docs/durability.md` describes the format.
//!
//! Files are read and written on the caller's thread, so this is for commands, not for handlers.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, Cursor, Read, Write},
};

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use xxhash_rust::xxh3::Xxh3;

use crate::{
    intake::{EXPORT_MAGIC, decompress},
    store::{EXPORT_TABLES, ExportColumn, ExportImporter, ExportTable, Store},
};

/// Incremented when a table or column is removed or changes its meaning; the reader must then convert
/// older files. A new table, or a new column with a default, needs neither.
const FORMAT_VERSION: u32 = 1;
/// Large enough for the first block of every supported compression format.
const MAX_SNIFFED_BYTES: u64 = 2 << 20;
/// Exceeds the maximum value size of both SQLite and Postgres.
const MAX_LINE_BYTES: u64 = 2 << 30;
const BYTES_PER_INSERT: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
struct ExportHeader {
    tidings_export: u32,
    release: String,
    exported_at: Timestamp,
}

/// A line that starts a table or ends the export.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ExportMarker {
    Table { name: String, columns: Vec<String> },
    End { checksum: String },
}

/// The streams and row counts that were exported or restored.
#[derive(Debug, Default, Serialize)]
pub struct ExportSummary {
    pub streams: Vec<String>,
    /// Row counts by table name.
    pub rows: BTreeMap<&'static str, usize>,
}

fn format_checksum(hasher: &Xxh3) -> String {
    format!("{:016x}", hasher.digest())
}

struct ExportWriter<'a> {
    output: &'a mut dyn Write,
    hasher: Xxh3,
}

impl ExportWriter<'_> {
    fn write_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        self.hasher.update(&line);
        line.push(b'\n');
        self.output.write_all(&line)
    }
}

/// Writes the whole database to `output`, from one consistent snapshot.
pub async fn export_database(
    store: &Store,
    output: &mut dyn Write,
) -> anyhow::Result<ExportSummary> {
    let mut db = store.begin_snapshot().await?;
    db.disable_idle_timeout().await?;
    let streams = db.list_streams().await?.into_iter().map(|stream| stream.name).collect();
    let mut summary = ExportSummary { streams, ..ExportSummary::default() };
    let mut writer = ExportWriter { output, hasher: Xxh3::new() };
    let release = env!("CARGO_PKG_VERSION").to_owned();
    writer.write_line(&ExportHeader {
        tidings_export: FORMAT_VERSION,
        release,
        exported_at: Timestamp::now(),
    })?;
    for table in EXPORT_TABLES {
        let columns = db.list_export_columns(table).await?;
        let column_names = columns.iter().map(|column| column.name.clone()).collect();
        writer.write_line(&ExportMarker::Table {
            name: table.name.to_owned(),
            columns: column_names,
        })?;
        let mut page = db.fetch_export_page(table, &columns, None).await?;
        while let Some(last_row) = page.last() {
            page.iter().try_for_each(|row| writer.write_line(row))?;
            *summary.rows.entry(table.name).or_default() += page.len();
            page = db.fetch_export_page(table, &columns, Some(last_row)).await?;
        }
    }
    writer.write_line(&ExportMarker::End { checksum: format_checksum(&writer.hasher) })?;
    writer.output.flush()?;
    Ok(summary)
}

/// Returns `true` if `input` is an export, compressed or not, and a reader that replays all of `input`.
pub fn detect_export(mut input: Box<dyn Read + Send>) -> (bool, Box<dyn Read + Send>) {
    let (mut consumed, mut prefix) = (Vec::new(), [0; EXPORT_MAGIC.len()]);
    let recorder =
        RecordingReader { input: input.by_ref().take(MAX_SNIFFED_BYTES), consumed: &mut consumed };
    // An unreadable input is not an export; the reader that parses it later reports the error.
    let is_read = decompress(recorder)
        .and_then(|mut decompressed| decompressed.read_exact(&mut prefix))
        .is_ok();
    (is_read && prefix == EXPORT_MAGIC, Box::new(Cursor::new(consumed).chain(input)))
}

struct RecordingReader<'a, R> {
    input: R,
    consumed: &'a mut Vec<u8>,
}

impl<R: Read> Read for RecordingReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.input.read(buffer)?;
        self.consumed.extend(&buffer[..byte_count]);
        Ok(byte_count)
    }
}

struct ExportReader<R> {
    input: R,
    line: Vec<u8>,
    line_number: u64,
    /// The hash of all lines before the current one.
    hasher: Xxh3,
}

impl<R: BufRead> ExportReader<R> {
    /// Reads the next line into `line`. Returns `false` at the end of the input.
    fn read_next_line(&mut self) -> anyhow::Result<bool> {
        self.hasher.update(self.line.trim_ascii());
        self.line.clear();
        self.line_number += 1;
        let read_result =
            self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line);
        Ok(read_result.with_context(|| self.describe_corruption())? > 0)
    }

    fn parse_line<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        serde_json::from_slice(&self.line).ok().with_context(|| self.describe_corruption())
    }

    fn describe_corruption(&self) -> String {
        format!("the export is cut off or damaged at line {}", self.line_number)
    }
}

/// Restores the export in `input` to the database, in one transaction.
pub async fn restore_database(store: &Store, input: impl Read) -> anyhow::Result<ExportSummary> {
    let input = decompress(input)?;
    let mut reader = ExportReader { input, line: Vec::new(), line_number: 0, hasher: Xxh3::new() };
    reader.read_next_line()?;
    let ExportHeader { tidings_export: format, release, .. } = reader.parse_line()?;
    let describe_newer_release = |unsupported_item: String| {
        let (release, current_release) = (release.escape_debug(), env!("CARGO_PKG_VERSION"));
        format!(
            "the export was written by a newer release of Tidings ({release}) and has {unsupported_item}; \
             this is release {current_release}, so upgrade it"
        )
    };
    ensure!(format <= FORMAT_VERSION, describe_newer_release(format!("format {format}")));

    let mut restorer = ExportImporter::new(store.begin_write().await?);
    restorer.db.disable_idle_timeout().await?;
    let existing_streams = restorer.db.list_streams().await?;
    let mut summary = ExportSummary::default();
    reader.read_next_line()?;
    let expected_checksum = loop {
        let (name, column_names) = match reader.parse_line()? {
            ExportMarker::Table { name, columns } => (name, columns),
            ExportMarker::End { checksum } => break checksum,
        };
        let table = EXPORT_TABLES.into_iter().find(|table| table.name == name);
        let table = table.with_context(|| describe_newer_release(format!("a table {name:?}")))?;
        let known_columns = restorer.db.list_export_columns(table).await?;
        let columns = column_names.iter().map(|column_name| {
            let column = known_columns.iter().find(|column| column.name == *column_name).cloned();
            column.with_context(|| {
                describe_newer_release(format!("a column {column_name:?} in {name:?}"))
            })
        });
        let columns = columns.collect::<anyhow::Result<Vec<_>>>()?;
        let row_count = restore_rows(&mut restorer, &mut reader, table, &columns).await?;
        summary.rows.extend((row_count > 0).then_some((table.name, row_count)));
    };
    ensure!(
        expected_checksum == format_checksum(&reader.hasher),
        "the export is damaged: its checksum does not match its content"
    );
    while reader.read_next_line()? {
        if !reader.line.trim_ascii().is_empty() {
            bail!(
                "line {} follows the end of the export; import each file alone",
                reader.line_number
            );
        }
    }
    let streams = restorer.db.list_streams().await?.into_iter();
    let added_streams =
        streams.filter(|stream| existing_streams.iter().all(|other| other.id != stream.id));
    summary.streams = added_streams.map(|stream| stream.name).collect();
    restorer.db.commit().await?;
    Ok(summary)
}

/// Inserts the rows up to the next marker, and returns their count.
async fn restore_rows(
    restorer: &mut ExportImporter,
    reader: &mut ExportReader<impl BufRead>,
    table: ExportTable,
    columns: &[ExportColumn],
) -> anyhow::Result<usize> {
    let (mut rows, mut buffered_bytes, mut row_count) = (Vec::new(), 0, 0);
    while reader.read_next_line()? && reader.line.starts_with(b"[") {
        rows.push(reader.parse_line()?);
        (buffered_bytes, row_count) = (buffered_bytes + reader.line.len(), row_count + 1);
        if buffered_bytes >= BYTES_PER_INSERT {
            restorer.import_rows(table, columns, std::mem::take(&mut rows)).await?;
            buffered_bytes = 0;
        }
    }
    restorer.import_rows(table, columns, rows).await?;
    Ok(row_count)
}
