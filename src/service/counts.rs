//! Lists a day's bursts and frame counts.

use jiff::{Timestamp, civil::Date};
use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit};
use utoipa::ToSchema;

use super::{
    DateParameter, EmptyReason, PageRequest, Service, WaitDeadline, WaitTarget,
    dates::resolve_day_or_latest,
    empty_reason::{explain_list, explain_state},
    event_list::compute_range_status,
    pagination::ListId,
    visited_items::VisitedItems,
};
use crate::{
    model::{DateRange, Element, Error, ErrorKind, FrameCount, Method, Result, Status},
    store::DayRow,
    text::Analysis,
    worker::{DayFrequencyTables, DayStates, ListSpec},
};

/// Limits scans to one at a time, because counting a whole day's frames can use a lot of memory.
static SCAN_PERMIT: Semaphore = Semaphore::const_new(1);
/// Keeps queued scans from occupying the connections that other reads need.
static SCAN_QUEUE: Semaphore = Semaphore::const_new(MAX_QUEUED_SCANS);
const MAX_QUEUED_SCANS: usize = 128;

/// Waits until no other request is scanning a day's tweets.
pub(super) async fn acquire_scan_permit() -> Result<SemaphorePermit<'static>> {
    let _queue_permit = SCAN_QUEUE.try_acquire().map_err(|_| {
        let detail = format!("{MAX_QUEUED_SCANS} requests are already waiting to scan tweets");
        Error::new(ErrorKind::TooMany, "too_many_computations", detail)
    })?;
    SCAN_PERMIT.acquire().await.map_err(Error::internal)
}

/// A day's bursty elements, the strongest first.
#[derive(Debug, Serialize, ToSchema)]
pub struct BurstList {
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    pub method: Method,
    pub status: Status,
    pub bursts: Vec<Element>,
    pub next_cursor: Option<String>,
    #[serde(flatten)]
    pub empty_reason: EmptyReason,
}

/// A day's frames, the most frequent first.
#[derive(Debug, Serialize, ToSchema)]
pub struct FrameList {
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    pub status: Status,
    pub frames: Vec<FrameCount>,
    pub next_cursor: Option<String>,
    #[serde(flatten)]
    pub empty_reason: EmptyReason,
}

impl Service {
    pub async fn list_bursts(
        &self,
        stream: &str,
        day: Option<DateParameter>,
        spec: ListSpec,
        page: PageRequest,
        deadline: WaitDeadline,
    ) -> Result<BurstList> {
        let spec = spec.validate_and_normalize(&self.context.config.detection)?;
        let stream = self.get_stream_or_default(stream).await?;
        let day = page.pin_day(day);
        let date_range = DateRange::from_date(
            resolve_day_or_latest(&mut self.context.store.acquire_reader().await?, &stream, day)
                .await?,
        );
        let on_demand_status = self.ensure_list_fresh(&stream, date_range, &spec, deadline).await?;
        let mut db = self.context.store.begin_snapshot().await?;
        let day_states =
            DayStates::load_range(&self.context, &mut db, stream.id, date_range).await?;
        let windows: Vec<_> = day_states.iter_windows().collect();
        let status = compute_range_status(&windows, &stream, on_demand_status);
        let list = db
            .find_list(windows.first().map_or(0, |window| window.day.id), &spec.to_name())
            .await?;
        let bursts = db.get_bursts(list.as_ref().map_or(0, |list| list.id)).await?;
        let list_id = ListId::new(("bursts", stream.id, spec.to_name()), Some(date_range))?;
        let (bursts, next_cursor) =
            self.visited_items
                .select_unvisited(&page, &list_id, bursts, |burst| burst.text.clone())?;
        let mut empty_reason = EmptyReason::explain_no_match(bursts.is_empty());
        if bursts.is_empty() && page.is_first() {
            let state_reason =
                explain_state(&mut db, &stream, date_range, &windows, status).await?;
            empty_reason = state_reason.unwrap_or_else(|| explain_list(status, list.as_ref()));
        }
        Ok(BurstList {
            date: date_range.to,
            method: spec.method,
            status,
            bursts,
            next_cursor,
            empty_reason,
        })
    }

