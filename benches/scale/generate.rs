//! Generates days of tweets by replaying real ones with substituted words, and injects synthetic events.

use std::{
    io::{Read, Write},
    ops::{ControlFlow, Range},
};

use fastrand::Rng;
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::Serialize;
use tidings::{
    intake::{ReadOptions, read_tweets},
    model::{RecordContent, Tweet, add_days, compute_day_span},
    text::is_stop_word,
};

/// This and the next two constants match vocabulary growth to the paper's Table 3.
const MAX_REPLAYED_TEXTS: usize = 250_000;
const VOCABULARY_SIZE: f64 = 400_000.0;
const SECOND_SUBSTITUTION_PROBABILITY: f32 = 0.1;
const AUTHOR_COUNT: u32 = 20_000_000;
const TWITTER_EPOCH_MS: i64 = 1_288_834_974_657;
/// Author counts of synthetic events. Each day has eight events for each count.
const SYNTHETIC_AUTHOR_COUNTS: [usize; 5] = [10, 20, 30, 50, 200];

const EVENT_TEMPLATES: [[&str; 4]; 4] = [
    [
        "an explosion hit the # refinery in @, killing 4 workers",
        "4 workers died in a blast at the # refinery in @",
        "firefighters in @ are battling a fire after the # refinery explosion",
        "the # refinery in @ exploded this morning",
    ],
    [
        "police arrested the mayor of @ over the # bribery case",
        "the mayor of @ has been charged with taking bribes from #",
        "prosecutors say # paid bribes to the arrested mayor of @",
        "@ mayor arrested in the # bribery investigation",
    ],
    [
        "# will close its factory in @ and cut 900 jobs",
        "900 workers lose their jobs as # shuts the @ factory",
        "# announced the closure of its @ plant",
        "unions in @ condemn # after it cuts 900 jobs",
    ],
    [
        "# beat @ 3-1 to win the cup final",
        "# won the cup after defeating @ in the final",
        "@ lost the cup final 3-1 to #",
        "a late goal sealed the cup for # against @",
    ],
];
const TEXT_PREFIXES: [&str; 6] =
    ["", "Breaking: ", "Wow, ", "Just heard that ", "Reports say ", "So "];
const TEXT_SUFFIXES: [&str; 6] =
    ["", ". Unbelievable", ", according to local media", ". More soon", " today", "!"];

pub fn load_tweets(input: impl Read) -> anyhow::Result<Vec<Tweet>> {
    let mut tweets = Vec::new();
    read_tweets(input, &ReadOptions::default(), &mut |record| {
        if let RecordContent::Item(tweet) = record.content {
            tweets.push(tweet);
        }
        ControlFlow::Continue(())
    })?;
    Ok(tweets)
}

/// A tweet in the minimal upload format.
#[derive(Serialize)]
pub struct UploadTweet<'a> {
    pub id: &'a str,
    pub created_at: Timestamp,
    pub user: &'a str,
    pub text: &'a str,
}

impl UploadTweet<'_> {
    pub fn write_json_line(&self, writer: &mut impl Write) -> anyhow::Result<()> {
        serde_json::to_writer(&mut *writer, self)?;
        Ok(writer.write_all(b"\n")?)
    }
}

/// A synthetic event, identified by two names that occur in no other event or text.
pub struct SyntheticEvent {
    pub names: [String; 2],
    pub author_count: usize,
}

pub fn compute_date(day_index: u32) -> Date {
    add_days(Date::constant(2013, 1, 1), day_index.into())
}

pub fn generate_synthetic_events(day_index: u32) -> Vec<SyntheticEvent> {
    let author_counts =
        SYNTHETIC_AUTHOR_COUNTS.iter().cycle().take(8 * SYNTHETIC_AUTHOR_COUNTS.len()).enumerate();
    let events = author_counts.map(|(index, &author_count)| {
        let word_index = VOCABULARY_SIZE as usize + (day_index as usize * 100 + index) * 2;
        SyntheticEvent {
            names: [word_index, word_index + 1]
                .map(|word_index| capitalize_word(&generate_pseudoword(word_index * 7919))),
            author_count,
        }
    });
    events.collect()
}

fn generate_pseudoword(mut seed: usize) -> String {
    let mut word = String::new();
    while seed > 0 {
        word.extend([b"bdfghklmnprstvz"[seed % 15], b"aeiou"[seed / 15 % 5]].map(char::from));
        seed /= 75;
    }
    word + "n"
}

