//! One series: how it stands, its report with the picture and the deliveries, and its timeline.

use askama::Template;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Redirect};
use axum::{Extension, Form};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use uuid::Uuid;

use super::page;
use super::reasons::advice;
use super::show::{Show, badge, standing, words};
use crate::admin::failure::Result;
use crate::admin::png;
use crate::admin::visit::{Opened, Visit};
use crate::db::admin::{Case, Delivered, Issued, Listed, ShownReport};
use crate::report::{DRAFT_NOTICE, Heading, View, Views};

#[derive(Template)]
#[template(source = r#"{% include "src/admin/pages/series.html" %}"#, ext = "html")]
struct Series<'a> {
    case: &'a Case,
    series: &'a Listed,
    report: Option<&'a ShownReport>,
    pictures: Vec<Picture>,
    may_act: bool,
    done: Option<&'static str>,
}

/// It is part of the page, and so of the same view in the audit.
struct Picture {
    name: &'static str,
    png_base64: String,
    /// The letters at its top and bottom.
    marks: [char; 2],
}

impl Series<'_> {
    /// The study's last report, if that is not the one on this page.
    fn other_report(&self) -> Option<&Issued> {
        let current = self.case.study_reports.iter().find(|it| it.is_current);
        current.filter(|_| self.report.is_none_or(|it| !it.issued.is_current))
    }
}

/// The headings and lines of a narrative as it was stored, the Impression first.
fn sections(report: &ShownReport) -> Vec<(&str, Vec<&str>)> {
    let sections = report.narrative.split("\n\n").filter_map(|it| it.split_once('\n'));
    let mut sections: Vec<_> =
        sections.map(|(name, text)| (name, text.lines().map(str::trim).collect())).collect();
    sections.sort_by_key(|(name, _)| *name != Heading::Impressions.name());
    sections
}

fn by_destination(report: &ShownReport) -> Vec<&[Delivered]> {
    report.deliveries.chunk_by(|a, b| a.destination == b.destination).collect()
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Done {
    Rerun,
    Resend,
}

#[derive(Deserialize)]
pub struct Address {
    report: Option<Uuid>,
    done: Option<Done>,
}

pub async fn show(
    visit: Extension<Visit>,
    Path(id): Path<i64>,
    address: Query<Address>,
) -> Result<impl IntoResponse> {
    let Opened { case, report } = visit.series(id, address.report).await?;
    let mut pictures = Vec::new();
    if let Some(report) = &report {
        let Views { coronal, axial } = visit.views(report).await?;
        for (name, view, marks) in [("Coronal", coronal, ['H', 'F']), ("Axial", axial, ['A', 'P'])]
        {
            pictures.push(Picture {
                name,
                png_base64: BASE64_STANDARD.encode(png::encode(&view)),
                marks,
            });
        }
    }
    let done = address.done.as_ref().map(|done| match done {
        Done::Rerun => "The series is queued to be analysed again.",
        Done::Resend => "The report is queued to be sent again.",
    });
    let (report, may_act) = (report.as_ref(), !visit.user.read_only);
    let series = Series { case: &case, series: &case.series, report, pictures, may_act, done };
    page(Some(&visit), &format!("Series {id}"), series)
}

pub async fn rerun(visit: Extension<Visit>, Path(id): Path<i64>) -> Result<Redirect> {
    visit.rerun(id).await?;
    Ok(Redirect::to(&format!("/series/{id}?done=rerun")))
}

#[derive(Deserialize)]
pub struct Resend {
    report: Uuid,
    destination: String,
}

pub async fn resend(
    visit: Extension<Visit>,
    Path(id): Path<i64>,
    form: Form<Resend>,
) -> Result<Redirect> {
    visit.resend(form.report, &form.destination).await?;
    Ok(Redirect::to(&format!("/series/{id}?report={}&done=resend", form.report)))
}
