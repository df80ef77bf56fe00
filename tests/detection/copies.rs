//! Tests that shares, copies and retweets never lower an event's score or rank.

use jiff::SignedDuration;
use tidings::model::{OriginalTweet, Report, TweetKind};

use crate::{
    CUP, QUAKE, RESIGNATION, build_three_story_day,
    day_builder::{DayBuilder, assert_headlines, build_author},
};

const COMMENTS: [&str; 8] = [
    "wow",
    "This is huge",
    "so sad to read this",
    "Unbelievable!",
    "must read:",
    "can't believe it 😮",
    "big news today",
    "Thoughts?",
];

/// Returns `headline` with a unique link, and a random comment or attribution.
fn make_share(headline: &str, rng: &mut fastrand::Rng) -> String {
    let link = format!("https://t.co/{:x}", rng.u32(..));
    let comment = COMMENTS[rng.usize(..COMMENTS.len())];
    match rng.u8(..7) {
        0 => headline.to_owned(),
        1 => format!("{headline} {link}"),
        2 => format!("{headline} {link} via @outlet{}", rng.u8(..)),
        3 => format!("{headline} via @DailyCourier {link} #news"),
        4 => format!("{comment} {headline} {link}"),
        5 => format!("{headline} {comment} {link}"),
        _ => format!("{headline} {link} {comment}"),
    }
}

/// Adds `copy_count` shares and retweets of the headline of `event`, each by a new account.
fn add_copies(stream: &mut DayBuilder, event: &Report, copy_count: usize, rng: &mut fastrand::Rng) {
    let source_index: usize = event.headline_tweet_id.as_ref().unwrap().parse().unwrap();
    let source = stream.tweets[source_index].clone();
    for _ in 0..copy_count {
        let mut copy = source.clone();
        copy.key = stream.tweets.len().to_string();
        copy.author = build_author(&format!("sharer{}", copy.key));
        copy.created_at += SignedDuration::from_secs(rng.i64(1..36_000));
        if rng.u8(..4) == 0 {
            copy.kind = TweetKind::Retweet;
            copy.text = format!("RT @{}: {}", source.author.name.as_ref().unwrap(), source.text);
            copy.original = Some(OriginalTweet { key: None, author: source.author.clone() });
        } else {
            copy.text = make_share(event.headline.as_ref().unwrap(), rng);
        }
        stream.tweets.push(copy);
    }
}

#[test]
fn copies_do_not_lower_score_or_change_description() {
    for seed in 0..9 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut stream = build_three_story_day();
        let mut before = stream.list_newsworthy_reports().remove(seed as usize % 3);
        let max_batch_size = if seed == 0 { 2000 } else { 200 };
        for copy_count in [1, 1, rng.usize(2..10), 50, max_batch_size] {
            add_copies(&mut stream, &before, copy_count, &mut rng);
            let mut reports = stream.list_newsworthy_reports();
            assert_headlines(&reports, &["Valparaiso", "Lindqvist", "Dunmore"]);
            reports.retain(|report| report.headline == before.headline);
            let after = reports.pop().unwrap();
            let failure_message =
                format!("seed {seed}, {copy_count} copies: {before:?} became {after:?}");
            assert!(
                after.score >= before.score && after.confidence >= before.confidence,
                "{failure_message}"
            );
            assert!(
                after.rank <= before.rank && after.author_count >= before.author_count,
                "{failure_message}"
            );
            assert_eq!(
                after.tweet_count,
                before.tweet_count + copy_count as u32,
                "{failure_message}"
            );
            assert_eq!((&after.examples, &after.elements), (&before.examples, &before.elements));
            before = after;
        }
    }
}

