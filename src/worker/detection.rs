//! Runs the detector on an open day, and records the provenance of the result.

use jiff::{Timestamp, civil::Date};
use serde_json::json;

use super::{ListSpec, baseline_counts::BaselineCounts, open_day::OpenDay};
use crate::{
    context::AppContext,
    detect::{self, Baseline},
    model::{Element, Method, Provenance},
    news,
    store::{ListMetadata, StoredEvent, StreamRow},
};

/// A list that has been computed and not yet published.
pub(super) struct ComputedList {
    pub list: ListMetadata,
    pub bursts: Vec<Element>,
    pub events: Vec<StoredEvent>,
}

/// The inputs of a list other than its tweets.
pub(super) struct ListDetectionInputs {
    pub stream: StreamRow,
    pub date: Date,
    pub list_spec: ListSpec,
    pub baseline_counts: BaselineCounts,
    pub inputs_hash: i64,
}

impl ListDetectionInputs {
    pub fn detect_events(&self, context: &AppContext, open_day: &mut OpenDay) -> ComputedList {
        let (date, list_spec) = (self.date, &self.list_spec);
        let includes_day = list_spec.baseline.is_none_or(|date_range| date_range.contains(date));
        let baseline = Baseline { date, includes_day, days: &self.baseline_counts.days };
        let settings = list_spec.resolve_paper_settings(&context.config.detection);
        let detection = open_day.day.detect_events(list_spec.method, &baseline, &settings);

        let mut baseline_days: Vec<_> =
            self.baseline_counts.days.iter().map(|&(date, _)| date).collect();
        baseline_days.extend((includes_day && list_spec.method != Method::Tidings).then_some(date));
        baseline_days.sort_unstable();
        let mut settings = list_spec.describe_settings(&context.config.detection);
        settings.insert("muted_words".to_owned(), json!(self.stream.settings.muted_words));
        settings.insert("muted_authors".to_owned(), json!(self.stream.settings.muted_authors));
        let hashes = context.models.list_hashes().into_iter().chain(detect::get_model_hashes());
        let hashes = hashes.chain(news::get_model_hashes());
        let provenance = Provenance {
            release: env!("CARGO_PKG_VERSION").to_owned(),
            models: hashes.map(|(name, hash)| (name.to_owned(), format!("{hash:016x}"))).collect(),
            method: list_spec.method,
            settings,
            timezone: self.stream.settings.timezone.clone(),
            baseline_days,
            tweets_digest: format!("{:032x}", open_day.day.digest()),
            baseline_digest: format!("{:016x}", self.baseline_counts.compute_digest()),
        };
        let (inputs_hash, needs_history) = (self.inputs_hash, detection.needs_history);
        ComputedList {
            list: ListMetadata {
                input_digest: inputs_hash,
                computed_at: Timestamp::now(),
                needs_history,
                provenance,
            },
            bursts: detection.bursts,
            events: detection
                .events
                .into_iter()
                .map(|detected| open_day.resolve_event(date, detected))
                .collect(),
        }
    }
}
