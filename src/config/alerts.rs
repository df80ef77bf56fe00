//! Watch lists and their webhooks. `docs/alerts.md` describes each setting.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Deserializer, de::Error as _};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use super::{Secret, check_bounds, default_stream};
use crate::model::{Category, check_name};

/// Minimum signing key length that the Standard Webhooks specification allows.
const MIN_SIGNING_KEY_BYTES: usize = 24;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AlertSettings {
    /// Public base URL of the dashboard, used for the event links in alerts.
    #[serde(deserialize_with = "deserialize_public_url")]
    pub public_url: Option<Url>,
    /// Watch lists by name. The database records sent alerts under that name.
    #[serde(deserialize_with = "deserialize_watches")]
    pub watches: BTreeMap<String, Watch>,
}

/// An event filter and its webhook endpoint. An event must match every condition that is set.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Watch {
    pub stream: String,
    /// Whole words or phrases. An event must match at least one.
    pub words: Vec<String>,
    pub entities: Vec<String>,
    pub categories: Vec<Category>,
    pub min_confidence: f64,
    pub url: Secret,
    /// The signing key: `whsec_` followed by Base64.
    pub secret: Option<Secret>,
    pub format: WebhookFormat,
    /// Maximum number of individual alerts per hour. Further alerts are sent as one digest.
    pub max_per_hour: u32,
    pub timeout_seconds: u32,
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            stream: default_stream(),
            words: Vec::new(),
            entities: Vec::new(),
            categories: Vec::new(),
            min_confidence: 0.0,
            url: String::new().into(),
            secret: None,
            format: WebhookFormat::Json,
            max_per_hour: 10,
            timeout_seconds: 15,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WebhookFormat {
    Json,
    Slack,
}

impl Watch {
    /// Decodes the webhook signing key. Returns `None` if `secret` is unset or invalid.
    pub fn decode_signing_key(&self) -> Option<Vec<u8>> {
        let secret = self.secret.as_ref()?.expose_secret();
        let key = STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok()?;
        (key.len() >= MIN_SIGNING_KEY_BYTES).then_some(key)
    }

    /// Identifies the endpoint in the database: the SHA-256 of the normalized `url`, in Base64.
    pub fn hash_url(&self) -> String {
        let url = parse_http_url(self.url.expose_secret());
        let normalized =
            url.as_ref().map_or(self.url.expose_secret(), |url| &url[..Position::AfterQuery]);
        STANDARD.encode(Sha256::digest(normalized))
    }

    /// Validates the settings. Error messages contain neither `url` nor `secret`.
    fn validate_settings(&self) -> anyhow::Result<()> {
        check_name("stream", &self.stream)?;
        check_bounds("min_confidence", self.min_confidence, 0.0..=1.0)?;
        check_bounds("timeout_seconds", self.timeout_seconds, 1..=300)?;
        for term in self.words.iter().chain(&self.entities) {
            anyhow::ensure!(
                term.contains(char::is_alphanumeric),
                "the term {term:?} contains no word to match"
            );
        }
        anyhow::ensure!(
            parse_http_url(self.url.expose_secret()).is_some(),
            "`url` must be a https:// or http:// address"
        );
        let needs_key = self.secret.is_some() || self.format == WebhookFormat::Json;
        anyhow::ensure!(
            !needs_key || self.decode_signing_key().is_some(),
            "`secret` must be `whsec_` and at least {MIN_SIGNING_KEY_BYTES} bytes in Base64, \
             such as `openssl rand -base64 32` prints"
        );
        Ok(())
    }
}

fn parse_http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "https" | "http"))
}

fn deserialize_public_url<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Url>, D::Error> {
    let url = parse_http_url(&String::deserialize(deserializer)?);
    url.map(Some).ok_or_else(|| D::Error::custom("it must be a https:// or http:// address"))
}

fn deserialize_watches<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, Watch>, D::Error> {
    let watches = BTreeMap::<String, Watch>::deserialize(deserializer)?;
    for (name, watch) in &watches {
        check_name("name", name).map_err(D::Error::custom)?;
        watch
            .validate_settings()
            .map_err(|error| D::Error::custom(format!("in `{name}`, {error}")))?;
    }
    Ok(watches)
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[test]
    fn validation_errors_name_setting_and_omit_secrets() {
        let slack_settings = "format = 'slack'\nurl = 'https://example.org/hunter2'";
        for (watch_settings, expected_message) in [
            ("format = 'slack'".to_owned(), "`url`"),
            (slack_settings.replace("https", "ftp"), "`url`"),
            (slack_settings.replace("slack", "json"), "`secret`"),
            (format!("{slack_settings}\nsecret = 'whsec_hunter22'"), "`secret`"),
            (format!("{slack_settings}\nmin_confidence = 80"), "`min_confidence`"),
            (format!("{slack_settings}\ntimeout_seconds = 0"), "`timeout_seconds`"),
            (format!("{slack_settings}\nwords = ['!']"), "no word"),
            (format!("{slack_settings}\nstream = 'a b'"), "`stream`"),
            (format!("{slack_settings}\ncategories = ['weather']"), "disaster"),
            (format!("{slack_settings}\nword = ['fire']"), "`word`"),
        ] {
            let error = Config::parse_toml(&format!("[alerts.watches.desk]\n{watch_settings}"), [])
                .unwrap_err();
            let error = format!("{error:#}");
            assert!(error.contains(expected_message) && error.contains("desk"), "{error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn url_from_environment_is_redacted_in_debug_output() {
        let url_variable =
            ("TIDINGS_ALERTS__WATCHES__DESK__URL".into(), "https://example.org/hunter2".into());
        let config =
            Config::parse_toml("[alerts.watches.desk]\nformat = 'slack'", [url_variable]).unwrap();
        assert_eq!(
            config.alerts.watches["desk"].url.expose_secret(),
            "https://example.org/hunter2"
        );
        assert!(!format!("{config:?}").contains("hunter2"));
    }
}
