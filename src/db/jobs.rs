//! The jobs in graphile_worker's queue. Each names its subject and no more, so a job that runs
//! twice, or late, acts on how things stand then.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::{Db, Result};

/// A kind of job.
pub trait Job: Serialize + Sync {
    /// Its task identifier.
    const NAME: &'static str;

    /// Jobs of one lane run one at a time.
    fn lane(&self) -> Option<&str> {
        None
    }

    /// The series whose turn it has: if a backfill fetched that, the job gives way to others.
    fn series_id(&self) -> Option<i64> {
        None
    }
}

/// Analyses a series as it stands.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Analyse {
    pub series_id: i64,
}

/// Decides what can be decided of a study.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Settle {
    pub study_id: i64,
}

/// Sends what one destination still lacks of a report.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Deliver {
    pub report_id: Uuid,
    pub destination: String,
}

/// Deletes the images whose time is up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Purge {}

impl Job for Purge {
    const NAME: &'static str = "purge";
}

impl Job for Analyse {
    const NAME: &'static str = "analyse";

    fn series_id(&self) -> Option<i64> {
        Some(self.series_id)
    }
}

impl Job for Settle {
    const NAME: &'static str = "settle";
}

impl Job for Deliver {
    const NAME: &'static str = "deliver";

    /// A destination that hangs then takes up one worker, and not all of them.
    fn lane(&self) -> Option<&str> {
        Some(&self.destination)
    }
}

/// Queues a job. If the same job is waiting, that one is moved to the new time.
pub(super) async fn queue(
    connection: &mut PgConnection,
    job: impl Job,
    after: Duration,
) -> Result<()> {
    add(connection, job, after, false).await
}

/// The same, for a job that gives way to all others that are due.
pub(super) async fn queue_last(
    connection: &mut PgConnection,
    job: impl Job,
    after: Duration,
) -> Result<()> {
    add(connection, job, after, true).await
}

async fn add<J: Job>(
    connection: &mut PgConnection,
    job: J,
    after: Duration,
    is_last: bool,
) -> Result<()> {
    let sql = "
        select from graphile_worker.add_job(
            $1, $2::json, queue_name => $3, job_key => $1 || $2::text,
            run_at => now() + $4 * interval '1 second',
            priority => ($5 or exists (
                select from ctscribe.backfills join ctscribe.series using (series_uid)
                where series.id = $6 and requested_at > now() - interval '1 day'))::integer)";
    let query = sqlx::query(sql).bind(J::NAME).bind(Json(&job)).bind(job.lane());
    query.bind(after.as_secs_f64()).bind(is_last).bind(job.series_id()).execute(connection).await?;
    Ok(())
}

impl Db {
    /// Queues a job by itself.
    pub async fn queue(&self, job: impl Job, after: Duration) -> Result<()> {
        queue(&mut *self.pool.acquire().await?, job, after).await
    }

    /// Queues all unfinished work for now. A restart is often the cure for what held it up.
    pub async fn resume(&self) -> Result<()> {
        let connection = &mut *self.pool.acquire().await?;
        // A series that may have killed the last process goes last.
        let sql =
            "select id, study_id from ctscribe.series where outcome is null order by starts, id";
        for (series_id, study_id) in sqlx::query_as(sql).fetch_all(&mut *connection).await? {
            queue(connection, Analyse { series_id }, Duration::ZERO).await?;
            queue(connection, Settle { study_id }, Duration::ZERO).await?;
        }
        let sql = "
            select report_id, destination from ctscribe.deliveries where state = 'pending'
            group by 1, 2 order by min(id)";
        for (report_id, destination) in sqlx::query_as(sql).fetch_all(&mut *connection).await? {
            queue(connection, Deliver { report_id, destination }, Duration::ZERO).await?;
        }
        let sql = "
            select report_id, destination from ctscribe.deliveries where commitment = 'awaited'
            except select report_id, destination from ctscribe.deliveries where state = 'pending'";
        for (report_id, destination) in sqlx::query_as(sql).fetch_all(&mut *connection).await? {
            queue_last(connection, Deliver { report_id, destination }, Duration::ZERO).await?;
        }
        Ok(())
    }

    /// Runs the jobs that failed again now, since the queue's own backoff grows to hours. Also removes
    /// those that were replaced while they ran and then failed, which the queue would keep for ever.
    pub async fn retry_failed_jobs(&self) -> Result<()> {
        let sql = "
            select from graphile_worker.reschedule_jobs(
                array(select id from graphile_worker.jobs
                      where attempts > 0 and locked_at is null and key is not null),
                run_at => now(), attempts => 0);
            select from graphile_worker.complete_jobs(
                array(select id from graphile_worker.jobs where locked_at is null and key is null))";
        sqlx::raw_sql(sql).execute(&self.pool).await?;
        Ok(())
    }

    /// Whether every series has its outcome, and no delivery is pending.
    pub async fn is_idle(&self) -> Result<bool> {
        let sql = "
            select not exists (select from ctscribe.series where outcome is null)
                and not exists (select from ctscribe.deliveries where state = 'pending')";
        Ok(sqlx::query_scalar(sql).fetch_one(&self.pool).await?)
    }
}
