//! The handshake and framing of Jetstream's two protocols, `/subscribe` and `subscribeEvents`.

use std::fmt;

use anyhow::bail;
use jiff::Timestamp;
use reqwest::{StatusCode, redirect::Policy};
use reqwest_websocket::{Upgrade, WebSocket};
use serde::Deserialize;
use tungstenite::protocol::WebSocketConfig;
use url::Url;

use crate::intake::MAX_RECORD_BYTES;
use crate::sources::http::{create_client_builder, read_body, redact_url};

const COLLECTIONS: [&str; 2] = ["app.bsky.feed.post", "app.bsky.feed.repost"];
const MAX_ERROR_BODY_BYTES: u64 = 4_096;

/// The handshake error of `subscribeEvents` for a `seq` that is outside its lookback window.
#[derive(Debug, thiserror::Error)]
#[error("the server responded with CursorTooOld: events before its lookback window are lost")]
pub(super) struct CursorTooOld;

/// Opens a subscription at `cursor`, a sequence number or Unix microseconds.
pub(super) async fn open_subscription(
    endpoint: &Url,
    cursor: Option<i64>,
) -> anyhow::Result<WebSocket> {
    let client = create_client_builder().http1_only().redirect(Policy::none()).build()?;
    let limits = WebSocketConfig::default().max_message_size(Some(MAX_RECORD_BYTES));
    let request = client.get(build_url(endpoint, cursor)).upgrade().web_socket_config(limits);
    let response = request.send().await.map_err(redact_error)?;
    let status = response.status();
    if status == StatusCode::SWITCHING_PROTOCOLS {
        return response.into_websocket().await.map_err(redact_error);
    }
    // Only the error's name is logged, because its message may quote the URL's parameters.
    let body =
        read_body(&mut response.into_inner(), MAX_ERROR_BODY_BYTES).await.unwrap_or_default();
    let envelope: FrameEnvelope = serde_json::from_slice(&body).unwrap_or_default();
    match envelope.error {
        Some("CursorTooOld") => Err(CursorTooOld.into()),
        Some(name) => bail!("the server responded with {status} and {}", ServerNotice(name)),
        None => bail!("the server responded with {status}"),
    }
}

fn build_url(endpoint: &Url, cursor: Option<i64>) -> Url {
    // `/subscribe` always sends account events. `subscribeEvents` rejects `wantedCollections`.
    let mut parameters = Vec::new();
    if endpoint.path().contains("subscribeEvents") {
        parameters.extend(COLLECTIONS.map(|collection| ("collections", collection)));
        parameters.extend([("kinds", "commit"), ("kinds", "account")]);
    } else {
        parameters.extend(COLLECTIONS.map(|collection| ("wantedCollections", collection)));
    }
    let cursor = cursor.map(|cursor| cursor.to_string());
    parameters.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
    let is_overridden = |name: &str| parameters.iter().any(|parameter| parameter.0 == name);
    let configured = endpoint.query_pairs().filter(|(name, _)| !is_overridden(name));
    let mut url = endpoint.clone();
    url.query_pairs_mut().clear().extend_pairs(configured).extend_pairs(&parameters);
    url
}

/// Removes the URL, which may contain a key, from `error`.
pub(super) fn redact_error(error: reqwest_websocket::Error) -> anyhow::Error {
    match error {
        reqwest_websocket::Error::Reqwest(error) => redact_url(error),
        other => other.into(),
    }
}

/// A text frame, without the record that it may contain.
pub(super) enum JetstreamFrame<'a> {
    Event {
        seq: Option<i64>,
        witnessed_at: Option<Timestamp>,
    },
    Info(ServerNotice<'a>),
    /// The server closes the connection after it.
    Error(ServerNotice<'a>),
}

/// The name in an info or error frame.
pub(super) struct ServerNotice<'a>(&'a str);

#[derive(Default, Deserialize)]
#[serde(default)]
struct FrameEnvelope<'a> {
    /// The sequence number on `/subscribe`.
    cursor: Option<i64>,
    error: Option<&'a str>,
    payload: FramePayload<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FramePayload<'a> {
    #[serde(rename = "$type")]
    type_name: &'a str,
    name: &'a str,
    seq: Option<i64>,
    witnessed_at: Option<Timestamp>,
}

impl<'a> JetstreamFrame<'a> {
    /// A malformed `message` is an event without a position, which the record reader rejects.
    pub fn parse(message: &'a str) -> Self {
        let FrameEnvelope { cursor, error, payload } =
            serde_json::from_str(message).unwrap_or_default();
        match error {
            Some(name) => Self::Error(ServerNotice(name)),
            None if payload.type_name.ends_with("#info") => Self::Info(ServerNotice(payload.name)),
            None => Self::Event { seq: payload.seq.or(cursor), witnessed_at: payload.witnessed_at },
        }
    }
}

impl fmt::Display for ServerNotice<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let explanation = match self.0 {
            "OutdatedCursor" => ": events before its lookback window are lost",
            "ConsumerTooSlow" => ": this node reads events more slowly than the server requires",
            _ => "",
        };
        write!(formatter, "{:.64}{explanation}", self.0)
    }
}
