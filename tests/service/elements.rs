//! Tests that `GET /elements` returns the count of exactly the requested text.

use serde_json::{Value, json};

use crate::support::{
    Database, Server, collect_field, on_both_databases,
    tweets::{build_news_day, build_tweet, generate_background_tweets},
};

on_both_databases!(
    phrase_count_is_the_number_of_accounts_that_posted_the_phrase,
    unknown_count_is_null_with_a_reason,
    term_count_equals_the_count_of_each_burst,
);

const FIRST_DATE: &str = "2024-05-01";
const SECOND_DATE: &str = "2024-05-02";

fn build_tweets(date: &str, posts: &[(&str, &str)]) -> Vec<Value> {
    posts.iter().map(|(user, text)| build_tweet(&format!("{date}T10:00:00Z"), user, text)).collect()
}

async fn get_series(server: &Server, text: &str, parameters: &str) -> Value {
    let text: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
    server.get(&format!("/elements?text={text}{parameters}")).await.expect_ok()
}

async fn get_counts(server: &Server, text: &str, parameters: &str) -> Vec<Value> {
    collect_field(&get_series(server, text, parameters).await["series"], "count")
}

async fn phrase_count_is_the_number_of_accounts_that_posted_the_phrase(database: Database) {
    let server = Server::start(&database).await;
    let posts = [
        ("ann", "Bank of Norvale raises its forecast"),
        ("ANN", "More on the BANK OF\nNORVALE forecast"),
        ("bo", "RT @ann: Bank of Norvale raises its forecast"),
        ("cy", "Every bank in Norvale is closed on January 6"),
        ("di", "The jury finds him not guilty, @Mayor says"),
        ("ed", "Guilty as charged, the mayor tells us on January 60"),
        ("flo", "The US wants healthcare for all #Healthcare"),
        ("gus", "Read https://example.org/healthcare/mayor about C++"),
        ("hal", "Plan C is the healthcare plan"),
    ];
    server
        .send_tweets(
            &[generate_background_tweets(FIRST_DATE, 27), build_tweets(SECOND_DATE, &posts)]
                .concat(),
        )
        .await;
    for (text, expected_count) in [
        ("Bank of Norvale", 2),
        ("bank norvale", 0),
        ("healthcare", 2),
        ("Healthcare for All", 1),
        ("#healthcare", 1),
        ("guilty", 2),
        ("not guilty", 1),
        ("January 6", 1),
        ("US", 1),
        ("us", 2),
        ("mayor", 2),
        ("@MAYOR", 1),
        ("c++", 1),
    ] {
        assert_eq!(get_counts(&server, text, "").await, [0, expected_count], "{text}");
    }

    // The rate is 2 in 36 tweets, and the day has 9.
    let date_filter = format!("&from={SECOND_DATE}");
    let day = get_series(&server, "bank of norvale", &date_filter).await["series"][0].clone();
    let expected_z = (2.0 - 0.5) / (0.5 * 34.0 / 36.0f64).sqrt();
    assert_eq!(day["expected"], 0.5);
    assert!((day["z"].as_f64().unwrap() - expected_z).abs() < 1e-9, "{day}");

    let other_node = Server::start(&database).await;
    other_node
        .send_tweets(&build_tweets(SECOND_DATE, &[("ivy", "I work at Bank of Norvale")]))
        .await;
    assert_eq!(get_counts(&server, "Bank of Norvale", "").await, [0, 3]);
    other_node.delete("/tweets?user=ann").await.expect_ok();
    assert_eq!(get_counts(&server, "Bank of Norvale", "").await, [0, 1]);
}

async fn unknown_count_is_null_with_a_reason(database: Database) {
    let server = Server::start(&database).await;
    let mut posts =
        ["ann", "bo", "cy"].map(|user| (user, "The council closed the bridge")).to_vec();
    posts.push(("di", "The mayor opened a school"));
    let today = jiff::Timestamp::now().to_string();
    server
        .send_tweets(&[build_news_day(FIRST_DATE), build_tweets(FIRST_DATE, &posts)].concat())
        .await;
    server.send_tweets(&[build_tweet(&today, "ed", "The mayor praised the council")]).await;
    assert_eq!(get_counts(&server, "the council", "").await, [3, 1]);
    assert_eq!(get_counts(&server, "the mayor", "&method=fred&wait=true").await, [1, 1]);
    let term_counts = get_counts(&server, "earthquakes", "&match=term").await;
    assert!(term_counts[0].as_u64() > Some(0));

    server.seal_old_days(&database).await;
    assert_eq!(get_counts(&server, "earthquakes", "&match=term").await, term_counts);
    assert_eq!(get_counts(&server, "the council", "&method=fred").await, [3, 1]);
    for (text, parameters, expected_counts, expected_reason) in [
        ("the council", "", json!([null, 1]), "sealed"),
        ("the mayor", "&method=fred", json!([null, 1]), "sealed"),
        ("US", "&method=fred", json!([null, null]), "not_counted"),
        ("the council 🎉", "&method=fred", json!([null, null]), "not_counted"),
        ("earthquake in Valparaiso", "&match=term", json!([null, null]), "not_counted"),
        ("not earthquake", "&match=term", json!([null, null]), "not_counted"),
    ] {
        let response = get_series(&server, text, parameters).await;
        assert_eq!(json!(collect_field(&response["series"], "count")), expected_counts, "{text}");
        assert_eq!(response["reason_code"], expected_reason, "{text}");
        assert!(response["series"][0]["expected"].is_null(), "{text}");
    }
    let conflict = server.get("/elements?text=mayor&method=fred&match=term").await;
    conflict.expect_problem(400, "conflicting_parameters");
    server.get("/elements?text=%E2%80%8B").await.expect_problem(400, "invalid_parameter");
}

async fn term_count_equals_the_count_of_each_burst(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(FIRST_DATE)).await;
    let bursts = server.get("/bursts").await.expect_ok()["bursts"].as_array().unwrap().clone();
    assert!(bursts.len() > 10);
    for burst in bursts {
        let counts = get_counts(&server, burst["text"].as_str().unwrap(), "&match=term").await;
        assert_eq!(counts, [burst["count"].clone()], "{burst}");
    }
}
