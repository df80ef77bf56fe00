//! Links events into stories, without marking any day as stale.

use jiff::civil::Date;

use super::{DayStates, ListSpec, publish::ListPublisher};
use crate::{
    context::AppContext,
    detect::stories::{MAX_STORY_GAP_DAYS, link_events},
    model::{DateRange, Result, Status, StoryStatus, add_days},
    store::{Db, StoredEvent, StreamRow},
};

/// Derives a story's id from the id of its first event.
fn derive_story_id(first_event_id: &str) -> String {
    first_event_id.replacen('e', "s", 1)
}

/// Returns the id of the event from which `story_id` was derived.
pub fn derive_first_event_id(story_id: &str) -> String {
    story_id.replacen('s', "e", 1)
}

/// Sets the story id and story status of `events`.
pub(super) async fn link_stories(
    db: &mut Db,
    stream_id: i64,
    date: Date,
    list_spec: &ListSpec,
    events: &mut [StoredEvent],
) -> Result<()> {
    // A non-default list also links to the stories of the same day's default list.
    let end_date = add_days(date, if list_spec.is_default() { -1 } else { 0 });
    let date_range =
        DateRange { to: end_date, ..DateRange::from_date(date).with_history(MAX_STORY_GAP_DAYS) };
    let earlier_events = db.list_story_links(stream_id, date_range).await?;
    let compute_age_days = |from| DateRange { from, to: date }.count_days() as u32 - 1;
    let candidates: Vec<_> = earlier_events
        .iter()
        .map(|event| (compute_age_days(event.date), &event.signature))
        .collect();
    let links = link_events(
        &events.iter().map(|stored| &stored.signature).collect::<Vec<_>>(),
        &candidates,
    );
    for (StoredEvent { event, .. }, link) in events.iter_mut().zip(links) {
        // Only default lists create stories.
        if link.is_none() && !list_spec.is_default() {
            continue;
        }
        let id = link.map_or_else(
            || derive_story_id(&event.id),
            |index| earlier_events[index].story_id.clone(),
        );
        let is_continuing = link.is_some()
            && earlier_events.iter().any(|other| other.story_id == id && other.date < date);
        event.story_status =
            Some(if is_continuing { StoryStatus::Continuing } else { StoryStatus::New });
        event.story_id = Some(id);
    }
    Ok(())
}

/// Propagates a change in the events of `date` to the stories of later fresh days. Stale days are
/// linked when they are computed.
pub(super) async fn relink_later_days(
    context: &AppContext,
    db: &mut Db,
    stream: &StreamRow,
    date: Date,
) -> Result<()> {
    let mut changed_date = Some(date);
    while let Some(date) = changed_date.take() {
        let date_range =
            DateRange { from: add_days(date, 1), to: add_days(date, MAX_STORY_GAP_DAYS.into()) };
        let day_states = DayStates::load_range(context, db, stream.id, date_range).await?;
        let fresh_windows: Vec<_> = day_states
            .iter_windows()
            .filter(|window| window.get_status() == Status::Fresh)
            .collect();
        for window in fresh_windows {
            let mut publisher =
                ListPublisher { db, stream, day: window.day, list_spec: &ListSpec::default() };
            if publisher.update_stories_and_news(Vec::new()).await? {
                changed_date = Some(window.day.date);
                break;
            }
        }
    }
    Ok(())
}
