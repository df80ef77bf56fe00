//! Trains the ranker that scores event candidates, from streams with reference events.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

use jiff::tz::TimeZone;
use nalgebra::{SMatrix, SVector};

use crate::{
    datasets::{
        read_tweets,
        references::{ReferenceEvent, ReferenceEventsByDate, read_references},
    },
    detect::{
        Baseline, InMemoryStream,
        tidings::{
            self,
            ranker::{Coefficient, Ranker, compute_confidence},
            ranking_features::{FEATURES, FeatureVector},
        },
    },
    eval::detect::{EvalMetrics, ReportPart, ScoringOptions, Verdict, classify_descriptions},
    model::{BurstUnit, Report},
    text::Models,
    train::write_model,
};

/// L2 regularization strength for the weights of standardized features.
const RIDGE_PENALTY: f64 = 30.0;
const NEWTON_STEP_COUNT: usize = 8;

type RankerVector = SVector<f64, { FEATURES.len() }>;

/// The candidate events of one day.
struct LabelledDay<'a> {
    references: &'a [ReferenceEvent],
    candidates: Vec<LabelledCandidate>,
    has_history: bool,
}

struct LabelledCandidate {
    report: Report,
    features: FeatureVector,
    verdict: Verdict,
}

/// Writes `ranker.tsv` into `output_directory`. Prints each stream's metrics under that ranker and,
/// if there are several streams, under a ranker trained without that stream. Each of
/// `stream_paths` is a file of tweets and its reference list.
pub fn train_ranker(stream_paths: &[[PathBuf; 2]], output_directory: &Path) -> anyhow::Result<()> {
    let references: Vec<_> =
        stream_paths.iter().map(|[_, path]| read_references(path)).collect::<Result<_, _>>()?;
    let mut labelled_streams = Vec::new();
    for ([path, _], references) in stream_paths.iter().zip(&references) {
        let tweets = read_tweets(std::slice::from_ref(path), &TimeZone::UTC)?;
        let mut stream = InMemoryStream::new(Models::embedded(), &TimeZone::UTC, &tweets);
        // Each day is labelled with and without history, so that the ranker handles both cases.
        let mut days = label_candidates(&mut stream, references, true);
        days.extend(label_candidates(&mut stream, references, false));
        let has_candidates = days.iter().any(|day| !day.candidates.is_empty());
        anyhow::ensure!(
            has_candidates,
            "{} has no candidate events on its reference days",
            path.display()
        );
        labelled_streams.push(days);
    }
    let ranker = fit_ranker(labelled_streams.iter());
    for (stream_index, [path, _]) in stream_paths.iter().enumerate() {
        println!("{}, in training:", path.display());
        print_metrics(&ranker, &labelled_streams[stream_index]);
        if stream_paths.len() > 1 {
            println!("{}, left out of training:", path.display());
            print_metrics(
                &fit_ranker(
                    labelled_streams[..stream_index]
                        .iter()
                        .chain(&labelled_streams[stream_index + 1..]),
                ),
                &labelled_streams[stream_index],
            );
        }
    }
    write_model(&output_directory.join("ranker.tsv"), ranker.to_tsv().as_bytes())
}

/// Extracts and labels the candidates of each date in `references`. Of the candidates that match
/// one reference event, the one with the highest `author_count` is the hit.
fn label_candidates<'a>(
    stream: &mut InMemoryStream,
    references: &'a ReferenceEventsByDate,
    has_history: bool,
) -> Vec<LabelledDay<'a>> {
    let labelled_days = references.iter().filter_map(|(&date, references)| {
        let history = if has_history {
            stream.get_baseline_counts(date, BurstUnit::Term)
        } else {
            Vec::new()
        };
        let baseline = Baseline { date, includes_day: true, days: &history };
        let mut extracted = tidings::describe_candidates(stream.get_day_mut(date)?, &baseline);
        extracted.sort_by_key(|(event, _)| Reverse(event.report.author_count));
        let texts = Vec::from_iter(
            extracted.iter().map(|(event, _)| ReportPart::All.extract_text(&event.report)),
        );
        let candidates = extracted.into_iter().zip(classify_descriptions(&texts, references));
        let candidates = candidates.map(|((event, features), verdict)| LabelledCandidate {
            report: event.report,
            features,
            verdict,
        });
        Some(LabelledDay { references, candidates: candidates.collect(), has_history })
    });
    labelled_days.collect()
}

