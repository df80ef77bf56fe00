//! Builds the language model used by `fred-filt` and Twevent segmentation.

mod ngrams;

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use jiff::{civil::Date, tz::TimeZone};
use serde::Deserialize;

use self::ngrams::NgramCounts;
use crate::{
    datasets::{read_records, read_tweets, references::read_reference_dates},
    model::{LanguageLabel, TweetKind, to_local_date},
    text::{Analysis, Analyzer, Models, segment::NormalizedWords},
};

/// Limits each author's tweets, so that templated customer-support replies do not skew the model.
const MAX_TWEETS_PER_AUTHOR: usize = 1500;
const MAX_NGRAMS: usize = 250_000;

#[derive(Deserialize)]
struct DatedSummaryRecord {
    date: Date,
    text: String,
}

/// Trains the language model and writes `ngrams.bin` to `output_directory`. Texts from dates that
/// have events in any of `reference_paths` are held out.
pub fn train_language_model(
    tweet_paths: &[PathBuf],
    summaries_path: &Path,
    reference_paths: &[PathBuf],
    output_directory: &Path,
) -> anyhow::Result<()> {
    let held_out_dates = read_reference_dates(reference_paths)?;
    let summaries = read_records::<DatedSummaryRecord>(summaries_path)?.into_iter();
    let mut texts = Vec::from_iter(summaries.map(|summary| (summary.date, summary.text)));
    let mut tweet_counts_by_author = HashMap::default();
    for tweet in read_tweets(tweet_paths, &TimeZone::UTC)? {
        let tweet_count = tweet_counts_by_author
            .entry(tweet.author.get_display_name().map(str::to_owned))
            .or_insert(0);
        *tweet_count += usize::from(tweet.author.get_display_name().is_some());
        if tweet.kind != TweetKind::Retweet && *tweet_count <= MAX_TWEETS_PER_AUTHOR {
            texts.push((to_local_date(tweet.created_at, &TimeZone::UTC), tweet.text));
        }
    }

    let models = Models::embedded();
    let (mut analyzer, mut analysis) = (Analyzer::new(models.clone()), Analysis::default());
    let (mut words, mut seen_sentences, mut counts) =
        (NormalizedWords::default(), HashSet::default(), NgramCounts::default());
    for (_, text) in texts.iter().filter(|(date, _)| !held_out_dates.contains(date)) {
        if analyzer.analyze_english(text, LanguageLabel::Unknown, &mut analysis) {
            words.load_analysis(&models, text, &analysis);
            let new_sentences =
                words.iter_sentences().filter(|sentence| seen_sentences.insert(sentence.clone()));
            new_sentences.for_each(|sentence| counts.add_sentence(&sentence));
        }
    }
    println!("counted {} distinct sentences", seen_sentences.len());
    super::write_model(
        &output_directory.join("ngrams.bin"),
        counts.into_model(MAX_NGRAMS).as_bytes(),
    )
}
