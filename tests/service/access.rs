//! Tests API keys and keyless access from loopback.

use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::support::{Database, Server, TestResponse, on_both_databases, wait_until};

on_both_databases!(
    requests_require_their_scope_once_a_key_exists,
    every_node_requires_a_key_after_the_last_key_is_revoked,
    export_includes_revocations_and_import_restores_no_revoked_key,
    environment_key_permanently_disables_keyless_access,
);

const TWEET: &str = r#"{"text": "The council closed the bridge"}"#;

async fn send_with_headers(
    server: &Server,
    method: Method,
    path: &str,
    headers: &[(&str, &str)],
) -> TestResponse {
    let request = server.build_request(method.clone(), path).body(if method == Method::POST {
        TWEET
    } else {
        ""
    });
    TestResponse::from_request(
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value)),
    )
    .await
}

async fn requests_require_their_scope_once_a_key_exists(database: Database) {
    let server = Server::start(&database).await;
    let keys = ["read", "write", "admin"].map(|scope| {
        database.run_command(&["keys", "create", scope, "--scope", scope]).trim().to_owned()
    });
    server.get("/events").await.expect_problem(401, "missing_key");
    assert_eq!(server.get("/healthz").await.status, 200);
    for (key, expected_statuses) in
        keys.iter().zip([[200, 403, 403], [200, 200, 403], [200, 200, 200]])
    {
        let bearer = format!("Bearer {key}");
        let routes = [
            (Method::GET, "/events"),
            (Method::POST, "/tweets"),
            (Method::DELETE, "/tweets?user=nobody"),
        ];
        for ((method, path), expected_status) in routes.into_iter().zip(expected_statuses) {
            assert_eq!(
                send_with_headers(&server, method, path, &[("authorization", &bearer)])
                    .await
                    .status,
                expected_status,
                "{path}"
            );
        }
    }
    server.get(&format!("/events?key={}", keys[0])).await.expect_ok();
    server.get(&format!("/events?key={}", keys[1])).await.expect_problem(403, "key_in_url");

    database.run_command(&["keys", "revoke", "read"]);
    server.get(&format!("/events?key={}", keys[0])).await.expect_problem(401, "invalid_key");
    assert_eq!(database.run_command(&["keys", "list"]).lines().count(), 2);
    let log_and_key_rows = server.read_log()
        + &database.execute_sql("SELECT name || digest FROM access_key").await.concat();
    assert!(keys.iter().all(|key| !log_and_key_rows.contains(key)));
}

#[tokio::test]
async fn cross_origin_and_proxied_requests_get_no_loopback_access() {
    let database = Database::new_sqlite();
    let server = Server::start(&database).await;
    for (method, path) in [(Method::GET, "/events"), (Method::POST, "/tweets")] {
        let send_with_header = async |name, value| {
            send_with_headers(&server, method.clone(), path, &[(name, value)]).await
        };
        send_with_header("origin", "https://example.org")
            .await
            .expect_problem(403, "origin_not_allowed");
        send_with_header("origin", "http://127.0.0.1:1")
            .await
            .expect_problem(403, "origin_not_allowed");
        send_with_header("origin", "null").await.expect_problem(403, "origin_not_allowed");
        send_with_header("sec-fetch-site", "cross-site")
            .await
            .expect_problem(403, "origin_not_allowed");
        send_with_header("host", "rebound.example.org")
            .await
            .expect_problem(403, "host_not_allowed");
        send_with_header("x-forwarded-for", "127.0.0.1").await.expect_problem(401, "missing_key");
        send_with_header("forwarded", "for=127.0.0.1").await.expect_problem(401, "missing_key");
        assert_eq!(
            send_with_header("origin", &server.url)
                .await
                .headers
                .get("access-control-allow-origin"),
            None
        );
        send_with_header("origin", &server.url).await.expect_ok();
    }
}

