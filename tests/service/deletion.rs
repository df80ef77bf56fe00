//! Tests that deleted text is removed from all storage and responses.

use serde_json::{Value, json};

use crate::support::{
    Database, Server, collect_field, find_event_about, find_events_about, on_both_databases,
    tweets::{
        QUAKE, build_news_day, build_story, build_tweet, generate_background_tweets, to_json_lines,
    },
    wait_until,
};

on_both_databases!(
    deleted_tweet_is_purged_and_skipped_on_reupload,
    deletion_notice_applies_to_a_tweet_uploaded_later,
    author_deletion_includes_all_aliases_and_retweets,
    day_and_stream_can_be_deleted,
    deletion_applies_to_a_window_that_spans_midnight,
    deleted_text_is_removed_from_every_list_without_a_worker,
    deletion_during_a_zone_change_is_complete,
    list_in_progress_is_not_stored_with_deleted_text,
);

const DAY: &str = "2024-05-02";
const SECRET: &str =
    "Quillfeather reported that the Valparaiso earthquake killed 12 people in Chile";

/// Returns the lowercased concatenation of all database columns that contain plain text.
pub async fn read_stored_text(database: &Database) -> String {
    let columns = [
        "text || COALESCE(frames, '') FROM tweet",
        "counts FROM element_run",
        "frames FROM top_frames",
        "bursts FROM list",
        "words || entities FROM event",
        "report || COALESCE(news, '') FROM event_detail",
    ];
    database
        .execute_sql(&columns.map(|column| format!("SELECT {column}")).join(" UNION ALL "))
        .await
        .concat()
        .to_lowercase()
}

fn build_native_retweet(original: &Value) -> Value {
    let retweet_fields = build_tweet("2024-05-03T08:00:00Z", "fan", "");
    let build_status = |tweet: &Value, text: &Value| json!({"id_str": tweet["id"], "created_at": tweet["created_at"], "text": text, "lang": "en", "user": {"screen_name": tweet["user"]}});
    let mut retweet = build_status(&retweet_fields, &json!("RT @leak: …"));
    retweet["retweeted_status"] = build_status(original, &original["text"]);
    retweet
}

async fn deleted_tweet_is_purged_and_skipped_on_reupload(database: Database) {
    let server = Server::start(&database).await;
    let secret_tweet = build_tweet("2024-05-02T08:00:00Z", "leak", SECRET);
    let late_retweet = build_tweet("2024-05-04T08:00:00Z", "late", &format!("RT @leak: {SECRET}"));
    let related_tweets = [
        secret_tweet.clone(),
        build_native_retweet(&secret_tweet),
        build_tweet("2024-05-02T08:30:00Z", "echo", &format!("RT @Leak: {}…", &SECRET[..50])),
        build_tweet("2024-05-02T08:40:00Z", "echo", "RT @leak: The harbour is closed today"),
    ];
    server
        .send_tweets(
            &[
                &build_news_day(DAY),
                &generate_background_tweets("2024-05-01", 30),
                &related_tweets[..],
            ]
            .concat(),
        )
        .await;
    server.get(&format!("/events?date={DAY}&method=fred&wait=true")).await.expect_ok();
    assert!(read_stored_text(&database).await.contains("quillfeather"));

    let path = format!("/tweets/{}", secret_tweet["id"].as_str().unwrap());
    assert_eq!(server.delete(&path).await.expect_ok(), json!({"deleted": 3, "status": "fresh"}));
    let remaining_text = read_stored_text(&database).await;
    assert!(
        !remaining_text.contains("quillfeather")
            && remaining_text.contains("the harbour is closed")
    );
    server.get(&path).await.expect_problem(404, "tweet_not_found");
    assert_eq!(find_event_about(&server.get_events(DAY).await, "Valparaiso")["tweet_count"], 8);
    assert_eq!(
        server.send_tweets(&[&related_tweets[..2], &[late_retweet]].concat()).await["skipped_reasons"]
            ["deleted"]["count"],
        3
    );
}

