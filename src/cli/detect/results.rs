//! Writes the `--out` result files for publication. They reference tweets by id.

use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::json;

use super::format_event_lists_csv;
use crate::{
    cli::output,
    service::{
        EventList, PageRequest, Service, WaitDeadline,
        renderers::{escape_csv_cell, render_csv},
    },
};

const RESULT_FILE_NAMES: [&str; 5] =
    ["provenance.json", "events.jsonl", "events.csv", "frames.csv", "event_tweets.csv"];

/// An output directory in which only a previous run's result files can be overwritten.
pub struct OutputDirectory<'a>(&'a Path);

impl<'a> OutputDirectory<'a> {
    pub fn prepare_directory(path: &'a Path) -> anyhow::Result<Self> {
        std::fs::create_dir_all(path)
            .with_context(|| format!("cannot create the directory {}", path.display()))?;
        let existing_files =
            Vec::from_iter(RESULT_FILE_NAMES.into_iter().filter(|name| path.join(name).exists()));
        ensure!(
            existing_files.is_empty() || existing_files == RESULT_FILE_NAMES,
            "{} has {}, which would be overwritten; give --out another directory",
            path.display(),
            existing_files.join(" and ")
        );
        Ok(Self(path))
    }

    pub async fn write_results(self, service: &Service, lists: &[EventList]) -> anyhow::Result<()> {
        let provenance = lists.iter().map(
            |list| json!({"date": list.to, "method": list.method, "provenance": list.provenance}),
        );
        let contents = [
            output::format_json(&Vec::from_iter(provenance))?.into_bytes(),
            format_events_jsonl(lists).into_bytes(),
            format_event_lists_csv(lists),
            format_frames_csv(lists),
            build_event_tweets_csv(service, lists).await?,
        ];
        for (path, content) in RESULT_FILE_NAMES.map(|name| self.0.join(name)).iter().zip(contents)
        {
            std::fs::write(path, content)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

/// Formats the events as JSON Lines, adding `method` and reducing each example to its id.
fn format_events_jsonl(lists: &[EventList]) -> String {
    let lines = lists.iter().flat_map(|list| {
        list.events.iter().map(|event| {
            let mut line = json!(event);
            line["method"] = json!(list.method);
            let examples = event.report.examples.iter();
            line["examples"] = examples.map(|example| json!({"id": example.id})).collect();
            format!("{line}\n")
        })
    });
    lines.collect()
}

fn format_frames_csv(lists: &[EventList]) -> Vec<u8> {
    let to_optional_cell =
        |text: Option<&String>| escape_csv_cell(text.map_or("", String::as_str)).into_owned();
    let events = lists.iter().flat_map(|list| list.events.iter().map(move |event| (list, event)));
    let rows = events.flat_map(|(list, event)| {
        event.report.frames.iter().map(move |event_frame| {
            [
                event.date.to_string(),
                list.method.to_string(),
                event.id.clone(),
                to_optional_cell(event_frame.frame.subject.as_ref()),
                to_optional_cell(Some(&event_frame.frame.verb)),
                to_optional_cell(event_frame.frame.object.as_ref()),
                event_frame.count.to_string(),
                to_optional_cell(Some(&event_frame.tweet_id)),
            ]
        })
    });
    render_csv(
        ["date", "method", "event_id", "subject", "verb", "object", "count", "tweet_id"],
        rows,
    )
}

async fn build_event_tweets_csv(service: &Service, lists: &[EventList]) -> anyhow::Result<Vec<u8>> {
    let mut rows = Vec::new();
    for event in lists.iter().flat_map(|list| &list.events) {
        let page = service
            .list_event_tweets(
                &event.id,
                None,
                PageRequest::UNLIMITED,
                WaitDeadline::without_timeout(),
            )
            .await?;
        rows.extend(page.tweets.iter().map(|tweet| {
            let sent_id = tweet.sent_id.as_ref().unwrap_or(&tweet.id);
            [&event.id, &tweet.id, sent_id].map(|id| escape_csv_cell(id).into_owned())
        }));
    }
    Ok(render_csv(["event_id", "tweet_id", "sent_id"], rows))
}
