//! Tests that data written by earlier releases stays readable. Never modify their fixture files.

use std::{fs, path::PathBuf};

use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::support::{
    Database, Server, TestResponse, find_event_about, on_both_databases, tweets::to_json_lines,
    wait_until,
};

on_both_databases!(
    first_release_export_is_restored,
    deletion_applies_to_day_sealed_by_first_release,
);

fn get_fixture_path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "releases", "0.1.0", name].iter().collect()
}

/// Returns `true` if `actual` contains every value of `expected`. Objects may have extra fields.
fn is_json_superset(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::Object(fields)) => {
            fields.iter().all(|(name, value)| is_json_superset(&actual[name], value))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(a, b)| is_json_superset(a, b))
        }
        _ => actual == expected,
    }
}

/// Sends a request with the API key that release 0.1.0 created, and returns the response body.
async fn send_authenticated_request(
    server: &Server,
    method: Method,
    path: &str,
    body: String,
) -> Value {
    let key = fs::read_to_string(get_fixture_path("key.txt")).unwrap();
    TestResponse::from_request(
        server.build_request(method, path).bearer_auth(key.trim()).body(body),
    )
    .await
    .expect_ok()
}

/// Replays the recorded requests of `kind` and checks the responses. `make.sh` defines the kinds.
async fn assert_recorded_responses(server: &Server, kind: &str) {
    let lines = fs::read_to_string(get_fixture_path("replies.jsonl")).unwrap();
    let lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let lines: Vec<_> = lines.filter(|line| line["kind"] == kind).collect();
    assert!(!lines.is_empty());
    for line in lines {
        let actual = send_authenticated_request(
            server,
            Method::GET,
            line["path"].as_str().unwrap(),
            String::new(),
        )
        .await;
        assert!(is_json_superset(&actual, &line["reply"]), "{line}\nis now {actual}");
    }
}

/// Forces recomputation of every unsealed day, as a model change would, then checks the stored
/// responses, the tombstones and deduplication.
async fn assert_data_survives_recomputation(database: &Database) {
    let server = Server::start_with_config(database, "detection.baseline_days = 7").await;
    assert_eq!(server.get("/streams").await.status, 401);
    let list = send_authenticated_request(
        &server,
        Method::GET,
        "/events?date=2024-05-02&wait=true",
        String::new(),
    )
    .await;
    assert_eq!(list["status"], "fresh");
    assert_eq!(list["provenance"]["settings"]["baseline_days"], 7);
    assert_recorded_responses(&server, "stored").await;

    let [deleted, old_edit] = ["320", "401"].map(|id| {
        json!({"id_str": id, "created_at": "2024-05-02T09:00:00Z", "lang": "en", "text": "Hello"})
    });
    let without_id = json!({"user": "cy", "created_at": "2024-05-02 19:00", "lang": "en", "text": "The ferry leaves at noon"});
    let resent_body = to_json_lines(&[deleted, old_edit, without_id]);
    let report =
        send_authenticated_request(&server, Method::POST, "/tweets?wait=true", resent_body).await;
    assert_eq!([&report["accepted"], &report["duplicates"], &report["skipped"]], [0, 2, 1]);
    let article = json!({"title": "Floods", "url": "https://example.org/floods"}).to_string();
    assert_eq!(
        send_authenticated_request(&server, Method::POST, "/news", article).await["duplicates"],
        1
    );
}

#[tokio::test]
async fn first_release_sqlite_database_is_migrated() {
    let database = Database::new_sqlite();
    let compressed_file = fs::File::open(get_fixture_path("database.db.zst")).unwrap();
    database.write_file("test.db", zstd::decode_all(compressed_file).unwrap());
    // Without a worker, the server returns the stored events regardless of the current models.
    assert_recorded_responses(
        &Server::start_with_config(&database, "role = 'api'").await,
        "computed",
    )
    .await;
    assert_data_survives_recomputation(&database).await;
}

async fn first_release_export_is_restored(database: Database) {
    database.run_command(&["import", get_fixture_path("export.jsonl.zst").to_str().unwrap()]);
    assert_data_survives_recomputation(&database).await;
}

#[tokio::test]
#[ignore = "needs Postgres: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn first_release_postgres_database_is_migrated() {
    let database = Database::new_postgres().await;
    let dump = fs::File::open(get_fixture_path("../0.1.0-postgres/database.sql.zst")).unwrap();
    let statements = String::from_utf8(zstd::decode_all(dump).unwrap()).unwrap();
    let mut connection = PgConnection::connect(&database.url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await.unwrap();
    assert_eq!(database.execute_sql("SELECT version::text FROM _sqlx_migrations").await, ["1"]);
    assert_recorded_responses(
        &Server::start_with_config(&database, "role = 'api'").await,
        "computed",
    )
    .await;
    assert_data_survives_recomputation(&database).await;
}

async fn deletion_applies_to_day_sealed_by_first_release(database: Database) {
    database.run_command(&["import", get_fixture_path("export.jsonl.zst").to_str().unwrap()]);
    let server = Server::start(&database).await;
    for stream in ["default", "live"] {
        send_authenticated_request(
            &server,
            Method::DELETE,
            &format!("/streams/{stream}"),
            String::new(),
        )
        .await;
    }
    assert!(database.run_command(&["export"]).to_lowercase().contains("marlowick"));
    for author in 101..=106 {
        let path = format!("/tweets?stream=archive&user=desk{author}");
        send_authenticated_request(&server, Method::DELETE, &path, String::new()).await;
    }
    let list = send_authenticated_request(
        &server,
        Method::GET,
        "/events?stream=archive&date=2020-01-15",
        String::new(),
    )
    .await;
    assert_eq!(list["events"].as_array().unwrap().len(), 1);
    find_event_about(&list, "Penfold");
    assert!(!database.run_command(&["export"]).to_lowercase().contains("marlowick"));
}

#[tokio::test]
async fn upgrade_removes_text_that_first_release_failed_to_delete() {
    let database = Database::new_sqlite();
    let compressed = fs::File::open(get_fixture_path("database.db.zst")).unwrap();
    database.write_file("test.db", zstd::decode_all(compressed).unwrap());
    // The states in which 0.1.0 left a sealed event and an on-demand list after a deletion.
    let statements = [
        "UPDATE event_detail SET report = json_set(report, '$.headline', NULL, '$.frames', json('[]'), \
         '$.examples', json('[]'), '$.hashtags', json('[\"Quillfeather\"]')) \
         WHERE event_id IN (SELECT event_id FROM quote) AND report LIKE '%Marlowick%'",
        "UPDATE list SET bursts = '[{\"text\":\"quillfeather\",\"z\":1,\"count\":1}]' WHERE variant = 'fred'",
    ];
    for statement in statements {
        database.execute_sql(statement).await;
    }
    let server = Server::start(&database).await;
    let path = "/events?date=2024-05-02&wait=true";
    let is_recomputed = async || {
        let list = send_authenticated_request(&server, Method::GET, path, String::new()).await;
        (list["provenance"]["release"] != "0.1.0").then_some(())
    };
    wait_until("the worker has recomputed the day", is_recomputed).await;
    assert!(!database.run_command(&["export"]).to_lowercase().contains("quillfeather"));
    let days =
        send_authenticated_request(&server, Method::GET, "/days?stream=archive", String::new())
            .await;
    assert_eq!(days["days"][0]["event_count"], 1);
}
