//! Builds the parts of an event summary that are common to all detection methods.

use std::{cmp::Reverse, hash::Hash};

use foldhash::HashMap;
use jiff::SignedDuration;

use super::{DayCorpus, sources::count_sources, tweets::CompactTweet};
use crate::{
    model::{Element, Example, Report, StorySignature, TweetKind},
    text::{Analysis, TokenKind},
};

/// The maximum number of events per day.
pub(crate) const MAX_EVENTS: usize = 200;
const MAX_EXAMPLES: usize = 3;
const MAX_HASHTAGS_OR_LINKS: usize = 5;
const MILLIS_PER_HOUR: i64 = 3_600_000;

/// The result of running a detection method on one day.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detection {
    /// The events in descending order of score, so newsworthy events come first.
    pub events: Vec<DetectedEvent>,
    /// The bursty units, in descending order of burst strength.
    pub bursts: Vec<Element>,
    /// `true` if the result is empty because the method requires a baseline and has none.
    pub needs_history: bool,
}

/// An event produced by a detection method.
#[derive(Clone, Debug, PartialEq)]
pub struct DetectedEvent {
    /// The event's summary.
    pub report: Report,
    /// The ordinals of its tweets, oldest tweet first.
    pub ordinals: Vec<u32>,
    /// The weighted terms that link the event to a story.
    pub signature: StorySignature,
}

/// A tweet with its text and decoded analysis.
pub(crate) struct DecodedTweet<'a> {
    pub post: &'a CompactTweet,
    pub text: &'a str,
    pub analysis: Analysis,
}

impl<'a> DecodedTweet<'a> {
    /// Decodes the tweet at `post_index` in the posts of `day`.
    pub fn new(day: &'a DayCorpus, post_index: u32) -> Self {
        let post = &day.tweets.posts()[post_index as usize];
        let mut analysis = Analysis::default();
        day.tweets.decode_analysis(post.text_id, &mut analysis);
        Self { post, text: day.tweets.get_text(post.text_id), analysis }
    }

    fn filter_tokens(&self, kind: TokenKind) -> impl Iterator<Item = &'a str> {
        let tokens = self.analysis.tokens.iter().filter(move |token| token.kind == kind);
        tokens.map(|token| token.text(self.text))
    }
}

/// Builds an event with only its counts, times, links, hashtags and examples set.
///
/// `member_indices` are the post indices of its tweets in `day`, in ascending order. `sample` is
/// a subset of those tweets, most representative first.
pub(crate) fn build_event_summary(
    day: &DayCorpus,
    member_indices: &[u32],
    sample: &[DecodedTweet],
) -> DetectedEvent {
    let posts =
        || member_indices.iter().map(|&post_index| &day.tweets.posts()[post_index as usize]);
    let (start_ms, end_ms) = (day.span.start.as_millisecond(), day.span.end.as_millisecond());
    let hour = |millis: i64| ((millis - start_ms).max(0) / MILLIS_PER_HOUR) as usize;
    let mut timeline = vec![0; hour(end_ms - 1) + 1];
    posts().for_each(|post| timeline[hour(post.created_at_ms)] += 1);
    let peak_hour = (0..timeline.len()).min_by_key(|&hour| Reverse(timeline[hour])).unwrap_or(0);

    let mut links =
        rank_by_frequency(posts().flat_map(|post| day.tweets.iter_links(post)), |&link| link);
    if links.is_empty() {
        links = rank_by_frequency(sample.iter().flat_map(extract_text_links), |&link| link);
    }
    let hashtags = sample.iter().flat_map(|tweet| tweet.filter_tokens(TokenKind::Hashtag));
    let hashtags = hashtags.map(|tag| tag.trim_start_matches(['#', '＃']));
    let hashtags = rank_by_frequency(hashtags, |tag| tag.to_lowercase());
    let top = |ranked: Vec<(&str, u32)>| {
        ranked.iter().take(MAX_HASHTAGS_OR_LINKS).map(|top| top.0.to_owned()).collect()
    };

    let report = Report {
        hashtags: top(hashtags),
        links: top(links),
        tweet_count: member_indices.len() as u32,
        author_count: count_sources(posts()) as u32,
        first_seen: posts().next().map_or(day.span.start, CompactTweet::created_at),
        peak_time: day.span.start + SignedDuration::from_hours(peak_hour as i64),
        last_seen: posts().next_back().map_or(day.span.start, CompactTweet::created_at),
        timeline,
        examples: select_examples(day, sample),
        ..Report::default()
    };
    let ordinals = posts().map(|post| post.ordinal).collect();
    DetectedEvent { report, ordinals, signature: StorySignature::default() }
}

/// Returns at most `max_count` evenly spaced elements of `items`.
pub(crate) fn sample_evenly<T>(items: &[T], max_count: usize) -> impl Iterator<Item = &T> + Clone {
    let sample_count = items.len().min(max_count);
    (0..sample_count).map(move |step| &items[step * items.len() / sample_count])
}

/// Returns the first item with each distinct `key` and that key's frequency, sorted by descending
/// frequency and then by first occurrence.
pub(crate) fn rank_by_frequency<T, Key: Hash + Eq>(
    items: impl Iterator<Item = T>,
    key: impl Fn(&T) -> Key,
) -> Vec<(T, u32)> {
    let mut index_by_key = HashMap::default();
    let mut frequencies: Vec<(T, u32)> = Vec::new();
    for item in items {
        let index = *index_by_key.entry(key(&item)).or_insert(frequencies.len());
        match frequencies.get_mut(index) {
            Some((_, count)) => *count += 1,
            None => frequencies.push((item, 1)),
        }
    }
    frequencies.sort_by_key(|&(_, count)| Reverse(count));
    frequencies
}

/// Returns the untruncated links in the text of `tweet`. A link after an ellipsis is skipped,
/// because it points only to the tweet's full text.
fn extract_text_links<'a>(tweet: &DecodedTweet<'a>) -> impl Iterator<Item = &'a str> {
    let text = tweet.text;
    let links = tweet.analysis.tokens.iter().filter(|token| token.kind == TokenKind::Link);
    links
        .filter(|link| !text[..link.start as usize].trim_end().ends_with('…'))
        .filter(|link| !text[link.end as usize..].starts_with('…'))
        .map(|link| link.text(text))
        .filter(|link| link.starts_with("http") && !link.ends_with('…'))
}

/// Selects the first `MAX_EXAMPLES` tweets of `sample` with distinct authors and words, preferring
/// non-retweets.
fn select_examples(day: &DayCorpus, sample: &[DecodedTweet]) -> Vec<Example> {
    let is_retweet = |tweet: &&DecodedTweet| tweet.post.kind == TweetKind::Retweet;
    let originals_first = sample
        .iter()
        .filter(|candidate| !is_retweet(candidate))
        .chain(sample.iter().filter(is_retweet));
    let mut selected: Vec<&DecodedTweet> = Vec::new();
    for tweet in originals_first {
        let is_duplicate = |other: &&DecodedTweet| {
            other.post.author == tweet.post.author
                || other.filter_tokens(TokenKind::Word).eq(tweet.filter_tokens(TokenKind::Word))
        };
        if selected.len() < MAX_EXAMPLES && !selected.iter().any(is_duplicate) {
            selected.push(tweet);
        }
    }
    let to_example = |tweet: &DecodedTweet| Example {
        id: day.tweets.get_key(tweet.post).to_owned(),
        user: day.tweets.get_user(tweet.post).map(str::to_owned),
        created_at: tweet.post.created_at(),
        text: tweet.text.to_owned(),
    };
    selected.into_iter().map(to_example).collect()
}
