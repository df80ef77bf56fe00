//! The default method: finds terms that burst among independent authors, clusters tweets by those
//! terms, and scores the clusters with a learned ranker that separates news from other content.

mod assign;
pub(crate) mod background;
mod bursts;
mod casing;
mod cluster_sample;
mod clustering;
mod copies;
mod cues;
mod describe;
mod excerpt;
mod frames;
mod headline;
mod modality;
mod profile;
pub(crate) mod ranker;
pub(crate) mod ranking_features;
mod source_diversity;
mod split;
pub(crate) mod term_extractor;
pub(crate) mod term_weights;
mod terms;
mod text_vectors;
pub(crate) mod words;

pub(super) use terms::DayTerms;
pub use terms::TermKey;

use self::{
    bursts::Bursts, clustering::EventCandidate, ranker::Ranker, ranking_features::FeatureVector,
};
use super::{Baseline, DayCorpus, DetectedEvent, Detection, event_summary::MAX_EVENTS};
use crate::model::BurstUnit;

/// The name and file content of each embedded model.
pub(super) const MODEL_FILES: [(&str, &[u8]); 3] = [
    ("background", background::FILE),
    ("ranker", ranker::MODEL_FILE.as_bytes()),
    ("topics", term_weights::MODEL_FILE),
];

/// The number of top candidates that a day retains regardless of confidence.
const MIN_RETAINED_CANDIDATES: usize = 100;
/// A large day may have one event per `TWEETS_PER_EVENT` tweets, up to `MAX_LARGE_DAY_EVENTS`.
const TWEETS_PER_EVENT: usize = 1000;
const MAX_LARGE_DAY_EVENTS: usize = 1000;
/// The minimum confidence of a candidate ranked below the first `MIN_RETAINED_CANDIDATES`.
const MIN_CANDIDATE_CONFIDENCE: f64 = 0.15;

pub(super) fn detect_events(day: &DayCorpus, baseline: &Baseline) -> Detection {
    let bursts = Bursts::new(day, baseline);
    let ranker = Ranker::load_embedded();
    let mut candidates = Vec::from_iter(
        extract_candidates(day, &bursts)
            .map(|(group, features)| (ranker.compute_score(&features), group, features)),
    );
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let max_events =
        MAX_EVENTS.max(day.terms.volume() / TWEETS_PER_EVENT).min(MAX_LARGE_DAY_EVENTS);
    let confident_count = candidates.partition_point(|candidate| {
        ranker::compute_confidence(candidate.0) >= MIN_CANDIDATE_CONFIDENCE
    });
    let events = (1..)
        .zip(candidates)
        .take(confident_count.clamp(MIN_RETAINED_CANDIDATES, max_events))
        .map(|(rank, (_, group, features))| {
            let mut event = describe::describe_event(day, &bursts, &group);
            ranker.apply_score(&features, &mut event.report);
            event.report.rank = rank;
            event
        });
    Detection {
        events: events.collect(),
        bursts: describe::describe_bursts(day, &bursts),
        needs_history: false,
    }
}

/// Returns every candidate event, unranked, with its ranking features.
pub(crate) fn describe_candidates(
    day: &mut DayCorpus,
    baseline: &Baseline,
) -> Vec<(DetectedEvent, FeatureVector)> {
    day.prepare_for_unit(BurstUnit::Term);
    let bursts = Bursts::new(day, baseline);
    let describe_candidate =
        |(group, features)| (describe::describe_event(day, &bursts, &group), features);
    extract_candidates(day, &bursts).map(describe_candidate).collect()
}

fn extract_candidates(
    day: &DayCorpus,
    bursts: &Bursts,
) -> impl Iterator<Item = (EventCandidate, FeatureVector)> {
    clustering::find_candidates(day, bursts).into_iter().filter_map(move |group| {
        let features = FeatureVector::new(day, bursts, &group)?;
        Some((group, features))
    })
}
