//! Tests article ingestion, feed polling, and the enrichment of tweets and events with articles.

use std::future::IntoFuture;

use axum::{Router, routing::get};
use serde_json::{Value, json};

use crate::support::{
    Database, Server, collect_field, find_event_about, on_both_databases,
    tweets::{QUAKE, build_news_day, build_story, to_json_lines},
    wait_until,
};

on_both_databases!(
    later_articles_update_earlier_events,
    enrich_links_only_matching_articles,
    polled_feed_is_stored_in_configured_stream
);

const DAY: &str = "2024-05-02";

fn build_articles() -> Vec<Value> {
    vec![
        json!({
            "id": "quake", "title": "Earthquake kills 12 people in Valparaiso", "url": "https://example.org/quake",
            "summary": "A magnitude 6.4 earthquake struck Valparaiso on Thursday, and 12 people died, officials in Chile said.",
            "time": "2024-05-02T11:00:00Z",
        }),
        json!({"id": "harvest", "title": "Farmers expect a record apple harvest"}),
        json!({"id": "chess", "title": "Teenager wins the national chess title", "time": DAY}),
    ]
}

async fn later_articles_update_earlier_events(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DAY)).await;
    let event_before = find_event_about(&server.get_events(DAY).await, "Valparaiso").clone();
    assert_eq!((&event_before["articles"], &event_before["tuple"]), (&json!([]), &Value::Null));

    let duplicate_article =
        json!({"title": "Quake", "url": "http://www.example.org/quake/?utm_source=feed"});
    let report = server
        .post(
            "/news?wait=true",
            to_json_lines(&[build_articles(), vec![duplicate_article]].concat()),
        )
        .await
        .expect_ok();
    assert_eq!((&report["accepted"], &report["duplicates"]), (&json!(3), &json!(1)));
    let list = server.get("/events").await.expect_ok();
    let event_after = find_event_about(&list, "Valparaiso");
    assert_eq!(
        (&event_after["id"], collect_field(&event_after["articles"], "id")),
        (&event_before["id"], vec![json!("quake")])
    );
    assert_eq!(event_after["tuple"]["type"], "Life.Die");
    for model in ["news-events", "news-lexicon", "news-linker", "news-rarities", "news-vectors"] {
        assert!(list["provenance"]["models"][model].is_string(), "{model}");
    }
    assert_eq!(find_event_about(&list, "Skybridge")["articles"], json!([]));

    let tweet = server
        .get(&format!("/tweets/{}", build_story(DAY, 9, &QUAKE)[0]["id"].as_str().unwrap()))
        .await
        .expect_ok();
    assert_eq!((&tweet["linked"], &tweet["articles"][0]["id"]), (&json!(true), &json!("quake")));
}

async fn enrich_links_only_matching_articles(database: Database) {
    database.write_file("news.jsonl", to_json_lines(&build_articles()));
    database.run_command(&["import", "--news", "news.jsonl"]);
    let server = Server::start(&database).await;
    let tweets = json!({"tweets": [
        {"text": QUAKE[0], "created_at": "2024-05-02 12:00"},
        {"text": "i really need a haircut"},
        {"text": "so sad https://example.org/quake?utm_medium=social"},
        {"text": "Police arrested him", "article": {"title": "Police arrest a man in Leeds"}},
    ]});
    let enrich_tweets = async |query: &str| {
        server.post(&format!("/enrich?{query}"), tweets.to_string()).await.expect_ok()["results"]
            .clone()
    };
    let results = enrich_tweets("limit=2").await;
    assert_eq!(collect_field(&results, "linked"), [true, false, true, true]);
    assert_eq!(
        (&results[0]["articles"][0]["id"], &results[1]["news_events"]),
        (&json!("quake"), &json!([]))
    );
    assert_eq!(collect_field(&results[3]["events"], "type"), ["Justice.Arrest-Jail"]);
    assert_eq!(collect_field(&enrich_tweets("min_score=0").await, "linked"), [true; 4]);
    assert_eq!(enrich_tweets("linker=wtmf-g").await[0]["articles"][0]["id"], "quake");
    assert_eq!(
        database.execute_sql("SELECT name FROM stream JOIN latent_model USING (stream_id)").await,
        ["default"]
    );

    let invalid_time_body = json!({"tweets": [{"text": "a"}, {"text": "b", "created_at": "soon"}]});
    assert!(
        server
            .post("/enrich", invalid_time_body.to_string())
            .await
            .expect_problem(400, "invalid_time")
            .contains("tweets[1].created_at")
    );
}

async fn polled_feed_is_stored_in_configured_stream(database: Database) {
    let feed = "<rss version='2.0'><channel><title>Desk</title><item><title>Bridge closes</title></item></channel></rss>";
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = format!(
        "[[feeds]]\nurl = 'http://{}/feed'\nstream = 'desk'",
        listener.local_addr().unwrap()
    );
    tokio::spawn(axum::serve(listener, Router::new().route("/feed", get(feed))).into_future());
    let server = Server::start_with_config(&database, &config).await;
    let has_article = async || {
        (server.get("/streams/desk").await.parse_json()["article_count"] == 1).then_some(())
    };
    wait_until("the feed's article is stored", has_article).await;
    assert_eq!(database.execute_sql("SELECT source FROM source_state").await.len(), 1);
}
