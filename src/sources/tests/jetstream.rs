use std::time::Duration;

use futures_util::SinkExt;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::Request;

use super::{InMemorySink, run_with_server};
use crate::config::JetstreamSource;
use crate::sources::jetstream::{JetstreamTiming, run_jetstream_with_timing};

const FAST_TIMING: JetstreamTiming = JetstreamTiming {
    max_batch_delay: Duration::from_millis(5),
    idle_timeout: Duration::from_secs(100),
    min_retry_delay: Duration::from_millis(1),
    max_retry_delay: Duration::from_millis(10),
};

/// Converts `second`, an offset on the mock's clock, to Unix microseconds.
fn to_time_us(second: i64) -> i64 {
    (1_700_000_000 + second) * 1_000_000
}

fn build_commit(second: i64, operation: &str, text: &str) -> Message {
    let record = json!({"text": text, "createdAt": "2023-11-14T22:13:20Z"});
    let commit = json!({"operation": operation, "collection": "app.bsky.feed.post", "rkey": second.to_string(), "record": record});
    Message::text(
        json!({"did": "did:plc:a", "time_us": to_time_us(second), "kind": "commit", "commit": commit})
            .to_string(),
    )
}

/// A post on a `/subscribe` endpoint that sends sequence numbers.
fn build_sequenced_post(second: i64, seq: i64, text: &str) -> Message {
    let message = build_commit(second, "create", text);
    let mut event: serde_json::Value = serde_json::from_str(message.to_text().unwrap()).unwrap();
    event["cursor"] = seq.into();
    Message::text(event.to_string())
}

struct MockJetstreamServer(TcpListener);

struct MockConnection {
    socket: WebSocketStream<TcpStream>,
    query: String,
    authorization: Option<String>,
}

impl MockJetstreamServer {
    async fn start() -> (Self, JetstreamSource) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("ws://jo:p%40ss@{}/subscribe", listener.local_addr().unwrap());
        let source = JetstreamSource {
            url: url.parse().unwrap(),
            stream: "s".into(),
            keywords: vec!["quay".into()],
        };
        (Self(listener), source)
    }

    /// Accepts the next connection that completes its handshake, and sends it `messages`.
    #[allow(clippy::result_large_err, reason = "the library sets the callback's type")]
    async fn serve_messages(&self, messages: impl IntoIterator<Item = Message>) -> MockConnection {
        let (mut query, mut authorization) = (String::new(), None);
        let mut socket = loop {
            let capture_request = |request: &Request, response| {
                query = request.uri().query().unwrap().to_owned();
                authorization = request
                    .headers()
                    .get("authorization")
                    .map(|value| value.to_str().unwrap().to_owned());
                Ok(response)
            };
            let (stream, _) = self.0.accept().await.unwrap();
            if let Ok(socket) = tokio_tungstenite::accept_hdr_async(stream, capture_request).await {
                break socket;
            }
        };
        for message in messages {
            socket.send(message).await.unwrap();
        }
        MockConnection { socket, query, authorization }
    }
}

impl MockConnection {
    fn parse_cursor(&self) -> Option<i64> {
        self.query.split_once("cursor=").map(|(_, cursor)| cursor.parse().unwrap())
    }
}

#[tokio::test]
async fn stores_matching_posts_and_all_deletions() {
    let ((mock, source), sink) = (MockJetstreamServer::start().await, InMemorySink::default());
    run_with_server(
        |cancel| run_jetstream_with_timing(source, FAST_TIMING, &sink, cancel),
        async {
            let messages = [
                build_commit(1, "create", "Quay shut"),
                Message::text("{oops"),
                build_commit(2, "delete", ""),
                build_commit(3, "create", "other"),
            ];
            let connection = mock.serve_messages(messages).await;
            assert_eq!(
                connection.query,
                "wantedCollections=app.bsky.feed.post&wantedCollections=app.bsky.feed.repost"
            );
            assert_eq!(connection.authorization.as_deref(), Some("Basic am86cEBzcw=="));
            sink.wait_until(|contents| contents.state == Some(to_time_us(3).to_string())).await;
        },
    )
    .await;
    let contents = sink.get_contents();
    assert_eq!(
        contents.records,
        ["Quay shut", "!invalid_json", "-at://did:plc:a/app.bsky.feed.post/2"]
    );
    assert!(contents.lag_seconds.unwrap() > 86_400.0);
}

