//! Serving an axum router, with TLS or without. `axum::serve` has no timeouts and no limits.

use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Request, header};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use crate::net::{self, OPENING_TIMEOUT, STOP_GRACE, Stream};
use crate::tls;

/// How long a request's body is still read after an answer that did not wait for it.
const LINGER: Duration = Duration::from_secs(2);

/// Serves until `stop`, and then lets the requests that are under way finish. Handlers can extract
/// `ConnectInfo<SocketAddr>`.
pub async fn serve(
    listener: TcpListener,
    tls: Option<tls::Acceptor>,
    router: Router,
    stop: CancellationToken,
) {
    net::accept(listener, &stop, |stream, from, seat| {
        let (tls, router, stop) = (tls.clone(), router.clone(), stop.clone());
        async move {
            let _seat = seat;
            match stop.run_until_cancelled(tls::accept(tls.as_ref(), stream)).await {
                Some(Ok(stream)) => converse(stream, from, router, &stop).await,
                Some(Err(error)) => debug!("no connection with {from}: {}", tls::explain(&error)),
                None => {}
            }
        }
    })
    .await
}

/// Answers the requests of one connection.
pub async fn converse(
    mut stream: Stream,
    from: SocketAddr,
    router: Router,
    stop: &CancellationToken,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(from));
        router.call(request)
    });
    {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(OPENING_TIMEOUT);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            timeout(STOP_GRACE, connection).await.ok();
        }
    }
    // Closing on unread bytes resets the connection, and the client would never see why it failed.
    stop.run_until_cancelled(timeout(LINGER, io::copy(&mut stream, &mut io::sink()))).await;
}

/// Whether a request was addressed to this server: by an IP address, as `localhost`, or by one of
/// `names`. A web page that points its own name at us (DNS rebinding) gives that name.
pub fn is_own_host(headers: &HeaderMap, names: &[String]) -> bool {
    let host = headers.get(header::HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    host.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']).trim_end_matches('.');
        let mut names = names.iter().map(String::as_str).chain(["localhost"]);
        host.parse::<IpAddr>().is_ok() || names.any(|name| name.eq_ignore_ascii_case(host))
    })
}
