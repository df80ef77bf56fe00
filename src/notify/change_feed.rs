//! Streams change logs to any number of subscribers, which share database reads.

use std::{
    fmt,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use foldhash::{HashMap, HashSet};
use futures_util::{Stream, StreamExt, stream};
use jiff::civil::Date;
use serde::Serialize;
use tokio::{
    sync::{OnceCell, watch},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use crate::{
    context::lock_ignoring_poison,
    model::{ChangeKind, Event, Result},
    store::{RequestScope, Store, StreamRow},
};

const MAX_CHANGES_PER_PAGE: usize = 100;
/// The minimum interval between two polls of the change logs' end cursors.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// A position in a stream's change log. The default precedes the creation of the stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChangeCursor {
    /// Distinguishes a stream from a deleted stream of the same name.
    stream_id: i64,
    change_number: i64,
}

impl ChangeCursor {
    /// A cursor that is valid in no log, so its subscriber receives a `reset` message.
    pub const UNKNOWN: Self = Self { stream_id: -1, change_number: 0 };

    /// Parses the `Display` form. Returns [`Self::UNKNOWN`] if `text` is malformed.
    pub fn parse(text: &str) -> Self {
        let parts = text.split_once('-');
        let cursor = parts.and_then(|(stream_id, change_number)| {
            Some(Self {
                stream_id: stream_id.parse().ok()?,
                change_number: change_number.parse().ok()?,
            })
        });
        cursor.unwrap_or(Self::UNKNOWN)
    }

    /// Returns the end of the change log of `stream`, or the default cursor for `None`.
    pub fn from_log_end(stream: Option<&StreamRow>) -> Self {
        let to_end_cursor =
            |stream: &StreamRow| Self { stream_id: stream.id, change_number: stream.last_change };
        stream.map(to_end_cursor).unwrap_or_default()
    }
}

impl fmt::Display for ChangeCursor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.stream_id, self.change_number)
    }
}

/// One message to a subscriber.
pub struct ChangeMessage {
    /// The subscriber's position after this message.
    pub cursor: ChangeCursor,
    /// The change kind, or `reset`.
    pub name: String,
    /// The JSON payload.
    pub data: String,
}

#[derive(Serialize)]
struct ChangeData<'a> {
    r#type: ChangeKind,
    stream: &'a str,
    date: Date,
    event_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    successor_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<&'a Event>,
}

/// The messages that follow a cursor.
#[derive(Clone)]
struct ChangePage {
    messages: Vec<Arc<ChangeMessage>>,
    end: ChangeCursor,
    is_last: bool,
}

/// A page that is loaded by the first subscriber that requests it.
type SharedPage = Arc<OnceCell<ChangePage>>;

/// The state shared by the subscribers of one process.
#[derive(Default)]
pub struct ChangeFeed {
    /// The end cursor of each stream's log at the last poll. Used only to trigger reads.
    end_cursors: watch::Sender<HashMap<String, ChangeCursor>>,
    /// The pages read since the last poll, by stream name and start cursor.
    pages: Mutex<HashMap<(String, ChangeCursor), SharedPage>>,
    poll_task: OnceLock<JoinHandle<Option<()>>>,
}

struct Subscriber {
    feed: Arc<ChangeFeed>,
    store: Store,
    stream: String,
    cursor: ChangeCursor,
    end_cursors: watch::Receiver<HashMap<String, ChangeCursor>>,
    is_caught_up: bool,
}

impl ChangeFeed {
    /// Yields the messages of `stream` after `cursor` until `cancel` is cancelled. Pages are read on
    /// demand, so a slow subscriber uses no more memory than a fast one.
    pub fn subscribe_to_stream(
        self: Arc<Self>,
        store: Store,
        stream: String,
        cursor: ChangeCursor,
        cancel: CancellationToken,
    ) -> impl Stream<Item = Arc<ChangeMessage>> {
        self.poll_task.get_or_init(|| {
            let poll_loop = self.clone().poll_end_cursors(store.clone());
            tokio::spawn(cancel.clone().run_until_cancelled_owned(poll_loop))
        });
        let end_cursors = self.end_cursors.subscribe();
        let subscriber =
            Subscriber { feed: self, store, stream, cursor, end_cursors, is_caught_up: false };
        let pages = stream::unfold(subscriber, |mut subscriber| async {
            Some((stream::iter(subscriber.wait_for_messages().await), subscriber))
        });
        pages.flatten().take_until(cancel.cancelled_owned())
    }

