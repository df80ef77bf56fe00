//! Keeps a value alive until a response has been written to the socket, or dropped.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use axum::{
    body::{Body, HttpBody},
    response::Response,
};
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};

type ResponseGuard = Arc<dyn Send + Sync>;

pub fn attach_guard(response: Response, guard: ResponseGuard) -> Response {
    response.map(|inner| Body::new(Guarded { inner, guard }))
}

/// A body, or one of its chunks: hyper drops a body while its last chunks are still buffered.
struct Guarded<T> {
    inner: T,
    guard: ResponseGuard,
}

impl AsRef<[u8]> for Guarded<Bytes> {
    fn as_ref(&self) -> &[u8] {
        &self.inner
    }
}

impl HttpBody for Guarded<Body> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = Pin::new(&mut self.inner).poll_frame(context);
        let guard_chunk = |inner| Bytes::from_owner(Guarded { inner, guard: self.guard.clone() });
        frame.map_ok(|frame| frame.map_data(guard_chunk))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
