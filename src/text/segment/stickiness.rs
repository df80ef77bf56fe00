//! Scores the cohesion (stickiness) of a segment and finds the highest-scoring segmentation.

use std::ops::Range;

use super::language_model::MAX_NGRAM_ORDER;

/// Computes C(s) = L(s) · e^Q(s) · 2 S(SCP(s)), where S is the sigmoid. `prior` returns Pr for
/// `segment` and for each of its prefixes and suffixes.
pub(super) fn compute_stickiness(
    segment: Range<usize>,
    anchor_probability: f64,
    prior: impl Fn(Range<usize>) -> f64,
) -> f64 {
    let Range { start, end } = segment;
    let split_count = (end - start - 1) as f64;
    let (length_weight, mean_split_probability) = match end - start {
        1 => (1.0, 1.0),
        _ => {
            let products = (start + 1..end).map(|index| prior(start..index) * prior(index..end));
            (split_count / (split_count + 1.0), products.sum::<f64>() / split_count)
        }
    };
    let cohesion = (prior(segment).powi(2) / mean_split_probability).log10();
    length_weight * anchor_probability.exp() * 2.0 / (1.0 + (-cohesion).exp())
}

/// Returns the segmentation of `words` with the highest total score. `score` must return `Some` for
/// every single word.
pub(super) fn find_best_segmentation(
    words: Range<usize>,
    mut score: impl FnMut(Range<usize>) -> Option<f64>,
) -> Vec<Range<usize>> {
    let first = words.start;
    // `best[n]` is the highest total for the first `n` words and the start of its last segment.
    let mut best = vec![(0.0, first); words.len() + 1];
    for end in first + 1..=words.end {
        let starts = end.saturating_sub(MAX_NGRAM_ORDER).max(first)..end;
        let sums =
            starts.filter_map(|start| Some((best[start - first].0 + score(start..end)?, start)));
        best[end - first] = sums.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((0.0, end - 1));
    }
    let (mut segments, mut end) = (Vec::new(), words.end);
    while end > first {
        let start = best[end - first].1;
        segments.push(start..end);
        end = start;
    }
    segments.reverse();
    segments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stickiness_matches_worked_examples() {
        let prior = |words: Range<usize>| match (words.start, words.len()) {
            (_, 1) => 1e-2,
            (0, 2) => 1e-3,
            (_, 2) => 19e-3,
            _ => 1e-3,
        };
        let twice_sigmoid = |x: f64| 2.0 / (1.0 + (-x).exp());
        let cases = [
            // SCP = 2 log 10⁻².
            (0..1, 0.0, twice_sigmoid(-4.0)),
            // SCP = log (10⁻⁶ / 10⁻⁴).
            (0..2, 0.5, 0.5 * 0.5f64.exp() * twice_sigmoid(-2.0)),
            // The two splits give 19 × 10⁻⁵ and 10⁻⁵, whose mean is 10⁻⁴.
            (0..3, 0.0, 2.0 / 3.0 * twice_sigmoid(-2.0)),
        ];
        for (segment, anchor_probability, expected) in cases {
            assert!(
                (compute_stickiness(segment, anchor_probability, prior) - expected).abs() < 1e-12
            );
        }
    }

    #[test]
    fn best_segmentation_matches_exhaustive_search() {
        for seed in 0..40 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let scores = [(); 8].map(|()| [(); 9].map(|()| rng.f64()));
            let score = |words: Range<usize>| {
                let is_allowed = words.len() <= MAX_NGRAM_ORDER && words != (2..4);
                is_allowed.then(|| scores[words.start][words.end] * words.len() as f64)
            };
            let score_segmentation = |boundaries: u32| -> Option<f64> {
                let boundaries =
                    Vec::from_iter((1..=8).filter(|index| (boundaries | 0x102) >> index & 1 == 1));
                boundaries.windows(2).map(|pair| score(pair[0]..pair[1])).sum()
            };
            let max_score = (0..256).filter_map(score_segmentation).fold(0.0, f64::max);
            let split = find_best_segmentation(1..8, score);
            assert!(split.iter().cloned().flatten().eq(1..8));
            assert_eq!(split.into_iter().map(score).sum::<Option<f64>>(), Some(max_score));
        }
    }
}
