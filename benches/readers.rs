//! Measures how fast files of tweets are read: `cargo bench --bench readers -- FILE...`.

use std::hint::black_box;
use std::ops::ControlFlow;

use anyhow::Context;
use tidings::intake::{ReadOptions, read_tweets};
use tidings::model::RecordContent;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RUN_COUNT: usize = 5;

fn main() -> anyhow::Result<()> {
    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        let bytes = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
        let mut runs =
            (0..RUN_COUNT).map(|_| measure_parsing(&bytes)).collect::<Result<Vec<_>, _>>()?;
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (seconds, tweet_count) = runs[RUN_COUNT / 2];
        let (megabyte_rate, tweet_rate) =
            (bytes.len() as f64 / 1e6 / seconds, f64::from(tweet_count) / seconds);
        println!("{path}: {megabyte_rate:.0} MB and {tweet_rate:.0} tweets a CPU-second");
    }
    Ok(())
}

/// Parses `bytes` once, and returns the CPU time in seconds and the tweet count.
fn measure_parsing(bytes: &[u8]) -> anyhow::Result<(f64, u32)> {
    let (start_seconds, mut tweet_count) = (read_thread_cpu_seconds()?, 0);
    read_tweets(bytes, &ReadOptions::default(), &mut |record| {
        tweet_count += u32::from(matches!(black_box(record).content, RecordContent::Item(_)));
        ControlFlow::Continue(())
    })?;
    Ok((read_thread_cpu_seconds()? - start_seconds, tweet_count))
}

fn read_thread_cpu_seconds() -> anyhow::Result<f64> {
    // Linux updates the `schedstat` CPU time when a thread yields.
    std::thread::yield_now();
    let schedstat = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(schedstat.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9)
}