fn capitalize_word(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

pub struct TweetGenerator {
    /// Each text with the byte ranges of its replaceable words.
    texts: Vec<(String, Vec<Range<usize>>)>,
    /// Real words in descending order of frequency, followed by pseudowords.
    words: Vec<String>,
}

impl TweetGenerator {
    pub fn new<'a>(tweets: impl Iterator<Item = &'a Tweet>) -> Self {
        let mut texts: Vec<_> = tweets.map(|tweet| tweet.text.as_str()).collect();
        Rng::with_seed(1).shuffle(&mut texts);
        let texts = texts.into_iter().map(|text| (text.to_owned(), find_replaceable_words(text)));
        let texts: Vec<_> =
            texts.filter(|(_, words)| !words.is_empty()).take(MAX_REPLAYED_TEXTS).collect();
        let mut counts = std::collections::BTreeMap::<String, usize>::new();
        for (text, words) in &texts {
            words.iter().for_each(|word| {
                *counts.entry(text[word.clone()].to_lowercase()).or_default() += 1
            });
        }
        let mut sorted_counts: Vec<_> = counts.into_iter().collect();
        sorted_counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let mut words: Vec<_> = sorted_counts.into_iter().map(|(word, _)| word).collect();
        words.extend((words.len()..VOCABULARY_SIZE as usize).map(generate_pseudoword));
        Self { texts, words }
    }

    /// Returns a source text with one or two words replaced (Zipf-distributed) and its link randomized.
    pub fn generate_text(&self, rng: &mut Rng) -> String {
        let (text, word_ranges) = &self.texts[rng.usize(..self.texts.len())];
        let mut text = text.clone();
        let mut word_indices = vec![rng.usize(..word_ranges.len())];
        word_indices.extend(
            (rng.f32() < SECOND_SUBSTITUTION_PROBABILITY && word_indices[0] > 0)
                .then(|| rng.usize(..word_indices[0])),
        );
        for range in word_indices.into_iter().map(|index| word_ranges[index].clone()) {
            let word = &self.words[VOCABULARY_SIZE.powf(rng.f64()) as usize - 1];
            let is_name = text[range.clone()].starts_with(char::is_uppercase);
            text.replace_range(range, &if is_name { capitalize_word(word) } else { word.clone() });
        }
        if let Some(link_offset) = text
            .rfind("//t.co/")
            .map(|offset| offset + 7)
            .filter(|&offset| text.get(offset..offset + 6).is_some())
        {
            text.replace_range(
                link_offset..link_offset + 6,
                &String::from_iter((0..6).map(|_| rng.alphanumeric())),
            );
        }
        text
    }

    /// Writes `tweet_count` tweets for `day_index` as JSON Lines, in chronological order.
    pub fn write_day(
        &self,
        day_index: u32,
        tweet_count: usize,
        writer: &mut impl Write,
    ) -> anyhow::Result<()> {
        let mut rng = Rng::with_seed(day_index.into());
        let mut event_tweets = Vec::new();
        for (index, SyntheticEvent { names, author_count }) in
            generate_synthetic_events(day_index).into_iter().enumerate()
        {
            let start_index = rng.usize(..tweet_count * 3 / 4);
            for _ in 0..author_count {
                let parts = [
                    &TEXT_PREFIXES[..],
                    &EVENT_TEMPLATES[index % EVENT_TEMPLATES.len()],
                    &TEXT_SUFFIXES,
                ];
                let text = parts.map(|parts| parts[rng.usize(..parts.len())]).concat();
                let text = capitalize_word(&text.replace('#', &names[0]).replace('@', &names[1]));
                event_tweets.push((start_index + rng.usize(..tweet_count / 8), text));
            }
        }
        event_tweets.sort_by_key(|&(tweet_index, _)| std::cmp::Reverse(tweet_index));
        for tweet_index in 0..tweet_count {
            let text =
                match event_tweets.pop_if(|(scheduled_index, _)| *scheduled_index <= tweet_index) {
                    Some((_, text)) => text,
                    None => self.generate_text(&mut rng),
                };
            write_tweet(
                day_index,
                tweet_index as f64 / tweet_count as f64,
                &text,
                &mut rng,
                writer,
            )?;
        }
        Ok(())
    }

    /// Returns `tweet_count` tweets in the last hour of `day_index`, as JSON Lines.
    pub fn generate_batch(
        &self,
        day_index: u32,
        tweet_count: usize,
        rng: &mut Rng,
    ) -> anyhow::Result<Vec<u8>> {
        let mut body = Vec::new();
        for _ in 0..tweet_count {
            write_tweet(
                day_index,
                1.0 - (1.0 - rng.f64()) / 24.0,
                &self.generate_text(rng),
                rng,
                &mut body,
            )?;
        }
        Ok(body)
    }
}

fn write_tweet(
    day_index: u32,
    day_fraction: f64,
    text: &str,
    rng: &mut Rng,
    writer: &mut impl Write,
) -> anyhow::Result<()> {
    let timestamp_ms =
        compute_day_span(compute_date(day_index), &TimeZone::UTC)?.start.as_millisecond()
            + (day_fraction * 86_400_000.0) as i64;
    let id = ((timestamp_ms - TWITTER_EPOCH_MS) << 22 | rng.i64(0..1 << 22)).to_string();
    let user = format!("u{:x}", rng.u32(..AUTHOR_COUNT));
    UploadTweet {
        id: &id,
        created_at: Timestamp::from_second(timestamp_ms / 1000)?,
        user: &user,
        text,
    }
    .write_json_line(writer)
}

fn find_replaceable_words(text: &str) -> Vec<Range<usize>> {
    let ranges = text.split(' ').scan(0, |start, word| {
        let range = *start..*start + word.len();
        *start = range.end + 1;
        Some(range)
    });
    let is_replaceable = |word: &str| {
        word.len() >= 4
            && word.bytes().all(|byte| byte.is_ascii_alphabetic())
            && !is_stop_word(&word.to_lowercase())
    };
    ranges.filter(|range| is_replaceable(&text[range.clone()])).collect()
}
