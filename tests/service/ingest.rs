//! Tests `POST /tweets`.

use std::io::Write;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{
    Database, Server, TestResponse, collect_field, on_both_databases,
    tweets::{
        QUAKE, build_news_day, build_story, build_tweet, generate_background_tweets, to_json_lines,
    },
};

on_both_databases!(
    every_record_increments_exactly_one_counter,
    every_body_format_produces_the_same_tweets,
    edited_and_untruncated_text_take_precedence_in_any_order,
    tweets_with_the_same_row_number_are_stored_separately,
    truncated_upload_stores_its_complete_records,
    concurrent_senders_store_each_tweet_once,
    multi_chunk_upload_reports_total_counts,
    future_tweet_becomes_the_latest_when_its_timestamp_is_reached,
);

const DAY: &str = "2024-05-02";

fn extract_counts(report: &Value) -> [u64; 5] {
    ["accepted", "duplicates", "deleted", "skipped", "rejected"]
        .map(|name| report[name].as_u64().unwrap())
}

async fn get_tweet_count(server: &Server) -> Value {
    server.get("/streams/default").await.expect_ok()["tweet_count"].clone()
}

async fn every_record_increments_exactly_one_counter(database: Database) {
    let server = Server::start(&database).await;
    let quake_tweets = build_story(DAY, 9, &QUAKE);
    let records = [
        quake_tweets[0].clone(),
        quake_tweets[0].clone(),
        json!({"text": "The bridge is closed", "created_at": "last spring"}),
        json!({"text": "Le pont est fermé depuis ce matin à cause des travaux", "created_at": DAY}),
        quake_tweets[1].clone(),
        json!({"delete": {"status": {"id_str": quake_tweets[1]["id"]}}}),
    ];
    let report = server.send_tweets(&records).await;
    assert_eq!(extract_counts(&report), [2, 1, 1, 1, 1]);
    assert_eq!(
        (&report["errors"][0]["line"], &report["errors"][0]["code"]),
        (&json!(3), &json!("invalid_time"))
    );
    assert!(report["errors"][0]["detail"].as_str().unwrap().contains("last spring"));
    assert_eq!(report["skipped_reasons"], json!({"not_english": {"count": 1, "lines": [4]}}));
    assert_eq!((&report["dates"], get_tweet_count(&server).await), (&json!([DAY]), json!(1)));

    let error_response = server
        .post("/tweets?stream=other", to_json_lines(&[records[2].clone(), records[2].clone()]))
        .await;
    assert!(error_response.expect_problem(400, "no_valid_records").contains("line 1"));
    assert_eq!(error_response.parse_json()["rejected"], 2);
    server.get("/streams/other").await.expect_problem(404, "stream_not_found");
    assert_eq!(extract_counts(&server.post("/tweets", "").await.expect_ok()), [0; 5]);
}

async fn every_body_format_produces_the_same_tweets(database: Database) {
    let server = Server::start(&database).await;
    let tweets = build_story(DAY, 9, &QUAKE);
    assert_eq!(extract_counts(&server.send_tweets(&tweets).await), [8, 0, 0, 0, 0]);
    let format_cell =
        |tweet: &Value, field: &str| format!("\"{}\"", tweet[field].as_str().unwrap());
    let rows = tweets.iter().map(|tweet| {
        ["id", "created_at", "user", "text"].map(|field| format_cell(tweet, field)).join(";")
            + "\r\n"
    });
    let mut gzip_encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip_encoder.write_all(to_json_lines(&tweets).as_bytes()).unwrap();
    let bodies = [
        json!(tweets).to_string().into_bytes(),
        json!({"tweets": tweets}).to_string().into_bytes(),
        to_json_lines(&tweets).replace('\n', "").into_bytes(),
        format!("Export\r\nID;Created At;User;Text\r\n{}", rows.collect::<String>()).into_bytes(),
        gzip_encoder.finish().unwrap(),
    ];
    for body in bodies {
        assert_eq!(
            extract_counts(&server.post("/tweets", body).await.expect_ok()),
            [0, 8, 0, 0, 0]
        );
    }
    let brotli_request =
        server.build_request(Method::POST, "/tweets").header("content-encoding", "br").body("?");
    assert!(
        TestResponse::from_request(brotli_request)
            .await
            .expect_problem(415, "unsupported_encoding")
            .contains("`br`")
    );

    let windows_1252_body =
        b"text,created_at\nThe caf\xe9 on the corner has closed,2024-05-03".as_slice();
    let charset_request = server
        .build_request(Method::POST, "/tweets")
        .header("content-type", "text/csv; charset=windows-1252");
    TestResponse::from_request(charset_request.body(windows_1252_body)).await.expect_ok();
    assert_eq!(
        database.execute_sql("SELECT text FROM tweet WHERE author IS NULL").await,
        ["The café on the corner has closed"]
    );
}

