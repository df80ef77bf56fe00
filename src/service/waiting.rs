//! Implements `wait=true`, which delays a response until the worker has processed a revision.

use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::{sync::Semaphore, time::Instant};

use super::Service;
use crate::{
    ingest::{IngestResult, PayloadKind},
    model::{DateRange, Result, Status, get_unix_millis},
    store::RequestScope,
    worker::{BaselineWindow, DayStates},
};

/// Waiting requests write `awaited_revision` one at a time, so a commit queues behind one at most.
static REVISION_WRITE_PERMIT: Semaphore = Semaphore::const_new(1);

/// The deadline for results to become up to date. `None` means that the caller does not wait.
#[derive(Clone, Copy, Debug)]
pub struct WaitDeadline(Option<Instant>);

impl WaitDeadline {
    pub const NONE: Self = Self(None);

    pub fn from_timeout(timeout: Duration) -> Self {
        Self(Some(Instant::now() + timeout))
    }

    /// Returns a deadline one year ahead, for CLI commands, which have no client timeout.
    pub fn without_timeout() -> Self {
        Self::from_timeout(Duration::from_secs(365 * 86_400))
    }

    pub fn is_none(self) -> bool {
        self.0.is_none()
    }

    pub fn with_default_timeout(self, timeout: Duration) -> Self {
        if self.is_none() { Self::from_timeout(timeout) } else { self }
    }
}

/// The results that must be up to date before a wait ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitTarget {
    Events,
    /// The events, and also the frame and element frequency tables.
    Tables,
}

/// Returns `Pending` if any of `statuses` is pending, else their maximum, or `Fresh` if empty.
pub(super) fn combine_statuses(statuses: impl IntoIterator<Item = Status>) -> Status {
    let worst = statuses.into_iter().max_by_key(|&status| (status == Status::Pending, status));
    worst.unwrap_or(Status::Fresh)
}

impl WaitTarget {
    pub(super) fn compute_status(self, window: BaselineWindow<'_>, revision: i64) -> Status {
        match window.get_status_at(revision) {
            Status::Fresh if self == Self::Tables && !window.is_tabulated_at(revision) => {
                Status::Pending
            }
            status => status,
        }
    }
}

impl Service {
    /// Runs `future`. Returns `None` if `deadline` is unset or passes, the client disconnects or
    /// the process shuts down.
    pub(super) async fn run_until_deadline<T>(
        &self,
        deadline: WaitDeadline,
        future: impl Future<Output = T>,
    ) -> Option<T> {
        let bounded_future = tokio::time::timeout_at(deadline.0?, future);
        let bounded_future =
            RequestScope::get_cancellation().run_until_cancelled_owned(bounded_future);
        self.shutdown.run_until_cancelled(bounded_future).await??.ok()
    }

    /// Waits until the days in `date_range` reflect all writes up to `revision`; returns their status.
    /// Boxed, so that its many callers share one compiled copy.
    pub fn wait_for_revision(
        &self,
        stream_id: i64,
        date_range: DateRange,
        revision: i64,
        target: WaitTarget,
        deadline: WaitDeadline,
    ) -> BoxFuture<'_, Result<Status>> {
        Box::pin(self.poll_until_revision(stream_id, date_range, revision, target, deadline))
    }

    async fn poll_until_revision(
        &self,
        stream_id: i64,
        date_range: DateRange,
        revision: i64,
        target: WaitTarget,
        deadline: WaitDeadline,
    ) -> Result<Status> {
        let store = &self.context.store;
        let (mut commits, mut is_expedited) = (store.watch_commits(), deadline.is_none());
        let mut pending_range = date_range;
        let mut completed_status = Status::Sealed;
        loop {
            let day_states = DayStates::load_range(
                &self.context,
                &mut store.acquire_reader().await?,
                stream_id,
                pending_range,
            )
            .await?;
            let is_pending = |window: &BaselineWindow<'_>| {
                target.compute_status(*window, revision) == Status::Pending
            };
            let completed_windows = day_states.iter_windows().filter(|window| !is_pending(window));
            completed_status = completed_status.max(combine_statuses(
                completed_windows.map(|window| target.compute_status(window, revision)),
            ));
            let Some(first_pending) = day_states.iter_windows().find(is_pending) else {
                return Ok(completed_status);
            };
            pending_range.from = first_pending.day.date;
            // Setting `awaited_revision` costs a write, so do it only for work that the worker defers.
            let is_deferred = first_pending
                .baseline_days
                .iter()
                .chain([first_pending.day])
                .any(|day| day.held_until > get_unix_millis());
            if !is_expedited
                && (is_deferred || first_pending.get_status_at(revision) == Status::Fresh)
            {
                let _permit = REVISION_WRITE_PERMIT.acquire().await;
                let mut db = store.begin_write().await?;
                db.set_awaited_revision(stream_id, revision).await?;
                db.commit().await?;
                is_expedited = true;
            }
            if self.run_until_deadline(deadline, commits.wait_for_change()).await.is_none() {
                return Ok(Status::Pending);
            }
        }
    }

    /// Waits until the days in `date_range` reflect the current revision of `stream`.
    pub async fn wait_for_stream(
        &self,
        stream: &str,
        date_range: DateRange,
        target: WaitTarget,
        deadline: WaitDeadline,
    ) -> Result<Status> {
        let stream = self.context.store.acquire_reader().await?.find_stream(stream).await?;
        match stream {
            Some(stream) => {
                self.wait_for_revision(stream.id, date_range, stream.revision, target, deadline)
                    .await
            }
            None => Ok(Status::Fresh),
        }
    }

    /// Waits until the events of the days that an upload changed reflect `result.revision`.
    pub async fn wait_for_upload(
        &self,
        stream: &str,
        payload: PayloadKind,
        result: &IngestResult,
        deadline: WaitDeadline,
    ) -> Result<Status> {
        let report = &result.report;
        // The report does not list the days that a deletion notice or an article affects.
        let date_range = if report.deleted > 0 || payload == PayloadKind::Articles {
            Some(DateRange::ALL)
        } else {
            DateRange::from_dates(report.dates.iter().copied())
        };
        let stream = self.context.store.acquire_reader().await?.find_stream(stream).await?;
        match stream.zip(date_range) {
            Some((stream, date_range)) => {
                self.wait_for_revision(
                    stream.id,
                    date_range,
                    result.revision,
                    WaitTarget::Events,
                    deadline,
                )
                .await
            }
            None => Ok(Status::Fresh),
        }
    }
}
