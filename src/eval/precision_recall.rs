//! Precision, recall and F1.

use std::{collections::BTreeSet, fmt};

/// Counts of predicted items, expected items and true positives.
#[derive(Clone, Copy, Debug, Default)]
pub struct PrecisionRecall {
    true_positive_count: usize,
    predicted_count: usize,
    /// The number of items in the reference data.
    pub expected_count: usize,
}

impl PrecisionRecall {
    /// Adds the `predicted` and `expected` items of one text. Duplicates are counted once.
    pub fn add_items<T: Ord>(
        &mut self,
        predicted: impl IntoIterator<Item = T>,
        expected: impl IntoIterator<Item = T>,
    ) {
        let (predicted, expected) = (BTreeSet::from_iter(predicted), BTreeSet::from_iter(expected));
        self.true_positive_count += predicted.intersection(&expected).count();
        self.predicted_count += predicted.len();
        self.expected_count += expected.len();
    }

    /// Formats precision, recall and F1, each prefixed with its name.
    pub fn format_metrics(&self) -> [String; 3] {
        let Self { true_positive_count, predicted_count, expected_count } = *self;
        [
            format!("precision {:.3}", compute_ratio(true_positive_count, predicted_count)),
            format!("recall {:.3}", compute_ratio(true_positive_count, expected_count)),
            format!(
                "F1 {:.3}",
                compute_ratio(2 * true_positive_count, predicted_count + expected_count)
            ),
        ]
    }
}

/// Formats the metrics as one table row.
impl fmt::Display for PrecisionRecall {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}  ({} items)", self.format_metrics().join("  "), self.expected_count)
    }
}

/// Returns `numerator / denominator`, treating a `denominator` of 0 as 1.
pub fn compute_ratio(numerator: usize, denominator: usize) -> f64 {
    numerator as f64 / denominator.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::PrecisionRecall;

    #[test]
    fn duplicate_items_are_counted_once() {
        let mut metrics = PrecisionRecall::default();
        metrics.add_items([1, 1, 2], [1, 3, 4, 5]);
        assert_eq!(metrics.to_string(), "precision 0.500  recall 0.250  F1 0.333  (4 items)");
    }

    #[test]
    fn incorrect_prediction_lowers_precision_and_recall() {
        let mut metrics = PrecisionRecall::default();
        for (predicted, expected) in [(Some("you"), "you"), (Some("to"), "too"), (None, "are")] {
            metrics.add_items(predicted, [expected]);
        }
        assert_eq!(metrics.format_metrics(), ["precision 0.500", "recall 0.333", "F1 0.400"]);
    }
}
