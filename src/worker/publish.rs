//! Replaces a list's events, preserving event ids and logging every change.

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use xxhash_rust::xxh3::Xxh3;

use super::{ListSpec, detection::ComputedList, stories::link_stories};
use crate::{
    detect::event_matching::match_events,
    model::{ChangeKind, Coverage, EventChange, Method, Result},
    store::{DayRow, Db, RemovedEvent, StoredEvent, StreamRow},
};

/// Writes one list of one day, in a transaction that has locked the stream.
pub(super) struct ListPublisher<'a> {
    pub db: &'a mut Db,
    pub stream: &'a StreamRow,
    pub day: &'a DayRow,
    pub list_spec: &'a ListSpec,
}

impl ListPublisher<'_> {
    /// Stores a newly computed list. Returns `true` if any event changed.
    pub async fn replace_list(&mut self, computed: ComputedList) -> Result<bool> {
        let ComputedList { list, bursts, mut events } = computed;
        let list_name = self.list_spec.to_name();
        let list_id = self.db.upsert_list(self.day.id, &list_name, &list, &bursts).await?;
        let old_events = self.db.list_stored_events(list_id).await?;
        let removed_events = self.db.list_removed_events(list_id).await?;
        let seed = format!("{}/{}/{list_name}", self.stream.name, self.day.date);
        let successors = assign_ids(&seed, &old_events, &removed_events, &mut events);

        let (old_by_id, new_by_id) = (index_by_id(&old_events), index_by_id(&events));
        let added_ids = new_by_id.keys().filter(|&id| !old_by_id.contains_key(id));
        self.db.restore_event_ids(list_id, added_ids.map(|&id| id.to_owned()).collect()).await?;
        let dropped_events =
            old_events.iter().filter(|stored| !new_by_id.contains_key(stored.event.id.as_str()));
        self.db.insert_removed_events(list_id, &Vec::from_iter(dropped_events)).await?;
        for (merged_id, successor_id) in &successors {
            self.db.add_successor(list_id, merged_id, successor_id).await?;
        }
        self.save_events(list_id, &old_events, events, &successors).await
    }

    /// Relinks the stories of a stored list, and assigns `coverages`, which may be empty, to its events
    /// in rank order. Returns `true` if any event changed.
    pub async fn update_stories_and_news(&mut self, coverages: Vec<Coverage>) -> Result<bool> {
        let Some(list) = self.db.find_list(self.day.id, &self.list_spec.to_name()).await? else {
            return Ok(false);
        };
        let old_events = self.db.list_stored_events(list.id).await?;
        let mut events = old_events.clone();
        events
            .iter_mut()
            .zip(coverages)
            .for_each(|(stored, coverage)| stored.event.news = coverage);
        self.save_events(list.id, &old_events, events, &HashMap::default()).await
    }

    async fn save_events(
        &mut self,
        list_id: i64,
        old_events: &[StoredEvent],
        mut new_events: Vec<StoredEvent>,
        successors: &HashMap<String, String>,
    ) -> Result<bool> {
        if self.list_spec.method == Method::Tidings {
            link_stories(self.db, self.stream.id, self.day.date, self.list_spec, &mut new_events)
                .await?;
        }
        let (old_by_id, new_by_id) = (index_by_id(old_events), index_by_id(&new_events));
        let differs = |events_by_id: &HashMap<&str, &StoredEvent>, stored: &StoredEvent| {
            events_by_id.get(stored.event.id.as_str()) != Some(&stored)
        };
        let outdated = old_events.iter().filter(|stored| differs(&new_by_id, stored));
        let outdated: Vec<_> = outdated.map(|stored| stored.event.id.clone()).collect();
        let changed_events: Vec<_> =
            new_events.iter().filter(|stored| differs(&old_by_id, stored)).collect();
        if outdated.is_empty() && changed_events.is_empty() {
            return Ok(false);
        }
        self.db.replace_events(list_id, outdated, &changed_events).await?;
        if self.list_spec.is_default() {
            let log_entries = compute_changes(self.day.date, old_events, &new_events, successors);
            self.db.log_changes(self.stream.id, log_entries).await?;
        }
        Ok(true)
    }
}

fn index_by_id<'a>(
    events: impl IntoIterator<Item = &'a StoredEvent>,
) -> HashMap<&'a str, &'a StoredEvent> {
    events.into_iter().map(|stored| (stored.event.id.as_str(), stored)).collect()
}