#[test]
fn shares_of_uncollected_headline_count_as_one_source() {
    let mut rng = fastrand::Rng::with_seed(1);
    let headline = "Powerful earthquake damages buildings across Valparaiso as rescue begins";
    let shares = Vec::from_iter((0..200).map(|_| make_share(headline, &mut rng)));
    assert_headlines(
        &DayBuilder::with_background().with_texts(&shares).list_newsworthy_reports(),
        &[],
    );

    let (before, after) = (
        DayBuilder::with_background().with_texts(QUAKE).list_newsworthy_reports(),
        DayBuilder::with_background()
            .with_texts(QUAKE)
            .with_texts(&shares)
            .list_newsworthy_reports(),
    );
    assert_headlines(&after, &["Valparaiso"]);
    assert!(after[0].score > before[0].score && after[0].tweet_count == 204, "{after:?}");
}

#[test]
fn templated_tweets_neither_create_nor_remove_events() {
    let adjectives = ["huge", "massive", "terrible", "violent", "major", "deadly", "shocking"];
    let nouns = ["homes", "schools", "roads", "shops", "bridges", "churches", "hotels"];
    let variants = Vec::from_iter(adjectives.iter().flat_map(|adjective| {
        nouns.map(|noun| {
            format!(
                "Valparaiso earthquake causes {adjective} damage to {noun}, rescue officials say"
            )
        })
    }));
    assert_headlines(
        &DayBuilder::with_background().with_texts(&variants).list_newsworthy_reports(),
        &[],
    );
    assert_headlines(
        &DayBuilder::with_background()
            .with_texts(QUAKE)
            .with_texts(&variants)
            .list_newsworthy_reports(),
        &["Valparaiso"],
    );
}

#[test]
fn same_phrase_with_different_name_is_not_duplicate() {
    let patterns = [
        "# has tested positive for the virus and is isolating at home",
        "Spokesman confirms positive virus test for #",
        "#: minister cancels all engagements after positive virus test",
    ];
    let make_story = |name| patterns.map(|pattern| pattern.replace('#', name));
    let stream = DayBuilder::with_background()
        .with_texts(make_story("Helga Lindqvist"))
        .with_texts(make_story("Tom Okonjo"));
    assert_headlines(&stream.list_newsworthy_reports(), &["Lindqvist", "Okonjo"]);
}

/// Adds a retweet of each of `texts`, each with its own uncollected author, by each of `accounts`.
fn add_retweets(mut stream: DayBuilder, texts: &[&str], accounts: &[&str]) -> DayBuilder {
    for account in accounts {
        for (index, text) in texts.iter().enumerate() {
            stream = stream.with_edited_texts([format!("RT @outlet{index}: {text}")], |tweet| {
                (tweet.author, tweet.kind) = (build_author(account), TweetKind::Retweet);
                let author = build_author(&format!("outlet{index}"));
                tweet.original =
                    Some(OriginalTweet { key: Some(format!("original{index}")), author });
            });
        }
    }
    stream
}

#[test]
fn retweeted_authors_count_only_up_to_the_number_of_accounts() {
    let get_author_counts = |accounts: &[&str]| {
        let events = add_retweets(DayBuilder::with_background(), &RESIGNATION, accounts)
            .detect_events(&[])
            .events;
        let events = events.iter().filter(|event| event.ordinals.contains(&38));
        Vec::from_iter(events.map(|event| event.report.author_count))
    };
    assert!(get_author_counts(&["a"]).is_empty());
    assert!(get_author_counts(&["a", "b"]).is_empty());
    assert_eq!(get_author_counts(&["a", "b", "c"]), [3]);
    assert_eq!(get_author_counts(&["a", "b", "c", "d", "e", "f"]), [4]);
}

#[test]
fn forged_retweets_of_active_accounts_are_one_source() {
    let forged =
        CUP.iter().enumerate().map(|(index, text)| format!("look RT @user{index}: {text}"));
    let stream = DayBuilder::with_background()
        .with_edited_texts(forged, |tweet| tweet.author = build_author("forger"));
    let events = stream.detect_events(&[]).events;
    assert!(events.iter().all(|event| !event.ordinals.contains(&38)), "{events:?}");
}
