//! Streams an upload request's body to the ingest pipeline.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, header},
};
use futures_util::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use serde::{Deserialize, Serialize};
use tokio_util::io::{StreamReader, SyncIoBridge};
use utoipa::{IntoParams, ToSchema};

use super::{
    AppState,
    auth::AccessGrant,
    extract::{QueryParams, StreamParams, WaitParams},
    upload_limiter::UploadPermit,
};
use crate::{
    ingest::{PayloadKind, UploadInput, UploadRequest},
    intake::{ReadOptions, is_compressed, parse_charset},
    model::{Error, ErrorKind, IngestReport, Result, Status},
    service::WaitDeadline,
};

/// An uncompressed body up to this size is cheap to process and requires no upload permit.
const MAX_SMALL_BODY_BYTES: u64 = 64 << 10;
/// A body up to this size, such as one tweet with all fields, is parsed on the receiving thread.
const MAX_INLINE_BODY_BYTES: usize = 8 << 10;
/// Accepted `Content-Encoding` values. The decoder detects the encoding from the content.
const SUPPORTED_ENCODINGS: [&str; 7] =
    ["identity", "gzip", "x-gzip", "zstd", "bzip2", "x-bzip2", "zip"];

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FormatParams {
    /// Maps fields to columns that cannot be inferred: by name, as `text=body,created_at=when`, or by position, as `text=3`.
    columns: Option<String>,
    /// `dmy` or `mdy`, for dates such as 01/02/2024.
    #[param(pattern = "^(dmy|mdy)$")]
    date_order: Option<String>,
    /// The encoding of a body that is neither UTF-8 nor marked as UTF-16. `Content-Type` can also specify it.
    charset: Option<String>,
}

/// The result of an upload.
#[derive(Serialize, ToSchema)]
pub struct UploadResponse {
    #[serde(flatten)]
    report: IngestReport,
    /// With `wait=true`: whether the events include the upload.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
}

/// A request that uploads tweets or articles.
pub struct UploadExtractor {
    stream: String,
    options: ReadOptions,
    deadline: WaitDeadline,
    /// `true` if `Content-Type` is `application/x-www-form-urlencoded`, the default of `curl -d`.
    is_form: bool,
    grant: AccessGrant,
    body: Body,
}

impl FromRequest<Arc<AppState>> for UploadExtractor {
    type Rejection = Error;

    async fn from_request(request: Request, app: &Arc<AppState>) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let stream = QueryParams::<StreamParams>::from_request_parts(&mut parts, app)
            .await?
            .0
            .get_name_or_default()?;
        let deadline = QueryParams::<WaitParams>::from_request_parts(&mut parts, app)
            .await?
            .0
            .to_deadline()?;
        let QueryParams::<FormatParams>(format) =
            QueryParams::from_request_parts(&mut parts, app).await?;
        check_encoding(&parts.headers)?;
        let max_bytes = app.service.context.config.limits.upload_bytes;
        if body.size_hint().lower() > max_bytes {
            return Err(Error::new(
                ErrorKind::TooLarge,
                "body_too_large",
                format!("`limits.upload_bytes` is {max_bytes}"),
            ));
        }
        let content_type =
            parts.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let options = ReadOptions {
            columns: parse_optional_parameter("columns", format.columns)?,
            date_order: parse_optional_parameter("date_order", format.date_order)?,
            charset: format.charset.or_else(|| content_type.and_then(parse_charset)),
            max_bytes,
            ..ReadOptions::default()
        };
        let is_form = content_type == Some("application/x-www-form-urlencoded");
        let grant = parts
            .extensions
            .remove()
            .ok_or_else(|| Error::internal("the upload was not authorized"))?;
        Ok(Self { stream, options, deadline, is_form, grant, body })
    }
}

fn parse_optional_parameter<T: std::str::FromStr<Err = String>>(
    name: &str,
    value: Option<String>,
) -> Result<Option<T>> {
    value
        .map(|value| value.parse().map_err(|reason| Error::invalid_parameter(name, &value, reason)))
        .transpose()
}

fn check_encoding(headers: &HeaderMap) -> Result<()> {
    let header_values =
        headers.get_all(header::CONTENT_ENCODING).iter().map(|value| value.to_str().unwrap_or("?"));
    let mut encodings =
        header_values.flat_map(|list| list.split(',')).map(|name| name.trim().to_ascii_lowercase());
    match encodings.find(|name| !name.is_empty() && !SUPPORTED_ENCODINGS.contains(&name.as_str())) {
        Some(name) => {
            let detail = format!("`Content-Encoding` is `{name}`: use gzip, zstd, bzip2 or zip");
            Err(Error::new(ErrorKind::Unsupported, "unsupported_encoding", detail))
        }
        None => Ok(()),
    }
}

