//! Lists that are computed on demand and then stored.

use std::{ops::Range, sync::Arc};

use jiff::{SignedDuration, Timestamp, civil::Date};
use tokio::task::spawn_blocking;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    ListSpec, Worker, detection::ListDetectionInputs, open_day::OpenDay, publish::ListPublisher,
};
use crate::{
    context::hash_integers,
    ingest::redact_missing_tweets,
    model::{DateRange, Result, compute_day_span, to_local_date},
    store::{DayRow, StreamRow},
};

/// The inputs for computing a list that is missing or stale.
struct ListJob {
    stream: StreamRow,
    day: DayRow,
    time_range: Range<Timestamp>,
    /// The unsealed days that `time_range` overlaps.
    overlapping_days: Vec<DayRow>,
    baseline_days: Vec<DayRow>,
    inputs_hash: i64,
}

impl Worker {
    /// Returns once the list covers all writes stored before the call. The computation continues
    /// if the caller times out, and is cancelled if all its clients disconnect.
    pub async fn ensure_list(
        self: &Arc<Self>,
        stream: &str,
        date: Date,
        list_spec: ListSpec,
    ) -> Result<()> {
        // A computation that was already running may have read the day before the call.
        for _ in 0..2 {
            if self.plan_list_job(stream, date, &list_spec).await?.is_none() {
                break;
            }
            let (worker, stream_name) = (self.clone(), stream.to_owned());
            let computation =
                async move { worker.compute_list(&stream_name, date, list_spec).await };
            let key = (stream.to_owned(), date, list_spec.to_name());
            if self.list_queue.run_or_join(key, computation).await? {
                break;
            }
        }
        Ok(())
    }

    /// Returns `None` if the list is current, or its day is missing or sealed.
    async fn plan_list_job(
        &self,
        stream: &str,
        date: Date,
        list_spec: &ListSpec,
    ) -> Result<Option<ListJob>> {
        let context = &self.context;
        let mut db = context.store.begin_snapshot().await?;
        let Some(stream) = db.find_stream(stream).await? else { return Ok(None) };
        let Some(day) = db
            .list_days(stream.id, DateRange::from_date(date))
            .await?
            .pop()
            .filter(|day| !day.sealed)
        else {
            return Ok(None);
        };
        let mut time_range = compute_day_span(date, &stream.zone)?;
        if let Some(hours) = list_spec.window_hours {
            time_range.end = day
                .latest_tweet_at
                .unwrap_or(time_range.start)
                .checked_add(SignedDuration::from_millis(1))?;
            time_range.start =
                time_range.end.checked_sub(SignedDuration::from_hours(hours.into()))?;
        }
        let date_range =
            DateRange { from: to_local_date(time_range.start, &stream.zone).min(date), to: date };
        let mut overlapping_days = db.list_days(stream.id, date_range).await?;
        overlapping_days.retain(|day| !day.sealed);
        let trailing_range = date_range.with_history(context.config.detection.baseline_days);
        let mut baseline_days =
            db.list_days(stream.id, list_spec.baseline.unwrap_or(trailing_range)).await?;
        baseline_days.retain(|day| day.tweet_count > 0 && !date_range.contains(day.date));

        let settings = serde_json::to_vec(&list_spec.describe_settings(&context.config.detection))?;
        let revisions =
            overlapping_days.iter().chain(&baseline_days).flat_map(|day| [day.id, day.revision]);
        let inputs_hash = hash_integers(revisions.chain([
            time_range.end.as_millisecond(),
            day.news_revision,
            context.compute_detection_version(),
            xxh3_64(&settings) as i64,
        ]));
        let is_current = db
            .find_list(day.id, &list_spec.to_name())
            .await?
            .is_some_and(|row| row.metadata.input_digest == inputs_hash);
        Ok((!is_current).then_some(ListJob {
            stream,
            day,
            time_range,
            overlapping_days,
            baseline_days,
            inputs_hash,
        }))
    }

    async fn compute_list(&self, stream: &str, date: Date, list_spec: ListSpec) -> Result<()> {
        // Retries are redacted rather than discarded, so continuous deletions cannot starve the list.
        let mut may_redact = false;
        while !self.try_compute_list(stream, date, list_spec, may_redact).await? {
            may_redact = true;
        }
        Ok(())
    }

    /// Computes and stores a list. Returns `false` if it was discarded because one of its days was
    /// sealed meanwhile or, unless `may_redact`, because one of them lost tweets.
    async fn try_compute_list(
        &self,
        stream: &str,
        date: Date,
        list_spec: ListSpec,
        may_redact: bool,
    ) -> Result<bool> {
        let Some(ListJob { stream, day, time_range, overlapping_days, baseline_days, inputs_hash }) =
            self.plan_list_job(stream, date, &list_spec).await?
        else {
            return Ok(true);
        };
        let context = self.context.clone();
        let baseline_counts = self
            .counts_cache
            .load_or_compute_counts(
                &context,
                &stream,
                &baseline_days,
                list_spec.method.get_burst_unit(),
            )
            .await?;
        let mut open_day = OpenDay::new(&context, &stream, time_range);
        for day in &overlapping_days {
            open_day = open_day.load_tweets(&context.store, day.get_assigned_row_ids()).await?;
        }
        let detection_inputs = ListDetectionInputs {
            stream: stream.clone(),
            date,
            list_spec,
            baseline_counts,
            inputs_hash,
        };
        let mut computed =
            spawn_blocking(move || detection_inputs.detect_events(&context, &mut open_day)).await?;
        self.add_news(&stream, &mut computed.events).await?;

        let mut db = self.context.store.begin_write().await?;
        let Some(stream) = db.lock_stream(stream.id).await? else { return Ok(true) };
        let mut has_removals = false;
        for original_day in &overlapping_days {
            let current_day = db.get_day(stream.id, original_day.id).await?;
            has_removals |= current_day.reset_revision != original_day.reset_revision;
            if current_day.sealed || (has_removals && !may_redact) {
                return Ok(false);
            }
        }
        if has_removals {
            redact_missing_tweets(&mut db, stream.id, &mut computed.events, &mut computed.bursts)
                .await?;
        }
        ListPublisher { db: &mut db, stream: &stream, day: &day, list_spec: &list_spec }
            .replace_list(computed)
            .await?;
        db.prune_on_demand_lists(day.id).await?;
        db.commit().await.map(|()| true)
    }
}
