//! Tests the `import` and `detect` commands.

use std::{io::Write, process::Stdio};

use serde_json::{Value, json};

use crate::support::{
    Database, Server, collect_field, find_event_about, on_both_databases, strip_event_ids,
    tweets::{build_news_day, generate_background_tweets, to_json_lines},
    wait_until,
};

on_both_databases!(
    import_exits_after_events_are_fresh,
    slow_piped_input_is_committed_incrementally
);

const DAY: &str = "2024-05-02";

fn write_input_directory(database: &Database) {
    database.write_file(
        "in/new/b.jsonl.zst",
        zstd::encode_all(to_json_lines(&build_news_day(DAY)).as_bytes(), 3).unwrap(),
    );
    database
        .write_file("in/a.json", json!(generate_background_tweets("2024-05-01", 30)).to_string());
    database.write_file("in/README.txt", "Collected in May.\n");
    database.write_file("in/.hidden", "not tweets");
    database.write_file("in/photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
}

async fn import_exits_after_events_are_fresh(database: Database) {
    write_input_directory(&database);
    let report: Value = serde_json::from_str(&database.run_command(&[
        "import",
        "in",
        "--timezone",
        "Europe/London",
    ]))
    .unwrap();
    assert_eq!(report["accepted"], 89);
    let server = Server::start_with_config(&database, "role = 'api'").await;
    let imported_list = server.get(&format!("/events?date={DAY}")).await.expect_ok();
    assert_eq!(
        (&imported_list["status"], &imported_list["timezone"]),
        (&json!("fresh"), &json!("Europe/London"))
    );
    find_event_about(&imported_list, "Valparaiso");

    let remote_database = Database::new_sqlite();
    let remote_server = Server::start(&remote_database).await;
    database.run_command(&[
        "import",
        "in",
        "--timezone",
        "Europe/London",
        "--server",
        &remote_server.url,
        "--stream",
        "sent",
    ]);
    let remote_list =
        remote_server.get(&format!("/events?date={DAY}&stream=sent")).await.expect_ok();
    assert_eq!(strip_event_ids(&remote_list), strip_event_ids(&imported_list));
}

async fn slow_piped_input_is_committed_incrementally(database: Database) {
    let server = Server::start(&database).await;
    for (stream, destination) in
        [("direct", ["--database", &database.url]), ("sent", ["--server", &server.url])]
    {
        let mut command = database.build_command(&["import", "-", "--stream", stream]);
        let mut import_process =
            command.args(destination).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let mut pipe = import_process.stdin.take().unwrap();
        pipe.write_all(to_json_lines(&generate_background_tweets(DAY, 2)).as_bytes()).unwrap();
        let get_tweet_counts = async || {
            collect_field(
                &server.get(&format!("/days?stream={stream}")).await.expect_ok()["days"],
                "tweet_count",
            )
        };
        wait_until("both tweets are stored while the pipe is open", async || {
            (get_tweet_counts().await == [2]).then_some(())
        })
        .await;
        drop(pipe);
        assert!(import_process.wait().unwrap().success());
    }
}

#[test]
fn detect_prints_events_and_removes_temporary_files() {
    let database = Database::new_sqlite();
    write_input_directory(&database);
    let temp_directory = tempfile::tempdir().unwrap();
    let output = database
        .build_command(&["detect", "in", "--date", DAY])
        .env("TMPDIR", temp_directory.path())
        .output()
        .unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("Valparaiso"));
    assert_eq!(
        (
            temp_directory.path().read_dir().unwrap().count(),
            database.directory().read_dir().unwrap().count()
        ),
        (0, 1)
    );
    assert_eq!(
        database.run_command(&["detect", "in", "--date", DAY, "--format", "csv"]).lines().count(),
        4
    );
}

#[test]
fn import_reports_an_unreadable_file_and_stores_the_others() {
    let database = Database::new_sqlite();
    assert!(database.run_failing_command(&["import", "missing.json"]).contains("missing.json"));
    assert!(database.run_failing_command(&["recompute"]).contains("no database"));
    database.write_file("dates.csv", "text,date\nThe bridge is closed,01/02/2024\n");
    database.write_file("good.jsonl", to_json_lines(&generate_background_tweets(DAY, 2)));
    let stderr = database.run_failing_command(&["import", "dates.csv", "good.jsonl"]);
    assert!(stderr.contains("dates.csv") && stderr.contains("date_order"), "{stderr}");
    let report: Value = serde_json::from_str(&database.run_command(&[
        "import",
        "dates.csv",
        "good.jsonl",
        "--date-order",
        "dmy",
    ]))
    .unwrap();
    assert_eq!(
        (&report["accepted"], &report["duplicates"], &report["dates"][0]),
        (&json!(1), &json!(2), &json!("2024-02-01"))
    );
}
