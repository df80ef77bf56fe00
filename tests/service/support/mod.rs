//! Databases, servers and tweets for the tests.

mod database;
mod server;
pub mod tweets;

use std::time::{Duration, Instant};

pub use database::Database;
use serde_json::Value;
pub use server::{Server, TestResponse};

/// Generates a SQLite test and a Postgres test for each `async fn name(database: Database)`.
macro_rules! on_both_databases {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::support::Database;

            #[tokio::test]
            async fn sqlite() {
                super::$name(Database::new_sqlite()).await;
            }

            #[tokio::test]
            #[ignore = "needs Postgres: set TEST_POSTGRES_URL and run `cargo test -- --ignored`"]
            async fn postgres() {
                super::$name(Database::new_postgres().await).await;
            }
        }
    )+};
}
pub(crate) use on_both_databases;

/// Polls `condition` until it returns `Some`, and returns that value.
/// The timeout only prevents a failing test from hanging.
pub async fn wait_until<T>(description: &str, mut condition: impl AsyncFnMut() -> Option<T>) -> T {
    let timeout = Duration::from_secs(120);
    let deadline = Instant::now() + timeout;
    loop {
        if let Some(value) = condition().await {
            return value;
        }
        assert!(
            Instant::now() < deadline,
            "timed out after {timeout:?} waiting until {description}"
        );
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Returns the value of `field` in each element of the JSON array `items`.
pub fn collect_field(items: &Value, field: &str) -> Vec<Value> {
    items
        .as_array()
        .unwrap_or_else(|| panic!("not an array: {items}"))
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

/// Returns the events of `list` without `id` and `story_id`, which may depend on ingestion order.
pub fn strip_event_ids(list: &Value) -> Value {
    let mut events = list["events"].clone();
    for event in events.as_array_mut().unwrap() {
        event
            .as_object_mut()
            .unwrap()
            .retain(|field, _| !matches!(field.as_str(), "id" | "story_id"));
    }
    events
}

/// Returns the event in `list` whose headline contains `word`. Panics unless exactly one matches.
pub fn find_event_about<'a>(list: &'a Value, word: &str) -> &'a Value {
    match find_events_about(list, word).as_slice() {
        [event] => event,
        matching_events => {
            panic!(
                "{} events about {word} in {:?}",
                matching_events.len(),
                collect_field(&list["events"], "headline")
            )
        }
    }
}

pub fn find_events_about<'a>(list: &'a Value, word: &str) -> Vec<&'a Value> {
    let events = list["events"].as_array().unwrap().iter();
    events
        .filter(|event| event["headline"].as_str().is_some_and(|headline| headline.contains(word)))
        .collect()
}
