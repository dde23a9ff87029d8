//! The JSON API. A search is a POST, which keeps patient data out of URLs.

use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use bytes::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use uuid::Uuid;

use super::failure::{Failure, Result, dress};
use super::terms::Terms;
use super::visit::Visit;
use super::{Site, door, png};
use crate::db::admin::{EventFilter, Unit};

const PAGE_SIZE: u16 = 100;

type Visiting = Extension<Visit>;

pub fn router(site: &Arc<Site>) -> Router<Arc<Site>> {
    Router::new()
        .route("/status", get(status))
        .route("/statistics", get(statistics))
        .route("/search", post(search))
        .route("/export", post(export))
        .route("/series/{id}", get(series))
        .route("/series/{id}/rerun", post(rerun))
        .route("/reports/{id}", get(report))
        .route("/reports/{id}/views/{view}", get(view))
        .route("/resend", post(resend))
        .route("/events", get(events))
        .fallback(async || Failure::not_found("resource"))
        .layer(from_fn_with_state(site.clone(), door::by_token))
        .layer(map_response(|it| dress(it, |failure| Json(json!({ "error": failure.message })))))
}

/// A body is JSON whatever its declared type, since no browser sends a token by itself.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = if body.is_empty() { b"{}" } else { body };
    serde_json::from_slice(body)
        .map_err(|it| Failure::bad_request(format!("The JSON is not understood: {it}.")))
}

async fn status(visit: Visiting) -> Result<impl IntoResponse> {
    visit.overview().await.map(Json)
}

/// The query of the statistics.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct By {
    #[serde(default)]
    pub by: Unit,
}

async fn statistics(visit: Visiting, Query(By { by }): Query<By>) -> Result<impl IntoResponse> {
    visit.statistics(by).await.map(Json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cursor {
    before: Option<i64>,
}

async fn search(visit: Visiting, cursor: Query<Cursor>, body: Bytes) -> Result<impl IntoResponse> {
    visit.search(&parse::<Terms>(&body)?, cursor.before, PAGE_SIZE).await.map(Json)
}

/// Terms in the query are refused: were they ignored, every series would be exported.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

async fn export(visit: Visiting, _: Query<Nothing>, body: Bytes) -> Result<Response> {
    visit.export(&parse(&body)?).await
}

async fn series(visit: Visiting, Path(id): Path<i64>) -> Result<impl IntoResponse> {
    visit.series(id, None).await.map(Json)
}

async fn rerun(visit: Visiting, Path(id): Path<i64>) -> Result<impl IntoResponse> {
    visit.rerun(id).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "series_id": id }))))
}

async fn report(visit: Visiting, Path(id): Path<Uuid>) -> Result<impl IntoResponse> {
    visit.report(id).await.map(Json)
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Plane {
    Coronal,
    Axial,
}

async fn view(
    visit: Visiting,
    Path((id, plane)): Path<(Uuid, Plane)>,
) -> Result<impl IntoResponse> {
    let views = visit.views(&visit.report(id).await?).await?;
    let view = match plane {
        Plane::Coronal => views.coronal,
        Plane::Axial => views.axial,
    };
    Ok(([(CONTENT_TYPE, "image/png")], png::encode(&view)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Resend {
    destination: String,
    report_id: Option<Uuid>,
}

async fn resend(visit: Visiting, body: Bytes) -> Result<impl IntoResponse> {
    let Resend { destination, report_id } = parse(&body)?;
    let objects = match report_id {
        Some(id) => visit.resend(id, &destination).await?,
        None => visit.resend_failed(&destination).await?,
    };
    Ok((StatusCode::ACCEPTED, Json(json!({ "objects": objects }))))
}

async fn events(visit: Visiting, filter: Query<EventFilter>) -> Result<impl IntoResponse> {
    visit.events(&filter, PAGE_SIZE).await.map(Json)
}