fn print_metrics(ranker: &Ranker, days: &[LabelledDay]) {
    let default_scoring = ScoringOptions::default();
    for (name, has_history, scoring) in [
        ("all parts", true, default_scoring),
        ("frames only", true, ScoringOptions { part: ReportPart::Frames, ..default_scoring }),
        ("headline only", true, ScoringOptions { part: ReportPart::Headline, ..default_scoring }),
        ("default list", true, ScoringOptions { default_list: true, ..default_scoring }),
        ("single day", false, default_scoring),
    ] {
        println!("  {name:14} {}", compute_metrics(ranker, days, has_history, &scoring));
    }
}

fn compute_metrics(
    ranker: &Ranker,
    days: &[LabelledDay],
    has_history: bool,
    scoring: &ScoringOptions,
) -> EvalMetrics {
    let mut metrics = EvalMetrics::default();
    for day in days.iter().filter(|day| day.has_history == has_history) {
        let mut reports = Vec::from_iter(day.candidates.iter().map(|candidate| {
            let mut report = candidate.report.clone();
            ranker.apply_score(&candidate.features, &mut report);
            report
        }));
        reports.sort_by(|a, b| b.score.total_cmp(&a.score));
        metrics.add_day(&reports, day.references, scoring);
    }
    metrics
}

/// Fits a ridge logistic regression by Newton's method. The total weight of a stream is
/// proportional to the square root of its candidate count.
fn fit_ranker<'a>(streams: impl Iterator<Item = &'a Vec<LabelledDay<'a>>>) -> Ranker {
    let mut examples = Vec::new();
    for days in streams {
        let candidates = days.iter().flat_map(|day| &day.candidates);
        let candidates =
            candidates.filter(|candidate| !matches!(candidate.verdict, Verdict::Mixed(..)));
        let weight = (1000.0 / candidates.clone().count() as f64).sqrt();
        examples.extend(candidates.map(|candidate| {
            let values = RankerVector::from(candidate.features.values.map(f64::from));
            (values, f64::from(matches!(candidate.verdict, Verdict::Hit(_))), weight)
        }));
    }
    let total_weight: f64 = examples.iter().map(|example| example.2).sum();
    let compute_mean = |transform: &dyn Fn(&RankerVector) -> RankerVector| {
        examples.iter().map(|(values, _, weight)| transform(values) * *weight).sum::<RankerVector>()
            / total_weight
    };
    let is_learned =
        RankerVector::from(FEATURES.map(|feature| f64::from(feature.fixed_weight.is_none())));
    let mut centres = compute_mean(&|values| values.component_mul(&is_learned));
    // Scaling the penalty by a feature's variance is equivalent to standardizing the feature.
    let penalties = compute_mean(&|values| {
        (values - centres).map(|deviation| RIDGE_PENALTY * deviation * deviation)
    })
    .add_scalar(1e-3);
    // The first feature is the intercept, which is not centred.
    centres[0] = 0.0;
    let mut weights =
        RankerVector::from(FEATURES.map(|feature| feature.fixed_weight.unwrap_or(0.0)));
    for _ in 0..NEWTON_STEP_COUNT {
        let mut gradient = penalties.component_mul(&weights).component_mul(&is_learned);
        let mut hessian = SMatrix::from_diagonal(&penalties);
        for (values, label, weight) in &examples {
            let predicted = compute_confidence((values - centres).dot(&weights));
            let logit_gradient = (values - centres).component_mul(&is_learned);
            gradient.axpy(weight * (predicted - label), &logit_gradient, 1.0);
            hessian.syger(
                weight * predicted * (1.0 - predicted),
                &logit_gradient,
                &logit_gradient,
                1.0,
            );
        }
        let Some(hessian) = hessian.cholesky() else { break };
        weights -= hessian.solve(&gradient);
    }
    Ranker(std::array::from_fn(|feature_index| Coefficient {
        weight: weights[feature_index],
        centre: centres[feature_index],
    }))
}
