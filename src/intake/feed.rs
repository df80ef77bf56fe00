//! RSS and Atom feeds.

use std::iter::repeat;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::mpsc;

use feed_rs::model::{Entry as FeedEntry, Text};
use feed_rs::parser::{Builder, ParseFeedError};
use jiff::Timestamp;
use quick_xml::events::Event;

use super::error::{ReadError, ReadErrorKind};
use super::field::Field;
use super::format_detection::{RawRecord, RawRecordSink, ReadResult};
use super::read_buffer::ReadBuffer;
use super::record_value::RecordValue;
use super::{MAX_NESTING_DEPTH, ReadOptions, parse_time};

/// A feed is parsed in memory, so both its size in bytes and its element count are limited.
const MAX_FEED_BYTES: usize = 32 << 20;
const MAX_ELEMENTS: usize = 250_000;

pub(super) fn read_feed(
    mut buffer: ReadBuffer,
    options: &ReadOptions,
    emit: RawRecordSink,
) -> ReadResult {
    while buffer.fill_buffer() {
        if buffer.as_bytes().len() > MAX_FEED_BYTES {
            return Err(ReadError::too_large("the feed", MAX_FEED_BYTES as u64).into());
        }
    }
    let read_result = buffer.check_error();
    let xml = buffer.as_bytes();
    // Tags are ASCII in every encoding that reaches this point, so other bytes can be masked.
    let ascii: Vec<u8> =
        xml.iter().map(|&byte| if byte.is_ascii() { byte } else { b'_' }).collect();
    let outline = FeedOutline::from_xml(&ascii)?;
    let is_truncated = outline.is_feed && !outline.is_complete;
    let final_result = match read_result {
        Ok(()) if is_truncated => Err(ReadError::truncated()),
        other => other,
    };
    let final_result = final_result.map_err(|error| error.with_line(1 + count_newlines(xml)));
    let feed = match is_truncated {
        true => parse_entries(
            &[&xml[..outline.complete_length], &outline.closing_tags].concat(),
            options,
        ),
        false => parse_entries(xml, options),
    };
    let entries = match feed {
        Ok(entries) => entries,
        Err(error) => return Ok(final_result.and(Err(convert_parse_error(xml, &error)))?),
    };
    for (entry, line) in entries.into_iter().zip(outline.entry_lines.into_iter().chain(repeat(1))) {
        emit(line, RawRecord::Fields(entry, None))?;
    }
    Ok(final_result?)
}

/// The result of a preliminary tag scan. The feed parser is recursive and reports no line numbers.
#[derive(Default)]
struct FeedOutline {
    is_feed: bool,
    /// `false` if the input ended before the root element closed.
    is_complete: bool,
    entry_lines: Vec<u64>,
    /// Byte length through the last complete entry. `closing_tags` closes the feed at that offset.
    complete_length: usize,
    closing_tags: Vec<u8>,
}

impl FeedOutline {
    fn from_xml(xml: &[u8]) -> Result<Self, ReadError> {
        let mut outline = Self::default();
        let mut reader = quick_xml::Reader::from_reader(xml);
        reader.config_mut().expand_empty_elements = true;
        reader.config_mut().allow_dangling_amp = true;
        let mut open_tags: Vec<&[u8]> = Vec::new();
        let (mut line, mut element_count) = (1, 0);
        loop {
            let start = reader.buffer_position() as usize;
            let event = reader.read_event();
            let end = (reader.buffer_position() as usize).clamp(start, xml.len());
            match event {
                Ok(Event::Start(_)) => {
                    let name = parse_tag_name(&xml[start..end]);
                    outline.is_feed |= matches!(name, b"rss" | b"feed" | b"rdf:RDF");
                    if is_entry(name) {
                        outline.entry_lines.push(line);
                    }
                    open_tags.push(name);
                    element_count += 1;
                }
                Ok(Event::End(_)) => {
                    if open_tags.pop().is_some_and(is_entry) && open_tags.len() <= 2 {
                        outline.complete_length = end;
                        outline.closing_tags = open_tags
                            .iter()
                            .rev()
                            .flat_map(|name| [b"</", *name, b">"].concat())
                            .collect();
                    }
                    if open_tags.is_empty() {
                        return Ok(Self { is_complete: true, ..outline });
                    }
                }
                Ok(Event::Eof) => return Ok(outline),
                Ok(_) => {}
                Err(_) if end == xml.len() => return Ok(outline),
                Err(error) if outline.is_feed => {
                    return Err(ReadError::corrupt_input("the feed", error).with_line(line));
                }
                Err(_) => return Err(build_non_feed_error()),
            }
            if open_tags.len() > MAX_NESTING_DEPTH || element_count > MAX_ELEMENTS {
                let message = format!(
                    "the feed exceeds the limit of {MAX_NESTING_DEPTH} levels or {MAX_ELEMENTS} elements"
                );
                return Err(
                    ReadError::new(ReadErrorKind::TooLarge, "too_large", message).with_line(line)
                );
            }
            line += count_newlines(&xml[start..end]);
        }
    }
}

