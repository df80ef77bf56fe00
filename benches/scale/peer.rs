//! Measures an input file from POST until all events are stored, and the peer tool on the same tweets.

use std::{
    fs::File,
    path::Path,
    process::{Command, Stdio},
};

use tidings::model::Tweet;

use crate::{
    generate::UploadTweet,
    harness::{BenchContext, WAIT_QUERY, compute_quantile},
};

const RUN_COUNT: usize = 5;

pub async fn compare_with_peer(
    bench: &BenchContext,
    tweets: &[Tweet],
    peer: Option<&Path>,
) -> anyhow::Result<()> {
    let iter_records = || {
        tweets.iter().map(|tweet| {
            let user = tweet.author.get_display_name().unwrap_or_default();
            UploadTweet {
                id: tweet.sent_id.as_ref().unwrap_or(&tweet.key),
                created_at: tweet.created_at,
                user,
                text: &tweet.text,
            }
        })
    };
    let (mut forward_body, mut reversed_body) = (Vec::new(), Vec::new());
    iter_records().try_for_each(|tweet| tweet.write_json_line(&mut forward_body))?;
    iter_records().rev().try_for_each(|tweet| tweet.write_json_line(&mut reversed_body))?;
    let csv_path = bench.write_temp_file("tweets.csv", |file| {
        let mut writer = csv::Writer::from_writer(file);
        // The peer accepts only numeric ids.
        for (index, tweet) in iter_records().enumerate() {
            writer.serialize(UploadTweet { id: &index.to_string(), ..tweet })?;
        }
        Ok(())
    })?;

    // Interleaving the runs distributes system noise evenly over both programs.
    let (mut forward_times, mut reversed_times, mut peak_megabytes, mut peer_seconds) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RUN_COUNT {
        for (body, times) in
            [(&forward_body, &mut forward_times), (&reversed_body, &mut reversed_times)]
        {
            let database = bench.create_database().await?;
            let (server, initial_database_cpu) =
                (bench.start_server(&database).await?, bench.read_database_cpu_seconds());
            server.post_body(&format!("/tweets?{WAIT_QUERY}"), body.clone()).await?;
            times.push(
                server.read_cpu_seconds()? + bench.read_database_cpu_seconds()
                    - initial_database_cpu,
            );
            peak_megabytes.push(server.read_memory_megabytes("VmHWM:")?);
        }
        peer_seconds.extend(peer.map(|peer| measure_peer_cpu(bench, peer, &csv_path)).transpose()?);
    }
    let (cpu_seconds, max_megabytes) =
        (compute_quantile(&forward_times, 0.5), compute_quantile(&peak_megabytes, 1.0));
    let tweet_rate = tweets.len() as f64 / cpu_seconds;
    bench.print_row(
        "POST to events",
        format_args!(
            "{cpu_seconds:.2} CPU s, {tweet_rate:.0} tweets a CPU-second, {max_megabytes:.0} MB"
        ),
    );
    bench.print_row(
        "the same in reverse order",
        format_args!("{:.2} times the CPU", compute_quantile(&reversed_times, 0.5) / cpu_seconds),
    );
    if peer.is_some() {
        let peer_seconds = compute_quantile(&peer_seconds, 0.5);
        bench.print_row(
            "the peer",
            format_args!(
                "{peer_seconds:.2} CPU s, of which Tidings takes {:.2}",
                cpu_seconds / peer_seconds
            ),
        );
    }
    Ok(())
}

/// Returns the CPU seconds of the peer's two passes over `csv_path`, with its README's settings.
fn measure_peer_cpu(bench: &BenchContext, peer: &Path, csv_path: &str) -> anyhow::Result<f64> {
    let build_command = |arguments: &[&str]| {
        let mut command = Command::new(peer);
        command.args(arguments).stderr(Stdio::null());
        command
    };
    let window_size =
        String::from_utf8(build_command(&["window", csv_path, "--raw"]).output()?.stdout)?;
    let vocabulary_path = bench.get_temp_path("vocabulary.csv");
    let first_pass = bench.measure_command(
        build_command(&["vocab", csv_path, "--ngrams", "2"])
            .stdout(File::create(&vocabulary_path)?),
    )?;
    let arguments = [
        "nn",
        &vocabulary_path,
        csv_path,
        "-w",
        window_size.trim(),
        "--ngrams",
        "2",
        "--threshold",
        "0.65",
    ];
    Ok(first_pass.cpu_seconds
        + bench
            .measure_command(
                build_command(&arguments).stdout(File::create(bench.get_temp_path("threads.csv"))?),
            )?
            .cpu_seconds)
}
