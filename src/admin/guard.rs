//! What every request must pass, and the headers of every answer.

use std::sync::Arc;
use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Site;
use super::failure::{Failure, Result};
use crate::http;

/// From a request's head to its answer's head.
const DEADLINE: Duration = Duration::from_secs(15);
const MAX_BODY_BYTES: usize = 16 << 10;
/// The pages have no script at all.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self' data:; \
    form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    // With no-referrer, a browser would hide the Origin of our own forms too.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub async fn guard(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    (HEADERS, admit(&site, request, next).await).into_response()
}

async fn admit(site: &Site, request: Request, next: Next) -> Result<Response> {
    if !http::is_own_host(request.headers(), &site.settings.hosts) {
        let message = "The node does not know itself by this name. Use its IP address, or add \
            the name to `hosts` under [admin] in its configuration.";
        return Err(Failure::new(StatusCode::MISDIRECTED_REQUEST, message));
    }
    if is_from_another_site(&request) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "Another site may not ask for this."));
    }
    let late = |_| Failure::new(StatusCode::SERVICE_UNAVAILABLE, "The request took too long.");
    timeout(DEADLINE, async {
        // Read here, so that a slow sender holds no turn.
        let (head, body) = request.into_parts();
        let body = to_bytes(body, MAX_BODY_BYTES).await;
        let body = body.map_err(|_| {
            Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "The request is too large.")
        })?;
        Ok(next.run(Request::from_parts(head, body.into())).await)
    })
    .await
    .map_err(late)?
}

/// Lets only so many requests run at once, which leaves the scanners their database connections.
pub async fn take_turn(
    State(turns): State<Arc<Semaphore>>,
    request: Request,
    next: Next,
) -> Response {
    let _turn = turns.acquire().await;
    next.run(request).await
}

/// Another site may link here, and no more. Another port of this machine is another site too,
/// though the cookie's SameSite does not think so. What sends neither header is no browser.
fn is_from_another_site(request: &Request) -> bool {
    let header = |name: &str| request.headers().get(name).map(|it| it.as_bytes());
    match (header("sec-fetch-site"), header(ORIGIN.as_str())) {
        (Some(b"same-origin" | b"none"), _) | (None, None) => false,
        (Some(_), _) => {
            request.method() != Method::GET || header("sec-fetch-dest") != Some(b"document")
        }
        (None, Some(origin)) => {
            let host = origin.strip_prefix(b"https://").or(origin.strip_prefix(b"http://"));
            host.is_none() || host != header(HOST.as_str())
        }
    }
}
