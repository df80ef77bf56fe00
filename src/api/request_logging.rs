//! Assigns each request an id, logs it and records its latency in a histogram.

use std::time::Instant;

use axum::{
    body::HttpBody,
    extract::{MatchedPath, Request},
    http::{HeaderName, HeaderValue, Method, header},
    middleware::Next,
    response::Response,
};
use tracing::{Instrument, Level, event};

use super::AppStateExtractor;
use crate::context::Metrics;

pub const REQUEST_ID_HEADER: HeaderName = HeaderName::from_static("x-request-id");
const MAX_REQUEST_ID_BYTES: usize = 128;
/// The status recorded for a request that was cancelled before its response, as in nginx.
const CLIENT_DISCONNECTED: u16 = 499;

/// Writes the log line and the latency sample on drop, so cancelled requests have them too.
struct RequestRecord<'a> {
    metrics: &'a Metrics,
    id: &'a str,
    method: &'a str,
    route: String,
    started_at: Instant,
    status: u16,
}

impl Drop for RequestRecord<'_> {
    fn drop(&mut self) {
        let Self { id: request_id, method, status, .. } = *self;
        let (route, seconds) =
            (std::mem::take(&mut self.route), self.started_at.elapsed().as_secs_f64());
        // A level must be a constant, so a function cannot choose it.
        macro_rules! log_at {
            ($level:expr) => {
                event!($level, request_id, method, route, status, seconds, "request")
            };
        }
        if matches!(route.as_str(), "/healthz" | "/readyz" | "/metrics") && status == 200 {
            log_at!(Level::DEBUG);
        } else {
            log_at!(Level::INFO);
        }
        let labels =
            [("method", method.to_owned()), ("route", route), ("status", status.to_string())];
        self.metrics.requests.get_or_create(&labels).observe(seconds);
    }
}

pub async fn log_request(app: AppStateExtractor, request: Request, next: Next) -> Response {
    let client_request_id =
        request.headers().get(REQUEST_ID_HEADER).and_then(|id| id.to_str().ok());
    let id = client_request_id.filter(|id| (1..=MAX_REQUEST_ID_BYTES).contains(&id.len()));
    let id = id.map_or_else(|| format!("{:016x}", fastrand::u64(..)), str::to_owned);
    // Log the route, not the URL, which may contain a key and would let clients add metric labels.
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map_or("unmatched", MatchedPath::as_str)
        .to_owned();
    let known_methods =
        [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::DELETE, Method::OPTIONS];
    let method = known_methods
        .iter()
        .find(|&method| method == request.method())
        .map_or("OTHER", Method::as_str);

    let has_body = !request.body().is_end_stream();
    let mut record = RequestRecord {
        metrics: &app.service.context.metrics,
        id: &id,
        method,
        route,
        started_at: Instant::now(),
        status: CLIENT_DISCONNECTED,
    };
    let mut response =
        next.run(request).instrument(tracing::error_span!("request", request_id = id)).await;
    let status = response.status();
    record.status = status.as_u16();
    drop(record);
    // A rejected request's body may be partly unread, so the connection cannot be reused.
    if has_body && !status.is_success() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    if let Ok(id) = HeaderValue::try_from(id) {
        response.headers_mut().insert(REQUEST_ID_HEADER, id);
    }
    response
}
