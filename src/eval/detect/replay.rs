//! Measures detection latency by replaying each day's tweets in chronological batches.

use foldhash::HashSet;
use jiff::{SignedDuration, tz::TimeZone};

use super::{ReportPart, score::MAJOR_EVENTS_PER_DAY};
use crate::{
    config::PaperSettings,
    datasets::references::{ReferenceEventsByDate, tokenize_for_matching},
    detect::{Baseline, DayCorpus, DayTweet, InMemoryStream},
    model::{BurstUnit, Method, Tweet, compute_day_span},
    text::{Analysis, Analyzer, Models},
};

const BATCH_DURATION: SignedDuration = SignedDuration::from_mins(10);

/// Returns output lines with the number of major events listed and their latency in authors.
pub fn measure_latency(
    references: &ReferenceEventsByDate,
    tweets: &[Tweet],
    time_zone: &TimeZone,
) -> anyhow::Result<Vec<String>> {
    let delays = replay_days(references, tweets, time_zone)?;
    let (major_count, listed_count) = (delays.len(), delays.iter().flatten().count());
    let early_count = delays.iter().flatten().filter(|&&author_count| author_count < 5).count();
    let mut lines =
        vec![format!("major {major_count}  listed {listed_count}  by_fifth_author {early_count}")];
    if let Some(author_count) = delays[major_count / 2] {
        lines.push(format!("the median one was listed in the batch after {author_count} authors"));
    }
    Ok(lines)
}

/// Feeds each day that has references to the default method in ten-minute batches.
///
/// Returns, for each major event, the number of authors whose tweets matched its rule before the
/// batch that put it on the default list, or `None` if it was never listed. The result is in
/// ascending order, with `None` last.
fn replay_days(
    references: &ReferenceEventsByDate,
    tweets: &[Tweet],
    time_zone: &TimeZone,
) -> anyhow::Result<Vec<Option<usize>>> {
    let mut stream = InMemoryStream::new(Models::embedded(), time_zone, tweets);
    let mut analyzer = Analyzer::new(Models::embedded());
    let (mut analysis, mut encoded) = (Analysis::default(), Vec::new());
    let mut delays = Vec::new();
    for (&date, references) in references {
        let span = compute_day_span(date, time_zone)?;
        let history = stream.get_baseline_counts(date, BurstUnit::Term);
        let baseline = Baseline { date, includes_day: true, days: &history };
        let mut day_tweets =
            Vec::from_iter(tweets.iter().filter(|tweet| span.contains(&tweet.created_at)));
        day_tweets.sort_by_key(|tweet| tweet.created_at);
        let get_batch_index = |tweet: &Tweet| {
            tweet.created_at.duration_since(span.start).as_secs() / BATCH_DURATION.as_secs()
        };

        let mut day = DayCorpus::new(Models::embedded(), span.clone(), &[], &[]);
        let major_events = references.iter().take(MAJOR_EVENTS_PER_DAY);
        let mut pending_events =
            Vec::from_iter(major_events.map(|reference| (&reference.rule, HashSet::default())));
        for batch in day_tweets.chunk_by(|a, b| get_batch_index(a) == get_batch_index(b)) {
            for tweet in batch {
                if analyzer.analyze_english(&tweet.text, tweet.language, &mut analysis) {
                    encoded.clear();
                    analysis.encode_into(&mut encoded);
                    day.add_tweet(&DayTweet::new(tweet, "", &encoded, day.len() as u32));
                }
            }
            let events =
                day.detect_events(Method::Tidings, &baseline, &PaperSettings::default()).events;
            let listed_events = events.iter().filter(|event| event.report.newsworthy);
            let listed_events =
                Vec::from_iter(listed_events.map(|event| {
                    tokenize_for_matching(&ReportPart::All.extract_text(&event.report))
                }));
            let batch = Vec::from_iter(
                batch.iter().map(|tweet| (tokenize_for_matching(&tweet.text), tweet)),
            );
            pending_events.retain_mut(|(rule, authors)| {
                let is_listed = listed_events.iter().any(|words| rule.matches_words(words));
                delays.extend(is_listed.then_some(Some(authors.len())));
                let matching_tweets = batch.iter().filter(|(words, _)| rule.matches_words(words));
                authors.extend(
                    matching_tweets
                        .map(|(_, tweet)| tweet.author.get_display_name().unwrap_or(&tweet.text)),
                );
                !is_listed
            });
            if pending_events.is_empty() {
                break;
            }
        }
        delays.extend(pending_events.iter().map(|_| None));
    }
    delays.sort_by_key(|delay| delay.unwrap_or(usize::MAX));
    Ok(delays)
}
