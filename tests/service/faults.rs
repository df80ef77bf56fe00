//! Fault injection: process crashes, full disks and database outages.

#![cfg(unix)]

use std::{
    collections::BTreeSet,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::live::SseClient;
use crate::support::{
    Database, Server, TestResponse, collect_field, find_event_about, on_both_databases,
    strip_event_ids,
    tweets::{QUAKE, build_news_day, build_story, generate_background_tweets, to_json_lines},
    wait_until,
};

on_both_databases!(
    kill_9_loses_no_acknowledged_tweet_and_changes_no_event,
    panicking_day_job_is_retried_and_blocks_no_other_day,
    sigterm_finishes_the_requests_in_flight,
    import_is_safe_concurrently_with_a_running_server,
    database_from_a_newer_release_is_rejected,
);

const DAYS: [&str; 4] = ["2024-05-01", "2024-05-02", "2024-05-03", "2024-05-04"];

/// Sends the signal `signal_name` (as accepted by `kill`, such as `TERM`) to the server process.
pub fn send_signal(server: &Server, signal_name: &str) {
    let script = format!("kill -{signal_name} {}", server.process.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

/// Asserts that `server` has the same days, events and frames as a fault-free run on `tweets`.
pub async fn assert_matches_reference(server: &Server, tweets: &[Value]) {
    let reference_database = Database::new_sqlite();
    let reference_server = Server::start(&reference_database).await;
    reference_server.send_tweets(tweets).await;
    let days = reference_server.get("/days?wait=true").await.expect_ok()["days"].take();
    assert_eq!(server.get("/days?wait=true").await.expect_ok()["days"], days);
    assert!(collect_field(&days, "event_count").iter().any(|count| count != 0));
    for date in collect_field(&days, "date") {
        let date = date.as_str().unwrap();
        for (path, extract_comparable) in [
            ("/events?all=true", strip_event_ids as fn(&Value) -> Value),
            ("/frames?limit=1000", |list| list["frames"].clone()),
        ] {
            let path = format!("{path}&date={date}&wait=true");
            assert_eq!(
                extract_comparable(&server.get(&path).await.expect_ok()),
                extract_comparable(&reference_server.get(&path).await.expect_ok()),
                "{path}"
            );
        }
    }
}

async fn assert_stored(database: &Database, tweets: &[Value]) {
    let stored_ids =
        BTreeSet::from_iter(database.execute_sql("SELECT COALESCE(sent_id, key) FROM tweet").await);
    let missing_tweet =
        tweets.iter().find(|tweet| !stored_ids.contains(tweet["id"].as_str().unwrap()));
    assert_eq!(missing_tweet, None);
}

#[track_caller]
fn assert_database_unavailable(response: &TestResponse) {
    response.expect_problem(503, "database_unavailable");
    assert!(response.headers.contains_key("retry-after"));
}

/// Set `KILL_ROUNDS=100` to run this as a soak test.
async fn kill_9_loses_no_acknowledged_tweet_and_changes_no_event(database: Database) {
    let round_count: usize =
        std::env::var("KILL_ROUNDS").map_or(4, |round_count| round_count.parse().unwrap());
    let build_day = |date| {
        [
            build_news_day(date),
            generate_background_tweets(date, 40 + 20 * round_count).split_off(40),
        ]
        .concat()
    };
    let mut tweets = DAYS.map(build_day).concat();
    // Synthetic ids can collide at this volume, so duplicates are removed.
    let mut seen_ids = BTreeSet::new();
    tweets.retain(|tweet| seen_ids.insert(tweet["id"].to_string()));
    fastrand::shuffle(&mut tweets);
    let (mut acknowledged_count, mut interrupted_upload_count, mut interrupted_job_count) =
        (0, 0, 0);
    let mut ingest_duration = Duration::ZERO;

    let mut server = Server::start(&database).await;
    for round in 1..=round_count {
        let end_index = tweets.len() * round / round_count;
        let upload = async {
            let start_time = Instant::now();
            for batch in tweets[acknowledged_count..end_index].chunks(20) {
                let request =
                    server.build_request(Method::POST, "/tweets").body(to_json_lines(batch));
                assert_eq!(request.send().await.ok()?.status(), 200);
                acknowledged_count += batch.len();
            }
            Some(start_time.elapsed())
        };
        let kill_within = async |max_delay: Duration| {
            tokio::time::sleep(max_delay.mul_f64(fastrand::f64())).await;
            send_signal(&server, "KILL");
        };
        // Odd rounds kill the server after the upload, while the worker runs. Even rounds kill it during
        // the upload, using the `ingest_duration` measured in the previous round.
        if round % 2 == 1 {
            ingest_duration = upload.await.unwrap();
            kill_within(ingest_duration).await;
        } else {
            tokio::join!(upload, kill_within(ingest_duration / 2));
        }
        drop(server);
        interrupted_upload_count += usize::from(acknowledged_count < end_index);
        // Releases the killed worker's lease immediately, so the next round has a job to interrupt.
        let release_leases_query =
            "UPDATE day SET claimed_until = 0 WHERE claimed_until > 0 RETURNING date";
        interrupted_job_count += database.execute_sql(release_leases_query).await.len();
        server = Server::start(&database).await;
        assert_stored(&database, &tweets[..acknowledged_count]).await;
    }
    println!(
        "of {round_count} kills, {interrupted_upload_count} interrupted an upload and {interrupted_job_count} interrupted a day's job"
    );
    server.post("/tweets", to_json_lines(&tweets[acknowledged_count..])).await.expect_ok();
    assert_eq!(database.execute_sql("SELECT key FROM tweet").await.len(), tweets.len());
    assert_matches_reference(&server, &tweets).await;
}

#[derive(Clone, Copy, PartialEq)]
enum ProxyState {
    Up,
    /// Closes every connection, including new ones.
    Down,
    /// Switches to `Down` after forwarding a `COMMIT`, so the response from Postgres is lost.
    DownAtCommit,
}

/// Starts a TCP proxy to Postgres. Returns the proxied URL and the sender that sets its state.
async fn start_postgres_proxy(database: &Database) -> (String, Arc<watch::Sender<ProxyState>>) {
    let mut url = url::Url::parse(&database.url).unwrap();
    let target_addresses = url.socket_addrs(|| Some(5432)).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    url.set_query(Some("sslmode=disable"));
    let proxy_state = Arc::new(watch::Sender::new(ProxyState::Up));
    let state_sender = proxy_state.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect(&target_addresses[..]).await.unwrap();
            tokio::spawn(proxy_connection(client, server, proxy_state.clone()));
        }
    });
    (url.into(), state_sender)
}

