//! The STOW-RS origin server (PS3.18 10.5). A request is to it what an association is to C-STORE.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Path, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use sha2::{Digest, Sha256};
use tracing::warn;

use super::intake::HEAD_BYTES;
use super::places::Place;
use super::{Desk, Incoming, Peer, Sink, WebPort, is_storage};
use crate::dicomweb::multipart::{self, Parts};
use crate::dicomweb::{JSON, Receipt, XML};
use crate::dimse::{self, Refusal, Status};
use crate::metrics::METRICS;
use crate::net::Pace;
use crate::series::{self, Identity, TRANSFER_SYNTAXES};
use crate::{http, tls};

/// HTTP has no AE titles. This stands for one in `senders` and in the audit.
const TITLE: &str = "DICOMWEB";
/// The receipt names each, so it is held until the request ends.
const MAX_PARTS: usize = 50_000;
/// The standard leaves this failure's code to us, among those for "cannot understand".
const OTHER_STUDY: Status = Status(0xC409);

/// What a request must show.
#[derive(Debug)]
pub struct Access {
    hosts: Vec<String>,
    authorization: Option<HeaderValue>,
}

impl Access {
    pub fn new(settings: &WebPort) -> anyhow::Result<Self> {
        let authorization = settings.credentials.as_ref().map(|it| it.header()).transpose()?;
        Ok(Self { hosts: settings.hosts.clone(), authorization })
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), Denial> {
        // A browser sends these with each POST, and no page can stop it.
        if headers.contains_key(header::ORIGIN) || headers.contains_key("sec-fetch-site") {
            return Err(Denial::Browser);
        }
        if !http::is_own_host(headers, &self.hosts) {
            return Err(Denial::Host);
        }
        // Hashes are compared, so that the time taken tells nothing of the secret.
        let given = headers.get(header::AUTHORIZATION).map(Sha256::digest);
        match &self.authorization {
            Some(wanted) if given != Some(Sha256::digest(wanted)) => {
                Err(Denial::Credentials { is_basic: wanted.as_bytes().starts_with(b"Basic") })
            }
            _ => Ok(()),
        }
    }
}

/// Why a request is not read at all.
#[derive(Debug, thiserror::Error)]
enum Denial {
    #[error(transparent)]
    Gate(#[from] Refusal),
    #[error("requests from web pages are refused")]
    Browser,
    #[error("the name that it calls this node by is not among `dicomweb.hosts`")]
    Host,
    #[error("its credentials are missing or wrong")]
    Credentials { is_basic: bool },
    #[error("the body must be multipart/related; type=\"application/dicom\", and not compressed")]
    MediaType,
    #[error("the response is {JSON} or {XML}, and it accepts neither")]
    Accept,
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        let (status, header) = match self {
            Self::Gate(refusal) if refusal.is_transient() => {
                (StatusCode::SERVICE_UNAVAILABLE, Some([(header::RETRY_AFTER, "10")]))
            }
            Self::Gate(_) | Self::Browser | Self::Host => (StatusCode::FORBIDDEN, None),
            Self::Credentials { is_basic } => {
                let challenge = if is_basic { "Basic realm=\"ctscribe\"" } else { "Bearer" };
                (StatusCode::UNAUTHORIZED, Some([(header::WWW_AUTHENTICATE, challenge)]))
            }
            Self::MediaType => (StatusCode::UNSUPPORTED_MEDIA_TYPE, None),
            Self::Accept => (StatusCode::NOT_ACCEPTABLE, None),
        };
        (status, header, format!("Refused: {self}.\n")).into_response()
    }
}

struct Service<S> {
    desk: Arc<Desk<S>>,
    access: Access,
    tls: bool,
}

pub fn router<S: Sink>(desk: Arc<Desk<S>>, access: Access, tls: bool) -> Router {
    let studies = Router::new()
        .route("/studies", post(store::<S>))
        .route("/studies/{study}", post(store::<S>));
    let service = Arc::new(Service { desk, access, tls });
    Router::new().nest("/dicom-web", studies.clone()).merge(studies).with_state(service)
}

