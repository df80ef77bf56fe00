//! Evaluates article linking: mean reciprocal rank, precision and the false link rate.

use std::sync::Arc;

use crate::{
    datasets::pairs::{LinkedTweet, LinkingDataset, build_article_index},
    eval::precision_recall::compute_ratio,
    news::{ArticleIndex, LatentModel, LinkOptions, Linker},
    text::Models,
};

/// A gold article ranked after this position counts as not retrieved.
const MAX_RANK: usize = 100;
/// Number of tweet folds for the false link rate. Each gets an index without its gold articles.
const FOLD_COUNT: usize = 10;

/// Scores the test split of `pairs`, or all tweets if there is none. The latent model is trained on
/// the texts only, without the gold links.
pub fn evaluate_linking(pairs: &LinkingDataset) -> Vec<String> {
    let has_split = pairs.tweets.iter().any(LinkedTweet::is_test);
    let tweets: Vec<_> =
        pairs.tweets.iter().filter(|tweet| tweet.is_test() || !has_split).collect();
    let mut article_index = build_article_index(&pairs.articles);
    let mut lines = vec![format!("{} tweets, {} articles", tweets.len(), article_index.len())];
    let format_row = |name: &str, article_index: &ArticleIndex, linker| {
        format!("{name:24} {}", evaluate_ranking(article_index, &tweets, linker))
    };
    lines.push(format_row("hybrid, no latent model", &article_index, Linker::Hybrid));

    let queries: Vec<_> = pairs.tweets.iter().map(LinkedTweet::to_query).collect();
    let latent_model =
        Arc::new(LatentModel::train_on_texts(Models::embedded(), &queries, &pairs.articles));
    article_index.set_model(latent_model.clone());
    lines.extend(Linker::ALL.map(|linker| format_row(&linker.to_string(), &article_index, linker)));

    let mut false_link_count = 0;
    for fold in 0..FOLD_COUNT {
        let tweets: Vec<_> = tweets.iter().skip(fold).step_by(FOLD_COUNT).collect();
        let distractors = pairs
            .articles
            .iter()
            .filter(|article| !tweets.iter().any(|tweet| tweet.gold.contains(&article.id)));
        let mut article_index = build_article_index(distractors);
        article_index.set_model(latent_model.clone());
        false_link_count += tweets
            .iter()
            .filter(|tweet| {
                article_index.link_tweet(&tweet.to_query(), &LinkOptions::default()).linked
            })
            .count();
    }
    lines.push(format!(
        "linked with the right article removed: {:.3}",
        compute_ratio(false_link_count, tweets.len())
    ));
    lines
}

fn evaluate_ranking(
    article_index: &ArticleIndex,
    tweets: &[&LinkedTweet],
    linker: Linker,
) -> String {
    let (mut reciprocal_rank_sum, mut linked_count, mut correct_count) = (0.0, 0, 0);
    for tweet in tweets {
        let links = article_index.link_tweet(
            &tweet.to_query(),
            &LinkOptions { linker, limit: MAX_RANK, min_score: None },
        );
        let gold_position = links
            .articles
            .iter()
            .position(|&(index, _)| tweet.gold.contains(&article_index.get_article(index).id));
        reciprocal_rank_sum +=
            gold_position.map_or(0.0, |gold_position| compute_ratio(1, gold_position + 1));
        linked_count += usize::from(links.linked);
        correct_count += usize::from(links.linked && gold_position == Some(0));
    }
    let mean_reciprocal_rank = reciprocal_rank_sum / tweets.len().max(1) as f64;
    format!(
        "MRR {mean_reciprocal_rank:.3}  linked {:.3}  of those right {:.3}",
        compute_ratio(linked_count, tweets.len()),
        compute_ratio(correct_count, linked_count)
    )
}
