//! Trains the entity tagger: a structured hinge loss over label sequences.

use std::{collections::HashSet, path::PathBuf};

use anyhow::Result;

use super::learner::{AdaGradLearner, apply_dropout};
use crate::{
    datasets::{
        CaseTransform,
        entities::{EntityLabelledTweet, read_entity_corpus},
    },
    text::{
        Analysis, Analyzer, Models,
        extract::{
            entities::{
                LABEL_COUNT, OUTSIDE_LABEL, decode_best_labels, hash_transition_feature,
                visit_token_features,
            },
            weights::{FeatureHash, Scorer, feature},
            words::ExtractorInput,
        },
    },
};

const WEIGHT_ROW_COUNT: usize = 1 << 17;
const EPOCH_COUNT: usize = 10;
const LEARNING_RATE: f32 = 0.1;
const DROPOUT_RATE: f32 = 0.25;
/// Required margin of a gold entity label over "outside". The margin over other labels is 1.
const FALSE_NEGATIVE_MARGIN: f32 = 2.0;

/// Trains on the Broad Twitter Corpus and W-NUT files, skipping tweets that occur in
/// `excluded_paths`. Returns the serialized weights.
pub fn train_entity_tagger(
    btc_paths: &[PathBuf],
    wnut_paths: &[PathBuf],
    excluded_paths: &[PathBuf],
) -> Result<Vec<u8>> {
    let build_key = |tweet: &EntityLabelledTweet| tweet.words.concat();
    let mut excluded_keys = HashSet::new();
    for path in excluded_paths {
        excluded_keys.extend(read_entity_corpus(path)?.iter().map(build_key));
    }
    let mut examples = vec![];
    let btc_paths = btc_paths.iter().map(|path| (path, false));
    for (path, is_wnut) in btc_paths.chain(wnut_paths.iter().map(|path| (path, true))) {
        for (tweet_index, tweet) in read_entity_corpus(path)?.into_iter().enumerate() {
            if excluded_keys.contains(&build_key(&tweet)) {
                continue;
            }
            // Add a recased copy of one third of the tweets, so the model does not rely on case.
            let recased = CaseTransform::ALL
                .get(tweet_index % 9)
                .map(|casing| casing.recase_words(&tweet.words));
            for words in std::iter::once(&tweet.words).chain(&recased) {
                examples.push((compute_token_features(words, is_wnut), tweet.labels.clone()));
            }
        }
    }
    let mut learner = AdaGradLearner::<LABEL_COUNT>::new(WEIGHT_ROW_COUNT, LEARNING_RATE);
    learner.run_epochs(&examples, EPOCH_COUNT, |learner, (tokens, gold), rng| {
        let tokens: Vec<_> =
            tokens.iter().map(|features| apply_dropout(features, DROPOUT_RATE, rng)).collect();
        let cost_augmented_scores = tokens.iter().zip(gold).map(|(features, &gold)| {
            let scores = learner.compute_scores(features);
            std::array::from_fn(|label| scores[label] + get_margin(label, gold))
        });
        let predicted = decode_best_labels(learner, &cost_augmented_scores.collect::<Vec<_>>());
        for (token_index, features) in tokens.iter().enumerate() {
            let get_previous_label = |labels: &[usize]| {
                token_index
                    .checked_sub(1)
                    .map_or(OUTSIDE_LABEL, |previous_index| labels[previous_index])
            };
            for (labels, gradient) in [(gold, 1.0), (&predicted, -1.0)] {
                if predicted[token_index] != gold[token_index] {
                    learner.update_weights(features, labels[token_index], gradient);
                }
                if predicted[token_index] != gold[token_index]
                    || get_previous_label(&predicted) != get_previous_label(gold)
                {
                    learner.update_weights(
                        &[hash_transition_feature(get_previous_label(labels))],
                        labels[token_index],
                        gradient,
                    );
                }
            }
        }
    });
    Ok(learner.to_bytes())
}

/// Returns the required score margin of the `gold` label over `label`.
fn get_margin(label: usize, gold: usize) -> f32 {
    match label {
        _ if label == gold => 0.0,
        OUTSIDE_LABEL => FALSE_NEGATIVE_MARGIN,
        _ => 1.0,
    }
}

/// Returns the features of each token. W-NUT rarely labels handles or hashtags, so its tweets get
/// extra features that model this bias and are never active in prediction.
fn compute_token_features(tweet: &[String], is_wnut: bool) -> Vec<Vec<FeatureHash>> {
    let (models, mut analysis) = (Models::embedded(), Analysis::default());
    let text = Analyzer::new(models.clone()).analyze_words(tweet, &mut analysis);
    let mut tokens = vec![];
    visit_token_features(&ExtractorInput::from_analysis(&models, &text, &analysis), |features| {
        let kind = analysis.tokens[tokens.len()].kind as u8;
        let dataset_features =
            (0..4).filter(|_| is_wnut).map(|copy_index| feature!("W-NUT", kind, copy_index));
        tokens.push(features.iter().copied().chain(dataset_features).collect());
    });
    tokens
}
