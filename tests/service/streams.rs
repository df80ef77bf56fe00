//! Tests stream settings: time zone, muting and retention.

use jiff::{Timestamp, tz::TimeZone};
use serde_json::json;
use tidings::model::{add_days, to_local_date};

use crate::support::{
    Database, Server, collect_field, find_event_about, find_events_about, on_both_databases,
    strip_event_ids,
    tweets::{
        VERDICT, build_news_day, build_story, build_tweet, generate_background_tweets,
        to_json_lines,
    },
};

on_both_databases!(
    zone_change_matches_stream_created_in_that_zone,
    zone_change_deduplicates_tweets_without_id_and_corrects_local_times,
    muting_applies_to_past_days,
    invalid_settings_are_identified_in_errors,
    retention_change_that_drops_tweets_needs_confirmation,
    zone_change_that_drops_tweets_needs_confirmation,
);

const DAY: &str = "2024-05-02";

async fn zone_change_matches_stream_created_in_that_zone(database: Database) {
    let server = Server::start(&database).await;
    let zone_settings = json!({"timezone": "asia/tokyo"});
    assert_eq!(
        server.put("/streams/early", zone_settings.clone()).await.expect_ok()["timezone"],
        "Asia/Tokyo"
    );
    server.post("/tweets?stream=early", to_json_lines(&build_news_day(DAY))).await.expect_ok();
    server.send_tweets(&build_news_day(DAY)).await;
    server.put("/streams/default", zone_settings).await.expect_ok();

    // 17:00 UTC is 02:00 on the next day in Tokyo.
    assert_eq!(
        find_event_about(&server.get_events("2024-05-03").await, "Harwick")["timeline"][2],
        5
    );
    for path in ["/events?date=2024-05-02&wait=true", "/events?date=2024-05-03&wait=true"] {
        let expected = server.get(&format!("{path}&stream=early")).await.expect_ok();
        assert_eq!(
            strip_event_ids(&server.get(path).await.expect_ok()),
            strip_event_ids(&expected)
        );
    }
    assert_eq!(
        server.get("/days").await.expect_ok(),
        server.get("/days?stream=early").await.expect_ok()
    );
    assert_eq!(
        collect_field(&server.get("/streams").await.expect_ok()["streams"], "name"),
        ["default", "early"]
    );
}

async fn zone_change_deduplicates_tweets_without_id_and_corrects_local_times(database: Database) {
    let server = Server::start(&database).await;
    let set_timezone =
        async |zone| server.put("/streams/default", json!({"timezone": zone})).await.expect_ok();
    let build_tweet =
        |time, user: Option<&str>| json!({"text": VERDICT[0], "created_at": time, "user": user});
    let tweets = [Some("ann"), Some("deleted"), None, None]
        .map(|user| build_tweet("2024-05-02 09:00", user));
    set_timezone("Europe/Paris").await;
    assert_eq!(server.send_tweets(&tweets).await["accepted"], 4);
    assert_eq!(
        server.send_tweets(&[build_tweet("2024-05-02T07:00:00Z", Some("ann"))]).await["duplicates"],
        1
    );
    let article = json!({"title": VERDICT[0], "time": "2024-05-02 09:00"}).to_string();
    assert_eq!(server.post("/news", article.clone()).await.expect_ok()["accepted"], 1);
    let get_tweet_key = async |user| {
        database
            .execute_sql(&format!("SELECT key FROM tweet WHERE author = '{user}'"))
            .await
            .concat()
    };
    let path = format!("/tweets/{}", get_tweet_key("ann").await);
    server.delete(&format!("/tweets/{}", get_tweet_key("deleted").await)).await.expect_ok();

    for (zone, time) in [("Asia/Tokyo", "T00:00:00Z"), ("America/New_York", "T13:00:00Z")] {
        set_timezone(zone).await;
        let report = server.send_tweets(&tweets).await;
        assert_eq!([&report["accepted"], &report["duplicates"], &report["skipped"]], [0, 3, 1]);
        assert_eq!(server.get(&path).await.expect_ok()["created_at"], [DAY, time].concat());
        assert_eq!(server.get("/streams/default").await.expect_ok()["tweet_count"], 3);
        assert_eq!(server.post("/news", article.clone()).await.expect_ok()["duplicates"], 1);
    }
}

async fn muting_applies_to_past_days(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DAY)).await;
    let authors = collect_field(&json!(build_story(DAY, 17, &VERDICT)), "user");
    server
        .put(
            "/streams/default",
            json!({"muted_words": ["SKYBRIDGE", "quake"], "muted_authors": authors}),
        )
        .await
        .expect_ok();
    let list = server.get_events(DAY).await;
    assert_eq!(
        ["Valparaiso", "Skybridge", "Harwick"].map(|word| find_events_about(&list, word).len()),
        [1, 0, 0]
    );

    let stream = server.put("/streams/default", json!({"muted_words": []})).await.expect_ok();
    assert_eq!(stream["muted_authors"], json!(authors));
    find_event_about(&server.get_events(DAY).await, "Skybridge");
}

