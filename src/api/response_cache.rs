//! Caches responses briefly, so that many dashboards polling one list cause a single query.

use std::time::{Duration, Instant};

use axum::{
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::{context::WeightedLruCache, model::Result, store::Store};

/// An entry expires at this process's next commit, or after this TTL, as other processes commit too.
const CACHE_TTL: Duration = Duration::from_millis(100);
const CAPACITY_BYTES: usize = 16 << 20;
/// Minimum cache weight of an entry, which bounds the entry count.
const MIN_ENTRY_WEIGHT_BYTES: usize = 64 << 10;

/// A response body and its headers, including an `ETag`.
#[derive(Clone)]
pub struct CacheableResponse {
    body: Bytes,
    headers: HeaderMap,
}

impl CacheableResponse {
    pub fn new(
        media_type: &'static str,
        body: impl Into<Bytes>,
        next_page_url: Option<String>,
    ) -> Self {
        let body = body.into();
        let etag = format!("\"{:016x}\"", xxh3_64(&body));
        let link = next_page_url.map(|url| (header::LINK, format!("<{url}>; rel=\"next\"")));
        let base_headers = [
            (header::CONTENT_TYPE, media_type.to_owned()),
            (header::ETAG, etag),
            (header::CACHE_CONTROL, "private, no-cache".to_owned()),
        ];
        let headers = base_headers
            .into_iter()
            .chain(link)
            .filter_map(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?)));
        Self { body, headers: headers.collect() }
    }

    /// Returns the response, or 304 if `If-None-Match` in `request_headers` matches its `ETag`.
    pub fn into_conditional_response(self, request_headers: &HeaderMap) -> Response {
        let etags = request_headers
            .get_all(header::IF_NONE_MATCH)
            .iter()
            .filter_map(|etags| etags.to_str().ok());
        let mut etags = etags
            .flat_map(|etags| etags.split(','))
            .map(|etag| etag.trim().trim_start_matches("W/"));
        if etags.any(|etag| etag == "*" || self.headers[header::ETAG] == etag) {
            return (StatusCode::NOT_MODIFIED, self.headers).into_response();
        }
        (self.headers, self.body).into_response()
    }
}

pub struct ResponseCache(WeightedLruCache<String, (u64, Instant, CacheableResponse)>);

impl ResponseCache {
    pub fn new() -> Self {
        Self(WeightedLruCache::new(CAPACITY_BYTES))
    }

    pub async fn get_or_compute(
        &self,
        store: &Store,
        url: String,
        compute_response: impl Future<Output = Result<CacheableResponse>>,
    ) -> Result<CacheableResponse> {
        let (commit_count, started_at) = (store.commit_count(), Instant::now());
        if let Some((_, _, response)) =
            self.0.get(&url).filter(|(cached_commit_count, cached_at, _)| {
                *cached_commit_count == commit_count && cached_at.elapsed() < CACHE_TTL
            })
        {
            return Ok(response);
        }
        let response = compute_response.await?;
        self.0.insert(
            url,
            (commit_count, started_at, response.clone()),
            response.body.len().max(MIN_ENTRY_WEIGHT_BYTES),
        );
        Ok(response)
    }
}
