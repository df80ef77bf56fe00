//! Tests the server-sent events of `GET /events/live`.

use std::collections::BTreeSet;

use reqwest::{Method, Response};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpSocket};

use crate::support::{
    Database, Server, find_event_about, on_both_databases,
    tweets::{QUAKE, build_news_day, build_story},
    wait_until,
};

on_both_databases!(
    event_lifecycle_is_streamed_from_another_node,
    client_resumes_from_its_last_event_id,
    client_that_cannot_resume_receives_a_reset,
);

const DAY: &str = "2024-05-02";

pub struct SseClient {
    response: Response,
    buffer: Vec<u8>,
    last_event_id: String,
}

impl SseClient {
    pub async fn connect(server: &Server, last_event_id: &str) -> Self {
        let request = server
            .build_request(Method::GET, "/events/live")
            .header("last-event-id", last_event_id);
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        let mut client =
            Self { response, buffer: Vec::new(), last_event_id: last_event_id.to_owned() };
        assert!(client.read_block().await.unwrap().contains("retry"));
        client
    }

    /// Reads up to the next blank line. Returns `None` if the server has closed the stream.
    async fn read_block(&mut self) -> Option<String> {
        loop {
            if let Some(end_index) = memchr::memmem::find(&self.buffer, b"\n\n") {
                let block =
                    String::from_utf8(self.buffer.drain(..end_index + 2).collect()).unwrap();
                if let Some(id) = find_field(&block, "id: ") {
                    self.last_event_id = id.to_owned();
                }
                return Some(block);
            }
            self.buffer.extend(self.response.chunk().await.unwrap()?);
        }
    }

    /// Returns the JSON payload of the next message that has a `data` field.
    pub async fn read_message(&mut self) -> Value {
        wait_until("a message is received", async || {
            let block = self.read_block().await.expect("the stream ended");
            let data: Value = serde_json::from_str(find_field(&block, "data: ")?).unwrap();
            assert_eq!(find_field(&block, "event: "), data["type"].as_str());
            Some(data)
        })
        .await
    }

    async fn wait_for_close(mut self) {
        wait_until("the stream ends", async || self.read_block().await.is_none().then_some(()))
            .await;
    }
}

fn find_field<'a>(block: &'a str, prefix: &str) -> Option<&'a str> {
    block.lines().find_map(|line| line.strip_prefix(prefix))
}

async fn event_lifecycle_is_streamed_from_another_node(database: Database) {
    let writer_node = Server::start(&database).await;
    let reader_node = Server::start_with_config(&database, "role = 'api'").await;
    let (mut client, mut other_client) =
        (SseClient::connect(&reader_node, "").await, SseClient::connect(&reader_node, "").await);

    let quake_tweets = build_story(DAY, 9, &QUAKE);
    writer_node.send_tweets(&quake_tweets[..6]).await;
    let event = find_event_about(&writer_node.get_events(DAY).await, "Valparaiso").clone();
    let id = &event["id"];
    let new_message =
        json!({"type": "new", "stream": "default", "date": DAY, "event_id": id, "event": event});
    assert_eq!(
        (&client.read_message().await, &other_client.read_message().await),
        (&new_message, &new_message)
    );

    writer_node.send_tweets(&quake_tweets[6..]).await;
    let updated_message = client.read_message().await;
    assert_eq!((&updated_message["type"], &updated_message["event_id"]), (&json!("updated"), id));
    assert_eq!(updated_message["event"]["tweet_count"], 8);

    writer_node.delete(&format!("/tweets?date={DAY}&wait=true")).await.expect_ok();
    let removed_message =
        json!({"type": "removed", "stream": "default", "date": DAY, "event_id": id});
    assert_eq!(client.read_message().await, removed_message);

    // A replay must not expose deleted text.
    assert_eq!(SseClient::connect(&reader_node, "0-0").await.read_message().await, removed_message);
}

