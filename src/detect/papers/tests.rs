//! Worked examples of complete stages, and comparisons with a naive implementation of the paper.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, date},
    tz::TimeZone,
};

use super::*;
use crate::{
    detect::{InMemoryStream, ragged::RaggedArray},
    model::{Frame, LanguageLabel, Tweet},
    text::{Analysis, Analyzer, Models},
};

const TODAY: Date = date(2024, 5, 2);

/// Builds tweets from `rows` of `(hours since the start of TODAY, text)`.
fn make_tweets(rows: impl IntoIterator<Item = (i64, String)>) -> Vec<Tweet> {
    let start: Timestamp = "2024-05-02T00:00:00Z".parse().unwrap();
    let make_tweet = |(key, (hour, text)): (usize, _)| Tweet {
        key: format!("{key:04}"),
        created_at: start + SignedDuration::from_hours(hour),
        text,
        language: LanguageLabel::Detected { english: true },
        ..Tweet::default()
    };
    rows.into_iter().enumerate().map(make_tweet).collect()
}

fn make_stream(tweets: &[Tweet]) -> InMemoryStream {
    InMemoryStream::new(Models::embedded(), &TimeZone::UTC, tweets)
}

impl InMemoryStream {
    /// Detects the events of `date`, with its trailing window as the baseline.
    fn detect_events(&mut self, date: Date, method: Method, settings: &PaperSettings) -> Detection {
        let days = self.get_baseline_counts(date, method.get_burst_unit());
        let baseline = Baseline { date, includes_day: true, days: &days };
        self.get_day_mut(date).unwrap().detect_events(method, &baseline, settings)
    }
}

#[test]
fn equations_5_and_6_weight_windows_by_unit_frequency() {
    let rows =
        [(1, "red fox"), (2, "red hen"), (13, "fox"), (14, "fox hen"), (15, "owl"), (16, "owl")];
    let mut stream = make_stream(&make_tweets(rows.map(|(hour, text)| (hour, text.to_owned()))));
    let day = stream.get_day_mut(TODAY).unwrap();
    day.prepare_for_unit(BurstUnit::Element);
    let postings = RaggedArray::from_iter([vec![0, 2], vec![1, 3, 4]]);
    let edges = windows::compute_similarities(&FilteredCorpus::from_all_tweets(day), &postings, 2);

    // "fox" is in three of six tweets, and every other word in two.
    let (fox_idf, other_idf) = (2f32.ln(), 3f32.ln());
    let morning = other_idf * other_idf / (other_idf.hypot(fox_idf) * other_idf.hypot(other_idf));
    let evening = fox_idf / (fox_idf * fox_idf + 2.0 * other_idf * other_idf).sqrt();
    let expected = (1.0 / 2.0) * (1.0 / 3.0) * morning + (1.0 / 2.0) * (2.0 / 3.0) * evening;
    assert_eq!(edges.len(), 1);
    assert!((edges[0].weight - expected).abs() < 1e-6, "expected weight {expected}, got {edges:?}");
}

#[test]
fn empty_baseline_sets_needs_history() {
    let mut stream = make_stream(&make_tweets([(1, "The senate approved the budget".to_owned())]));
    let detection = stream.detect_events(TODAY, Method::Fred, &PaperSettings::default());
    assert!(detection.needs_history && detection.events.is_empty());
}

fn generate_random_tweets(seed: u64) -> Vec<Tweet> {
    let subjects = ["The senate", "Arsenal", "The mayor", "We", "Canada", "A judge", "The union"];
    let verbs = ["approved", "rejected", "signed", "bought", "blocked"];
    let objects = ["the budget", "a striker", "the treaty", "it", "the merger", "a bridge"];
    let mut rng = fastrand::Rng::with_seed(seed);
    make_tweets((0..90).map(|_| {
        let words = [&subjects[..], &verbs, &objects].map(|words| words[rng.usize(..words.len())]);
        (rng.i64(-48..24), words.join(" "))
    }))
}

