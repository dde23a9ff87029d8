//! How a study stands, and the transaction that settles it.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use sqlx::{Postgres, Transaction};
use uuid::Uuid;

use super::jobs::{Analyse, Deliver, Settle, queue};
use super::{Db, Result, events, intake, text};
use crate::outcome::Declined;

/// All that the decisions about a study rest on.
#[derive(Debug, Clone, PartialEq)]
pub struct StudyState {
    /// By the database's clock, as every other time here is.
    pub now: DateTime<Utc>,
    /// When the first lease of its open transfers runs out.
    pub held_until: Option<DateTime<Utc>>,
    /// The last report that was made.
    pub current: Option<Current>,
    /// Its series, the first to arrive first.
    pub series: Vec<SeriesState>,
}

/// A study's last report.
#[derive(Debug, Clone, PartialEq, sqlx::FromRow)]
pub struct Current {
    /// The report.
    pub id: Uuid,
    /// The series that it is of.
    pub series_id: i64,
    /// The study that its objects lie in.
    pub study_uid: String,
    /// The hash of its draft.
    pub digest: Vec<u8>,
}

/// How one series stands.
#[derive(Debug, Clone, PartialEq)]
pub struct SeriesState {
    /// The series.
    pub id: i64,
    /// When its last instance came.
    pub last_received_at: DateTime<Utc>,
    /// The analysis of its present revision, if that is done.
    pub verdict: Option<Verdict>,
}

/// A draft, or why there is none.
pub type Verdict = Result<Candidate, Declined>;

/// A draft that could become the study's report.
#[derive(Debug, Clone, PartialEq)]
pub struct Candidate {
    /// The analysis, and the report that it would be.
    pub id: Uuid,
    /// The least is the best.
    pub rank: Vec<i32>,
    /// The hash of the draft.
    pub digest: Vec<u8>,
    /// Whether it has been a report before.
    pub was_reported: bool,
    /// Whether an admin asked for this analysis.
    pub is_rerun: bool,
}

/// One of a new report's objects, already in the spool.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct NewObject {
    pub kind: String,
    pub sop_instance_uid: String,
    pub spool_key: String,
    pub destinations: Vec<String>,
}

/// A series, as `audit.series` shows it.
#[derive(Debug, Clone, sqlx::FromRow)]
#[allow(missing_docs)]
pub struct Standing {
    pub series_uid: String,
    pub instances: i64,
    pub reason: Option<String>,
    pub detail: Option<String>,
}

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    last_received_at: DateTime<Utc>,
    analysis_id: Option<Uuid>,
    reason: Option<String>,
    detail: Option<String>,
    rank: Option<Vec<i32>>,
    digest: Option<Vec<u8>>,
    was_reported: bool,
    is_rerun: bool,
}

impl TryFrom<Row> for SeriesState {
    type Error = serde_json::Error;

    fn try_from(row: Row) -> Result<Self, Self::Error> {
        let Row { id, last_received_at, was_reported, is_rerun, .. } = row;
        let verdict = match (row.analysis_id, row.rank.zip(row.digest)) {
            (None, _) => None,
            (Some(id), Some((rank, digest))) => {
                Some(Ok(Candidate { id, rank, digest, was_reported, is_rerun }))
            }
            (Some(_), None) => {
                let reason = serde_json::from_value(row.reason.into())?;
                Some(Err(Declined { reason, detail: row.detail.unwrap_or_default() }))
            }
        };
        Ok(Self { id, last_received_at, verdict })
    }
}

/// A locked study. Nothing done through this holds until it is committed.
#[derive(Debug)]
pub struct Settling {
    transaction: Transaction<'static, Postgres>,
    study_id: i64,
}

impl Db {
    /// Locks a study.
    pub async fn settle(&self, study_id: i64) -> Result<Settling> {
        let mut transaction = self.pool.begin().await?;
        let sql = "select from ctscribe.studies where id = $1 for no key update";
        sqlx::query(sql).bind(study_id).execute(&mut *transaction).await?;
        Ok(Settling { transaction, study_id })
    }

    /// Every series, the first to arrive first.
    pub async fn standings(&self) -> Result<Vec<Standing>> {
        let sql =
            "select series_uid, instances, reason, detail from audit.series order by series_id";
        Ok(sqlx::query_as(sql).fetch_all(&self.pool).await?)
    }
}

impl Settling {
    /// Ends the transfers whose receivers have died. Returns each one's series and last key.
    pub async fn end_lapsed_transfers(&mut self) -> Result<Vec<(i64, Option<String>)>> {
        let connection = &mut *self.transaction;
        let sql = "
            delete from ctscribe.transfers using ctscribe.series
            where series.id = series_id and study_id = $1 and expires_at <= now()
            returning series_id, last_key";
        let lapsed = sqlx::query_as(sql).bind(self.study_id).fetch_all(&mut *connection).await?;
        for &(series_id, _) in &lapsed {
            let detail = "its receiver stopped, or lost the database";
            events::record(&mut *connection, "transfer-lapsed", Some(series_id), None, detail)
                .await?;
            queue(connection, Analyse { series_id }, Duration::ZERO).await?;
        }
        Ok(lapsed)
    }

    /// Removes the row of an instance whose receiver died before its file was written.
    pub async fn forget_instance(&mut self, series_id: i64, key: &str) -> Result<()> {
        intake::forget(&mut *self.transaction, series_id, key).await
    }

