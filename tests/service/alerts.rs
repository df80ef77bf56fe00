//! Watch lists and their webhooks, against a receiver on loopback.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::IntoResponse,
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::block_in_place};

use crate::support::{
    Database, Server, collect_field, find_event_about, on_both_databases,
    tweets::{
        MERGER, QUAKE, VERDICT, build_story, build_tweet, generate_background_tweets, to_json_lines,
    },
    wait_until,
};

on_both_databases!(
    event_alerts_once_across_nodes_and_recomputes,
    delivery_id_is_stable_across_failures_and_a_crash,
    alerts_over_the_limit_are_sent_as_one_hourly_digest,
    deleted_tweets_are_neither_stored_nor_delivered,
    repeated_story_does_not_alert_again,
    retry_after_throttles_the_endpoint_across_watches_nodes_and_restarts,
    status_410_disables_the_endpoint_until_an_operator_enables_it,
    slack_errors_disable_the_endpoint_or_abandon_the_message,
    reworded_story_does_not_alert_after_midnight,
    new_development_alerts_after_midnight,
);

const SECRET: &str = "whsec_c2lnbmluZyBrZXkgZm9yIHRoZSB0ZXN0cyBvbmx5";
const SECRET_PATH: &str = "/hooks/hunter2";
/// Sentinel in `scripted_statuses`: the receiver never responds.
const NO_RESPONSE: u16 = 0;

#[derive(Clone, Debug)]
struct ReceivedWebhook {
    id: String,
    body: Value,
}

/// A mock webhook endpoint. Responds with `scripted_statuses` in order, and then with 200.
#[derive(Clone, Default)]
struct MockReceiver {
    scripted_statuses: Arc<Mutex<VecDeque<u16>>>,
    requests: Arc<Mutex<Vec<(Uri, HeaderMap, String)>>>,
    url: String,
    retry_after: Option<String>,
    error_body: Option<&'static str>,
}

impl MockReceiver {
    async fn start(statuses: &[u16]) -> Self {
        Self::default().start_listening(statuses).await
    }

    async fn start_listening(self, statuses: &[u16]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}{SECRET_PATH}", listener.local_addr().unwrap());
        let receiver = Self { url, ..self };
        receiver.scripted_statuses.lock().unwrap().extend(statuses);
        let router = Router::new().fallback(Self::handle_request).with_state(receiver.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        receiver
    }

    async fn handle_request(
        receiver: State<Self>,
        uri: Uri,
        headers: HeaderMap,
        body: String,
    ) -> impl IntoResponse {
        receiver.requests.lock().unwrap().push((uri, headers, body));
        let status = receiver.scripted_statuses.lock().unwrap().pop_front().unwrap_or(200);
        if status == NO_RESPONSE {
            std::future::pending::<()>().await;
        }
        let retry_after = receiver.retry_after.clone().map(|value| [("retry-after", value)]);
        let body = receiver.error_body.unwrap_or(SECRET_PATH);
        (StatusCode::from_u16(status).unwrap(), [("location", "/elsewhere")], retry_after, body)
    }

    fn format_watch_config(&self, name: &str, settings: &str) -> String {
        format!("[alerts.watches.{name}]\nurl = '{}'\nsecret = '{SECRET}'\n{settings}\n", self.url)
    }

    /// Waits for at least `min_count` requests, verifies their signatures, and returns all of them.
    async fn wait_for_webhooks(&self, min_count: usize) -> Vec<ReceivedWebhook> {
        let requests = wait_until("the webhooks are received", async || {
            Some(self.requests.lock().unwrap().clone())
                .filter(|requests| requests.len() >= min_count)
        });
        let verifier = standardwebhooks::Webhook::new(SECRET).unwrap();
        let webhooks = requests.await.into_iter().map(|(uri, headers, body)| {
            assert_eq!(uri, SECRET_PATH);
            verifier.verify(body.as_bytes(), &headers).unwrap();
            let id = headers["webhook-id"].to_str().unwrap().to_owned();
            ReceivedWebhook { id, body: serde_json::from_str(&body).unwrap() }
        });
        webhooks.collect()
    }
}

