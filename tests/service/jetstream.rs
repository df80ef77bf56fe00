//! Tests what the server stores when it subscribes to a mock Jetstream.

use futures_util::SinkExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::Message;

use crate::{
    identity::list_stored_tweets,
    notices::{build_account_event, build_bluesky_post, build_commit, build_repost},
    support::{Database, Server, on_both_databases, wait_until},
};

on_both_databases!(source_applies_removals_and_stores_only_those_that_match);

async fn source_applies_removals_and_stores_only_those_that_match(database: Database) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}/subscribe", listener.local_addr().unwrap());
    let config = format!("[[jetstream]]\nurl = '{url}'\nkeywords = ['ferry']");
    let _server = Server::start_with_config(&database, &config).await;
    let mut socket =
        tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await.unwrap();
    let mut send_events = async |events: &[Value]| {
        for event in events {
            socket.send(Message::text(event.to_string())).await.unwrap();
        }
    };
    let wait_for_tweet_count = async |expected: usize| {
        let has_count =
            async || (list_stored_tweets(&database).await.len() == expected).then_some(());
        wait_until("the expected tweets are stored", has_count).await;
    };

    let (matching_text, unrelated_text) =
        ("The ferry leaves from the east steps", "The bakery opens at six in the morning");
    send_events(
        &["ann", "bo", "cy", "di"]
            .map(|account| build_bluesky_post(account, 0, "create", matching_text)),
    )
    .await;
    send_events(&[build_bluesky_post("ed", 0, "create", unrelated_text)]).await;
    send_events(&[
        build_repost("flo", "ann"),
        build_repost("gus", "di"),
        build_repost("hal", "ed"),
    ])
    .await;
    wait_for_tweet_count(6).await;

    send_events(&[
        build_commit("ed", 10, "delete", "post", Value::Null),
        build_account_event("ed", 11, Some("deleted")),
        build_account_event("stranger", 12, None),
        build_bluesky_post("stranger", 13, "update", unrelated_text),
        build_bluesky_post("ann", 14, "update", unrelated_text),
        build_commit("bo", 15, "delete", "post", Value::Null),
        build_account_event("cy", 16, Some("takendown")),
    ])
    .await;
    wait_for_tweet_count(2).await;
    let expected = [
        format!("did:plc:di: {matching_text}"),
        format!("did:plc:gus: RT @did:plc:di: {matching_text}"),
    ];
    assert_eq!(list_stored_tweets(&database).await, expected);
    let subjects_query =
        "SELECT key FROM tombstone UNION ALL SELECT subject FROM restriction ORDER BY 1";
    let [ann, bo] =
        ["ann", "bo"].map(|account| json!(format!("at://did:plc:{account}/app.bsky.feed.post/3k")));
    assert_eq!(json!(database.execute_sql(subjects_query).await), json!(["@did:plc:cy", ann, bo]));
}
