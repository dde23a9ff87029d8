//! The pages: HTML from templates that escape whatever they are given, with no script.

mod account;
mod chart;
mod events;
mod overview;
mod pager;
mod reasons;
mod search;
mod series;
mod show;
mod statistics;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{Html, Response};
use axum::routing::{get, post};

use super::failure::{Failure, Result, dress};
use super::visit::Visit;
use super::{Site, door};
use crate::db::admin::User;

/// The pages in the bar, each with its path.
const SECTIONS: [(&str, &str); 4] = [
    ("Overview", "/"),
    ("Series", "/series"),
    ("Statistics", "/statistics"),
    ("Events", "/events"),
];
const PAGE_SIZE: u16 = 50;

/// The pages that need a session.
pub fn router(site: &Arc<Site>) -> Router<Arc<Site>> {
    Router::new()
        .route("/", get(overview::show))
        .route("/resend", post(overview::resend_failed))
        .route("/series", get(search::show).post(search::submit))
        .route("/export", get(search::export))
        .route("/series/{id}", get(series::show))
        .route("/series/{id}/rerun", post(series::rerun))
        .route("/series/{id}/resend", post(series::resend))
        .route("/statistics", get(statistics::show))
        .route("/events", get(events::show))
        .route("/account", get(account::show).post(account::change_password))
        .route("/logout", post(account::log_out))
        .route_layer(from_fn_with_state(site.clone(), door::by_session))
        .fallback(async || Failure::not_found("page"))
        .layer(map_response(explain))
}

/// The way in.
pub fn login_router() -> Router<Arc<Site>> {
    let login = get(account::ask).post(account::log_in);
    Router::new().route("/login", login).layer(map_response(explain))
}

/// What the pages load.
pub fn asset_router() -> Router<Arc<Site>> {
    let file = |kind, text| get(async move || ([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/style.css", file("text/css; charset=utf-8", include_str!("style.css")))
        .route("/icon.svg", file("image/svg+xml", include_str!("icon.svg")))
}

#[derive(Template)]
#[template(source = r#"{% include "src/admin/pages/frame.html" %}"#, ext = "html")]
struct Frame<'a> {
    /// It goes into the browser's history, so it holds no patient data.
    title: &'a str,
    user: Option<&'a User>,
    body: String,
}

/// A whole page, under the bar if there is a user.
fn page(visit: Option<&Visit>, title: &str, body: impl Template) -> Result<Html<String>> {
    let user = visit.map(|it| &it.user);
    let html = body.render().and_then(|body| Frame { title, user, body }.render());
    html.map(Html).map_err(|error| Failure::internal(&error))
}

#[derive(Template)]
#[template(
    source = r#"<section class="card narrow"><h1>{{ title }}</h1><p role="alert">{{ message }}</p>
        <p><a href="/">Go to the overview</a></p></section>"#,
    ext = "html"
)]
struct Failed<'a> {
    title: &'a str,
    message: &'a str,
}

async fn explain(response: Response) -> Response {
    dress(response, |Failure { status, message }| {
        let title = status.canonical_reason().unwrap_or_default();
        page(None, title, Failed { title, message: &message })
    })
    .await
}
