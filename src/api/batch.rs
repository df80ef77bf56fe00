//! Processes batch requests, which contain many texts and return one result per text.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::{Body, Bytes},
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::stream;
use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::memory::MemoryReservation;
use crate::{
    intake::MAX_TEXT_BYTES,
    model::{Error, ErrorKind, Result},
    store::RequestScope,
};

const MAX_TEXTS: usize = 20_000;
/// A response reserves memory, and is sent, in chunks of about this size.
const CHUNK_BYTES: usize = 256 << 10;
/// Limits the blocking threads that batches use.
static BATCH_PERMITS: Semaphore = Semaphore::const_new(2);

pub fn check_texts<'a>(field: &str, texts: impl ExactSizeIterator<Item = &'a str>) -> Result<()> {
    if texts.len() > MAX_TEXTS {
        let detail = format!("`{field}` has {} items, and the limit is {MAX_TEXTS}", texts.len());
        return Err(Error::new(ErrorKind::TooLarge, "too_many_texts", detail));
    }
    match texts.enumerate().find(|(_, text)| text.len() > MAX_TEXT_BYTES) {
        Some((index, text)) => {
            let detail = format!(
                "`{field}[{index}]` has {} bytes, and the limit is {MAX_TEXT_BYTES}",
                text.len()
            );
            Err(Error::new(ErrorKind::TooLarge, "text_too_long", detail))
        }
        None => Ok(()),
    }
}

/// The items of a batch request that has acquired a permit from `BATCH_PERMITS`.
pub struct RequestBatch<T> {
    items: Vec<T>,
    memory: Arc<MemoryReservation>,
    cancellation: CancellationToken,
    _permit: SemaphorePermit<'static>,
}

impl<T: Send + 'static> RequestBatch<T> {
    pub async fn acquire_permit(items: Vec<T>, memory: Arc<MemoryReservation>) -> Result<Self> {
        let permit = BATCH_PERMITS.acquire().await.map_err(Error::internal)?;
        Ok(Self { items, memory, cancellation: RequestScope::get_cancellation(), _permit: permit })
    }

    /// Runs `validate_items` on a blocking thread.
    pub async fn validate(self, validate_items: fn(&[T]) -> Result<()>) -> Result<Self> {
        tokio::task::spawn_blocking(move || validate_items(&self.items).map(|()| self)).await?
    }

    /// Responds with `{"results": […]}`. `compute_result` gets each item and its index on a blocking
    /// thread, until the client disconnects.
    pub async fn build_response<R: Serialize>(
        self,
        compute_result: impl Fn(usize, &T) -> Result<R> + Send + 'static,
    ) -> Result<Response> {
        let chunks = tokio::task::spawn_blocking(move || self.serialize_results(compute_result));
        let chunks = chunks.await??;
        let byte_count: usize = chunks.iter().map(Bytes::len).sum();
        let headers = [
            (header::CONTENT_TYPE, "application/json".to_owned()),
            (header::CONTENT_LENGTH, byte_count.to_string()),
        ];
        let body = Body::from_stream(stream::iter(chunks.into_iter().map(Ok::<_, Infallible>)));
        Ok((headers, body).into_response())
    }

    fn serialize_results<R: Serialize>(
        &self,
        compute_result: impl Fn(usize, &T) -> Result<R>,
    ) -> Result<Vec<Bytes>> {
        let (mut chunks, mut json) = (Vec::new(), Vec::from("{\"results\":["));
        let mut flush_chunk = |json: &mut Vec<u8>| {
            self.memory.add_bytes(json.len())?;
            chunks.push(Bytes::copy_from_slice(json));
            json.clear();
            Result::<()>::Ok(())
        };
        for (index, item) in self.items.iter().enumerate() {
            if self.cancellation.is_cancelled() {
                return Err(Error::cancelled());
            }
            if index > 0 {
                json.push(b',');
            }
            serde_json::to_writer(&mut json, &compute_result(index, item)?)?;
            if json.len() >= CHUNK_BYTES {
                flush_chunk(&mut json)?;
            }
        }
        json.extend(b"]}");
        flush_chunk(&mut json)?;
        Ok(chunks)
    }
}
