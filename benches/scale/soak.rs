//! Soak test under mixed load: memory usage must stay constant, and no tweet may be lost.

use std::time::{Duration, Instant};

use anyhow::ensure;
use reqwest::Method;

use crate::{
    generate::TweetGenerator,
    harness::{BenchContext, WAIT_QUERY, compute_quantile},
};

const ITERATION_INTERVAL: Duration = Duration::from_millis(500);
const TWEETS_PER_ITERATION: usize = 250;
/// A new day every ten seconds, so that the baseline is full after five minutes.
const ITERATIONS_PER_DAY: u32 = 20;

pub async fn run_soak_test(
    bench: &BenchContext,
    generator: &TweetGenerator,
    duration_minutes: u64,
) -> anyhow::Result<()> {
    let database = bench.create_database().await?;
    let server = bench.start_server(&database).await?;
    let (mut rng, mut expected_count, mut memory_samples) =
        (fastrand::Rng::with_seed(0), 0, Vec::new());
    let (started_at, mut ticker) = (Instant::now(), tokio::time::interval(ITERATION_INTERVAL));
    for iteration in (0..).take_while(|_| started_at.elapsed().as_secs() < duration_minutes * 60) {
        ticker.tick().await;
        let day = iteration / ITERATIONS_PER_DAY;
        for tweet_count in [1, TWEETS_PER_ITERATION] {
            let report = server
                .post_body("/tweets", generator.generate_batch(day, tweet_count, &mut rng)?)
                .await?;
            expected_count += report["accepted"].as_i64().unwrap_or_default();
        }
        for path in ["/events", "/events?q=police&limit=20", "/frames", "/metrics"] {
            server.get_bytes(path).await?;
        }
        if iteration % ITERATIONS_PER_DAY == ITERATIONS_PER_DAY - 1 {
            let list = server.get_json(&format!("/events?window=1h&all=true&{WAIT_QUERY}")).await?;
            if let Some(id) = list["events"][0]["headline_tweet_id"].as_str() {
                let response =
                    server.send_request(Method::DELETE, &format!("/tweets/{id}"), "").await?;
                expected_count -=
                    serde_json::from_slice::<serde_json::Value>(&response)?["deleted"]
                        .as_i64()
                        .unwrap_or_default();
            }
        }
        memory_samples.push(server.read_memory_megabytes("VmRSS:")?);
    }
    let interval_medians = memory_samples
        .chunks(memory_samples.len().div_ceil(6))
        .map(|samples| format!("{:.0}", compute_quantile(samples, 0.5)));
    bench.print_row(
        &format!("memory in each sixth of {duration_minutes} minutes"),
        interval_medians.collect::<Vec<_>>().join(", ") + " MB",
    );
    let stored_count = database.query_integer("SELECT COUNT(*) FROM tweet").await?;
    bench.print_row("tweets stored", format_args!("{stored_count} of {expected_count}"));
    ensure!(
        stored_count == expected_count,
        "stored {stored_count} tweets, expected {expected_count}"
    );
    Ok(())
}
