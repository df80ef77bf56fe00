//! Zip files: Twitter's account archive, workbooks, and any collection of readable files.

use std::fs::File;
use std::io::{self, BufReader};

use foldhash::HashMap;
use zip::ZipArchive;

use super::decode::{self, InputStream, IoErrorTagger};
use super::error::{ReadError, ReadErrorKind, RecordRejection, quote_value};
use super::field::Field;
use super::format_detection::{FormatReader, RawRecord, RawRecordSink, ReadAbort, ReadResult};
use super::record_value::RecordValue;
use super::table::xlsx;
use super::{json, parse_time, tweets};

pub(super) const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// Three levels: a zip file may contain zip files, which may contain workbooks.
const MAX_ZIP_DEPTH: usize = 3;
/// Extensions of data files. A failure to read a file with one of these is reported.
const DATA_EXTENSIONS: [&str; 9] =
    ["json", "jsonl", "ndjson", "csv", "tsv", "xlsx", "xml", "rss", "atom"];

type ZipFileReader<'a> = ZipArchive<BufReader<&'a File>>;

/// Copies `input` to an anonymous temporary file, because a zip file's index is at its end.
pub(super) fn spool_to_file(mut input: InputStream) -> Result<File, ReadError> {
    let mut file = tempfile::tempfile().map_err(ReadError::from_io)?;
    io::copy(&mut input, &mut IoErrorTagger(&mut file)).map_err(ReadError::from_stream)?;
    Ok(file)
}

pub(super) fn read_zip(
    reader: FormatReader,
    file: &File,
    depth: usize,
    emit: RawRecordSink,
) -> ReadResult {
    if depth >= MAX_ZIP_DEPTH {
        return Err(ReadError::unsupported("zip files nested more than three deep").into());
    }
    let mut zip = ZipArchive::new(BufReader::new(file)).map_err(|error| {
        ReadError::corrupt_input("the zip file", format!("{error}; it may be truncated"))
    })?;
    let names = zip.file_names().map(|name| name.map(String::from).unwrap_or_default());
    let mut members: Vec<(String, usize)> = names.zip(0..).collect();
    members.retain(|(name, _)| !is_ignored_member(name));
    members.sort();
    if members.iter().any(|(name, _)| name == "xl/workbook.xml") {
        return xlsx::read_workbook(reader, file, emit);
    }
    if members.iter().any(|(name, _)| parse_script_name(name).is_some_and(is_tweet_script)) {
        return read_account_archive(reader, &mut zip, &members, emit);
    }
    for (name, index) in &members {
        let result =
            read_member(reader, &mut zip, *index, depth, &mut |line, record| match record {
                RawRecord::Rejected(RecordRejection { code, detail }) => emit(
                    line,
                    RawRecord::Rejected(RecordRejection::new(
                        code,
                        format!("{}: {detail}", quote_value(name)),
                    )),
                ),
                record => emit(line, record),
            });
        // An unreadable member of a multi-file archive does not abort the other members.
        match result {
            Err(ReadAbort::Failed(error))
                if members.len() > 1
                    && !matches!(error.kind(), ReadErrorKind::TooLarge | ReadErrorKind::Io) =>
            {
                emit(error.line().unwrap_or(1), convert_member_error(name, &error))?;
            }
            result => result?,
        }
    }
    Ok(())
}

/// Returns `true` for directories, hidden files and operating system metadata.
fn is_ignored_member(path: &str) -> bool {
    let file_name = path.rsplit('/').next().unwrap_or_default();
    file_name.is_empty() || file_name.starts_with('.') || path.starts_with("__MACOSX/")
}

/// The error codes produced by non-data files, such as images and notes.
pub const NON_DATA_FILE_CODES: [&str; 3] =
    ["unknown_columns", "unsupported_format", "unsupported_encoding"];

/// Returns `true` if the file `name` in a zip file or directory, which failed with the error
/// `code`, is not a data file and can be skipped.
pub fn is_non_data_file(name: &str, code: &str) -> bool {
    let is_data_extension =
        |part: &str| DATA_EXTENSIONS.iter().any(|extension| extension.eq_ignore_ascii_case(part));
    NON_DATA_FILE_CODES.contains(&code) && !name.split('.').skip(1).any(is_data_extension)
}

