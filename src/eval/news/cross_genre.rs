//! Reproduces the paper's comparison of phrases and arguments from the tweet, the article and both.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use jiff::{Timestamp, tz::TimeZone};
use serde::Deserialize;

use crate::{
    datasets::{
        pairs::{build_article_index, deserialize_lenient_time},
        read_records,
    },
    eval::precision_recall::PrecisionRecall,
    model::{Article, EventTuple, to_local_date},
    news::{Enricher, LatentModel, LinkOptions, LinkQuery},
    text::Models,
};

#[derive(Deserialize)]
struct CrossGenrePair {
    tweet: String,
    #[serde(default, deserialize_with = "deserialize_lenient_time")]
    tweet_time: Option<Timestamp>,
    news_id: String,
    title: String,
    summary: Option<String>,
    events: Vec<GoldEvent>,
}

#[derive(Deserialize)]
struct GoldEvent {
    phrases: Vec<GoldText>,
    arguments: Vec<GoldText>,
}

#[derive(Deserialize)]
struct GoldText {
    text: String,
}

/// Evaluates the pairs in `path`. The linker chooses among their articles and `distractors`. A
/// phrase or argument is correct if the pair's reference has the same text, ignoring case.
pub fn evaluate_cross_genre(path: &Path, mut distractors: Vec<Article>) -> Result<Vec<String>> {
    let pairs: Vec<CrossGenrePair> = read_records(path)?;
    let build_article = |pair: &CrossGenrePair| Article {
        id: pair.news_id.clone(),
        title: pair.title.clone(),
        summary: pair.summary.clone(),
        ..Article::default()
    };
    distractors.retain(|distractor| pairs.iter().all(|pair| pair.news_id != distractor.id));
    let mut articles: Vec<_> = pairs.iter().map(build_article).collect();
    articles.sort_by(|a, b| a.id.cmp(&b.id));
    articles.dedup_by(|a, b| a.id == b.id);
    articles.extend(distractors);
    let queries: Vec<_> = pairs
        .iter()
        .map(|pair| LinkQuery { text: &pair.tweet, created_at: pair.tweet_time, links: &[] })
        .collect();
    let mut article_index = build_article_index(&articles);
    article_index.set_model(Arc::new(LatentModel::train_on_texts(
        Models::embedded(),
        &queries,
        &articles,
    )));

    let mut enricher = Enricher::new(Models::embedded());
    let mut match_counts = [PrecisionRecall::default(); 4];
    let (mut linked_count, mut correct_count) = (0, 0);
    for (pair, query) in pairs.iter().zip(&queries) {
        let posted_date = pair.tweet_time.map(|time| to_local_date(time, &TimeZone::UTC));
        let linked_index =
            article_index.link_tweet(query, &LinkOptions::default()).get_linked_index();
        linked_count += usize::from(linked_index.is_some());
        correct_count += usize::from(
            linked_index.is_some_and(|index| article_index.get_article(index).id == pair.news_id),
        );
        let with_linked_article =
            enricher.enrich_from_index(&pair.tweet, posted_date, &article_index, linked_index);
        let with_gold_article =
            enricher.enrich_tweet(&pair.tweet, posted_date, Some(&build_article(pair)));
        let predictions = [
            with_gold_article.tweet_events,
            with_gold_article.news_events,
            with_linked_article.events,
            with_gold_article.events,
        ];
        for (counts, events) in match_counts.iter_mut().zip(predictions) {
            let expected = pair.events.iter().flat_map(iter_expected_items);
            counts.add_items(events.iter().flat_map(iter_predicted_items), expected);
        }
    }
    let names = ["tweet alone", "article alone", "merged, our linking", "merged, right article"];
    let rows = names.iter().zip(match_counts).map(|(name, counts)| format!("{name:22} {counts}"));
    let link_summary = format!(
        "{} pairs among {} articles: {linked_count} linked, {correct_count} to their own article",
        pairs.len(),
        article_index.len()
    );
    Ok(rows.chain([link_summary]).collect())
}

/// Yields `(is_phrase, lowercase text)` for each phrase and argument of `event`.
fn iter_predicted_items(event: &EventTuple) -> impl Iterator<Item = (bool, String)> {
    let phrases = event.phrases.iter().map(|phrase| (true, phrase.to_lowercase()));
    phrases.chain(event.arguments.iter().map(|argument| (false, argument.text.to_lowercase())))
}

fn iter_expected_items(event: &GoldEvent) -> impl Iterator<Item = (bool, String)> {
    let lists = [(true, &event.phrases), (false, &event.arguments)];
    lists.into_iter().flat_map(|(is_phrase, items)| {
        items.iter().map(move |item| (is_phrase, item.text.to_lowercase()))
    })
}
