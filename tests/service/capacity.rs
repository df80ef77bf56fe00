//! Readers cannot exhaust the connections, database sessions or memory that other requests need.

use serde_json::json;
use sqlx::{Connection, Executor, PgConnection};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
};

use crate::{
    limits::{read_raw_response, send_raw_request},
    support::{
        Database, Server, on_both_databases,
        tweets::{QUAKE, build_story, generate_background_tweets, to_json_lines},
        wait_until,
    },
};

on_both_databases!(
    writes_and_health_checks_succeed_while_readers_use_every_connection,
    cancelled_reads_leave_database_sessions_usable,
);

const DATE: &str = "2024-05-02";

fn format_get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n")
}

fn format_post(path: &str, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// Reads the status line and the headers, and leaves the body unread.
async fn read_head(socket: &mut TcpStream) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(socket.read_u8().await.unwrap());
    }
    String::from_utf8(head).unwrap()
}

/// Uses new connections, so each request needs a socket permit.
async fn assert_writes_and_health_checks_succeed(server: &Server) {
    let upload = format_post("/tweets", &to_json_lines(&build_story(DATE, 9, &QUAKE)));
    for request in [upload, format_get("/healthz"), format_get("/readyz")] {
        let head = read_head(&mut send_raw_request(server, &request).await).await;
        assert!(head.starts_with("HTTP/1.1 200"), "{request}: {head}");
    }
}

/// Opens `count` event streams, and returns those that were admitted.
async fn open_event_streams(server: &Server, count: usize) -> Vec<TcpStream> {
    let mut sockets = Vec::new();
    for _ in 0..count {
        let mut socket = send_raw_request(server, &format_get("/events/live")).await;
        let head = read_head(&mut socket).await;
        assert!(head.starts_with("HTTP/1.1 200") && head.contains("text/event-stream"), "{head}");
        sockets.extend((!head.contains("retry-after")).then_some(socket));
    }
    sockets
}

