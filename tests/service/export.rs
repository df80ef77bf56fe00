//! Tests `tidings export`, `import` of an export, and `backup`.

use std::{fs, process::Stdio};

use reqwest::Method;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::support::{
    Database, Server, TestResponse, collect_field, find_event_about, on_both_databases,
    tweets::{
        QUAKE, build_news_day, build_story, build_tweet, generate_background_tweets, to_json_lines,
    },
    wait_until,
};

on_both_databases!(
    export_and_import_round_trip_all_data,
    conflicting_or_corrupt_import_is_rolled_back,
    export_format_version_1_is_importable,
    export_during_writes_is_consistent_snapshot,
);

const DAY: &str = "2024-05-02";
const SEALED_DAY: &str = "2020-01-15";

/// Populates `database` with every kind of record, and returns its admin API key.
async fn populate_database(database: &Database) -> String {
    let server = Server::start(database).await;
    let tweets = [
        build_story("2024-05-01", 20, &QUAKE),
        build_news_day(DAY),
        generate_background_tweets("2024-05-01", 200),
    ]
    .concat();
    let special_character_tweet =
        build_tweet("2024-05-02T01:00:00Z", "ann", "tabs\tand \"quotes\" \\N and\nnew lines 🌋");
    server.send_tweets(&[&tweets[..], &[special_character_tweet]].concat()).await;
    server
        .delete(&format!("/tweets/{}?wait=true", tweets[30]["id"].as_str().unwrap()))
        .await
        .expect_ok();
    let article =
        json!({"title": "Earthquake strikes Valparaiso in Chile", "time": "2024-05-02T10:00:00Z"});
    server.post("/news?wait=true", article.to_string()).await.expect_ok();
    server.get(&format!("/events?date={DAY}&method=fred&wait=true")).await.expect_ok();
    let label_query =
        format!("SELECT stream_id, 'e1', 'ann', 'tidings', '{DAY}', TRUE, 1 FROM stream");
    database.execute_sql(&format!("INSERT INTO label {label_query}")).await;
    database
        .execute_sql("INSERT INTO source_state VALUES ('jetstream:default', '1714640400000000')")
        .await;

    server
        .post("/tweets?stream=old&wait=true", to_json_lines(&build_news_day(SEALED_DAY)))
        .await
        .expect_ok();
    server
        .put(
            "/streams/old?confirm=true",
            json!({"retention_days": 30, "muted_words": ["giveaway"]}),
        )
        .await
        .expect_ok();
    let next_ordinal_query = "SELECT CAST(next_ordinal AS TEXT) FROM day WHERE sealed";
    wait_until("the day is sealed", async || {
        (database.execute_sql(next_ordinal_query).await == ["0"]).then_some(())
    })
    .await;
    database.run_command(&["keys", "create", "admin", "--scope", "admin"]).trim().to_owned()
}

async fn send_authenticated_request(
    server: &Server,
    key: &str,
    method: Method,
    path: &str,
    body: String,
) -> Value {
    TestResponse::from_request(server.build_request(method, path).bearer_auth(key).body(body))
        .await
        .expect_ok()
}

/// Returns the API responses and table rows that must be identical after an export and import.
async fn capture_snapshot(database: &Database, key: &str) -> Vec<Value> {
    let server = Server::start_with_config(database, "role = 'api'").await;
    let get_json = async |path: &str| {
        send_authenticated_request(&server, key, Method::GET, path, String::new()).await
    };
    let list = get_json(&format!("/events?date={DAY}")).await;
    let quake = find_event_about(&list, "Valparaiso");
    let mut snapshot =
        vec![get_json(&format!("/events?date={DAY}&method=fred")).await["events"].take()];
    for path in [
        format!("/events/{}/tweets", quake["id"].as_str().unwrap()),
        format!("/stories/{}", quake["story_id"].as_str().unwrap()),
        format!("/events?date={SEALED_DAY}&stream=old"),
        format!("/frames?date={DAY}"),
        "/elements?text=earthquake".to_owned(),
        "/days".to_owned(),
        "/streams/old".to_owned(),
    ] {
        snapshot.push(get_json(&path).await);
    }
    for query in [
        "SELECT text FROM tweet JOIN stream USING (stream_id) WHERE name = 'default' ORDER BY key",
        "SELECT judge || name FROM label JOIN stream USING (stream_id)",
        "SELECT article FROM article",
        "SELECT state FROM source_state",
    ] {
        let rows = database.execute_sql(query).await;
        assert!(!rows.is_empty(), "{query}");
        snapshot.push(json!(rows));
    }
    [snapshot, vec![list]].concat()
}

