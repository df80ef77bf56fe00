//! Evaluates spelling normalization with the metrics of the W-NUT 2015 shared task.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use crate::datasets::read_text;
use crate::eval::precision_recall::PrecisionRecall;
use crate::text::speller::SpellingDictionary;
use crate::text::{Analysis, Analyzer, Models, fold_text};

#[derive(Deserialize)]
struct NormalizationExample {
    input: Vec<String>,
    output: Vec<String>,
}

/// Reports precision and recall of normalized words. If `dictionary` is set, it is also evaluated
/// twice: by direct lookup, and as a replacement for the embedded dictionary.
pub fn evaluate_spelling(path: &Path, dictionary: Option<&Path>) -> Result<Vec<String>> {
    let tweets: Vec<NormalizationExample> = serde_json::from_str(&read_text(path)?)
        .with_context(|| format!("{} is not a list of inputs and outputs", path.display()))?;
    let mut lines = vec![format!("Embedded dictionary: {}", score_models(&tweets, None)?)];
    if let Some(path) = dictionary {
        lines.push(format!("Given dictionary, loaded: {}", score_models(&tweets, dictionary)?));
        let table = SpellingDictionary::parse_tsv(&read_text(path)?)
            .map_err(|line| anyhow!("invalid dictionary line {line}"))?;
        let look_up_word = |word: &String| table.get(&word.to_lowercase()).map(String::from);
        let lookup_metrics =
            score_normalizer(&tweets, |words| words.iter().map(look_up_word).collect());
        lines.push(format!("Given dictionary, plain look-up: {lookup_metrics}"));
    }
    Ok(lines)
}

fn score_models(tweets: &[NormalizationExample], dictionary: Option<&Path>) -> Result<String> {
    let models = Models::load_with_overrides(dictionary, None, None)?;
    let (mut analyzer, mut analysis) = (Analyzer::new(models.clone()), Analysis::default());
    Ok(score_normalizer(tweets, |words| {
        let text = analyzer.analyze_words(words, &mut analysis);
        let predictions = analysis.tokens.iter().map(|token| {
            let (mut folded, mut normalized) = (String::new(), String::new());
            fold_text(token.text(&text), &mut folded);
            models.normalize_token(&text, token, &mut normalized);
            (normalized != folded).then_some(normalized)
        });
        predictions.collect()
    }))
}

/// Formats the metrics of `normalize_words`, which returns `Some` for each word that it changes.
fn score_normalizer(
    tweets: &[NormalizationExample],
    mut normalize_words: impl FnMut(&[String]) -> Vec<Option<String>>,
) -> String {
    let mut metrics = PrecisionRecall::default();
    for NormalizationExample { input, output } in tweets {
        for ((original, expected), predicted) in
            input.iter().zip(output).zip(normalize_words(input))
        {
            let expected = expected.to_lowercase();
            metrics.add_items(predicted, (expected != original.to_lowercase()).then_some(expected));
        }
    }
    metrics.format_metrics().join(", ")
}
