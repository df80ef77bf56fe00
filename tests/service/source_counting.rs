//! Tests how the default method counts shares, retweets and accounts.

use serde_json::{Value, json};

use crate::support::{
    Database, Server, find_event_about, find_events_about, on_both_databases,
    tweets::{QUAKE, build_news_day, build_story, build_tweet, generate_background_tweets},
};

on_both_databases!(
    shares_do_not_lower_event_score_or_rank,
    retweets_by_single_account_count_as_one_source,
    account_ids_with_one_name_are_distinct_authors,
);

const DAY: &str = "2024-05-02";

async fn get_candidates(server: &Server) -> Value {
    server.get(&format!("/events?date={DAY}&all=true&wait=true")).await.expect_ok()
}

async fn shares_do_not_lower_event_score_or_rank(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DAY)).await;
    let before = find_event_about(&server.get_events(DAY).await, "Valparaiso").clone();
    let headline = before["headline"].as_str().unwrap();
    let shares = (0..80).map(|index| {
        let text = format!("{headline} https://t.co/s{index}{}", ["", " via @courier"][index % 2]);
        build_tweet(&format!("{DAY}T11:{:02}:00Z", index % 60), &format!("sharer{index}"), &text)
    });
    server.send_tweets(&Vec::from_iter(shares)).await;

    let events = server.get_events(DAY).await;
    let after = find_event_about(&events, "Valparaiso");
    assert_eq!((&after["id"], &after["headline"]), (&before["id"], &before["headline"]));
    assert_eq!(after["tweet_count"], 88);
    assert!(after["score"].as_f64() > before["score"].as_f64(), "{after}");
    assert!(after["rank"].as_u64() <= before["rank"].as_u64(), "{after}");
}

async fn retweets_by_single_account_count_as_one_source(database: Database) {
    let make_retweets = |get_account: fn(usize) -> String| {
        Vec::from_iter(QUAKE.iter().enumerate().map(|(index, text)| {
            let text = format!("RT @madeup{index}: {text}");
            build_tweet(&format!("{DAY}T09:{index:02}:00Z"), &get_account(index), &text)
        }))
    };
    let server = Server::start(&database).await;
    server
        .send_tweets(
            &[generate_background_tweets(DAY, 40), make_retweets(|_| "forger".to_owned())].concat(),
        )
        .await;
    assert_eq!(find_events_about(&get_candidates(&server).await, "Valparaiso").len(), 0);

    server.send_tweets(&make_retweets(|index| format!("reader{index}"))).await;
    assert_eq!(find_event_about(&server.get_events(DAY).await, "Valparaiso")["author_count"], 8);
}

async fn account_ids_with_one_name_are_distinct_authors(database: Database) {
    let mut tweets = build_story(DAY, 9, &QUAKE[..5]);
    for (id, tweet) in (101..).zip(&mut tweets) {
        tweet["user"] = json!({"screen_name": "John", "id_str": id.to_string()});
    }
    let server = Server::start(&database).await;
    server.send_tweets(&[generate_background_tweets(DAY, 40), tweets].concat()).await;
    assert_eq!(find_event_about(&server.get_events(DAY).await, "Valparaiso")["author_count"], 5);

    server.put("/streams/default?wait=true", json!({"muted_authors": ["101"]})).await.expect_ok();
    assert_eq!(find_event_about(&server.get_events(DAY).await, "Valparaiso")["author_count"], 4);
    server.put("/streams/default?wait=true", json!({"muted_authors": ["john"]})).await.expect_ok();
    assert_eq!(find_events_about(&get_candidates(&server).await, "Valparaiso").len(), 0);
}