async fn export_and_import_round_trip_all_data(database: Database) {
    let source = Database::new_sqlite();
    let key = populate_database(&source).await;
    let expected_snapshot = capture_snapshot(&source, &key).await;
    let export_path = source.directory().join("all.jsonl.zst");
    source.run_command(&["export", export_path.to_str().unwrap()]);

    // The target already has a stream, so the import must remap every stream, day and list ID.
    database.write_file("other.jsonl", to_json_lines(&build_news_day("2023-03-03")));
    database.run_command(&["import", "other.jsonl", "--stream", "other"]);
    let summary: Value =
        serde_json::from_str(&database.run_command(&["import", export_path.to_str().unwrap()]))
            .unwrap();
    assert_eq!(summary["streams"], json!(["default", "old"]));
    assert_eq!(capture_snapshot(&database, &key).await, expected_snapshot);

    let final_database = Database::new_sqlite();
    let mut export = database.build_command(&["export"]).stdout(Stdio::piped()).spawn().unwrap();
    let import = final_database
        .build_command(&["import", "-"])
        .stdin(export.stdout.take().unwrap())
        .output()
        .unwrap();
    assert!(export.wait().unwrap().success() && import.status.success(), "{import:?}");
    assert_eq!(capture_snapshot(&final_database, &key).await, expected_snapshot);

    let server = Server::start(&database).await;
    let post_tweets = async |path, tweets: &[Value]| {
        send_authenticated_request(&server, &key, Method::POST, path, to_json_lines(tweets)).await
    };
    let resend_report = post_tweets(
        "/tweets?wait=true",
        &[build_news_day(DAY), build_story(DAY, 22, &QUAKE[..1])].concat(),
    )
    .await;
    assert_eq!(
        [&resend_report["accepted"], &resend_report["duplicates"], &resend_report["skipped"]],
        [1, 58, 1]
    );
    assert_eq!(post_tweets("/tweets?stream=old", &build_news_day(SEALED_DAY)).await["skipped"], 59);
    let get_sealed_list = async || {
        let path = format!("/events?date={SEALED_DAY}&stream=old");
        send_authenticated_request(&server, &key, Method::GET, &path, String::new()).await
    };
    let headline_tweet_id =
        get_sealed_list().await["events"][0]["headline_tweet_id"].as_str().unwrap().to_owned();
    send_authenticated_request(
        &server,
        &key,
        Method::DELETE,
        &format!("/tweets/{headline_tweet_id}?stream=old"),
        String::new(),
    )
    .await;
    assert!(!get_sealed_list().await.to_string().contains(&headline_tweet_id));
}

/// Builds an export from `lines`, followed by the end marker with their checksum.
fn build_export(lines: &[&str]) -> String {
    let end = json!({"end": {"checksum": format!("{:016x}", xxh3_64(lines.concat().as_bytes()))}});
    format!("{}\n{end}\n", lines.join("\n"))
}

