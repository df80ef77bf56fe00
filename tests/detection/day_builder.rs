//! Test helpers that build a day of tweets and run detection on it.

use std::sync::Arc;

use jiff::{
    SignedDuration,
    civil::{Date, date},
    tz::TimeZone,
};
use tidings::{
    config::PaperSettings,
    detect::{Baseline, DayCorpus, DayTweet, DayUnitCounts, Detection},
    model::{Author, BurstUnit, Method, Report, Tweet, compute_day_span},
    text::{Analysis, Analyzer, Models},
};

pub const TODAY: Date = date(2024, 5, 14);

/// Generates `tweet_count` non-news texts from a small set of repeated prefixes and topics.
pub fn generate_background_tweets(tweet_count: usize, seed: u64) -> Vec<String> {
    let prefixes = [
        "who else wants",
        "I could really use",
        "thinking about",
        "my sister is so into",
        "time for",
        "never understood",
        "does anyone still like",
        "more",
    ];
    let topics = [
        "soup",
        "pizza",
        "a nap",
        "coffee",
        "crosswords",
        "pancakes",
        "a long walk",
        "knitting",
        "my inbox",
        "laundry",
        "sudoku",
        "camping",
    ];
    let suffixes =
        ["", " right now", " haha", " at the moment", " honestly", " again", "?", " lol"];
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut pick_phrase = move |phrases: &[&'static str]| phrases[rng.usize(..phrases.len())];
    (0..tweet_count)
        .map(|_| {
            format!("{} {}{}", pick_phrase(&prefixes), pick_phrase(&topics), pick_phrase(&suffixes))
        })
        .collect()
}

/// A builder for one day's tweets.
#[derive(Clone)]
pub struct DayBuilder {
    pub date: Date,
    pub tweets: Vec<Tweet>,
}

impl DayBuilder {
    pub fn new(date: Date) -> Self {
        Self { date, tweets: Vec::new() }
    }

    /// Returns a builder for `TODAY` with 38 non-news tweets.
    pub fn with_background() -> Self {
        Self::new(TODAY).with_texts(generate_background_tweets(38, 0))
    }

    /// Adds one tweet for each of `texts`, each with a distinct author.
    pub fn with_texts(self, texts: impl IntoIterator<Item = impl ToString>) -> Self {
        self.with_edited_texts(texts, |_| {})
    }

    pub fn with_edited_texts(
        mut self,
        texts: impl IntoIterator<Item = impl ToString>,
        edit_tweet: impl Fn(&mut Tweet),
    ) -> Self {
        let start = compute_day_span(self.date, &TimeZone::UTC).unwrap().start;
        for text in texts {
            let index = self.tweets.len();
            let mut tweet = Tweet {
                key: index.to_string(),
                created_at: start + SignedDuration::from_mins(index as i64 * 7 % 1440),
                author: build_author(&format!("user{index}")),
                text: text.to_string(),
                ..Tweet::default()
            };
            edit_tweet(&mut tweet);
            self.tweets.push(tweet);
        }
        self
    }

    pub fn add_tweets(day: &mut DayCorpus, tweets: &[Tweet]) {
        let (mut analyzer, mut analysis) = (Analyzer::new(Models::embedded()), Analysis::default());
        for tweet in tweets {
            let mut encoded = Vec::new();
            analyzer.analyze_text(&tweet.text, &mut analysis);
            analysis.encode_into(&mut encoded);
            day.add_tweet(&DayTweet::new(tweet, "", &encoded, tweet.key.parse().unwrap()));
        }
    }

    pub fn build_empty_day(&self, muted_words: &[&str], muted_authors: &[&str]) -> DayCorpus {
        let to_strings = |texts: &[&str]| Vec::from_iter(texts.iter().map(|&text| text.to_owned()));
        let span = compute_day_span(self.date, &TimeZone::UTC).unwrap();
        DayCorpus::new(
            Models::embedded(),
            span,
            &to_strings(muted_words),
            &to_strings(muted_authors),
        )
    }

    pub fn build_day(&self, muted_words: &[&str], muted_authors: &[&str]) -> DayCorpus {
        let mut day = self.build_empty_day(muted_words, muted_authors);
        Self::add_tweets(&mut day, &self.tweets);
        day
    }

    pub fn count_terms(&self) -> (Date, Arc<DayUnitCounts>) {
        (self.date, Arc::new(self.build_day(&[], &[]).count_units(BurstUnit::Term)))
    }

    pub fn detect_events(&self, history: &[(Date, Arc<DayUnitCounts>)]) -> Detection {
        detect_events(&mut self.build_day(&[], &[]), self.date, history)
    }

    pub fn list_newsworthy_reports(&self) -> Vec<Report> {
        filter_newsworthy_reports(self.detect_events(&[]))
    }
}

pub fn build_author(name: &str) -> Author {
    Author { name: Some(name.to_owned()), id: None }
}

pub fn detect_events(
    day: &mut DayCorpus,
    date: Date,
    history: &[(Date, Arc<DayUnitCounts>)],
) -> Detection {
    day.detect_events(
        Method::Tidings,
        &Baseline { date, includes_day: true, days: history },
        &PaperSettings::default(),
    )
}

pub fn filter_newsworthy_reports(detection: Detection) -> Vec<Report> {
    detection
        .events
        .into_iter()
        .map(|event| event.report)
        .filter(|report| report.newsworthy)
        .collect()
}

pub fn collect_headlines(reports: &[Report]) -> Vec<&str> {
    reports.iter().map(|report| report.headline.as_deref().unwrap()).collect()
}

/// Asserts that `reports` has exactly one headline for each of `expected_keywords`.
#[track_caller]
pub fn assert_headlines(reports: &[Report], expected_keywords: &[&str]) {
    let headlines = collect_headlines(reports);
    let is_listed = |keyword: &&str| headlines.iter().any(|headline| headline.contains(keyword));
    assert!(
        headlines.len() == expected_keywords.len() && expected_keywords.iter().all(is_listed),
        "expected one headline for each of {expected_keywords:?}, got {headlines:?}"
    );
}
