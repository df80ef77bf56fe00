//! Tests `retention_days` and the behaviour of sealed days.

use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};
use tidings::model::{add_days, to_local_date};

use crate::{
    deletion::read_stored_text,
    support::{
        Database, Server, collect_field, find_event_about, find_events_about, on_both_databases,
        tweets::{QUAKE, build_news_day, build_story, build_tweet, generate_background_tweets},
        wait_until,
    },
};

on_both_databases!(
    sealed_day_retains_events_and_remains_in_baseline,
    deletion_and_muting_apply_to_sealed_day,
    sealed_event_is_removed_with_its_last_author,
    expired_day_uploaded_in_batches_is_sealed_only_when_idle,
);

fn format_date_days_ago(day_count: i64) -> String {
    add_days(to_local_date(Timestamp::now(), &TimeZone::UTC), -day_count).to_string()
}

/// Starts a server and seals the day ten days ago. Also returns its event list before sealing.
async fn start_server_with_sealed_day(database: &Database) -> (Server, Value) {
    let server = Server::start(database).await;
    server
        .send_tweets(
            &[
                build_news_day(&format_date_days_ago(10)),
                generate_background_tweets(&format_date_days_ago(2), 30),
            ]
            .concat(),
        )
        .await;
    let list_before = server.get_events(&format_date_days_ago(10)).await;
    server.put("/streams/default?confirm=true", json!({"retention_days": 5})).await.expect_ok();
    let is_sealed =
        async || (database.execute_sql("SELECT key FROM tweet").await.len() == 30).then_some(());
    wait_until("the old day's tweets are dropped", is_sealed).await;
    (server, list_before)
}

async fn sealed_day_retains_events_and_remains_in_baseline(database: Database) {
    let ((server, list_before), sealed_date, recent_date) = (
        start_server_with_sealed_day(&database).await,
        format_date_days_ago(10),
        format_date_days_ago(2),
    );
    let late_report = server
        .send_tweets(&[build_tweet(
            &format!("{sealed_date}T12:00:00Z"),
            "late",
            "The harbour bridge is closed",
        )])
        .await;
    assert_eq!(late_report["skipped_reasons"]["sealed_day"]["count"], 1);
    assert_eq!(database.run_command(&["recompute"]), "default: 1 days computed again\n");

    let list_after = server.get_events(&sealed_date).await;
    assert_eq!(
        (&list_after["status"], &list_after["events"]),
        (&json!("sealed"), &list_before["events"])
    );
    let days = server.get("/days").await.expect_ok();
    assert_eq!(
        (
            collect_field(&days["days"], "tweet_count"),
            collect_field(&days["days"], "dropped_tweet_count")
        ),
        (vec![json!(0), json!(30)], vec![json!(59), json!(0)])
    );
    for method in ["tidings", "fred"] {
        let list = server
            .get(&format!("/events?date={recent_date}&method={method}&wait=true"))
            .await
            .expect_ok();
        assert_eq!(list["provenance"]["baseline_days"][0], sealed_date.as_str());
    }
    assert_eq!(
        server.get(&format!("/events?date={sealed_date}&method=fred")).await.expect_ok()["reason_code"],
        "sealed"
    );
}

async fn deletion_and_muting_apply_to_sealed_day(database: Database) {
    let ((server, list_before), sealed_date) =
        (start_server_with_sealed_day(&database).await, format_date_days_ago(10));
    let (quake, merger) =
        (find_event_about(&list_before, "Valparaiso"), find_event_about(&list_before, "Skybridge"));
    server
        .delete(&format!("/tweets/{}", quake["headline_tweet_id"].as_str().unwrap()))
        .await
        .expect_ok();
    server
        .delete(&format!("/tweets?user={}", merger["examples"][0]["user"].as_str().unwrap()))
        .await
        .expect_ok();
    let remaining_text = read_stored_text(&database).await;
    for text in [&quake["headline"], &merger["examples"][0]["text"]] {
        assert!(!remaining_text.contains(&text.as_str().unwrap().to_lowercase()), "{text}");
    }
    assert_eq!(server.get_events(&sealed_date).await["events"].as_array().unwrap().len(), 3);

    server.put("/streams/default", json!({"muted_words": ["harwick"]})).await.expect_ok();
    assert!(find_events_about(&server.get_events(&sealed_date).await, "Harwick").is_empty());
    server.delete(&format!("/tweets?date={sealed_date}")).await.expect_ok();
    assert!(!read_stored_text(&database).await.contains("harwick"));
}

async fn sealed_event_is_removed_with_its_last_author(database: Database) {
    let ((server, list_before), sealed_date) =
        (start_server_with_sealed_day(&database).await, format_date_days_ago(10));
    let path =
        format!("/events/{}", find_event_about(&list_before, "Valparaiso")["id"].as_str().unwrap());
    let tweets = build_story(&sealed_date, 9, &QUAKE);
    for (index, tweet) in tweets.iter().enumerate() {
        let event = server.get(&path).await.expect_ok();
        assert_eq!(
            [&event["author_count"], &event["tweet_count"], &event["timeline"][9]],
            [8 - index; 3]
        );
        server
            .delete(&format!("/tweets?user={}", tweet["user"].as_str().unwrap()))
            .await
            .expect_ok();
    }
    server.get(&path).await.expect_problem(404, "event_not_found");
    assert!(!database.run_command(&["export"]).to_lowercase().contains("valparaiso"));
    let list_after = server.get_events(&sealed_date).await;
    assert_eq!(collect_field(&list_after["events"], "rank"), [1, 2]);
    for field in ["headline", "entities", "elements", "examples"] {
        assert_eq!(
            find_event_about(&list_after, "Harwick")[field],
            find_event_about(&list_before, "Harwick")[field]
        );
    }
    assert_eq!(server.get("/days").await.expect_ok()["days"][0]["event_count"], 2);
}

async fn expired_day_uploaded_in_batches_is_sealed_only_when_idle(database: Database) {
    let server = Server::start(&database).await;
    server.put("/streams/default", json!({"retention_days": 5})).await.expect_ok();
    let (archive_date, idle_date) = (format_date_days_ago(20), format_date_days_ago(10));
    let archive = build_news_day(&archive_date);
    server
        .send_tweets(&[&archive[..10], &generate_background_tweets(&idle_date, 5)].concat())
        .await;

    // Simulates 24 idle hours for `date`. The worker seals the oldest day first, so once `idle_date`
    // is sealed, it has already skipped `archive_date`.
    let advance_one_day = async |date: &str| {
        let update = "UPDATE day SET kept_until = kept_until - 86400000";
        database.execute_sql(&format!("{update} WHERE date = '{date}'")).await;
        server.put("/streams/default", json!({})).await.expect_ok();
        let is_sealed =
            async || Some(server.get_events(date).await).filter(|list| list["status"] == "sealed");
        wait_until("the day is sealed", is_sealed).await
    };
    advance_one_day(&idle_date).await;
    assert_eq!(server.send_tweets(&archive[10..30]).await["accepted"], 20);
    assert_eq!(server.send_tweets(&archive[30..]).await["accepted"], 29);
    find_event_about(&advance_one_day(&archive_date).await, "Harwick");
}
