//! Limits the requests in progress. Each class has reserved capacity that no other class can use.

use std::sync::Arc;

use anyhow::Context;
use axum::{
    Extension,
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    AppState, AppStateExtractor, connection::ConnectionState, guarded_body::attach_guard, sse,
};
use crate::model::{Error, ErrorKind, Result, Scope};

/// File descriptors for the database, the log and outgoing connections.
const RESERVED_DESCRIPTOR_COUNT: usize = 160;
/// Each reserve is `limits.connections` divided by this.
const RESERVE_DIVISOR: usize = 8;
const MIN_RESERVED_COUNT: usize = 2;
/// The reserves for reads, for writes, and for sockets without an admitted request.
const RESERVE_COUNT: usize = 3;
const RESERVED_METRICS_COUNT: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestClass {
    /// `/healthz` and `/readyz`, which are never rejected.
    Health,
    Metrics,
    Write,
    /// Routes with the scope `read`, static files and unknown paths.
    Read,
    /// `/events/live`, which has no reserve because its requests do not end.
    Live,
}

impl RequestClass {
    fn from_request(app: &AppState, request: &Request) -> Self {
        let path = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
        match (path, app.route_policies.get_policy(path, request.method()).map(|rule| rule.scope)) {
            (sse::PATH, _) => Self::Live,
            ("/metrics", _) => Self::Metrics,
            (_, None | Some(Some(Scope::Read))) => Self::Read,
            (_, Some(None)) => Self::Health,
            (_, Some(Some(_))) => Self::Write,
        }
    }

    pub fn is_read(self) -> bool {
        matches!(self, Self::Metrics | Self::Read | Self::Live)
    }
}

pub struct RequestLimiter {
    /// `limits.connections`, or less if the file descriptor limit requires it.
    shared_count: usize,
    shared: Arc<Semaphore>,
    reads: Arc<Semaphore>,
    writes: Arc<Semaphore>,
    metrics: Arc<Semaphore>,
}

impl RequestLimiter {
    /// Raises the process's soft limit on file descriptors, and fits the capacity within it.
    pub fn new(configured_count: usize) -> anyhow::Result<Self> {
        let descriptor_limit = rlimit::increase_nofile_limit(u32::MAX.into())
            .context("cannot raise the file descriptor limit")?;
        let fits_limit = |&count: &usize| {
            (compute_socket_count(count) + RESERVED_DESCRIPTOR_COUNT) as u64 <= descriptor_limit
        };
        let shared_count = (1..=configured_count).rfind(fits_limit).with_context(|| {
            format!("the file descriptor limit, {descriptor_limit}, is too low; raise `ulimit -n`")
        })?;
        if shared_count < configured_count {
            tracing::warn!(
                descriptor_limit,
                connections = shared_count,
                "`limits.connections` is reduced to fit the file descriptor limit"
            );
        }
        let reserved_count = compute_reserved_count(shared_count);
        let [shared, reads, writes, metrics] =
            [shared_count, reserved_count, reserved_count, RESERVED_METRICS_COUNT]
                .map(|count| Arc::new(Semaphore::new(count)));
        Ok(Self { shared_count, shared, reads, writes, metrics })
    }

    /// Exceeds the number of admitted requests, so health checks and rejections always get a socket.
    pub fn get_max_socket_count(&self) -> usize {
        compute_socket_count(self.shared_count)
    }

    fn acquire_permit(&self, class: RequestClass) -> Result<Option<OwnedSemaphorePermit>> {
        let reserve = match class {
            RequestClass::Health => return Ok(None),
            RequestClass::Metrics => Some(&self.metrics),
            RequestClass::Write => Some(&self.writes),
            RequestClass::Read => Some(&self.reads),
            RequestClass::Live => None,
        };
        let mut semaphores = reserve.into_iter().chain([&self.shared]);
        let permit = semaphores.find_map(|permits| permits.clone().try_acquire_owned().ok());
        permit.map(Some).ok_or_else(|| {
            let detail = format!("`limits.connections` is {}", self.shared_count);
            Error::new(ErrorKind::Unavailable, "too_many_connections", detail)
        })
    }
}

fn compute_reserved_count(shared_count: usize) -> usize {
    (shared_count / RESERVE_DIVISOR).max(MIN_RESERVED_COUNT)
}

fn compute_socket_count(shared_count: usize) -> usize {
    shared_count + RESERVE_COUNT * compute_reserved_count(shared_count) + RESERVED_METRICS_COUNT
}

/// Middleware that adds the `RequestClass` extension, and holds a permit for the request.
pub async fn admit_request(
    app: AppStateExtractor,
    Extension(connection): Extension<ConnectionState>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let class = RequestClass::from_request(&app, &request);
    let guard =
        (app.request_limiter.acquire_permit(class)?, connection.start_request(class.is_read()));
    request.extensions_mut().insert(class);
    let response = next.run(request).await;
    // Other responses are small, and a client that does not read them must not keep a permit.
    let is_guarded = class.is_read() && response.status().is_success();
    Ok(if is_guarded { attach_guard(response, Arc::new(guard)) } else { response })
}