/// Builds tweets dated `minutes_ago`. They share one timestamp, so they cannot span midnight.
fn build_recent_story(minutes_ago: i64, texts: &[&str]) -> Vec<Value> {
    let time = Timestamp::now() - SignedDuration::from_mins(minutes_ago);
    let tweets = (0..).zip(texts).map(|(user_index, text)| {
        build_tweet(&format!("{time:.0}"), &format!("desk{user_index}"), text)
    });
    tweets.collect()
}

/// Waits until `expected_count` deliveries have finished, and asserts that no others exist.
async fn wait_for_deliveries(database: &Database, expected_count: usize) {
    let finished_query = "SELECT delivery_id FROM delivery WHERE due_at IS NULL";
    wait_until("the deliveries have finished", async || {
        (database.execute_sql(finished_query).await.len() >= expected_count).then_some(())
    })
    .await;
    assert_eq!(
        database.execute_sql("SELECT delivery_id FROM delivery").await.len(),
        expected_count
    );
}

fn is_about(event: &Value, word: &str) -> bool {
    event["headline"].as_str().unwrap().contains(word)
}

async fn event_alerts_once_across_nodes_and_recomputes(database: Database) {
    let receiver = MockReceiver::start(&[]).await;
    let watch_config =
        receiver.format_watch_config("desk", "words = ['valparaiso', 'skybridge', 'harwick']");
    let config = format!("alerts.public_url = 'https://example.org'\n{watch_config}");
    let (server, _other_server) = (
        Server::start_with_config(&database, &config).await,
        Server::start_with_config(&database, &config).await,
    );
    let quake_tweets = build_recent_story(5, &QUAKE);
    server.send_tweets(&[&quake_tweets[..6], &build_recent_story(125, &VERDICT)].concat()).await;
    let body = &receiver.wait_for_webhooks(1).await[0].body;
    assert_eq!((&body["type"], &body["data"]["watch"]), (&json!("event.alert"), &json!("desk")));
    let event = &body["data"]["event"];
    assert!(is_about(event, "Valparaiso"));
    assert_eq!(
        event["url"],
        format!("https://example.org/#/events/{}", event["id"].as_str().unwrap())
    );

    server.send_tweets(&quake_tweets[6..]).await;
    database.run_command(&["recompute"]);
    // Changing to a time zone in which the event has a different date changes the event's id.
    let date: jiff::civil::Date = event["date"].as_str().unwrap().parse().unwrap();
    let first_seen: Timestamp = event["first_seen"].as_str().unwrap().parse().unwrap();
    let zones = ["Etc/GMT-14", "Etc/GMT+12"].into_iter();
    let mut zones =
        zones.filter(|zone| TimeZone::get(zone).unwrap().to_datetime(first_seen).date() != date);
    server.put("/streams/default", json!({"timezone": zones.next().unwrap()})).await.expect_ok();
    server.get("/days?wait=true").await.expect_ok();
    server.send_tweets(&build_recent_story(1, &MERGER)).await;
    assert!(is_about(&receiver.wait_for_webhooks(2).await[1].body["data"]["event"], "Skybridge"));
    wait_for_deliveries(&database, 2).await;
    assert_eq!(receiver.wait_for_webhooks(2).await.len(), 2);
}

