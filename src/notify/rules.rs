//! Matches events against watch lists, and suppresses duplicate alerts.

use xxhash_rust::xxh3::xxh3_64;

use super::novelty::{EventTerms, has_same_subject};
use crate::{
    config::Watch,
    model::{Event, Report},
    store::{AlertRow, StoredEvent, normalize_search_words, sample_tweet_hashes},
    text::PhraseMatcher,
};

/// Returns `true` if `report` is newsworthy and satisfies every condition of `watch`.
pub(super) fn matches_watch(watch: &Watch, report: &Report) -> bool {
    let frames = report.frames.iter().map(|frame| frame.frame.to_phrase());
    let hashtags = report.hashtags.iter().map(|hashtag| format!("#{hashtag}"));
    let elements = report.elements.iter().map(|element| &element.text);
    let other_texts = report.headline.iter().chain(elements).chain(&report.entities);
    report.newsworthy
        && report.confidence.unwrap_or_default() >= watch.min_confidence
        && (watch.categories.is_empty()
            || report.category.is_some_and(|category| watch.categories.contains(&category)))
        && contains_phrase(report.entities.iter(), &watch.entities)
        && contains_phrase(other_texts.cloned().chain(frames).chain(hashtags), &watch.words)
}

/// Returns `true` if `phrases` is empty or one of `texts` contains one of them.
fn contains_phrase(mut texts: impl Iterator<Item = impl AsRef<str>>, phrases: &[String]) -> bool {
    let matcher = PhraseMatcher::new(phrases);
    phrases.is_empty() || texts.any(|text| matcher.is_match(text.as_ref()))
}

/// Builds the alert record of `event` from its `tweet_hashes`, without terms or signature.
pub(super) fn build_alert(event: &Event, tweet_hashes: &[u32]) -> AlertRow {
    let main_frame =
        event.report.frames.first().map(|first| normalize_search_words(first.frame.iter_slots()));
    AlertRow {
        event_id: event.id.clone(),
        story_id: event.story_id.clone(),
        main_frame: main_frame.map(|words| xxh3_64(words.as_bytes()) as i64),
        sample: sample_tweet_hashes(tweet_hashes).to_vec(),
        headline_tweet_hash: event
            .report
            .headline_tweet_id
            .as_ref()
            .map(|id| xxh3_64(id.as_bytes()) as i64),
        ..AlertRow::default()
    }
}

