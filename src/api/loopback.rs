//! Authorizes keyless requests on a server that has never had a key.

use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderMap, Version, header, request::Parts, uri::Authority};

use super::{auth::PeerAddress, proxy_processes::ProxyProcesses, socket_owner::SocketOwners};
use crate::model::{Error, ErrorKind, Result, Scope};

const ROOT_UID: u32 = 0;
/// Headers that a proxy adds, which indicate that the peer is not the original client.
const FORWARDING_HEADERS: [&str; 6] =
    ["forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip"];

/// The trust level of the client process of a loopback connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalClient {
    /// It runs as the same user as the server.
    ServerUser,
    /// It runs as root, or the system does not report its user. It may be a proxy.
    Unverified,
}

/// The keyless access policy of a server that listens on a loopback address.
pub struct LoopbackPolicy {
    listen_address: SocketAddr,
    /// `None` on a system that does not report the owners of sockets.
    socket_owners: Option<SocketOwners>,
    proxies: ProxyProcesses,
}

impl LoopbackPolicy {
    pub fn new(listen_address: SocketAddr) -> Self {
        let socket_owners = SocketOwners::open(listen_address).inspect_err(|error| {
            tracing::warn!(%error, "cannot identify local users, so irreversible requests need a key");
        });
        Self {
            listen_address,
            socket_owners: socket_owners.ok(),
            proxies: ProxyProcesses::default(),
        }
    }

    /// Classifies the client of a keyless request. Fails for proxies, other users and web pages.
    pub fn identify_client(
        &self,
        request: &Parts,
        allowed_origins: &[String],
        required_scope: Scope,
    ) -> Result<LocalClient> {
        let peer = request.extensions.get::<PeerAddress>().map(|peer| peer.0);
        let Some(peer) = peer.filter(|peer| peer.ip().to_canonical().is_loopback()) else {
            return Err(Error::missing_key("the client's address is not a loopback address"));
        };
        // nginx before 1.29.7 proxies with HTTP/1.0 by default, and adds no header.
        if request.version < Version::HTTP_11 {
            return Err(Error::missing_key("the request uses HTTP/1.0, as a proxy does"));
        }
        if is_forwarded(&request.headers) {
            return Err(Error::missing_key("the request has a proxy's forwarding header"));
        }
        // Not a bearer token, which would have been checked: a proxy's login, or a malformed key.
        if request.headers.contains_key(header::AUTHORIZATION) {
            return Err(Error::missing_key("the `Authorization` header has no bearer token"));
        }
        let client = self.identify_user(peer)?;
        check_browser_origin(&request.headers, allowed_origins, required_scope)?;
        Ok(client)
    }

    fn identify_user(&self, peer: SocketAddr) -> Result<LocalClient> {
        let Some(owners) = &self.socket_owners else { return Ok(LocalClient::Unverified) };
        let (uid, inode) =
            owners.find_client_socket(peer, self.listen_address).map_err(|error| {
                Error::missing_key(&format!("the client's user is unknown: {error}"))
            })?;
        if let Some(program) = self.proxies.find_socket_program(inode) {
            return Err(Error::missing_key(&format!("the client is the proxy `{program}`")));
        }
        match uid {
            _ if uid == owners.server_uid => Ok(LocalClient::ServerUser),
            ROOT_UID => Ok(LocalClient::Unverified),
            _ => Err(Error::missing_key("the client does not run as the server's user")),
        }
    }
}

fn is_forwarded(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| {
        name.as_str().starts_with("x-forwarded-") || FORWARDING_HEADERS.contains(&name.as_str())
    })
}

/// Rejects cross-origin browser requests. They also come from loopback, but headers identify them.
fn check_browser_origin(
    headers: &HeaderMap,
    allowed_origins: &[String],
    required_scope: Scope,
) -> Result<()> {
    let get_header = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let reject = |code, detail| Err(Error::new(ErrorKind::Forbidden, code, detail));
    let host = get_header("host").unwrap_or("localhost");
    if !host.parse::<Authority>().is_ok_and(|authority| is_loopback_name(authority.host())) {
        return reject(
            "host_not_allowed",
            format!("without a key, `Host` must be localhost or a loopback address, not `{host}`"),
        );
    }
    // On a keyless server, the wildcard origin allows only `Scope::Read`.
    let is_allowed = |origin| {
        allowed_origins
            .iter()
            .any(|allowed| allowed == origin || (allowed == "*" && required_scope == Scope::Read))
    };
    let is_cross_origin = matches!(get_header("sec-fetch-site"), Some("cross-site" | "same-site"));
    match get_header("origin") {
        Some(origin) if origin.strip_prefix("http://") != Some(host) && !is_allowed(origin) => {
            reject(
                "origin_not_allowed",
                format!("the origin `{origin}` is not in `access.allowed_origins`"),
            )
        }
        None if is_cross_origin
            && (get_header("sec-fetch-dest") != Some("document")
                || required_scope != Scope::Read) =>
        {
            reject(
                "origin_not_allowed",
                "without a key, a cross-origin page cannot load this resource".to_owned(),
            )
        }
        _ => Ok(()),
    }
}

fn is_loopback_name(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|ip| ip.to_canonical().is_loopback())
}
