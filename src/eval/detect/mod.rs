//! Evaluates a detection method against each day's reference events.

mod replay;
mod score;

use std::io::Write;

use anyhow::Context;
use jiff::{civil::Date, tz::TimeZone};
pub use replay::measure_latency;
pub use score::{EvalMetrics, ReportPart, ScoringOptions, Verdict, classify_descriptions};

use crate::{
    config::PaperSettings,
    datasets::references::ReferenceEventsByDate,
    detect::{Baseline, InMemoryStream},
    model::{Method, Report, Tweet},
    text::Models,
};

/// The detection method and scoring options of one evaluation.
pub struct EvalConfig {
    /// The detection method to evaluate.
    pub method: Method,
    /// The time zone that defines day boundaries.
    pub time_zone: TimeZone,
    /// The options for scoring each day's event list.
    pub scoring: ScoringOptions,
    /// If `true`, the method runs without baseline history.
    pub single_day: bool,
    /// The date for which verdicts and missed reference events are printed.
    pub explain_date: Option<Date>,
}

impl EvalConfig {
    /// Detects the events of each date in `references`, and writes the metrics to `output`.
    pub fn run_evaluation(
        &self,
        references: &ReferenceEventsByDate,
        tweets: &[Tweet],
        output: &mut impl Write,
    ) -> anyhow::Result<()> {
        if let Some(date) = self.explain_date {
            anyhow::ensure!(
                references.contains_key(&date),
                "there are no reference events on {date}"
            );
        }
        let mut stream = InMemoryStream::new(Models::embedded(), &self.time_zone, tweets);
        let mut metrics = EvalMetrics::default();
        for (&date, references) in references {
            let history = if self.single_day {
                Vec::new()
            } else {
                stream.get_baseline_counts(date, self.method.get_burst_unit())
            };
            let day = stream
                .get_day_mut(date)
                .with_context(|| format!("{date} has reference events but no tweets"))?;
            let baseline = Baseline { date, includes_day: true, days: &history };
            let events =
                day.detect_events(self.method, &baseline, &PaperSettings::default()).events;
            let reports: Vec<Report> = events.into_iter().map(|event| event.report).collect();
            metrics.add_day(&reports, references, &self.scoring);
            if self.explain_date == Some(date) {
                score::write_verdicts(&reports, references, &self.scoring, output)?;
            }
        }
        Ok(writeln!(output, "{metrics}")?)
    }
}
