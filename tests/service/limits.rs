//! Tests invalid parameters and input that exceeds each limit.

use std::time::Duration;

use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

use crate::support::{
    Database, Server, on_both_databases,
    tweets::{generate_background_tweets, to_json_lines},
    wait_until,
};

on_both_databases!(slow_uploads_complete_without_blocking_other_uploads);

pub async fn send_raw_request(server: &Server, request: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

pub async fn read_raw_response(mut socket: TcpStream) -> String {
    let mut response = Vec::new();
    _ = socket.read_to_end(&mut response).await;
    String::from_utf8(response).unwrap()
}

const UNFINISHED_UPLOAD: &str =
    "POST /tweets HTTP/1.1\r\nhost: localhost\r\ncontent-length: 900000\r\n\r\n";

#[tokio::test]
async fn invalid_parameter_returns_400_with_its_name_and_value() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    let cases = [
        ("/events", "date", "2024-02-30"),
        ("/events", "date", "20240501"),
        ("/events", "date", ""),
        ("/events", "limit", "1001"),
        ("/events", "limit", "ten"),
        ("/events", "method", "magic"),
        ("/events", "cursor", "x"),
        ("/events", "wait", "maybe"),
        ("/events", "timeout", "NaN"),
        ("/events", "stream", "a/b"),
        ("/events", "min_confidence", "2"),
        ("/events", "baseline", "2024-05-02..2024-05-01"),
        ("/events", "q", "!!"),
        ("/events?method=fred", "k", "0"),
        ("/events?method=fred", "tau", "0.5"),
        ("/events?to=2024-05-01", "from", "2024-05-02"),
        ("/days?to=2024-05-01", "from", "2006-05-02"),
    ];
    for (path, name, value) in cases {
        let separator = if path.contains('?') { '&' } else { '?' };
        let detail = server
            .get(&format!("{path}{separator}{name}={value}"))
            .await
            .expect_problem(400, "invalid_parameter");
        assert!(detail.starts_with(&format!("`{name}` is `{value}`")), "{detail}");
    }
    assert!(
        server
            .get("/events?day=2024-05-01")
            .await
            .expect_problem(400, "unknown_parameter")
            .contains("date")
    );
    assert!(
        server.get("/elements").await.expect_problem(400, "invalid_parameter").contains("`text`")
    );
    server.get("/events?q=a%00").await.expect_problem(400, "invalid_parameter");
    server.get("/event").await.expect_problem(404, "route_not_found");
    server.post("/events", "").await.expect_problem(405, "method_not_allowed");
}

#[tokio::test]
async fn size_is_limited_after_decompression() {
    let database = Database::new_sqlite();
    let server = Server::start_with_config(&database, "limits.upload_bytes = 20000").await;
    let body = to_json_lines(&generate_background_tweets("2024-05-01", 400));
    assert!(
        server
            .post("/tweets", body.clone())
            .await
            .expect_problem(413, "body_too_large")
            .contains("20000")
    );
    let compressed_body = zstd::encode_all(body.as_bytes(), 3).unwrap();
    assert!(compressed_body.len() < 20_000);
    let error_response = server.post("/tweets", compressed_body).await;
    assert!(
        error_response.status == 413 && error_response.text.contains("20000"),
        "{error_response:?}"
    );
    server
        .post("/analyze", json!({"texts": vec![""; 20_001]}).to_string())
        .await
        .expect_problem(413, "too_many_texts");
    server.post("/analyze", "[".repeat(100_000)).await.expect_problem(400, "invalid_body");
}

#[tokio::test]
async fn streams_and_requests_are_limited() {
    let database = Database::new_sqlite();
    let server =
        Server::start_with_config(&database, "limits = { streams = 1, requests_per_second = 3 }")
            .await;
    server.put("/streams/a", json!({})).await.expect_ok();
    assert!(
        server
            .put("/streams/b", json!({}))
            .await
            .expect_problem(409, "too_many_streams")
            .contains("limits.streams")
    );
    let error_response = wait_until("the rate limit is exceeded", async || {
        Some(server.get("/days").await).filter(|response| response.status != 200)
    })
    .await;
    error_response.expect_problem(429, "rate_limited");
    assert!(error_response.headers.contains_key("retry-after"));
}

