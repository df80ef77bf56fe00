//! Reads an upload in one pass, or in two if the date order must be detected first.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::ControlFlow;

use tempfile::SpooledTempFile;

use super::decode::{self, ByteLimit, InputStream, IoErrorTagger};
use super::error::ReadError;
use super::format_detection::{
    FormatReader, RawRecord, RawRecordSink, ReadAbort, ReadResult, RecordType,
};
use super::record_value::RecordValue;
use super::time::{DateOrderDetector, TimeResolver};
use super::{ReadOptions, archive, json};
use crate::model::{InputRecord, RecordContent};

/// Size at which the copy of the input spills from memory to an anonymous temporary file.
const MAX_IN_MEMORY_COPY_BYTES: usize = 4 << 20;
/// Date order detection is skipped if this number of leading records contains no timestamp.
const MAX_RECORDS_BEFORE_DETECTION: u64 = 10_000;

/// Converts the fields of a record to tweets or articles.
pub(super) trait RecordInterpreter: Default {
    type Item;
    const RECORD_TYPE: RecordType;

    /// Calls `emit` for each item or notice in `record`. An API page contains several.
    fn interpret_record(
        &mut self,
        record: &RecordValue<'_>,
        time_resolver: &TimeResolver<'_>,
        emit: &mut dyn FnMut(RecordContent<Self::Item>) -> ReadResult,
    ) -> ReadResult;
}

type RecordCallback<'a, T> = &'a mut dyn FnMut(InputRecord<T>) -> ControlFlow<()>;

pub(super) fn read_upload<I: RecordInterpreter>(
    input: InputStream<'_>,
    options: &ReadOptions,
    sink: RecordCallback<'_, I::Item>,
) -> Result<(), ReadError> {
    match read_passes::<I>(input, options, sink) {
        Ok(()) | Err(ReadAbort::Cancelled) => Ok(()),
        Err(ReadAbort::Failed(error)) => Err(error),
    }
}

fn read_passes<I: RecordInterpreter>(
    input: InputStream<'_>,
    options: &ReadOptions,
    sink: RecordCallback<'_, I::Item>,
) -> ReadResult {
    let upload = RewindableInput::open(input, options)?;
    let mut deliver = |record| sink(record).continue_value().ok_or(ReadAbort::Cancelled);

    // The first dated record determines whether records are streamed or deferred until the date
    // order is detected.
    let mut detector = DateOrderDetector::default();
    let mut delivered_count = 0;
    let mut is_streaming = false;
    let time_resolver = TimeResolver::new(options, options.date_order);
    let first_pass = run_pass::<I>(&upload, &time_resolver, |record| {
        if !is_streaming {
            detector.record_evidence(record.line, time_resolver.take_evidence());
            if detector.has_evidence() {
                time_resolver.begin_order_detection();
                return Ok(());
            }
            delivered_count += 1;
            is_streaming = matches!(record.content, RecordContent::Item(_))
                || delivered_count == MAX_RECORDS_BEFORE_DETECTION;
            if is_streaming {
                upload.stop_copying();
            }
        }
        deliver(record)
    });
    if !detector.has_evidence() {
        return first_pass;
    }
    let date_order = match detector.detect_order() {
        Ok(date_order) => date_order,
        Err(ambiguity_error) => return first_pass.and(Err(ambiguity_error.into())),
    };

    upload.rewind(first_pass.err())?;
    let mut record_count = 0;
    run_pass::<I>(&upload, &TimeResolver::new(options, date_order), |record| {
        record_count += 1;
        if record_count > delivered_count { deliver(record) } else { Ok(()) }
    })
}

