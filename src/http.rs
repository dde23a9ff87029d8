//! Serves a router over HTTP/1.1. `axum::serve` would let a silent peer hold its connection for ever.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::serve::Listener;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// Further connections wait to be accepted.
const MAX_CONNECTIONS: usize = 128;
/// How long a request's head may take, and so how long a connection may be idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// Ends the connection of a peer that stops reading.
const MAX_LIFETIME: Duration = Duration::from_secs(3600);
/// How long a request that is under way may still take once the node stops.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// Answers requests until `stop` and their end. Each has its peer as a `ConnectInfo<SocketAddr>`.
pub async fn serve(
    mut listener: impl Listener<Addr = SocketAddr>,
    router: Router,
    stop: CancellationToken,
) {
    let mut connections = JoinSet::new();
    loop {
        let (stream, peer) = tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => accepted,
            Some(_) = connections.join_next() => continue,
            () = stop.cancelled() => break,
        };
        let router = TowerToHyperService::new(router.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            router.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .serve_connection(TokioIo::new(stream), service);
        let stop = stop.clone();
        connections.spawn(timeout(MAX_LIFETIME, async move {
            let mut connection = pin!(connection);
            // A connection that breaks is the peer's affair.
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                connection.await.ok();
            }
        }));
    }
    drop(listener);
    timeout(STOP_GRACE, async { while connections.join_next().await.is_some() {} }).await.ok();
}
