//! Lists the events of a day, a date range or the latest hours.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::BoxFuture;
use jiff::{Timestamp, civil::Date};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    DateParameter, DateRangeParameters, EmptyReason, PageRequest, Service, WaitDeadline,
    WaitTarget,
    dates::resolve_day_or_latest,
    empty_reason::explain_events,
    pagination::{ListId, build_expired_cursor_error},
    waiting::combine_statuses,
};
use crate::{
    model::{DateRange, Error, Event, Method, Provenance, Result, Status},
    store::{EventCriteria, EventCursor, EventFilter, StreamRow, normalize_search_words},
    worker::{BaselineWindow, DayStates, ListSpec},
};

/// The time limit of an on-demand computation without `wait=true`, after which it is `pending`.
const DEFAULT_ON_DEMAND_TIMEOUT: Duration = Duration::from_secs(5);
/// The maximum number of days that one request may compute on demand.
const MAX_ON_DEMAND_DAYS: usize = 92;
const MAX_SEARCH_WORDS: usize = 32;

/// The days to list.
#[derive(Clone, Copy, Debug)]
pub enum DateSelection {
    /// One day. `None` selects the latest day that has tweets.
    Day(Option<DateParameter>),
    Range(DateRangeParameters),
}

/// A request for a page of events.
#[derive(Clone, Debug)]
pub struct EventQuery {
    pub stream: String,
    pub dates: DateSelection,
    pub spec: ListSpec,
    pub criteria: EventCriteria,
    pub page: PageRequest,
    pub deadline: WaitDeadline,
}

/// A page of events.
#[derive(Debug, Serialize, ToSchema)]
pub struct EventList {
    pub stream: String,
    /// The day listed, or `null` for a range.
    #[schema(value_type = Option<String>, format = Date)]
    pub date: Option<Date>,
    #[schema(value_type = String, format = Date)]
    pub from: Date,
    #[schema(value_type = String, format = Date)]
    pub to: Date,
    pub timezone: String,
    pub method: Method,
    pub status: Status,
    pub events: Vec<Event>,
    pub next_cursor: Option<String>,
    #[serde(flatten)]
    pub empty_reason: EmptyReason,
    /// When the events were last computed.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub computed_at: Option<Timestamp>,
    /// The time of the stream's latest tweet, excluding future-dated tweets.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub latest_tweet_at: Option<Timestamp>,
    /// Where a day's list came from.
    pub provenance: Option<Provenance>,
    /// For a range: the provenance of each day on this page.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, Provenance>>)]
    pub provenance_by_date: Option<BTreeMap<Date, Provenance>>,
}

