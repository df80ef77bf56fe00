//! Tests Jetstream and feed polling through the real server, against mocks on loopback.

use futures_util::SinkExt;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, handshake::server::Request},
};

use crate::support::{Database, Server, on_both_databases, wait_until};

on_both_databases!(
    jetstream_resumes_by_seq_and_logs_server_notices,
    polled_feed_resolves_links_and_times_without_storing_secrets,
    resent_abbreviated_time_is_corrected_and_not_duplicated,
);

const V2_PATH: &str = "/xrpc/network.bsky.jetstream.subscribeEvents";

struct MockServer {
    listener: TcpListener,
    address: String,
}

impl MockServer {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self { address: listener.local_addr().unwrap().to_string(), listener }
    }

    async fn accept_connection(&self) -> TcpStream {
        let accept =
            tokio::time::timeout(std::time::Duration::from_secs(120), self.listener.accept());
        accept.await.expect("timed out waiting for a connection").unwrap().0
    }

    /// Responds to the next HTTP request, and returns its request line.
    async fn send_response(&self, status_and_headers: &str, body: &str) -> String {
        let mut stream = BufReader::new(self.accept_connection().await);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await.unwrap() > 0 {}
        let response = format!("HTTP/1.1 {status_and_headers}\r\nconnection: close\r\n\r\n{body}");
        stream.write_all(response.as_bytes()).await.unwrap();
        head.lines().next().unwrap().to_owned()
    }

    /// Sends `frames` on the next WebSocket connection, and returns it with its query string.
    #[allow(clippy::result_large_err, reason = "the library sets the callback's type")]
    async fn send_frames(&self, frames: &[Value]) -> (WebSocketStream<TcpStream>, String) {
        let mut query = String::new();
        let record_query = |request: &Request, response| {
            query = request.uri().query().unwrap().to_owned();
            Ok(response)
        };
        let stream = self.accept_connection().await;
        let mut socket = tokio_tungstenite::accept_hdr_async(stream, record_query).await.unwrap();
        for frame in frames {
            socket.send(Message::text(frame.to_string())).await.unwrap();
        }
        (socket, query)
    }
}

async fn wait_for_log(server: &Server, expected: &str) {
    let description = format!("the log contains {expected:?}");
    wait_until(&description, async || server.read_log().contains(expected).then_some(())).await;
}