async fn conflicting_or_corrupt_import_is_rolled_back(database: Database) {
    let source = Database::new_sqlite();
    source.write_file("day.jsonl", to_json_lines(&build_news_day(DAY)));
    source.run_command(&["import", "day.jsonl"]);
    source.run_command(&["keys", "create", "desk"]);
    let export = source.run_command(&["export"]);
    let export_lines: Vec<_> = export.lines().collect();
    source.run_command(&["export", "all.gz"]);
    let compressed = fs::read(source.directory().join("all.gz")).unwrap();
    let newer_release_lines =
        [export_lines[0], r#"{"table":{"name":"stream","columns":["name) --"]}}"#];
    for (content, expected_error) in [
        (export_lines[..export_lines.len() - 1].join("\n").as_bytes(), "cut off"),
        (&export.as_bytes()[..export.len() / 2], "cut off"),
        (&compressed[..compressed.len() - 4], "cut off"),
        (export.replace("Valparaiso", "Valparaisa").as_bytes(), "checksum"),
        (export.replace("\n[1,\"default\",", "\n[true,\"default\",").as_bytes(), "does not fit"),
        (export.repeat(2).as_bytes(), "follows the end"),
        (export.replacen(":1,", ":2,", 1).as_bytes(), "newer release"),
        (build_export(&newer_release_lines).as_bytes(), "newer release"),
    ] {
        database.write_file("bad", content);
        let error = database.run_failing_command(&["import", "bad"]);
        assert!(
            error.contains("nothing was imported") && error.contains(expected_error),
            "{error}"
        );
    }

    database.write_file("good", &export);
    database.run_command(&["keys", "create", "desk"]);
    assert!(database.run_failing_command(&["import", "good"]).contains("tidings keys revoke desk"));
    database.run_command(&["keys", "revoke", "desk"]);
    assert!(
        database
            .execute_sql("SELECT name FROM stream UNION SELECT key FROM tweet")
            .await
            .is_empty()
    );
    database.run_command(&["import", "good"]);
    assert!(
        database
            .run_failing_command(&["import", "good"])
            .contains("already has a stream `default`")
    );
    assert_eq!(database.execute_sql("SELECT key FROM tweet").await.len(), 59);
}

/// Users have files in this format. Never adapt this fixture to the schema: convert it on import.
async fn export_format_version_1_is_importable(database: Database) {
    let export = build_export(&[
        r#"{"tidings_export":1,"release":"0.1.0","exported_at":"2024-05-03T00:00:00Z"}"#,
        r#"{"table":{"name":"stream","columns":["stream_id","name","settings","revision"]}}"#,
        r#"[4,"default","{\"timezone\":\"UTC\",\"muted_words\":[],\"muted_authors\":[],\"retention_days\":null}",1]"#,
        r#"{"table":{"name":"day","columns":["day_id","stream_id","date","tweet_count","next_ordinal","revision"]}}"#,
        r#"[2,4,"2024-05-02",1,1,1]"#,
        r#"{"table":{"name":"tweet","columns":["place","stream_id","key","edit","created_at","kind","text","analysis"]}}"#,
        r#"[8589934592,4,"1785960000000000000",0,1714640400000,0,"The police arrested a man",""]"#,
    ]);
    database.write_file("old.jsonl", export.replace('\n', "\r\n"));
    database.run_command(&["import", "old.jsonl"]);
    assert_eq!(database.execute_sql("SELECT verb FROM frame").await, ["arrested"]);
}

async fn export_during_writes_is_consistent_snapshot(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&generate_background_tweets(DAY, 2500)).await;
    // The pipe buffer fills, so the export blocks partway through the `tweet` table.
    let mut export = database.build_command(&["export"]).stdout(Stdio::piped()).spawn().unwrap();
    let (mut pipe, mut text) = (export.stdout.take().unwrap(), vec![0]);
    std::io::Read::read_exact(&mut pipe, &mut text).unwrap();
    server.send_tweets(&build_story(DAY, 9, &QUAKE)).await;
    std::io::copy(&mut pipe, &mut text).unwrap();
    assert!(export.wait().unwrap().success());

    let copy = Database::new_sqlite();
    copy.write_file("export", &text);
    copy.run_command(&["import", "export"]);
    assert_eq!(copy.execute_sql("SELECT key FROM tweet").await.len(), 2500);
    assert!(!String::from_utf8(text).unwrap().contains("Valparaiso"));
}

#[tokio::test]
async fn online_backup_contains_acknowledged_writes() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DAY)).await;
    let copy = Database::new_sqlite();
    database.run_command(&["backup", copy.url.trim_start_matches("sqlite://")]);
    assert_eq!(copy.execute_sql("PRAGMA integrity_check").await, ["ok"]);
    let restored = Server::start(&copy).await;
    assert_eq!(restored.get_events(DAY).await, server.get_events(DAY).await);
    assert_eq!(
        collect_field(&restored.get("/days").await.expect_ok()["days"], "tweet_count"),
        [59]
    );
}

#[test]
fn output_files_are_private_and_never_overwrite() {
    let database = Database::new_sqlite();
    assert!(database.run_failing_command(&["backup", "copy"]).contains("there is no database"));
    database.run_command(&["keys", "create", "desk"]);
    for command in ["export", "backup"] {
        for reserved_path in ["test.db", "./test.db-wal", "test.db-journal"] {
            let error = database.run_failing_command(&[command, reserved_path]);
            assert!(
                error.contains("exists") || error.contains("belongs to the database"),
                "{error}"
            );
        }
        database.run_command(&[command, command]);
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            assert_eq!(
                database.directory().join(command).metadata().unwrap().mode() & 0o777,
                0o600
            );
        }
    }
    assert!(database.run_command(&["keys", "list"]).starts_with("desk"));
    let postgres_arguments = ["backup", "copy", "--database", "postgres://127.0.0.1/none"];
    assert!(database.run_failing_command(&postgres_arguments).contains("tidings export"));
}

#[tokio::test]
async fn export_file_is_rejected_as_tweet_input() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DAY)).await;
    database.run_command(&["export", "all.gz"]);
    let export = fs::read(database.directory().join("all.gz")).unwrap();
    assert!(
        server.post("/tweets", export).await.expect_problem(415, "export_file").contains("import")
    );
    assert!(database.run_failing_command(&["detect", "all.gz"]).contains("tidings import"));
    assert!(
        database
            .run_failing_command(&["import", "all.gz", "--stream", "copy"])
            .contains("leave out")
    );
}
