//! Accepts connections and serves each until it closes, is evicted or loses its client.

use std::{net::SocketAddr, pin::Pin, sync::Arc, time::Duration};

use axum::{
    Router,
    http::{HeaderValue, header},
};
use futures_util::TryFutureExt;
use hyper::{
    server::conn::http1,
    service::{Service as _, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use socket2::SockRef;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
};
use tokio_util::{sync::CancellationToken, task::task_tracker::TaskTrackerToken};

use super::{
    AccessControl,
    auth::PeerAddress,
    build_application,
    connection::{ConnectionState, SocketLimiter},
    socket::SharedSocket,
};
use crate::service::Service;

/// Time allowed for in-flight requests to finish after the service stops.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(8);
/// Time for which a closing connection discards what its client is still sending.
const LINGER_TIMEOUT: Duration = Duration::from_secs(5);
/// With the default of 128, the kernel drops other clients' handshakes during a burst.
const LISTEN_BACKLOG: i32 = 4096;

/// The state shared by all connections.
struct HttpServer {
    http: http1::Builder,
    router: TowerToHyperService<Router>,
    sockets: SocketLimiter,
    stop: CancellationToken,
}

/// Serves until the service stops, and then finishes the requests in flight.
pub async fn serve_http(
    service: Arc<Service>,
    listener: TcpListener,
    access: AccessControl,
) -> anyhow::Result<()> {
    let idle_timeout = Duration::from_secs(service.context.config.limits.idle_seconds);
    let (router, app) = build_application(service.clone(), access)?;
    SockRef::from(&listener).listen(LISTEN_BACKLOG)?;
    let mut http = http1::Builder::new();
    // `half_close` lets a write finish, and be acknowledged, after its client stops sending.
    http.timer(TokioTimer::new()).header_read_timeout(idle_timeout).half_close(true);
    let server = Arc::new(HttpServer {
        http,
        router: TowerToHyperService::new(router),
        sockets: SocketLimiter::new(app.request_limiter.get_max_socket_count()),
        stop: service.shutdown.clone(),
    });

    while let Some(accepted) = service.shutdown.run_until_cancelled(listener.accept()).await {
        let (socket, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let permit = service.shutdown.run_until_cancelled(server.sockets.acquire_permit()).await;
        let Some(permit) = permit.transpose()? else { break };
        _ = socket.set_nodelay(true);
        // The kernel ends a connection whose client has stopped reading.
        #[cfg(target_os = "linux")]
        let _ = SockRef::from(&socket).set_tcp_user_timeout(Some(idle_timeout));
        let (server, task_token) = (server.clone(), app.tasks.token());
        tokio::spawn(async move {
            server.serve_socket(socket, peer, task_token).await;
            drop(permit);
        });
    }
    drop(listener);
    app.tasks.close();
    if tokio::time::timeout(SHUTDOWN_TIMEOUT, app.tasks.wait()).await.is_err() {
        tracing::warn!("requests were still in flight at shutdown; they were not acknowledged");
    }
    Ok(())
}

impl HttpServer {
    /// Shutdown waits until `task_token` is dropped.
    async fn serve_socket(
        &self,
        socket: TcpStream,
        peer: SocketAddr,
        task_token: TaskTrackerToken,
    ) {
        let state = ConnectionState::default();
        let serve_and_close = async {
            self.serve_requests(SharedSocket(&socket), peer, &state).await;
            drop(task_token);
            drain_and_close(socket).await;
        };
        // Biased, so a request that has arrived starts before the connection can be evicted.
        tokio::select! {
            biased;
            () = serve_and_close => {}
            () = self.sockets.wait_for_eviction(&state) => {}
        }
    }

    /// Drops a read request, and with it all its work, when the client disconnects.
    async fn serve_requests(
        &self,
        socket: SharedSocket<'_>,
        peer: SocketAddr,
        state: &ConnectionState,
    ) {
        let handler = service_fn(|mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(PeerAddress(peer));
            request.extensions_mut().insert(state.clone());
            // Keep-alive connections that are never idle release their sockets this way.
            let should_close = self.sockets.has_waiter();
            self.router.call(request).map_ok(move |mut response| {
                if should_close {
                    let headers = response.headers_mut();
                    headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        });
        let mut connection = self.http.serve_connection(TokioIo::new(socket), handler);
        let serve_until_stopped = async {
            if self.stop.run_until_cancelled(&mut connection).await.is_none() {
                Pin::new(&mut connection).graceful_shutdown();
                _ = (&mut connection).await;
            }
        };
        let wait_for_cancellation = async {
            socket.wait_for_disconnect().await;
            state.disconnect.cancel();
            state.wait_until_cancellable().await;
        };
        tokio::select! {
            biased;
            () = serve_until_stopped => {}
            () = wait_for_cancellation => {}
        }
        // Also after an I/O error, and before `connection` drops the request that reads the token.
        state.disconnect.cancel();
    }
}

/// Drains `socket` before closing it. Unread input would cause a reset and lose the response.
async fn drain_and_close(mut socket: TcpStream) {
    _ = socket.shutdown().await;
    let mut sink = tokio::io::sink();
    _ = tokio::time::timeout(LINGER_TIMEOUT, tokio::io::copy(&mut socket, &mut sink)).await;
}