    pub async fn list_frames(
        &self,
        stream: &str,
        day: Option<DateParameter>,
        phrase_filter: &str,
        page: PageRequest,
        deadline: WaitDeadline,
    ) -> Result<FrameList> {
        let stream = self.get_stream_or_default(stream).await?;
        let day = page.pin_day(day);
        let date_range = DateRange::from_date(
            resolve_day_or_latest(&mut self.context.store.acquire_reader().await?, &stream, day)
                .await?,
        );
        let status = self
            .wait_for_revision(stream.id, date_range, stream.revision, WaitTarget::Tables, deadline)
            .await?;
        let day_states = DayStates::load_range(
            &self.context,
            &mut self.context.store.acquire_reader().await?,
            stream.id,
            date_range,
        )
        .await?;
        let windows: Vec<_> = day_states.iter_windows().collect();
        let list_id = ListId::new(("frames", stream.id, phrase_filter), Some(date_range))?;
        let frame_count = VisitedItems::from_page(&page, &list_id)?.count_items() + page.limit + 1;
        let frames = match windows.first() {
            Some(window) => {
                self.find_top_frames(window.day, self.normalize_phrase(phrase_filter), frame_count)
                    .await?
            }
            None => Vec::new(),
        };
        let (frames, next_cursor) =
            self.visited_items
                .select_unvisited(&page, &list_id, frames, |item| format!("{:?}", item.frame))?;
        let mut empty_reason = EmptyReason::default();
        if frames.is_empty() {
            let mut db = self.context.store.acquire_reader().await?;
            let state_reason =
                explain_state(&mut db, &stream, date_range, &windows, status).await?;
            let is_sealed = windows.iter().any(|window| window.day.sealed);
            empty_reason = state_reason.unwrap_or_else(|| {
                if is_sealed {
                    explain_list(Status::Sealed, None)
                } else {
                    EmptyReason::explain_no_match(true)
                }
            });
        }
        Ok(FrameList { date: date_range.to, status, frames, next_cursor, empty_reason })
    }

    /// Returns the most frequent frames of `day`. Uses the stored list if `phrase_filter` is empty
    /// and the list has `limit` frames; otherwise counts them from the tweets.
    async fn find_top_frames(
        &self,
        day: &DayRow,
        phrase_filter: String,
        limit: usize,
    ) -> Result<Vec<FrameCount>> {
        let store = &self.context.store;
        let stored = store.acquire_reader().await?.get_top_frames(day.id).await?;
        if phrase_filter.is_empty() && limit <= stored.len() {
            return Ok(stored);
        }
        drop(stored);
        // The permit moves with the tables, since a blocking task outlives a dropped request.
        let state = (acquire_scan_permit().await?, DayFrequencyTables::new(1));
        let all_time = Timestamp::UNIX_EPOCH..Timestamp::MAX;
        let scan =
            store.fold_tweets(day.get_assigned_row_ids(), all_time, state, |(_, tables), row| {
                row.frames.map_or(Ok(()), |frames| tables.add_tweet_frames(frames))
            });
        let (permit, tables) = scan.await?;
        let select_frames = move || {
            let _permit = permit;
            tables.find_top_frames(&phrase_filter, limit)
        };
        Ok(tokio::task::spawn_blocking(select_frames).await?)
    }

    /// Returns `text` in the normalized form that frame slots use.
    pub(super) fn normalize_phrase(&self, text: &str) -> String {
        let (mut analysis, mut phrase) = (Analysis::default(), String::new());
        self.context.analyzers.with_stage(|analyzer| analyzer.analyze_text(text, &mut analysis));
        self.context.models.write_phrase(text, &analysis, 0..analysis.tokens.len(), &mut phrase);
        phrase
    }
}
