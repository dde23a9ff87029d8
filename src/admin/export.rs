//! The series that match a search, as CSV. It is sent in batches, so its size does not matter.

use std::io;

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Local, SecondsFormat, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;
use tracing::warn;

use crate::causes::Causes;
use crate::db::Db;
use crate::db::admin::{Exported, Filter};
use crate::table::inert;

const BATCH: u16 = 1000;
/// Without it, Excel takes the file for Windows-1252.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// All exports together use one database connection.
static TURN: Semaphore = Semaphore::const_new(1);

type Cell = fn(&Exported) -> Option<String>;

const COLUMNS: [(&str, Cell); 25] = [
    ("series_id", |it| Some(it.series.series_id.to_string())),
    ("accession", |it| Some(it.series.accession.clone())),
    ("patient_id", |it| Some(it.series.patient_id.clone())),
    ("study_uid", |it| Some(it.series.study_uid.clone())),
    ("series_uid", |it| Some(it.series.series_uid.clone())),
    ("sender_ae_title", |it| Some(it.series.sender_ae_title.clone())),
    ("instances", |it| Some(it.series.instances.to_string())),
    ("first_received_at", |it| Some(time(it.series.first_received_at))),
    ("last_received_at", |it| Some(time(it.series.last_received_at))),
    ("decided_at", |it| it.series.decided_at.map(time)),
    ("state", |it| Some(it.series.state.clone())),
    ("outcome", |it| it.series.outcome.clone()),
    ("reason", |it| it.series.reason.clone()),
    ("detail", |it| it.series.detail.clone()),
    ("delivery", |it| it.series.delivery.clone()),
    ("report_id", |it| it.report_id.map(|id| id.to_string())),
    ("model", |it| it.model.clone()),
    ("lung_volume_ml", |it| measured(it, "lung_volume_ml")),
    ("left_lung_volume_ml", |it| measured(it, "left_lung_volume_ml")),
    ("right_lung_volume_ml", |it| measured(it, "right_lung_volume_ml")),
    ("mean_hu", |it| measured(it, "mean_hu")),
    ("laa950_percent", |it| measured(it, "laa950_percent")),
    ("perc15_hu", |it| measured(it, "perc15_hu")),
    ("flagged", |it| Some(it.flagged.join(", "))),
    ("impression", |it| it.impression.clone()),
];

/// A failure halfway breaks the connection, so that a part never passes for the whole.
pub fn csv(db: Db, filter: Filter) -> Response {
    let header = format!("{BYTE_ORDER_MARK}{}\n", COLUMNS.map(|(name, _)| name).join(","));
    let batches = stream::try_unfold(Some(None), move |cursor| {
        let (db, filter) = (db.clone(), filter.clone());
        async move {
            let Some(before) = cursor else { return Ok(None) };
            let _turn = TURN.acquire().await;
            let page = db.export(&filter, before, BATCH).await.map_err(io::Error::other)?;
            io::Result::Ok(Some((lines(&page.items)?, page.next.map(Some))))
        }
    });
    let batches = batches.inspect_err(|error| warn!("an export broke off: {}", Causes(error)));
    let file = format!("attachment; filename=\"ctscribe-{}.csv\"", Local::now().format("%F-%H%M"));
    let headers = [(CONTENT_TYPE, "text/csv; charset=utf-8".into()), (CONTENT_DISPOSITION, file)];
    let body = stream::iter([Ok(header.into_bytes())]).chain(batches);
    (headers, Body::from_stream(body)).into_response()
}

fn lines(rows: &[Exported]) -> io::Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    for row in rows {
        csv.write_record(COLUMNS.map(|(_, cell)| inert(&cell(row).unwrap_or_default())))?;
    }
    csv.into_inner().map_err(csv::IntoInnerError::into_error)
}

fn time(at: DateTime<Utc>) -> String {
    at.with_timezone(&Local).to_rfc3339_opts(SecondsFormat::Secs, false)
}

fn measured(row: &Exported, name: &str) -> Option<String> {
    Some(format!("{:.2}", row.measurements.as_ref()?[name].as_f64()?))
}
