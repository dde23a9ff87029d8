//! Who is asking. The pages take only a cookie, and the API only a token.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts, Request, State};
use axum::http::header::{HOST, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderName, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::headers::authorization::Bearer;
use axum_extra::headers::{Authorization, Cookie, HeaderMapExt};

use super::Site;
use super::failure::{Failure, Result};
use super::visit::Visit;
use crate::db::admin::Pass;
use crate::secret::Secret;

/// The other end of a request.
pub struct Client {
    pub address: IpAddr,
    /// The secret in its cookie.
    pub session: Option<Secret>,
    cookie_name: String,
    is_encrypted: bool,
}

impl FromRequestParts<Arc<Site>> for Client {
    type Rejection = Response;

    async fn from_request_parts(head: &mut Parts, site: &Arc<Site>) -> Result<Self, Response> {
        let peer = ConnectInfo::<SocketAddr>::from_request_parts(head, site).await;
        let peer = peer.map_err(IntoResponse::into_response)?.ip();
        let forwarded = forwarded_for(head).filter(|_| site.settings.behind_tls_proxy);
        let is_encrypted = site.settings.is_encrypted();
        // Browsers share cookies among a host's ports, and each port may be another node.
        let host = head.headers.get(HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
        let port = host.and_then(|it| it.port_u16()).map(|it| format!("-{it}")).unwrap_or_default();
        let cookie_name = format!("{}ctscribe{port}", if is_encrypted { "__Host-" } else { "" });
        let cookies = head.headers.typed_get::<Cookie>();
        let session = cookies.and_then(|it| Some(Secret(it.get(&cookie_name)?.into())));
        Ok(Self {
            address: forwarded.unwrap_or(peer).to_canonical(),
            session,
            cookie_name,
            is_encrypted,
        })
    }
}

impl Client {
    /// The header that gives it a session, or takes its session away.
    pub fn set_session(&self, session: Option<&Secret>) -> [(HeaderName, String); 1] {
        let value = session.map_or("; Max-Age=0", |it| it.0.as_str());
        let secure = if self.is_encrypted { "; Secure" } else { "" };
        [(
            SET_COOKIE,
            format!("{}={value}; Path=/; HttpOnly; SameSite=Strict{secure}", self.cookie_name),
        )]
    }
}

/// The last address is the one that the proxy saw. The client may have written the others.
fn forwarded_for(head: &Parts) -> Option<IpAddr> {
    let list = head.headers.get_all("x-forwarded-for").iter().next_back()?.to_str().ok()?;
    list.rsplit(',').next()?.trim().parse().ok()
}

pub async fn by_session(
    State(site): State<Arc<Site>>,
    client: Client,
    request: Request,
    next: Next,
) -> Result<Response> {
    let pass = client.session.as_ref().map(|it| Pass::Session(&it.0));
    let login = match request.uri().path_and_query() {
        Some(wanted) if request.method() == Method::GET && wanted != "/" => {
            let wanted = url::form_urlencoded::byte_serialize(wanted.as_str().as_bytes());
            format!("/login?next={}", String::from_iter(wanted))
        }
        _ => "/login".into(),
    };
    let answer = enter(&site, pass, client.address, request, next).await?;
    Ok(answer.unwrap_or_else(|| Redirect::to(&login).into_response()))
}

pub async fn by_token(
    State(site): State<Arc<Site>>,
    client: Client,
    request: Request,
    next: Next,
) -> Result<Response> {
    let bearer = request.headers().typed_get::<Authorization<Bearer>>();
    let pass = bearer.as_ref().map(|it| Pass::Token(it.token()));
    let answer = enter(&site, pass, client.address, request, next).await?;
    Ok(answer.unwrap_or_else(|| {
        let message = "Send a current token from `ctscribe admin token NAME` in the header \
            `Authorization: Bearer TOKEN`.";
        let failure = Failure::new(StatusCode::UNAUTHORIZED, message);
        ([(WWW_AUTHENTICATE, "Bearer")], failure).into_response()
    }))
}

/// Answers a request as the holder of its pass, if there is one.
async fn enter(
    site: &Site,
    pass: Option<Pass<'_>>,
    address: IpAddr,
    mut request: Request,
    next: Next,
) -> Result<Option<Response>> {
    let Some(pass) = pass else { return Ok(None) };
    let Some(user) = site.db.holder(pass).await? else { return Ok(None) };
    let way = if let Pass::Token(_) = pass { "by the API " } else { "" };
    request.extensions_mut().insert(Visit::new(
        site.db.clone(),
        user,
        format!("{way}from {address}"),
    ));
    Ok(Some(next.run(request).await))
}