async fn store<S: Sink>(
    State(service): State<Arc<Service<S>>>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    study: Option<Path<String>>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let desk = service.desk.clone();
    let (peer, place, boundary, media_type) = match service.admit(from.ip(), &headers) {
        Ok(admitted) => admitted,
        Err(denial) => {
            desk.visits.refused(from.ip(), &format!("STOW-RS from {}", from.ip()), &denial).await;
            return denial.into_response();
        }
    };
    desk.welcome(&peer, "STOW-RS", service.tls);
    let parts = Parts::new(paced(body, desk.terms.timeout), boundary);
    // A handler is dropped with its connection, and an instance must not be dropped half filed.
    let filing = service.desk.tasks.spawn(async move {
        let _place = place;
        desk.file_all(parts, study.as_ref().map(|study| study.as_str()), &peer).await
    });
    match filing.await {
        Ok((status, receipt)) => {
            (status, [(header::CONTENT_TYPE, media_type)], receipt.write(media_type))
                .into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

impl<S: Sink> Service<S> {
    /// Also gives the body's boundary, and the media type to answer in.
    fn admit<'a>(
        &self,
        address: IpAddr,
        headers: &'a HeaderMap,
    ) -> Result<(Peer, Place, &'a str, &'static str), Denial> {
        let title = TITLE.parse().expect("a valid title");
        let (peer, place) = self.desk.admit(title, address, self.tls)?;
        self.access.check(headers)?;
        let text = |name: HeaderName| headers.get(name).and_then(|value| value.to_str().ok());
        let is_plain = text(header::CONTENT_ENCODING).is_none_or(|it| it == "identity");
        let boundary =
            text(header::CONTENT_TYPE).and_then(multipart::boundary).filter(|_| is_plain);
        let mut accepted = text(header::ACCEPT).unwrap_or("*/*").split([',', ';']);
        let media_type = accepted.find_map(|range| match &*range.trim().to_ascii_lowercase() {
            JSON | "application/json" | "application/*" | "*/*" => Some(JSON),
            XML | "application/xml" => Some(XML),
            _ => None,
        });
        Ok((peer, place, boundary.ok_or(Denial::MediaType)?, media_type.ok_or(Denial::Accept)?))
    }
}

fn paced(body: Body, timeout: Duration) -> impl Stream<Item = Result<Bytes, dimse::Error>> + Send {
    let start = (body.into_data_stream(), Pace::new(timeout));
    let chunks = stream::try_unfold(start, |(mut body, mut pace)| async move {
        let Some(chunk) = pace.wait(body.next()).await? else { return Ok(None) };
        let chunk = chunk.map_err(io::Error::other)?;
        pace.advance(chunk.len());
        Ok(Some((chunk, (body, pace))))
    });
    chunks.fuse()
}

impl<S: Sink> Desk<S> {
    async fn file_all(
        &self,
        mut parts: Parts<'static>,
        study: Option<&str>,
        peer: &Peer,
    ) -> (StatusCode, Receipt) {
        let (mut sink, mut receipt) = ((self.sink)(peer.clone()), Receipt::default());
        let filing = async {
            while parts.next_part().await? {
                if receipt.0.len() == MAX_PARTS {
                    return Ok(Some(StatusCode::PAYLOAD_TOO_LARGE));
                } else if self.stop.is_cancelled() {
                    return Ok(Some(StatusCode::SERVICE_UNAVAILABLE));
                }
                let mut incoming = Incoming::of_part(&mut parts);
                let head = incoming.peek(HEAD_BYTES).await?;
                let identity = series::identify(head).ok();
                let status = match identity.as_ref().and_then(|it| objection(it, head, study)) {
                    Some((status, why)) => {
                        self.visits.instance_refused(peer, status, why).await;
                        status
                    }
                    None => sink.store(&mut incoming).await?,
                };
                METRICS.instance(status.is_done());
                receipt.0.push((identity, status));
            }
            Ok(None)
        };
        let cut_short = filing.await.unwrap_or_else(|error: dimse::Error| {
            warn!("the STOW-RS request of {peer} broke: {}", tls::explain(&error));
            Some(match error {
                dimse::Error::Stalled(_) => StatusCode::REQUEST_TIMEOUT,
                dimse::Error::TooLarge(..) => StatusCode::PAYLOAD_TOO_LARGE,
                _ => StatusCode::BAD_REQUEST,
            })
        });
        sink.rest().await;
        // Whatever was not read counts as one failure.
        receipt.0.extend(cut_short.map(|status| match status {
            StatusCode::BAD_REQUEST => (None, Status::CANNOT_UNDERSTAND),
            _ => (None, Status::OUT_OF_RESOURCES),
        }));
        (summary(&receipt, cut_short), receipt)
    }
}

/// What C-STORE rules out when the association is negotiated, and a study that was not announced.
fn objection(file: &Identity, head: &[u8], study: Option<&str>) -> Option<(Status, &'static str)> {
    if !is_storage(&file.sop_class_uid) {
        Some((Status::SOP_CLASS_NOT_SUPPORTED, "its class is not one that is stored"))
    } else if !series::transfer_syntax(head).is_ok_and(|it| TRANSFER_SYNTAXES.contains(&it)) {
        Some((Status::TRANSFER_SYNTAX_NOT_SUPPORTED, "its transfer syntax is lossy or unknown"))
    } else if study.is_some_and(|study| study != file.study_uid) {
        Some((OTHER_STUDY, "it is not of the study that the URL names"))
    } else {
        None
    }
}

/// PS3.18 table 10.5.3-1.
fn summary(Receipt(parts): &Receipt, cut_short: Option<StatusCode>) -> StatusCode {
    let stored = parts.iter().filter(|(_, status)| status.is_done()).count();
    match cut_short {
        _ if stored > 0 && stored < parts.len() => StatusCode::ACCEPTED,
        _ if stored > 0 => StatusCode::OK,
        Some(status) => status,
        None if parts.iter().all(|(identity, _)| identity.is_none()) => StatusCode::BAD_REQUEST,
        None if parts.iter().all(|(_, it)| it.is_transient()) => StatusCode::SERVICE_UNAVAILABLE,
        None => StatusCode::CONFLICT,
    }
}