#[tokio::test]
async fn allowed_origin_gets_cors_headers() {
    let database = Database::new_sqlite();
    let server =
        Server::start_with_config(&database, "access.allowed_origins = ['https://example.org']")
            .await;
    let response =
        send_with_headers(&server, Method::GET, "/events", &[("origin", "https://example.org")])
            .await;
    assert_eq!(
        (response.status, response.headers["access-control-allow-origin"].to_str().unwrap()),
        (200, "https://example.org")
    );
    send_with_headers(&server, Method::GET, "/events", &[("origin", "https://example.com")])
        .await
        .expect_problem(403, "origin_not_allowed");
}

#[tokio::test]
async fn non_loopback_listener_writes_an_admin_key_to_a_private_file() {
    let database = Database::new_sqlite();
    let server =
        Server::spawn(&database, database.build_command(&["serve", "--listen", "0.0.0.0:0"])).await;
    server.get("/events").await.expect_problem(401, "missing_key");
    let key_path = database.directory().join("tidings-admin.key");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&key_path.metadata().unwrap()) & 0o777, 0o600);
    let key = std::fs::read_to_string(key_path).unwrap();
    send_with_headers(
        &server,
        Method::POST,
        "/tweets",
        &[("authorization", &format!("Bearer {}", key.trim()))],
    )
    .await
    .expect_ok();
    assert!(!server.read_log().contains(key.trim()));
}

#[tokio::test]
async fn environment_variables_set_the_admin_key_and_open_reads() {
    let database = Database::new_sqlite();
    let mut command = database.build_command(&["serve", "--listen", "0.0.0.0:0"]);
    command
        .env("TIDINGS_ADMIN_KEY", "a-long-enough-admin-key")
        .env("TIDINGS_ACCESS__OPEN_READS", "true");
    let server = Server::spawn(&database, command).await;
    server.get("/events").await.expect_ok();
    server.post("/tweets", TWEET).await.expect_problem(401, "missing_key");
    send_with_headers(
        &server,
        Method::POST,
        "/tweets",
        &[("authorization", "Bearer a-long-enough-admin-key")],
    )
    .await
    .expect_ok();
    assert!(!database.directory().join("tidings-admin.key").exists());
}

fn create_admin_key(database: &Database, name: &str) -> String {
    database.run_command(&["keys", "create", name, "--scope", "admin"]).trim().to_owned()
}

async fn list_streams(server: &Server, key: &str) -> TestResponse {
    TestResponse::from_request(server.build_request(Method::GET, "/streams").bearer_auth(key)).await
}

async fn assert_key_required(server: &Server, revoked_key: &str) {
    let detail = server.get("/streams").await.expect_problem(401, "missing_key");
    assert!(detail.contains("tidings keys create"), "{detail}");
    server.delete("/streams/default").await.expect_problem(401, "missing_key");
    list_streams(server, revoked_key).await.expect_problem(401, "invalid_key");
}

async fn every_node_requires_a_key_after_the_last_key_is_revoked(database: Database) {
    let running_node = Server::start(&database).await;
    running_node.post("/tweets", TWEET).await.expect_ok();
    let revoked_key = create_admin_key(&database, "first");
    database.run_command(&["keys", "revoke", "first"]);
    // Not even TIDINGS_ADMIN_KEY makes a revoked key valid.
    let mut command = database.build_command(&["serve", "--listen", "127.0.0.1:0"]);
    command.env("TIDINGS_ADMIN_KEY", &revoked_key);
    let nodes = [
        running_node,
        Server::start(&database).await,
        Server::spawn(&database, database.build_command(&["serve", "--listen", "0.0.0.0:0"])).await,
        Server::spawn(&database, command).await,
    ];
    for node in &nodes {
        assert_key_required(node, &revoked_key).await;
    }
    assert!(nodes[2].read_log().contains("tidings keys create"));
    assert!(!database.directory().join("tidings-admin.key").exists());

    let new_key = create_admin_key(&database, "first");
    for node in &nodes {
        assert_eq!(list_streams(node, &new_key).await.expect_ok()["streams"][0]["tweet_count"], 1);
    }
}

