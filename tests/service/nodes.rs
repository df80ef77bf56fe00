//! Tests several server processes (nodes) that share one database.

#![cfg(unix)]

use futures_util::future::join_all;
use sqlx::{Connection, Executor, PgConnection};

use crate::{
    faults::{assert_matches_reference, send_signal},
    support::{
        Database, Server, collect_field, find_event_about, on_both_databases,
        tweets::{QUAKE, build_news_day, build_story, generate_background_tweets, to_json_lines},
        wait_until,
    },
};

on_both_databases!(
    api_nodes_serve_requests_and_workers_compute_events,
    concurrent_nodes_migrate_once_and_deduplicate_tweets,
    lease_of_killed_worker_is_reacquired,
);

const DAY: &str = "2024-05-02";

async fn start_node(database: &Database, role: &str) -> Server {
    Server::spawn(
        database,
        database.build_command(&["serve", "--listen", "127.0.0.1:0", "--role", role]),
    )
    .await
}

async fn api_nodes_serve_requests_and_workers_compute_events(database: Database) {
    let api = start_node(&database, "api").await;
    let report = api
        .post("/tweets?wait=true&timeout=1", to_json_lines(&build_news_day(DAY)))
        .await
        .expect_ok();
    assert_eq!(report["status"], "pending");

    let worker = start_node(&database, "worker").await;
    find_event_about(&api.get_events(DAY).await, "Valparaiso");
    worker.get("/readyz").await.expect_ok();
    worker.get("/events").await.expect_problem(404, "route_not_found");
    worker.post("/tweets", "{}").await.expect_problem(404, "route_not_found");
    assert!(api.get("/metrics").await.text.contains("tidings_worker_day_seconds_count 0"));
}

async fn concurrent_nodes_migrate_once_and_deduplicate_tweets(database: Database) {
    let nodes = join_all((0..4).map(|_| start_node(&database, "all"))).await;
    let migrations = database.execute_sql("SELECT description FROM _sqlx_migrations").await;
    let migrations_directory = concat!(env!("CARGO_MANIFEST_DIR"), "/migrations/sqlite");
    assert_eq!(migrations.len(), std::fs::read_dir(migrations_directory).unwrap().count());

    // Every node receives every tweet, each in a different random order.
    let tweets = ["2024-04-30", "2024-05-01", DAY].map(build_news_day).concat();
    let accepted_count = join_all(nodes.iter().map(async |node| {
        let (mut tweets, mut accepted_count) = (tweets.clone(), 0);
        fastrand::shuffle(&mut tweets);
        for batch in tweets.chunks(15) {
            accepted_count +=
                node.post("/tweets", to_json_lines(batch)).await.expect_ok()["accepted"]
                    .as_u64()
                    .unwrap();
        }
        accepted_count
    }));
    assert_eq!(accepted_count.await.iter().sum::<u64>(), tweets.len() as u64);
    assert_matches_reference(&nodes[0], &tweets).await;
}

async fn lease_of_killed_worker_is_reacquired(database: Database) {
    let api = start_node(&database, "api").await;
    let tweets = [build_story(DAY, 9, &QUAKE), generate_background_tweets(DAY, 1500)].concat();
    api.post("/tweets", to_json_lines(&tweets)).await.expect_ok();
    let has_matching_day = async |condition| {
        !database.execute_sql(&format!("SELECT date FROM day WHERE {condition}")).await.is_empty()
    };
    // If the worker finishes before it is killed, the day is reset and the attempt is retried.
    wait_until("a worker is killed while it owns the lease", async || {
        database
            .execute_sql("UPDATE day SET claim = 0, counted_revision = 0, covered_revision = 0")
            .await;
        let worker = start_node(&database, "worker").await;
        wait_until("the worker acquires the lease", async || {
            has_matching_day("claim <> 0").await.then_some(())
        })
        .await;
        drop(worker);
        has_matching_day("claimed_until > 0").await.then_some(())
    })
    .await;

    let _successor = start_node(&database, "worker").await;
    assert_matches_reference(&api, &tweets).await;
}

/// Postgres only: on SQLite, a suspended process may own the single write lock.
#[tokio::test]
#[ignore = "needs Postgres: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
async fn slow_worker_cannot_overwrite_newer_result() {
    let database = Database::new_postgres().await;
    let api = start_node(&database, "api").await;
    let quake_tweets = build_story(DAY, 9, &QUAKE);
    api.post("/tweets", to_json_lines(&quake_tweets[..6])).await.expect_ok();

    // The table lock blocks the worker after it reads the day's revision and before it publishes.
    let mut lock_connection = PgConnection::connect(&database.url).await.unwrap();
    lock_connection.execute("BEGIN; LOCK TABLE tweet").await.unwrap();
    let slow_worker = start_node(&database, "worker").await;
    let blocked_query = "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
    wait_until("the worker blocks on the table lock", async || {
        database.execute_sql(blocked_query).await.pop()
    })
    .await;
    send_signal(&slow_worker, "STOP");
    lock_connection.close().await.unwrap();

    let fast_worker = start_node(&database, "worker").await;
    api.send_tweets(&quake_tweets[6..]).await;
    let newer_list = api.get_events(DAY).await;
    assert_eq!(collect_field(&newer_list["events"], "tweet_count"), [8]);
    drop(fast_worker);

    // A worker runs jobs sequentially, so the stale job has ended once the `later` stream is fresh.
    send_signal(&slow_worker, "CONT");
    let later_report =
        api.post("/tweets?stream=later&wait=true", to_json_lines(&quake_tweets)).await.expect_ok();
    assert_eq!(later_report["status"], "fresh");
    assert_eq!(api.get_events(DAY).await, newer_list);
}