/// A tweet as represented in the naive reference implementation.
struct NaiveTweet {
    hour: i64,
    words: Vec<String>,
    frames: BTreeSet<Frame>,
}

impl NaiveTweet {
    fn new(tweet: &Tweet) -> Self {
        let (models, mut analysis) = (Models::embedded(), Analysis::default());
        Analyzer::new(models.clone()).analyze_text(&tweet.text, &mut analysis);
        let start = TODAY.to_zoned_datetime(TimeZone::UTC).unwrap().timestamp();
        let frames =
            analysis.frames.iter().map(|span| models.build_frame(&tweet.text, &analysis, span));
        Self {
            hour: tweet.created_at.duration_since(start).as_hours(),
            words: tweet.text.split(' ').map(str::to_lowercase).collect(),
            frames: frames.collect(),
        }
    }

    fn contains_element(&self, element: &str) -> bool {
        self.frames.iter().any(|frame| iter_elements(frame).any(|slot| slot == element))
    }
}

fn iter_elements(frame: &Frame) -> impl Iterator<Item = &String> {
    frame.subject.iter().chain([&frame.verb]).chain(&frame.object).filter(|slot| is_element(slot))
}

fn compute_reference_z(element: &str, today: &[&NaiveTweet], period: &[NaiveTweet]) -> f64 {
    let p = period.iter().filter(|tweet| tweet.contains_element(element)).count() as f64
        / period.len() as f64;
    let (f, n) = (
        today.iter().filter(|tweet| tweet.contains_element(element)).count() as f64,
        today.len() as f64,
    );
    (f - n * p) / (n * p * (1.0 - p)).sqrt()
}

fn compute_reference_similarity(
    first: &str,
    second: &str,
    today: &[&NaiveTweet],
    window_count: i64,
) -> f64 {
    let weight_and_vector = |element: &str, window: i64| {
        let matching_tweets =
            Vec::from_iter(today.iter().filter(|tweet| tweet.contains_element(element)));
        let window_tweets = Vec::from_iter(
            matching_tweets.iter().filter(|tweet| tweet.hour * window_count / 24 == window),
        );
        let mut vector = BTreeMap::<&String, f64>::new();
        for word in window_tweets.iter().flat_map(|tweet| &tweet.words) {
            let df = today.iter().filter(|tweet| tweet.words.contains(word)).count();
            *vector.entry(word).or_default() += (today.len() as f64 / df as f64).ln();
        }
        (window_tweets.len() as f64 / matching_tweets.len() as f64, vector)
    };
    let dot = |a: &BTreeMap<&String, f64>, b: &BTreeMap<&String, f64>| -> f64 {
        a.iter().map(|(word, weight)| weight * b.get(word).unwrap_or(&0.0)).sum()
    };
    let window_similarity = |window| {
        let ((w1, t1), (w2, t2)) =
            (weight_and_vector(first, window), weight_and_vector(second, window));
        if w1 * w2 == 0.0 {
            0.0
        } else {
            w1 * w2 * dot(&t1, &t2) / (dot(&t1, &t1) * dot(&t2, &t2)).sqrt()
        }
    };
    (0..window_count).map(window_similarity).sum()
}

