//! Builds the `reason` and `reason_code` fields of an empty list.

use jiff::civil::Date;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    model::{DateRange, Result, Status},
    store::{Db, EventCriteria, EventFilter, ListRow, StreamRow},
    worker::BaselineWindow,
};

/// The reason why a list is empty. These fields are absent from a non-empty list.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct EmptyReason {
    /// The cause, and what to try next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// `no_tweets`, `pending`, `failed`, `sealed`, `no_history`, `below_cut`, `no_match`, `no_bursts`,
    /// `not_counted` or `no_labels`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason_code: Option<&'static str>,
    /// With `no_tweets`: the nearest days that have some.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub nearest_dates: Option<Vec<Date>>,
}

impl EmptyReason {
    pub fn new(code: &'static str, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), reason_code: Some(code), nearest_dates: None }
    }

    /// Returns `no_match` if `is_empty`: tweets exist, but filters or pagination excluded every item.
    pub fn explain_no_match(is_empty: bool) -> Self {
        if is_empty {
            return Self::new(
                "no_match",
                "Nothing matches; try fewer filters, other dates or an earlier page.",
            );
        }
        Self::default()
    }
}

/// Returns the `no_tweets` reason for `date_range`, with the nearest dates that have tweets.
pub(super) async fn explain_no_tweets(
    db: &mut Db,
    stream: &StreamRow,
    date_range: DateRange,
) -> Result<EmptyReason> {
    let previous_day =
        db.find_last_day(stream.id, DateRange { to: date_range.from, ..DateRange::ALL }).await?;
    let next_day =
        db.find_first_day(stream.id, DateRange { from: date_range.to, ..DateRange::ALL }).await?;
    let nearest_dates: Vec<_> =
        previous_day.into_iter().chain(next_day).map(|day| day.date).collect();
    let name = &stream.name;
    let reason = if nearest_dates.is_empty() {
        let other_names = db
            .list_streams()
            .await?
            .into_iter()
            .map(|other| other.name)
            .filter(|other| other != name);
        match other_names.take(10).collect::<Vec<_>>().join(", ").as_str() {
            "" => format!("The stream `{name}` has no tweets; send some to POST /tweets."),
            other_names => format!(
                "The stream `{name}` has no tweets; send some to POST /tweets, or try `stream` with one of: {other_names}."
            ),
        }
    } else {
        let date_phrase = if date_range.from == date_range.to {
            format!("on {}", date_range.to)
        } else {
            format!("in {date_range}")
        };
        let dates = nearest_dates.iter().map(Date::to_string).collect::<Vec<_>>().join(" or ");
        format!("The stream `{name}` has no tweets {date_phrase}; try {dates}.")
    };
    Ok(EmptyReason { nearest_dates: Some(nearest_dates), ..EmptyReason::new("no_tweets", reason) })
}

/// Returns the reason that applies to every list type, if any: `no_tweets`, `pending` or `failed`.
pub(super) async fn explain_state(
    db: &mut Db,
    stream: &StreamRow,
    date_range: DateRange,
    windows: &[BaselineWindow<'_>],
    status: Status,
) -> Result<Option<EmptyReason>> {
    if windows.iter().all(|window| window.day.tweet_count == 0) {
        return explain_no_tweets(db, stream, date_range).await.map(Some);
    }
    let error = windows.iter().find_map(|window| window.day.error.as_deref()).unwrap_or_default();
    Ok(match status {
        Status::Pending => Some(EmptyReason::new(
            "pending",
            "The tweets are stored and still being worked on; add `wait=true`, or ask again shortly.",
        )),
        Status::Failed => Some(EmptyReason::new(
            "failed",
            format!("The worker failed and will try again: {error}"),
        )),
        Status::Fresh | Status::Sealed => None,
    })
}

/// Returns the reason that depends on the stored `list`: `sealed`, `no_history` or `no_bursts`.
pub(super) fn explain_list(status: Status, list: Option<&ListRow>) -> EmptyReason {
    match list.map(|row| &row.metadata).filter(|list| list.input_digest != 0) {
        None if status == Status::Sealed => EmptyReason::new(
            "sealed",
            "Retention has dropped these tweets, so only the default method's events remain.",
        ),
        Some(list) if list.needs_history => EmptyReason::new(
            "no_history",
            "This method compares a day with others, so it needs a second day of tweets; send an earlier day, set `baseline`, or use `method=tidings`.",
        ),
        _ => EmptyReason::new(
            "no_bursts",
            "No topic stood out among enough independent authors; more tweets may change that.",
        ),
    }
}

/// Returns the reason why `filter` matched no events.
pub(super) async fn explain_events(
    db: &mut Db,
    stream: &StreamRow,
    filter: &EventFilter,
    windows: &[BaselineWindow<'_>],
    status: Status,
    list: Option<&ListRow>,
) -> Result<EmptyReason> {
    if let Some(empty_reason) =
        explain_state(db, stream, filter.date_range, windows, status).await?
    {
        return Ok(empty_reason);
    }
    let build_filter = |criteria| EventFilter { criteria, ..filter.clone() };
    let candidate_count = db
        .count_events(
            stream.id,
            &build_filter(EventCriteria { all: true, ..filter.criteria.clone() }),
        )
        .await?;
    if candidate_count > 0 && db.count_events(stream.id, filter).await? == 0 {
        let reason = format!(
            "{candidate_count} candidates fell below the newsworthiness cut; add `all=true` to see them."
        );
        return Ok(EmptyReason::new("below_cut", reason));
    }
    let unfiltered_count = db
        .count_events(
            stream.id,
            &build_filter(EventCriteria { all: true, ..EventCriteria::default() }),
        )
        .await?;
    Ok(if unfiltered_count > 0 {
        EmptyReason::explain_no_match(true)
    } else {
        explain_list(status, list)
    })
}
