//! Tests access without an API key through a real nginx, and from clients that run as another user.

use std::{
    fs::File,
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::{Child, Command},
};

use reqwest::{Client, Method, RequestBuilder};
use serde_json::json;

use crate::support::{
    Database, Server, TestResponse,
    tweets::{build_news_day, generate_background_tweets, to_json_lines},
    wait_until,
};

const DAY: &str = "2024-05-02";
const NOBODY_UID: u32 = 65534;

/// An nginx that proxies from a Unix socket to a server, and stops when it is dropped.
struct Nginx {
    process: Child,
    client: Client,
}

impl Nginx {
    /// `main_directives` go in the main context, and `location_directives` beside `proxy_pass`.
    async fn start(
        database: &Database,
        server: &Server,
        main_directives: &str,
        location_directives: &str,
    ) -> Self {
        let name = format!("nginx-{:x}", fastrand::u32(..));
        let socket_path = database.directory().join(format!("{name}.sock"));
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|module| format!("{module}_temp_path {name}-{module};"))
            .concat();
        let config = format!(
            "daemon off; pid {name}.pid; error_log stderr; {main_directives} events {{}}
             http {{ access_log off; {temp_paths} server {{ listen unix:{};
               location / {{ proxy_pass {}; {location_directives} }} }} }}",
            socket_path.display(),
            server.url
        );
        let mut command = Command::new("nginx");
        command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin");
        command.arg("-p").arg(database.directory());
        command.arg("-c").arg(database.write_file(&format!("{name}.conf"), config));
        let process = command.spawn().expect("nginx must be on PATH or in /usr/sbin");
        let client = tidings::sources::create_client_builder().no_proxy().unix_socket(socket_path);
        let mut nginx = Self { process, client: client.build().unwrap() };
        wait_until("nginx proxies /healthz", async || {
            assert_eq!(nginx.process.try_wait().unwrap(), None, "nginx exited");
            nginx.build_request(Method::GET, "/healthz").send().await.ok()?.error_for_status().ok()
        })
        .await;
        nginx
    }

    fn build_request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("http://tidings.example.org{path}"))
    }

    async fn assert_keyless_requests_are_rejected(&self) {
        for (method, path, body) in [
            (Method::GET, "/events", String::new()),
            (Method::GET, "/metrics", String::new()),
            (Method::POST, "/tweets", to_json_lines(&generate_background_tweets("2024-05-03", 1))),
            (
                Method::PUT,
                "/streams/default?confirm=true",
                json!({"retention_days": 1}).to_string(),
            ),
            (Method::DELETE, "/streams/default", String::new()),
        ] {
            TestResponse::from_request(self.build_request(method, path).body(body))
                .await
                .expect_problem(401, "missing_key");
        }
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        // SIGKILL would leave the worker processes running.
        _ = Command::new("sh").args(["-c", &format!("kill {}", self.process.id())]).status();
        _ = self.process.wait();
    }
}

fn require_root(database: &Database) {
    let uid = database.directory().metadata().unwrap().uid();
    assert_eq!(uid, 0, "this test starts a process as another user, which requires root");
}

#[tokio::test]
#[ignore = "needs nginx: run `cargo test -- --ignored`"]
async fn requests_through_same_user_nginx_require_api_key() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    server.send_tweets(&generate_background_tweets(DAY, 3)).await;
    // Without a master process nginx does not change its user. HTTP/1.0 is its default before 1.29.7.
    let start_nginx =
        |directives| Nginx::start(&database, &server, "master_process off;", directives);
    start_nginx("proxy_http_version 1.0;").await.assert_keyless_requests_are_rejected().await;
    let nginx = start_nginx("proxy_http_version 1.1; proxy_set_header Connection '';").await;
    nginx.assert_keyless_requests_are_rejected().await;
    assert_eq!(server.delete("/streams/default").await.expect_ok()["deleted"], 3);

    let key = database.run_command(&["keys", "create", "reader"]);
    TestResponse::from_request(nginx.build_request(Method::GET, "/events").bearer_auth(key.trim()))
        .await
        .expect_ok();
}

#[tokio::test]
#[ignore = "needs nginx and root: run `cargo test -- --ignored`"]
async fn default_nginx_rejects_keyless_requests_in_any_http_version_requires_root() {
    let database = Database::new_sqlite();
    require_root(&database);
    let server = Server::start(&database).await;
    server.send_tweets(&generate_background_tweets(DAY, 3)).await;
    // The last entry matches the default of `proxy_pass` since 1.29.7: only the client's headers.
    for directives in
        ["", "proxy_http_version 1.1;", "proxy_http_version 1.1; proxy_set_header Connection '';"]
    {
        let nginx = Nginx::start(&database, &server, "", directives).await;
        nginx.assert_keyless_requests_are_rejected().await;
    }
    assert_eq!(server.delete("/streams/default").await.expect_ok()["deleted"], 3);
}

#[tokio::test]
#[ignore = "needs root: run `cargo test -- --ignored`"]
async fn irreversible_requests_of_unverified_client_are_rejected_requires_root() {
    let database = Database::new_sqlite();
    require_root(&database);
    std::os::unix::fs::chown(database.directory(), Some(NOBODY_UID), None).unwrap();
    // Executed through a descriptor, since `nobody` may be unable to search the build directory.
    let mut command = Command::new("/proc/self/fd/0");
    command.stdin(File::open(env!("CARGO_BIN_EXE_tidings")).unwrap()).uid(NOBODY_UID).env_clear();
    command.current_dir(database.directory()).args(["serve", "--listen", "127.0.0.1:0"]);
    let server = Server::spawn(&database, command).await;

    server.put("/streams/default", json!({"timezone": "Europe/London"})).await.expect_ok();
    let stored_tweet = json!({"id_str": "1785957398741505788", "created_at": "2024-05-02T09:00:00Z",
        "lang": "en", "text": "The council closed the bridge"});
    server.send_tweets(&[build_news_day(DAY), vec![stored_tweet]].concat()).await;
    let initial_stream =
        server.put("/streams/default", json!({"muted_words": ["giveaway"]})).await.expect_ok();
    let event_id = server.get_events(DAY).await["events"][0]["id"].take();
    let label_path = format!("/events/{}/labels/ann", event_id.as_str().unwrap());
    server.put(&label_path, json!({"real": true})).await.expect_ok();

    let date_path = format!("/tweets?date={DAY}");
    for path in ["/streams/default", "/tweets/1785957398741505788", &date_path, &label_path] {
        assert!(
            server.delete(path).await.expect_problem(401, "missing_key").contains("irreversible")
        );
    }
    for settings in [json!({"retention_days": 36500}), json!({"timezone": "Asia/Tokyo"})] {
        server
            .put("/streams/default?confirm=true", settings)
            .await
            .expect_problem(401, "missing_key");
    }
    // A small body and a streamed one take different code paths.
    for duplicate_count in [1, 59] {
        let notice = json!({"delete": {"status": {"id_str": "1785957398741505788"}}});
        let report = server
            .send_tweets(&[&build_news_day(DAY)[..duplicate_count], &[notice]].concat())
            .await;
        assert_eq!([&report["deleted"], &report["rejected"]], [0, 1], "{report}");
        assert_eq!(report["errors"][0]["code"], "missing_key");
    }
    assert_eq!(server.get("/streams/default").await.expect_ok(), initial_stream);
}
