//! Runs handlers so that reads use their own database connections and a bounded amount of memory.

use axum::{Extension, body::HttpBody, extract::Request, middleware::Next, response::Response};

use super::{
    AppStateExtractor, admission::RequestClass, connection::ConnectionState,
    guarded_body::attach_guard,
};
use crate::{model::Result, store::RequestScope};

/// Middleware that runs after authorization, so no key lookup waits behind read queries.
pub async fn isolate_request(
    app: AppStateExtractor,
    Extension(connection): Extension<ConnectionState>,
    Extension(class): Extension<RequestClass>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let scope = RequestScope { is_read: class.is_read(), cancellation: connection.disconnect };
    if !scope.is_read {
        return Ok(scope.run_future(next.run(request)).await);
    }
    let memory = app.memory_budget.create_reservation();
    request.extensions_mut().insert(memory.clone());
    let response = scope.run_future(next.run(request)).await;
    if !response.status().is_success() {
        return Ok(response);
    }
    // A streamed body has no size hint. Its handler reserves whatever it buffers.
    memory.add_bytes(response.body().size_hint().lower() as usize)?;
    Ok(attach_guard(response, memory))
}