async fn invalid_settings_are_identified_in_errors(database: Database) {
    let server = Server::start(&database).await;
    let put_settings = async |body| server.put("/streams/a", body).await;
    assert!(
        put_settings(json!({"timezone": "Mars/Olympus"}))
            .await
            .expect_problem(400, "invalid_parameter")
            .contains("Mars/Olympus")
    );
    assert!(
        put_settings(json!({"time_zone": "UTC"}))
            .await
            .expect_problem(400, "invalid_body")
            .contains("time_zone")
    );
    assert!(
        put_settings(json!({"retention_days": 0}))
            .await
            .expect_problem(400, "invalid_parameter")
            .contains("retention_days")
    );
    assert!(
        put_settings(json!({"muted_words": [7]}))
            .await
            .expect_problem(400, "invalid_body")
            .contains("muted_words[0]")
    );
    server.put("/streams/no%20spaces", json!({})).await.expect_problem(400, "invalid_parameter");
    assert_eq!(server.get("/streams").await.expect_ok()["streams"], json!([]));
}

fn format_date_before_today(day_count: i64, zone: &str) -> String {
    add_days(to_local_date(Timestamp::now(), &TimeZone::get(zone).unwrap()), -day_count).to_string()
}

async fn retention_change_that_drops_tweets_needs_confirmation(database: Database) {
    // Without a worker, the tweets are still stored when the response counts them.
    let server = Server::start_with_config(&database, "role = 'api'").await;
    for (day_count, tweet_count) in [(20, 7), (10, 5), (2, 3)] {
        let tweets =
            generate_background_tweets(&format_date_before_today(day_count, "UTC"), tweet_count);
        server.post("/tweets", to_json_lines(&tweets)).await.expect_ok();
    }
    let set_retention = async |query: &str, day_count: u32| {
        let settings = json!({"retention_days": day_count, "muted_words": [day_count.to_string()]});
        server.put(&format!("/streams/default{query}"), settings).await
    };
    let initial_stream = set_retention("", 30).await.expect_ok();
    assert_eq!([&initial_stream["tweet_count"], &initial_stream["expired_tweet_count"]], [15, 0]);
    for query in ["", "?confirm=false"] {
        let detail = set_retention(query, 5).await.expect_problem(409, "confirmation_required");
        assert!(detail.contains("drop 12 stored") && detail.contains("confirm=true"), "{detail}");
    }
    assert_eq!(server.get("/streams/default").await.expect_ok(), initial_stream);

    let confirmed_stream = set_retention("?confirm=true", 15).await.expect_ok();
    assert_eq!(
        [&confirmed_stream["tweet_count"], &confirmed_stream["expired_tweet_count"]],
        [8, 7]
    );
    // Tweets that have already expired need no second confirmation.
    set_retention("", 15).await.expect_ok();
    let detail = set_retention("", 5).await.expect_problem(409, "confirmation_required");
    assert!(detail.contains("drop 5 stored"), "{detail}");
}

async fn zone_change_that_drops_tweets_needs_confirmation(database: Database) {
    // It is now 18:xx in `old_zone` and 06:xx in `new_zone`, so the test spans no change of date.
    let utc_hour = TimeZone::UTC.to_datetime(Timestamp::now()).hour();
    let [old_zone, new_zone] = [18, 6].map(|local_hour| {
        let offset_hours = (local_hour - utc_hour + 36) % 24 - 12;
        format!("Etc/GMT{:+}", -offset_hours)
    });
    let server = Server::start_with_config(&database, "role = 'api'").await;
    let initial_settings = json!({"timezone": old_zone, "retention_days": 5});
    server.put("/streams/default", initial_settings).await.expect_ok();
    // The oldest retained day starts 5 days and 18 hours ago in `old_zone`, and 12 hours later in
    // `new_zone`.
    let tweets = [5 * 24 + 12, 24].map(|age_hours| {
        let created_at = Timestamp::now() - jiff::SignedDuration::from_hours(age_hours);
        build_tweet(&created_at.to_string(), &format!("author{age_hours}"), VERDICT[0])
    });
    server.post("/tweets", to_json_lines(&tweets)).await.expect_ok();
    let initial_days = server.get("/days").await.expect_ok();

    let update = json!({"timezone": new_zone});
    let response = server.put("/streams/default", update.clone()).await;
    assert!(response.expect_problem(409, "confirmation_required").contains("drop 1 stored"));
    database.write_file("tweets.jsonl", to_json_lines(&tweets));
    let error = database.run_failing_command(&["import", "tweets.jsonl", "--timezone", &new_zone]);
    assert!(error.contains("drop 1 stored"), "{error}");
    assert_eq!(server.get("/days").await.expect_ok(), initial_days);

    let confirmed = server.put("/streams/default?confirm=true", update).await.expect_ok();
    assert_eq!([&confirmed["tweet_count"], &confirmed["expired_tweet_count"]], [1, 1]);
}