/// Reads `upload` once, interprets its records and passes them to `deliver`.
fn run_pass<I: RecordInterpreter>(
    upload: &RewindableInput<'_>,
    time_resolver: &TimeResolver<'_>,
    mut deliver: impl FnMut(InputRecord<I::Item>) -> ReadResult,
) -> ReadResult {
    let (options, variables) = (time_resolver.options, json::TWEET_VARIABLES);
    let byte_limit = &ByteLimit::from_options(options);
    let mut interpreter = I::default();
    let reader = FormatReader { record_type: I::RECORD_TYPE, options, byte_limit, variables };
    upload.read_records(reader, &mut |line, raw_record| match raw_record {
        RawRecord::Skipped(reason) => {
            deliver(InputRecord { line, content: RecordContent::Skipped(reason) })
        }
        RawRecord::Rejected(rejection) => deliver(InputRecord { line, content: rejection.into() }),
        RawRecord::Fields(record, mut source_json) => {
            interpreter.interpret_record(&record, time_resolver, &mut |mut content| {
                if let RecordContent::Rejected { code, detail } = &mut content
                    && code.starts_with("missing_")
                    && let Some(names) = source_json.take().and_then(json::format_field_names)
                {
                    *detail += &format!("; its fields are {names}, and `columns` can name others");
                }
                deliver(InputRecord { line, content })
            })
        }
    })
}

/// A decompressed input that can be read a second time.
enum RewindableInput<'a> {
    Zip(File),
    Text { input: Cell<Option<InputStream<'a>>>, copy: RefCell<Option<SpooledTempFile>> },
}

impl<'a> RewindableInput<'a> {
    fn open(input: InputStream<'a>, options: &ReadOptions) -> Result<Self, ReadError> {
        let (magic, input) =
            decode::decompress_with_limit(Box::new(IoErrorTagger(input)), options.max_bytes)
                .and_then(decode::peek_magic)
                .map_err(ReadError::from_stream)?;
        if magic == archive::ZIP_MAGIC {
            return archive::spool_to_file(ByteLimit::from_options(options).limit_reader(input))
                .map(Self::Zip);
        }
        let copy = tempfile::spooled_tempfile(MAX_IN_MEMORY_COPY_BYTES);
        Ok(Self::Text { input: Cell::new(Some(input)), copy: RefCell::new(Some(copy)) })
    }

    fn read_records(&self, reader: FormatReader<'_>, emit: RawRecordSink<'_>) -> ReadResult {
        match self {
            Self::Zip(file) => archive::read_zip(reader, file, 0, emit),
            Self::Text { input, copy } => match input.take() {
                Some(input) => reader.read_text(Box::new(TeeReader { input, copy }), emit),
                None => Ok(()),
            },
        }
    }

    fn stop_copying(&self) {
        if let Self::Text { copy, .. } = self {
            copy.take();
        }
    }

    /// Rewinds for the second pass. `first_pass_abort` is replayed at the end of the copy;
    /// otherwise a truncated record would appear complete.
    fn rewind(&self, first_pass_abort: Option<ReadAbort>) -> Result<(), ReadError> {
        if let Self::Text { input, copy } = self
            && let Some(mut copy) = copy.take()
        {
            copy.rewind().map_err(ReadError::from_io)?;
            input.set(Some(Box::new(
                IoErrorTagger(copy).chain(ErrorReplayReader(first_pass_abort)),
            )));
        }
        Ok(())
    }
}

/// Writes the bytes read from `input` to `copy`, while `copy` is `Some`.
struct TeeReader<'a> {
    input: InputStream<'a>,
    copy: &'a RefCell<Option<SpooledTempFile>>,
}

impl Read for TeeReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.input.read(buffer)?;
        if let Some(copy) = self.copy.borrow_mut().as_mut() {
            IoErrorTagger(copy).write_all(&buffer[..byte_count])?;
        }
        Ok(byte_count)
    }
}

/// An empty reader that returns the stored error once, if there is one.
struct ErrorReplayReader(Option<ReadAbort>);

impl Read for ErrorReplayReader {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        match self.0.take() {
            Some(ReadAbort::Failed(error)) => Err(io::Error::other(error)),
            _ => Ok(0),
        }
    }
}
