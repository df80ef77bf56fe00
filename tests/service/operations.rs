//! Tests the OpenAPI document, `/analyze`, metrics, logs, model changes and configuration errors.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Database, Server, TestResponse, collect_field, on_both_databases,
    tweets::{build_news_day, build_tweet, to_json_lines},
};

on_both_databases!(model_change_reanalyzes_stored_tweets);

#[tokio::test]
async fn openapi_document_is_current_and_swagger_ui_is_served() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    let committed_document: Value =
        serde_json::from_str(include_str!("../../openapi/openapi.json")).unwrap();
    assert!(
        server.get("/openapi.json").await.expect_ok() == committed_document,
        "run `cargo run -- openapi > openapi/openapi.json`"
    );
    let page = server.get("/docs").await;
    assert!(page.text.contains("swagger-ui") && !page.text.contains("https://"), "{page:?}");
}

#[tokio::test]
async fn analysis_offsets_count_code_points() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    let text = "🔥 The café’s owner didn’t sell the building &amp; left";
    let response = server
        .post(
            "/analyze",
            json!({"texts": [text, "", "Le pont est fermé depuis ce matin"]}).to_string(),
        )
        .await
        .expect_ok();
    let result = &response["results"][0];
    for span in
        result["tokens"].as_array().unwrap().iter().chain(result["chunks"].as_array().unwrap())
    {
        let [start, end] = ["start", "end"].map(|field| span[field].as_u64().unwrap() as usize);
        assert_eq!(span["text"], text.chars().take(end).skip(start).collect::<String>());
    }
    assert_eq!(
        (&result["tokens"][0]["tag"], &result["tokens"][1]["start"]),
        (&json!("E"), &json!(2))
    );
    assert_eq!(
        (&result["frames"][0]["verb"], &result["frames"][0]["object"]),
        (&json!("didn't sell"), &json!("the building"))
    );
    assert_eq!(collect_field(&response["results"], "language"), ["en", "und", "fr"]);
    assert_eq!(server.get("/streams").await.expect_ok()["streams"], json!([]));
}

#[tokio::test]
async fn metrics_and_logs_record_requests() {
    let database = Database::new_sqlite();
    let server = Server::start_with_config(&database, "role = 'api'").await;
    let body = to_json_lines(&build_news_day("2024-05-01"))
        + "{\"text\": \"no time\", \"created_at\": \"soon\"}";
    let response = TestResponse::from_request(
        server.build_request(Method::POST, "/tweets").header("x-request-id", "abc").body(body),
    )
    .await;
    assert_eq!(response.headers["x-request-id"], "abc");
    server.get("/readyz").await.expect_ok();
    let metrics = server.get("/metrics").await.text;
    for line in [
        r#"tidings_ingest_records_total{kind="tweet",outcome="accepted"} 59"#,
        r#"tidings_ingest_rejects_total{cause="invalid_time"} 1"#,
        r#"tidings_worker_days{stream="default",status="pending"} 1"#,
        r#"tidings_http_request_seconds_count{method="POST",route="/tweets",status="200"} 1"#,
    ] {
        assert!(metrics.lines().any(|actual| actual == line), "{line} is not in {metrics}");
    }
    let lag = metrics
        .lines()
        .find_map(|line| line.strip_prefix(r#"tidings_worker_lag_seconds{stream="default"} "#));
    assert!(lag.unwrap().parse::<f64>().unwrap() > 0.0);
    let log_records: Vec<Value> =
        server.read_log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(log_records.iter().any(|line| line["request_id"] == "abc" && line["status"] == 200));
}

async fn model_change_reanalyzes_stored_tweets(database: Database) {
    let list_frame_objects = async |server: Server| {
        collect_field(&server.get("/frames?wait=true").await.expect_ok()["frames"], "object")
    };
    let server = Server::start(&database).await;
    server
        .send_tweets(&[build_tweet("2024-05-01T09:00:00Z", "desk", "the council closed the brdg")])
        .await;
    assert_eq!(list_frame_objects(server).await, ["the brdg"]);
    database.write_file("dictionary.tsv", "brdg\tbridge\n");
    assert_eq!(
        list_frame_objects(
            Server::start_with_config(&database, "models.dictionary = 'dictionary.tsv'").await
        )
        .await,
        ["the bridge"]
    );
}

#[test]
fn config_errors_name_the_key_and_omit_passwords() {
    let database = Database::new_sqlite();
    database.write_file("typo.toml", "[limits]\nstreems = 3");
    assert!(database.run_failing_command(&["serve", "--config", "typo.toml"]).contains("streems"));
    for url in [
        "postgres://me:hunter2@127.0.0.1:x/db",
        "postgres://me:hunter2@%2Fnowhere/db",
        "mysql://me:hunter2@localhost/db",
    ] {
        let error = database.run_failing_command(&["keys", "list", "--database", url]);
        assert!(error.starts_with("error:") && !error.contains("hunter2"), "{error}");
    }
}
