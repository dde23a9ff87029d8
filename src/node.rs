//! The running node: a receiver, the pipeline or both, over one database and one spool.

mod anchor;
mod database;
mod parts;
mod presence;

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::anyhow;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::info;

pub use self::anchor::Anchor;
pub use self::database::Database;
pub use self::parts::load_models;
use self::parts::{check_routes, listen, pipeline, serve_admin};
use self::presence::Presence;
use crate::config::Config;
use crate::data_dir::DataDir;
use crate::db::{Db, Event, Purge};

/// How long each of the last words to a database that may be down can take.
const FAREWELL: Duration = Duration::from_secs(2);

/// A running node. Dropping it is as good as a crash; [`Self::stop`] is orderly.
#[derive(Debug)]
pub struct Node {
    address: Option<SocketAddr>,
    admin_url: Option<String>,
    stop: DropGuard,
    hung: CancellationToken,
    tasks: JoinSet<()>,
    /// These keep the record of the tasks, and so stop after them.
    recorders: (DropGuard, JoinSet<()>),
    name: String,
    database: Database,
}

impl Node {
    /// Starts the database and the model, resumes unfinished work, and listens.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        config.check()?;
        check_routes(&config)?;
        let data_dir = DataDir::claim(&config.data_dir)?;
        let (folder, spool) = (data_dir.path().to_owned(), config.open_spool()?);
        let (models, database) =
            tokio::try_join!(load_models(&config), Database::open(&config, data_dir))?;
        let db = &database.db;
        let anchor = Anchor::new(db.clone(), &folder)?;
        let model_name =
            models.findings.as_ref().map(|it| format!("{} {}", it.id().name, it.id().version));
        let presence =
            Presence::join(&config, &folder, model_name, db.clone(), spool.clone()).await?;

        let (stop, hung) = (CancellationToken::new(), CancellationToken::new());
        let mut tasks = JoinSet::new();
        if config.role.works() {
            let pipeline = pipeline(&config, db, &spool, models, &stop, &hung);
            db.resume().await?;
            if pipeline.retention.is_set() {
                db.queue(Purge {}, Duration::ZERO).await?;
            }
            tasks.spawn(pipeline.run());
        }
        // Last, so that an open port means that the node is ready.
        let mut address = None;
        if config.role.receives() {
            address = Some(listen(&config, db, spool.clone(), &mut tasks, &stop).await?);
        } else {
            info!("the worker is ready");
        }
        // After the ports that were asked for, since this one can move.
        let admin_url = serve_admin(&config, &folder, db, spool, &mut tasks, &stop).await?;

        let (name, last, mut recorders) =
            (presence.name(), CancellationToken::new(), JoinSet::new());
        recorders.spawn(anchor.run(last.clone()));
        recorders.spawn(presence.run(last.clone()));
        let recorders = (last.drop_guard(), recorders);
        Ok(Self {
            address,
            admin_url,
            stop: stop.drop_guard(),
            hung,
            tasks,
            recorders,
            name,
            database,
        })
    }

    /// Where it listens, unless it is a worker.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    /// Where its admin page is, unless that is turned off.
    pub fn admin_url(&self) -> Option<&str> {
        self.admin_url.as_deref()
    }

    /// Its database.
    pub fn db(&self) -> &Db {
        &self.database.db
    }

    /// Ends when the node cannot go on, so that it is stopped and a new process takes over.
    pub async fn failure(&mut self) -> anyhow::Error {
        let hung = "an analysis hung, which only a new process can mend. Start the node again";
        tokio::select! {
            () = self.hung.cancelled() => anyhow!(hung),
            Some(_) = self.tasks.join_next() => anyhow!("a part of the node ended"),
            Some(_) = self.recorders.1.join_next() => anyhow!("a part of the node ended"),
        }
    }

    /// Lets instances and jobs that are under way finish, then stops the private database.
    pub async fn stop(self) -> anyhow::Result<()> {
        let Self { stop, mut tasks, recorders: (last, recorders), name, database, .. } = self;
        drop(stop);
        while tasks.join_next().await.transpose()?.is_some() {}
        timeout(FAREWELL, database.db.note(Event::new("node-stopped", name))).await.ok();
        drop(last);
        timeout(FAREWELL, recorders.join_all()).await.ok();
        timeout(FAREWELL, database.db.pool().close()).await.ok();
        Ok(spawn_blocking(move || drop(database)).await?)
    }
}
