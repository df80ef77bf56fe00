//! Generates synthetic linking examples from news documents, because the only real pairs available
//! for training have no article bodies. A synthetic tweet is the first sentence of another report
//! of the same event, or a sentence removed from the article.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use serde::Deserialize;

use crate::{
    datasets::{
        annotated::detokenize_words,
        pairs::{LinkedTweet, LinkingDataset},
        read_records,
    },
    model::Article,
};

/// Number of data sets to generate, each with a different selection of reports and sentences.
const DATASET_COUNT: usize = 4;
/// Maximum number of other reports of an event that each supply a tweet to one data set.
const MAX_TWEETS_PER_STORY: usize = 4;
/// Shorter sentences are skipped as captions or bylines.
const MIN_SENTENCE_TOKENS: usize = 7;
/// Synthetic tweets and titles are truncated to this length, about that of a real tweet.
const MAX_TWEET_TOKENS: usize = 30;

/// An ECB+ document, or a WikiEvents document, which has only `tokens`.
#[derive(Deserialize)]
struct ClozeDocument {
    /// The ECB+ id, such as `1_10ecb`. Documents with the same topic and suffix report one event.
    doc: Option<String>,
    tokens: Vec<String>,
    #[serde(default)]
    sentence: Vec<usize>,
}

impl ClozeDocument {
    fn split_sentences(&self) -> Vec<&[String]> {
        let mut token_index = 0;
        let sentences = self.tokens.chunk_by(|token, _| {
            token_index += 1;
            self.sentence.get(token_index).map_or(token != ".", |next_sentence| {
                *next_sentence == self.sentence[token_index - 1]
            })
        });
        sentences
            .filter(|tokens| tokens.len() >= MIN_SENTENCE_TOKENS && !tokens[0].starts_with("http"))
            .collect()
    }

    fn get_story_key(&self) -> Option<String> {
        let (topic, rest) = self.doc.as_ref()?.split_once('_')?;
        Some(format!("{topic} {}", rest.trim_start_matches(char::is_numeric)))
    }
}

/// Generates linking data sets with one article per story from the documents in `paths`.
pub fn generate_datasets(paths: &[PathBuf]) -> Result<Vec<LinkingDataset>> {
    let records =
        paths.iter().map(|path| read_records::<ClozeDocument>(path)).collect::<Result<Vec<_>>>()?;
    let mut stories = BTreeMap::<_, Vec<_>>::new();
    for (record_index, record) in records.iter().flatten().enumerate() {
        let sentences = record.split_sentences();
        if sentences.len() > 2 {
            stories
                .entry(record.get_story_key().unwrap_or(record_index.to_string()))
                .or_default()
                .push(sentences);
        }
    }
    let join_tokens = |tokens: &[String]| detokenize_words(tokens.iter().map(String::as_str)).0;
    let join_truncated =
        |tokens: &[String]| join_tokens(&tokens[..tokens.len().min(MAX_TWEET_TOKENS)]);
    let build_dataset = |dataset_index: usize| {
        let mut pairs = LinkingDataset { tweets: vec![], articles: vec![] };
        for (id, reports) in &stories {
            let mut report = reports[dataset_index % reports.len()].clone();
            let other_reports =
                reports.iter().cycle().skip(dataset_index + 1).take(reports.len() - 1);
            let mut tweets: Vec<_> = other_reports
                .step_by(2)
                .take(MAX_TWEETS_PER_STORY)
                .map(|other_report| other_report[0])
                .collect();
            if tweets.is_empty() {
                tweets.push(report.remove(1 + dataset_index % (report.len() - 1)));
            }
            let build_tweet = |tokens| LinkedTweet {
                id: String::new(),
                text: join_truncated(tokens),
                time: None,
                gold: vec![id.clone()],
            };
            pairs.tweets.extend(tweets.into_iter().map(build_tweet));
            pairs.articles.push(Article {
                id: id.clone(),
                title: join_truncated(report[0]),
                body: Some(join_tokens(&report[1..].concat())),
                ..Article::default()
            });
        }
        pairs
    };
    Ok((0..DATASET_COUNT).map(build_dataset).filter(|pairs| !pairs.tweets.is_empty()).collect())
}