#[tokio::test]
async fn concurrent_uploads_are_limited() {
    let database = Database::new_sqlite();
    let server = Server::start_with_config(&database, "limits.concurrent_uploads = 1").await;
    let uploads = [
        send_raw_request(&server, UNFINISHED_UPLOAD).await,
        send_raw_request(&server, UNFINISHED_UPLOAD).await,
    ];
    let (error_response, _, _pending_uploads) =
        futures_util::future::select_all(uploads.map(|socket| Box::pin(read_raw_response(socket))))
            .await;
    assert!(
        error_response.starts_with("HTTP/1.1 429")
            && error_response.contains("limits.concurrent_uploads"),
        "{error_response}"
    );
    server
        .post("/tweets", to_json_lines(&generate_background_tweets("2024-05-01", 3)))
        .await
        .expect_ok();
}

#[tokio::test]
async fn stalled_client_is_disconnected() {
    let database = Database::new_sqlite();
    let server = Server::start_with_config(&database, "limits.idle_seconds = 1").await;
    let stalled_header_socket =
        send_raw_request(&server, "GET /events HTTP/1.1\r\nhost: loc").await;
    let stalled_body_response = read_raw_response(
        send_raw_request(
            &server,
            &[UNFINISHED_UPLOAD, &to_json_lines(&generate_background_tweets("2024-05-01", 3))]
                .concat(),
        )
        .await,
    )
    .await;
    assert!(
        stalled_body_response.starts_with("HTTP/1.1 408")
            && stalled_body_response.contains("\"accepted\":3"),
        "{stalled_body_response}"
    );
    assert!(!read_raw_response(stalled_header_socket).await.contains("200"));
}

async fn slow_uploads_complete_without_blocking_other_uploads(database: Database) {
    let server = Server::start_with_config(&database, "limits.concurrent_uploads = 1").await;
    let large_body = to_json_lines(&generate_background_tweets("2024-05-01", 600));
    let tweets = generate_background_tweets("2024-05-02", 1500);
    let (first_line, remaining_lines) = (to_json_lines(&tweets[..1]), to_json_lines(&tweets[1..]));
    let head = format!(
        "POST /tweets?stream=live HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\
         content-length: {}\r\n\r\n",
        first_line.len() + remaining_lines.len()
    );
    let mut slow_socket = send_raw_request(&server, &[head, first_line].concat()).await;
    let is_stored = async || (server.get("/streams/live").await.status == 200).then_some(());
    wait_until("the slow sender's first tweet is stored", is_stored).await;
    let is_admitted =
        async || (server.post("/tweets", large_body.clone()).await.status == 200).then_some(());
    wait_until("a large upload is admitted", is_admitted).await;

    // Slow clients fill the other three slow-upload slots, and the next one is rejected.
    let mut slow_uploads = JoinSet::new();
    let find_rejection = async || {
        let (mut response, mut body_writer) =
            send_raw_request(&server, UNFINISHED_UPLOAD).await.into_split();
        tokio::spawn(async move {
            while body_writer.write_all(b" ").await.is_ok() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        });
        slow_uploads.spawn(async move {
            let mut text = String::new();
            _ = response.read_to_string(&mut text).await;
            text
        });
        let mut responses = std::iter::from_fn(|| slow_uploads.try_join_next()).map(Result::unwrap);
        responses.find(|response| response.contains("slow ones"))
    };
    let error_response = wait_until("slow uploads are limited", find_rejection).await;
    assert!(error_response.starts_with("HTTP/1.1 429"), "{error_response}");
    wait_until("a large upload is still admitted", is_admitted).await;

    slow_socket.write_all(remaining_lines.as_bytes()).await.unwrap();
    let final_response = read_raw_response(slow_socket).await;
    assert!(final_response.contains("\"accepted\":1500"), "{final_response}");
}
