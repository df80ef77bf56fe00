//! Updates the worker lag metrics.

use super::Service;
use crate::{
    model::{DateRange, Result, Status, get_unix_millis},
    worker::DayStates,
};

struct StreamLag {
    stream: String,
    /// The time (Unix milliseconds) of the oldest write that the events do not reflect yet.
    stale_since: Option<i64>,
    pending_day_count: i64,
    failed_day_count: i64,
}

impl Service {
    /// Sets the lag gauges from the database, so that a process without a worker also reports them.
    pub async fn measure_lag(&self) -> Result<()> {
        let mut db = self.context.store.acquire_reader().await?;
        let mut lags = Vec::new();
        for stream in db.list_streams().await? {
            let day_states =
                DayStates::load_range(&self.context, &mut db, stream.id, DateRange::ALL).await?;
            let stale_times = day_states.iter_windows().map(|window| window.day.stale_since);
            let count_days =
                |status| day_states.iter_windows().filter(|day| day.get_status() == status).count();
            lags.push(StreamLag {
                stream: stream.name,
                stale_since: stale_times.filter(|&since| since > 0).min(),
                pending_day_count: count_days(Status::Pending) as i64,
                failed_day_count: count_days(Status::Failed) as i64,
            });
        }
        let metrics = &self.context.metrics;
        metrics.worker_lag.clear();
        metrics.unfresh_days.clear();
        for StreamLag {
            stream,
            stale_since,
            pending_day_count: pending_days,
            failed_day_count: failed_days,
        } in lags
        {
            let lag_seconds =
                stale_since.map_or(0, |since| get_unix_millis() - since) as f64 / 1000.0;
            metrics.worker_lag.get_or_create(&[("stream", stream.clone())]).set(lag_seconds);
            for (status, day_count) in [("pending", pending_days), ("failed", failed_days)] {
                let labels = [("stream", stream.clone()), ("status", status.into())];
                metrics.unfresh_days.get_or_create(&labels).set(day_count);
            }
        }
        Ok(())
    }
}
