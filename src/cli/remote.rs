//! `tidings import --server`.

use std::io::Read;

use anyhow::{bail, ensure};
use bytes::Bytes;
use reqwest::{Body, Client, Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::{
    files::FileArgs,
    inputs::{ImportOutcome, InputFile, upload_files},
};
use crate::{
    config::Secret,
    ingest::PayloadKind,
    intake::NON_DATA_FILE_CODES,
    model::{Error, ErrorKind, IngestReport, Result},
    sources::create_client_builder,
};

const CHUNK_BYTES: usize = 256 << 10;

/// An HTTP client for one stream of a running server.
pub struct ImportClient<'a> {
    client: Client,
    base_url: Url,
    key: Option<Secret>,
    stream: &'a str,
}

impl<'a> ImportClient<'a> {
    pub fn new(base_url: Url, key: Option<Secret>, stream: &'a str) -> anyhow::Result<Self> {
        ensure!(
            matches!(base_url.scheme(), "http" | "https"),
            "--server must begin with http:// or https://"
        );
        Ok(Self { client: create_client_builder().build()?, base_url, key, stream })
    }

    pub async fn import_files(
        &self,
        files: &FileArgs,
        payload: PayloadKind,
        inputs: &[InputFile],
    ) -> anyhow::Result<ImportOutcome> {
        let path = ["streams", self.stream];
        // This request detects a wrong URL or key before a long upload, and avoids an unnecessary
        // time zone update, which a write key may not be permitted to make.
        let stream_list =
            send_request(self.build_request(Method::GET, &["streams"], [("stream", self.stream)]))
                .await?;
        let current_timezone = stream_list["streams"][0]["timezone"].as_str().unwrap_or("UTC");
        if let Some(timezone) = files
            .timezone
            .as_ref()
            .filter(|requested_timezone| !requested_timezone.eq_ignore_ascii_case(current_timezone))
        {
            send_request(
                self.build_request(Method::PUT, &path, []).json(&json!({"timezone": timezone})),
            )
            .await?;
        }
        let route = if payload == PayloadKind::Tweets { "tweets" } else { "news" };
        let outcome = upload_files(inputs, async |input| {
            let parameters = files.to_query_parameters().chain([("stream", self.stream)]);
            let response = send_request(
                self.build_request(Method::POST, &[route], parameters)
                    .body(create_streaming_body(input)),
            )
            .await?;
            Ok(serde_json::from_value(response)?)
        });
        let outcome = outcome.await?;
        let wait_parameters = [("stream", self.stream), ("wait", "true"), ("timeout", "86400")];
        let days =
            send_request(self.build_request(Method::GET, &["days"], wait_parameters)).await?;
        let mut days = days["days"].as_array().into_iter().flatten();
        if let Some(day) = days.find(|day| day["status"] == "failed" || day["status"] == "pending")
        {
            bail!("the tweets are stored, but the events of {} are {}", day["date"], day["status"]);
        }
        Ok(outcome)
    }

    fn build_request<'p>(
        &self,
        method: Method,
        path: &[&str],
        parameters: impl IntoIterator<Item = (&'p str, &'p str)>,
    ) -> RequestBuilder {
        let mut url = self.base_url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url.query_pairs_mut().extend_pairs(parameters);
        let request = self.client.request(method, url);
        match &self.key {
            Some(key) => request.bearer_auth(key.expose_secret()),
            None => request,
        }
    }
}

/// Creates a streaming request body that sends each chunk of `input` as soon as it is read.
fn create_streaming_body(input: Box<dyn Read + Send>) -> Body {
    Body::wrap_stream(futures_util::stream::try_unfold(input, |mut input| async move {
        tokio::task::spawn_blocking(move || {
            let mut chunk = vec![0; CHUNK_BYTES];
            let byte_count = input.read(&mut chunk)?;
            chunk.truncate(byte_count);
            std::io::Result::Ok((byte_count > 0).then(|| (Bytes::from(chunk), input)))
        })
        .await?
    }))
}

/// Sends `request` and returns the JSON response, or the error in its problem document.
async fn send_request(request: RequestBuilder) -> Result<Value> {
    let to_unreachable_error = |error: reqwest::Error| {
        let cause = anyhow::Error::from(error.without_url());
        Error::new(
            ErrorKind::Unavailable,
            "server_unreachable",
            format!("no valid Tidings API response from --server: {cause:#}"),
        )
    };
    let response = request.send().await.map_err(to_unreachable_error)?;
    let status = response.status();
    let json: Value = response.json().await.map_err(to_unreachable_error)?;
    let error_kind = match status {
        StatusCode::OK => return Ok(json),
        StatusCode::BAD_REQUEST
        | StatusCode::PAYLOAD_TOO_LARGE
        | StatusCode::UNSUPPORTED_MEDIA_TYPE => ErrorKind::Invalid,
        _ => ErrorKind::Unavailable,
    };
    let code =
        NON_DATA_FILE_CODES.into_iter().find(|&code| json["code"] == code).unwrap_or("refused");
    let error = Error::new(error_kind, code, json["detail"].as_str().unwrap_or(status.as_str()));
    Err(Error {
        progress: serde_json::from_value::<IngestReport>(json).ok().map(Box::new),
        ..error
    })
}
