//! The metrics that `/metrics` exports.

use std::sync::atomic::AtomicU64;

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

use crate::model::IngestReport;

type MetricFamily<const N: usize, M> = Family<[(&'static str, String); N], M>;

/// This process's counters and gauges.
pub struct Metrics {
    registry: Registry,
    records: MetricFamily<2, Counter>,
    rejects: MetricFamily<1, Counter>,
    pub requests: MetricFamily<3, Histogram>,
    pub day_jobs: Histogram,
    pub day_failures: Counter,
    pub worker_lag: MetricFamily<1, Gauge<f64, AtomicU64>>,
    pub unfresh_days: MetricFamily<2, Gauge>,
    pub source_lag: MetricFamily<1, Gauge<f64, AtomicU64>>,
    pub webhooks: MetricFamily<1, Counter>,
}

fn create_duration_histogram() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 2.5, 14))
}

fn register_metric<M: Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// Registers a metric that needs no buckets.
fn register_default_metric<M: Metric + Clone + Default>(
    registry: &mut Registry,
    name: &str,
    help: &str,
) -> M {
    register_metric(registry, name, help, M::default())
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut registry = Registry::with_prefix("tidings");
        let registry_mut = &mut registry;
        let (requests, day_jobs) = (
            Family::new_with_constructor(create_duration_histogram as fn() -> _),
            create_duration_histogram(),
        );
        let lag_help = "Age of the oldest write that events do not cover";
        Self {
            records: register_default_metric(
                registry_mut,
                "ingest_records",
                "Records by kind and outcome",
            ),
            rejects: register_default_metric(
                registry_mut,
                "ingest_rejects",
                "Rejected records by cause",
            ),
            requests: register_metric(
                registry_mut,
                "http_request_seconds",
                "Time to a reply's headers",
                requests,
            ),
            day_jobs: register_metric(
                registry_mut,
                "worker_day_seconds",
                "Time to bring a day up to date",
                day_jobs,
            ),
            day_failures: register_default_metric(
                registry_mut,
                "worker_failures",
                "Days that failed",
            ),
            worker_lag: register_default_metric(registry_mut, "worker_lag_seconds", lag_help),
            unfresh_days: register_default_metric(
                registry_mut,
                "worker_days",
                "Pending and failed days",
            ),
            source_lag: register_default_metric(
                registry_mut,
                "source_lag_seconds",
                "How far a live source is behind",
            ),
            webhooks: register_default_metric(
                registry_mut,
                "webhook_attempts",
                "Deliveries by outcome",
            ),
            registry,
        }
    }

    /// Counts a committed batch of tweets or articles.
    pub fn count_ingest(&self, kind: &str, report: &IngestReport) {
        let outcomes = [
            ("accepted", report.accepted),
            ("duplicate", report.duplicates),
            ("deleted", report.deleted),
            ("skipped", report.skipped),
            ("rejected", report.rejected),
        ];
        for (outcome, count) in outcomes.into_iter().filter(|&(_, count)| count > 0) {
            self.records
                .get_or_create(&[("kind", kind.into()), ("outcome", outcome.into())])
                .inc_by(count);
        }
        for (code, &count) in &report.rejected_codes {
            self.rejects.get_or_create(&[("cause", code.clone())]).inc_by(count);
        }
    }

    /// Renders the metrics in the OpenMetrics text format.
    pub fn render_openmetrics(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
