//! Reads entire files, which may be compressed. The path `-` means standard input.

use std::{
    fs::File,
    io::{self, Read},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;

use crate::{
    intake::{self, ReadOptions, decompress},
    model::{InputRecord, RecordContent, Tweet},
};

/// Reads the file at `path` as UTF-8 text, decompressing it if necessary.
pub fn read_text(path: &Path) -> Result<String> {
    open_input(path)
        .and_then(decompress)
        .and_then(io::read_to_string)
        .with_context(|| format_read_error(path))
}

/// Deserializes all records of the JSON Lines file at `path`.
pub fn read_records<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = read_text(path)?;
    let records = serde_json::Deserializer::from_str(&text).into_iter();
    records.collect::<Result<_, _>>().with_context(|| format_read_error(path))
}

/// Reads tweets from `paths` in any supported format. Prints a warning with the rejected count.
pub fn read_tweets(paths: &[PathBuf], zone: &TimeZone) -> Result<Vec<Tweet>> {
    let options = ReadOptions { zone: zone.clone(), ..ReadOptions::default() };
    let mut tweets = Vec::new();
    for path in paths {
        let mut rejected_count = 0;
        let mut collect_record = |record: InputRecord<Tweet>| {
            match record.content {
                RecordContent::Item(tweet) if !tweet.is_bare_repost() => tweets.push(tweet),
                RecordContent::Rejected { .. } => rejected_count += 1,
                RecordContent::Item(_) | RecordContent::Deletion(_) | RecordContent::Skipped(_) => {
                }
            }
            ControlFlow::Continue(())
        };
        let file = open_input(path).with_context(|| format_read_error(path))?;
        intake::read_tweets(file, &options, &mut collect_record)
            .with_context(|| format_read_error(path))?;
        if rejected_count > 0 {
            eprintln!("warning: cannot parse {rejected_count} records of {}", path.display());
        }
    }
    Ok(tweets)
}

fn open_input(path: &Path) -> io::Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path)?))
}

fn format_read_error(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
