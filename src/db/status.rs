//! How the whole installation stands. Each figure comes from an index of what is unfinished, so
//! this stays quick however long the audit grows. Nothing here is patient data.

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use super::{Db, Process, Result};

/// A delivery that fails for less than this is weather, and no problem yet.
const PATIENCE: TimeDelta = TimeDelta::minutes(1);

/// The queue, the processes and the destinations.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct Status {
    pub now: DateTime<Utc>,
    pub queue: Queue,
    pub processes: Vec<Process>,
    pub destinations: Vec<Backlog>,
}

/// The series that have no outcome yet, by their state in `audit.series`, and the stuck work.
#[derive(Debug, Clone, PartialEq, Serialize, sqlx::FromRow)]
pub struct Queue {
    /// A transfer is open.
    pub receiving: i64,
    /// The analysis is queued or running.
    pub analysing: i64,
    /// The study is not yet quiet, or images are missing.
    pub waiting: i64,
    /// When the last image came of the series that has waited longest.
    pub oldest_open_at: Option<DateTime<Utc>>,
    /// Series that were declined as `analysis-failed`.
    pub set_aside: i64,
    /// Jobs whose last try ended in an error.
    pub failing_jobs: i64,
    /// The latest of those errors.
    pub last_job_error: Option<String>,
}

/// The objects that one destination lacks.
#[derive(Debug, Clone, PartialEq, Serialize, sqlx::FromRow)]
pub struct Backlog {
    /// The destination.
    pub name: String,
    /// Those that will be tried again.
    pub pending: i64,
    /// Those of current reports that were given up.
    pub failed: i64,
    /// When the report of the oldest pending one was made.
    pub oldest_pending_at: Option<DateTime<Utc>>,
    /// Why the last of them was not delivered.
    pub last_error: Option<String>,
    /// Those that it has taken, and has yet to commit to.
    pub uncommitted: i64,
    /// Why it has not, if a request failed or went unanswered.
    pub commitment_error: Option<String>,
    /// When it last took an object.
    pub last_delivered_at: Option<DateTime<Utc>>,
}

impl Db {
    /// How things stand now.
    pub async fn status(&self) -> Result<Status> {
        let now = sqlx::query_scalar("select now()").fetch_one(&self.pool).await?;
        let sql = "
            select * from (
                select
                    count(*) filter (where state = 'receiving') as receiving,
                    count(*) filter (where state = 'analysing') as analysing,
                    count(*) filter (where state = 'waiting') as waiting,
                    min(last_received_at) as oldest_open_at
                from audit.series where outcome is null
            ) as series, (
                select count(*) as set_aside from ctscribe.series where reason = 'analysis-failed'
            ) as failures, (
                select
                    count(*) as failing_jobs,
                    (array_agg(last_error order by updated_at desc))[1] as last_job_error
                from graphile_worker.jobs where last_error is not null and key is not null
            ) as jobs";
        let queue = sqlx::query_as(sql).fetch_one(&self.pool).await?;
        let sql = "
            with lacking as (
                select
                    destination as name,
                    count(*) filter (where state = 'pending') as pending,
                    count(*) filter (where commitment = 'awaited') as uncommitted,
                    count(*) filter (where state = 'failed') as failed,
                    min((select created_at from ctscribe.reports where id = report_id))
                        filter (where state = 'pending') as oldest_pending_at,
                    (array_agg(last_error order by last_attempt_at desc)
                        filter (where last_error is not null))[1] as last_error,
                    max(last_error) filter (where commitment = 'awaited') as commitment_error
                from ctscribe.deliveries
                where state = 'pending' or commitment = 'awaited' or state = 'failed' and (
                    select count(*) = 0 from ctscribe.reports where predecessor_id = report_id)
                group by 1
            ),
            named as (select distinct unnest(destinations) as name from ctscribe.processes)
            select
                name, coalesce(pending, 0) as pending, coalesce(failed, 0) as failed,
                coalesce(uncommitted, 0) as uncommitted,
                oldest_pending_at, last_error, commitment_error,
                (select max(last_attempt_at) from ctscribe.deliveries
                    where destination = name and state = 'delivered') as last_delivered_at
            from named full join lacking using (name) order by name";
        let destinations = sqlx::query_as(sql).fetch_all(&self.pool).await?;
        Ok(Status { now, queue, processes: self.processes().await?, destinations })
    }

    /// Whether the database answers.
    pub async fn ping(&self) -> Result<()> {
        sqlx::raw_sql("select").execute(&self.pool).await?;
        Ok(())
    }
}

impl Status {
    /// What needs an admin, each with its remedy.
    pub fn problems(&self) -> Vec<String> {
        let Queue { set_aside, failing_jobs, last_job_error, .. } = &self.queue;
        let mut problems = Vec::new();
        let runs = |role: &str| {
            self.processes.iter().any(|it| it.is_alive && (it.role == role || it.role == "all"))
        };
        for role in ["receiver", "worker"].into_iter().filter(|role| !runs(role)) {
            problems.push(format!("no {role} is running"));
        }
        for Process { name, is_alive, is_disk_low, .. } in &self.processes {
            if !is_alive {
                problems.push(format!("{name} has died, or has lost the database"));
            } else if *is_disk_low {
                problems.push(format!("the disk of {name} is nearly full; free some of it"));
            }
        }
        if *set_aside > 0 {
            problems.push(format!(
                "{set_aside} series crashed or hung the analysis; once the cause is mended, run \
                 `ctscribe rerun --reason analysis-failed`"
            ));
        }
        if let Some(error) = last_job_error {
            problems.push(format!("{failing_jobs} jobs fail, and are tried again: {error}"));
        }
        for backlog in &self.destinations {
            let Backlog { name, pending, failed, oldest_pending_at, last_error, .. } = backlog;
            // Only a running worker says which destinations there are.
            if runs("worker") && !self.processes.iter().any(|it| it.destinations.contains(name)) {
                problems.push(format!(
                    "no destination is named {name} any more, and {} objects are not confirmed by \
                     it; bring the name back, or give them up with `ctscribe abandon {name}`",
                    pending + failed + backlog.uncommitted
                ));
                continue;
            }
            if let Backlog { uncommitted, commitment_error: Some(why), .. } = backlog {
                problems.push(format!("{name} has not committed to {uncommitted} objects: {why}"));
            }
            let why = last_error.as_deref().unwrap_or("it has not answered");
            if oldest_pending_at.is_some_and(|at| self.now - at > PATIENCE) {
                problems.push(format!("{pending} objects wait for {name}: {why}"));
            }
            if *failed > 0 {
                problems.push(format!("{failed} objects for {name} were given up; resend them"));
            }
        }
        problems
    }
}