/// Assigns each of `new_events` the id of the old event that it continues, else of the removed event that
/// it restores, else an id hashed from its tweets. Returns a map from merged ids to successor ids.
fn assign_ids(
    seed: &str,
    old_events: &[StoredEvent],
    removed_events: &[RemovedEvent],
    new_events: &mut [StoredEvent],
) -> HashMap<String, String> {
    fn collect_tweet_hashes(events: &[StoredEvent]) -> Vec<&[u32]> {
        events.iter().map(|stored| stored.tweet_hashes.as_slice()).collect()
    }
    let samples = Vec::from_iter(removed_events.iter().map(|event| event.sample.as_slice()));
    let old_matches =
        match_events(&collect_tweet_hashes(old_events), &collect_tweet_hashes(new_events));
    let removed_matches = match_events(&samples, &collect_tweet_hashes(new_events));

    let old_ids = || old_events.iter().map(|stored| &stored.event.id);
    let mut used_ids =
        old_ids().chain(removed_events.iter().map(|event| &event.id)).cloned().collect();
    let mut removed_successors = removed_matches.merged_into;
    for (index, stored) in new_events.iter_mut().enumerate() {
        stored.event.id = match (old_matches.inherited[index], removed_matches.inherited[index]) {
            (Some(old_index), absorbed) => {
                if let Some(absorbed) = absorbed {
                    removed_successors[absorbed] = Some(index);
                }
                old_events[old_index].event.id.clone()
            }
            (None, Some(removed_index)) => removed_events[removed_index].id.clone(),
            (None, None) => generate_unique_id(seed, &stored.tweet_hashes, &mut used_ids),
        };
    }

    let get_successor_id =
        |successor_index: Option<usize>| Some(new_events[successor_index?].event.id.clone());
    let merged = old_ids().zip(old_matches.merged_into);
    let absorbed =
        removed_events.iter().zip(removed_successors).filter(|(event, successor_index)| {
            event.successor_id != get_successor_id(*successor_index)
        });
    merged
        .chain(absorbed.map(|(event, successor_index)| (&event.id, successor_index)))
        .filter_map(|(id, successor_index)| Some((id.clone(), get_successor_id(successor_index)?)))
        .collect()
}

fn generate_unique_id(seed: &str, tweet_hashes: &[u32], used_ids: &mut HashSet<String>) -> String {
    let mut hasher = Xxh3::new();
    tweet_hashes.iter().for_each(|hash| hasher.update(&hash.to_le_bytes()));
    loop {
        hasher.update(seed.as_bytes());
        // The `e` prefix prevents spreadsheets from parsing an id as a number.
        let id = format!("e{:016x}", hasher.digest());
        if used_ids.insert(id.clone()) {
            return id;
        }
    }
}

/// Returns the changes to the newsworthy events. Merges come first, so that a client knows that
/// a successor is not a new event before it receives it.
fn compute_changes(
    date: Date,
    old_events: &[StoredEvent],
    new_events: &[StoredEvent],
    successors: &HashMap<String, String>,
) -> Vec<EventChange> {
    fn filter_newsworthy(events: &[StoredEvent]) -> impl Iterator<Item = &StoredEvent> {
        events.iter().filter(|stored| stored.event.report.newsworthy)
    }
    let (old_by_id, new_by_id) =
        (index_by_id(filter_newsworthy(old_events)), index_by_id(filter_newsworthy(new_events)));
    let removals = filter_newsworthy(old_events)
        .filter(|stored| !new_by_id.contains_key(stored.event.id.as_str()))
        .map(|stored| {
            let successor_id = successors.get(&stored.event.id).cloned();
            let kind =
                if successor_id.is_some() { ChangeKind::Merged } else { ChangeKind::Removed };
            EventChange { kind, date, event_id: stored.event.id.clone(), successor_id }
        });
    let upserts = filter_newsworthy(new_events).filter_map(|stored| {
        let kind = match old_by_id.get(stored.event.id.as_str()) {
            None => ChangeKind::New,
            Some(previous) if previous.event != stored.event => ChangeKind::Updated,
            Some(_) => return None,
        };
        Some(EventChange { kind, date, event_id: stored.event.id.clone(), successor_id: None })
    });
    removals.chain(upserts).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Event, Report, StorySignature};

    fn build_event(tweet_hashes: std::ops::Range<u32>) -> StoredEvent {
        let report = Report {
            newsworthy: true,
            tweet_count: tweet_hashes.len() as u32,
            ..Report::default()
        };
        let event = Event { report, ..Event::default() };
        StoredEvent {
            event,
            signature: StorySignature::default(),
            tweet_hashes: tweet_hashes.collect(),
            row_ids: Vec::new(),
        }
    }

    #[test]
    fn merge_retains_id_of_larger_event_and_records_successor() {
        let mut old_events = [build_event(0..9), build_event(9..13), build_event(50..55)];
        assign_ids("list", &[], &[], &mut old_events);
        let mut new_events = [build_event(0..15), build_event(70..75)];
        let successors = assign_ids("list", &old_events, &[], &mut new_events);
        assert_eq!(new_events[0].event.id, old_events[0].event.id);
        assert_eq!(
            Vec::from_iter(&successors),
            [(&old_events[1].event.id, &old_events[0].event.id)]
        );
        let kinds = compute_changes(Date::default(), &old_events, &new_events, &successors)
            .into_iter()
            .map(|change| change.kind);
        let expected =
            [ChangeKind::Merged, ChangeKind::Removed, ChangeKind::Updated, ChangeKind::New];
        assert_eq!(Vec::from_iter(kinds), expected);
    }

    #[test]
    fn removed_event_regains_id_or_redirects_to_successor() {
        let mut old_events = [build_event(0..4)];
        assign_ids("list", &[], &[], &mut old_events);
        let removed_events = [("absorbed", 4..12), ("split off", 20..25), ("gone", 40..45)].map(
            |(id, tweet_hashes)| RemovedEvent {
                id: id.into(),
                sample: tweet_hashes.collect(),
                successor_id: None,
            },
        );
        let mut new_events = [build_event(0..12), build_event(21..30)];
        let successors = assign_ids("list", &old_events, &removed_events, &mut new_events);
        assert_eq!(
            [&new_events[0].event.id, &new_events[1].event.id],
            [&old_events[0].event.id, "split off"]
        );
        assert_eq!(
            Vec::from_iter(successors),
            [("absorbed".into(), old_events[0].event.id.clone())]
        );
    }
}
