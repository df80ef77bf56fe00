//! Applies a stream's mute settings to sealed events, which are never recomputed.

use xxhash_rust::xxh3::xxh3_128;

use super::Service;
use crate::{
    model::{Report, Result},
    store::{DayRow, Db, StreamRow},
    text::PhraseMatcher,
};

/// A sealed event that no route lists or counts.
#[derive(Clone)]
pub(super) struct MutedEvent {
    pub id: String,
    pub day_id: i64,
    pub is_newsworthy: bool,
}

impl Service {
    /// Returns the muted events of the sealed days in `days`.
    pub(super) async fn list_muted_events(
        &self,
        db: &mut Db,
        stream: &StreamRow,
        days: Vec<&DayRow>,
    ) -> Result<Vec<MutedEvent>> {
        let (words, authors) = (&stream.settings.muted_words, &stream.settings.muted_authors);
        let sealed_days: Vec<_> = days.into_iter().filter(|day| day.sealed).collect();
        if sealed_days.is_empty() || words.is_empty() && authors.is_empty() {
            return Ok(Vec::new());
        }
        let settings_hash = xxh3_128(&serde_json::to_vec(&(words, authors))?);
        let mut cached =
            self.muted_events.lock_entry(stream.id, settings_hash, sealed_days.len()).await;
        let (mut matcher, mut muted_events) = (None, Vec::new());
        for day in sealed_days {
            if cached.get(day).is_none() {
                let matcher = matcher.get_or_insert_with(|| PhraseMatcher::new(words));
                let events = db.list_default_events(day.id).await?.into_iter();
                let muted = events.filter(|event| is_muted(&event.report, matcher, authors));
                let muted = muted.map(|event| MutedEvent {
                    id: event.id,
                    day_id: day.id,
                    is_newsworthy: event.report.newsworthy,
                });
                cached.insert(day, muted.collect());
            }
            muted_events.extend(cached.get(day).into_iter().flatten().cloned());
        }
        Ok(muted_events)
    }
}

/// Returns `true` if the headline or a frame matches `words`, or one of `authors` wrote the headline.
fn is_muted(report: &Report, words: &PhraseMatcher, authors: &[String]) -> bool {
    let mut examples = report.examples.iter();
    let source = examples.find(|example| Some(&example.id) == report.headline_tweet_id.as_ref());
    let is_muted_author = |author: &str| {
        authors.iter().any(|muted| muted.trim_start_matches('@').eq_ignore_ascii_case(author))
    };
    report.headline.as_deref().is_some_and(|headline| words.is_match(headline))
        || report.frames.iter().any(|frame| words.is_match(&frame.frame.to_phrase()))
        || source.and_then(|example| example.user.as_deref()).is_some_and(is_muted_author)
}
