//! Reads one event, its tweets and its story.

use jiff::civil::Date;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    EmptyReason, PageRequest, Service, TweetView, WaitDeadline, WaitTarget,
    event_list::get_list_status, pagination::ListId,
};
use crate::{
    model::{DateRange, Error, ErrorKind, Event, Method, Result, Status},
    store::{Db, EventLocation, StreamRow, TweetLookup},
    worker::{DayStates, ListSpec, derive_first_event_id},
};

/// An event, and the list that it is in.
#[derive(Debug, Serialize, ToSchema)]
pub struct EventDetail {
    #[serde(flatten)]
    pub event: Event,
    pub stream: String,
    pub timezone: String,
    pub method: Method,
    pub status: Status,
    /// The id that was asked for, if that event has been merged into this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_from: Option<String>,
}

/// The tweets behind an event, oldest first.
#[derive(Debug, Serialize, ToSchema)]
pub struct EventTweets {
    pub event_id: String,
    pub tweets: Vec<TweetView>,
    pub next_cursor: Option<String>,
    #[serde(flatten)]
    pub empty_reason: EmptyReason,
}

/// The events of one story, across days.
#[derive(Debug, Serialize, ToSchema)]
pub struct Story {
    pub id: String,
    pub stream: String,
    /// The best event's headline on the latest day.
    pub headline: Option<String>,
    #[schema(value_type = String, format = Date)]
    pub first_date: Date,
    #[schema(value_type = String, format = Date)]
    pub last_date: Date,
    /// Oldest first.
    pub events: Vec<Event>,
    pub next_cursor: Option<String>,
}

fn build_event_not_found_error(id: &str) -> Error {
    Error::not_found(
        "event_not_found",
        format!("there is no event `{id}`, nor one that it was merged into"),
    )
}

impl Service {
    /// Finds the event `id` or its successor. Ids are unique across streams, so `stream` is optional.
    pub async fn locate_event(&self, id: &str, stream: Option<&str>) -> Result<EventLocation> {
        let location = self.context.store.acquire_reader().await?.locate_event(id).await?;
        location
            .filter(|location| stream.is_none_or(|stream| stream == location.stream))
            .ok_or_else(|| build_event_not_found_error(id))
    }

    pub async fn get_event(
        &self,
        id: &str,
        stream: Option<&str>,
        deadline: WaitDeadline,
    ) -> Result<EventDetail> {
        let location = self.locate_event(id, stream).await?;
        let (stream, spec) = (
            self.require_stream(&location.stream).await?,
            ListSpec::from_name(&location.list_name)?,
        );
        let date_range = DateRange::from_date(location.date);
        let on_demand_status = self.ensure_list_fresh(&stream, date_range, &spec, deadline).await?;

        let mut db = self.context.store.begin_snapshot().await?;
        let location = db.locate_event(id).await?.ok_or_else(|| build_event_not_found_error(id))?;
        let event = db
            .find_events(&[location.event_id])
            .await?
            .pop()
            .ok_or_else(|| build_event_not_found_error(id))?;
        let day_states =
            DayStates::load_range(&self.context, &mut db, stream.id, date_range).await?;
        let status = day_states
            .iter_windows()
            .map(|window| get_list_status(window, &stream, on_demand_status))
            .next();
        let days = day_states.iter_windows().map(|window| window.day).collect();
        let muted_events = self.list_muted_events(&mut db, &stream, days).await?;
        if muted_events.iter().any(|muted| muted.id == event.id) {
            return Err(Error::not_found(
                "event_not_found",
                format!("the event `{id}` matches the stream's `muted_words` or `muted_authors`"),
            ));
        }
        // Deletion or retention has cleared the event's report.
        if event.report.tweet_count == 0 {
            return Err(match status {
                Some(Status::Pending) => Error::new(
                    ErrorKind::Unavailable,
                    "pending",
                    format!("the event `{id}` is being recomputed"),
                ),
                _ => build_event_not_found_error(id),
            });
        }
        let StreamRow { name, settings, .. } = stream;
        Ok(EventDetail {
            merged_from: (event.id != id).then(|| id.to_owned()),
            event,
            stream: name,
            timezone: settings.timezone,
            method: spec.method,
            status: status.unwrap_or(Status::Fresh),
        })
    }

    pub async fn list_event_tweets(
        &self,
        id: &str,
        stream: Option<&str>,
        page: PageRequest,
        deadline: WaitDeadline,
    ) -> Result<EventTweets> {
        let detail = self.get_event(id, stream, deadline).await?;
        let stream = self.require_stream(&detail.stream).await?;
        let mut db = self.context.store.begin_snapshot().await?;
        let (row_ids, next_cursor) =
            select_tweet_page(&mut db, id, &detail.event.id, &page).await?;
        let tweet_page = db.find_tweets(stream.id, TweetLookup::RowIds(row_ids)).await?;
        let mut rows = tweet_page.decode_rows()?;
        rows.sort_by_key(|row| (row.created_at, row.key));
        let tweets: Vec<_> =
            rows.iter().map(|row| TweetView::new(&self.context.models, row)).collect();
        let empty_reason = match detail.status {
            Status::Sealed => EmptyReason::new(
                "sealed",
                "Retention has dropped these tweets; the event keeps its `examples`.",
            ),
            _ => EmptyReason::explain_no_match(tweets.is_empty()),
        };
        Ok(EventTweets { event_id: detail.event.id, tweets, next_cursor, empty_reason })
    }

