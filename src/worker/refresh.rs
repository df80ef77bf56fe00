//! Recomputes one day's counts and default list.

use jiff::civil::Date;
use tokio::task::spawn_blocking;

use super::{
    DayStates, ListSpec, MAX_CACHED_TWEETS, Worker,
    baseline_counts::EncodedDayCounts,
    detection::{ComputedList, ListDetectionInputs},
    freshness::is_uncounted,
    lease::{DayLease, build_lease_lost_error},
    open_day::OpenDay,
    publish::ListPublisher,
    stories::relink_later_days,
    tables::{DayFrequencyTables, MAX_STORED_FRAMES},
};
use crate::{
    context::hash_integers,
    ingest::redact_missing_tweets,
    model::{
        BurstUnit, Coverage, DateRange, FrameCount, Result, add_days, compute_day_span,
        get_unix_millis,
    },
    store::{DEFAULT_LIST_NAME, DayProgress, DayRow, ElementRun, StreamRow},
};

/// The frequency tables of a day with at most this many tweets are written at each refresh. Those
/// of a larger day are written when it has grown by an eighth, or when writes have stopped.
const MAX_SMALL_DAY_TWEETS: i64 = 100_000;

/// An open day that is cached between refreshes.
pub(super) struct CachedOpenDay {
    open_day: OpenDay,
    /// The day's row when its tweets were last read.
    loaded_row: DayRow,
    tabulated_tweet_count: i64,
}

/// The results that a refresh stores.
#[derive(Default)]
struct RefreshOutput {
    counts: Option<EncodedDayCounts>,
    tables: Option<(Vec<ElementRun>, Vec<FrameCount>)>,
    computed: Option<ComputedList>,
}

/// The state of a day in one database snapshot.
struct DaySnapshot {
    day: DayRow,
    detection_inputs: ListDetectionInputs,
    is_list_current: bool,
    progress: DayProgress,
}

impl Worker {
    pub(super) async fn refresh_day(
        &self,
        lease: &DayLease,
        stream: &str,
        date: Date,
        should_tabulate: bool,
    ) -> Result<()> {
        let DaySnapshot { day, detection_inputs, is_list_current, progress } =
            self.read_day_snapshot(stream, date).await?;
        let stream = detection_inputs.stream.clone();
        let mut output = RefreshOutput::default();
        if !is_list_current || should_tabulate || is_uncounted(&day) {
            output = self
                .compute_refresh_output(&day, detection_inputs, is_list_current, should_tabulate)
                .await?;
        }
        let mut coverages = Vec::new();
        match &mut output.computed {
            Some(computed) => self.add_news(&stream, &mut computed.events).await?,
            None if day.news_revision > day.covered_revision => {
                coverages = self.recompute_coverages(&stream, &day).await?
            }
            None => {}
        }

        let (mut db, locked_stream) = lease.begin_release(&self.context.store).await?;
        // A removal after the snapshot leaves the day stale, so another refresh follows this one.
        if db.get_day(stream.id, day.id).await?.reset_revision != day.reset_revision {
            coverages.clear();
            output.tables.iter_mut().for_each(|(_, frames)| frames.clear());
            if let Some(ComputedList { events, bursts, .. }) = &mut output.computed {
                redact_missing_tweets(&mut db, stream.id, events, bursts).await?;
            }
        }
        if let Some(counts) = output.counts {
            self.counts_cache.store_counts(&mut db, day.id, stream.revision, counts).await?;
        }
        if let Some((elements, frames)) = output.tables {
            db.replace_count_tables(day.id, stream.revision, elements, &frames).await?;
        }
        let mut publisher = ListPublisher {
            db: &mut db,
            stream: &locked_stream,
            day: &day,
            list_spec: &ListSpec::default(),
        };
        let has_changed = match output.computed {
            Some(computed) => publisher.replace_list(computed).await?,
            None => publisher.update_stories_and_news(coverages).await?,
        };
        db.record_progress(day.id, &progress).await?;
        if has_changed {
            relink_later_days(&self.context, &mut db, &locked_stream, date).await?;
        }
        // Later days were computed without this day's counts, so they must be recomputed.
        if day.failure_count > 0
            && is_uncounted(&day)
            && let Some(stream) = db.increment_revision(&stream.name).await?
        {
            db.reset_days(&stream, DateRange::from_date(date), false).await?;
        }
        db.commit().await
    }

    /// Recomputes the article coverage of each stored event of `day`.
    async fn recompute_coverages(&self, stream: &StreamRow, day: &DayRow) -> Result<Vec<Coverage>> {
        let mut db = self.context.store.acquire_reader().await?;
        let list =
            db.find_list(day.id, DEFAULT_LIST_NAME).await?.ok_or_else(build_lease_lost_error)?;
        let mut events = db.list_stored_events(list.id).await?;
        drop(db);
        self.add_news(stream, &mut events).await?;
        Ok(events.into_iter().map(|stored| stored.event.news).collect())
    }