/// Appends the alert for `stored` to `earlier_alerts` and returns it. Returns `None` for a duplicate.
pub(super) fn record_if_new(
    earlier_alerts: &mut Vec<AlertRow>,
    stored: &StoredEvent,
) -> Option<AlertRow> {
    let (alert, tweet_hashes) =
        (build_alert(&stored.event, &stored.tweet_hashes), &stored.tweet_hashes);
    let terms = EventTerms::from_report(&stored.event.report);
    let is_duplicate_of = |earlier: &AlertRow| {
        // Shared tweets identify an event that was split, merged, or removed and detected again.
        let shared_count =
            earlier.sample.iter().filter(|hash| tweet_hashes.binary_search(hash).is_ok()).count();
        let has_same_tweets =
            shared_count > 0 && 2 * shared_count >= earlier.sample.len().min(tweet_hashes.len());
        let has_same_headline_tweet = alert.headline_tweet_hash.is_some()
            && alert.headline_tweet_hash == earlier.headline_tweet_hash;
        let has_same_main_frame =
            alert.main_frame.is_some() && alert.main_frame == earlier.main_frame;
        earlier.event_id == alert.event_id
            || has_same_tweets
            || has_same_headline_tweet
            || (alert.story_id == earlier.story_id && has_same_main_frame)
            || (terms.is_rewording_of(&earlier.term_hashes)
                && has_same_subject(&stored.signature, &earlier.signature))
    };
    if earlier_alerts.iter().any(is_duplicate_of) {
        return None;
    }
    let alert = AlertRow { term_hashes: terms.all, signature: stored.signature.clone(), ..alert };
    earlier_alerts.push(alert.clone());
    Some(alert)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::model::{Category, EventFrame, Frame, StorySignature};

    fn build_event(
        id: &str,
        story_id: &str,
        verb: Option<&str>,
        tweet_hashes: Range<u32>,
    ) -> StoredEvent {
        let frames = verb.map(|verb| EventFrame {
            frame: Frame { subject: Some("the storm".into()), verb: verb.into(), object: None },
            count: 1,
            tweet_id: String::new(),
        });
        let report = Report {
            newsworthy: true,
            headline: Some("Storm Orla floods Port Ellen's harbour".into()),
            entities: vec!["Storm Orla".into(), "Port Ellen".into()],
            hashtags: vec!["portellen".into()],
            category: Some(Category::Disaster),
            confidence: Some(0.8),
            frames: Vec::from_iter(frames),
            ..Report::default()
        };
        let event =
            Event { id: id.into(), story_id: Some(story_id.into()), report, ..Event::default() };
        StoredEvent {
            event,
            signature: StorySignature(vec![(1, 1.0)]),
            tweet_hashes: tweet_hashes.collect(),
            row_ids: Vec::new(),
        }
    }

    #[test]
    fn watch_requires_all_configured_conditions() {
        let report = build_event("e1", "s1", Some("weakens"), 0..9).event.report;
        for (watch_toml, expected) in [
            ("", true),
            ("words = ['fire', 'FLOODS']", true),
            ("words = ['port ellen']", true),
            ("words = ['storm weakens']", true),
            ("words = ['flood']", false),
            ("words = ['orla++']", false),
            ("words = ['#PortEllen']", true),
            ("words = ['#orla']", false),
            ("words = ['harbour storm']", false),
            ("entities = ['Orla']", true),
            ("entities = ['harbour']", false),
            ("categories = ['law', 'disaster']\nmin_confidence = 0.8", true),
            ("words = ['floods']\ncategories = ['law']", false),
            ("words = ['floods']\nmin_confidence = 0.9", false),
        ] {
            assert_eq!(
                matches_watch(&toml::from_str(watch_toml).unwrap(), &report),
                expected,
                "{watch_toml}"
            );
        }
        assert!(!matches_watch(&Watch::default(), &Report { newsworthy: false, ..report }));
    }

    #[test]
    fn only_new_development_triggers_another_alert() {
        let with_headline = |mut stored: StoredEvent, tweet_id: &str, headline: &str| {
            stored.event.report.headline_tweet_id = Some(tweet_id.into());
            stored.event.report.headline = Some(headline.into());
            stored
        };
        let other_subject = StoredEvent {
            signature: StorySignature(vec![(1, 0.5), (2, 0.87)]),
            ..build_event("e2", "s2", None, 20..30)
        };
        let (original, development) =
            ("Storm Orla floods the harbour", "Storm Orla kills four sailors");
        for (case, later, tweet_id, headline, is_alert_expected) in [
            ("grown", build_event("e1", "s1", Some("kills"), 500..900), "t2", development, false),
            ("merged", build_event("e2", "s2", Some("kills"), 0..900), "t2", development, false),
            ("split off", build_event("e2", "s2", Some("kills"), 7..10), "t2", development, false),
            (
                "same headline tweet",
                build_event("e2", "s2", Some("kills"), 9..30),
                "t1",
                development,
                false,
            ),
            (
                "same main frame",
                build_event("e2", "s1", Some("hits"), 20..30),
                "t2",
                development,
                false,
            ),
            (
                "reworded",
                build_event("e2", "s1", Some("swamps"), 20..30),
                "t2",
                "Harbour flooded as Orla arrives",
                false,
            ),
            ("relinked", build_event("e2", "s2", None, 20..30), "t2", original, false),
            ("known words, other subject", other_subject, "t2", "Storm floods harbour", true),
            ("developed", build_event("e2", "s1", Some("kills"), 20..30), "t2", development, true),
            (
                "developed without a frame",
                build_event("e2", "s1", None, 20..30),
                "t2",
                development,
                true,
            ),
            (
                "another story",
                build_event("e2", "s2", Some("hits"), 9..30),
                "t2",
                "Ferry fares rise",
                true,
            ),
        ] {
            let mut earlier_alerts = Vec::new();
            let first = with_headline(build_event("e1", "s1", Some("hits"), 0..10), "t1", original);
            assert!(record_if_new(&mut earlier_alerts, &first).is_some());
            let alert =
                record_if_new(&mut earlier_alerts, &with_headline(later, tweet_id, headline));
            assert_eq!(alert.is_some(), is_alert_expected, "{case}");
        }
    }
}
