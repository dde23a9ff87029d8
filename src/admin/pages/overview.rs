//! The queue, the destinations and the processes at a glance. It shows no patient data.

use askama::Template;
use axum::extract::Query;
use axum::response::{IntoResponse, Redirect};
use axum::{Extension, Form};
use indicatif::DecimalBytes;
use serde::Deserialize;

use super::page;
use super::show::{Badge, Show, badge, since};
use super::statistics::Summary;
use crate::admin::failure::Result;
use crate::admin::visit::{Overview, Visit};
use crate::db::admin::Unit;
use crate::db::{Backlog, Process, Status};

#[derive(Template)]
#[template(source = r#"{% include "src/admin/pages/overview.html" %}"#, ext = "html")]
struct Glance<'a> {
    status: &'a Status,
    problems: Vec<String>,
    month: Summary<'a>,
    may_act: bool,
    resent: Option<i64>,
}

#[derive(Deserialize)]
pub struct Done {
    resent: Option<u32>,
}

pub async fn show(visit: Extension<Visit>, done: Query<Done>) -> Result<impl IntoResponse> {
    let Overview { status, problems } = visit.overview().await?;
    let month = visit.statistics(Unit::Day).await?;
    let (may_act, resent) = (!visit.user.read_only, done.resent.map(i64::from));
    let glance = Glance { status: &status, problems, month: Summary(&month), may_act, resent };
    page(Some(&visit), "Overview", glance)
}

#[derive(Deserialize)]
pub struct Resend {
    destination: String,
}

pub async fn resend_failed(visit: Extension<Visit>, form: Form<Resend>) -> Result<Redirect> {
    Ok(Redirect::to(&format!("/?resent={}", visit.resend_failed(&form.destination).await?)))
}

fn destination_state(backlog: &Backlog) -> Badge {
    badge(match backlog {
        Backlog { pending: 0, failed: 0, commitment_error: Some(_), .. } => "retrying",
        Backlog { pending: 0, failed: 0, .. } => "up-to-date",
        Backlog { pending: 0, .. } => "some-failed",
        Backlog { last_error: Some(_), .. } => "retrying",
        _ => "sending",
    })
}

fn process_state(process: &Process) -> Badge {
    badge(match process {
        Process { is_alive: false, .. } => "silent",
        Process { is_disk_low: true, .. } => "disk-nearly-full",
        _ => "running",
    })
}

fn free(process: &Process) -> String {
    process.free_bytes.map_or("–".into(), |bytes| DecimalBytes(bytes.unsigned_abs()).to_string())
}
