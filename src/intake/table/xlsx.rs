//! Reads Excel workbooks: every visible sheet that contains a table of records.

use std::fs::File;
use std::io::{self, BufReader};

use calamine::{DataRef, ExcelDateTime, Reader as _, SheetType, SheetVisible, Xlsx};
use zip::ZipArchive;

use super::MAX_SAMPLE_ROWS;
use super::layout::{DetectedLayout, TableLayout};
use crate::intake::decode::ByteLimit;
use crate::intake::error::ReadError;
use crate::intake::format_detection::{FormatReader, RawRecordSink, ReadAbort, ReadResult};

/// Maximum size of a workbook's shared strings and styles, which, unlike sheets, stay in memory.
const MAX_SHARED_BYTES: u64 = 400 << 20;

/// Maximum text size of a row. Cells share strings, so a small file can expand to huge rows.
const MAX_ROW_BYTES: u64 = 1 << 20;
/// Columns beyond this count are ignored.
const MAX_READ_COLUMNS: usize = 1_024;

/// A 1-based row number, and the row's cells up to the last non-blank one.
type NumberedRow = (u64, Vec<String>);

pub(in crate::intake) fn read_workbook(
    reader: FormatReader,
    file: &File,
    emit: RawRecordSink,
) -> ReadResult {
    check_size(reader, file)?;
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(build_workbook_error)?;
    let sheets = workbook.sheets_metadata().to_vec();
    let (mut has_table, mut layout_error) = (false, None);
    for sheet in sheets {
        if sheet.typ != SheetType::WorkSheet || sheet.visible != SheetVisible::Visible {
            continue;
        }
        let mut cells =
            workbook.worksheet_cells_reader(&sheet.name).map_err(build_workbook_error)?;
        let cells = std::iter::from_fn(|| cells.next_cell().transpose());
        let mut rows = group_into_rows(cells.map(|cell| {
            cell.map(|cell| (cell.get_position(), format_cell(cell.get_value())))
                .map_err(build_workbook_error)
        }));
        let sample_rows: Vec<NumberedRow> =
            rows.by_ref().take(MAX_SAMPLE_ROWS).collect::<Result<_, _>>()?;
        match find_layout(reader, &sample_rows) {
            Ok(DetectedLayout { layout, first_row_index: row }) => {
                has_table = true;
                sample_rows.into_iter().skip(row).map(Ok).chain(rows).try_for_each(|row| {
                    let (row_number, cells) = row?;
                    emit(
                        row_number,
                        layout
                            .build_record(|index| cells.get(index).map_or("", |cell| cell).into()),
                    )
                })?;
            }
            Err(error) if !sample_rows.is_empty() => layout_error = layout_error.or(Some(error)),
            Err(_) => {}
        }
    }
    layout_error
        .filter(|_| !has_table)
        .map_or(Ok(()), |layout_error| Err(ReadAbort::Failed(layout_error)))
}

/// Checks size limits by decompressing each part, because declared zip sizes can be false.
fn check_size(reader: FormatReader, file: &File) -> Result<(), ReadError> {
    let mut parts = ZipArchive::new(BufReader::new(file)).map_err(build_workbook_error)?;
    let shared_limit = ByteLimit::new("the text of the workbook", MAX_SHARED_BYTES);
    for index in 0..parts.len() {
        let part = parts.by_index(index).map_err(build_workbook_error)?;
        let is_sheet = part.name().is_ok_and(|name| name.starts_with("xl/worksheets/"));
        let part = reader.byte_limit.limit_reader(part);
        let mut part = if is_sheet { part } else { shared_limit.limit_reader(part) };
        io::copy(&mut part, &mut io::sink()).map_err(ReadError::from_stream)?;
    }
    Ok(())
}

fn find_layout(
    reader: FormatReader,
    sample_rows: &[NumberedRow],
) -> Result<DetectedLayout, ReadError> {
    let column_count = sample_rows.iter().map(|(_, cells)| cells.len()).max().unwrap_or(0);
    let mut sample: Vec<_> = sample_rows.iter().map(|(_, cells)| cells.clone()).collect();
    sample.iter_mut().for_each(|cells| cells.resize(column_count, String::new()));
    let header = sample
        .iter()
        .enumerate()
        .find_map(|(index, row)| TableLayout::detect_from_row(reader, row, index));
    let detected = header.or_else(|| TableLayout::infer_from_content(reader, &sample));
    detected.ok_or_else(|| TableLayout::build_unknown_columns_error(reader, &sample))
}

/// Groups `cells`, each with its row and column index, into non-empty rows.
fn group_into_rows(
    cells: impl Iterator<Item = Result<((u32, u32), String), ReadError>>,
) -> impl Iterator<Item = Result<NumberedRow, ReadError>> {
    let mut cells =
        cells.filter(|cell| !matches!(cell, Ok((_, text)) if text.is_empty())).peekable();
    std::iter::from_fn(move || {
        let row_index = match cells.peek()? {
            Ok(((row_index, _), _)) => *row_index,
            Err(_) => return cells.next()?.err().map(Err),
        };
        let (mut row, mut byte_count) = (Vec::new(), 0);
        while let Some(Ok(((_, column), text))) =
            cells.next_if(|cell| matches!(cell, Ok(((row, _), _)) if *row == row_index))
        {
            byte_count += text.len() as u64;
            if byte_count > MAX_ROW_BYTES {
                let error = ReadError::too_large("the row", MAX_ROW_BYTES);
                return Some(Err(error.with_line(u64::from(row_index) + 1)));
            }
            let column = column as usize;
            if column < MAX_READ_COLUMNS {
                row.resize(row.len().max(column + 1), String::new());
                row[column] = text;
            }
        }
        Some(Ok((u64::from(row_index) + 1, row)))
    })
}

fn format_cell(value: &DataRef) -> String {
    match value {
        DataRef::SharedString(text) => text.trim().replace("\r\n", "\n"),
        DataRef::String(text) | DataRef::DateTimeIso(text) => text.trim().replace("\r\n", "\n"),
        DataRef::Int(number) => number.to_string(),
        // Excel stores 15 significant digits. The exponent marks a number that has lost digits.
        DataRef::Float(number) if number.abs() >= 1e15 => format!("{number:e}"),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::DateTime(datetime) => format_datetime(datetime),
        DataRef::DurationIso(_) | DataRef::Error(_) | DataRef::Empty => String::new(),
    }
}

fn format_datetime(datetime: &ExcelDateTime) -> String {
    const MAX_SERIAL_DAY: f64 = 2_958_465.0;
    let serial_days = datetime.as_f64();
    if !(0.0..MAX_SERIAL_DAY).contains(&serial_days) {
        return serial_days.to_string();
    }
    let (year, month, day, hour, minute, second, millisecond) = datetime.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let time = format!("{hour:02}:{minute:02}:{second:02}.{millisecond:03}");
    match (serial_days < 1.0, serial_days.fract() == 0.0) {
        (true, _) => time,
        (false, true) => date,
        (false, false) => format!("{date} {time}"),
    }
}

fn build_workbook_error(error: impl std::fmt::Display) -> ReadError {
    ReadError::corrupt_input("the workbook", error)
}
