//! Lists a stream's days.

use foldhash::HashMap;
use jiff::civil::Date;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    DateRangeParameters, EmptyReason, PageRequest, Service, WaitDeadline, WaitTarget,
    empty_reason::explain_no_tweets, pagination::ListId,
};
use crate::{
    model::{DateRange, Result, Status},
    worker::DayStates,
};

/// The days that have tweets or sealed events, oldest first.
#[derive(Debug, Serialize, ToSchema)]
pub struct DayList {
    pub days: Vec<DaySummary>,
    pub next_cursor: Option<String>,
    #[serde(flatten)]
    pub empty_reason: EmptyReason,
}

/// One day of a stream.
#[derive(Debug, Serialize, ToSchema)]
pub struct DaySummary {
    #[schema(value_type = String, format = Date)]
    pub date: Date,
    /// Stored tweets.
    pub tweet_count: i64,
    /// Tweets that retention has dropped.
    pub dropped_tweet_count: i64,
    /// Events in the default list.
    pub event_count: i64,
    pub status: Status,
    /// Why the worker failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Service {
    pub async fn list_days(
        &self,
        stream: &str,
        range: DateRangeParameters,
        page: PageRequest,
        deadline: WaitDeadline,
    ) -> Result<DayList> {
        let stream = self.get_stream_or_default(stream).await?;
        let date_range = match range {
            DateRangeParameters { from: None, to: None } => DateRange::ALL,
            range => {
                range
                    .resolve_range(&mut self.context.store.acquire_reader().await?, &stream)
                    .await?
            }
        };
        self.wait_for_revision(
            stream.id,
            date_range,
            stream.revision,
            WaitTarget::Events,
            deadline,
        )
        .await?;
        let mut db = self.context.store.begin_snapshot().await?;
        let day_states =
            DayStates::load_range(&self.context, &mut db, stream.id, date_range).await?;
        let days = day_states.iter_windows().map(|window| window.day).collect();
        let mut muted_counts = HashMap::<i64, i64>::default();
        for event in self.list_muted_events(&mut db, &stream, days).await? {
            *muted_counts.entry(event.day_id).or_default() += i64::from(event.is_newsworthy);
        }
        let summaries =
            day_states.iter_windows().filter(|window| window.day.tweet_count > 0).map(|window| {
                let day = window.day;
                let dropped_count = if day.sealed { day.tweet_count } else { 0 };
                DaySummary {
                    date: day.date,
                    tweet_count: day.tweet_count - dropped_count,
                    dropped_tweet_count: dropped_count,
                    event_count: day.event_count - muted_counts.get(&day.id).unwrap_or(&0),
                    status: window.get_status_at(stream.revision),
                    error: day.error.clone(),
                }
            });
        let list_id = ListId::new(("days", stream.id), None)?;
        let (days, next_cursor) = page.select_by_key(&list_id, summaries, |day| day.date)?;
        let empty_reason = match days.is_empty() && page.is_first() {
            true => explain_no_tweets(&mut db, &stream, date_range).await?,
            false => EmptyReason::explain_no_match(days.is_empty()),
        };
        Ok(DayList { days, next_cursor, empty_reason })
    }
}