async fn edited_and_untruncated_text_take_precedence_in_any_order(database: Database) {
    let server = Server::start(&database).await;
    let original = build_tweet("2024-05-02T09:00:00Z", "desk", "The council closes the brigde");
    let edited = build_tweet("2024-05-02T09:01:00Z", "desk", "The council closes the bridge");
    let edit = json!({"data": {
        "id": edited["id"], "text": edited["text"], "created_at": edited["created_at"], "author_id": "7", "lang": "en",
        "edit_history_tweet_ids": [original["id"], edited["id"]],
    }});
    let full_tweet = build_tweet("2024-05-02T10:00:00Z", "desk", &QUAKE[..3].join(". "));
    let mut truncated_tweet = full_tweet.clone();
    truncated_tweet["text"] = json!(format!("{}…", &full_tweet["text"].as_str().unwrap()[..139]));
    for (stream, ordered_versions) in [
        ("forward", [&original, &edit, &edited, &truncated_tweet, &full_tweet]),
        ("backward", [&full_tweet, &truncated_tweet, &edited, &edit, &original]),
    ] {
        for version in ordered_versions {
            server.post(&format!("/tweets?stream={stream}"), version.to_string()).await.expect_ok();
        }
        for (requested, expected) in
            [(&original, &edited), (&edited, &edited), (&truncated_tweet, &full_tweet)]
        {
            let path = format!("/tweets/{}?stream={stream}", requested["id"].as_str().unwrap());
            assert_eq!(server.get(&path).await.expect_ok()["text"], expected["text"]);
        }
        assert_eq!(server.get(&format!("/streams/{stream}")).await.expect_ok()["tweet_count"], 2);
    }
}

async fn tweets_with_the_same_row_number_are_stored_separately(database: Database) {
    let server = Server::start(&database).await;
    let build_numbered_record =
        |id: u32, text: &str| json!({"id": id, "text": text, "created_at": DAY});
    server
        .send_tweets(&[build_numbered_record(1, QUAKE[0]), build_numbered_record(2, QUAKE[1])])
        .await;
    assert_eq!(
        extract_counts(&server.send_tweets(&[build_numbered_record(1, QUAKE[2])]).await),
        [1, 0, 0, 0, 0]
    );
    assert_eq!(server.get("/tweets/2").await.expect_ok()["text"], QUAKE[1]);
    server.delete("/tweets/1").await.expect_problem(409, "ambiguous_id");
    assert_eq!(get_tweet_count(&server).await, 3);
}

async fn truncated_upload_stores_its_complete_records(database: Database) {
    let server = Server::start(&database).await;
    let body = to_json_lines(&build_story(DAY, 9, &QUAKE));
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    let head = format!(
        "POST /tweets HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    socket.write_all([&head, &body[..body.len() - 30]].concat().as_bytes()).await.unwrap();
    socket.shutdown().await.unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    let problem: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    assert_eq!(
        (&problem["code"], &problem["accepted"]),
        (&json!("cut_off"), &json!(7)),
        "{response}"
    );
    assert_eq!(extract_counts(&server.post("/tweets", body).await.expect_ok()), [1, 7, 0, 0, 0]);
}

async fn concurrent_senders_store_each_tweet_once(database: Database) {
    let server = Server::start(&database).await;
    let tweets = build_news_day(DAY);
    let responses = join_all(
        tweets.iter().chain(&tweets).map(|tweet| server.post("/tweets", tweet.to_string())),
    )
    .await;
    let accepted_count: u64 =
        responses.iter().map(|response| extract_counts(&response.expect_ok())[0]).sum();
    assert_eq!((accepted_count, get_tweet_count(&server).await), (59, json!(59)));
}

async fn multi_chunk_upload_reports_total_counts(database: Database) {
    let server = Server::start(&database).await;
    let report = server
        .send_tweets(
            &[
                generate_background_tweets("2024-05-04", 5000),
                generate_background_tweets(DAY, 4000),
                generate_background_tweets("2024-05-04", 10),
            ]
            .concat(),
        )
        .await;
    assert_eq!(
        (extract_counts(&report), &report["status"]),
        ([9000, 10, 0, 0, 0], &json!("fresh"))
    );
    assert_eq!(
        collect_field(&server.get("/days").await.expect_ok()["days"], "tweet_count"),
        [4000, 5000]
    );
}

async fn future_tweet_becomes_the_latest_when_its_timestamp_is_reached(database: Database) {
    let server = Server::start(&database).await;
    // A tweet counts as future-dated until 30 seconds before its timestamp.
    let [soon, tomorrow] = [33, 86_400].map(|seconds| {
        jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + seconds)
            .unwrap()
            .to_string()
    });
    let mut tweets: Vec<_> = QUAKE
        .iter()
        .enumerate()
        .map(|(index, text)| build_tweet(&soon, &format!("desk{index}"), text))
        .collect();
    tweets.push(build_tweet(&tomorrow, "clock", "The bakery opens"));
    server.send_tweets(&tweets).await;
    let read_window = async || {
        let list = server.get("/events?window=1h&all=true&wait=true").await.expect_ok();
        (list["latest_tweet_at"] == soon && list["events"] != json!([])).then_some(list)
    };
    let list = crate::support::wait_until("the window has the tweets", read_window).await;
    assert_eq!(list["events"][0]["tweet_count"], 8);
}