async fn proxy_connection(
    mut client: TcpStream,
    mut server: TcpStream,
    proxy_state: Arc<watch::Sender<ProxyState>>,
) {
    _ = (client.set_nodelay(true), server.set_nodelay(true));
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let forward_requests = async {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(byte_count @ 1..) = from_client.read(&mut buffer).await {
            _ = to_server.write_all(&buffer[..byte_count]).await;
            if buffer[..byte_count].ends_with(b"COMMIT\0")
                && *proxy_state.borrow() == ProxyState::DownAtCommit
            {
                proxy_state.send_replace(ProxyState::Down);
            }
        }
    };
    let mut state_receiver = proxy_state.subscribe();
    tokio::select! {
        biased;
        _ = state_receiver.wait_for(|proxy_state| *proxy_state == ProxyState::Down) => {}
        () = forward_requests => {}
        _ = tokio::io::copy(&mut from_server, &mut to_client) => {}
    }
}

#[tokio::test]
#[ignore = "needs Postgres: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn postgres_outage_returns_503_until_recovery() {
    let database = Database::new_postgres().await;
    let (url, proxy_state) = start_postgres_proxy(&database).await;
    let serve_command =
        database.build_command(&["serve", "--listen", "127.0.0.1:0", "--database", &url]);
    let server = Server::spawn(&database, serve_command).await;
    let days = DAYS.map(build_news_day);
    server.send_tweets(&days[0]).await;

    for (outage, tweets) in [(ProxyState::DownAtCommit, &days[1]), (ProxyState::Down, &days[2])] {
        proxy_state.send_replace(outage);
        assert_database_unavailable(&server.post("/tweets", to_json_lines(tweets)).await);
        for path in ["/events", "/readyz"] {
            assert_database_unavailable(&server.get(path).await);
        }
        server.get("/healthz").await.expect_ok();
        proxy_state.send_replace(ProxyState::Up);
        server.send_tweets(tweets).await;
    }
    assert_matches_reference(&server, &days[..3].concat()).await;
}

