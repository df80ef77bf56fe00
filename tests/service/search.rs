//! Tests the filters, sort orders, time windows and output formats of `/events`.

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Database, Server, TestResponse, collect_field, find_event_about, on_both_databases,
    tweets::{
        MERGER, QUAKE, VERDICT, build_news_day, build_story, build_tweet,
        generate_background_tweets,
    },
};

on_both_databases!(
    date_ranges_support_filtering_sorting_and_pagination,
    time_window_spans_midnight,
    csv_atom_and_timeline_match_json_events
);

async fn start_server_with_two_days(database: &Database) -> Server {
    let server = Server::start(database).await;
    let first_day =
        [build_story("2024-05-01", 9, &QUAKE), generate_background_tweets("2024-05-01", 40)];
    let second_day = [
        build_story("2024-05-02", 9, &MERGER),
        build_story("2024-05-02", 15, &VERDICT),
        generate_background_tweets("2024-05-02", 40),
    ];
    server.send_tweets(&[first_day.concat(), second_day.concat()].concat()).await;
    server
}

async fn date_ranges_support_filtering_sorting_and_pagination(database: Database) {
    let server = start_server_with_two_days(&database).await;
    let get_tweet_counts = async |query: &str| {
        collect_field(
            &server.get(&format!("/events?{query}")).await.expect_ok()["events"],
            "tweet_count",
        )
    };
    let range = "from=2024-05-01&to=2024-05-02";
    assert_eq!(get_tweet_counts(&format!("{range}&sort=tweets")).await, [8, 6, 5]);
    assert_eq!(get_tweet_counts(&format!("{range}&sort=newest")).await, [5, 6, 8]);
    assert_eq!(get_tweet_counts("to=2024-05-01").await, [8]);
    assert_eq!(get_tweet_counts("sort=oldest&q=&category=").await, [6, 5]);
    assert_eq!(get_tweet_counts("q=VALPARAISO+earthq").await, [8]);
    assert_eq!(get_tweet_counts("q=valparaiso+skybridge").await, [0; 0]);
    assert_eq!(get_tweet_counts("q=%25quake_").await, [0; 0]);
    assert_eq!(get_tweet_counts("entity=norvale").await, [6]);
    assert_eq!(get_tweet_counts(&format!("{range}&category=disaster")).await, [8]);
    assert_eq!(get_tweet_counts(&format!("{range}&min_confidence=1")).await, [0; 0]);

    let first_page = server.get(&format!("/events?{range}&sort=tweets&limit=2")).await.expect_ok();
    assert_eq!(
        get_tweet_counts(&format!(
            "{range}&sort=tweets&limit=2&cursor={}",
            first_page["next_cursor"].as_str().unwrap()
        ))
        .await,
        [5]
    );
    assert_eq!(first_page["provenance_by_date"].as_object().unwrap().len(), 2);
}

async fn time_window_spans_midnight(database: Database) {
    let server = Server::start(&database).await;
    let before_midnight_tweets = build_story("2024-05-01", 23, &QUAKE[..4])
        .into_iter()
        .enumerate()
        .map(|(index, mut tweet)| {
            tweet["created_at"] = json!(format!("2024-05-01T23:5{index}:00Z"));
            tweet
        });
    let future_time =
        Timestamp::now().checked_add(SignedDuration::from_hours(20)).unwrap().to_string();
    let future_tweet = build_tweet(&future_time, "clock", "My clock is wrong again");
    server
        .send_tweets(
            &[
                build_news_day("2024-04-29"),
                before_midnight_tweets.collect(),
                build_story("2024-05-02", 0, &QUAKE[4..]),
                vec![future_tweet],
            ]
            .concat(),
        )
        .await;

    let window_list = server.get("/events?window=1h&wait=true").await.expect_ok();
    assert_eq!(
        (&window_list["date"], &window_list["latest_tweet_at"]),
        (&json!("2024-05-02"), &json!("2024-05-02T00:15:00Z"))
    );
    let quake = find_event_about(&window_list, "Valparaiso");
    let tweets =
        server.get(&format!("/events/{}/tweets", quake["id"].as_str().unwrap())).await.expect_ok();
    assert_eq!(collect_field(&tweets["tweets"], "text"), QUAKE);
    server.get("/events?window=25h").await.expect_problem(400, "invalid_parameter");
    server.get("/events?window=1h&date=today").await.expect_problem(400, "conflicting_parameters");
    assert_eq!(server.get("/events?date=yesterday").await.expect_ok()["reason_code"], "no_tweets");
}

async fn csv_atom_and_timeline_match_json_events(database: Database) {
    let server = start_server_with_two_days(&database).await;
    let list = server.get("/events").await;
    let headlines = collect_field(&list.expect_ok()["events"], "headline");
    let build_conditional_request = || {
        server.build_request(Method::GET, "/events").header("if-none-match", &list.headers["etag"])
    };
    assert_eq!(TestResponse::from_request(build_conditional_request()).await.status, 304);

    let csv_text = server.get("/events?format=csv").await.text;
    let rows = csv::Reader::from_reader(csv_text.as_bytes()).into_records();
    assert_eq!(rows.map(|row| json!(row.unwrap()[4])).collect::<Vec<_>>(), headlines);
    let feed =
        feed_rs::parser::parse(server.get("/events?format=atom").await.text.as_bytes()).unwrap();
    assert_eq!(
        feed.entries
            .into_iter()
            .map(|entry| json!(entry.title.unwrap().content))
            .collect::<Vec<_>>(),
        headlines
    );
    let cursor = server.get("/events?limit=1").await.expect_ok()["next_cursor"].clone();
    assert_eq!(
        server.get("/events?format=csv&limit=1").await.headers["link"],
        format!("<?format=csv&limit=1&cursor={}>; rel=\"next\"", cursor.as_str().unwrap())
    );

    let timeline = server.get("/timeline?date=2024-05-01").await.expect_ok();
    let nonempty_rows: Vec<&Value> =
        timeline["rows"].as_array().unwrap().iter().filter(|row| row["tweets"] != 0).collect();
    assert_eq!(
        (nonempty_rows.len(), &nonempty_rows[0]["time"], &nonempty_rows[0]["tweets"]),
        (1, &json!("2024-05-01T09:00:00Z"), &json!(8))
    );

    server.send_tweets(&generate_background_tweets("2024-05-02", 45)).await;
    assert_eq!(TestResponse::from_request(build_conditional_request()).await.status, 200);
}
