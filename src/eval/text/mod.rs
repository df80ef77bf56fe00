//! Evaluates the text models against reference data. Each function returns the lines to print.

mod chunks;
mod frames;
mod spelling;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

pub use self::chunks::evaluate_chunks;
pub use self::frames::evaluate_frames;
pub use self::spelling::evaluate_spelling;
use super::precision_recall::{PrecisionRecall, compute_ratio};
use crate::datasets::{CaseTransform, labelled::read_ark_corpus, read_text};
use crate::model::{LanguageLabel, Tweet};
use crate::text::{Analysis, Analyzer, Models};

/// Reports tagging accuracy on an ARK corpus file, in the original case and each `CaseTransform`.
pub fn evaluate_tags(path: &Path) -> Result<Vec<String>> {
    let tweets = read_ark_corpus(path)?;
    let (mut analyzer, mut analysis) = (Analyzer::new(Models::embedded()), Analysis::default());
    let report_accuracy = |case_transform: Option<CaseTransform>| {
        let (mut correct_count, mut total_count) = (0, 0);
        for tweet in &tweets {
            let words = case_transform.map_or_else(
                || tweet.words.clone(),
                |transform| transform.recase_words(&tweet.words),
            );
            analyzer.analyze_words(&words, &mut analysis);
            correct_count += analysis
                .tokens
                .iter()
                .zip(&tweet.tags)
                .filter(|(token, tag)| token.tag == **tag)
                .count();
            total_count += words.len();
        }
        let name =
            case_transform.map_or("As written".into(), |transform| format!("{transform:?} case"));
        format!(
            "{name}: {:.2}% of {total_count} tags",
            100.0 * compute_ratio(correct_count, total_count)
        )
    };
    Ok([None].into_iter().chain(CaseTransform::ALL.map(Some)).map(report_accuracy).collect())
}

/// Evaluates English detection on the UMass corpus, excluding ambiguous and generated tweets.
pub fn evaluate_english_detection(path: &Path) -> Result<Vec<String>> {
    let text = read_text(path)?;
    let mut rows = csv::ReaderBuilder::new().delimiter(b'\t').from_reader(text.as_bytes());
    let header = rows.headers()?.clone();
    let find_column = |name: &str| {
        let index = header.iter().position(|column| column == name);
        index.with_context(|| format!("{} has no column \"{name}\"", path.display()))
    };
    let (tweet_column, generated_column) =
        (find_column("Tweet")?, find_column("Automatically Generated Tweets")?);
    let (english_column, non_english_column) =
        (find_column("Definitely English")?, find_column("Definitely Not English")?);
    let (mut analyzer, mut metrics) =
        (Analyzer::new(Models::embedded()), PrecisionRecall::default());
    for row in rows.records() {
        let row = row?;
        if row[english_column] != row[non_english_column] && &row[generated_column] != "1" {
            let is_predicted_english =
                analyzer.is_english(&row[tweet_column], LanguageLabel::Unknown);
            metrics.add_items(
                is_predicted_english.then_some("en"),
                (&row[english_column] == "1").then_some("en"),
            );
        }
    }
    Ok(vec![format!(
        "{} English tweets: {}",
        metrics.expected_count,
        metrics.format_metrics().join(", ")
    )])
}

/// Measures single-threaded throughput from text to frames, including language detection and the
/// first, uncached lookup of each word.
pub fn measure_throughput(tweets: &[Tweet]) -> Result<Vec<String>> {
    ensure!(!tweets.is_empty(), "the input contains no tweets to analyze");
    let start_time = Instant::now();
    let (mut analyzer, mut analysis) = (Analyzer::new(Models::embedded()), Analysis::default());
    let (mut english_count, mut frame_count) = (0, 0);
    for tweet in tweets {
        english_count +=
            usize::from(analyzer.analyze_english(&tweet.text, tweet.language, &mut analysis));
        frame_count += analysis.frames.len();
    }
    let tweets_per_second = tweets.len() as f64 / start_time.elapsed().as_secs_f64();
    Ok(vec![format!(
        "{} tweets, {english_count} in English, {frame_count} frames: {tweets_per_second:.0} tweets a second",
        tweets.len()
    )])
}
