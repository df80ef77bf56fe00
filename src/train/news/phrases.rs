//! Trains the event phrase classifier: logistic regression on the actions of ECB+.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::learner::{AdaGradLearner, apply_dropout};
use crate::{
    datasets::{
        annotated::{detokenize_words, has_overlap},
        read_records,
    },
    text::{
        Analysis, Analyzer, Models,
        extract::{phrases::compute_phrase_features, weights::Scorer, words::ExtractorInput},
    },
};

const WEIGHT_ROW_COUNT: usize = 1 << 16;
const EPOCH_COUNT: usize = 8;
const LEARNING_RATE: f32 = 0.15;
const DROPOUT_RATE: f32 = 0.2;

#[derive(Deserialize)]
struct EcbDocument {
    tokens: Vec<String>,
    /// The sentence index of each token.
    sentence: Vec<usize>,
    /// The indices of the fully labelled sentences.
    validated_sentences: Vec<usize>,
    mentions: Vec<EcbMention>,
}

#[derive(Deserialize)]
struct EcbMention {
    #[serde(rename = "type")]
    kind: String,
    tokens: Vec<usize>,
}

/// Trains on the ECB+ file at `ecb_path` and returns the serialized weights. Occurrence and
/// reporting mentions are positive examples; states, causes and aspect ("is", "led to", "began")
/// are negative.
pub fn train_phrase_classifier(ecb_path: &Path) -> Result<Vec<u8>> {
    let (models, mut analysis) = (Models::embedded(), Analysis::default());
    let mut analyzer = Analyzer::new(models.clone());
    let mut examples = vec![];
    for document in read_records::<EcbDocument>(ecb_path)? {
        let is_event = |mention: &&EcbMention| {
            mention.kind.ends_with("OCCURRENCE") || mention.kind.ends_with("REPORTING")
        };
        let heads: Vec<_> = document
            .mentions
            .iter()
            .filter(is_event)
            .filter_map(|mention| mention.tokens.first())
            .collect();
        for sentence_index in &document.validated_sentences {
            let tokens: Vec<_> = (0..document.tokens.len())
                .filter(|&token_index| document.sentence.get(token_index) == Some(sentence_index))
                .collect();
            let (text, spans) =
                detokenize_words(tokens.iter().map(|&token_index| &*document.tokens[token_index]));
            analyzer.analyze_text(&text, &mut analysis);
            let words = ExtractorInput::from_analysis(&models, &text, &analysis);
            for token_index in 0..analysis.tokens.len() {
                let is_head = |(token, span)| {
                    heads.contains(&token)
                        && has_overlap(span, &words.get_byte_range(token_index..token_index + 1))
                };
                examples.extend(
                    compute_phrase_features(&words, token_index)
                        .map(|features| (features, tokens.iter().zip(&spans).any(is_head))),
                );
            }
        }
    }
    let mut learner = AdaGradLearner::<1>::new(WEIGHT_ROW_COUNT, LEARNING_RATE);
    learner.run_epochs(&examples, EPOCH_COUNT, |learner, (features, is_event), rng| {
        let features = apply_dropout(features, DROPOUT_RATE, rng);
        let probability = 1.0 / (1.0 + (-learner.compute_scores(&features)[0]).exp());
        learner.update_weights(&features, 0, f32::from(*is_event) - probability);
    });
    Ok(learner.to_bytes())
}
