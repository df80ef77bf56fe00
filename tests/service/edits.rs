//! Tests that an edited tweet is stored once and is addressable by the id of any version.

use serde_json::{Value, json};

use crate::{
    deletion::read_stored_text,
    support::{
        Database, Server, on_both_databases,
        tweets::{build_tweet, to_json_lines},
    },
};

on_both_databases!(
    every_version_id_resolves_to_the_latest_text_in_any_order,
    deleting_any_version_deletes_all_versions_and_their_retweets,
    deletion_notice_applies_to_an_edit_history_uploaded_later,
);

/// Builds three versions of one tweet, without edit history fields.
fn build_versions() -> [Value; 3] {
    [("00", "brigde"), ("01", "bridge"), ("02", "road")].map(|(minute, word)| {
        let text = format!("Quillfeather closes the {word}");
        build_tweet(&format!("2024-05-02T09:{minute}:00Z"), "desk", &text)
    })
}

fn add_edit_history(version: &Value) -> Value {
    let mut version = version.clone();
    version["edit_history_tweet_ids"] =
        json!(build_versions().map(|version| version["id"].clone()));
    version
}

/// Builds a retweet that references `version` only by id.
fn build_retweet(version: &Value) -> Value {
    let text = format!("RT @desk: {}", version["text"].as_str().unwrap());
    let mut retweet = build_tweet("2024-05-03T08:00:00Z", "fan", &text);
    retweet["retweeted_status_id"] = version["id"].clone();
    retweet
}

fn format_tweet_path(version: &Value) -> String {
    format!("/tweets/{}", version["id"].as_str().unwrap())
}

async fn every_version_id_resolves_to_the_latest_text_in_any_order(database: Database) {
    let server = Server::start(&database).await;
    let [first, middle, last] = build_versions();
    for (stream, ordered_versions) in [
        ("latest", vec![add_edit_history(&last)]),
        ("late", vec![first.clone(), middle.clone(), add_edit_history(&last)]),
        ("early", vec![add_edit_history(&first), last.clone(), middle.clone()]),
        ("behind", vec![last.clone(), add_edit_history(&middle)]),
    ] {
        server
            .post(&format!("/tweets?stream={stream}-together"), to_json_lines(&ordered_versions))
            .await
            .expect_ok();
        for version in ordered_versions {
            server.post(&format!("/tweets?stream={stream}"), version.to_string()).await.expect_ok();
        }
        for stream in [stream, &format!("{stream}-together")] {
            for version in build_versions() {
                let stored_tweet = server
                    .get(&format!("{}?stream={stream}", format_tweet_path(&version)))
                    .await
                    .expect_ok();
                assert_eq!(
                    (&stored_tweet["id"], &stored_tweet["text"]),
                    (&first["id"], &last["text"])
                );
            }
            assert_eq!(
                server.get(&format!("/streams/{stream}")).await.expect_ok()["tweet_count"],
                1
            );
        }
    }
}

async fn deleting_any_version_deletes_all_versions_and_their_retweets(database: Database) {
    let server = Server::start(&database).await;
    let versions = build_versions();
    let tweets =
        [&[add_edit_history(&versions[2])], &versions.each_ref().map(build_retweet)[..]].concat();
    let tweet_paths = versions.iter().map(format_tweet_path);
    for deletion_path in tweet_paths.chain(["/tweets?date=2024-05-02".to_owned()]) {
        server.send_tweets(&tweets).await;
        assert_eq!(
            server.delete(&deletion_path).await.expect_ok()["deleted"],
            4,
            "{deletion_path}"
        );
        assert!(!read_stored_text(&database).await.contains("quillfeather"));
        if !deletion_path.contains("date") {
            assert_eq!(server.send_tweets(&[&tweets[..], &versions].concat()).await["skipped"], 7);
        }
        server.delete("/streams/default").await.expect_ok();
    }
}

async fn deletion_notice_applies_to_an_edit_history_uploaded_later(database: Database) {
    let server = Server::start(&database).await;
    let [first, middle, last] = build_versions();
    let mut nested_retweet = build_retweet(&last);
    nested_retweet["retweeted_status"] = add_edit_history(&last);
    for record_with_history in [add_edit_history(&last), nested_retweet] {
        let notice = json!({"delete": {"status": {"id_str": middle["id"]}}});
        assert_eq!(
            server.send_tweets(&[notice, first.clone(), build_retweet(&first)]).await["accepted"],
            2
        );
        assert_eq!(server.send_tweets(&[record_with_history]).await["skipped"], 1);
        assert_eq!(server.get("/streams/default").await.expect_ok()["tweet_count"], 0);
        server.delete("/streams/default").await.expect_ok();
    }
}
