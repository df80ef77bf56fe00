//! Formats and prints command output.

use std::io::{self, Write};

use serde::Serialize;

use crate::{model::Event, service::renderers::format_title};

/// Writes `output` to standard output. Returns an error instead of panicking on a broken pipe.
pub fn write_stdout(output: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(output.as_ref())?;
    Ok(stdout.flush()?)
}

pub fn print_lines(lines: &[String]) -> anyhow::Result<()> {
    write_stdout(lines.join("\n") + "\n")
}

pub fn format_json(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    write_stdout(format_json(value)?)
}

pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Replaces control characters in untrusted `text` with spaces, so a terminal cannot interpret them.
pub fn sanitize_for_terminal(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Formats `events` as a table, with each event's top frame below its headline.
pub fn format_event_table(events: &[Event]) -> String {
    let mut table = String::from("  #  authors  tweets  category  event\n");
    for event in events {
        let report = &event.report;
        let category = report.category.map(|category| category.to_string()).unwrap_or_default();
        let (rank, author_count, tweet_count) =
            (report.rank, report.author_count, report.tweet_count);
        table += &format!(
            "{rank:>3}  {author_count:>7}  {tweet_count:>6}  {category:<8}  {}\n",
            sanitize_for_terminal(&format_title(event))
        );
        if let Some(top_frame) = report.frames.first().filter(|_| report.headline.is_some()) {
            table += &format!(
                "{:32}{}\n",
                "",
                sanitize_for_terminal(
                    &top_frame.frame.iter_slots().collect::<Vec<_>>().join(" | ")
                )
            );
        }
    }
    table
}
