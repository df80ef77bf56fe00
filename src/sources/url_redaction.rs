//! Source names and base URLs that omit the secrets in a source's URL.

use sha2::{Digest, Sha256};
use url::Url;

/// Builds a source name such as `feed:news:example.org:1a2b3c4d`.
///
/// The user name, path or query may contain a secret, so only the host is included. A digest
/// of the port, path and query distinguishes sources on the same host.
pub(super) fn build_source_name(kind: &str, stream: &str, url: &Url) -> String {
    let digest = Sha256::digest(&url[url::Position::BeforePort..url::Position::AfterQuery]);
    let digest = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]);
    format!("{kind}:{stream}:{}:{digest:08x}", url.host_str().unwrap_or_default())
}

/// Returns `url` without the user name, password and query, which a relative link would inherit.
pub(super) fn strip_secrets(url: &Url) -> Url {
    let mut url = url.clone();
    // These fail only for a URL that cannot have credentials.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    url.set_fragment(None);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_feed_name(url: &str) -> String {
        build_source_name("feed", "news", &url.parse().unwrap())
    }

    #[test]
    fn source_names_omit_secrets_and_are_distinct() {
        let redacted_name = build_feed_name("https://jo:secret@example.org/secret/rss?key=secret");
        assert!(
            redacted_name.starts_with("feed:news:example.org:")
                && !redacted_name.contains("secret")
        );
        assert_ne!(
            build_feed_name("https://example.org/rss?topic=a"),
            build_feed_name("https://example.org/rss?topic=b")
        );
    }
}