#[tokio::test]
#[ignore = "needs Postgres: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn event_stream_reconnects_after_a_database_outage() {
    let database = Database::new_postgres().await;
    let (url, proxy_state) = start_postgres_proxy(&database).await;
    let serve_command =
        database.build_command(&["serve", "--listen", "127.0.0.1:0", "--database", &url]);
    let server = Server::spawn(&database, serve_command).await;
    server.send_tweets(&build_news_day(DAYS[0])).await;

    proxy_state.send_replace(ProxyState::Down);
    let response = server.get("/events/live").await;
    assert_eq!(response.status, 200);
    assert_eq!(response.headers["content-type"], "text/event-stream");
    assert_eq!(response.text, ": 503 Service Unavailable\nretry: 2000\nid: -1-0\n\n");
    proxy_state.send_replace(ProxyState::Up);
    assert_eq!(SseClient::connect(&server, "-1-0").await.read_message().await["type"], "reset");

    // While the keys cannot be read, a client without one receives nothing.
    database.run_command(&["keys", "create", "first"]);
    wait_until("a key is required", async || {
        (server.get("/days").await.status == 401).then_some(())
    })
    .await;
    proxy_state.send_replace(ProxyState::Down);
    wait_until("the key cache expires", async || {
        let request =
            server.build_request(Method::GET, "/events/live").header("last-event-id", "0-0");
        let response = TestResponse::from_request(request).await;
        assert!(!response.text.contains("data:"), "{response:?}");
        (response.status == 200).then_some(())
    })
    .await;
    proxy_state.send_replace(ProxyState::Up);
    server.get("/events/live").await.expect_problem(401, "missing_key");
}

#[tokio::test]
#[ignore = "needs Postgres: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn full_postgres_disk_rejects_writes_until_space_is_available() {
    let database = Database::new_postgres().await;
    let server = Server::start(&database).await;
    let trigger_body = "BEGIN RAISE disk_full; END";
    database
        .execute_sql(&format!(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS '{trigger_body}'"
        ))
        .await;
    let format_trigger_sql = |table| {
        format!("CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION refuse()")
    };
    let tweets = build_news_day(DAYS[0]);

    database.execute_sql(&format_trigger_sql("tweet")).await;
    assert_database_unavailable(&server.post("/tweets", to_json_lines(&tweets)).await);
    database.execute_sql("DROP TRIGGER no_room ON tweet").await;

    database.execute_sql(&format_trigger_sql("event")).await;
    assert_eq!(
        server.post("/tweets", to_json_lines(&tweets)).await.expect_ok()["accepted"],
        tweets.len()
    );
    wait_until("the worker is paused", async || {
        server.read_log().contains("worker is paused").then_some(())
    })
    .await;
    database.execute_sql("DROP TRIGGER no_room ON event").await;
    assert_matches_reference(&server, &tweets).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn full_sqlite_disk_rejects_writes_until_space_is_available() {
    let database = Database::new_sqlite();
    // With SIGXFSZ ignored, a write beyond the file size limit fails as it would on a full disk.
    let mut serve_command = Command::new("/bin/sh");
    serve_command.env_clear().args([
        "-c",
        r#"trap '' XFSZ; exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_tidings"),
    ]);
    serve_command.args(["serve", "--listen", "127.0.0.1:0", "--database", &database.url]);
    let server = Server::spawn(&database, serve_command).await;
    let set_file_size_limit = |max_bytes: &str| {
        let arguments = [format!("--pid={}", server.process.id()), format!("--fsize={max_bytes}:")];
        assert!(Command::new("prlimit").args(arguments).status().unwrap().success());
    };
    let mut acknowledged_tweets = build_news_day(DAYS[0]);
    server.send_tweets(&acknowledged_tweets).await;
    let wal_bytes = database.directory().join("test.db-wal").metadata().unwrap().len();
    set_file_size_limit(&(wal_bytes + 300_000).to_string());

    let tweets = generate_background_tweets(DAYS[1], 2000);
    let mut batches = tweets.chunks(20);
    let rejected_batch = loop {
        let batch = batches.next().expect("no batch exceeded the file size limit");
        let response = server.post("/tweets", to_json_lines(batch)).await;
        if response.status != 200 {
            assert_database_unavailable(&response);
            break batch;
        }
        acknowledged_tweets.extend_from_slice(batch);
    };
    find_event_about(
        &server.get(&format!("/events?date={}", DAYS[0])).await.expect_ok(),
        "Valparaiso",
    );
    assert_stored(&database, &acknowledged_tweets).await;

    set_file_size_limit("unlimited");
    assert_eq!(server.send_tweets(rejected_batch).await["accepted"], rejected_batch.len());
    assert_matches_reference(&server, &[&acknowledged_tweets[..], rejected_batch].concat()).await;
    assert_eq!(database.execute_sql("PRAGMA integrity_check").await, ["ok"]);
}