    pub async fn get_story(
        &self,
        id: &str,
        stream: Option<&str>,
        page: PageRequest,
        deadline: WaitDeadline,
    ) -> Result<Story> {
        if !deadline.is_none() {
            let stream_name = self.read_story(id, stream, &page).await?.stream;
            self.wait_for_stream(&stream_name, DateRange::ALL, WaitTarget::Events, deadline)
                .await?;
        }
        self.read_story(id, stream, &page).await
    }

    async fn read_story(
        &self,
        id: &str,
        stream: Option<&str>,
        page: &PageRequest,
    ) -> Result<Story> {
        let list_id = ListId::new(("story", id), None)?;
        let build_not_found_error =
            || Error::not_found("story_not_found", format!("there is no story `{id}`"));
        let mut db = self.context.store.begin_snapshot().await?;
        let (mut id, mut event_ids) = (id.to_owned(), db.list_story_event_ids(id).await?);
        if event_ids.is_empty() {
            // The story's first event may have been merged into another event, or an older story.
            let location = db
                .locate_event(&derive_first_event_id(&id))
                .await?
                .ok_or_else(build_not_found_error)?;
            id = db
                .find_events(&[location.event_id])
                .await?
                .pop()
                .and_then(|event| event.story_id)
                .ok_or_else(build_not_found_error)?;
            event_ids = db.list_story_event_ids(&id).await?;
        }
        let first_location =
            db.locate_event(event_ids.first().ok_or_else(build_not_found_error)?).await?;
        let first_location = first_location
            .filter(|first_location| stream.is_none_or(|stream| stream == first_location.stream))
            .ok_or_else(build_not_found_error)?;
        let last_location = db
            .locate_event(event_ids.last().ok_or_else(build_not_found_error)?)
            .await?
            .ok_or_else(build_not_found_error)?;
        let stream =
            db.find_stream(&first_location.stream).await?.ok_or_else(build_not_found_error)?;
        let days = db
            .list_days(stream.id, DateRange { from: first_location.date, to: last_location.date })
            .await?;
        let muted_events = self.list_muted_events(&mut db, &stream, days.iter().collect()).await?;
        event_ids.retain(|id| muted_events.iter().all(|muted| muted.id != *id));
        let first_location = db
            .locate_event(event_ids.first().ok_or_else(build_not_found_error)?)
            .await?
            .ok_or_else(build_not_found_error)?;
        let recent_events =
            db.find_events(&event_ids[event_ids.len().saturating_sub(10)..]).await?;
        let latest_event = recent_events
            .into_iter()
            .rev()
            .max_by_key(|event| event.date)
            .ok_or_else(build_not_found_error)?;
        let (event_ids, next_cursor) =
            self.visited_items.select_unvisited(page, &list_id, event_ids, String::clone)?;
        Ok(Story {
            id,
            stream: first_location.stream,
            headline: latest_event.report.headline,
            first_date: first_location.date,
            last_date: latest_event.date,
            events: db.find_events(&event_ids).await?,
            next_cursor,
        })
    }
}

/// Returns the row ids of one page of an event's tweets, and the next cursor. The cursor belongs to
/// `requested_id`, so it stays valid if that event is merged into `event_id`.
async fn select_tweet_page(
    db: &mut Db,
    requested_id: &str,
    event_id: &str,
    page: &PageRequest,
) -> Result<(Vec<i64>, Option<String>)> {
    let list_id = ListId::new(("event tweets", requested_id), None)?;
    let last_key: Option<(i64, String)> = page.decode_key(&list_id)?;
    let row_ids = db.get_event_row_ids(event_id).await?;
    // `row_ids` ascend by time, so a prefix suffices once it extends past the page's last time.
    let mut prefix_length = 2 * page.limit + 1;
    let mut keys = loop {
        let prefix = row_ids[..prefix_length.min(row_ids.len())].to_vec();
        let keys = db.list_tweet_sort_keys(prefix, last_key.clone()).await?;
        let page_end = keys.get(page.limit - 1).zip(keys.last());
        if prefix_length >= row_ids.len() || page_end.is_some_and(|(end, last)| end.0 < last.0) {
            break keys;
        }
        prefix_length *= 4;
    };
    let last = page.truncate_items(&mut keys);
    let next_cursor = last.map(|(time, key, _)| list_id.encode_key(&(time, key))).transpose()?;
    Ok((keys.into_iter().map(|(_, _, row_id)| row_id).collect(), next_cursor))
}
