//! Looks up the user that owns a local TCP socket, with Linux's sock_diag(7).
//!
//! A lookup is one hash table probe in the kernel. `/proc/net/tcp` has the same data, but reading it
//! takes time in proportion to all of the machine's sockets.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Mutex,
};

use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::{
    SockDiagMessage,
    constants::{AF_INET, AF_INET6, IPPROTO_TCP, TCP_LISTEN},
    inet::{ExtensionFlags, InetRequest, InetResponseHeader, SocketId, StateFlags},
};
use netlink_sys::Socket;

use crate::context::lock_ignoring_poison;

/// The protocol number in `<linux/netlink.h>`.
const NETLINK_SOCK_DIAG: i32 = 4;
/// `INET_DIAG_NOCOOKIE`: match a socket by its addresses alone.
const NO_COOKIE: [u8; 8] = [0xff; 8];

pub struct SocketOwners {
    netlink: Mutex<Socket>,
    /// The owner of the listening socket.
    pub server_uid: u32,
}

impl SocketOwners {
    /// Fails if the kernel does not report the socket that listens on `listen_address`.
    pub fn open(listen_address: SocketAddr) -> io::Result<Self> {
        let netlink = Socket::new(NETLINK_SOCK_DIAG)?;
        // The kernel queues its response before `send` returns.
        netlink.set_nonblocking(true)?;
        let unspecified = match listen_address.ip().to_canonical() {
            IpAddr::V4(_) => IpAddr::from(Ipv4Addr::UNSPECIFIED),
            IpAddr::V6(_) => IpAddr::from(Ipv6Addr::UNSPECIFIED),
        };
        let listener = find_socket(&netlink, listen_address, SocketAddr::new(unspecified, 0))?;
        Ok(Self { netlink: Mutex::new(netlink), server_uid: listener.uid })
    }

    /// Returns the owner's uid and the inode of the socket connected from `client` to `server`.
    pub fn find_client_socket(
        &self,
        client: SocketAddr,
        server: SocketAddr,
    ) -> io::Result<(u32, u32)> {
        let socket = find_socket(&lock_ignoring_poison(&self.netlink), client, server)?;
        // A closed socket has no inode, and is reported as root's. Without a matching connection,
        // the kernel returns any listener on the client's port.
        if socket.inode == 0 || socket.state == TCP_LISTEN {
            return Err(io::Error::other("its socket is closed"));
        }
        Ok((socket.uid, socket.inode))
    }
}

fn find_socket(
    netlink: &Socket,
    local: SocketAddr,
    remote: SocketAddr,
) -> io::Result<InetResponseHeader> {
    let socket_id = SocketId {
        source_address: local.ip().to_canonical(),
        source_port: local.port(),
        destination_address: remote.ip().to_canonical(),
        destination_port: remote.port(),
        interface_id: 0,
        cookie: NO_COOKIE,
    };
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family: if socket_id.source_address.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id,
    }));
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut request_bytes = vec![0; request.buffer_len()];
    request.serialize(&mut request_bytes);
    netlink.send(&request_bytes, 0)?;
    let (response_bytes, _) = netlink.recv_from_full()?;
    match NetlinkMessage::deserialize(&response_bytes).map_err(io::Error::other)?.payload {
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(socket)) => Ok(socket.header),
        NetlinkPayload::Error(error) => Err(error.to_io()),
        payload => Err(io::Error::other(format!("unexpected sock_diag response {payload:?}"))),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        net::{TcpListener, TcpStream},
        os::unix::fs::MetadataExt,
    };

    use super::*;

    #[test]
    fn client_socket_has_an_owner_until_it_is_closed() {
        let expected_uid = tempfile::tempfile().unwrap().metadata().unwrap().uid();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let owners = SocketOwners::open(server).unwrap();
        assert_eq!(owners.server_uid, expected_uid);

        let client_socket = TcpStream::connect(server).unwrap();
        let (_server_socket, client) = listener.accept().unwrap();
        assert_eq!(owners.find_client_socket(client, server).unwrap().0, expected_uid);
        drop(client_socket);
        owners.find_client_socket(client, server).unwrap_err();

        let other_listener = TcpListener::bind("127.0.0.1:0").unwrap();
        owners.find_client_socket(other_listener.local_addr().unwrap(), server).unwrap_err();
    }
}