    /// Reads how the study stands.
    pub async fn state(&mut self) -> Result<StudyState> {
        let connection = &mut *self.transaction;
        let sql = "
            select now(), min(expires_at)
            from ctscribe.transfers join ctscribe.series on series.id = series_id
            where study_id = $1";
        let (now, held_until) =
            sqlx::query_as(sql).bind(self.study_id).fetch_one(&mut *connection).await?;
        let sql = "
            select report.id, series_id, study_uid, sha256(draft) as digest
            from ctscribe.reports as report
            join ctscribe.analyses using (id)
            join ctscribe.studies on studies.id = study_id
            where study_id = $1
                and not exists (select from ctscribe.reports where predecessor_id = report.id)";
        let current =
            sqlx::query_as(sql).bind(self.study_id).fetch_optional(&mut *connection).await?;
        let sql = "
            select
                series.id, last_received_at, analysis.id as analysis_id,
                analysis.reason, analysis.detail, rank, sha256(draft) as digest,
                exists (select from ctscribe.reports where id = analysis.id) as was_reported,
                rerun_revision is not distinct from series.revision as is_rerun
            from ctscribe.series
            left join ctscribe.analyses as analysis
                on series_id = series.id and analysis.revision = series.revision
            where study_id = $1 order by series.id";
        let rows: Vec<Row> = sqlx::query_as(sql).bind(self.study_id).fetch_all(connection).await?;
        let series = rows.into_iter().map(SeriesState::try_from).try_collect()?;
        Ok(StudyState { now, held_until, current, series })
    }

    /// The stored draft of an analysis.
    pub async fn draft(&mut self, analysis_id: Uuid) -> Result<Vec<u8>> {
        let sql = "select draft from ctscribe.analyses where id = $1";
        Ok(sqlx::query_scalar(sql).bind(analysis_id).fetch_one(&mut *self.transaction).await?)
    }

    /// Gives a series its outcome: reported, unless it is declined. Returns whether that is news.
    pub async fn decide(&mut self, series_id: i64, declined: Option<&Declined>) -> Result<bool> {
        let outcome = if declined.is_some() { "declined" } else { "reported" };
        let sql = "
            update ctscribe.series set outcome = $2, reason = $3, detail = $4, decided_at = now()
            where id = $1 and (outcome, reason) is distinct from ($2, $3)";
        let query = sqlx::query(sql)
            .bind(series_id)
            .bind(outcome)
            .bind(declined.map(|it| it.reason.to_string()))
            .bind(declined.map(|it| text(&it.detail)));
        let is_news = query.execute(&mut *self.transaction).await?.rows_affected() == 1;
        if let Some(declined) = declined.filter(|_| is_news) {
            let detail = declined.to_string();
            events::record(&mut *self.transaction, "declined", Some(series_id), None, &detail)
                .await?;
        }
        Ok(is_news)
    }

    /// Records that the last report's series has since been declined, with none to take its place.
    pub async fn note_outdated(&mut self, report_id: Uuid, detail: &str) -> Result<()> {
        events::record(&mut *self.transaction, "report-outdated", None, Some(report_id), detail)
            .await
    }

    /// Makes an analysis the study's report, and queues its deliveries.
    pub async fn issue(
        &mut self,
        report_id: Uuid,
        predecessor_id: Option<Uuid>,
        objects: &[NewObject],
    ) -> Result<()> {
        let connection = &mut *self.transaction;
        let sql = "insert into ctscribe.reports (id, study_id, predecessor_id) values ($1, $2, $3)";
        let query = sqlx::query(sql).bind(report_id).bind(self.study_id).bind(predecessor_id);
        query.execute(&mut *connection).await?;
        for NewObject { kind, sop_instance_uid, spool_key, destinations } in objects {
            let sql = "
                with object as (insert into ctscribe.objects values ($1, $2, $3, $4))
                insert into ctscribe.deliveries (report_id, kind, destination)
                select $1, $2, unnest($5)";
            let query = sqlx::query(sql).bind(report_id).bind(kind).bind(sop_instance_uid);
            query.bind(spool_key).bind(destinations).execute(&mut *connection).await?;
        }
        let destinations: BTreeSet<_> =
            objects.iter().flat_map(|it| it.destinations.clone()).collect();
        for destination in destinations {
            queue(connection, Deliver { report_id, destination }, Duration::ZERO).await?;
        }
        let detail = predecessor_id
            .map_or("the study's first report".into(), |id| format!("supersedes {id}"));
        events::record(connection, "reported", None, Some(report_id), &detail).await
    }

    /// Has a series analysed again, as a new revision.
    pub async fn reanalyse(&mut self, series_id: i64) -> Result<()> {
        let sql = "update ctscribe.series set revision = revision + 1 where id = $1";
        sqlx::query(sql).bind(series_id).execute(&mut *self.transaction).await?;
        queue(&mut self.transaction, Analyse { series_id }, Duration::ZERO).await
    }

    /// Commits, with the study's next turn if it needs one.
    pub async fn commit(mut self, again_after: Option<Duration>) -> Result<()> {
        if let Some(after) = again_after {
            queue(&mut self.transaction, Settle { study_id: self.study_id }, after).await?;
        }
        Ok(self.transaction.commit().await?)
    }
}
