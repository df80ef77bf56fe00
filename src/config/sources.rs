//! Settings of live sources, which only the operator's configuration can define.

use std::fmt;
use std::num::NonZeroU64;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::default_stream;

/// A subscription to Bluesky's Jetstream.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JetstreamSource {
    /// The `wss://…/subscribe` endpoint.
    #[serde(deserialize_with = "deserialize_websocket_url")]
    pub url: Url,
    #[serde(default = "default_stream")]
    pub stream: String,
    /// Whole words or phrases, case-insensitive. A post must match at least one; an empty list
    /// accepts every post.
    #[serde(default)]
    pub keywords: Vec<String>,
}

/// A news feed to poll.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FeedSource {
    #[serde(deserialize_with = "deserialize_http_url")]
    pub url: Url,
    #[serde(default = "default_stream")]
    pub stream: String,
    #[serde(default = "default_interval")]
    pub interval_seconds: NonZeroU64,
}

fn default_interval() -> NonZeroU64 {
    const { NonZeroU64::new(300).unwrap() }
}

fn deserialize_websocket_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    let url = deserialize_url_with_schemes(["wss", "ws"], deserializer)?;
    for (name, value) in url.query_pairs() {
        let reason = match (&*name, &*value) {
            ("compress", "true") | ("zstdDictionary", _) => "compressed frames are not supported",
            ("requireHello", "true") => "the server would wait for a message that is never sent",
            _ => continue,
        };
        return Err(Error::custom(format!("remove the parameter `{name}` from `url`: {reason}")));
    }
    Ok(url)
}

fn deserialize_http_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    deserialize_url_with_schemes(["https", "http"], deserializer)
}

// A URL may contain an API key, so errors and debug output omit it.

fn deserialize_url_with_schemes<'de, D: Deserializer<'de>>(
    schemes: [&str; 2],
    deserializer: D,
) -> Result<Url, D::Error> {
    let url = Url::parse(&String::deserialize(deserializer)?).ok();
    url.filter(|url| schemes.contains(&url.scheme())).ok_or_else(|| {
        Error::custom(format!("`url` must be a {}:// or {}:// address", schemes[0], schemes[1]))
    })
}

impl fmt::Debug for JetstreamSource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Jetstream at {:?} into {:?}", self.url.host_str(), self.stream)
    }
}

impl fmt::Debug for FeedSource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "feed at {:?} into {:?}", self.url.host_str(), self.stream)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invalid_feed_settings_are_rejected_without_exposing_url() {
        let parse_feed = |settings| toml::from_str::<FeedSource>(settings);
        let error = parse_feed("url = 'ftp://jo:secret@example.org/'").unwrap_err();
        assert_eq!(error.message(), "`url` must be a https:// or http:// address");
        assert!(parse_feed("url = 'https://example.org/'\ninterval_seconds = 0").is_err());
        assert!(
            !format!("{:?}", parse_feed("url = 'https://example.org/?secret'").unwrap())
                .contains("secret")
        );
    }
}
