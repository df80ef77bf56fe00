//! Synthetic tweets: three news stories, and background tweets that report no event.

use jiff::Timestamp;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

pub const QUAKE: [&str; 8] = [
    "A magnitude 6.4 earthquake strikes Valparaiso, killing at least 12 people",
    "Strong earthquake hits Valparaiso in Chile, officials say 12 people died",
    "Rescuers search collapsed buildings after the Valparaiso earthquake",
    "Earthquake in Valparaiso killed 12 people and destroyed dozens of homes",
    "Chile declares an emergency after a deadly earthquake struck Valparaiso",
    "Valparaiso earthquake: death toll rises to 12 as rescuers search the rubble",
    "The earthquake that struck Valparaiso this morning has cut power across central Chile",
    "Officials in Chile confirm 12 dead after the magnitude 6.4 earthquake near Valparaiso",
];

pub const MERGER: [&str; 6] = [
    "Norvale Airlines agrees to buy Skybridge for $2 billion",
    "Norvale Airlines will buy its rival Skybridge in a $2 billion deal",
    "Skybridge shares jump after Norvale Airlines announces takeover",
    "Norvale Airlines buys Skybridge, creating the largest regional airline",
    "Regulators will review the Norvale Airlines takeover of Skybridge",
    "Skybridge board approves the $2 billion takeover by Norvale Airlines",
];

pub const VERDICT: [&str; 5] = [
    "Supreme Court overturns the Harwick mining ban in a 6-3 ruling",
    "The Supreme Court has struck down the mining ban in Harwick",
    "Supreme Court rules that the Harwick mining ban is unconstitutional",
    "Protesters gather in Harwick after the Supreme Court overturned the mining ban",
    "Harwick mining ban overturned by Supreme Court judges, lawyers say",
];

/// Builds a tweet whose id is a Twitter Snowflake id for `time`.
pub fn build_tweet(time: &str, user: &str, text: &str) -> Value {
    const TWITTER_EPOCH_MS: i64 = 1_288_834_974_657;
    let timestamp_ms = time.parse::<Timestamp>().unwrap().as_millisecond();
    let id = (timestamp_ms - TWITTER_EPOCH_MS) << 22
        | (xxh3_64(format!("{user}{text}").as_bytes()) >> 42) as i64
        | 1;
    json!({"id": id.to_string(), "created_at": time, "user": user, "text": text, "lang": "en"})
}

/// Builds one tweet per text, each by a distinct author, five minutes apart starting at `hour`.
pub fn build_story(date: &str, hour: u32, texts: &[&str]) -> Vec<Value> {
    let tweets = texts.iter().enumerate().map(|(index, text)| {
        let user = format!("desk{:x}", xxh3_64(text.as_bytes()) >> 40);
        build_tweet(&format!("{date}T{hour:02}:{:02}:00Z", index * 5), &user, text)
    });
    tweets.collect()
}

pub fn generate_background_tweets(date: &str, tweet_count: usize) -> Vec<Value> {
    let prefixes = [
        "i really need",
        "just had",
        "thinking about",
        "so tired of",
        "can't stop craving",
        "i miss",
        "who else wants",
        "i love",
    ];
    let topics = [
        "coffee",
        "my old sofa",
        "a long nap",
        "toast",
        "homework",
        "this playlist",
        "pizza",
        "my cat",
        "the gym",
        "new socks",
        "ice cream",
        "my garden",
        "a good book",
        "laundry",
        "pancakes",
        "my bike",
        "soup",
        "a haircut",
        "the beach",
        "tea",
    ];
    let suffixes = [
        "lol",
        "right now",
        "again",
        "tbh",
        "so much",
        "haha",
        "at the moment",
        "all the time",
        "honestly",
    ];
    let mut rng = fastrand::Rng::with_seed(xxh3_64(date.as_bytes()));
    let tweets = (0..tweet_count).map(|index| {
        let text = [&prefixes[..], &topics, &suffixes]
            .map(|words| rng.choice(words).copied().unwrap())
            .join(" ");
        let time =
            format!("{date}T{:02}:{:02}:{:02}Z", rng.u32(..24), rng.u32(..60), rng.u32(..60));
        build_tweet(&time, &format!("person{index}"), &text)
    });
    tweets.collect()
}

/// Builds 59 tweets on `date`: the three stories and 40 background tweets.
pub fn build_news_day(date: &str) -> Vec<Value> {
    [
        build_story(date, 9, &QUAKE),
        build_story(date, 13, &MERGER),
        build_story(date, 17, &VERDICT),
        generate_background_tweets(date, 40),
    ]
    .concat()
}

/// Serializes `tweets` as JSON Lines.
pub fn to_json_lines(tweets: &[Value]) -> String {
    tweets.iter().map(|tweet| format!("{tweet}\n")).collect()
}
