//! Authorizes requests: API keys, the loopback exemption and the rate limit.

use std::{
    io::Write,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use axum::http::{header, request::Parts};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::{
    extract::parse_query_pairs,
    loopback::{LocalClient, LoopbackPolicy},
};
use crate::{
    model::{CREATE_KEY_HINT, Error, ErrorKind, Result, Scope},
    service::{KEY_CACHE_TTL, KeyState, Service, compute_key_digest, create_key},
    store::parse_sqlite_path,
};

const ADMIN_KEY_VARIABLE: &str = "TIDINGS_ADMIN_KEY";
const ADMIN_KEY_FILE: &str = "tidings-admin.key";
const MIN_ADMIN_KEY_BYTES: usize = 16;
const KEY_REQUIRED_REASON: &str = "this server requires a key";

/// The remote address of a connection.
#[derive(Clone, Copy)]
pub(super) struct PeerAddress(pub SocketAddr);

/// The result of authorizing a request. `validate_request` adds it to the request's extensions.
#[derive(Clone)]
pub(super) struct AccessGrant {
    /// The digest of the request's key; `None` for a keyless request.
    key_digest: Option<String>,
    /// `false` for a keyless client that may be a proxy.
    pub allows_irreversible: bool,
}

/// The access policy of one listening server.
pub struct AccessControl {
    /// `None` if the server can never accept a request without a key, apart from open reads.
    loopback: Option<LoopbackPolicy>,
    /// The digest of the admin key from the environment.
    admin_digest: Option<String>,
    rate_limiter: Option<DefaultKeyedRateLimiter<String>>,
}

impl AccessControl {
    /// Builds the policy for `address`, and ensures that a non-loopback server has an admin key.
    pub async fn initialize_for_address(
        service: &Service,
        address: SocketAddr,
    ) -> anyhow::Result<Self> {
        let admin_key = std::env::var(ADMIN_KEY_VARIABLE).ok().filter(|key| !key.is_empty());
        ensure!(
            admin_key.as_ref().is_none_or(|key| key.len() >= MIN_ADMIN_KEY_BYTES),
            "{ADMIN_KEY_VARIABLE} must have at least {MIN_ADMIN_KEY_BYTES} characters"
        );
        let is_loopback = address.ip().to_canonical().is_loopback();
        let state = service.get_key_state().await?;
        let allows_keyless = is_loopback && admin_key.is_none() && !state.is_key_required;
        if !state.is_key_required && !allows_keyless {
            if admin_key.is_some() {
                let mut db = service.context.store.begin_write().await?;
                db.require_keys().await?;
                db.commit().await?;
            } else {
                generate_admin_key(service).await?;
            }
            // Wait until every node's key cache, including this one's, has the change before serving.
            tokio::time::sleep(KEY_CACHE_TTL).await;
        } else if state.is_key_required && state.keys.is_empty() && admin_key.is_none() {
            tracing::warn!("requests need a key, and none is stored: {CREATE_KEY_HINT}");
        }
        let rate = service.context.config.limits.requests_per_second;
        Ok(Self {
            loopback: allows_keyless.then(|| LoopbackPolicy::new(address)),
            admin_digest: admin_key.as_deref().map(compute_key_digest),
            rate_limiter: rate.map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
        })
    }

    pub(super) async fn authorize_request(
        &self,
        service: &Service,
        request: &Parts,
        required_scope: Scope,
    ) -> Result<AccessGrant> {
        let (state, settings) = (service.get_key_state().await?, &service.context.config.access);
        if let Some(digest) = self.check_keys(request, &state, required_scope)? {
            self.check_rate_limit(service, digest.clone())?;
            return Ok(AccessGrant { key_digest: Some(digest), allows_irreversible: true });
        }
        let client = match &self.loopback {
            _ if required_scope == Scope::Read && settings.open_reads => LocalClient::Unverified,
            Some(loopback) if !state.is_key_required => {
                loopback.identify_client(request, &settings.allowed_origins, required_scope)?
            }
            _ => return Err(Error::missing_key(KEY_REQUIRED_REASON)),
        };
        let peer = request.extensions.get::<PeerAddress>().map(|peer| peer.0.ip().to_canonical());
        self.check_rate_limit(service, peer.map(|ip| ip.to_string()).unwrap_or_default())?;
        Ok(AccessGrant { key_digest: None, allows_irreversible: client == LocalClient::ServerUser })
    }

    /// Fails if the key of a write in progress has been revoked, or keyless access has ended.
    pub(super) async fn revalidate_grant(
        &self,
        service: &Service,
        grant: &AccessGrant,
    ) -> Result<()> {
        let state = service.get_key_state().await?;
        match &grant.key_digest {
            Some(digest) => self.get_key_scope(digest, &state).map(drop),
            None if state.is_key_required => Err(Error::missing_key(KEY_REQUIRED_REASON)),
            None => Ok(()),
        }
    }

    /// Checks every key in `request`, and returns the digest of the first. That key, which is the
    /// header's if there is one, must have `required_scope`.
    fn check_keys(
        &self,
        request: &Parts,
        state: &KeyState,
        required_scope: Scope,
    ) -> Result<Option<String>> {
        let headers = request.headers.get_all(header::AUTHORIZATION).iter();
        let header_digests = headers
            .filter_map(|value| {
                parse_bearer_token(&String::from_utf8_lossy(value.as_bytes()))
                    .map(compute_key_digest)
            })
            .map(|digest| (digest, false));
        let url_digests = parse_query_pairs(&request.uri)
            .filter(|(name, _)| name == "key")
            .map(|(_, key)| (compute_key_digest(&key), true));
        let mut first_digest = None;
        for (digest, is_in_url) in header_digests.chain(url_digests) {
            let scope = if first_digest.is_none() { required_scope } else { Scope::Read };
            check_scope(self.get_key_scope(&digest, state)?, scope, is_in_url)?;
            first_digest.get_or_insert(digest);
        }
        Ok(first_digest)
    }

    fn get_key_scope(&self, digest: &str, state: &KeyState) -> Result<Scope> {
        let is_revoked = || state.revoked_digests.iter().any(|revoked| revoked == digest);
        match state.keys.iter().find(|key| key.digest == digest) {
            Some(key) => Ok(key.scope),
            None if self.admin_digest.as_deref() == Some(digest) && !is_revoked() => {
                Ok(Scope::Admin)
            }
            None => Err(Error::new(
                ErrorKind::Unauthenticated,
                "invalid_key",
                "the key is unknown or revoked",
            )),
        }
    }

    fn check_rate_limit(&self, service: &Service, client_id: String) -> Result<()> {
        let Some((limiter, rate)) =
            self.rate_limiter.as_ref().zip(service.context.config.limits.requests_per_second)
        else {
            return Ok(());
        };
        // Keyless clients are keyed by IP address, an unbounded set, so evict stale entries at times.
        if fastrand::u16(..) == 0 {
            limiter.retain_recent();
        }
        limiter.check_key(&client_id).map_err(|_| {
            Error::new(
                ErrorKind::TooMany,
                "rate_limited",
                format!("`limits.requests_per_second` is {rate} for each key"),
            )
        })
    }
}

fn check_scope(key_scope: Scope, required_scope: Scope, is_in_url: bool) -> Result<()> {
    if is_in_url && key_scope != Scope::Read {
        let detail =
            "only a read key is allowed in `?key=`; send this one as `Authorization: Bearer KEY`";
        return Err(Error::new(ErrorKind::Forbidden, "key_in_url", detail));
    }
    if key_scope < required_scope {
        let detail = format!(
            "this request requires the scope `{required_scope}`, and the key has `{key_scope}`"
        );
        return Err(Error::new(ErrorKind::Forbidden, "insufficient_scope", detail));
    }
    Ok(())
}

fn parse_bearer_token(authorization: &str) -> Option<&str> {
    let (scheme, key) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

/// Writes a new admin key to a file that only its owner can read.
async fn generate_admin_key(service: &Service) -> anyhow::Result<()> {
    let store = &service.context.store;
    let get_default_path = || {
        parse_sqlite_path(&service.context.config.database)
            .map_or(ADMIN_KEY_FILE.into(), |file| file.with_file_name(ADMIN_KEY_FILE))
    };
    let path: PathBuf =
        service.context.config.access.admin_key_file.clone().unwrap_or_else(get_default_path);
    let mut db = store.begin_write().await?;
    let key = match create_key(&mut db, "admin", Scope::Admin).await {
        // Another node that started concurrently has already created the key.
        Err(error) if error.kind == ErrorKind::Conflict => return Ok(()),
        key => key?,
    };
    let write_key_file = || -> std::io::Result<()> {
        let path = std::path::absolute(&path)?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new("/")))?;
        writeln!(file, "{}", key.expose_secret())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write_key_file().with_context(|| {
        format!("cannot write an admin key to {}; set {ADMIN_KEY_VARIABLE} instead", path.display())
    })?;
    db.commit().await?;
    tracing::warn!(file = %path.display(), "this address needs keys, so an admin key has been written");
    Ok(())
}
