//! Replaces `socket_owner` on systems other than Linux, where the lookup is not implemented.

use std::{io, net::SocketAddr};

pub struct SocketOwners {
    pub server_uid: u32,
}

impl SocketOwners {
    pub fn open(_listen_address: SocketAddr) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn find_client_socket(
        &self,
        _client: SocketAddr,
        _server: SocketAddr,
    ) -> io::Result<(u32, u32)> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
