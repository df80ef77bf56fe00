use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::{InMemorySink, run_with_server};
use crate::config::FeedSource;
use crate::sources::feeds::{PollLimits, run_feed_with_limits};

const FAST_LIMITS: PollLimits = PollLimits {
    interval: Duration::from_millis(1),
    timeout: Duration::from_secs(100),
    max_bytes: 500,
};
const OK_WITH_VALIDATORS: &str =
    "200 OK\r\netag: \"v1\"\r\nlast-modified: Fri, 05 Jun 2020 14:30:07 GMT";

fn build_rss(title: &str) -> String {
    format!("<rss version=\"2.0\"><channel><item><title>{title}</title></item></channel></rss>")
}

struct MockFeedServer(TcpListener);

impl MockFeedServer {
    async fn start_server() -> (Self, FeedSource) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let source =
            toml::from_str(&format!("url = 'http://{}/rss'", listener.local_addr().unwrap()));
        (Self(listener), source.unwrap())
    }

    /// Accepts the next connection. Returns it with the request line and headers.
    async fn accept_request(&self) -> (BufReader<TcpStream>, String) {
        let mut stream = BufReader::new(self.0.accept().await.unwrap().0);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await.unwrap() > 0 {}
        (stream, head)
    }

    /// Responds to the next request. Returns its request line and headers.
    async fn send_response(&self, status_and_headers: &str, body: impl AsRef<[u8]>) -> String {
        let (mut stream, request) = self.accept_request().await;
        let head = format!("HTTP/1.1 {status_and_headers}\r\nconnection: close\r\n\r\n");
        stream.write_all(&[head.as_bytes(), body.as_ref()].concat()).await.unwrap();
        request
    }
}

#[tokio::test]
async fn sends_conditional_requests_and_stores_each_version_once() {
    let ((mock, source), sink) = (MockFeedServer::start_server().await, InMemorySink::default());
    run_with_server(|cancel| run_feed_with_limits(source, FAST_LIMITS, &sink, cancel), async {
        assert!(
            !mock
                .send_response(OK_WITH_VALIDATORS, build_rss("one"))
                .await
                .contains("if-none-match")
        );
        let request = mock.send_response("304 Not Modified", "").await;
        assert!(
            request.contains("if-none-match: \"v1\"") && request.contains("if-modified-since: Fri")
        );
        mock.send_response("200 OK", build_rss("one")).await;
        let latin1_body: Vec<u8> =
            build_rss("café").chars().map(|character| character as u8).collect();
        mock.send_response("200 OK\r\ncontent-type: text/xml; charset=ISO-8859-1", latin1_body)
            .await;
        mock.accept_request().await
    })
    .await;
    assert_eq!(sink.get_contents().records, ["one", "café"]);
}

#[tokio::test]
async fn failed_poll_saves_no_validators() {
    let ((mock, source), sink) = (MockFeedServer::start_server().await, InMemorySink::default());
    sink.0.lock().unwrap().remaining_failure_count = 1;
    run_with_server(|cancel| run_feed_with_limits(source, FAST_LIMITS, &sink, cancel), async {
        mock.send_response("500 Oops", build_rss("failed")).await;
        mock.send_response(OK_WITH_VALIDATORS, build_rss(&"large".repeat(100))).await;
        mock.send_response(OK_WITH_VALIDATORS, "<html>Sign in</html>").await;
        mock.send_response(OK_WITH_VALIDATORS, r#"{"status":"error"}"#).await;
        mock.send_response(OK_WITH_VALIDATORS, build_rss("not stored")).await;
        assert!(
            !mock
                .send_response(OK_WITH_VALIDATORS, build_rss("stored"))
                .await
                .contains("if-none-match")
        );
        mock.accept_request().await
    })
    .await;
    assert_eq!(sink.get_contents().records, ["stored"]);
}

#[tokio::test]
async fn stalled_response_times_out() {
    let ((mock, source), sink) = (MockFeedServer::start_server().await, InMemorySink::default());
    let limits = PollLimits { timeout: Duration::from_millis(200), ..FAST_LIMITS };
    run_with_server(|cancel| run_feed_with_limits(source, limits, &sink, cancel), async {
        let (mut stalled, _) = mock.accept_request().await;
        stalled.write_all(b"HTTP/1.1 200 OK\r\n\r\n<rss").await.unwrap();
        sink.wait_until(|contents| contents.lag_seconds.is_some()).await;
    })
    .await;
    let contents = sink.get_contents();
    assert!(contents.records.is_empty() && contents.state.is_none());
}
