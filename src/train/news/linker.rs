//! Builds the hybrid linker's two model files: the background IDF table and the reranker weights.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Context, Result};
use nalgebra::{DMatrix, DVector};

use crate::{
    datasets::pairs::{LinkedTweet, LinkingDataset, build_article_index},
    news::{
        ArticleIndex, LatentModel, LinkQuery,
        link::{
            reranker::{LinkFeatures, LinkReranker},
            terms::{IDF_QUANTIZATION_STEP, StemExtractor, StemHash},
        },
    },
    text::Models,
};

/// Terms that occur in fewer texts are excluded from the IDF table.
const MIN_DOCUMENT_FREQUENCY: u32 = 4;
/// Each data set is partitioned at these maximum sizes so the reranker generalizes over index
/// sizes.
const MAX_PARTITION_SIZES: [usize; 3] = [usize::MAX, 500, 50];
const NEWTON_STEP_COUNT: usize = 14;

/// Builds the background IDF table. Each of `sources` has equal weight, regardless of its size.
pub fn build_idf_table(sources: &[Vec<String>]) -> Vec<u8> {
    let extractor = StemExtractor::new(Models::embedded());
    let mut terms = BTreeMap::<StemHash, (u32, f32)>::new();
    for texts in sources {
        for term in
            texts.iter().flat_map(|text| BTreeSet::from_iter(extractor.extract_tweet_terms(text)))
        {
            let (count, frequency) = terms.entry(term).or_default();
            *count += 1;
            *frequency += 1.0 / (texts.len() * sources.len()) as f32;
        }
    }
    let frequent_terms =
        terms.into_iter().filter(|(_, (count, _))| *count >= MIN_DOCUMENT_FREQUENCY);
    let encode_record = |(term, (_, frequency)): (StemHash, (u32, f32))| {
        term.to_le_bytes()
            .into_iter()
            .chain([(-frequency.ln() / IDF_QUANTIZATION_STEP).round() as u8])
    };
    frequent_terms.flat_map(encode_record).collect()
}

/// The candidate features for one tweet, and the index of the gold candidate, if any.
struct RerankingExample {
    candidates: Vec<LinkFeatures>,
    gold_index: Option<usize>,
}

/// Fits the reranker to the tweets outside the test split and returns it as JSON. Each tweet is
/// used with and without its gold article, its timestamp and a latent model, in large and small
/// indexes.
pub fn train_reranker(datasets: Vec<LinkingDataset>) -> Result<Vec<u8>> {
    let mut examples = vec![];
    for mut pairs in datasets {
        pairs.tweets.retain(|tweet| !tweet.is_test());
        let queries: Vec<_> = pairs.tweets.iter().map(LinkedTweet::to_query).collect();
        let latent_model =
            Arc::new(LatentModel::train_on_texts(Models::embedded(), &queries, &pairs.articles));
        for partition_count in MAX_PARTITION_SIZES.map(|size| pairs.articles.len().div_ceil(size)) {
            for partition_index in 0..partition_count {
                let articles = pairs.articles.iter().skip(partition_index).step_by(partition_count);
                let ids: BTreeSet<_> = articles.clone().map(|article| &article.id).collect();
                let tweets: Vec<_> = pairs
                    .tweets
                    .iter()
                    .filter(|tweet| tweet.gold.iter().any(|id| ids.contains(id)))
                    .collect();
                let mut article_index = build_article_index(articles);
                examples
                    .extend(tweets.iter().flat_map(|tweet| build_examples(&article_index, tweet)));
                article_index.set_model(latent_model.clone());
                examples
                    .extend(tweets.iter().flat_map(|tweet| build_examples(&article_index, tweet)));
            }
        }
    }
    let reranker =
        fit_reranker(&examples).context("cannot fit the reranker: too few tweet-article pairs")?;
    Ok((serde_json::to_string(&reranker)? + "\n").into_bytes())
}

fn build_examples(article_index: &ArticleIndex, tweet: &LinkedTweet) -> Vec<RerankingExample> {
    let mut examples = vec![];
    for created_at in [tweet.time, None] {
        let retrieved = article_index
            .compute_training_candidates(&LinkQuery { created_at, ..tweet.to_query() })
            .into_iter();
        let (gold, negatives): (Vec<_>, Vec<_>) = retrieved
            .partition(|&(index, _)| tweet.gold.contains(&article_index.get_article(index).id));
        let candidates: Vec<_> = negatives.into_iter().map(|(_, features)| features).collect();
        if let Some(&(_, gold)) = gold.first() {
            examples.push(RerankingExample {
                candidates: [&[gold], &candidates[..]].concat(),
                gold_index: Some(0),
            });
        }
        examples.push(RerankingExample { candidates, gold_index: None });
    }
    examples
}

/// Maximises the likelihood of a softmax over the candidates and "no article", by Newton's method,
/// with a standard normal prior on each weight.
fn fit_reranker(examples: &[RerankingExample]) -> Option<LinkReranker> {
    let mut reranker = LinkReranker::default();
    let feature_count = reranker.weights.len();
    for _ in 0..NEWTON_STEP_COUNT {
        let mut gradient = -DVector::from_column_slice(&reranker.weights);
        let mut hessian = DMatrix::identity(feature_count, feature_count);
        for example in examples {
            let features = DMatrix::from_column_slice(
                feature_count,
                example.candidates.len(),
                example.candidates.as_flattened(),
            );
            let odds = DVector::from_iterator(
                features.ncols(),
                example
                    .candidates
                    .iter()
                    .map(|candidate| reranker.compute_log_odds(candidate).min(50.0).exp()),
            );
            let probabilities = &odds / (1.0 + odds.sum());
            let expected_features = &features * &probabilities;
            hessian += &features * DMatrix::from_diagonal(&probabilities) * features.transpose()
                - &expected_features * expected_features.transpose();
            gradient -= expected_features;
            if let Some(gold_index) = example.gold_index {
                gradient += features.column(gold_index);
            }
        }
        // Cap the step size: a full Newton step overshoots far from the optimum.
        let step = hessian.lu().solve(&gradient)?.cap_magnitude(4.0);
        reranker.weights.iter_mut().zip(&step).for_each(|(weight, delta)| *weight += delta);
    }
    reranker.weights = reranker.weights.map(|weight| (weight * 1000.0).round() / 1000.0);
    Some(reranker)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitted_reranker_score_matches_observed_frequency() {
        let mut features = LinkFeatures::default();
        features[0] = 1.0;
        let build_example = |index| RerankingExample {
            candidates: vec![features],
            gold_index: (index % 4 != 0).then_some(0),
        };
        let reranker = fit_reranker(&(0..400).map(build_example).collect::<Vec<_>>()).unwrap();
        assert!((reranker.compute_score(&features) - 0.75).abs() < 0.01, "{reranker:?}");
    }
}
