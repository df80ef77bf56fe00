//! Applies libpq's rules to a Postgres URL and the `PG*` variables.
//!
//! sqlx ignores parameters that it does not implement, and `sslrootcert` under `sslmode=require`.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

use super::postgres_tls::verify_issuer;

const INVALID_URL: &str =
    "the database URL is not of the form postgres://USER:PASSWORD@HOST:PORT/NAME";

/// Parameters that sqlx or this module implements.
const IMPLEMENTED_PARAMETERS: &str = "host hostaddr port dbname user password options \
    application_name statement-cache-capacity sslmode sslrootcert sslcert sslkey";
/// Parameters that do not affect security. They are ignored with a warning.
const IGNORED_PARAMETERS: &str = "connect_timeout fallback_application_name keepalives \
    keepalives_idle keepalives_interval keepalives_count tcp_user_timeout";
/// Parameter, environment variable, and the values that the driver's fixed behaviour satisfies.
const RESTRICTED_PARAMETERS: [(&str, &str, &[&str]); 20] = [
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"]),
    ("client_encoding", "PGCLIENTENCODING", &["UTF8", "UTF-8", "auto"]),
    ("gssdelegation", "PGGSSDELEGATION", &["0"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", &["disable"]),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", &["3.0"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("requiressl", "PGREQUIRESSL", &["0"]),
    ("service", "PGSERVICE", &[]),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", &["TLSv1.3"]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcompression", "PGSSLCOMPRESSION", &["0"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("sslnegotiation", "PGSSLNEGOTIATION", &["postgres"]),
    ("sslsni", "PGSSLSNI", &["1"]),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", &["any"]),
    ("krbsrvname", "PGKRBSRVNAME", &["postgres"]),
];

/// The query parameters of a URL, in order.
struct UrlParameters(Vec<(String, String)>);

impl UrlParameters {
    fn from_url(url: &Url) -> Self {
        let pairs = url.query_pairs().map(|(name, value)| {
            // sqlx also accepts these aliases.
            let name = match &*name {
                "ssl-mode" => "sslmode",
                "ssl-root-cert" | "ssl-ca" => "sslrootcert",
                "ssl-cert" => "sslcert",
                "ssl-key" => "sslkey",
                name if name.starts_with("options[") => "options",
                name => name,
            };
            (name.to_owned(), value.into_owned())
        });
        Self(pairs.collect())
    }

    /// Returns the last value of `name` in the URL, or else that of `variable`. Empty means unset.
    fn get_value(&self, name: &str, variable: &str) -> Option<String> {
        let url_value = self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
        url_value.or_else(|| std::env::var(variable).ok()).filter(|value| !value.is_empty())
    }

    fn validate_parameters(&self) -> anyhow::Result<()> {
        for (name, _) in &self.0 {
            // An unescaped `?` in the password makes the rest of it a parameter name.
            ensure!(!name.contains('@'), INVALID_URL);
            let is_listed = |names: &str| names.split(' ').any(|listed| listed == name);
            if is_listed(IGNORED_PARAMETERS) {
                tracing::warn!(parameter = name, "this database URL parameter has no effect");
                continue;
            }
            ensure!(
                is_listed(IMPLEMENTED_PARAMETERS)
                    || RESTRICTED_PARAMETERS.iter().any(|(restricted, ..)| restricted == name),
                "the database URL has the parameter `{name}`, which is not supported"
            );
        }
        for (name, variable, supported) in RESTRICTED_PARAMETERS {
            if let Some(value) = self.get_value(name, variable)
                && !supported.iter().any(|supported| supported.eq_ignore_ascii_case(&value))
            {
                let alternatives: String =
                    supported.iter().map(|value| format!(", or use `{value}`")).collect();
                bail!(
                    "`{name}` ({variable}) is `{value}`, which is not supported; \
                     remove it{alternatives}"
                );
            }
        }
        // sqlx replaces an invalid environment variable with the default.
        self.parse_value::<u16>("port", "PGPORT")?;
        self.parse_value::<IpAddr>("hostaddr", "PGHOSTADDR").map(drop)
    }

    fn parse_value<T: std::str::FromStr>(
        &self,
        name: &str,
        variable: &str,
    ) -> anyhow::Result<Option<T>> {
        let parse = |value: String| {
            value
                .parse()
                .map_err(|_| anyhow!("`{name}` ({variable}) has the invalid value `{value}`"))
        };
        self.get_value(name, variable).map(parse).transpose()
    }
}

/// Returns options that are at least as strict as libpq's, or an error that names the parameter.
pub(super) async fn build_connect_options(url: &str) -> anyhow::Result<PgConnectOptions> {
    let url = Url::parse(url).map_err(|_| anyhow!(INVALID_URL))?;
    let parameters = UrlParameters::from_url(&url);
    parameters.validate_parameters()?;
    let ssl_mode = parameters.parse_value("sslmode", "PGSSLMODE")?;
    let options = PgConnectOptions::from_url(&url)
        .map_err(|_| anyhow!(INVALID_URL))?
        // PgBouncer rejects this startup parameter. Floats are transferred in binary form.
        .extra_float_digits(None)
        .disable_statement_logging();
    let options = apply_client_certificate(options, &parameters)?;
    apply_root_certificate(options, &parameters, ssl_mode).await
}

/// Returns the path of `~/.postgresql/{name}` if the file exists.
fn find_default_file(name: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".postgresql").join(name)).filter(|path| path.exists())
}

fn apply_client_certificate(
    options: PgConnectOptions,
    parameters: &UrlParameters,
) -> anyhow::Result<PgConnectOptions> {
    let find_file = |name, variable, default_name| {
        let path = parameters.get_value(name, variable).map(PathBuf::from);
        path.or_else(|| find_default_file(default_name))
    };
    let Some(certificate) = find_file("sslcert", "PGSSLCERT", "postgresql.crt") else {
        return Ok(options);
    };
    let key = find_file("sslkey", "PGSSLKEY", "postgresql.key")
        .context("`sslcert` (PGSSLCERT) requires `sslkey` (PGSSLKEY)")?;
    check_key_permissions(&key)?;
    Ok(options.ssl_client_cert(certificate).ssl_client_key(key))
}

fn check_key_permissions(path: &Path) -> anyhow::Result<()> {
    let metadata = path.metadata().context("cannot read the file of `sslkey` (PGSSLKEY)")?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let forbidden_bits = if metadata.uid() == 0 { 0o037 } else { 0o077 };
        ensure!(
            metadata.mode() & forbidden_bits == 0,
            "the file of `sslkey` (PGSSLKEY) has group or world access; set its mode to 0600"
        );
    }
    ensure!(metadata.is_file(), "`sslkey` (PGSSLKEY) is not a regular file");
    Ok(())
}

async fn apply_root_certificate(
    options: PgConnectOptions,
    parameters: &UrlParameters,
    ssl_mode: Option<PgSslMode>,
) -> anyhow::Result<PgConnectOptions> {
    use PgSslMode::{Allow, Disable, Prefer, Require, VerifyCa, VerifyFull};

    let configured_root = parameters.get_value("sslrootcert", "PGSSLROOTCERT");
    if configured_root.as_deref() == Some("system") {
        ensure!(
            matches!(ssl_mode, None | Some(VerifyFull)),
            "`sslrootcert=system` requires `sslmode=verify-full`"
        );
        // sqlx always loads the system's roots. The empty list replaces the file name `system`.
        return Ok(options.ssl_mode(VerifyFull).ssl_root_cert_from_pem(Vec::new()));
    }
    let ssl_mode = ssl_mode.unwrap_or(Prefer);
    let root_path = match ssl_mode {
        Disable => None,
        Allow | Prefer => configured_root.map(PathBuf::from),
        _ => configured_root.map(PathBuf::from).or_else(|| find_default_file("root.crt")),
    };
    let Some(root_path) = root_path else {
        ensure!(
            matches!(ssl_mode, Disable | Allow | Prefer | Require),
            "`sslmode=verify-ca` and `verify-full` require `sslrootcert` (PGSSLROOTCERT): \
             a file, or `system` for the system's root certificates"
        );
        return Ok(options);
    };
    if let Some(path) = find_default_file("root.crl") {
        bail!("{} exists, but `sslcrl` is not supported", path.display());
    }
    let host_address = parameters.parse_value("hostaddr", "PGHOSTADDR")?;
    verify_issuer(&options, host_address, &root_path).await.with_context(|| {
        format!("cannot verify the Postgres server against `sslrootcert`, {}", root_path.display())
    })?;
    let ssl_mode = if matches!(ssl_mode, VerifyFull) { VerifyFull } else { VerifyCa };
    Ok(options.ssl_mode(ssl_mode).ssl_root_cert(root_path))
}