async fn export_includes_revocations_and_import_restores_no_revoked_key(database: Database) {
    let source = Database::new_sqlite();
    let revoked_key = create_admin_key(&source, "desk");
    database.write_file("before.jsonl", source.run_command(&["export"]));
    source.run_command(&["keys", "revoke", "desk"]);
    database.write_file("after.jsonl", source.run_command(&["export"]));

    database.run_command(&["import", "before.jsonl"]);
    for file in ["after.jsonl", "before.jsonl", "after.jsonl"] {
        database.run_command(&["import", file]);
        assert_eq!(database.run_command(&["keys", "list"]), "", "after importing {file}");
    }
    assert_key_required(&Server::start(&database).await, &revoked_key).await;
}

async fn environment_key_permanently_disables_keyless_access(database: Database) {
    let key = "a-long-enough-admin-key";
    let keyless_node = Server::start(&database).await;
    keyless_node.get("/streams").await.expect_ok();
    let mut command = database.build_command(&["serve", "--listen", "127.0.0.1:0"]);
    command.env("TIDINGS_ADMIN_KEY", key);
    list_streams(&Server::spawn(&database, command).await, key).await.expect_ok();
    assert_key_required(&keyless_node, key).await;

    let copy = Database::new_sqlite();
    copy.write_file("export.jsonl", database.run_command(&["export"]));
    copy.run_command(&["import", "export.jsonl"]);
    assert_key_required(&Server::start(&copy).await, key).await;
}

#[tokio::test]
async fn first_release_database_requires_a_key_after_revocation() {
    let database = Database::new_sqlite();
    let compressed = include_bytes!("../releases/0.1.0/database.db.zst");
    database.write_file("test.db", zstd::decode_all(&compressed[..]).unwrap());
    for line in database.run_command(&["keys", "list"]).lines() {
        database.run_command(&["keys", "revoke", line.split_once('\t').unwrap().0]);
    }
    let server = Server::start_with_config(&database, "role = 'api'").await;
    assert_key_required(&server, include_str!("../releases/0.1.0/key.txt").trim()).await;
}

#[tokio::test]
async fn invalid_key_is_never_ignored() {
    let database = Database::new_sqlite();
    let keyless_server = Server::start(&database).await;
    let open_server = Server::start_with_config(&database, "access.open_reads = true").await;
    for server in [&keyless_server, &open_server] {
        server.get("/streams").await.expect_ok();
        list_streams(server, "wrong").await.expect_problem(401, "invalid_key");
        server.get("/streams?key=wrong").await.expect_problem(401, "invalid_key");
    }
    for value in ["tidings_without_scheme", "Basic YTpi"] {
        let headers = [("authorization", value)];
        send_with_headers(&keyless_server, Method::GET, "/streams", &headers)
            .await
            .expect_problem(401, "missing_key");
    }
    let key = create_admin_key(&database, "desk");
    let request = keyless_server.build_request(Method::GET, "/streams?key=wrong").bearer_auth(key);
    TestResponse::from_request(request).await.expect_problem(401, "invalid_key");
}

#[tokio::test]
async fn revocation_ends_an_upload_in_progress() {
    let database = Database::new_sqlite();
    let key = create_admin_key(&database, "collector");
    let server = Server::start(&database).await;
    let encode_chunk = |author: &str| {
        let line = format!(
            "{{\"text\": \"The council closed the bridge\", \"user\": \"{author}\", \
             \"created_at\": \"2024-05-02T09:00:00Z\"}}\n"
        );
        format!("{:x}\r\n{line}\r\n", line.len())
    };
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    let head = format!(
        "POST /tweets HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {key}\r\n\
         connection: close\r\ntransfer-encoding: chunked\r\n\r\n"
    );
    let request_start = head + &encode_chunk("first") + &encode_chunk("second");
    socket.write_all(request_start.as_bytes()).await.unwrap();
    let list_authors =
        async || database.execute_sql("SELECT author FROM tweet ORDER BY author").await;
    wait_until("two tweets are stored", async || (list_authors().await.len() == 2).then_some(()))
        .await;

    database.run_command(&["keys", "revoke", "collector"]);
    socket.write_all((encode_chunk("third") + "0\r\n\r\n").as_bytes()).await.unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 401") && response.contains("invalid_key"), "{response}");
    assert_eq!(list_authors().await, ["first", "second"]);
}
