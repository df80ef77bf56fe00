//! Precision and Cohen's kappa, as in section 7.4.1 of the FrED paper.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use utoipa::ToSchema;

/// Precision and agreement between judges for a set of labelled events.
#[derive(Debug, Serialize, ToSchema)]
pub struct Agreement {
    /// Events with at least one label.
    pub events: u32,
    /// Events whose labels are all equal, including events with a single label.
    pub agreed_events: u32,
    /// Agreed events that are real news.
    pub real_events: u32,
    /// The fraction of agreed events that are real; `null` if there are no agreed events.
    pub precision: Option<f64>,
    /// Cohen's kappa. With more than two judges, the mean over `pairs`, weighted by their events.
    /// `null` if no pair has one.
    pub kappa: Option<f64>,
    pub judges: Vec<String>,
    /// Every pair of judges who labelled a common event.
    pub pairs: Vec<JudgePair>,
}

/// The agreement of two judges on the events that both labelled.
#[derive(Debug, Serialize, ToSchema)]
pub struct JudgePair {
    #[schema(value_type = Vec<String>, min_items = 2, max_items = 2)]
    pub judges: [String; 2],
    pub events: u32,
    pub agreed_events: u32,
    /// `null` if both gave one identical label to all events, so that chance agreement is 1.
    pub kappa: Option<f64>,
}

impl Agreement {
    /// Each element of `events` lists one event's `(judge, is_real)` labels, sorted by judge.
    pub(super) fn from_labels(events: &[Vec<(&str, bool)>]) -> Self {
        let mut confusion_matrices = BTreeMap::<[&str; 2], [[u32; 2]; 2]>::new();
        for labels in events {
            for (index, &(first_judge, first_label)) in labels.iter().enumerate() {
                for &(second_judge, second_label) in &labels[index + 1..] {
                    confusion_matrices.entry([first_judge, second_judge]).or_default()
                        [first_label as usize][second_label as usize] += 1;
                }
            }
        }
        let pairs = Vec::from_iter(confusion_matrices.into_iter().map(JudgePair::new));
        let kappas = pairs.iter().filter_map(|pair| Some((pair.kappa?, f64::from(pair.events))));
        let total_weight: f64 = kappas.clone().map(|(_, weight)| weight).sum();
        let kappa =
            kappas.map(|(kappa, weight)| kappa * (weight / total_weight)).reduce(|a, b| a + b);

        let count_unanimous = |is_real| {
            events.iter().filter(|event| event.iter().all(|label| label.1 == is_real)).count()
                as u32
        };
        let real_events = count_unanimous(true);
        let agreed_events = real_events + count_unanimous(false);
        let judges = BTreeSet::from_iter(events.iter().flatten().map(|&(judge, _)| judge));
        Self {
            events: events.len() as u32,
            agreed_events,
            real_events,
            precision: checked_divide(real_events.into(), agreed_events.into()),
            kappa,
            judges: judges.into_iter().map(str::to_owned).collect(),
            pairs,
        }
    }
}

impl JudgePair {
    /// `confusion_matrix` counts events, indexed by the first judge's label, then the second's.
    fn new((judges, confusion_matrix): ([&str; 2], [[u32; 2]; 2])) -> Self {
        let [[neither, second_only], [first_only, both]] =
            confusion_matrix.map(|row| row.map(f64::from));
        // (observed − chance) / (1 − chance), multiplied out for two classes.
        let kappa = checked_divide(
            2.0 * (both * neither - first_only * second_only),
            (both + first_only) * (first_only + neither)
                + (both + second_only) * (second_only + neither),
        );
        Self {
            judges: judges.map(str::to_owned),
            events: confusion_matrix.as_flattened().iter().sum(),
            agreed_events: confusion_matrix[0][0] + confusion_matrix[1][1],
            kappa,
        }
    }
}

fn checked_divide(numerator: f64, denominator: f64) -> Option<f64> {
    (denominator > 0.0).then(|| numerator / denominator)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Computes agreement from `(pattern, event_count)` pairs. A pattern has `y`, `n` or `-`
    /// (no label) for each of judges a, b and c.
    fn compute_agreement(patterns: &[(&str, usize)]) -> Agreement {
        let events = patterns.iter().flat_map(|&(pattern, event_count)| {
            let labels = ["a", "b", "c"].into_iter().zip(pattern.chars());
            let labels = labels.filter(|&(_, symbol)| symbol != '-');
            vec![Vec::from_iter(labels.map(|(judge, symbol)| (judge, symbol == 'y'))); event_count]
        });
        Agreement::from_labels(&Vec::from_iter(events))
    }

    #[test]
    fn two_judges_reproduce_last_row_of_table_4() {
        // Observed agreement is 22/24 and chance is (16² + 8²)/24²: (528 − 320) / (576 − 320).
        let agreement = compute_agreement(&[("yy", 15), ("nn", 7), ("yn", 1), ("ny", 1)]);
        assert_eq!((agreement.events, agreement.agreed_events), (24, 22));
        assert_eq!((agreement.precision, agreement.kappa), (Some(15.0 / 22.0), Some(0.8125)));
    }

    #[test]
    fn chance_agreement_uses_per_judge_marginals() {
        // Observed agreement is 0.7 and chance agreement is 0.5 × 0.6 + 0.5 × 0.4.
        assert_eq!(
            compute_agreement(&[("yy", 20), ("nn", 15), ("yn", 5), ("ny", 10)]).kappa,
            Some(0.4)
        );
        assert_eq!(compute_agreement(&[("yy", 3), ("yn", 1)]).kappa, Some(0.0));
    }

    #[test]
    fn disjoint_judges_have_precision_but_no_kappa() {
        let agreement = compute_agreement(&[("y-", 2), ("-y", 1), ("-n", 1)]);
        assert_eq!(
            (agreement.agreed_events, agreement.precision, agreement.kappa),
            (4, Some(0.75), None)
        );
        assert_eq!((agreement.judges.len(), agreement.pairs.len()), (2, 0));
    }

    #[test]
    fn undefined_metrics_are_none() {
        let same = compute_agreement(&[("yy", 5)]);
        assert_eq!((same.precision, same.kappa), (Some(1.0), None));
        let opposed = compute_agreement(&[("yn", 2), ("ny", 2)]);
        assert_eq!((opposed.precision, opposed.kappa), (None, Some(-1.0)));
    }

    #[test]
    fn three_judge_kappa_is_weighted_mean_of_pairs() {
        let agreement = compute_agreement(&[("yyy", 1), ("yyn", 1), ("nnn", 2), ("yy-", 4)]);
        let pairs = Vec::from_iter(agreement.pairs.iter().map(|pair| (pair.events, pair.kappa)));
        assert_eq!(pairs, [(8, Some(1.0)), (4, Some(0.5)), (4, Some(0.5))]);
        assert_eq!((agreement.agreed_events, agreement.kappa), (7, Some(0.75)));
    }
}
