//! All that is known of one series, and of one report.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use super::search::LISTED;
use super::{EventFilter, Listed, Logged, Page};
use crate::db::{Db, Result};
use crate::report::Views;

const MAX_EVENTS: u16 = 100;
const MAX_SIBLINGS: i32 = 100;

/// A series, and what surrounds it.
#[derive(Debug, Serialize)]
pub struct Case {
    /// How it stands.
    #[serde(flatten)]
    pub series: Listed,
    /// Its study's reports, whichever series they are of, the newest first.
    pub study_reports: Vec<Issued>,
    /// Its study's other series, the first to arrive first.
    pub other_series: Vec<Listed>,
    /// Its last events, but for who looked at it.
    pub events: Page<Logged>,
}

/// A report's place in its study.
#[derive(Debug, Serialize, sqlx::FromRow)]
#[allow(missing_docs)]
pub struct Issued {
    pub report_id: Uuid,
    pub series_id: i64,
    pub created_at: DateTime<Utc>,
    pub is_current: bool,
}

/// A report as `audit.reports` has it, with its findings and deliveries.
#[derive(Debug, Serialize, sqlx::FromRow)]
#[allow(missing_docs)]
pub struct ShownReport {
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub issued: Issued,
    pub predecessor_id: Option<Uuid>,
    pub software_version: String,
    pub model_name: Option<String>,
    pub model_version: Option<String>,
    pub measurements: serde_json::Value,
    pub impression: String,
    pub impression_origin: Option<serde_json::Value>,
    pub narrative: String,
    pub seconds: serde_json::Value,
    #[sqlx(skip)]
    pub findings: Vec<Scored>,
    #[sqlx(skip)]
    pub deliveries: Vec<Delivered>,
}

/// A row of `audit.findings`. What the decoder generated may be anything, so it is left out.
#[derive(Debug, Serialize, sqlx::FromRow)]
#[allow(missing_docs)]
pub struct Scored {
    pub label: String,
    pub score: f32,
    pub present: bool,
    pub sentence: Option<String>,
}

/// A row of `audit.deliveries`.
#[derive(Debug, Serialize, sqlx::FromRow)]
#[allow(missing_docs)]
pub struct Delivered {
    pub destination: String,
    pub kind: String,
    pub sop_instance_uid: String,
    pub address: Option<String>,
    pub state: String,
    pub attempts: i32,
    pub last_error: Option<String>,
    pub last_attempt_at: Option<DateTime<Utc>>,
    pub commitment: Option<String>,
    pub committed_at: Option<DateTime<Utc>>,
}

/// The columns of [`Issued`].
const ISSUED: &str = "
    report.id as report_id, series_id, created_at,
    not exists (select from ctscribe.reports where predecessor_id = report.id) as is_current";
const REPORTS: &str = "ctscribe.reports as report join ctscribe.analyses using (id)";
const STUDY: &str = "(select study_id from ctscribe.series where id = $1)";

impl Db {
    /// One series, if there is such a one.
    pub async fn case(&self, series_id: i64) -> Result<Option<Case>> {
        let sql = format!(
            "select {LISTED} from (
                select id from ctscribe.series where study_id = {STUDY}
                order by id <> $1, id limit $2 + 1
            ) as wanted
            join audit.series as shown on series_id = wanted.id
            order by wanted.id <> $1, wanted.id"
        );
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(series_id).bind(MAX_SIBLINGS);
        let mut all = query.fetch_all(&self.pool).await?.into_iter();
        let Some(series) = all.next() else { return Ok(None) };
        let sql = format!(
            "select {ISSUED} from {REPORTS} where study_id = {STUDY}
            order by is_current desc, created_at desc"
        );
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(series_id);
        let study_reports = query.fetch_all(&self.pool).await?;
        let filter =
            EventFilter { series_id: Some(series_id), without_views: true, ..Default::default() };
        let events = self.events(&filter, MAX_EVENTS).await?;
        Ok(Some(Case { series, study_reports, other_series: all.collect(), events }))
    }

    /// One report, if there is such a one.
    pub async fn report(&self, report_id: Uuid) -> Result<Option<ShownReport>> {
        let sql = format!(
            "select
                {ISSUED}, predecessor_id, software_version, model_name, model_version, measurements,
                impression, impression_origin, narrative, seconds
            from {REPORTS} where id = $1"
        );
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(report_id);
        let Some(report) = query.fetch_optional(&self.pool).await? else { return Ok(None) };
        let sql = "
            select label, score, present, sentence from ctscribe.findings where analysis_id = $1
            order by present desc, score desc";
        let findings = sqlx::query_as(sql).bind(report_id).fetch_all(&self.pool).await?;
        let sql = "
            select
                destination, kind, sop_instance_uid, address, state, attempts, last_error,
                last_attempt_at, commitment, committed_at
            from ctscribe.deliveries join ctscribe.objects using (report_id, kind)
            where report_id = $1 order by destination, id";
        let deliveries = sqlx::query_as(sql).bind(report_id).fetch_all(&self.pool).await?;
        Ok(Some(ShownReport { findings, deliveries, ..report }))
    }

    /// The views in a report's picture, if there is such a report.
    pub async fn views(&self, report_id: Uuid) -> Result<Option<Views>> {
        #[derive(Deserialize)]
        struct Draft {
            views: Views,
        }
        let query =
            sqlx::query_scalar(AssertSqlSafe(format!("select draft from {REPORTS} where id = $1")));
        let draft: Option<Vec<u8>> = query.bind(report_id).fetch_optional(&self.pool).await?;
        Ok(draft.map(|it| serde_json::from_slice(&it)).transpose()?.map(|Draft { views }| views))
    }
}