#[tokio::test]
async fn rewinds_cursor_after_disconnect_or_restart() {
    let ((mock, source), sink) = (MockJetstreamServer::start().await, InMemorySink::default());
    let slow_batch_timing =
        JetstreamTiming { max_batch_delay: Duration::from_secs(100), ..FAST_TIMING };
    run_with_server(
        |cancel| run_jetstream_with_timing(source.clone(), slow_batch_timing, &sink, cancel),
        async {
            mock.serve_messages([build_commit(10, "create", "quay")]).await;
            assert_eq!(
                mock.serve_messages([build_commit(9, "create", "again")]).await.parse_cursor(),
                Some(to_time_us(8))
            );
            // That connection did not advance the cursor, so another rewind might never make progress.
            assert_eq!(mock.serve_messages([]).await.parse_cursor(), Some(to_time_us(10)));
        },
    )
    .await;
    assert_eq!(sink.get_contents().records, ["quay"]);

    let (mock, source) = MockJetstreamServer::start().await;
    run_with_server(
        |cancel| run_jetstream_with_timing(source, FAST_TIMING, &sink, cancel),
        async {
            assert_eq!(mock.serve_messages([]).await.parse_cursor(), Some(to_time_us(8)));
        },
    )
    .await;
}

#[tokio::test]
async fn batch_is_requested_again_after_store_failure() {
    let ((mock, source), sink) = (MockJetstreamServer::start().await, InMemorySink::default());
    sink.0.lock().unwrap().remaining_failure_count = 1;
    run_with_server(
        |cancel| run_jetstream_with_timing(source, FAST_TIMING, &sink, cancel),
        async {
            let _first_connection = mock.serve_messages([build_commit(10, "create", "quay")]).await;
            let second_connection = mock.serve_messages([build_commit(10, "create", "quay")]).await;
            assert_eq!(second_connection.parse_cursor(), Some(to_time_us(8)));
            sink.wait_until(|contents| contents.records == ["quay"]).await;
        },
    )
    .await;
}

#[tokio::test]
async fn stalled_handshake_and_ping_only_connection_time_out() {
    let ((mock, source), sink) = (MockJetstreamServer::start().await, InMemorySink::default());
    let timing = JetstreamTiming { idle_timeout: Duration::from_millis(200), ..FAST_TIMING };
    run_with_server(|cancel| run_jetstream_with_timing(source, timing, &sink, cancel), async {
        let _stalled_socket = mock.0.accept().await.unwrap();
        let mut ping_connection = mock.serve_messages([]).await;
        while ping_connection.socket.send(Message::Ping(Vec::new().into())).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        while sink.get_contents().records.is_empty() {
            mock.serve_messages([build_commit(1, "create", "quay")]).await;
        }
    })
    .await;
    assert_eq!(sink.get_contents().records[0], "quay");
}

#[tokio::test]
async fn time_cursor_is_replaced_by_seq_once_the_server_sends_one() {
    let ((mock, source), sink) = (MockJetstreamServer::start().await, InMemorySink::default());
    sink.0.lock().unwrap().state = Some(to_time_us(10).to_string());
    run_with_server(
        |cancel| run_jetstream_with_timing(source, FAST_TIMING, &sink, cancel),
        async {
            assert_eq!(
                mock.serve_messages([build_sequenced_post(11, 700, "quay")]).await.parse_cursor(),
                Some(to_time_us(8))
            );
            let messages = [build_sequenced_post(11, 700, "a"), build_sequenced_post(90, 750, "b")];
            assert_eq!(mock.serve_messages(messages).await.parse_cursor(), Some(700));
            assert_eq!(mock.serve_messages([]).await.parse_cursor(), Some(750));
        },
    )
    .await;
    assert_eq!(sink.get_contents().state, Some(format!("{}:750", to_time_us(90))));
}

#[tokio::test]
async fn seq_from_another_instance_resumes_by_time() {
    for first_event in [
        build_sequenced_post(12, 40, "quay at the live tip"),
        build_sequenced_post(5_000, 700, "quay after a gap"),
        build_sequenced_post(-5_000, 700, "quay long before"),
        build_commit(10, "create", "quay without a sequence number"),
    ] {
        let ((mock, source), sink) = (MockJetstreamServer::start().await, InMemorySink::default());
        sink.0.lock().unwrap().state = Some(format!("{}:700", to_time_us(10)));
        run_with_server(
            |cancel| run_jetstream_with_timing(source, FAST_TIMING, &sink, cancel),
            async {
                assert_eq!(mock.serve_messages([first_event]).await.parse_cursor(), Some(700));
                assert_eq!(
                    mock.serve_messages([build_sequenced_post(11, 30, "quay")])
                        .await
                        .parse_cursor(),
                    Some(to_time_us(8))
                );
                assert_eq!(mock.serve_messages([]).await.parse_cursor(), Some(30));
            },
        )
        .await;
        assert_eq!(sink.get_contents().records, ["quay"]);
    }
}
