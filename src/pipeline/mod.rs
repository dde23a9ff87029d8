//! The jobs that take a series from the spool to PACS: analyse, settle, deliver, and at last purge.
//!
//! Each runs at least once, so each is idempotent.

mod analyse;
mod deliver;
mod plan;
mod purge;
mod settle;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext, WorkerOptions};
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;
use tracing::warn;

pub use self::plan::Waits;
use crate::analysis::Models;
use crate::causes::Causes;
use crate::db::{Analyse, Db, Deliver, Job, Purge, Retention, Settle};
use crate::deliver::Destination;
use crate::dimse::AeTitle;
use crate::spool::Spool;

/// One series is read and resampled while the model works on another.
const ANALYSES_AT_ONCE: usize = 2;
/// How late a timed job can start. New jobs wake the workers at once.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(3);
/// How long a job that failed waits at most.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);
/// How long a job that is running may still take once the node stops.
const STOP_GRACE: Duration = Duration::from_secs(20);
/// And how long an analysis that was cut short then has to say so.
const LAST_WORD: Duration = Duration::from_secs(2);

/// What the jobs work with.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Pipeline {
    pub db: Db,
    pub spool: Spool,
    pub models: Models,
    pub ae_title: AeTitle,
    pub destinations: BTreeMap<String, Destination>,
    pub waits: Waits,
    /// How long a destination may be silent.
    pub timeout: Duration,
    /// Shared by first tries. A series that has failed before takes it for itself.
    pub turn: RwLock<()>,
    pub retention: Retention,
    /// How long an analysis may take, with its wait for the model.
    pub analysis_timeout: Duration,
    /// Ends the jobs.
    pub stop: CancellationToken,
    /// Cancelled when an analysis has hung, after which only a new process can go on.
    pub hung: CancellationToken,
}

macro_rules! handle {
    ($job:ty => $method:ident) => {
        impl TaskHandler for $job {
            const IDENTIFIER: &'static str = <Self as Job>::NAME;

            async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
                let pipeline: &Arc<Pipeline> = context.get_ext().expect("every worker has it");
                pipeline.$method(&self).await.map_err(|error| {
                    let error = Causes(error.as_ref()).to_string();
                    warn!("{self:?} failed, and will be tried again: {error}");
                    error
                })
            }
        }
    };
}

handle!(Analyse => analyse);
handle!(Settle => settle);
handle!(Deliver => deliver);
handle!(Purge => purge);

impl Pipeline {
    /// Runs jobs until `stop`. Analyses have workers of their own, so they delay no delivery.
    pub async fn run(self) {
        let pipeline = Arc::new(self);
        // One more settles, and one purges.
        let lanes = pipeline.destinations.len() + 2;
        let slow =
            |options: WorkerOptions| options.concurrency(ANALYSES_AT_ONCE).define_job::<Analyse>();
        let quick = |options: WorkerOptions| {
            let options = options.concurrency(lanes);
            options.define_job::<Settle>().define_job::<Deliver>().define_job::<Purge>()
        };
        let retries = pipeline.stop.run_until_cancelled(async {
            loop {
                tokio::time::sleep(MAX_RETRY_WAIT).await;
                // The workers say so if the database is down.
                pipeline.db.retry_failed_jobs().await.ok();
            }
        });
        tokio::join!(pipeline.work(slow), pipeline.work(quick), retries);
    }

    /// A worker ends when it loses the database, so another takes its place.
    async fn work(self: &Arc<Self>, jobs: impl Fn(WorkerOptions) -> WorkerOptions) {
        let stop = &self.stop;
        while !stop.is_cancelled() {
            let options = jobs(WorkerOptions::default())
                .pg_pool(self.db.pool().clone())
                .add_extension(self.clone())
                .poll_interval(POLL_INTERVAL)
                // These turn on the recovery of a dead worker's jobs.
                .heartbeat_interval(HEARTBEAT)
                .sweep_interval(HEARTBEAT)
                .sweep_threshold(5 * HEARTBEAT)
                .recovery_delay(Duration::ZERO)
                .listen_os_shutdown_signals(false)
                .shutdown_signal(stop.clone().cancelled_owned())
                .shutdown_grace_period(STOP_GRACE + LAST_WORD)
                .shutdown_interrupted_job_retry_delay(Duration::ZERO);
            let error = match options.init().await {
                Ok(worker) => worker.run().await.err().map(|error| Causes(&error).to_string()),
                Err(error) => Some(Causes(&error).to_string()),
            };
            if let Some(error) = error {
                warn!("a worker stopped: {error}");
            }
            stop.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
        }
    }
}