async fn deletion_notice_applies_to_a_tweet_uploaded_later(database: Database) {
    let server = Server::start(&database).await;
    let [early_tweet, late_tweet] =
        ["08", "09"].map(|hour| build_tweet(&format!("{DAY}T{hour}:00:00Z"), "leak", SECRET));
    let build_notice = |tweet: &Value| json!({"delete": {"status": {"id_str": tweet["id"]}}});
    let report = server
        .send_tweets(&[build_notice(&early_tweet), build_notice(&late_tweet), early_tweet.clone()])
        .await;
    assert_eq!((&report["deleted"], &report["skipped"]), (&json!(2), &json!(1)));
    assert_eq!(server.send_tweets(&[late_tweet]).await["skipped"], 1);
    assert_eq!(read_stored_text(&database).await, "");
}

async fn author_deletion_includes_all_aliases_and_retweets(database: Database) {
    let server = Server::start(&database).await;
    let build_record = |hour: u32, user: Value| json!({"text": SECRET, "created_at": format!("{DAY}T{hour}:00:00Z"), "user": user});
    let author_tweets = [
        build_record(10, json!({"screen_name": "Leak", "id_str": "4242"})),
        build_record(11, json!("4242")),
        build_record(12, json!("leak")),
        build_tweet("2024-05-03T08:00:00Z", "echo", &format!("RT @leak: {SECRET} and more")),
    ];
    server.send_tweets(&[&build_news_day(DAY), &author_tweets[..]].concat()).await;
    assert_eq!(server.delete("/tweets?user=@LEAK").await.expect_ok()["deleted"], 4);
    server.send_tweets(&[build_record(13, json!("Émile"))]).await;
    assert_eq!(server.delete("/tweets?user=émile").await.expect_ok()["deleted"], 1);
    assert!(!read_stored_text(&database).await.contains("quillfeather"));
    assert_eq!(collect_field(&server.get("/days").await.expect_ok()["days"], "tweet_count"), [59]);
}

async fn day_and_stream_can_be_deleted(database: Database) {
    let server = Server::start(&database).await;
    let tweets = [build_news_day(DAY), generate_background_tweets("2024-05-03", 20)].concat();
    server.send_tweets(&tweets).await;
    server.delete("/tweets").await.expect_problem(400, "invalid_parameter");
    server
        .delete(&format!("/tweets?stream=&date={DAY}"))
        .await
        .expect_problem(400, "invalid_parameter");
    assert_eq!(server.delete(&format!("/tweets?date={DAY}")).await.expect_ok()["deleted"], 59);
    assert_eq!(server.get_events(DAY).await["reason_code"], "no_tweets");
    assert!(!read_stored_text(&database).await.contains("valparaiso"));

    assert_eq!(server.send_tweets(&tweets).await["accepted"], 59);
    assert_eq!(find_events_about(&server.get_events(DAY).await, "Valparaiso").len(), 1);
    assert_eq!(server.delete("/streams/default").await.expect_ok()["deleted"], 79);
    assert_eq!(read_stored_text(&database).await, "");
    server.delete("/streams/default").await.expect_problem(404, "stream_not_found");
}

async fn deletion_applies_to_a_window_that_spans_midnight(database: Database) {
    let server = Server::start(&database).await;
    let quake_tweets = build_story(DAY, 23, &QUAKE);
    let morning_tweet = build_tweet("2024-05-03T06:00:00Z", "baker", "The bakery opens");
    server
        .send_tweets(
            &[&quake_tweets[..], &generate_background_tweets(DAY, 40), &[morning_tweet]].concat(),
        )
        .await;
    find_event_about(&server.get("/events?window=12h&wait=true").await.expect_ok(), "Valparaiso");
    for tweet in &quake_tweets {
        server
            .delete(&format!("/tweets?user={}", tweet["user"].as_str().unwrap()))
            .await
            .expect_ok();
    }
    assert!(!database.run_command(&["export"]).to_lowercase().contains("valparaiso"));
}