fn parse_tag_name(tag: &[u8]) -> &[u8] {
    let mut words = tag.split(|byte| b"</>".contains(byte) || byte.is_ascii_whitespace());
    words.find(|word| !word.is_empty()).unwrap_or_default()
}

fn is_entry(name: &[u8]) -> bool {
    matches!(name, b"item" | b"entry")
}

fn count_newlines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

fn parse_entries(
    xml: &[u8],
    options: &ReadOptions,
) -> Result<Vec<RecordValue<'static>>, ParseFeedError> {
    // The input is UTF-8, as sent or after decoding, regardless of the XML declaration.
    let xml = match str::from_utf8(xml).map(str::trim_start) {
        Ok(text) if text.starts_with("<?xml ") => {
            text.split_once("?>").map_or(text, |(_, rest)| rest).as_bytes()
        }
        _ => xml.trim_ascii_start(),
    };
    // The library's time parser ignores the stream's zone, and its model does not keep the text
    // of a time. So each text is collected, and the model gets its index as a Unix timestamp.
    let (sender, receiver) = mpsc::channel();
    let next_index = AtomicI64::new(0);
    let feed = Builder::new()
        .base_uri(options.base_url.as_ref())
        // The default generator assigns a random id to an entry that has none.
        .id_generator(|_, _, _| String::new())
        .timestamp_parser(move |text| {
            sender.send(normalize_time(text)).ok()?;
            Timestamp::from_second(next_index.fetch_add(1, Relaxed)).ok()?.to_string().parse().ok()
        })
        .build()
        .parse(xml)?;
    let time_texts: Vec<String> = receiver.try_iter().collect();
    let entries = feed.entries.into_iter().map(|entry| {
        let indexes = [entry.published, entry.updated].into_iter().flatten();
        let mut texts = indexes.filter_map(|index| time_texts.get(index.timestamp() as usize));
        convert_entry(entry, texts.find(|text| parse_time(text, options).is_ok()).cloned())
    });
    Ok(entries.collect())
}

/// Removes the weekday, which feeds write in any language, and reads the hour 24 as 0.
fn normalize_time(text: &str) -> String {
    let after_weekday =
        text.split_once(',').filter(|(prefix, _)| !prefix.contains(char::is_numeric));
    after_weekday.map_or(text, |(_, rest)| rest).trim().replace(" 24:", " 00:")
}

fn convert_parse_error(xml: &[u8], error: &ParseFeedError) -> ReadError {
    if str::from_utf8(xml).is_err() {
        return ReadError::not_utf8();
    }
    match error {
        ParseFeedError::ParseError(_) => build_non_feed_error(),
        _ => ReadError::corrupt_input("the feed", error),
    }
}

fn build_non_feed_error() -> ReadError {
    ReadError::unsupported("XML or HTML that is not a feed")
}

fn convert_entry(entry: FeedEntry, time: Option<String>) -> RecordValue<'static> {
    let content = |text: Option<Text>| text.map(|text| text.content);
    let page_link = entry
        .links
        .into_iter()
        .find(|link| matches!(link.rel.as_deref(), None | Some("alternate")));
    let mut record = RecordValue::new_object();
    record.add_field(Field::FeedEntry, RecordValue::from_text("true"));
    for (field, value) in [
        (Field::Id, Some(entry.id)),
        (Field::Title, content(entry.title)),
        (Field::Summary, content(entry.summary)),
        (Field::Body, entry.content.and_then(|content| content.body)),
        (Field::Url, page_link.map(|link| link.href)),
        (Field::Published, time),
    ] {
        record.add_field(field, value.map_or(RecordValue::Missing, RecordValue::from_text));
    }
    record
}
