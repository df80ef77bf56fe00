//! Verifies a Postgres server's certificate against the `sslrootcert` file alone.
//!
//! sqlx adds the system's roots to that file, so it would accept a wrong file for any server whose
//! certificate has a public issuer.

use std::{
    io::{Read, Write},
    net::{IpAddr, TcpStream},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::ensure;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, RootCertStore,
    pki_types::{CertificateDer, ServerName, pem::PemObject},
};
use sqlx::postgres::PgConnectOptions;

/// The protocol's `SSLRequest` message: its length, and the code 80877103.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Performs one TLS handshake, and fails unless a certificate in `root_path` issued the server's.
#[allow(deprecated, reason = "sqlx uses the ring provider too")]
pub(super) async fn verify_issuer(
    options: &PgConnectOptions,
    host_address: Option<IpAddr>,
    root_path: &Path,
) -> anyhow::Result<()> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(root_path)? {
        roots.add(certificate?)?;
    }
    ensure!(!roots.is_empty(), "the file contains no PEM certificate");
    ensure!(
        options.get_socket().is_none() && !options.get_host().starts_with('/'),
        "a Unix socket has no TLS; set `sslmode=disable`"
    );
    let config =
        ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
    let host = options.get_host().trim_matches(['[', ']']).to_owned();
    let tls = ClientConnection::new(Arc::new(config), ServerName::try_from(host.clone())?)?;
    let address = (host_address.map_or(host, |address| address.to_string()), options.get_port());
    tokio::task::spawn_blocking(move || perform_handshake(TcpStream::connect(address)?, tls))
        .await?
}

fn perform_handshake(mut socket: TcpStream, mut tls: ClientConnection) -> anyhow::Result<()> {
    socket.set_read_timeout(Some(READ_TIMEOUT))?;
    socket.write_all(&SSL_REQUEST)?;
    let mut response = [0];
    socket.read_exact(&mut response)?;
    ensure!(response == *b"S", "the server does not support TLS");
    let Err(error) = tls.complete_io(&mut socket) else { return Ok(()) };
    match error.get_ref().and_then(|source| source.downcast_ref()) {
        // rustls checks the host name after the issuer, and sqlx checks it under `verify-full`.
        Some(rustls::Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        )) => Ok(()),
        // The certificate is valid, and the server requires the client's, which sqlx sends.
        Some(rustls::Error::AlertReceived(_)) if tls.peer_certificates().is_some() => Ok(()),
        _ => Err(error.into()),
    }
}