async fn deleted_text_is_removed_from_every_list_without_a_worker(database: Database) {
    let input_path = database.write_file("tweets.jsonl", to_json_lines(&build_news_day(DAY)));
    database.run_command(&["import", input_path.to_str().unwrap()]);
    let server = Server::start_with_config(&database, "role = 'api'").await;
    let list_path = format!("/events?date={DAY}&all=true");
    let list_before = server.get(&list_path).await.expect_ok();
    let quake_event = find_event_about(&list_before, "Valparaiso");
    let headline_id = quake_event["headline_tweet_id"].as_str().unwrap();
    server.delete(&format!("/tweets/{headline_id}?wait=false")).await.expect_ok();
    let redacted_event =
        server.get(&format!("/events/{}", quake_event["id"].as_str().unwrap())).await.expect_ok();
    assert_eq!(
        (&redacted_event["headline"], &redacted_event["tweet_count"]),
        (&Value::Null, &json!(7))
    );
    assert!(!redacted_event.to_string().contains(headline_id));

    for tweet in build_story(DAY, 9, &QUAKE) {
        server
            .delete(&format!("/tweets/{}?wait=false", tweet["id"].as_str().unwrap()))
            .await
            .expect_ok();
    }
    for route in ["/events?all=true&", "/bursts?", "/frames?limit=1&", "/timeline?"] {
        let response = server.get(&format!("{route}date={DAY}")).await.expect_ok();
        assert!(!response.to_string().to_lowercase().contains("valparaiso"), "{route}");
    }
    let list_after = server.get(&list_path).await.expect_ok();
    assert_eq!(
        find_event_about(&list_after, "Skybridge")["examples"],
        find_event_about(&list_before, "Skybridge")["examples"]
    );
}

async fn deletion_during_a_zone_change_is_complete(database: Database) {
    let server = Server::start(&database).await;
    let mut tweets = ["2024-05-01", DAY, "2024-05-03"]
        .map(|date| generate_background_tweets(date, 400))
        .concat();
    tweets.iter_mut().step_by(2).for_each(|tweet| tweet["user"] = json!("leak"));
    for zone in ["Asia/Tokyo", "America/Chicago"] {
        server.post("/tweets", to_json_lines(&tweets)).await.expect_ok();
        let (_, deletion) = tokio::join!(
            server.put("/streams/default", json!({"timezone": zone})),
            server.delete("/tweets?user=leak&wait=false"),
        );
        assert_eq!(deletion.expect_ok()["deleted"], 600);
        assert_eq!(server.get("/streams/default").await.expect_ok()["tweet_count"], 600);
    }
}

async fn list_in_progress_is_not_stored_with_deleted_text(database: Database) {
    let server = Server::start(&database).await;
    let mut quake_tweets = build_story(DAY, 9, &QUAKE);
    server
        .send_tweets(
            &[
                &quake_tweets[..],
                &generate_background_tweets(DAY, 3000),
                &generate_background_tweets("2024-05-01", 30),
            ]
            .concat(),
        )
        .await;
    let notices =
        quake_tweets.drain(..).map(|tweet| json!({"delete": {"status": {"id_str": tweet["id"]}}}));
    let notices = to_json_lines(&Vec::from_iter(notices));
    let [fred_path, window_path] = [format!("date={DAY}&method=fred"), "window=24h".to_owned()]
        .map(|query| format!("/events?{query}&all=true&wait=true"));
    let send_notices = async {
        // Three round trips give the concurrent list requests time to read the day.
        for _ in 0..3 {
            server.get("/days").await.expect_ok();
        }
        server.post("/tweets", notices).await.expect_ok()
    };
    tokio::join!(server.get(&window_path), server.get(&fred_path), send_notices);
    let lists_query = "SELECT bursts FROM list UNION ALL SELECT report FROM event_detail";
    assert!(
        !database.execute_sql(lists_query).await.concat().to_lowercase().contains("valparaiso")
    );
}

#[tokio::test]
async fn deleted_text_is_removed_from_sqlite_files_while_the_server_runs() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    let is_on_disk = || {
        let files = ["test.db", "test.db-wal"].map(|name| database.directory().join(name));
        let bytes = files.map(|file| std::fs::read(file).unwrap()).concat();
        String::from_utf8_lossy(&bytes).to_lowercase().contains("quillfeather")
    };
    let [deleted_by_notice, deleted_by_request] =
        ["08", "09"].map(|hour| build_tweet(&format!("{DAY}T{hour}:00:00Z"), "leak", SECRET));

    server
        .send_tweets(&[&build_news_day(DAY), std::slice::from_ref(&deleted_by_notice)].concat())
        .await;
    assert!(is_on_disk());
    server.send_tweets(&[json!({"delete": {"status": {"id_str": deleted_by_notice["id"]}}})]).await;
    wait_until("the text is removed from disk", async || (!is_on_disk()).then_some(())).await;

    server.send_tweets(std::slice::from_ref(&deleted_by_request)).await;
    assert!(is_on_disk());
    server
        .delete(&format!("/tweets/{}", deleted_by_request["id"].as_str().unwrap()))
        .await
        .expect_ok();
    assert!(!is_on_disk());
}
