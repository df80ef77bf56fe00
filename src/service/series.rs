//! The time series of an element's observed and expected daily counts.

use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    DateRangeParameters, EmptyReason, PageRequest, Service, WaitDeadline, WaitTarget,
    daily_counts::{DailyCounts, ElementCounts, has_occurrences},
    empty_reason::explain_state,
    pagination::ListId,
    waiting::combine_statuses,
};
use crate::{
    config::check_bounds,
    detect::compute_expected_and_z,
    model::{DateRange, Error, ErrorKind, Method, Result, Status, compute_day_span},
    store::{DayRow, StreamRow},
    text::PhraseMatcher,
    worker::{BaselineWindow, DayStates},
};

const MAX_TEXT_CHARS: usize = 1000;

/// One element's count on each day, oldest first.
#[derive(Debug, Serialize, ToSchema)]
pub struct ElementSeries {
    /// The requested text, in the form that was counted.
    pub text: String,
    pub method: Method,
    pub status: Status,
    pub series: Vec<ElementDay>,
    pub next_cursor: Option<String>,
    /// Present if a count is `null`, or all are 0.
    #[serde(flatten)]
    pub empty_reason: EmptyReason,
}

/// An element on one day.
#[derive(Debug, Serialize, ToSchema)]
pub struct ElementDay {
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    /// When the day began.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    /// With `tidings`, the authors who used it; with `fred`, the tweets that have it in a frame.
    /// `null` if it is unknown; the response's `reason` gives the cause.
    #[schema(required)]
    pub count: Option<u32>,
    /// All of the day's tweets.
    pub tweet_count: i64,
    /// The count that the element's rate over the trailing baseline predicts. `null` if `count` is,
    /// or while a day of the baseline is still to be counted.
    #[schema(required)]
    pub expected: Option<f64>,
    #[schema(required)]
    pub z: Option<f64>,
}

/// What `method=tidings` counts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TextMatch {
    Phrase,
    Term,
}

