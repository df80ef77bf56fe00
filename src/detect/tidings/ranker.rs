//! Logistic model that estimates from a candidate's features the probability that it is news.

use std::{collections::BTreeMap, sync::LazyLock};

use super::ranking_features::{FEATURES, FeatureVector};
use crate::model::Report;

pub(super) const MODEL_FILE: &str = include_str!("../../../models/ranker.tsv");

/// Minimum confidence for an event to be listed by default.
const MIN_NEWSWORTHY_CONFIDENCE: f64 = 0.39;
/// Weight of the log reach in the score, so the larger of two high-confidence events ranks first.
const LOG_REACH_WEIGHT: f64 = 0.5;

/// The model parameters of one feature.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Coefficient {
    /// Log-odds added per unit of the feature's value above `centre`.
    pub weight: f64,
    /// The value of a typical candidate, which adds nothing to the score.
    pub centre: f64,
}

/// A coefficient for each of [`FEATURES`].
#[derive(Clone, Debug)]
pub(crate) struct Ranker(pub [Coefficient; FEATURES.len()]);

impl Ranker {
    /// Returns the model embedded in the binary, parsing it on first use.
    pub fn load_embedded() -> &'static Self {
        static EMBEDDED: LazyLock<Ranker> = LazyLock::new(|| {
            let parse_coefficient = |name: &str| {
                let row =
                    MODEL_FILE.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('\t'));
                let (weight, centre) = row?.split_once('\t')?;
                Some(Coefficient { weight: weight.parse().ok()?, centre: centre.parse().ok()? })
            };
            // A feature missing from the file has weight 0 until the ranker is retrained.
            Ranker(FEATURES.map(|feature| parse_coefficient(feature.name).unwrap_or_default()))
        });
        &EMBEDDED
    }

    /// Serializes the model as TSV: one line per feature, with its name, weight and centre.
    pub fn to_tsv(&self) -> String {
        let rows = FEATURES.iter().zip(self.0);
        rows.map(|(feature, coefficient)| {
            format!("{}\t{:.3}\t{:.3}\n", feature.name, coefficient.weight, coefficient.centre)
        })
        .collect()
    }

    /// Returns the log-odds that the candidate with these `features` is news.
    pub fn compute_score(&self, features: &FeatureVector) -> f64 {
        round_score(
            self.compute_contributions(features).map(|(_, contribution)| contribution).sum(),
        )
    }

    /// Sets `score`, `score_parts`, `confidence` and `newsworthy` on `report`.
    pub fn apply_score(&self, features: &FeatureVector, report: &mut Report) {
        let mut parts = BTreeMap::new();
        self.compute_contributions(features)
            .for_each(|(part, contribution)| *parts.entry(part).or_default() += contribution);
        report.score_parts =
            parts.into_iter().map(|(part, sum)| (part.to_owned(), round_score(sum))).collect();
        report.score = self.compute_score(features);
        let confidence = round_score(compute_confidence(report.score));
        (report.confidence, report.newsworthy) =
            (Some(confidence), confidence >= MIN_NEWSWORTHY_CONFIDENCE);
    }

    fn compute_contributions(
        &self,
        features: &FeatureVector,
    ) -> impl Iterator<Item = (&'static str, f64)> {
        let rows = FEATURES.iter().zip(self.0).zip(features.values);
        let reach_bonus = LOG_REACH_WEIGHT * (f64::from(features.reach) / 5.0).ln().min(3.0);
        rows.map(|((feature, coefficient), value)| {
            (feature.part, coefficient.weight * (f64::from(value) - coefficient.centre))
        })
        .chain([("authors", reach_bonus)])
    }
}

/// Converts `score` (log-odds) to a probability.
pub(crate) fn compute_confidence(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

/// Rounds to three decimals. Further digits are noise that makes every recomputation a change.
pub(super) fn round_score(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn model_file_matches_features_and_fixed_weights() {
        assert_eq!(Ranker::load_embedded().to_tsv(), MODEL_FILE);
        for (feature, coefficient) in FEATURES.iter().zip(Ranker::load_embedded().0) {
            assert_eq!(
                feature.fixed_weight.unwrap_or(coefficient.weight),
                coefficient.weight,
                "{}",
                feature.name
            );
        }
    }
}
