//! Stores judges' labels and computes the FrED paper's evaluation metrics from them.

mod agreement;
mod evaluation;
mod statistics;

pub use agreement::Agreement;
pub use evaluation::Evaluation;
use jiff::Timestamp;
use serde::Serialize;
pub use statistics::CorpusStatistics;
use utoipa::ToSchema;

use super::Service;
use crate::{
    model::{Error, ErrorKind, Result},
    store::{Db, EventLocation, LabelRow},
};

const MAX_JUDGE_NAME_CHARS: usize = 64;
/// Limits the cost of kappa, which compares every pair of an event's judges.
const MAX_JUDGES_PER_EVENT: usize = 50;

/// An event's labels, sorted by judge.
#[derive(Debug, Serialize, ToSchema)]
pub struct EventLabels {
    /// The requested id or, if that event was merged, the id of the event it was merged into.
    pub event_id: String,
    pub labels: Vec<Label>,
}

/// One judge's label for an event.
#[derive(Debug, Serialize, ToSchema)]
pub struct Label {
    pub judge: String,
    /// Whether the event is real news.
    pub real: bool,
    #[schema(value_type = String, format = DateTime)]
    pub given_at: Timestamp,
}

impl Service {
    pub async fn get_event_labels(
        &self,
        event_id: &str,
        stream: Option<&str>,
    ) -> Result<EventLabels> {
        let mut db = self.context.store.begin_snapshot().await?;
        let (stream_id, location) = resolve_event(&mut db, event_id, stream).await?;
        read_labels(&mut db, stream_id, location.event_id).await
    }

    /// Stores `judge`'s label for event `id`, or deletes it if `is_real` is `None`.
    pub async fn set_label(
        &self,
        id: &str,
        stream: Option<&str>,
        judge: &str,
        is_real: Option<bool>,
    ) -> Result<EventLabels> {
        let judge = parse_judge_name(judge)?;
        let mut db = self.context.store.begin_write().await?;
        let (stream_id, _) = resolve_event(&mut db, id, stream).await?;
        db.lock_stream(stream_id).await?;
        // The event may have been merged while this transaction waited for the lock.
        let (stream_id, EventLocation { event_id, date, list_name: variant, .. }) =
            resolve_event(&mut db, id, stream).await?;
        if let Some(is_real) = is_real {
            let labels = db.list_event_labels(stream_id, &event_id).await?;
            if labels.len() >= MAX_JUDGES_PER_EVENT
                && labels.iter().all(|label| label.judge != judge)
            {
                let detail = format!("an event is limited to {MAX_JUDGES_PER_EVENT} judges");
                return Err(Error::new(ErrorKind::Conflict, "too_many_judges", detail));
            }
            let (event_id, judge, given_at) = (event_id.clone(), judge.into(), Timestamp::now());
            let label = LabelRow {
                event_id,
                judge,
                list_name: variant,
                date,
                is_real,
                labeled_at: given_at,
            };
            db.upsert_label(stream_id, &label).await?;
        } else {
            db.delete_label(stream_id, &event_id, judge).await?;
        }
        let labels = read_labels(&mut db, stream_id, event_id).await?;
        db.commit().await.map(|()| labels)
    }
}

/// Validates `input` and trims it, so that surrounding whitespace does not create a second judge.
fn parse_judge_name(input: &str) -> Result<&str> {
    let name = input.trim();
    if (1..=MAX_JUDGE_NAME_CHARS).contains(&name.chars().count())
        && !name.contains(char::is_control)
    {
        return Ok(name);
    }
    let reason = format!("use 1 to {MAX_JUDGE_NAME_CHARS} characters, and no control characters");
    Err(Error::invalid_parameter("judge", input.escape_debug(), reason))
}

/// Returns the stream id and location of event `id`, which is listed or still has labels.
async fn resolve_event(
    db: &mut Db,
    id: &str,
    stream: Option<&str>,
) -> Result<(i64, EventLocation)> {
    let location = match db.locate_event(id).await? {
        None => db.locate_labelled_event(id).await?,
        listed => listed,
    };
    let not_found_error = || {
        Error::not_found("event_not_found", format!("there is no event `{id}`, nor a label of one"))
    };
    let location =
        location.filter(|location| stream.is_none_or(|stream| stream == location.stream));
    let location = location.ok_or_else(not_found_error)?;
    Ok((db.find_stream(&location.stream).await?.ok_or_else(not_found_error)?.id, location))
}

async fn read_labels(db: &mut Db, stream_id: i64, event_id: String) -> Result<EventLabels> {
    let rows = db.list_event_labels(stream_id, &event_id).await?.into_iter();
    let labels = rows.map(|LabelRow { judge, is_real: real, labeled_at: given_at, .. }| Label {
        judge,
        real,
        given_at,
    });
    Ok(EventLabels { event_id, labels: labels.collect() })
}