/// A word or phrase, and the counting method.
#[derive(Serialize)]
pub struct ElementQuery {
    pub text: String,
    pub method: Method,
    pub text_match: Option<TextMatch>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
enum CountSource {
    Phrase,
    Term,
    FrameElement,
}

impl ElementQuery {
    /// Validates the query and returns the source of its counts.
    fn select_source(&self) -> Result<CountSource> {
        check_bounds("text (characters)", self.text.chars().count(), 0..=MAX_TEXT_CHARS)?;
        if PhraseMatcher::new([&self.text]).is_empty() {
            return Err(Error::invalid_parameter(
                "text",
                &self.text,
                "expected a word or a phrase",
            ));
        }
        match (self.method, self.text_match) {
            (Method::Tidings, None | Some(TextMatch::Phrase)) => Ok(CountSource::Phrase),
            (Method::Tidings, Some(TextMatch::Term)) => Ok(CountSource::Term),
            (Method::Fred, None) => Ok(CountSource::FrameElement),
            (Method::Fred, Some(_)) => {
                let detail = "`match` applies only to `method=tidings`";
                Err(Error::new(ErrorKind::Invalid, "conflicting_parameters", detail))
            }
            (method, _) => Err(Error::invalid_parameter(
                "method",
                method,
                "series are available only for `tidings` and `fred`",
            )),
        }
    }
}

impl Service {
    pub async fn get_element_series(
        &self,
        stream: &str,
        query: ElementQuery,
        range: DateRangeParameters,
        page: PageRequest,
        deadline: WaitDeadline,
    ) -> Result<ElementSeries> {
        let source = query.select_source()?;
        let stream = self.get_stream_or_default(stream).await?;
        let range = page.pin_range(range);
        let date_range =
            range.resolve_range(&mut self.context.store.acquire_reader().await?, &stream).await?;
        // Phrases are counted from the tweets, so they do not depend on the worker.
        let mut worker_status = None;
        if source != CountSource::Phrase {
            let wait_target =
                if source == CountSource::Term { WaitTarget::Events } else { WaitTarget::Tables };
            worker_status = Some(
                self.wait_for_revision(
                    stream.id,
                    date_range,
                    stream.revision,
                    wait_target,
                    deadline,
                )
                .await?,
            );
        }
        let day_states = DayStates::load_range(
            &self.context,
            &mut self.context.store.acquire_reader().await?,
            stream.id,
            date_range,
        )
        .await?;
        let list_id = ListId::new(("elements", stream.id, &query.text, source), Some(date_range))?;
        let windows = day_states.iter_windows().filter(|window| window.day.tweet_count > 0);
        let (windows, next_cursor) =
            page.select_by_key(&list_id, windows, |window| window.day.date)?;

        let days = list_counted_days(&windows);
        let counted_range = DateRange::from_dates(days.iter().map(|day| day.date));
        let counted_range = counted_range.unwrap_or(DateRange::from_date(date_range.to));
        let ElementCounts { text, counts } = match source {
            CountSource::Phrase => {
                self.count_phrase(stream.id, counted_range, &days, &query.text, deadline).await?
            }
            CountSource::Term => self.count_term(stream.id, counted_range, &query.text).await?,
            CountSource::FrameElement => {
                self.count_frame_element(stream.id, counted_range, &query.text).await?
            }
        };
        let uncounted_reason = counts.as_ref().err().cloned();
        let counts = counts.unwrap_or_default();
        let status = worker_status.unwrap_or_else(|| get_scan_status(&days, &counts));
        let series = windows.iter().map(|&window| build_element_day(window, &counts, &stream));
        let series = series.collect::<Result<Vec<_>>>()?;

        let mut empty_reason = EmptyReason::default();
        if !has_occurrences(&counts) || series.iter().any(|day| day.z.is_none()) {
            let mut db = self.context.store.acquire_reader().await?;
            let state_reason =
                explain_state(&mut db, &stream, date_range, &windows, status).await?;
            empty_reason = state_reason
                .or(uncounted_reason.map(|reason| EmptyReason::new("not_counted", reason)))
                .unwrap_or_else(|| explain_counts(source, &text, &series));
        }
        Ok(ElementSeries { text, method: query.method, status, series, next_cursor, empty_reason })
    }
}

/// Returns the first window's baseline days, then the days of the consecutive `windows`. Omits
/// days without tweets.
fn list_counted_days(windows: &[BaselineWindow<'_>]) -> Vec<DayRow> {
    let baseline = windows.first().map_or(&[][..], |window| window.baseline_days);
    let days = baseline.iter().chain(windows.iter().map(|window| window.day));
    days.filter(|day| day.tweet_count > 0).cloned().collect()
}

fn is_pending(day: &DayRow, counts: &DailyCounts) -> bool {
    day.tweet_count > 0 && !day.sealed && !counts.contains_key(&day.id)
}

fn get_scan_status(days: &[DayRow], counts: &DailyCounts) -> Status {
    combine_statuses(days.iter().map(|day| match (day.sealed, is_pending(day, counts)) {
        (true, _) => Status::Sealed,
        (false, true) => Status::Pending,
        (false, false) => Status::Fresh,
    }))
}

/// The baseline excludes sealed days without counts, and treats a count below the minimum as 0.
fn build_element_day(
    BaselineWindow { day, baseline_days: earlier }: BaselineWindow<'_>,
    counts: &DailyCounts,
    stream: &StreamRow,
) -> Result<ElementDay> {
    let count = counts.get(&day.id).copied().flatten();
    let (mut baseline_count, mut baseline_tweet_count) = (0, 0);
    for day in earlier.iter().chain([day]) {
        if let Some(count) = counts.get(&day.id) {
            baseline_count += u64::from(count.unwrap_or(0));
            baseline_tweet_count += day.tweet_count as u64;
        }
    }
    let has_baseline = !earlier.iter().any(|day| is_pending(day, counts));
    let statistics = count.filter(|_| has_baseline).map(|count| {
        compute_expected_and_z(
            count.into(),
            day.tweet_count as u64,
            baseline_count,
            baseline_tweet_count,
        )
    });
    let (expected, z) = statistics.unzip();
    let time = compute_day_span(day.date, &stream.zone)?.start;
    Ok(ElementDay { date: day.date, time, count, tweet_count: day.tweet_count, expected, z })
}

/// Returns the reason why `series` has unknown counts or, if it has none, only zeros.
fn explain_counts(source: CountSource, text: &str, series: &[ElementDay]) -> EmptyReason {
    let has_unknown_counts = series.iter().any(|day| day.z.is_none());
    match (source, has_unknown_counts) {
        (CountSource::Phrase, true) => EmptyReason::new(
            "sealed",
            "`count` is null on sealed days, because retention has dropped their tweets; `match=term` has their counts of single words and pairs.",
        ),
        (CountSource::Phrase, false) => {
            EmptyReason::new("no_match", format!("No tweet on these days contains `{text}`."))
        }
        (CountSource::Term, _) => EmptyReason::new(
            "not_counted",
            "`count` is null where a very large day's term counts omit the term as too rare; `match=phrase` counts from the tweets.",
        ),
        (CountSource::FrameElement, true) => EmptyReason::new(
            "sealed",
            "`count` is null on sealed days where it was below 3, because retention drops such counts.",
        ),
        (CountSource::FrameElement, false) => EmptyReason::new(
            "no_match",
            format!(
                "No frame on these days has `{text}` as its whole subject, verb or object; GET /frames with `q` finds longer ones."
            ),
        ),
    }
}
