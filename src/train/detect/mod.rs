//! Trains the models of the default detection method.

/// Trains the event ranker.
pub mod ranker;
mod rates;
mod topics;

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::write_model;
use crate::{
    datasets::{read_records, read_tweets, references::read_reference_dates},
    detect::{InMemoryStream, tidings::background},
    model::to_local_date,
    text::Models,
};

/// Writes `background.bin` and `topics.bin` into `output_directory`. Each of `stream_paths` is one
/// file of tweets. Dates on which any of `reference_paths` lists events are excluded from training.
pub fn train_term_models(
    stream_paths: &[PathBuf],
    summaries_path: &Path,
    reference_paths: &[PathBuf],
    output_directory: &Path,
) -> anyhow::Result<()> {
    let held_out_dates = read_reference_dates(reference_paths)?;
    let mut rates = rates::TermRateAccumulator::default();
    for path in stream_paths {
        let mut tweets = read_tweets(std::slice::from_ref(path), &TimeZone::UTC)?;
        tweets.retain(|tweet| {
            !held_out_dates.contains(&to_local_date(tweet.created_at, &TimeZone::UTC))
        });
        rates.add_stream(&mut InMemoryStream::new(Models::embedded(), &TimeZone::UTC, &tweets));
    }
    let rates = rates.into_top_rates();
    write_model(
        &output_directory.join("background.bin"),
        &background::encode_rates(rates.iter().copied()),
    )?;

    let mut summaries: Vec<topics::NewsSummary> = read_records(summaries_path)?;
    summaries.retain(|summary| !held_out_dates.contains(&summary.date));
    write_model(
        &output_directory.join("topics.bin"),
        &topics::train_topic_model(&summaries, &rates.into_iter().collect()),
    )
}