fn convert_member_error(name: &str, error: &ReadError) -> RawRecord<'static> {
    if is_non_data_file(name, error.code()) {
        return RawRecord::Skipped("other_file");
    }
    RawRecord::Rejected(RecordRejection::new(
        error.code(),
        format!("{}: {error}", quote_value(name)),
    ))
}

fn read_member(
    reader: FormatReader,
    zip: &mut ZipFileReader,
    index: usize,
    depth: usize,
    emit: RawRecordSink,
) -> ReadResult {
    let member = zip.by_index(index).map_err(|error| {
        ReadError::unsupported(&format!("a zip file that cannot be extracted ({error})"))
    })?;
    let (magic, input) = decode::decompress_with_limit(Box::new(member), reader.options.max_bytes)
        .and_then(decode::peek_magic)
        .map_err(ReadError::from_stream)?;
    match magic == ZIP_MAGIC {
        true => read_zip(
            reader,
            &spool_to_file(reader.byte_limit.limit_reader(input))?,
            depth + 1,
            emit,
        ),
        false => reader.read_text(input, emit),
    }
}

/// Returns the stem of an archive script: `tweets-part1` for `data/tweets-part1.js`.
fn parse_script_name(path: &str) -> Option<&str> {
    path.rsplit('/').next()?.strip_suffix(".js").filter(|_| !path.contains("assets/"))
}

fn is_tweet_script(script: &str) -> bool {
    matches!(script.split("-part").next(), Some("tweet" | "tweets" | "community-tweet"))
}

/// Reads the tweets of an account archive, joining the author and long texts from other files.
fn read_account_archive(
    reader: FormatReader,
    zip: &mut ZipFileReader,
    members: &[(String, usize)],
    emit: RawRecordSink,
) -> ReadResult {
    let mut read_scripts = |is_selected: &dyn Fn(&str) -> bool, variables, emit: RawRecordSink| {
        members
            .iter()
            .filter(|(name, _)| parse_script_name(name).is_some_and(is_selected))
            .try_for_each(|&(_, index)| {
                read_member(FormatReader { variables, ..reader }, zip, index, 1, emit)
            })
    };
    let parse_unix_second = |record: &RecordValue| {
        Some(
            parse_time(record.get_field(Field::CreatedAt).as_scalar()?, reader.options)
                .ok()?
                .as_second(),
        )
    };
    let mut account = RecordValue::Missing;
    let mut long_texts = HashMap::default();
    let is_metadata_script = |script: &str| matches!(script, "account" | "note-tweet");
    read_scripts(&is_metadata_script, &["account", "note_tweet"], &mut |_, raw_record| {
        if let RawRecord::Fields(mut record, _) = raw_record {
            let mut note = record.take_field(Field::Extended);
            if let Some(second) = parse_unix_second(&note) {
                long_texts.insert(
                    second,
                    note.take_field(Field::Core).take_field(Field::Text).into_owned(),
                );
            } else if record.has_field(Field::Account) {
                account = record.take_field(Field::Account).into_owned();
            }
        }
        Ok(())
    })?;
    read_scripts(&is_tweet_script, json::TWEET_VARIABLES, &mut |line, raw_record| {
        let RawRecord::Fields(mut record, json) = raw_record else { return emit(line, raw_record) };
        let mut tweet =
            if record.has_field(Field::Tweet) { record.take_field(Field::Tweet) } else { record };
        for field in [Field::Username, Field::UserId] {
            tweet.add_field(field, account.get_field(field).clone());
        }
        // Only the timestamp links a long text to its tweet, and the tweets of a thread share one
        // second, so the text is compared too.
        let long_text = parse_unix_second(&tweet).and_then(|second| long_texts.get(&second));
        if let Some(long_text) =
            long_text.filter(|candidate| matches_text_prefix(candidate, &tweet))
        {
            tweet.add_field(Field::Extended, long_text.clone());
        }
        emit(line, RawRecord::Fields(tweet, json))
    })
}

/// Returns `true` if `tweet` is truncated and contains the first words of `long_text`. Mentions
/// may precede those words.
fn matches_text_prefix(long_text: &RecordValue, tweet: &RecordValue) -> bool {
    let mut words = long_text.as_text().unwrap_or_default().split(|c: char| !c.is_alphanumeric());
    let text = tweets::extract_text(tweet).unwrap_or_default();
    text.contains('…') && words.by_ref().take(5).all(|word| text.contains(word))
}