    async fn poll_end_cursors(self: Arc<Self>, store: Store) {
        let mut commits = store.watch_commits();
        loop {
            tokio::time::sleep(MIN_POLL_INTERVAL).await;
            commits.wait_for_change().await;
            let streams = if self.end_cursors.is_closed() {
                Ok(Vec::new())
            } else {
                async { store.acquire_reader().await?.list_streams().await }.await
            };
            // Clear before waking subscribers, so that none receives a page older than this poll.
            lock_ignoring_poison(&self.pages).clear();
            let Ok(streams) = streams else { continue };
            let end_cursors = streams
                .iter()
                .map(|stream| (stream.name.clone(), ChangeCursor::from_log_end(Some(stream))));
            self.end_cursors.send_replace(end_cursors.collect());
        }
    }

    async fn get_or_read_page(
        &self,
        store: &Store,
        stream: &str,
        after: ChangeCursor,
    ) -> Result<ChangePage> {
        let page = lock_ignoring_poison(&self.pages)
            .entry((stream.to_owned(), after))
            .or_default()
            .clone();
        // A response body is polled outside its request's scope.
        let scope = RequestScope::for_read(CancellationToken::new());
        scope.run_future(page.get_or_try_init(|| read_page(store, stream, after))).await.cloned()
    }
}

impl Subscriber {
    async fn wait_for_messages(&mut self) -> Vec<Arc<ChangeMessage>> {
        while self.is_caught_up {
            // `self.feed` owns the sender, so the channel cannot close.
            _ = self.end_cursors.changed().await;
            let end = self.end_cursors.borrow_and_update().get(&self.stream).copied();
            self.is_caught_up = end.unwrap_or_default() == self.cursor;
        }
        match self.feed.get_or_read_page(&self.store, &self.stream, self.cursor).await {
            Ok(page) => {
                (self.cursor, self.is_caught_up) = (page.end, page.is_last);
                page.messages
            }
            Err(error) => {
                tracing::debug!(%error, "cannot read the change log for a subscriber; retrying");
                tokio::time::sleep(RETRY_INTERVAL).await;
                Vec::new()
            }
        }
    }
}

async fn read_page(store: &Store, stream: &str, mut after: ChangeCursor) -> Result<ChangePage> {
    let mut db = store.begin_snapshot().await?;
    let log_end = ChangeCursor::from_log_end(db.find_stream(stream).await?.as_ref());
    if after == ChangeCursor::default() {
        after.stream_id = log_end.stream_id;
    }
    if after == log_end {
        return Ok(ChangePage { messages: Vec::new(), end: log_end, is_last: true });
    }
    let changes =
        db.list_changes(log_end.stream_id, after.change_number, MAX_CHANGES_PER_PAGE).await?;
    let is_contiguous =
        changes.first().is_some_and(|(change_number, _)| change_number - 1 == after.change_number);
    if after.stream_id != log_end.stream_id || !is_contiguous {
        let data = serde_json::json!({"type": "reset", "stream": stream}).to_string();
        let reset = ChangeMessage { cursor: log_end, name: "reset".to_owned(), data };
        return Ok(ChangePage { messages: vec![Arc::new(reset)], end: log_end, is_last: true });
    }

    let event_ids: Vec<_> = changes.iter().map(|(_, change)| change.event_id.clone()).collect();
    let events = db.find_events(&event_ids).await?;
    let (mut messages, mut sent_ids, mut page_end) = (Vec::new(), HashSet::default(), after);
    for (change_number, change) in &changes {
        page_end.change_number = *change_number;
        let event_id = change.event_id.as_str();
        let listed_event =
            events.iter().find(|event| event.id == event_id && event.report.newsworthy);
        // The log stores no text, so each message contains the event's current state. An event that
        // is no longer listed is skipped, because its removal follows later in the log.
        let event = match change.kind {
            ChangeKind::Merged | ChangeKind::Removed => None,
            _ if listed_event.is_none() => continue,
            kind if !sent_ids.insert(event_id) && kind == ChangeKind::Updated => continue,
            _ => listed_event,
        };
        let successor_id = change.successor_id.as_deref();
        let data = ChangeData {
            r#type: change.kind,
            stream,
            date: change.date,
            event_id,
            successor_id,
            event,
        };
        let (name, data) = (change.kind.to_string(), serde_json::to_string(&data)?);
        messages.push(Arc::new(ChangeMessage { cursor: page_end, name, data }));
    }
    Ok(ChangePage { messages, end: page_end, is_last: page_end == log_end })
}