    async fn read_day_snapshot(&self, stream: &str, date: Date) -> Result<DaySnapshot> {
        let (context, read_at) = (&self.context, get_unix_millis());
        let mut db = context.store.begin_snapshot().await?;
        let stream = db.find_stream(stream).await?.ok_or_else(build_lease_lost_error)?;
        let day_states =
            DayStates::load_range(context, &mut db, stream.id, DateRange::from_date(date)).await?;
        let window = day_states
            .iter_windows()
            .next()
            .filter(|window| !window.day.sealed)
            .ok_or_else(build_lease_lost_error)?;
        let baseline_counts = self
            .counts_cache
            .load_stored_counts(&mut db, stream.id, window.baseline_days, BurstUnit::Term)
            .await?;
        let version = context.compute_detection_version();
        let inputs_hash =
            hash_integers([version, window.day.revision, baseline_counts.compute_digest()]);
        let list_row = db.find_list(window.day.id, DEFAULT_LIST_NAME).await?;
        let covered_revision = window.compute_coverable_revision(stream.revision);
        Ok(DaySnapshot {
            day: window.day.clone(),
            is_list_current: list_row.is_some_and(|row| row.metadata.input_digest == inputs_hash),
            progress: DayProgress {
                counted_revision: stream.revision,
                covered_revision,
                version,
                read_at,
            },
            detection_inputs: ListDetectionInputs {
                stream,
                date,
                list_spec: ListSpec::default(),
                baseline_counts,
                inputs_hash,
            },
        })
    }

    async fn compute_refresh_output(
        &self,
        day: &DayRow,
        detection_inputs: ListDetectionInputs,
        is_list_current: bool,
        should_tabulate: bool,
    ) -> Result<RefreshOutput> {
        // Do not cache a day that arrived complete and is followed by later days, as in an import.
        let later_dates = DateRange { from: add_days(day.date, 1), ..DateRange::ALL };
        let is_latest_day = self
            .context
            .store
            .acquire_reader()
            .await?
            .find_first_day(detection_inputs.stream.id, later_dates)
            .await?
            .is_none();
        let may_grow = is_latest_day || day.counted_revision > 0;
        let mut cached = self.load_open_day(&detection_inputs.stream, day).await?;
        let has_grown =
            day.tweet_count >= cached.tabulated_tweet_count + cached.tabulated_tweet_count / 8;
        let should_tabulate = day.tabulated_revision < day.revision
            && (should_tabulate || has_grown || day.tweet_count <= MAX_SMALL_DAY_TWEETS);
        let cache_key = compute_cache_key(&detection_inputs.stream, day);
        let (context, should_count) = (self.context.clone(), is_uncounted(day));
        let compute_output = move || -> Result<_> {
            let counts = should_count
                .then(|| EncodedDayCounts::from_open_day(&mut cached.open_day, BurstUnit::Term));
            let computed = (!is_list_current)
                .then(|| detection_inputs.detect_events(&context, &mut cached.open_day));
            let mut tables = None;
            if let Some(day_tables) = cached.open_day.tables.as_ref().filter(|_| should_tabulate) {
                tables = Some((
                    day_tables.build_element_runs()?,
                    day_tables.find_top_frames("", MAX_STORED_FRAMES),
                ));
                cached.tabulated_tweet_count = cached.loaded_row.tweet_count;
            }
            Ok((cached, RefreshOutput { counts, tables, computed }))
        };
        let (cached, output) = spawn_blocking(compute_output).await??;
        if cached.open_day.tables.is_some() && may_grow {
            self.open_days.insert(cache_key, cached, compute_cache_weight(day));
        }
        Ok(output)
    }

    /// Loads all tweets of `day`. If the day is cached, only the new tweets are read.
    async fn load_open_day(&self, stream: &StreamRow, day: &DayRow) -> Result<CachedOpenDay> {
        let cache_key = compute_cache_key(stream, day);
        let has_untabulated_writes = day.tabulated_revision < day.revision;
        let cached = match self.open_days.remove(&cache_key) {
            Some(other) if other.loaded_row.id != day.id && !has_untabulated_writes => {
                let other_weight = compute_cache_weight(&other.loaded_row);
                self.open_days.insert(cache_key, other, other_weight);
                None
            }
            cached => cached.filter(|cached| {
                (cached.loaded_row.id, cached.loaded_row.reset_revision)
                    == (day.id, day.reset_revision)
            }),
        };
        self.open_days.evict_to_fit(compute_cache_weight(day));
        let (open_day, start_row_id, tabulated_tweet_count) = match cached {
            Some(cached) => (
                cached.open_day,
                cached.loaded_row.get_assigned_row_ids().end,
                cached.tabulated_tweet_count,
            ),
            None => {
                let mut open_day =
                    OpenDay::new(&self.context, stream, compute_day_span(day.date, &stream.zone)?);
                // Frames that occur in only one tweet are not stored.
                open_day.tables = has_untabulated_writes.then(|| DayFrequencyTables::new(2));
                (open_day, day.get_assigned_row_ids().start, 0)
            }
        };
        let open_day = open_day
            .load_tweets(&self.context.store, start_row_id..day.get_assigned_row_ids().end)
            .await?;
        Ok(CachedOpenDay { open_day, loaded_row: day.clone(), tabulated_tweet_count })
    }
}

/// Returns the key of `day` in `open_days`. A stream has two keys; consecutive days alternate.
fn compute_cache_key(stream: &StreamRow, day: &DayRow) -> (i64, i64) {
    (stream.id, DateRange { from: Date::default(), to: day.date }.count_days() % 2)
}

/// Returns the cache weight of `day`. It is capped so that small days fit beside the largest,
/// which would otherwise be evicted and reloaded after each of their jobs.
fn compute_cache_weight(day: &DayRow) -> usize {
    (day.tweet_count as usize).min(MAX_CACHED_TWEETS / 4 * 3)
}
