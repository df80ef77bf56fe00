//! Selects and prioritizes the jobs for a stream's days.

use jiff::civil::Date;

use super::freshness::{BaselineWindow, DayStates, is_uncounted};
use crate::{
    model::Status,
    store::{DayRow, StreamRow},
};

/// A day's frequency tables are updated after this time without a write.
const TABULATION_DEBOUNCE_MS: i64 = 5000;

/// The kinds of job, in descending order of priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum DayTask {
    /// The day's own tweets have changed.
    Count,
    /// The day's baseline or articles have changed.
    Follow,
    /// The day's frequency tables are stale.
    Tabulate,
    /// The day is older than `retention_days`.
    Seal,
}

#[derive(Default)]
pub(super) struct StreamJobPlan {
    pub jobs: Vec<(DayTask, DayRow)>,
    /// `true` if some jobs cannot start yet.
    pub has_blocked_jobs: bool,
}

/// Plans the jobs of `stream` at `now_ms` (Unix milliseconds).
pub(super) fn plan_jobs(stream: &StreamRow, day_states: &DayStates, now_ms: i64) -> StreamJobPlan {
    let (mut plan, first_retained_date) =
        (StreamJobPlan::default(), stream.compute_retention_cutoff());
    for window in day_states.iter_windows() {
        let Some(task) = select_task(window, first_retained_date, now_ms) else { continue };
        let day = window.day;
        let is_awaited = |completed_revision: i64| completed_revision < stream.awaited_revision;
        let is_ready = match task {
            // Another worker is computing the counts of a baseline day.
            DayTask::Count
                if window.iter_awaited_days().any(|earlier| earlier.leased_until > now_ms) =>
            {
                false
            }
            DayTask::Count => day.held_until <= now_ms || is_awaited(day.counted_revision),
            DayTask::Follow => {
                let advances_revision =
                    window.compute_coverable_revision(stream.revision) > day.covered_revision;
                let is_held =
                    window.baseline_days.iter().chain([day]).any(|day| day.held_until > now_ms);
                advances_revision && (!is_held || is_awaited(day.covered_revision))
            }
            DayTask::Tabulate => {
                now_ms - day.written_at >= TABULATION_DEBOUNCE_MS
                    || is_awaited(day.tabulated_revision)
            }
            DayTask::Seal => day.held_until <= now_ms,
        };
        if is_ready && day.leased_until <= now_ms && day.retry_at <= now_ms {
            plan.jobs.push((task, day.clone()));
        } else {
            plan.has_blocked_jobs = true;
        }
    }
    plan.jobs.sort_by_key(|(task, day)| (*task, day.date));
    plan
}

fn select_task(
    window: BaselineWindow<'_>,
    first_retained_date: Option<Date>,
    now_ms: i64,
) -> Option<DayTask> {
    let day = window.day;
    match window.get_status() {
        Status::Sealed => (day.next_ordinal > 0).then_some(DayTask::Seal),
        _ if is_uncounted(day) => Some(DayTask::Count),
        Status::Pending | Status::Failed => Some(DayTask::Follow),
        Status::Fresh if !window.is_tabulated_at(i64::MAX) => Some(DayTask::Tabulate),
        Status::Fresh => {
            let is_expired = first_retained_date.is_some_and(|first_date| day.date < first_date);
            (is_expired && day.retained_until <= now_ms && day.tweet_count > 0)
                .then_some(DayTask::Seal)
        }
    }
}
