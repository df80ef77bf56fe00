//! A running `tidings serve`, and a client for it.

use std::{
    fs::File,
    path::PathBuf,
    process::{Child, Command},
};

use reqwest::{Body, Client, Method, RequestBuilder, header::HeaderMap};
use serde_json::Value;

use super::{Database, wait_until};

/// A `tidings serve` child process, killed on drop.
pub struct Server {
    pub process: Child,
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    client: Client,
    log_path: PathBuf,
}

#[derive(Debug)]
pub struct TestResponse {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl TestResponse {
    pub async fn from_request(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap(),
        }
    }

    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// Asserts that the status is 200, and returns the JSON body.
    #[track_caller]
    pub fn expect_ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.parse_json()
    }

    /// Asserts an error response with `expected_status` and `expected_code`, and returns its `detail`.
    #[track_caller]
    pub fn expect_problem(&self, expected_status: u16, expected_code: &str) -> String {
        let problem = self.parse_json();
        assert_eq!(
            (self.status, problem["code"].as_str()),
            (expected_status, Some(expected_code)),
            "{}",
            self.text
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
        problem["detail"].as_str().unwrap().to_owned()
    }
}

impl Server {
    pub async fn start(database: &Database) -> Self {
        Self::start_with_config(database, "").await
    }

    /// Starts a server whose config file contains the TOML text `config`.
    pub async fn start_with_config(database: &Database, config: &str) -> Self {
        let config_path = database.write_file(&format!("{:x}.toml", fastrand::u64(..)), config);
        let mut command = database.build_command(&["serve", "--listen", "127.0.0.1:0", "--config"]);
        command.arg(config_path);
        Self::spawn(database, command).await
    }

    /// Spawns the `serve` process `command`, and reads its listen address from its log.
    pub async fn spawn(database: &Database, mut command: Command) -> Self {
        let log_path = database.directory().join(format!("{:x}.log", fastrand::u64(..)));
        let process = command.stderr(File::create(&log_path).unwrap()).spawn().unwrap();
        let client = tidings::sources::create_client_builder().no_proxy().build().unwrap();
        let mut server = Self { process, url: String::new(), client, log_path };
        server.url = wait_until("the server listens", async || {
            assert!(
                server.process.try_wait().unwrap().is_none(),
                "the server exited during startup: {}",
                server.read_log()
            );
            let lines = server.read_log();
            let mut lines =
                lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let listening_record = lines.find(|line| line["message"] == "listening")?;
            Some(listening_record["url"].as_str()?.replace("0.0.0.0", "127.0.0.1"))
        })
        .await;
        server
    }

    pub fn read_log(&self) -> String {
        std::fs::read_to_string(&self.log_path).unwrap()
    }

    pub fn build_request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub async fn get(&self, path: &str) -> TestResponse {
        TestResponse::from_request(self.build_request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: impl Into<Body>) -> TestResponse {
        TestResponse::from_request(self.build_request(Method::POST, path).body(body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> TestResponse {
        TestResponse::from_request(self.build_request(Method::PUT, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> TestResponse {
        TestResponse::from_request(self.build_request(Method::DELETE, path)).await
    }

    /// Sends tweets to the default stream and waits for their events.
    pub async fn send_tweets(&self, tweets: &[Value]) -> Value {
        self.post("/tweets?wait=true", super::tweets::to_json_lines(tweets)).await.expect_ok()
    }

    /// Returns the default event list for `date`, after waiting until it is fresh.
    pub async fn get_events(&self, date: &str) -> Value {
        self.get(&format!("/events?date={date}&wait=true")).await.expect_ok()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
