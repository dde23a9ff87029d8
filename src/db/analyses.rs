//! The analysis of one revision of a series: its start and its result.

use std::time::Duration;

use sqlx::types::Json;
use uuid::Uuid;

use super::jobs::{Settle, queue};
use super::{Db, Instance, Result, events, lock_study_of, text};
use crate::lungs::Measurements;
use crate::model::ModelId;
use crate::outcome::Declined;
use crate::report::{Finding, Origin};

/// Whether a series is to be analysed now.
#[derive(Debug)]
pub enum Begun {
    /// It is, and the start has been counted.
    Work(Work),
    /// It is still arriving, or this revision has its analysis.
    Nothing,
}

/// One revision of a series.
#[derive(Debug)]
pub struct Work {
    /// The series.
    pub series_id: i64,
    revision: i32,
    /// Analyses begun since the last one ended, with this one.
    pub starts: i32,
    /// Whether one SOP Instance UID came with two different images.
    pub conflicted: bool,
    /// Whether some of its instances were purged, and have not come again.
    pub is_purged: bool,
    /// Its files.
    pub instances: Vec<Instance>,
}

/// A draft, and what admins read of it.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Summary<'a> {
    pub draft: Vec<u8>,
    pub rank: &'a [i32],
    pub model: Option<&'a ModelId>,
    pub measurements: Measurements,
    pub findings: &'a [Finding],
    pub impression: &'a str,
    pub impression_origin: &'a Origin,
    pub narrative: String,
}

impl Db {
    /// Whether an analysis of the series was begun, and never ended.
    pub async fn is_suspect(&self, series_id: i64) -> Result<bool> {
        let sql = "select starts > 0 from ctscribe.series where id = $1";
        Ok(sqlx::query_scalar(sql).bind(series_id).fetch_one(&self.pool).await?)
    }

    /// Counts a start before any of the work is done, so that a crash is counted too.
    pub async fn begin_analysis(&self, series_id: i64) -> Result<Begun> {
        let mut transaction = self.pool.begin().await?;
        // No transfer can open while this is held, so the files below are those of the revision.
        let study_id = lock_study_of(&mut transaction, series_id).await?;
        let sql = "
            update ctscribe.series set starts = starts + 1
            where id = $1
                and not exists (select from ctscribe.transfers where series_id = $1)
                and not exists (
                    select from ctscribe.analyses
                    where series_id = $1 and analyses.revision = series.revision)
            returning revision, starts, conflicted";
        let begun = match sqlx::query_as(sql)
            .bind(series_id)
            .fetch_optional(&mut *transaction)
            .await?
        {
            Some((revision, starts, conflicted)) => {
                let sql = "select spool_key, bytes from ctscribe.instances where series_id = $1";
                let rows: Vec<(Option<String>, i64)> =
                    sqlx::query_as(sql).bind(series_id).fetch_all(&mut *transaction).await?;
                let is_purged = rows.iter().any(|(key, _)| key.is_none());
                let kept = |(key, bytes): (Option<_>, _)| Some(Instance { key: key?, bytes });
                let instances = rows.into_iter().filter_map(kept).collect();
                Begun::Work(Work { series_id, revision, starts, conflicted, is_purged, instances })
            }
            None => {
                queue(&mut transaction, Settle { study_id }, Duration::ZERO).await?;
                Begun::Nothing
            }
        };
        transaction.commit().await?;
        Ok(begun)
    }

    /// Takes back a start that failed through no fault of the series.
    pub async fn forgive_start(&self, work: &Work) -> Result<()> {
        let sql = "update ctscribe.series set starts = greatest(starts - 1, 0) where id = $1";
        sqlx::query(sql).bind(work.series_id).execute(&self.pool).await?;
        Ok(())
    }

    /// Stores a result, unless another worker was first, and has the study settled.
    pub async fn finish_analysis(
        &self,
        work: &Work,
        result: Result<Summary<'_>, &Declined>,
        seconds: &(impl serde::Serialize + Sync),
    ) -> Result<()> {
        let (summary, declined) = (result.as_ref().ok(), result.as_ref().err());
        let model = summary.and_then(|it| it.model);
        let id = Uuid::new_v4();
        let mut transaction = self.pool.begin().await?;
        let study_id = lock_study_of(&mut transaction, work.series_id).await?;
        let sql = "
            with ended as (update ctscribe.series set starts = 0 where id = $2)
            insert into ctscribe.analyses (
                id, series_id, revision, software_version, seconds, reason, detail, draft, rank,
                model_name, model_version, measurements, impression, narrative, impression_origin)
            values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
            on conflict (series_id, revision) do nothing";
        let query = sqlx::query(sql)
            .bind(id)
            .bind(work.series_id)
            .bind(work.revision)
            .bind(env!("CARGO_PKG_VERSION"))
            .bind(Json(seconds))
            .bind(declined.map(|it| it.reason.to_string()))
            .bind(declined.map(|it| text(&it.detail)))
            .bind(summary.map(|it| &it.draft))
            .bind(summary.map(|it| it.rank))
            .bind(model.map(|it| text(&it.name)))
            .bind(model.map(|it| &it.version))
            .bind(summary.map(|it| Json(it.measurements)))
            .bind(summary.map(|it| text(it.impression)))
            .bind(summary.map(|it| text(&it.narrative)))
            .bind(summary.map(|it| Json(storable(it.impression_origin))));
        if query.execute(&mut *transaction).await?.rows_affected() == 1 {
            for finding in summary.map_or(&[][..], |it| it.findings) {
                let sql = "insert into ctscribe.findings values ($1, $2, $3, $4, $5, $6)";
                let query = sqlx::query(sql)
                    .bind(id)
                    .bind(finding.label.name())
                    .bind(finding.score)
                    .bind(finding.present)
                    .bind(finding.sentence.as_deref().map(text))
                    .bind(finding.generated.as_deref().map(text));
                query.execute(&mut *transaction).await?;
            }
            let found = declined.map_or("a draft".into(), ToString::to_string);
            let detail = format!("{} instances: {found}", work.instances.len());
            events::record(&mut *transaction, "analysed", Some(work.series_id), None, &detail)
                .await?;
        }
        queue(&mut transaction, Settle { study_id }, Duration::ZERO).await?;
        Ok(transaction.commit().await?)
    }
}

fn storable(origin: &Origin) -> Origin {
    let [model, token, generated] =
        [&origin.model, &origin.token, &origin.generated].map(|it| it.as_deref().map(text));
    Origin { model, token, generated, ..*origin }
}