/// The error that interrupted receiving a body. The parser sees only a generic I/O error.
type TransportError = Arc<OnceLock<Error>>;

/// Converts `body` to ingest input, and acquires a permit unless it is small and uncompressed.
async fn prepare_upload_input(
    app: &Arc<AppState>,
    body: Body,
    grant: AccessGrant,
    transport_error: TransportError,
) -> Result<(UploadInput, Option<UploadPermit>)> {
    let is_small = body.size_hint().exact().is_some_and(|size| size <= MAX_SMALL_BODY_BYTES);
    let body_chunks = app.stream_body_chunks(body);
    if !is_small {
        let permit = app.upload_limiter.try_acquire_permit()?;
        let chunks = revalidate_each_chunk(
            app.clone(),
            grant,
            permit.clone().monitor_throughput(body_chunks),
        );
        return Ok((create_blocking_input(chunks.boxed(), transport_error), Some(permit)));
    }
    let body_chunks: Vec<_> = body_chunks.collect().await;
    let prefix = body_chunks.iter().flatten().flatten().copied().take(8);
    let is_uncompressed = !is_compressed(&Vec::from_iter(prefix));
    let permit = (!is_uncompressed).then(|| app.upload_limiter.try_acquire_permit()).transpose()?;
    let input = match &body_chunks[..] {
        [Ok(chunk)] if is_uncompressed && chunk.len() <= MAX_INLINE_BODY_BYTES => {
            UploadInput::Inline(chunk.clone())
        }
        _ => create_blocking_input(stream::iter(body_chunks).boxed(), transport_error),
    };
    Ok((input, permit))
}

/// Ends `chunks` with an error once `grant` is no longer valid, since a body can stay open for days.
fn revalidate_each_chunk(
    app: Arc<AppState>,
    grant: AccessGrant,
    chunks: impl Stream<Item = Result<Bytes>>,
) -> impl Stream<Item = Result<Bytes>> {
    chunks.and_then(move |chunk| {
        let (app, grant) = (app.clone(), grant.clone());
        async move { app.access.revalidate_grant(&app.service, &grant).await.map(|()| chunk) }
    })
}

fn create_blocking_input(
    chunks: BoxStream<'static, Result<Bytes>>,
    transport_error: TransportError,
) -> UploadInput {
    let chunks = chunks.map(move |chunk| {
        chunk.map_err(|error| io::Error::other(transport_error.get_or_init(|| error).clone()))
    });
    UploadInput::Reader(Box::new(SyncIoBridge::new(StreamReader::new(chunks.fuse()))))
}

impl UploadExtractor {
    pub async fn store_records(
        self,
        app: &Arc<AppState>,
        payload: PayloadKind,
    ) -> Result<UploadResponse> {
        let Self { stream, options, deadline, is_form, grant, body } = self;
        let allows_deletions = grant.allows_irreversible;
        let transport_error = TransportError::default();
        let (input, permit) =
            prepare_upload_input(app, body, grant, transport_error.clone()).await?;
        let ingest = app.service.ingest.clone();
        let upload =
            UploadRequest { stream: stream.clone(), payload, input, options, allows_deletions };
        // A separate task stores the complete records even if the client disconnects.
        let ingest_task = app.tasks.spawn(async move {
            let _permit_guard = permit;
            ingest.store_upload(upload).await
        });
        let ingest_result = ingest_task.await?.map_err(|error| match transport_error.get() {
            Some(cause) if error.kind != ErrorKind::Unavailable => {
                Error { progress: error.progress, ..cause.clone() }
            }
            _ if is_form && error.code == "unknown_columns" => {
                let detail = format!(
                    "{error}. If this was `curl -d`, which strips line ends, use `--data-binary`"
                );
                Error { detail, ..error }
            }
            _ => error,
        })?;

        let mut status = None;
        if !deadline.is_none() {
            // Stored records are acknowledged even if the database fails during the wait.
            let wait_result =
                app.service.wait_for_upload(&stream, payload, &ingest_result, deadline).await;
            status = Some(wait_result.unwrap_or(Status::Pending));
        }
        Ok(UploadResponse { report: ingest_result.report, status })
    }
}