async fn writes_and_health_checks_succeed_while_readers_use_every_connection(database: Database) {
    // Without a worker, `wait=true` does not return.
    let server = Server::start_with_config(&database, "role = 'api'\nlimits.connections = 4").await;
    assert_writes_and_health_checks_succeed(&server).await;
    let event_streams = open_event_streams(&server, 6).await;
    assert_eq!(event_streams.len(), 4);
    server.get("/days").await.expect_ok();

    let mut waiting_reads = Vec::new();
    let rejection = wait_until("the reserve for reads is full", async || {
        waiting_reads.push(send_raw_request(&server, &format_get("/events?wait=true")).await);
        Some(server.get("/days").await).filter(|response| response.status != 200)
    })
    .await;
    assert!(rejection.expect_problem(503, "too_many_connections").contains("limits.connections"));
    assert_eq!(server.get("/metrics").await.status, 200);

    // Opens more idle connections than the server's socket limit.
    let mut idle_sockets = Vec::new();
    for request in ["", "GET /events HT", &format_get("/healthz")].repeat(6) {
        idle_sockets.push(send_raw_request(&server, request).await);
    }
    assert_writes_and_health_checks_succeed(&server).await;

    drop((event_streams, waiting_reads, idle_sockets));
    wait_until("the permits of disconnected clients are released", async || {
        let event_streams = open_event_streams(&server, 4).await;
        (event_streams.len() == 4 && server.get("/days").await.status == 200).then_some(())
    })
    .await;
    assert!(
        server.read_log().contains(r#""route":"/events","status":499"#),
        "{}",
        server.read_log()
    );
}

async fn cancelled_reads_leave_database_sessions_usable(database: Database) {
    let server = Server::start(&database).await;
    server
        .send_tweets(
            &[generate_background_tweets(DATE, 300), build_story(DATE, 9, &QUAKE)].concat(),
        )
        .await;
    let paths = ["/frames?q=a&wait=true", "/events?all=true", "/bursts?method=fred&wait=true"];
    let mut expected_bodies = Vec::new();
    for path in paths {
        expected_bodies.push(server.get(path).await.expect_ok());
    }
    for round in 0..20 {
        let mut sockets = Vec::new();
        for path in paths.into_iter().chain([&*format!("/events?method=fred&k={}", round + 6)]) {
            sockets.push(send_raw_request(&server, &format_get(path)).await);
        }
        server.get("/readyz").await.expect_ok();
    }
    for (path, expected) in paths.into_iter().zip(expected_bodies) {
        assert_eq!(server.get(path).await.expect_ok(), expected, "{path}");
    }
    assert!(!server.read_log().contains("ERROR"), "{}", server.read_log());
}

#[tokio::test]
async fn disconnected_upload_is_stored_and_stops_waiting() {
    let database = Database::new_sqlite();
    let server = Server::start_with_config(&database, "role = 'api'").await;
    let request = format_post(
        "/tweets?wait=true&timeout=86400",
        &to_json_lines(&build_story(DATE, 9, &QUAKE)),
    );
    let mut socket = send_raw_request(&server, &request).await;
    socket.shutdown().await.unwrap();
    let response = read_raw_response(socket).await;
    assert!(response.contains(r#""accepted":8"#) && response.contains("pending"), "{response}");
}

#[tokio::test]
#[ignore = "needs Postgres: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn blocked_read_queries_do_not_take_the_sessions_of_writes() {
    let database = Database::new_postgres().await;
    let server = Server::start_with_config(&database, "role = 'api'").await;
    let mut lock_holder = PgConnection::connect(&database.url).await.unwrap();
    lock_holder.execute("BEGIN; LOCK TABLE label").await.unwrap();
    let mut sockets = Vec::new();
    for _ in 0..30 {
        sockets.push(send_raw_request(&server, &format_get("/evaluation")).await);
    }
    let blocked_sessions = "SELECT query FROM pg_stat_activity \
        WHERE datname = current_database() AND wait_event_type = 'Lock'";
    wait_until("five sessions wait for the lock", async || {
        (database.execute_sql(blocked_sessions).await.len() >= 5).then_some(())
    })
    .await;
    assert_writes_and_health_checks_succeed(&server).await;
    assert_eq!(database.execute_sql(blocked_sessions).await.len(), 5);
}

#[cfg(unix)]
#[tokio::test]
async fn connection_limit_fits_the_file_descriptor_limit() {
    let database = Database::new_sqlite();
    for (ulimit_option, is_reduced) in [("-n", true), ("-Sn", false)] {
        let mut command = std::process::Command::new("/bin/sh");
        let script = format!(r#"ulimit {ulimit_option} 200; exec "$@""#);
        command.env_clear().args(["-c", &script, "sh", env!("CARGO_BIN_EXE_tidings")]);
        command.args(["serve", "--listen", "127.0.0.1:0", "--database", &database.url]);
        let server = Server::spawn(&database, command).await;
        let event_streams = open_event_streams(&server, 210).await;
        assert_eq!(event_streams.len() < 210, is_reduced);
        assert_writes_and_health_checks_succeed(&server).await;
    }
}

#[tokio::test]
async fn unread_responses_count_against_the_memory_limit() {
    let database = Database::new_sqlite();
    let server =
        Server::start_with_config(&database, "limits.response_memory_bytes = 50_000_000").await;
    // Each response repeats the URLs, and is larger than the kernel's socket buffers.
    let tweet = json!({"text": "", "article": {"title": "Title", "url": "u".repeat(1_000_000)}});
    let request = format_post("/enrich", &json!({"tweets": vec![tweet; 8]}).to_string());
    let address = server.url.trim_start_matches("http://").parse().unwrap();
    let send_request = async || {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        let mut socket = socket.connect(address).await.unwrap();
        socket.write_all(request.as_bytes()).await.unwrap();
        (read_head(&mut socket).await, socket)
    };
    let stalled_responses = [send_request().await, send_request().await];
    assert!(stalled_responses.iter().all(|(head, _)| head.starts_with("HTTP/1.1 200")));
    let (head, socket) = send_request().await;
    assert!(head.starts_with("HTTP/1.1 503") && head.contains("retry-after"), "{head}");
    assert!(read_raw_response(socket).await.contains("response_memory_exhausted"));
    assert_writes_and_health_checks_succeed(&server).await;
    server.post("/analyze", json!({"texts": QUAKE}).to_string()).await.expect_ok();

    drop(stalled_responses);
    wait_until("the memory is released", async || {
        send_request().await.0.starts_with("HTTP/1.1 200").then_some(())
    })
    .await;
}

#[tokio::test]
async fn oversized_analysis_is_rejected() {
    let database = Database::new_sqlite();
    let server =
        Server::start_with_config(&database, "limits.response_memory_bytes = 1048576").await;
    let body = json!({"texts": vec!["a. ".repeat(100); 100]}).to_string();
    let detail = server.post("/analyze", body).await.expect_problem(413, "response_too_large");
    assert!(detail.contains("limits.response_memory_bytes"), "{detail}");

    let server = Server::start(&database).await;
    let body = json!({"texts": vec!["a. ".repeat(43_000); 64]}).to_string();
    let detail = server.post("/analyze", body).await.expect_problem(413, "too_many_tokens");
    assert!(detail.contains("2500000"), "{detail}");
}
