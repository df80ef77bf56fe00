//! Writes and reads under load. The clients share the machine with the server.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use fastrand::Rng;
use futures_util::future::try_join_all;
use reqwest::Method;

use crate::{
    generate::{TweetGenerator, compute_date},
    harness::{BenchContext, BenchServer, WAIT_QUERY, compute_quantile, measure_millis},
};

const TWEETS_PER_BATCH: usize = 1000;
const BATCH_COUNT: usize = 20;
const LOAD_DURATION: Duration = Duration::from_secs(5);

/// Repeats `send_request` from `client_count` concurrent clients for `LOAD_DURATION`.
/// Returns the requests per second and each request's latency in milliseconds.
async fn run_concurrent_clients<T>(
    client_count: usize,
    send_request: impl AsyncFn() -> anyhow::Result<T>,
) -> anyhow::Result<(f64, Vec<f64>)> {
    let started_at = Instant::now();
    let run_client = async || {
        let mut latencies_ms = Vec::new();
        while started_at.elapsed() < LOAD_DURATION {
            latencies_ms.push(measure_millis(send_request()).await?);
        }
        anyhow::Ok(latencies_ms)
    };
    let latencies_ms = try_join_all((0..client_count).map(|_| run_client())).await?.concat();
    Ok((latencies_ms.len() as f64 / started_at.elapsed().as_secs_f64(), latencies_ms))
}

/// Runs the load tests. `day_index` is the stream's last day; each day has `tweets_per_day` tweets.
pub async fn run_load_test(
    bench: &BenchContext,
    server: &BenchServer,
    generator: &TweetGenerator,
    mut day_index: u32,
    tweets_per_day: usize,
) -> anyhow::Result<()> {
    let rng = RefCell::new(Rng::with_seed(u64::MAX));
    let generate_batch = |day_index, tweet_count| {
        generator.generate_batch(day_index, tweet_count, &mut rng.borrow_mut())
    };
    let wait_until_fresh = async || server.get_bytes(&format!("/days?{WAIT_QUERY}")).await;

    let measure_visibility_latency = async |day_index| {
        let tweets = generate_batch(day_index, TWEETS_PER_BATCH)?;
        measure_millis(async {
            server.post_body("/tweets", tweets).await?;
            server
                .get_bytes(&format!(
                    "/events?date={}&limit=20&{WAIT_QUERY}",
                    compute_date(day_index)
                ))
                .await
        })
        .await
    };
    let mut latencies_ms = Vec::new();
    if tweets_per_day > BATCH_COUNT * TWEETS_PER_BATCH * 10 {
        // A live stream's current day is cached in memory. The first batch loads it.
        bench.print_row(
            "1,000 more tweets for a day that is not in memory",
            format_args!("{:.0} ms", measure_visibility_latency(day_index).await?),
        );
        for _ in 0..BATCH_COUNT {
            latencies_ms.push(measure_visibility_latency(day_index).await?);
        }
    } else {
        // The batches would turn a small day into a large one, so each batch uses a new day.
        for _ in 0..BATCH_COUNT {
            day_index += 1;
            let mut tweets = Vec::new();
            generator.write_day(day_index, tweets_per_day, &mut tweets)?;
            server.post_body(&format!("/tweets?{WAIT_QUERY}"), tweets).await?;
            latencies_ms.push(measure_visibility_latency(day_index).await?);
        }
    }
    let (median_ms, p95_ms) =
        (compute_quantile(&latencies_ms, 0.5), compute_quantile(&latencies_ms, 0.95));
    bench.print_row(
        "1,000 more tweets, until `/events` shows them",
        format_args!("{median_ms:.0} ms, {p95_ms:.0} ms at the 95th percentile"),
    );

    let events_path = format!("/events?date={}&limit=20", compute_date(day_index));
    // Wait until a large day's counts are written, so that the next measurement excludes that work.
    server.get_bytes(&format!("/frames?date={}&{WAIT_QUERY}", compute_date(day_index))).await?;
    let (rate, _) =
        run_concurrent_clients(16, async || server.get_bytes(&events_path).await).await?;
    bench.print_row("`GET /events`, 20 events, 16 clients", format_args!("{rate:.0} a second"));

    let (rate, _) = run_concurrent_clients(64, async || {
        server.send_request(Method::POST, "/tweets", generate_batch(day_index + 1, 1)?).await
    })
    .await?;
    bench.print_row(
        "`POST /tweets`, one tweet each, 64 clients",
        format_args!("{rate:.0} a second"),
    );
    wait_until_fresh().await?;

    let batches = RefCell::new(
        (0..100).map(|_| generate_batch(day_index + 1, 5000)).collect::<Result<Vec<_>, _>>()?,
    );
    let next_batch =
        || batches.borrow_mut().pop().map_or_else(|| generate_batch(day_index + 1, 5000), Ok);
    let ingest =
        run_concurrent_clients(2, async || server.post_body("/tweets", next_batch()?).await);
    let ((batch_rate, _), (_, latencies_ms)) = tokio::try_join!(
        ingest,
        run_concurrent_clients(4, async || server.get_bytes(&events_path).await)
    )?;
    let measurement = format_args!(
        "{:.1} ms at the 99th percentile, beside {:.0} tweets a second",
        compute_quantile(&latencies_ms, 0.99),
        batch_rate * 5000.0
    );
    bench.print_row("`GET /events` during ingest", measurement);
    bench.print_row(
        "the server's peak memory",
        format_args!("{:.0} MB", server.read_memory_megabytes("VmHWM:")?),
    );
    Ok(())
}
