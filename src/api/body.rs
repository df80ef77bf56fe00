//! Reads request bodies, enforcing the size limit and the idle timeout.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, BodyDataStream},
    extract::{FromRequest, Request},
};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde::de::DeserializeOwned;

use super::{AppState, memory::MemoryReservation};
use crate::model::{Error, ErrorKind, Result};

/// Maximum size of a JSON body. It does not apply to uploads.
const MAX_JSON_BYTES: usize = 8 << 20;

/// Extracts a JSON body, ignoring `Content-Type`.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<AppState>> for JsonBody<T> {
    type Rejection = Error;

    async fn from_request(request: Request, app: &Arc<AppState>) -> Result<Self> {
        // Only read requests have a reservation.
        let memory = request.extensions().get::<Arc<MemoryReservation>>().cloned();
        let bytes = app.read_json(request.into_body(), memory.as_deref()).await?;
        let mut deserializer = serde_json::Deserializer::from_slice(&bytes);
        let body = serde_path_to_error::deserialize(&mut deserializer)
            .map_err(|error| build_invalid_body_error(&error.path().to_string(), error.inner()))?;
        deserializer.end().map_err(|error| build_invalid_body_error(".", &error))?;
        Ok(Self(body))
    }
}

fn build_invalid_body_error(path: &str, cause: &serde_json::Error) -> Error {
    let detail = match path {
        "." | "?" => format!("the body: {cause}"),
        _ => format!("`{path}`: {cause}"),
    };
    Error::new(ErrorKind::Invalid, "invalid_body", detail)
}

impl AppState {
    /// Streams the chunks of `body`, ending with an error on an idle timeout or a disconnect.
    pub(super) fn stream_body_chunks(
        &self,
        body: Body,
    ) -> impl Stream<Item = Result<Bytes>> + Send + Unpin + use<> {
        let idle_seconds = self.service.context.config.limits.idle_seconds;
        Box::pin(stream::try_unfold(body.into_data_stream(), move |mut data_stream| async move {
            Ok(read_next_chunk(&mut data_stream, idle_seconds)
                .await?
                .map(|chunk| (chunk, data_stream)))
        }))
    }

    async fn read_json(&self, body: Body, memory: Option<&MemoryReservation>) -> Result<Vec<u8>> {
        let (mut chunks, mut bytes) = (self.stream_body_chunks(body), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk?;
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_JSON_BYTES {
                let detail = format!("this route's body is limited to {MAX_JSON_BYTES} bytes");
                return Err(Error::new(ErrorKind::TooLarge, "body_too_large", detail));
            }
            memory.map_or(Ok(()), |memory| memory.add_bytes(chunk.len()))?;
        }
        Ok(bytes)
    }
}

async fn read_next_chunk(body: &mut BodyDataStream, idle_seconds: u64) -> Result<Option<Bytes>> {
    let Ok(chunk) = tokio::time::timeout(Duration::from_secs(idle_seconds), body.next()).await
    else {
        let detail = format!("no data was received for `limits.idle_seconds`, {idle_seconds}");
        return Err(Error::new(ErrorKind::TooSlow, "slow_client", detail));
    };
    chunk.transpose().map_err(|error| {
        Error::new(ErrorKind::Invalid, "cut_off", format!("the body is truncated: {error}"))
    })
}
