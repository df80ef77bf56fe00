//! Imports a generated stream, and checks the detected events.

use std::ops::Range;

use crate::{
    generate::{TweetGenerator, compute_date, generate_synthetic_events},
    harness::{BenchContext, BenchDatabase, BenchServer, ResourceUsage},
};

/// Minimum author count at which a synthetic event must be detected.
const MIN_DETECTABLE_AUTHORS: usize = 20;

/// Imports the first day, the days between and the last day, timing each.
pub async fn measure_import(
    bench: &BenchContext,
    generator: &TweetGenerator,
    day_count: u32,
    tweets_per_day: usize,
) -> anyhow::Result<BenchDatabase> {
    let import_days = |database: &BenchDatabase,
                       mut day_range: Range<u32>,
                       tweets_per_day|
     -> anyhow::Result<ResourceUsage> {
        let file_path = bench.write_temp_file("tweets.jsonl", |file| {
            day_range.try_for_each(|day_index| generator.write_day(day_index, tweets_per_day, file))
        })?;
        let usage =
            bench.measure_command(&mut bench.build_command(database, &["import", &file_path]))?;
        std::fs::remove_file(file_path)?;
        Ok(usage)
    };
    let database = bench.create_database().await?;
    let mut usages = Vec::new();
    for day_range in [0..1, 1..day_count - 1, day_count - 1..day_count] {
        usages.push(import_days(&database, day_range, tweets_per_day)?);
    }
    let tweet_count = f64::from(day_count) * tweets_per_day as f64;
    let (wall_seconds, cpu_seconds) =
        usages.iter().fold((0.0, 0.0), |(wall_seconds, cpu_seconds), usage| {
            (wall_seconds + usage.wall_seconds, cpu_seconds + usage.cpu_seconds)
        });
    let peak_megabytes = usages.iter().map(|usage| usage.peak_megabytes).fold(0.0, f64::max);
    bench.print_row(
        "`import`, to events",
        format_args!(
            "{wall_seconds:.1} s, {:.1} CPU µs a tweet, {peak_megabytes:.0} MB",
            cpu_seconds * 1e6 / tweet_count
        ),
    );
    let stored_count =
        database.query_integer("SELECT CAST(SUM(tweet_count) AS BIGINT) FROM day").await?;
    bench.print_row(
        "disk",
        format_args!("{} bytes a tweet", database.query_size_bytes().await? / stored_count),
    );
    let element_count = database
        .query_integer(&format!(
            "SELECT COUNT(*) FROM element_count WHERE date = '{}'",
            compute_date(day_count - 1)
        ))
        .await?;
    bench.print_row("distinct elements on the last day", element_count);
    bench.print_row(
        "CPU a tweet, last day over first",
        format_args!("{:.2}", usages[2].cpu_seconds / usages[0].cpu_seconds),
    );
    if tweets_per_day >= 1_000_000 {
        let tenth_size_usage =
            import_days(&bench.create_database().await?, 0..1, tweets_per_day / 10)?;
        bench.print_row(
            "CPU a tweet, over that of a day a tenth the size",
            format_args!("{:.2}", usages[0].cpu_seconds / tenth_size_usage.cpu_seconds / 10.0),
        );
    }
    Ok(database)
}

/// Counts the synthetic events named in a headline of the default list, on days 0 to `last_day`.
pub async fn count_detected_synthetic_events(
    bench: &BenchContext,
    server: &BenchServer,
    last_day: u32,
) -> anyhow::Result<()> {
    let mut counts = [(0, 0); 2];
    for day_index in 0..=last_day {
        let list = server
            .get_json(&format!("/events?date={}&limit=1000", compute_date(day_index)))
            .await?;
        let events = list["events"].as_array().into_iter().flatten();
        let headlines: Vec<_> = events.filter_map(|event| event["headline"].as_str()).collect();
        for event in generate_synthetic_events(day_index) {
            let (detected_count, total_count) =
                &mut counts[usize::from(event.author_count >= MIN_DETECTABLE_AUTHORS)];
            *detected_count += usize::from(
                headlines
                    .iter()
                    .any(|headline| event.names.iter().all(|name| headline.contains(name))),
            );
            *total_count += 1;
        }
    }
    for ((detected_count, total_count), size_label) in
        counts.into_iter().zip(["10 authors", "20 or more authors"])
    {
        bench.print_row(
            &format!("planted events of {size_label}"),
            format_args!("{detected_count} of {total_count} listed"),
        );
    }
    Ok(())
}

/// Counts the distinct elements of the generated days, which takes minutes on the large stream.
pub async fn count_elements(
    bench: &BenchContext,
    database: &BenchDatabase,
    day_count: u32,
) -> anyhow::Result<()> {
    let query = format!(
        "SELECT COUNT(DISTINCT element) FROM element_count WHERE date < '{}'",
        compute_date(day_count)
    );
    bench.print_row("distinct elements on all days", database.query_integer(&query).await?);
    Ok(())
}
