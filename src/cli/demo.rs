//! `serve --demo`.

use std::{io::Cursor, net::SocketAddr};

use super::output::{format_event_table, write_stdout};
use crate::{
    config::default_stream,
    demo,
    ingest::{PayloadKind, UploadInput, UploadRequest},
    intake::ReadOptions,
    model::DateRange,
    service::{DateSelection, EventQuery, PageRequest, Service, WaitDeadline, WaitTarget},
    store::EventCriteria,
    worker::ListSpec,
};

/// Loads the demo data, then prints its events and usage hints. Requires a running worker and server.
pub async fn run_demo(service: &Service, address: SocketAddr) -> anyhow::Result<()> {
    let article_count =
        upload_records(service, PayloadKind::Articles, demo::generate_articles()).await?;
    let tweet_count = upload_records(service, PayloadKind::Tweets, demo::generate_tweets()).await?;
    let stream = default_stream();
    service
        .wait_for_stream(
            &stream,
            DateRange::ALL,
            WaitTarget::Events,
            WaitDeadline::without_timeout(),
        )
        .await?;
    let query = EventQuery {
        stream,
        dates: DateSelection::Day(None),
        spec: ListSpec::default(),
        criteria: EventCriteria::default(),
        page: PageRequest::UNLIMITED,
        deadline: WaitDeadline::NONE,
    };
    let list = service.list_events(query).await?;
    let (date, table) = (list.to, format_event_table(&list.events));
    write_stdout(format!(
        "Loaded {tweet_count} synthetic tweets and {article_count} synthetic articles into a temporary database.\n\
         Every account, place and event in them is invented.\n\n\
         Events of {date}\n{table}\n\
         Dashboard:       http://{address}/\n\
         Try the API:     curl 'http://{address}/events?date={date}&limit=3'\n\
         Keep your data:  cargo run --release -- serve --database sqlite://tidings.db\n\n\
         Serving until Ctrl-C.\n"
    ))
}

/// Uploads `lines` to the default stream and returns the number of records stored.
async fn upload_records(
    service: &Service,
    payload: PayloadKind,
    lines: Vec<u8>,
) -> anyhow::Result<u64> {
    let (input, options) =
        (UploadInput::Reader(Box::new(Cursor::new(lines))), ReadOptions::default());
    let upload =
        UploadRequest { stream: default_stream(), payload, input, options, allows_deletions: true };
    Ok(service.ingest.store_upload(upload).await?.report.accepted)
}
