//! Streams event changes to clients as server-sent events.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Extension,
    body::Body,
    extract::Request,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{StreamExt, stream};
use utoipa_axum::routes;

use super::{
    AppStateExtractor, Routes,
    extract::{QueryParams, StreamParams},
};
use crate::{
    model::Result,
    notify::{ChangeCursor, ChangeFeed},
    service::Service,
    store::KeyRow,
};

pub const PATH: &str = "/events/live";
const MAX_KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);
const RECONNECT_DELAY: Duration = Duration::from_secs(2);
const KEY_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub fn build_routes() -> Routes {
    Routes::new().routes(routes!(follow_events)).layer(Extension(Arc::<ChangeFeed>::default()))
}

/// Follow events live
///
/// Sends each change to the stream's newsworthy events until the client disconnects. Messages
/// are named `new`, `updated`, `merged` or `removed`, and their data is
/// `{type, stream, date, event_id}`, with the whole `event` for the first two and `successor_id`
/// for a merge. `reset` means that changes were missed, so the client must reload its lists.
///
/// While the server is overloaded or its database is unavailable, the response is a 200 with
/// `Retry-After` and no message, so that `EventSource` reconnects.
#[utoipa::path(
    get, path = "/events/live", tag = "events",
    params(
        StreamParams,
        ("Last-Event-ID" = Option<String>, Header, description = "The `id` of the message to resume after"),
    ),
    responses((status = 200, description = "Server-sent events, without end", body = String, content_type = "text/event-stream")),
)]
async fn follow_events(
    app: AppStateExtractor,
    Extension(change_feed): Extension<Arc<ChangeFeed>>,
    QueryParams(stream): QueryParams<StreamParams>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let (service, stream_name) = (&app.service, stream.get_name_or_default()?);
    let store = service.context.store.clone();
    let mut initial_event = Event::default().retry(RECONNECT_DELAY);
    let cursor = match get_last_event_id(&headers) {
        Some(id) => ChangeCursor::parse(id.to_str().unwrap_or_default()),
        None => {
            let end_cursor = ChangeCursor::from_log_end(
                store.acquire_reader().await?.find_stream(&stream_name).await?.as_ref(),
            );
            // With this id, a client that disconnects before its first message misses no change.
            initial_event = initial_event.id(end_cursor.to_string());
            end_cursor
        }
    };
    let messages = change_feed
        .subscribe_to_stream(store, stream_name, cursor, service.shutdown.clone())
        .map(|message| {
            Event::default().id(message.cursor.to_string()).event(&message.name).data(&message.data)
        });
    let messages =
        messages.take_until(wait_for_key_change(service.clone(), service.list_keys().await?));
    let events = stream::iter([initial_event]).chain(messages).map(Ok::<_, Infallible>);
    let idle_timeout = Duration::from_secs(service.context.config.limits.idle_seconds.max(1));
    let keep_alive = KeepAlive::new().interval(MAX_KEEP_ALIVE_INTERVAL.min(idle_timeout / 2));
    // The header disables response buffering in nginx.
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(keep_alive)))
}

fn get_last_event_id(headers: &HeaderMap) -> Option<&HeaderValue> {
    headers.get("last-event-id").filter(|id| !id.is_empty())
}

/// Middleware that replaces a 429 or 5xx of this route with an empty event stream. `EventSource`
/// reconnects after a stream ends, but closes permanently after any status other than 200.
/// The body contains no stored data, since the request may not have been authorized.
pub async fn convert_transient_error(request: Request, next: Next) -> Response {
    let is_live = request.uri().path() == PATH;
    let is_resuming = is_live && get_last_event_id(request.headers()).is_some();
    let response = next.run(request).await;
    let status = response.status();
    if !(is_live && (status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS)) {
        return response;
    }
    // A new client now loads its lists, and misses changes until it reconnects. This id makes the
    // next connection begin with `reset`.
    let id_line =
        if is_resuming { String::new() } else { format!("id: {}\n", ChangeCursor::UNKNOWN) };
    let body = format!(": {status}\nretry: {}\n{id_line}\n", RECONNECT_DELAY.as_millis());
    let (mut parts, _) = response.into_parts();
    parts.status = StatusCode::OK;
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    parts.headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    parts.headers.insert(header::RETRY_AFTER, RECONNECT_DELAY.as_secs().into());
    Response::from_parts(parts, Body::from(body))
}

/// Returns when a key is created or revoked. Clients then reconnect and are authorized again.
async fn wait_for_key_change(service: Arc<Service>, initial_keys: Arc<[KeyRow]>) {
    loop {
        tokio::time::sleep(KEY_CHECK_INTERVAL).await;
        if let Ok(current_keys) = service.list_keys().await
            && !current_keys
                .iter()
                .map(|key| &key.digest)
                .eq(initial_keys.iter().map(|key| &key.digest))
        {
            return;
        }
    }
}
