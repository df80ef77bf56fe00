//! Renders events as CSV, Atom and timeline rows.

use std::{borrow::Cow, fmt::Write};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use utoipa::ToSchema;

use super::EventList;
use crate::model::{Category, Event, Method, Result, compute_day_span, parse_timezone};

/// Returns the headline of `event` or, if it has none, its joined frames or elements.
pub fn format_title(event: &Event) -> Cow<'_, str> {
    let report = &event.report;
    match &report.headline {
        Some(headline) => headline.into(),
        None if report.frames.is_empty() => {
            join_texts(report.elements.iter().map(|element| element.text.as_str())).into()
        }
        None => format_frames(event).into(),
    }
}

fn join_texts<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    texts.collect::<Vec<_>>().join("; ")
}

fn format_frames(event: &Event) -> String {
    let frames: Vec<_> = event
        .report
        .frames
        .iter()
        .map(|frame| frame.frame.iter_slots().collect::<Vec<_>>().join(" "))
        .collect();
    join_texts(frames.iter().map(String::as_str))
}

/// Prefixes `text` with `'` if a spreadsheet would evaluate it as a formula.
pub fn escape_csv_cell(text: &str) -> Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) {
        return format!("'{text}").into();
    }
    text.into()
}

/// Renders a CSV file with a byte-order mark, so that spreadsheets decode it as UTF-8.
pub fn render_csv<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::from("\u{feff}"));
    for row in [header.map(String::from)].into_iter().chain(rows) {
        writer.write_record(row).expect("every row has N fields");
    }
    writer.into_inner().expect("writing to a Vec cannot fail")
}

/// Renders `events` as CSV, one row per event.
pub fn render_events_csv<'a>(events: impl IntoIterator<Item = (Method, &'a Event)>) -> Vec<u8> {
    let header = [
        "date",
        "method",
        "rank",
        "id",
        "headline",
        "subject",
        "verb",
        "object",
        "category",
        "confidence",
        "score",
        "author_count",
        "tweet_count",
        "first_seen",
        "peak_time",
        "story_id",
        "story_status",
        "frames",
        "elements",
        "entities",
        "hashtags",
        "links",
    ];
    let rows = events.into_iter().map(|(method, event)| {
        let report = &event.report;
        let format_text =
            |text: Option<&str>| escape_csv_cell(text.unwrap_or_default()).into_owned();
        let format_list = |texts: &[String]| format_text(Some(&texts.join("; ")));
        let frame = report.frames.first().map(|first| &first.frame);
        [
            event.date.to_string(),
            method.to_string(),
            report.rank.to_string(),
            event.id.clone(),
            format_text(report.headline.as_deref()),
            format_text(frame.and_then(|frame| frame.subject.as_deref())),
            format_text(frame.map(|frame| frame.verb.as_str())),
            format_text(frame.and_then(|frame| frame.object.as_deref())),
            report.category.map(|category| category.to_string()).unwrap_or_default(),
            report.confidence.map(|confidence| confidence.to_string()).unwrap_or_default(),
            report.score.to_string(),
            report.author_count.to_string(),
            report.tweet_count.to_string(),
            report.first_seen.to_string(),
            report.peak_time.to_string(),
            format_text(event.story_id.as_deref()),
            event.story_status.map(|status| status.to_string()).unwrap_or_default(),
            format_text(Some(&format_frames(event))),
            format_text(Some(&join_texts(
                report.elements.iter().map(|element| element.text.as_str()),
            ))),
            format_list(&report.entities),
            format_list(&report.hashtags),
            format_list(&report.links),
        ]
    });
    render_csv(header, rows)
}

/// Escapes `text` as XML content and removes the characters that are invalid in XML.
fn escape_xml(text: &str) -> String {
    let is_allowed =
        |&character: &char| matches!(character, '\t' | '\n' | ' '..='\u{fffd}' | '\u{10000}'..);
    quick_xml::escape::escape(text.chars().filter(is_allowed).collect::<String>()).into_owned()
}

/// Renders `list` as an Atom feed whose entries link to the dashboard.
pub fn render_atom(list: &EventList) -> String {
    let (stream, updated) = (&list.stream, list.computed_at.unwrap_or_default());
    let mut feed = format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<feed xmlns=\"http://www.w3.org/2005/Atom\">\n\
         <id>urn:tidings:stream:{stream}:{}</id>\n<title>Tidings: {stream}</title>\n\
         <updated>{updated}</updated>\n<author><name>Tidings</name></author>\n",
        list.method
    );
    for event in &list.events {
        let (id, report) = (&event.id, &event.report);
        let summary = format!(
            "{}. {} tweets by {} authors.",
            format_frames(event),
            report.tweet_count,
            report.author_count
        );
        let category = report
            .category
            .map(|category| format!("<category term=\"{category}\"/>"))
            .unwrap_or_default();
        _ = writeln!(
            feed,
            "<entry><id>urn:tidings:event:{id}</id><title>{}</title><link href=\"./#/events/{id}\"/>\
             <published>{}</published><updated>{}</updated>{category}<summary>{}</summary></entry>",
            escape_xml(&format_title(event)),
            report.first_seen,
            report.last_seen,
            escape_xml(summary.trim_start_matches(". ")),
        );
    }
    feed + "</feed>\n"
}

/// One event in one hour.
#[derive(Debug, Serialize, ToSchema)]
pub struct TimelineRow {
    /// When the hour began.
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub event_id: String,
    pub headline: String,
    pub category: Option<Category>,
    pub tweets: u32,
}

/// Flattens the hourly timelines of the events in `list` into rows, sorted by time.
pub fn build_timeline_rows(list: &EventList) -> Result<Vec<TimelineRow>> {
    let (zone, mut rows) = (parse_timezone(&list.timezone)?, Vec::new());
    for event in &list.events {
        let start = compute_day_span(event.date, &zone)?.start;
        for (hour, &tweet_count) in (0..).zip(&event.report.timeline) {
            let time = start.checked_add(SignedDuration::from_hours(hour))?;
            let (event_id, headline) = (event.id.clone(), format_title(event).into_owned());
            rows.push(TimelineRow {
                time,
                event_id,
                headline,
                category: event.report.category,
                tweets: tweet_count,
            });
        }
    }
    rows.sort_by_key(|row| row.time);
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Report;

    #[test]
    fn csv_cells_escape_formula_prefixes() {
        for headline in ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1"] {
            let report = Report { headline: Some(headline.into()), ..Report::default() };
            let file =
                render_events_csv([(Method::Tidings, &Event { report, ..Event::default() })]);
            let row = csv::Reader::from_reader(file.as_slice()).records().next().unwrap().unwrap();
            assert_eq!(row[4], format!("'{headline}"));
        }
    }

    #[test]
    fn xml_escaping_encodes_markup_and_removes_invalid_characters() {
        assert_eq!(escape_xml("</title>\u{1}&\u{ffff}é"), "&lt;/title&gt;&amp;é");
    }
}
