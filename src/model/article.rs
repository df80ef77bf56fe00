//! The news article type and URL canonicalization.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A news article. Only the title is required.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(example = json!({
    "title": "Council closes the harbour bridge for repairs",
    "url": "https://example.org/harbour-bridge",
    "time": "2024-05-01T09:00:00Z",
}))]
pub struct Article {
    /// The client-supplied id. Defaults to the canonical URL or a digest of the text.
    #[serde(default)]
    pub id: String,
    /// The headline.
    pub title: String,
    /// A short summary of the article.
    pub summary: Option<String>,
    /// The article text.
    pub body: Option<String>,
    /// The URL of the article.
    pub url: Option<String>,
    /// The publication time.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub time: Option<Timestamp>,
}

/// Normalizes `link` by removing the scheme, `www.`, fragment, tracking parameters and trailing
/// slash, and sorting the query parameters. Returns `None` if `link` is not an HTTP(S) URL.
pub fn canonicalize_url(link: &str) -> Option<String> {
    const TRACKING_PARAMETERS: [&str; 9] =
        ["fbclid", "gclid", "igshid", "cmp", "ocid", "smid", "smtyp", "at_medium", "at_campaign"];
    let url = url::Url::parse(link.trim()).ok().filter(|url| url.scheme().starts_with("http"))?;
    let host = url.host_str()?;
    let mut canonical = host.strip_prefix("www.").unwrap_or(host).to_owned();
    if let Some(port) = url.port() {
        canonical += &format!(":{port}");
    }
    canonical += url.path().trim_end_matches('/');
    let mut parameters: Vec<_> = url
        .query_pairs()
        .filter(|(name, _)| {
            let name = name.to_ascii_lowercase();
            !name.starts_with("utm_") && !TRACKING_PARAMETERS.contains(&name.as_str())
        })
        .collect();
    parameters.sort();
    for (index, (name, value)) in parameters.iter().enumerate() {
        canonical += &format!("{}{name}={value}", if index == 0 { '?' } else { '&' });
    }
    Some(canonical)
}

#[cfg(test)]
mod tests {
    use super::canonicalize_url;

    #[test]
    fn equivalent_urls_have_same_canonical_form() {
        let canonical = canonicalize_url("http://example.org/a?x=1&y=2");
        assert_eq!(canonical.as_deref(), Some("example.org/a?x=1&y=2"));
        assert_eq!(
            canonicalize_url("https://WWW.example.org/a/?y=2&utm_source=t&x=1#top"),
            canonical
        );
        assert_ne!(canonicalize_url("https://example.org/a?x=2&y=2"), canonical);
        assert_eq!(canonicalize_url("javascript:alert(1)"), None);
    }
}