async fn client_resumes_from_its_last_event_id(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_story("2024-03-01", 9, &QUAKE)).await;
    let mut last_event_id = SseClient::connect(&server, "").await.last_event_id;
    server.send_tweets(&build_news_day(DAY)).await;
    let events = server.get_events(DAY).await["events"].as_array().unwrap().clone();
    drop(server);

    let server = Server::start(&database).await;
    for event in events {
        let mut client = SseClient::connect(&server, &last_event_id).await;
        assert_eq!(client.read_message().await["event"], event);
        last_event_id = client.last_event_id;
    }

    let merge_query =
        format!("SELECT stream_id, last_change + 1, 'merged', '{DAY}', 'e1', 'e2' FROM stream");
    database.execute_sql(&format!("INSERT INTO event_change {merge_query}")).await;
    database.execute_sql("UPDATE stream SET last_change = last_change + 1").await;
    let merged_message = json!({"type": "merged", "stream": "default", "date": DAY, "event_id": "e1", "successor_id": "e2"});
    assert_eq!(
        SseClient::connect(&server, &last_event_id).await.read_message().await,
        merged_message
    );
}

async fn client_that_cannot_resume_receives_a_reset(database: Database) {
    let server = Server::start(&database).await;
    server.send_tweets(&build_news_day(DAY)).await;
    let mut current_client = SseClient::connect(&server, "").await;
    database.execute_sql("DELETE FROM event_change WHERE number = 1").await;
    let reset_message = json!({"type": "reset", "stream": "default"});
    for last_event_id in ["1-0", "1-999", "7-1", "nonsense", "1--9223372036854775808"] {
        let mut client = SseClient::connect(&server, last_event_id).await;
        assert_eq!(
            (&client.read_message().await, &client.last_event_id),
            (&reset_message, &current_client.last_event_id)
        );
    }

    server.delete("/streams/default").await.expect_ok();
    assert_eq!(current_client.read_message().await, reset_message);
    server.send_tweets(&build_story(DAY, 9, &QUAKE)).await;
    assert_eq!(current_client.read_message().await["type"], "new");
}

#[tokio::test]
async fn idle_stream_sends_heartbeats_and_closes_when_keys_change() {
    let database = Database::new_sqlite();
    let server = Server::start_with_config(&database, "limits.idle_seconds = 2").await;
    let mut client = SseClient::connect(&server, "").await;
    assert!(client.read_block().await.unwrap().starts_with(':'));
    database.run_command(&["keys", "create", "first"]);
    client.wait_for_close().await;
    server.get("/events/live").await.expect_problem(401, "missing_key");
}

#[tokio::test]
async fn rate_limited_client_receives_a_retry_delay() {
    let database = Database::new_sqlite();
    let config = "limits.requests_per_second = 1\naccess.allowed_origins = ['https://app.test']";
    let server = Server::start_with_config(&database, config).await;
    let response = wait_until("the rate limit is exceeded", async || {
        let request =
            server.build_request(Method::GET, "/events/live").header("last-event-id", "0-0");
        let response = request.header("origin", "https://app.test").send().await.unwrap();
        assert_eq!(response.status(), 200);
        response.headers().contains_key("retry-after").then_some(response)
    })
    .await;
    assert_eq!(response.headers()["access-control-allow-origin"], "https://app.test");
    assert_eq!(response.text().await.unwrap(), ": 429 Too Many Requests\nretry: 2000\n\n");
}

#[cfg(unix)]
#[tokio::test]
async fn stream_closes_on_server_shutdown() {
    let database = Database::new_sqlite();
    let mut server = Server::start(&database).await;
    let client = SseClient::connect(&server, "").await;
    crate::faults::send_signal(&server, "TERM");
    client.wait_for_close().await;
    assert!(server.process.wait().unwrap().success());
    assert!(!server.read_log().contains("still in flight"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn stalled_client_is_disconnected_without_blocking_others() {
    let database = Database::new_sqlite();
    let server = Server::start_with_config(&database, "limits.idle_seconds = 2").await;
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(1).unwrap();
    let address = server.url.trim_start_matches("http://").parse().unwrap();
    let mut stalled_socket = socket.connect(address).await.unwrap();
    let request = "GET /events/live HTTP/1.1\r\nhost: localhost\r\nlast-event-id: 0-0\r\n\r\n";
    stalled_socket.write_all(request.as_bytes()).await.unwrap();

    let mut client = SseClient::connect(&server, "").await;
    let dates = BTreeSet::from(["2024-01-01", "2024-03-01", "2024-05-01"]);
    server
        .send_tweets(&dates.iter().flat_map(|date| build_news_day(date)).collect::<Vec<_>>())
        .await;
    let mut pending_dates = dates;
    while !pending_dates.is_empty() {
        pending_dates.remove(client.read_message().await["date"].as_str().unwrap());
    }
    wait_until("the stalled client is dropped", async || {
        stalled_socket.write_all(b"\r\n").await.err()
    })
    .await;
}
