//! Outgoing HTTP, shared by the sources and the webhooks.

use std::time::{Duration, SystemTime};

use anyhow::ensure;
use reqwest::Response;
use reqwest::header::{self, HeaderMap, HeaderName};

/// Returns the builder of every outgoing client. It sets up TLS and the `User-Agent`, and reads
/// `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
pub fn create_client_builder() -> reqwest::ClientBuilder {
    install_tls();
    reqwest::Client::builder().user_agent(concat!("tidings/", env!("CARGO_PKG_VERSION")))
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider built in")]
fn install_tls() {
    // This fails only if a provider is already installed.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Reads the body of `response`, and fails as soon as it exceeds `max_bytes`.
pub(crate) async fn read_body(response: &mut Response, max_bytes: u64) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(redact_url)? {
        body.extend_from_slice(&chunk);
        ensure!(
            body.len() as u64 <= max_bytes,
            "the response exceeds the limit of {max_bytes} bytes"
        );
    }
    Ok(body)
}

pub(super) fn get_header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Returns the delay in `Retry-After`, which is a number of seconds or an HTTP date. A date is
/// relative to the response's `Date`, if it has one, so clock skew does not change the delay.
pub(crate) fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Ok(seconds) = get_header(headers, header::RETRY_AFTER)?.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let parse_date = |name| httpdate::parse_http_date(get_header(headers, name)?).ok();
    let now = parse_date(header::DATE).unwrap_or_else(SystemTime::now);
    Some(parse_date(header::RETRY_AFTER)?.duration_since(now).unwrap_or_default())
}

/// Removes the URL, which may contain a key, from `error`.
pub(super) fn redact_url(error: reqwest::Error) -> anyhow::Error {
    error.without_url().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_any_http_date_format() {
        for (value, expected_seconds) in [
            ("30", Some(30)),
            ("Fri, 05 Jun 2020 14:32:07 GMT", Some(120)),
            ("Friday, 05-Jun-20 14:32:07 GMT", Some(120)),
            ("Fri Jun  5 14:32:07 2020", Some(120)),
            ("Fri, 05 Jun 2020 14:00:00 GMT", Some(0)),
            ("-5", None),
            ("soon", None),
        ] {
            let headers = HeaderMap::from_iter([
                (header::DATE, "Fri, 05 Jun 2020 14:30:07 GMT".parse().unwrap()),
                (header::RETRY_AFTER, value.parse().unwrap()),
            ]);
            assert_eq!(
                parse_retry_after(&headers),
                expected_seconds.map(Duration::from_secs),
                "{value}"
            );
        }
    }
}