async fn panicking_day_job_is_retried_and_blocks_no_other_day(database: Database) {
    let api_server = Server::start_with_config(&database, "role = 'api'").await;
    let tweets = [build_news_day(DAYS[0]), build_news_day(DAYS[1])].concat();
    api_server.post("/tweets", to_json_lines(&tweets)).await.expect_ok();
    let format_kind_update = |kind| {
        format!(
            "UPDATE tweet SET kind = {kind} WHERE key = '{}'",
            tweets[0]["id"].as_str().unwrap()
        )
    };
    database.execute_sql(&format_kind_update(99)).await;

    let worker = Server::start_with_config(&database, "role = 'worker'").await;
    let days = api_server.get("/days?wait=true").await.expect_ok();
    assert_eq!(collect_field(&days["days"], "status"), ["failed", "fresh"]);
    assert!(days["days"][0]["error"].is_string());
    assert_eq!(api_server.get_events(DAYS[0]).await["status"], "failed");
    find_event_about(&api_server.get_events(DAYS[1]).await, "Valparaiso");
    let retry_delays_ms = wait_until("the day fails twice", async || {
        let log = worker.read_log();
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let retry_delays_ms: Vec<_> =
            lines.filter_map(|line| line["retry_in_ms"].as_u64()).collect();
        (retry_delays_ms.len() >= 2).then_some(retry_delays_ms)
    });
    assert_eq!(retry_delays_ms.await[..2], [1000, 2000]);
    assert!(!worker.get("/metrics").await.text.contains("tidings_worker_failures_total 0"));

    database.execute_sql(&format_kind_update(0)).await;
    wait_until("the day recovers", async || {
        (api_server.get_events(DAYS[0]).await["status"] == "fresh").then_some(())
    })
    .await;
    assert_matches_reference(&api_server, &tweets).await;
}

/// Begins an upload, and returns once the server is reading its body.
async fn begin_upload(server: &Server, content_length: usize) -> TcpStream {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    let head = format!(
        "POST /tweets?wait=true HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\ncontent-length: {content_length}\r\n\r\n"
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut continue_response = *b"HTTP/1.1 100 Continue\r\n\r\n";
    socket.read_exact(&mut continue_response).await.unwrap();
    assert!(continue_response.starts_with(b"HTTP/1.1 100"));
    socket
}

async fn sigterm_finishes_the_requests_in_flight(database: Database) {
    let mut server = Server::start_with_config(&database, "limits.idle_seconds = 3600").await;
    let tweets = build_story(DAYS[0], 9, &QUAKE);
    let body = to_json_lines(&tweets);
    let (mut upload, _stalled_upload) =
        (begin_upload(&server, body.len()).await, begin_upload(&server, 10).await);
    send_signal(&server, "TERM");
    wait_until("the server begins shutdown", async || {
        server.read_log().contains("stopping").then_some(())
    })
    .await;

    upload.write_all(body.as_bytes()).await.unwrap();
    let mut response = String::new();
    upload.read_to_string(&mut response).await.unwrap();
    assert!(
        response.starts_with("HTTP/1.1 200") && response.contains(r#""accepted":8"#),
        "{response}"
    );
    assert!(
        wait_until("the server exits", async || server.process.try_wait().unwrap()).await.success()
    );
    assert_matches_reference(&Server::start(&database).await, &tweets).await;
}

async fn import_is_safe_concurrently_with_a_running_server(database: Database) {
    let server = Server::start(&database).await;
    let tweets = DAYS.map(build_news_day).concat();
    database.write_file("all.jsonl", to_json_lines(&tweets));
    let mut import = database.build_command(&["import", "all.jsonl"]);
    let import = tokio::task::spawn_blocking(move || import.output().unwrap());
    let mut accepted_count = 0;
    for batch in tweets.rchunks(10) {
        accepted_count +=
            server.post("/tweets", to_json_lines(batch)).await.expect_ok()["accepted"]
                .as_u64()
                .unwrap();
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let import = import.await.unwrap();
    assert!(import.status.success(), "{import:?}");
    let report: Value = serde_json::from_slice(&import.stdout).unwrap();
    assert_eq!(report["accepted"], json!(tweets.len() as u64 - accepted_count));
    assert_matches_reference(&server, &tweets).await;
}

async fn database_from_a_newer_release_is_rejected(database: Database) {
    database.run_command(&["keys", "create", "desk"]);
    let columns = "description, success, checksum, execution_time";
    let newer_migration_query = format!("SELECT 9999, {columns} FROM _sqlx_migrations LIMIT 1");
    database
        .execute_sql(&format!(
            "INSERT INTO _sqlx_migrations (version, {columns}) {newer_migration_query}"
        ))
        .await;
    for arguments in [&["serve", "--listen", "127.0.0.1:0"][..], &["export"], &["recompute"]] {
        let error = database.run_failing_command(arguments);
        assert!(error.contains("newer release") && error.contains("9999"), "{error}");
    }
}
