//! Measures the latency of each route and CLI command.

use std::time::Instant;

use reqwest::Method;
use serde_json::{Value, json};
use tidings::model::Method as DetectionMethod;

use crate::{
    SMALL_DAY_TWEET_COUNT,
    generate::{TweetGenerator, compute_date},
    harness::{
        BenchBackend, BenchContext, BenchDatabase, BenchServer, WAIT_QUERY, compute_quantile,
        measure_millis,
    },
};

const RUN_COUNT: usize = 9;

pub async fn measure_server_startup(
    bench: &BenchContext,
    database: &BenchDatabase,
) -> anyhow::Result<BenchServer> {
    let started_at = Instant::now();
    let server = bench.start_server(database).await?;
    bench.print_row(
        "start to first answer",
        format_args!("{} ms", started_at.elapsed().as_millis()),
    );
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    bench.print_row(
        "memory when idle",
        format_args!("{:.0} MB", server.read_memory_megabytes("VmRSS:")?),
    );
    Ok(server)
}

/// Times the first page of each read route, including the papers' methods if `include_papers`.
pub async fn time_reads(
    bench: &BenchContext,
    server: &BenchServer,
    include_papers: bool,
) -> anyhow::Result<()> {
    let list = server.get_json("/events?limit=1").await?;
    let get_field = |name: &str| list["events"][0][name].as_str().unwrap_or_default();
    let (event_id, story_id, tweet_id) =
        (get_field("id"), get_field("story_id"), get_field("headline_tweet_id"));
    let mut on_demand_paths = vec!["/events?window=1h".to_owned()];
    let paper_methods = DetectionMethod::ALL.into_iter().skip(1).filter(|_| include_papers);
    on_demand_paths.extend(paper_methods.map(|method| format!("/events?method={method}")));
    for path in &on_demand_paths {
        let first_request_ms =
            measure_millis(server.get_bytes(&format!("{path}&{WAIT_QUERY}"))).await?;
        bench.print_row(
            &format!("`GET {path}`, the first time"),
            format_args!("{first_request_ms:.0} ms"),
        );
    }
    let range_path = format!("/events?from={}&sort=authors", compute_date(0));
    let paths = [
        "/events?limit=200",
        &range_path,
        "/events?q=refinery",
        "/events?format=csv",
        "/events?format=atom",
        "/timeline?limit=20",
        "/events/{event}",
        "/events/{event}/tweets",
        "/events/{event}/labels",
        "/stories/{story}",
        "/tweets/{tweet}",
        "/days",
        "/bursts",
        "/frames",
        "/elements?text=police",
        "/streams",
        "/evaluation",
        "/metrics",
        "/readyz",
        "/",
    ];
    for route in paths.into_iter().chain(on_demand_paths.iter().map(String::as_str)) {
        let path = route
            .replace("{event}", event_id)
            .replace("{story}", story_id)
            .replace("{tweet}", tweet_id);
        bench.print_row(&format!("`GET {route}`"), measure_median_latency(server, &path).await?);
    }

    Ok(())
}

/// Times the POST routes for texts and articles, in a separate stream.
pub async fn benchmark_post_routes(
    bench: &BenchContext,
    server: &BenchServer,
    generator: &TweetGenerator,
) -> anyhow::Result<()> {
    let time_post = async |path: &str, item_count: usize, body: Value| {
        let (url, body) = (format!("{path}?stream=news"), body.to_string());
        let elapsed_ms = measure_millis(server.send_request(Method::POST, &url, body)).await?;
        let rate = item_count as f64 * 1000.0 / elapsed_ms;
        bench.print_row(
            &format!("`POST {path}`, {item_count} at once"),
            format_args!("{rate:.0} a second"),
        );
        anyhow::Ok(())
    };
    let mut rng = fastrand::Rng::with_seed(0);
    let mut next_text = || generator.generate_text(&mut rng);
    let texts = Vec::from_iter((0..2000).map(|_| next_text()));
    let articles =
        Vec::from_iter((0..15_000).map(|_| json!({"title": next_text(), "summary": next_text()})));
    let tweets = Vec::from_iter(texts.iter().map(|text| json!({"text": text})));

    time_post("/analyze", texts.len(), json!({"texts": texts})).await?;
    time_post("/news", articles.len(), json!(articles)).await?;
    // The first call waits for the articles to be indexed.
    server
        .post_body(
            &format!("/enrich?stream=news&{WAIT_QUERY}"),
            json!({"tweets": [tweets[0]]}).to_string(),
        )
        .await?;
    time_post("/enrich", tweets.len(), json!({"tweets": tweets})).await?;
    server.send_request(Method::DELETE, "/streams/news", "").await.map(drop)
}

async fn measure_median_latency(server: &BenchServer, path: &str) -> anyhow::Result<String> {
    let mut latencies_ms = Vec::new();
    for run_index in 0..RUN_COUNT {
        // A unique `timeout` does not affect the result, but bypasses the response cache.
        let path = if path.starts_with("/events?") {
            format!("{path}&timeout={run_index}")
        } else {
            path.to_owned()
        };
        latencies_ms.push(measure_millis(server.get_bytes(&path)).await?);
    }
    Ok(format!("{:.1} ms", compute_quantile(&latencies_ms, 0.5)))
}

pub async fn time_searches(bench: &BenchContext, database: &BenchDatabase) -> anyhow::Result<()> {
    let server = bench.start_server(database).await?;
    bench.print_row("events stored", database.query_integer("SELECT COUNT(*) FROM event").await?);
    for query in ["q=refinery", "q=police&all=true&sort=authors", "q=nothingatall"] {
        let path = format!("/events?{query}");
        bench.print_row(&format!("`GET {path}`"), measure_median_latency(&server, &path).await?);
    }
    Ok(())
}

pub fn time_commands(
    bench: &BenchContext,
    database: &BenchDatabase,
    generator: &TweetGenerator,
) -> anyhow::Result<()> {
    let day_path = bench
        .write_temp_file("day.jsonl", |file| generator.write_day(0, SMALL_DAY_TWEET_COUNT, file))?;
    let (export_path, backup_path, first_day) =
        (bench.get_temp_path("export"), bench.get_temp_path("backup"), compute_date(0).to_string());
    let mut commands = vec![
        ("`detect`, one day", vec!["detect", &day_path]),
        ("`recompute`, the first day", vec!["recompute", "--date", &first_day]),
        ("`export`", vec!["export", &export_path]),
        ("`keys list`", vec!["keys", "list"]),
    ];
    commands.extend(
        matches!(bench.backend, BenchBackend::Sqlite)
            .then(|| ("`backup`", vec!["backup", &backup_path])),
    );
    for (name, arguments) in commands {
        let usage = bench.measure_command(&mut bench.build_command(database, &arguments))?;
        bench.print_row(
            name,
            format_args!("{:.2} s, {:.0} MB", usage.wall_seconds, usage.peak_megabytes),
        );
    }
    Ok(())
}
