//! Times training, enrichment and the tweet extractor.

use std::{hint::black_box, path::Path, sync::Arc, time::Instant};

use anyhow::Result;
use jiff::{Timestamp, tz::TimeZone};
use serde::Deserialize;

use crate::{
    datasets::{pairs::build_article_index, read_records},
    model::{Article, to_local_date},
    news::{Enricher, LatentModel, LinkOptions, LinkQuery},
    text::{Analysis, Analyzer, Models, extract::extract_mentions},
};

/// The number of tweets and articles in the paper's data set.
const MAX_TWEETS: usize = 35_000;
const MAX_TRAINING_ARTICLES: usize = 12_700;

#[derive(Deserialize)]
struct BenchmarkTweet {
    text: String,
    created_at: Timestamp,
}

/// Times training at the paper's data set size on all cores, then single-threaded enrichment of the
/// same tweets against all `articles`.
pub fn run_news_benchmark(tweets_path: &Path, articles: &[Article]) -> Result<Vec<String>> {
    let tweets: Vec<BenchmarkTweet> = read_records(tweets_path)?;
    let queries: Vec<_> = tweets
        .iter()
        .take(MAX_TWEETS)
        .map(|tweet| LinkQuery {
            text: &tweet.text,
            created_at: Some(tweet.created_at),
            links: &[],
        })
        .collect();
    let (models, tweet_count) = (Models::embedded(), queries.len() as f64);
    let sample = &articles[..articles.len().min(MAX_TRAINING_ARTICLES)];
    let (latent_model, training_seconds) =
        measure_seconds(|| LatentModel::train_on_texts(models.clone(), &queries, sample));
    let (mut article_index, indexing_seconds) = measure_seconds(|| build_article_index(articles));
    article_index.set_model(Arc::new(latent_model));

    let mut enricher = Enricher::new(models.clone());
    let ((), enrichment_seconds) = measure_seconds(|| {
        for query in &queries {
            let posted_date = query.created_at.map(|time| to_local_date(time, &TimeZone::UTC));
            let linked_index =
                article_index.link_tweet(query, &LinkOptions::default()).get_linked_index();
            black_box(enricher.enrich_from_index(
                query.text,
                posted_date,
                &article_index,
                linked_index,
            ));
        }
    });
    let (mut analyzer, mut analysis) = (Analyzer::new(models.clone()), Analysis::default());
    let extraction_seconds = queries.iter().map(|query| {
        analyzer.analyze_text(query.text, &mut analysis);
        measure_seconds(|| extract_mentions(&models, query.text, &analysis)).1
    });
    Ok(vec![
        format!(
            "WTMF and WTMF-G, {tweet_count} tweets and {} articles: {training_seconds:.1} s",
            sample.len()
        ),
        format!("indexing {} articles: {indexing_seconds:.2} s", article_index.len()),
        format!("linking and enriching: {:.0} tweets a second", tweet_count / enrichment_seconds),
        format!(
            "entities and event phrases: {:.1} µs a tweet",
            extraction_seconds.sum::<f64>() / tweet_count * 1e6
        ),
    ])
}

fn measure_seconds<T>(operation: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (black_box(operation()), start.elapsed().as_secs_f64())
}