async fn jetstream_resumes_by_seq_and_logs_server_notices(database: Database) {
    let mock = MockServer::start().await;
    let config =
        format!("[[jetstream]]\nurl = 'ws://{}{V2_PATH}?kinds=commit&key=hunter2'", mock.address);
    let server = Server::start_with_config(&database, &config).await;
    let time = Timestamp::from_second(Timestamp::now().as_second() - 5).unwrap();
    let post = json!({"$type": "message", "payload": {
        "$type": "network.bsky.jetstream.subscribeEvents#commit", "seq": 700, "did": "did:plc:a",
        "time": "2020-06-05T14:30:07Z", "witnessedAt": time, "operation": "create",
        "collection": "app.bsky.feed.post", "rkey": "1",
        "record": {"text": "The quay is shut for a week", "createdAt": "2020-06-05T14:30:07Z"},
    }});
    let error = json!({"$type": "error", "error": "ConsumerTooSlow", "message": "reconnect"});
    let (_socket, query) = mock.send_frames(&[post, error]).await;
    assert_eq!(
        query,
        "key=hunter2&collections=app.bsky.feed.post&collections=app.bsky.feed.repost\
         &kinds=commit&kinds=account"
    );
    let request = mock.send_response("400 Bad Request", r#"{"error":"CursorTooOld"}"#).await;
    assert!(request.contains("&cursor=700 "), "{request}");
    let info = json!({"$type": "message", "payload": {
        "$type": "network.bsky.jetstream.subscribeEvents#info", "name": "OutdatedCursor",
    }});
    let (_socket, query) = mock.send_frames(&[info]).await;
    assert!(query.ends_with(&format!("&cursor={}", time.as_microsecond() - 2_000_000)), "{query}");
    for expected in ["sent ConsumerTooSlow", "CursorTooOld", "sent OutdatedCursor"] {
        wait_for_log(&server, expected).await;
    }
    assert!(!server.read_log().contains("hunter2"));
    assert_eq!(
        database.execute_sql("SELECT text FROM tweet").await,
        ["The quay is shut for a week"]
    );
}

#[tokio::test]
async fn jetstream_v1_logs_a_silent_clamp_and_a_silent_drop() {
    let (database, mock) = (Database::new_sqlite(), MockServer::start().await);
    let config = format!("[[jetstream]]\nurl = 'ws://{}/subscribe'", mock.address);
    let server = Server::start_with_config(&database, &config).await;
    let build_event = |hours_ago, seq| {
        let time = Timestamp::now() - SignedDuration::from_hours(hours_ago);
        json!({"did": "did:plc:a", "kind": "identity", "time_us": time.as_microsecond(), "cursor": seq})
    };
    mock.send_frames(&[build_event(50, 700)]).await;
    // The server clamps first the `seq` and then the time to its lookback window.
    assert!(mock.send_frames(&[build_event(36, 9_000)]).await.1.ends_with("&cursor=700"));
    mock.send_frames(&[build_event(36, 9_000)]).await;
    assert!(mock.send_frames(&[]).await.1.ends_with("&cursor=9000"));
    wait_for_log(&server, "OutdatedCursor").await;
    wait_for_log(&server, "ConsumerTooSlow").await;
}

#[tokio::test]
async fn jetstream_uses_https_proxy_except_for_no_proxy_hosts() {
    for no_proxy in ["", "127.0.0.1"] {
        let (proxy, origin) = (MockServer::start().await, MockServer::start().await);
        let database = Database::new_sqlite();
        database.write_file(
            "a.toml",
            format!("[[jetstream]]\nurl = 'wss://{}/subscribe'", origin.address),
        );
        let mut command =
            database.build_command(&["serve", "--listen", "127.0.0.1:0", "--config", "a.toml"]);
        command.env("HTTPS_PROXY", format!("http://{}", proxy.address)).env("NO_PROXY", no_proxy);
        let _server = Server::spawn(&database, command).await;
        if no_proxy.is_empty() {
            let request = proxy.send_response("502 Bad Gateway", "").await;
            assert_eq!(request, format!("CONNECT {} HTTP/1.1", origin.address));
        } else {
            const TLS_HANDSHAKE_RECORD: u8 = 22;
            assert_eq!(
                origin.accept_connection().await.read_u8().await.unwrap(),
                TLS_HANDSHAKE_RECORD
            );
        }
    }
}

#[tokio::test]
async fn jetstream_url_with_unsupported_parameter_is_rejected_at_start() {
    let (database, mock) = (Database::new_sqlite(), MockServer::start().await);
    for (name, value) in [("compress", "true"), ("zstdDictionary", "1"), ("requireHello", "true")] {
        let url = format!("ws://{}/subscribe?key=hunter2&{name}={value}", mock.address);
        database.write_file("a.toml", format!("[[jetstream]]\nurl = '{url}'"));
        let error = database.run_failing_command(&[
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--config",
            "a.toml",
        ]);
        assert!(error.contains(&format!("`{name}`")) && !error.contains("hunter2"), "{error}");
    }
}

async fn polled_feed_resolves_links_and_times_without_storing_secrets(database: Database) {
    let mock = MockServer::start().await;
    let config = format!("[[feeds]]\nurl = 'http://jo:hunter2@{}/feed?key=hunter2'", mock.address);
    let server = Server::start_with_config(&database, &config).await;
    server.put("/streams/default", json!({"timezone": "Asia/Shanghai"})).await.expect_ok();
    let location = format!("http://jo:hunter2@{}/news/rss?key=hunter2", mock.address);
    mock.send_response(&format!("302 Found\r\nlocation: {location}"), "").await;
    let items = ["quay", "#pier"].map(|link| {
        format!("<item><title>{link}</title><link>{link}</link><pubDate>Fri, 05 Jun 2020 22:30:07 CST</pubDate></item>")
    });
    mock.send_response(
        "200 OK",
        &format!("<rss version='2.0'><channel>{}</channel></rss>", items.concat()),
    )
    .await;
    let export = wait_until("the articles are stored", async || {
        Some(database.run_command(&["export"])).filter(|export| export.contains("#pier"))
    })
    .await;
    assert!(export.contains(&format!("http://{}/news/quay", mock.address)), "{export}");
    assert!(export.contains("2020-06-05T14:30:07Z") && !export.contains("hunter2"), "{export}");
}

#[tokio::test]
async fn polled_feed_honours_retry_after_date() {
    let (database, mock) = (Database::new_sqlite(), MockServer::start().await);
    let config = format!("[[feeds]]\nurl = 'http://{}/feed'", mock.address);
    let server = Server::start_with_config(&database, &config).await;
    let headers =
        "date: Fri, 05 Jun 2020 14:30:07 GMT\r\nretry-after: Fri, 05 Jun 2020 16:30:07 GMT";
    mock.send_response(&format!("429 Too Many Requests\r\n{headers}"), "").await;
    wait_for_log(&server, r#""pause":"7200s""#).await;
}

async fn resent_abbreviated_time_is_corrected_and_not_duplicated(database: Database) {
    let server = Server::start(&database).await;
    let tweets = [
        json!({"user": "ferry", "text": "The quay is shut for a week", "created_at": "2020-06-05 22:30:07 CST"}),
    ];
    assert_eq!(server.send_tweets(&tweets).await["dates"], json!(["2020-06-06"]));
    server.put("/streams/default", json!({"timezone": "Asia/Shanghai"})).await.expect_ok();
    server.send_tweets(&tweets).await;
    assert_eq!(
        database.execute_sql("SELECT CAST(created_at AS TEXT) FROM tweet").await,
        ["1591367407000"]
    );
}