impl Service {
    /// Returns one page of events. Boxed, so that its many callers share one compiled copy.
    pub fn list_events(&self, query: EventQuery) -> BoxFuture<'_, Result<EventList>> {
        Box::pin(self.query_events(query))
    }

    async fn query_events(&self, query: EventQuery) -> Result<EventList> {
        let EventQuery { stream, dates, spec, criteria, page, deadline } = query;
        let spec = spec.validate_and_normalize(&self.context.config.detection)?;
        criteria.search.as_deref().map_or(Ok(()), check_search)?;
        let stream = self.get_stream_or_default(&stream).await?;
        let mut db = self.context.store.acquire_reader().await?;
        let date_range = match dates {
            DateSelection::Day(day) => DateRange::from_date(
                resolve_day_or_latest(&mut db, &stream, page.pin_day(day)).await?,
            ),
            DateSelection::Range(range) => {
                page.pin_range(range).resolve_range(&mut db, &stream).await?
            }
        };
        drop(db);
        let list_id =
            ListId::new(("events", stream.id, spec.to_name(), &criteria), Some(date_range))?;
        let cursor: Option<EventCursor> = page.decode_key(&list_id)?;
        let on_demand_status = self.ensure_list_fresh(&stream, date_range, &spec, deadline).await?;

        let mut db = self.context.store.begin_snapshot().await?;
        let day_states =
            DayStates::load_range(&self.context, &mut db, stream.id, date_range).await?;
        let windows: Vec<_> = day_states.iter_windows().collect();
        let status = compute_range_status(&windows, &stream, on_demand_status);
        let days = windows.iter().map(|window| window.day).collect();
        let muted_events = self.list_muted_events(&mut db, &stream, days).await?;
        let excluded_ids = muted_events.into_iter().map(|event| event.id).collect();
        let filter = EventFilter { date_range, list_name: spec.to_name(), criteria, excluded_ids };
        let keys = db.search_events(stream.id, &filter, cursor.as_ref(), page.limit + 1).await?;
        let mut keys = keys.ok_or_else(build_expired_cursor_error)?;
        let mut next_cursor = None;
        if let Some(last_key) = page.truncate_items(&mut keys).cloned() {
            let version = match cursor {
                Some(cursor) => cursor.version,
                None => db.get_order_version(stream.id, &filter).await?,
            };
            next_cursor = Some(list_id.encode_key(&EventCursor { version, last_key })?);
        }
        let ids: Vec<_> = keys.into_iter().map(|key| key.id).collect();
        let events = db.find_events(&ids).await?;

        let mut lists = BTreeMap::new();
        for &BaselineWindow { day, .. } in &windows {
            let is_shown = windows.len() == 1 || events.iter().any(|event| event.date == day.date);
            if is_shown && let Some(list) = db.find_list(day.id, &filter.list_name).await? {
                lists.insert(day.date, list);
            }
        }
        let mut empty_reason = EmptyReason::default();
        if events.is_empty() {
            empty_reason =
                explain_events(&mut db, &stream, &filter, &windows, status, lists.values().next())
                    .await?;
        }
        let computed_at = lists.values().map(|row| row.metadata.computed_at).max();
        let mut provenances: BTreeMap<_, _> =
            lists.into_iter().map(|(date, row)| (date, row.metadata.provenance)).collect();
        let date = matches!(dates, DateSelection::Day(_)).then_some(date_range.to);
        Ok(EventList {
            latest_tweet_at: db
                .find_latest_day(stream.id)
                .await?
                .and_then(|day| day.latest_tweet_at),
            stream: stream.name,
            date,
            from: date_range.from,
            to: date_range.to,
            timezone: stream.settings.timezone,
            method: spec.method,
            status,
            events,
            next_cursor,
            empty_reason,
            computed_at,
            provenance: date.and_then(|date| provenances.remove(&date)),
            provenance_by_date: date.is_none().then_some(provenances),
        })
    }

    /// Waits for the worker if `spec` is the default, and returns `None`. Otherwise computes the
    /// lists on demand, and returns the status of that computation.
    pub(super) async fn ensure_list_fresh(
        &self,
        stream: &StreamRow,
        date_range: DateRange,
        spec: &ListSpec,
        deadline: WaitDeadline,
    ) -> Result<Option<Status>> {
        if spec.is_default() {
            if !deadline.is_none() {
                self.wait_for_revision(
                    stream.id,
                    date_range,
                    stream.revision,
                    WaitTarget::Events,
                    deadline,
                )
                .await?;
            }
            return Ok(None);
        }
        let days =
            self.context.store.acquire_reader().await?.list_days(stream.id, date_range).await?;
        if days.len() > MAX_ON_DEMAND_DAYS {
            let reason = format!(
                "lists that are computed on request are limited to {MAX_ON_DEMAND_DAYS} days at a time"
            );
            return Err(Error::invalid_parameter("from", date_range.from, reason));
        }
        let compute = async {
            for day in days {
                self.worker.ensure_list(&stream.name, day.date, *spec).await?;
            }
            Result::<_>::Ok(Status::Fresh)
        };
        let outcome = self
            .run_until_deadline(deadline.with_default_timeout(DEFAULT_ON_DEMAND_TIMEOUT), compute)
            .await;
        Ok(Some(outcome.transpose()?.unwrap_or(Status::Pending)))
    }
}

fn check_search(search: &str) -> Result<()> {
    let word_count = normalize_search_words([search]).split_whitespace().count();
    if (1..=MAX_SEARCH_WORDS).contains(&word_count) {
        return Ok(());
    }
    Err(Error::invalid_parameter("q", search, format!("give 1 to {MAX_SEARCH_WORDS} words")))
}

/// Returns the combined status of the lists of the days in `windows`.
pub(super) fn compute_range_status(
    windows: &[BaselineWindow<'_>],
    stream: &StreamRow,
    on_demand_status: Option<Status>,
) -> Status {
    combine_statuses(
        windows.iter().map(|&window| get_list_status(window, stream, on_demand_status)),
    )
}

/// Returns the status of one day's list. `on_demand_status` takes precedence on an unsealed day.
pub(super) fn get_list_status(
    window: BaselineWindow<'_>,
    stream: &StreamRow,
    on_demand_status: Option<Status>,
) -> Status {
    on_demand_status.filter(|_| !window.day.sealed).unwrap_or(window.get_status_at(stream.revision))
}