#[test]
fn fred_matches_naive_reference() {
    let settings = PaperSettings { k: 2, k_prime: 99, sub_windows: 3, ..PaperSettings::default() };
    let mut event_count = 0;
    for seed in 0..8 {
        let tweets = generate_random_tweets(seed);
        let detection = make_stream(&tweets).detect_events(TODAY, Method::Fred, &settings);
        let period = Vec::from_iter(tweets.iter().map(NaiveTweet::new));
        let today = Vec::from_iter(period.iter().filter(|tweet| tweet.hour >= 0));

        let elements = today.iter().flat_map(|tweet| &tweet.frames).flat_map(iter_elements);
        let bursty = BTreeSet::from_iter(
            elements.filter(|unit_text| compute_reference_z(unit_text, &today, &period) > 0.0),
        );
        assert_eq!(BTreeSet::from_iter(detection.bursts.iter().map(|burst| &burst.text)), bursty);
        assert!(detection.bursts.is_sorted_by(|a, b| a.z >= b.z));
        for burst in &detection.bursts {
            assert!((burst.z - compute_reference_z(&burst.text, &today, &period)).abs() < 1e-9);
        }

        let similarity = |a: &str, b: &str| compute_reference_similarity(a, b, &today, 3);
        for report in detection.events.iter().map(|event| &event.report) {
            let texts = Vec::from_iter(report.elements.iter().map(|element| element.text.as_str()));
            let pairs = texts.iter().flat_map(|&a| texts.iter().map(move |&b| (a, b)));
            let sum: f64 = pairs.filter(|(a, b)| a != b).map(|(a, b)| similarity(a, b)).sum();
            assert!((report.score_parts["cohesion"] - sum / texts.len() as f64).abs() < 1e-5);

            let count =
                |frame: &Frame| today.iter().filter(|tweet| tweet.frames.contains(frame)).count();
            let expected_frames = BTreeSet::from_iter(texts.iter().filter_map(|&text| {
                let frames = today.iter().flat_map(|tweet| &tweet.frames);
                let frames = frames.filter(|frame| iter_elements(frame).any(|slot| slot == text));
                frames.min_by_key(|&frame| (std::cmp::Reverse(count(frame)), frame))
            }));
            assert_eq!(
                BTreeSet::from_iter(report.frames.iter().map(|event_frame| &event_frame.frame)),
                expected_frames
            );
            assert!(
                report
                    .frames
                    .iter()
                    .all(|event_frame| event_frame.count as usize == count(&event_frame.frame))
            );
            event_count += 1;
        }
    }
    assert!(event_count >= 8, "only {event_count} events were compared");
}

#[test]
fn fred_filt_equals_fred_on_filtered_tweets() {
    let news = ["The senate approved the budget", "The senate passed the budget", "We love it"];
    let noise = "Zorblat bought qwixel frums";
    let baseline_texts = ["The mayor opened a bridge", "We love it", "We love the mayor"];
    let build_stream = |noise: &[&str]| {
        let rows = [(-9, &baseline_texts[..]), (9, &news), (-9, noise), (9, noise)];
        let rows =
            rows.into_iter().flat_map(|(hour, texts)| texts.iter().map(move |text| (hour, text)));
        make_stream(&make_tweets(rows.map(|(hour, text)| (hour, text.to_string()))))
    };
    let settings = PaperSettings::default();
    let filtered = build_stream(&[noise]).detect_events(TODAY, Method::FredFilt, &settings);
    assert!(!filtered.events.is_empty());
    assert_eq!(filtered, build_stream(&[]).detect_events(TODAY, Method::Fred, &settings));
    assert_ne!(filtered, build_stream(&[noise]).detect_events(TODAY, Method::Fred, &settings));
}

#[test]
fn twevent_counts_each_user_once() {
    let rows = ["comet", "comet", "comet", "comet", "eclipse", "eclipse"].map(|text| (9, text));
    let rows = rows.into_iter().chain([(-9, "tea"); 60]);
    let mut tweets = make_tweets(rows.map(|(hour, text)| (hour, text.to_owned())));
    for (tweet, name) in tweets.iter_mut().zip(["a", "a", "a", "a", "a", "b"]) {
        tweet.author.name = Some(name.to_owned());
    }
    let get_top_burst = |method| {
        make_stream(&tweets)
            .detect_events(TODAY, method, &PaperSettings::default())
            .bursts
            .remove(0)
            .text
    };
    assert_eq!([Method::TweventZ, Method::Twevent].map(get_top_burst), ["comet", "eclipse"]);
}
