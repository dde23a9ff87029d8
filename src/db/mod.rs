//! All SQL, and the private Postgres cluster.
//!
//! Whatever changes a study's standing locks the study's row first, and queues the next job in
//! the same transaction. So no step is lost between two others, and no two transactions deadlock.

pub mod admin;
mod analyses;
mod backfills;
mod cluster;
mod commitments;
mod deliveries;
mod events;
mod intake;
mod jobs;
mod ledger;
mod processes;
mod readers;
mod rerun;
mod retention;
mod status;
mod studies;

use std::cmp::Ordering;
use std::time::Duration;

use graphile_worker::WorkerUtils;
use sqlx::migrate::Migrator;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection, PgPool};

pub use self::analyses::{Begun, Summary, Work};
pub use self::backfills::Held;
pub use self::cluster::Cluster;
pub use self::commitments::{Awaited, Commitment};
pub use self::deliveries::{Attempt, Delivery};
pub use self::events::Event;
pub use self::intake::{Added, Arrival, Instance, LEASE, Transfer};
pub use self::jobs::{Analyse, Deliver, Job, Purge, Settle};
pub use self::ledger::{Fault, Head, Verified};
pub use self::processes::Process;
pub use self::readers::AUDITOR;
pub use self::rerun::{Rerun, Selection};
pub use self::retention::{Purging, Retention};
pub use self::status::{Backlog, Queue, Status};
pub use self::studies::{
    Candidate, Current, NewObject, SeriesState, Settling, Standing, StudyState, Verdict,
};

/// How long a connection may take, and so how long a sender waits to hear that the database is down.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
const FRESH: Duration = Duration::from_millis(50);
/// Has the audit's triggers note what a session writes.
const AS_NODE: &str = "set ctscribe.is_node = on";
/// The schema that graphile_worker keeps its queue in.
const QUEUE_SCHEMA: &str = "graphile_worker";

/// Why the database failed. Postgres puts values in an error's detail, which is never shown.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the database failed")]
    Query(#[from] sqlx::Error),
    #[error("the database did not answer in time")]
    TimedOut(#[from] tokio::time::error::Elapsed),
    #[error("cannot connect to the database")]
    Connect(#[source] sqlx::Error),
    #[error("cannot bring the database's schema up to date")]
    Migrate(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("the database is new, or of an older version; `ctscribe serve` brings it up to date")]
    Outdated,
    #[error("the database is of a newer version of ctscribe than this")]
    Newer,
    #[error("a stored value cannot be read")]
    Decode(#[from] serde_json::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// A pool of connections to a database whose schema is up to date.
#[derive(Debug, Clone)]
pub struct Db {
    pool: PgPool,
}

impl Db {
    /// Connects, and applies the migrations that are missing.
    pub async fn open(options: PgConnectOptions) -> Result<Self> {
        let mut first = first_connection(&options).await?;
        sqlx::raw_sql(AS_NODE).execute(&mut first).await?;
        migrator().run(&mut first).await.map_err(|error| Error::Migrate(error.into()))?;
        // Processes that start together take turns here too. Closing lets go of the lock.
        sqlx::raw_sql("select pg_advisory_lock(hashtext('ctscribe'))").execute(&mut first).await?;
        let db = Self::lazily(options);
        let queue = WorkerUtils::new(db.pool.clone(), QUEUE_SCHEMA);
        queue.migrate().await.map_err(|error| Error::Migrate(error.into()))?;
        first.close().await?;
        Ok(db)
    }

    /// Connects, and changes nothing: an older node may be using the database.
    pub async fn connect(options: PgConnectOptions) -> Result<Self> {
        let mut first = first_connection(&options).await?;
        let sql = "select to_regclass('ctscribe.migrations') is not null";
        let applied: Option<i64> = if sqlx::query_scalar(sql).fetch_one(&mut first).await? {
            let sql = "select max(version) from ctscribe.migrations";
            sqlx::query_scalar(sql).fetch_one(&mut first).await?
        } else {
            None
        };
        first.close().await?;
        match applied.cmp(&migrator().iter().map(|it| it.version).max()) {
            Ordering::Less => Err(Error::Outdated),
            Ordering::Equal => Ok(Self::lazily(options)),
            Ordering::Greater => Err(Error::Newer),
        }
    }

    fn lazily(options: PgConnectOptions) -> Self {
        let pool = PgPoolOptions::new()
            .max_connections(24)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            // A connection that answered a moment ago needs no ping before each instance.
            .test_before_acquire(false)
            .before_acquire(|connection, it| {
                Box::pin(async move { Ok(it.idle_for < FRESH || connection.ping().await.is_ok()) })
            })
            .after_connect(|connection, _| Box::pin(prepare(connection)))
            .connect_lazy_with(options.application_name("ctscribe"));
        Self { pool }
    }

    /// The connections, for the queue's workers.
    pub fn pool(&self) -> &PgPool {
        &self.pool
    }
}

/// A commit must be durable whatever the server's default, and no lock may be held for ever.
async fn prepare(connection: &mut PgConnection) -> sqlx::Result<()> {
    let settings = "
        select set_config('synchronous_commit', 'on', false)
        where current_setting('synchronous_commit') = 'off';
        set statement_timeout = '30s';
        set idle_in_transaction_session_timeout = '60s'";
    sqlx::raw_sql(settings).execute(&mut *connection).await?;
    sqlx::raw_sql(AS_NODE).execute(connection).await.map(drop)
}

/// A pool would keep trying, and then report a timeout in place of the cause.
async fn first_connection(options: &PgConnectOptions) -> Result<PgConnection> {
    let connecting = sqlx::ConnectOptions::connect(options);
    tokio::time::timeout(ACQUIRE_TIMEOUT, connecting).await?.map_err(Error::Connect)
}

fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!();
    // Left to the search path, the table would move once a schema has the role's name.
    migrator.create_schema("ctscribe");
    migrator.dangerous_set_table_name("ctscribe.migrations");
    migrator
}

async fn lock_study_of(connection: &mut PgConnection, series_id: i64) -> Result<i64> {
    let sql = "
        select id from ctscribe.studies
        where id = (select study_id from ctscribe.series where id = $1)
        for no key update";
    Ok(sqlx::query_scalar(sql).bind(series_id).fetch_one(connection).await?)
}

/// A name as SQL quotes it.
fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Postgres cannot hold a NUL in text.
fn text(value: &str) -> String {
    value.replace('\0', "\u{FFFD}")
}
