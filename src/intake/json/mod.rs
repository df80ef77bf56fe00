//! Reads JSON Lines, arrays, envelope objects and concatenated objects.

mod repair;
mod scan;
mod split;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::value::RawValue;

use self::repair::repair_json;
pub(super) use self::split::starts_with_script;
use self::split::{JsonChunk, JsonSplitter};
use super::error::{RecordRejection, format_names};
use super::field::{Field, is_same_name};
use super::format_detection::{FormatReader, RawRecord, RawRecordSink, ReadResult, RecordType};
use super::read_buffer::ReadBuffer;
use super::record_value::RecordValue;
use super::{ColumnMapping, MAX_VALUES};
use super::{decode, time, tweets};

const LARGE_RECORD_BYTES: usize = 1 << 20;

/// The JavaScript variables that contain tweets in the scripts of a Twitter archive.
pub(super) const TWEET_VARIABLES: &[&str] = &["tweet", "tweets", "community_tweet", "data"];

pub(super) fn read_json(
    reader: FormatReader<'_>,
    buffer: ReadBuffer<'_>,
    emit: RawRecordSink<'_>,
) -> ReadResult {
    let envelope_keys: &[&str] = match reader.record_type {
        RecordType::Tweets => &["tweets", "statuses", "posts", "feed"],
        RecordType::Articles => &["articles", "items", "news"],
    };
    let columns = reader.options.columns.as_ref();
    let mut splitter = JsonSplitter::new(buffer, envelope_keys);
    let mut repaired = String::new();
    while let Some((line, chunk)) = splitter.next_chunk()? {
        match chunk {
            JsonChunk::Object(bytes) => {
                let _permit = acquire_parse_permit(bytes);
                let raw_record = parse_record(bytes, columns, &mut repaired);
                let is_invalid = matches!(raw_record, RawRecord::Rejected(_));
                emit(line, raw_record)?;
                if is_invalid {
                    splitter.mark_invalid();
                }
            }
            JsonChunk::FirstObject(bytes) => {
                let _permit = acquire_parse_permit(&bytes);
                let mut raw_record = parse_record(&bytes, columns, &mut repaired);
                if matches!(raw_record, RawRecord::Rejected(_)) {
                    splitter.mark_invalid();
                } else if let RawRecord::Fields(record, _) = &mut raw_record
                    && tweets::extract_text(record).is_some()
                    && time::extract_time_text(record).is_none()
                    && splitter.is_at_end()
                {
                    record.add_field(Field::Now, RecordValue::from_text("true"));
                }
                emit(line, raw_record)?;
            }
            JsonChunk::Variable(name) if reader.variables.contains(&name.as_str()) => {}
            // Likes and direct messages also have text, and must not be parsed as tweets.
            JsonChunk::Variable(_) => return emit(line, RawRecord::Skipped("other_file")),
            JsonChunk::Malformed(rejection) => emit(line, RawRecord::Rejected(rejection))?,
        }
    }
    Ok(())
}

/// Acquires a process-wide lock if `record` exceeds `LARGE_RECORD_BYTES`, because a parsed record
/// can use ten times its size in memory.
fn acquire_parse_permit(record: &[u8]) -> Option<MutexGuard<'static, ()>> {
    static LARGE_RECORD_LOCK: Mutex<()> = Mutex::new(());
    (record.len() > LARGE_RECORD_BYTES)
        .then(|| LARGE_RECORD_LOCK.lock().unwrap_or_else(PoisonError::into_inner))
}

fn parse_record<'a>(
    bytes: &'a [u8],
    columns: Option<&ColumnMapping>,
    repaired: &'a mut String,
) -> RawRecord<'a> {
    let Some(json) = decode::as_utf8(bytes) else {
        return RawRecord::Rejected(RecordRejection::not_utf8());
    };
    match parse_with_repair(json, repaired) {
        Ok((mut record, json)) => {
            for (field, path) in columns.iter().flat_map(|columns| &columns.0) {
                record.take_field(*field);
                record.add_field(*field, resolve_path(json, path).unwrap_or_default());
            }
            RawRecord::Fields(record, Some(json))
        }
        Err(rejection) => RawRecord::Rejected(rejection),
    }
}

/// Parses JSON embedded in a cell, string or message, whose size the scanner has not checked.
pub(super) fn parse_embedded<'a>(
    json: &'a str,
    repaired: &'a mut String,
) -> Result<RecordValue<'a>, RecordRejection> {
    if memchr::memchr_iter(b',', json.as_bytes()).count() > MAX_VALUES {
        return Err(RecordRejection::record_too_large());
    }
    parse_with_repair(json, repaired).map(|(value, _)| value)
}

/// Parses `json` and returns the value with its source, which is `repaired` if repair was needed.
fn parse_with_repair<'a>(
    json: &'a str,
    repaired: &'a mut String,
) -> Result<(RecordValue<'a>, &'a str), RecordRejection> {
    serde_json::from_str(json).map(|value| (value, json)).or_else(|error| {
        *repaired = repair_json(json);
        let repaired: &str = repaired;
        serde_json::from_str(repaired).map(|value| (value, repaired)).map_err(|_| {
            RecordRejection::new("invalid_json", format!("not valid JSON: {error} of the record"))
        })
    })
}

fn parse_members(json: &str) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(json).ok()
}

/// Returns the value at a dotted `path` such as `payload.body`.
fn resolve_path<'a>(json: &'a str, path: &str) -> Option<RecordValue<'a>> {
    let members = parse_members(json)?;
    let find_member = |key| {
        let find_normalized = || members.iter().find(|(name, _)| is_same_name(name, key));
        members.get_key_value(key).or_else(find_normalized).map(|(_, value)| *value)
    };
    if let Some(value) = find_member(path) {
        return RecordValue::from_raw(value).ok();
    }
    let (first_segment, rest) = path.split_once('.')?;
    resolve_path(find_member(first_segment)?.get(), rest)
}

/// Formats the field names of the object `json` for an error message.
pub(super) fn format_field_names(json: &str) -> Option<String> {
    Some(format_names(parse_members(json)?.keys()))
}
