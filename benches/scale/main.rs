//! End-to-end benchmark of the binary. `docs/performance.md` explains each row. Linux only.
//!
//!     cargo bench --bench scale -- --help

mod generate;
mod harness;
mod import;
mod load;
mod peer;
mod routes;
mod soak;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use generate::TweetGenerator;
use harness::{BenchBackend, BenchContext};

/// Generates a stream with the dimensions of the FrED paper's data, and prints a table of timings.
#[derive(Parser)]
struct BenchmarkArgs {
    /// Files of tweets to generate the stream from [default: the demo]
    files: Vec<PathBuf>,
    /// The parts to run
    #[arg(long, value_delimiter = ',', default_value = "files,small,year,large")]
    parts: Vec<BenchmarkSuite>,
    /// Days in the large stream
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(2..))]
    days: u32,
    /// Tweets on each day of the large stream
    #[arg(long, default_value_t = 2_070_000)]
    tweets_per_day: usize,
    /// Also run on this Postgres, in which databases can be created
    #[arg(long, value_name = "URL")]
    postgres: Option<String>,
    /// Skip SQLite
    #[arg(long, requires = "postgres")]
    no_sqlite: bool,
    /// A medialab/stories binary to time on the same files
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    #[arg(long, default_value_t = 30)]
    soak_minutes: u64,
    /// The binary to time [default: this build's]
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_tidings"), hide_default_value = true)]
    binary: PathBuf,
    /// Ignored; `cargo bench` passes this flag.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum BenchmarkSuite {
    /// Each input file, from POST to events, compared with the peer
    Files,
    /// Every route and command on days of 10,000 tweets
    Small,
    /// Searches over a year of days of 3,000 tweets
    Year,
    /// The large stream: import, then every route
    Large,
    /// Mixed load, monitoring memory and verifying the tweet count
    Soak,
}

const SMALL_DAY_TWEET_COUNT: usize = 10_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args = BenchmarkArgs::parse();
    let mut sources = Vec::new();
    for file in &args.files {
        sources.push(generate::load_tweets(std::fs::File::open(file)?)?);
    }
    if sources.is_empty() {
        sources.push(generate::load_tweets(tidings::demo::generate_tweets().as_slice())?);
    }
    let generator = TweetGenerator::new(sources.iter().flatten());
    let sqlite = (!args.no_sqlite).then_some(BenchBackend::Sqlite);
    println!("| Database | Input | What | Figure |\n|---|---|---|---|");
    for backend in sqlite.into_iter().chain(args.postgres.map(BenchBackend::Postgres)) {
        let bench = |input: &str| BenchContext::new(&args.binary, &backend, input);
        for suite in &args.parts {
            match suite {
                BenchmarkSuite::Files => {
                    let names = args.files.iter().filter_map(|file| file.file_name()?.to_str());
                    for (name, tweets) in names.chain(["demo"]).zip(&sources) {
                        peer::compare_with_peer(&bench(name)?, tweets, args.peer.as_deref())
                            .await?;
                    }
                }
                BenchmarkSuite::Small | BenchmarkSuite::Large => {
                    let is_small = *suite == BenchmarkSuite::Small;
                    let (day_count, tweets_per_day) = if is_small {
                        (15, SMALL_DAY_TWEET_COUNT)
                    } else {
                        (args.days, args.tweets_per_day)
                    };
                    let bench = bench(&format!("{day_count} × {tweets_per_day}"))?;
                    let database =
                        import::measure_import(&bench, &generator, day_count, tweets_per_day)
                            .await?;
                    let server = routes::measure_server_startup(&bench, &database).await?;
                    import::count_detected_synthetic_events(&bench, &server, day_count - 1).await?;
                    routes::time_reads(&bench, &server, is_small).await?;
                    routes::benchmark_post_routes(&bench, &server, &generator).await?;
                    load::run_load_test(&bench, &server, &generator, day_count - 1, tweets_per_day)
                        .await?;
                    drop(server);
                    import::count_elements(&bench, &database, day_count).await?;
                    if is_small {
                        routes::time_commands(&bench, &database, &generator)?;
                    }
                }
                BenchmarkSuite::Year => {
                    let bench = bench("365 × 3000")?;
                    let database = import::measure_import(&bench, &generator, 365, 3000).await?;
                    routes::time_searches(&bench, &database).await?;
                }
                BenchmarkSuite::Soak => {
                    soak::run_soak_test(&bench("mixed load")?, &generator, args.soak_minutes)
                        .await?
                }
            }
        }
    }
    Ok(())
}
