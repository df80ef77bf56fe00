//! The background loop, which plans and runs each stream's jobs in round-robin order.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    DayStates, Worker,
    lease::DayLease,
    reanalyze::reanalyze_day,
    schedule::{DayTask, plan_jobs},
};
use crate::{
    model::{DateRange, Error, ErrorKind, Result, get_unix_millis},
    store::{DayRow, StreamRow},
};

/// A stream starts no further job after this time. Its next time slice uses a new plan.
const TIME_SLICE: Duration = Duration::from_millis(250);
/// The interval at which a stream without new writes is still checked, for retention.
const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(60);
const MAX_BACKOFF: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY_MS: i64 = 3_600_000;

/// Defers the next check of a stream.
struct StreamDeferral {
    expires_at: Instant,
    /// A write after this revision ends the deferral early. With `None`, no write ends it.
    revision: Option<i64>,
}

impl Worker {
    /// Keeps every stream up to date until `cancel` is cancelled.
    pub async fn run_loop(self: Arc<Self>, cancel: CancellationToken) {
        let mut commits = self.context.store.watch_commits();
        let mut deferrals = HashMap::default();
        while !cancel.is_cancelled() {
            let iteration = async {
                self.reset_outdated_days_once().await?;
                self.run_iteration(&mut deferrals, &cancel).await
            };
            match iteration.await {
                Ok(true) => {}
                Ok(false) => _ = cancel.run_until_cancelled(commits.wait_for_change()).await,
                Err(error) => {
                    tracing::warn!(%error, "the worker is paused");
                    cancel.run_until_cancelled(tokio::time::sleep(MAX_BACKOFF)).await;
                }
            }
            self.open_days.evict_idle();
            self.article_indexes.evict_idle();
            self.counts_cache.evict_idle();
        }
    }

    /// Marks the days that were computed with other models or settings as stale. Calls after the
    /// first success do nothing.
    pub async fn reset_outdated_days_once(&self) -> Result<()> {
        self.outdated_reset
            .get_or_try_init(|| self.reset_outdated_days_in_all_streams())
            .await
            .copied()
    }

    async fn reset_outdated_days_in_all_streams(&self) -> Result<()> {
        let streams = self.context.store.acquire_reader().await?.list_streams().await?;
        for name in streams.into_iter().map(|stream| stream.name) {
            let mut db = self.context.store.begin_write().await?;
            let Some(stream) = db.increment_revision(&name).await? else { continue };
            let days =
                db.reset_outdated_days(&stream, self.context.compute_detection_version()).await?;
            if days > 0 {
                tracing::info!(
                    stream = name,
                    days,
                    "the models or settings have changed; computing days again"
                );
                // Nothing else renews them, and 0.1.0 left deleted text in some.
                db.invalidate_on_demand_lists(stream.id, DateRange::ALL).await?;
                db.commit().await?;
            }
        }
        Ok(())
    }

    /// Gives each stream one time slice. Returns `true` if any job ran.
    async fn run_iteration(
        self: &Arc<Self>,
        deferrals: &mut HashMap<i64, StreamDeferral>,
        cancel: &CancellationToken,
    ) -> Result<bool> {
        let streams = self.context.store.acquire_reader().await?.list_streams().await?;
        deferrals.retain(|_, deferral| deferral.expires_at > Instant::now());
        let mut has_run_job = false;
        for stream in streams {
            if deferrals.get(&stream.id).is_some_and(|deferral| {
                deferral.revision.is_none_or(|seen_revision| seen_revision == stream.revision)
            }) {
                continue;
            }
            let day_states = DayStates::load_range(
                &self.context,
                &mut self.context.store.acquire_reader().await?,
                stream.id,
                DateRange::ALL,
            )
            .await?;
            let plan = plan_jobs(&stream, &day_states, get_unix_millis());
            if plan.jobs.is_empty() && !plan.has_blocked_jobs {
                deferrals.insert(
                    stream.id,
                    StreamDeferral {
                        expires_at: Instant::now() + IDLE_POLL_INTERVAL,
                        revision: Some(stream.revision),
                    },
                );
            }
            let (started_at, job_count) = (Instant::now(), plan.jobs.len());
            for (task, day) in plan.jobs {
                has_run_job |= self.run_job(&stream, task, day, cancel).await?;
                if started_at.elapsed() > TIME_SLICE || cancel.is_cancelled() {
                    break;
                }
            }
            // Without a delay, a day with continuous writes would occupy a whole core.
            if job_count == 1 && self.has_newer_revision(&stream).await? {
                let expires_at = Instant::now() + (started_at.elapsed() * 2).min(MAX_BACKOFF);
                deferrals.insert(stream.id, StreamDeferral { expires_at, revision: None });
            }
        }
        Ok(has_run_job)
    }

    async fn has_newer_revision(&self, stream: &StreamRow) -> Result<bool> {
        let current_stream =
            self.context.store.acquire_reader().await?.find_stream(&stream.name).await?;
        Ok(current_stream.is_some_and(|current_stream| current_stream.revision > stream.revision))
    }

    /// Runs one job under a lease. Returns `false` if the lease could not be acquired.
    async fn run_job(
        self: &Arc<Self>,
        stream: &StreamRow,
        task: DayTask,
        day: DayRow,
        cancel: &CancellationToken,
    ) -> Result<bool> {
        let store = &self.context.store;
        let Some(lease) = DayLease::try_acquire(store, stream.id, day.id).await?.map(Arc::new)
        else {
            return Ok(false);
        };
        let started_at = Instant::now();
        // The job runs in a separate task, so a panic fails the day and not the worker.
        let job = tokio::spawn(self.clone().execute_task(
            lease.clone(),
            stream.clone(),
            task,
            day.clone(),
        ));
        let outcome = cancel.run_until_cancelled(AbortOnDropHandle::new(job)).await;
        let error = match outcome
            .map(|joined| joined.map_err(Error::from).and_then(|result| result))
        {
            Some(Ok(())) => {
                self.context.metrics.day_jobs.observe(started_at.elapsed().as_secs_f64());
                tracing::debug!(stream = stream.name, date = %day.date, ?task, elapsed = ?started_at.elapsed());
                return Ok(true);
            }
            Some(Err(error)) if error.kind == ErrorKind::Unavailable => return Err(error),
            Some(Err(error)) => Some(error),
            None => None,
        };
        // A worker that has lost the lease must not update the day.
        let Ok((mut db, _)) = lease.begin_release(store).await else { return Ok(true) };
        if let Some(error) = error.filter(|error| error.kind == ErrorKind::Internal) {
            let retry_delay_ms = (1000 << day.failure_count.min(20)).min(MAX_RETRY_DELAY_MS);
            tracing::error!(stream = stream.name, date = %day.date, %error, retry_in_ms = retry_delay_ms, "a day failed");
            self.context.metrics.day_failures.inc();
            db.record_failure(day.id, &error.detail, get_unix_millis() + retry_delay_ms).await?;
        }
        db.commit().await.map(|()| true)
    }

    async fn execute_task(
        self: Arc<Self>,
        lease: Arc<DayLease>,
        stream: StreamRow,
        task: DayTask,
        day: DayRow,
    ) -> Result<()> {
        if task == DayTask::Seal {
            return self.seal_day(&lease, &stream, day).await;
        }
        if day.analysis_version != self.context.compute_analysis_version() {
            reanalyze_day(&self.context, &stream, &day).await?;
        }
        self.refresh_day(&lease, &stream.name, day.date, task == DayTask::Tabulate).await
    }
}