async fn delivery_id_is_stable_across_failures_and_a_crash(database: Database) {
    let (failing_receiver, gone_receiver) =
        (MockReceiver::start(&[NO_RESPONSE, 307, 500]).await, MockReceiver::start(&[410]).await);
    let config = failing_receiver.format_watch_config("troubled", "timeout_seconds = 2")
        + &gone_receiver.format_watch_config("gone", "");
    let first_server = Server::start_with_config(&database, &config).await;
    first_server.send_tweets(&build_recent_story(5, &QUAKE)).await;
    let failed_query = "SELECT error FROM delivery WHERE error LIKE '%307%' OR error LIKE '%500%' OR error LIKE '%410%'";
    wait_until("both deliveries have failed", async || {
        (database.execute_sql(failed_query).await.len() == 2).then_some(())
    })
    .await;
    let mut visible_output = first_server.read_log()
        + &first_server.get("/metrics").await.text
        + &database.run_command(&["export"]);
    assert!(
        visible_output.contains("no answer came")
            && visible_output.contains(r#"{outcome="abandoned"} 1"#),
        "{visible_output}"
    );
    drop(first_server);

    let second_server = Server::start_with_config(&database, &config).await;
    wait_for_deliveries(&database, 2).await;
    let webhooks = failing_receiver.wait_for_webhooks(4).await;
    assert!(
        webhooks
            .iter()
            .all(|webhook| (&webhook.id, &webhook.body) == (&webhooks[0].id, &webhooks[0].body))
    );
    assert_eq!(
        database.execute_sql("SELECT watch FROM delivery WHERE error IS NULL").await,
        ["troubled"]
    );
    assert_eq!(gone_receiver.wait_for_webhooks(1).await.len(), 1);
    visible_output += &second_server.read_log();
    assert!(!visible_output.contains("hunter2") && !visible_output.contains(&SECRET[6..]));
}

async fn alerts_over_the_limit_are_sent_as_one_hourly_digest(database: Database) {
    let receiver = MockReceiver::start(&[]).await;
    let config = receiver.format_watch_config("desk", "max_per_hour = 1");
    let server = Server::start_with_config(&database, &config).await;
    server
        .send_tweets(&[build_recent_story(9, &QUAKE), build_recent_story(9, &MERGER)].concat())
        .await;
    let webhooks = receiver.wait_for_webhooks(2).await;
    assert_eq!(
        [&webhooks[0].body["type"], &webhooks[1].body["type"]],
        ["event.alert", "event.digest"]
    );
    assert_ne!(
        collect_field(&webhooks[1].body["data"]["events"], "id"),
        [webhooks[0].body["data"]["event"]["id"].clone()]
    );

    server.send_tweets(&build_recent_story(5, &VERDICT)).await;
    let pending_query = "SELECT event_id FROM alert WHERE delivery_id IS NULL";
    let pending_id = wait_until("the third alert is queued", async || {
        database.execute_sql(pending_query).await.pop()
    })
    .await;
    wait_for_deliveries(&database, 2).await;
    drop(server);
    database.execute_sql("UPDATE delivery SET created_at = created_at - 3600000").await;
    let _server = Server::start_with_config(&database, &config).await;
    assert_eq!(
        collect_field(&receiver.wait_for_webhooks(3).await[2].body["data"]["events"], "id"),
        [pending_id]
    );
}

async fn deleted_tweets_are_neither_stored_nor_delivered(database: Database) {
    let receiver = MockReceiver::start(&[503; 100]).await;
    let server =
        Server::start_with_config(&database, &receiver.format_watch_config("desk", "")).await;
    server.send_tweets(&build_recent_story(5, &QUAKE)).await;
    let date = receiver.wait_for_webhooks(1).await[0].body["data"]["event"]["date"]
        .as_str()
        .unwrap()
        .to_owned();
    server.delete(&format!("/tweets?date={date}&wait=true")).await.expect_ok();
    assert!(!database.run_command(&["export"]).to_lowercase().contains("valparaiso"));
    let remaining_query = "SELECT delivery_id FROM delivery UNION SELECT event_id FROM alert";
    wait_until("the alert and its delivery are deleted", async || {
        database.execute_sql(remaining_query).await.is_empty().then_some(())
    })
    .await;
}

/// Sets a time zone in which midnight was 30 to 90 minutes ago, and sends `QUAKE` dated five
/// minutes before that midnight.
async fn send_quake_before_midnight(server: &Server) {
    let now = TimeZone::UTC.to_datetime(Timestamp::now());
    let (local_hour, extra_minutes) = if now.minute() >= 30 { (0, 0) } else { (1, 60) };
    let hours_behind_utc = (i64::from(now.hour()) - local_hour + 12).rem_euclid(24) - 12;
    let minutes_since_midnight = extra_minutes + i64::from(now.minute());

    server
        .put("/streams/default", json!({"timezone": format!("Etc/GMT{hours_behind_utc:+}")}))
        .await
        .expect_ok();
    // Background tweets make the story a smaller share of yesterday's tweets than of today's.
    let chatter = generate_background_tweets("2024-05-01", 60);
    let texts: Vec<_> = QUAKE
        .into_iter()
        .chain(chatter.iter().filter_map(|tweet| tweet["text"].as_str()))
        .collect();
    server.send_tweets(&build_recent_story(minutes_since_midnight + 5, &texts)).await;
}

async fn repeated_story_does_not_alert_again(database: Database) {
    let receiver = MockReceiver::start(&[]).await;
    let server =
        Server::start_with_config(&database, &receiver.format_watch_config("desk", "")).await;
    send_quake_before_midnight(&server).await;
    receiver.wait_for_webhooks(1).await;
    server
        .send_tweets(&[build_recent_story(10, &QUAKE), build_recent_story(5, &MERGER)].concat())
        .await;
    assert!(
        collect_field(&server.get_events("today").await["events"], "story_status")
            .contains(&json!("continuing"))
    );
    assert!(is_about(&receiver.wait_for_webhooks(2).await[1].body["data"]["event"], "Skybridge"));
    wait_for_deliveries(&database, 2).await;
}

async fn reworded_story_does_not_alert_after_midnight(database: Database) {
    let reworded = [
        "Valparaiso earthquake leaves 12 people dead, Chile officials say",
        "Chile mourns 12 people killed in the Valparaiso earthquake",
        "Earthquake rocks Valparaiso in Chile, killing 12 people",
        "Valparaiso earthquake claims 12 people, officials in Chile report",
        "A magnitude 6.4 earthquake shook Valparaiso and killed 12",
        "Chile counts 12 people killed by the magnitude 6.4 earthquake in Valparaiso",
    ];
    assert_alert_count_after_midnight(&database, &reworded, 2).await;
}

async fn new_development_alerts_after_midnight(database: Database) {
    let development = [
        "Tsunami floods the port of Valparaiso after the earthquake",
        "A tsunami has flooded the port in Valparaiso, the navy says",
        "Navy evacuates the port of Valparaiso as a tsunami floods the coast",
        "Valparaiso port flooded by a tsunami after the Chile earthquake",
        "Tsunami waves flood Valparaiso port and sink dozens of boats",
        "Thousands evacuated as the tsunami floods the Valparaiso port",
    ];
    assert_alert_count_after_midnight(&database, &development, 3).await;
}

/// Sends the quake before midnight, then `texts` and the merger after it.
async fn assert_alert_count_after_midnight(
    database: &Database,
    texts: &[&str],
    expected_count: usize,
) {
    let receiver = MockReceiver::start(&[]).await;
    let server =
        Server::start_with_config(database, &receiver.format_watch_config("desk", "")).await;
    send_quake_before_midnight(&server).await;
    receiver.wait_for_webhooks(1).await;
    server.send_tweets(&build_recent_story(10, texts)).await;
    find_event_about(&server.get_events("today").await, "Valparaiso");
    // The merger's alert shows that the earlier batch has been evaluated.
    server.send_tweets(&build_recent_story(5, &MERGER)).await;
    wait_until("the merger alerts", async || {
        let webhooks = receiver.wait_for_webhooks(1).await;
        webhooks
            .iter()
            .any(|webhook| is_about(&webhook.body["data"]["event"], "Skybridge"))
            .then_some(())
    })
    .await;
    wait_for_deliveries(database, expected_count).await;
}

/// Waits until `query` returns at least `row_count` rows.
async fn wait_for_rows(database: &Database, query: &str, row_count: usize) {
    wait_until(query, async || {
        (database.execute_sql(query).await.len() >= row_count).then_some(())
    })
    .await;
}

async fn retry_after_throttles_the_endpoint_across_watches_nodes_and_restarts(database: Database) {
    let in_two_hours = std::time::SystemTime::now() + std::time::Duration::from_secs(7_200);
    let mut config = String::new();
    let mut throttled_receivers = Vec::new();
    for (status, retry_after) in
        [(429, "7200".to_owned()), (503, httpdate::fmt_http_date(in_two_hours))]
    {
        let receiver = MockReceiver { retry_after: Some(retry_after), ..MockReceiver::default() };
        let receiver = receiver.start_listening(&[status]).await;
        config += &(receiver.format_watch_config(&format!("a{status}"), "")
            + &receiver.format_watch_config(&format!("b{status}"), ""));
        throttled_receivers.push(receiver);
    }
    let healthy_receiver = MockReceiver::start(&[]).await;
    config += &healthy_receiver.format_watch_config("healthy", "");
    let nodes = [
        Server::start_with_config(&database, &config).await,
        Server::start_with_config(&database, &config).await,
    ];
    nodes[0]
        .send_tweets(&[build_recent_story(9, &QUAKE), build_recent_story(9, &MERGER)].concat())
        .await;
    wait_for_rows(
        &database,
        "SELECT watch FROM delivery WHERE error IS NOT NULL OR due_at IS NULL",
        4,
    )
    .await;
    drop(nodes);

    let server = Server::start_with_config(&database, &config).await;
    server.send_tweets(&build_recent_story(5, &VERDICT)).await;
    healthy_receiver.wait_for_webhooks(3).await;
    wait_for_rows(&database, "SELECT watch FROM delivery", 15).await;
    for receiver in &throttled_receivers {
        assert_eq!(receiver.wait_for_webhooks(1).await.len(), 1);
    }
    let after_one_hour = Timestamp::now().as_millisecond() + 3_600_000;
    let query =
        format!("SELECT url_hash FROM webhook_endpoint WHERE throttled_until > {after_one_hour}");
    assert_eq!(database.execute_sql(&query).await.len(), 2);

    database.execute_sql("UPDATE webhook_endpoint SET throttled_until = 0").await;
    database.execute_sql("UPDATE delivery SET due_at = 0 WHERE error IS NOT NULL").await;
    wait_for_deliveries(&database, 15).await;
    for receiver in &throttled_receivers {
        assert_eq!(receiver.wait_for_webhooks(7).await.len(), 7);
    }
}

#[tokio::test]
async fn overload_status_without_retry_after_throttles_the_endpoint() {
    let database = Database::new_sqlite();
    let mut config = String::new();
    for status in [429, 500, 502, 503, 504] {
        config += &MockReceiver::start(&[status])
            .await
            .format_watch_config(&format!("status{status}"), "");
    }
    let server = Server::start_with_config(&database, &config).await;
    server.send_tweets(&build_recent_story(5, &QUAKE)).await;
    wait_for_deliveries(&database, 5).await;
    let query =
        "SELECT url_hash FROM webhook_endpoint WHERE throttled_until > 0 AND throttle_count = 0";
    assert_eq!(database.execute_sql(query).await.len(), 4);
}

async fn status_410_disables_the_endpoint_until_an_operator_enables_it(database: Database) {
    let receiver = MockReceiver::start(&[410]).await;
    let config =
        receiver.format_watch_config("desk", "") + &receiver.format_watch_config("night", "");
    let first_server = Server::start_with_config(&database, &config).await;
    first_server.send_tweets(&build_recent_story(9, &QUAKE)).await;
    wait_for_rows(&database, "SELECT watch FROM delivery WHERE error LIKE '%410%'", 1).await;
    drop(first_server);

    let second_server = Server::start_with_config(&database, &config).await;
    second_server.send_tweets(&build_recent_story(5, &MERGER)).await;
    wait_until("both watch lists log the disabled endpoint", async || {
        let log = second_server.read_log();
        (log.contains("alerts enable desk") && log.contains("alerts enable night")).then_some(())
    })
    .await;
    wait_for_rows(&database, "SELECT watch FROM delivery", 4).await;
    assert_eq!(receiver.wait_for_webhooks(1).await.len(), 1);
    let export = database.run_command(&["export"]);
    assert!(
        export.contains("410 Gone")
            && !export.contains("hunter2")
            && !export.contains(&SECRET[6..])
    );

    // A delivery expires while the endpoint is disabled. The other two are sent once it is enabled.
    database.execute_sql("UPDATE delivery SET created_at = created_at - 86400000, due_at = 0 WHERE delivery_id = \
        (SELECT MIN(delivery_id) FROM delivery WHERE due_at IS NOT NULL)").await;
    wait_for_rows(&database, "SELECT watch FROM delivery WHERE error LIKE '%within a day%'", 1)
        .await;
    database.write_file("a.toml", &config);
    let enable_arguments = ["alerts", "enable", "--config", "a.toml"];
    assert_eq!(database.run_command(&enable_arguments), "desk: enabled\nnight: enabled\n");
    wait_for_deliveries(&database, 4).await;
    assert_eq!(receiver.wait_for_webhooks(3).await.len(), 3);
    assert_eq!(
        database.run_command(&enable_arguments),
        "desk: was not disabled\nnight: was not disabled\n"
    );
}

async fn slack_errors_disable_the_endpoint_or_abandon_the_message(database: Database) {
    let mut config = String::new();
    for (status, body) in
        [(404, "no_service"), (403, SECRET_PATH), (400, "invalid_token"), (400, "invalid_payload")]
    {
        let receiver = MockReceiver { error_body: Some(body), ..MockReceiver::default() };
        let name = format!("watch{}", config.len());
        config += &receiver
            .start_listening(&[status])
            .await
            .format_watch_config(&name, "format = 'slack'");
    }
    let server = Server::start_with_config(&database, &config).await;
    server.send_tweets(&build_recent_story(5, &QUAKE)).await;
    wait_for_deliveries(&database, 4).await;
    assert_eq!(
        database
            .execute_sql("SELECT watch FROM delivery WHERE error IS NOT NULL AND attempts = 1")
            .await
            .len(),
        4
    );
    let query =
        "SELECT disabled_reason FROM webhook_endpoint WHERE disabled_reason IS NOT NULL ORDER BY 1";
    assert_eq!(
        database.execute_sql(query).await,
        ["400 Bad Request (invalid_token)", "403 Forbidden", "404 Not Found (no_service)"]
            .map(|status| format!("the receiver answered {status}"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn test_alert_is_delivered_to_each_receiver_or_reports_the_error() {
    let database = Database::new_sqlite();
    let (slack_receiver, failing_receiver) =
        (MockReceiver::start(&[]).await, MockReceiver::start(&[404]).await);
    database.write_file(
        "a.toml",
        slack_receiver.format_watch_config("chat", "format = 'slack'")
            + &failing_receiver.format_watch_config("broken", ""),
    );
    let error =
        block_in_place(|| database.run_failing_command(&["alerts", "test", "--config", "a.toml"]));
    assert!(
        error.contains("broken: the receiver answered 404") && !error.contains("hunter2"),
        "{error}"
    );
    assert!(
        slack_receiver.wait_for_webhooks(1).await[0].body["text"]
            .as_str()
            .unwrap()
            .contains("test alert")
    );
    let output = block_in_place(|| {
        database.run_command(&["alerts", "test", "broken", "--config", "a.toml"])
    });
    assert_eq!(output, "broken: delivered\n");
    assert_eq!(failing_receiver.wait_for_webhooks(2).await[1].body["type"], "event.test");

    database.write_file("b.toml", slack_receiver.format_watch_config("chat", "min_confidence = 2"));
    let error =
        database.run_failing_command(&["serve", "--listen", "127.0.0.1:0", "--config", "b.toml"]);
    assert!(error.contains("min_confidence"), "{error}");
}

#[tokio::test]
async fn dry_run_lists_the_alerts_of_a_past_day() {
    let (database, receiver) = (Database::new_sqlite(), MockReceiver::start(&[]).await);
    let stories = [(9, &QUAKE[..]), (13, &MERGER), (17, &VERDICT)];
    let mut tweets = stories.map(|(hour, texts)| build_story("2024-05-02", hour, texts)).concat();
    tweets.extend(
        [build_story("2024-05-01", 9, &QUAKE), generate_background_tweets("2024-05-01", 60)]
            .concat(),
    );
    database.write_file("day.jsonl", to_json_lines(&tweets));
    database.run_command(&["import", "day.jsonl"]);
    let capped_watch =
        receiver.format_watch_config("deals", "entities = ['Skybridge']\nmax_per_hour = 0");
    database.write_file("a.toml", receiver.format_watch_config("all", "") + &capped_watch);
    let output = database.run_command(&[
        "alerts",
        "test",
        "--dry-run",
        "--date",
        "2024-05-02",
        "--config",
        "a.toml",
    ]);
    let expected_prefixes = [
        "all, 2024-05-02: 2 would alert, 1 would repeat",
        "  13:00  alert ",
        "  17:00  alert ",
        "deals, 2024-05-02: 1 would alert, 0 would repeat",
        "  13:00  digest ",
    ];
    assert_eq!(output.lines().count(), expected_prefixes.len(), "{output}");
    assert!(
        output.lines().zip(expected_prefixes).all(|(line, prefix)| line.starts_with(prefix)),
        "{output}"
    );
    assert!(receiver.wait_for_webhooks(0).await.is_empty());
}
