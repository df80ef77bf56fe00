//! Tests the demo and the serving of dashboard assets. `tests/browser` tests their behavior.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Stdio},
};

use reqwest::Method;
use serde_json::Value;

use crate::support::{
    Database, Server, TestResponse, collect_field, find_event_about, find_events_about,
};

/// A running `serve --demo` process and its startup output.
struct DemoServer {
    process: Child,
    startup_output: String,
}

impl DemoServer {
    fn start(database: &Database) -> Self {
        let mut command = database.build_command(&["serve", "--demo", "--listen", "127.0.0.1:0"]);
        // A killed demo cannot remove its temporary database, so `TMPDIR` is the test's directory.
        command.env_remove("DATABASE_URL").env("TMPDIR", database.directory());
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        let output_lines =
            lines.take_while(|line| !line.starts_with("Serving")).collect::<Vec<_>>();
        Self { process, startup_output: output_lines.join("\n") }
    }

    /// Returns the remainder of the output line that starts with `label`.
    fn get_output_value(&self, label: &str) -> &str {
        let value = self.startup_output.lines().find_map(|line| line.strip_prefix(label));
        value.unwrap_or_else(|| panic!("no `{label}` in {}", self.startup_output)).trim()
    }

    async fn get_json(&self, path: &str) -> Value {
        fetch_url(&format!("{}{path}", self.get_output_value("Dashboard:"))).await.expect_ok()
    }
}

impl Drop for DemoServer {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

async fn fetch_url(url: &str) -> TestResponse {
    TestResponse::from_request(
        tidings::sources::create_client_builder().no_proxy().build().unwrap().get(url),
    )
    .await
}

#[tokio::test]
async fn demo_prints_and_serves_stories_without_noise_events() {
    let database = Database::new_sqlite();
    let demo = DemoServer::start(&database);
    assert!(demo.startup_output.contains("synthetic"), "{}", demo.startup_output);
    assert!(demo.get_output_value("Keep your data:").contains("serve --database"));
    assert!(!database.directory().join("tidings.db").exists());

    let example_list = fetch_url(demo.get_output_value("Try the API:").split('\'').nth(1).unwrap())
        .await
        .expect_ok();
    assert_eq!(collect_field(&example_list["events"], "rank"), [1, 2, 3]);
    for headline in collect_field(&example_list["events"], "headline") {
        assert!(
            demo.startup_output.contains(headline.as_str().unwrap()),
            "{}",
            demo.startup_output
        );
    }

    let latest_list = demo.get_json("events").await;
    let takeover = find_event_about(&latest_list, "Skybridge");
    assert_eq!(takeover["story_status"], "new");
    assert!(takeover["articles"][0]["title"].as_str().unwrap().contains("Skybridge"));
    assert_eq!(find_events_about(&latest_list, "Karsk")[0]["story_status"], "continuing");

    let stories = include_str!("../../src/demo/stories.txt");
    for event in latest_list["events"].as_array().unwrap() {
        let entities = event["entities"].as_array().unwrap();
        let is_story = entities.iter().any(|entity| stories.contains(entity.as_str().unwrap()));
        assert!(is_story, "noise became an event: {}", event["headline"]);
    }
    for spam_word in ["Glimmercoin", "Fizzlepop", "birthday", "wonderful"] {
        let search_result = demo.get_json(&format!("events?q={spam_word}")).await;
        assert!(collect_field(&search_result["events"], "headline").is_empty(), "{search_result}");
    }

    let fred_list = demo.get_json("events?method=fred&wait=true").await;
    assert!(fred_list["events"][0]["frames"][0]["verb"].is_string(), "{fred_list}");
}

/// Reads the files under `web/<directory>` recursively, as (path relative to `web/`, contents).
fn read_web_files(directory: &Path) -> Vec<(String, String)> {
    let web_root = Path::new(env!("CARGO_MANIFEST_DIR")).join("web");
    let entries = web_root.join(directory).read_dir().unwrap().map(Result::unwrap);
    let files = entries.flat_map(|entry| {
        let path = directory.join(entry.file_name());
        if entry.path().is_dir() {
            return read_web_files(&path);
        }
        vec![(path.display().to_string(), std::fs::read_to_string(entry.path()).unwrap())]
    });
    files.collect()
}

#[tokio::test]
async fn every_script_and_style_is_embedded() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    for (path, text) in
        read_web_files("js".as_ref()).iter().filter(|(path, _)| path.ends_with(".js"))
    {
        let response = server.get(&format!("/assets/{path}")).await;
        assert!(response.text == *text, "{path} is not served");
        assert_eq!(response.headers["content-type"], "text/javascript; charset=utf-8");
    }
    let stylesheet = server.get("/assets/style.css").await.text;
    for (path, text) in read_web_files("css".as_ref()) {
        assert!(stylesheet.contains(&text), "{path} is not served");
    }
    assert_eq!(server.get("/assets/js/missing.js").await.status, 404);
}

#[tokio::test]
async fn index_page_is_public_with_a_strict_csp_and_an_etag() {
    let database = Database::new_sqlite();
    database.run_command(&["keys", "create", "reader"]);
    let server = Server::start(&database).await;
    server.get("/events").await.expect_problem(401, "missing_key");

    let page = server.get("/").await;
    assert_eq!(page.status, 200);
    assert_eq!(page.headers["content-type"], "text/html; charset=utf-8");
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none';"), "{policy}");
    assert!(
        !["unsafe", "*", "http", "data:"]
            .iter()
            .any(|unsafe_source| policy.contains(unsafe_source)),
        "{policy}"
    );

    let conditional_request =
        server.build_request(Method::GET, "/").header("if-none-match", &page.headers["etag"]);
    assert_eq!(TestResponse::from_request(conditional_request).await.status, 304);
}
