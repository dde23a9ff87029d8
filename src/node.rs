//! The running node: a receiver, the pipeline or both, over one database and one spool.

mod anchor;
mod database;
mod presence;

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{info, warn};

pub use self::anchor::Anchor;
pub use self::database::Database;
use self::presence::Presence;
use crate::admin::{self, Admin, Site};
use crate::analysis::Models;
use crate::config::Config;
use crate::data_dir::DataDir;
use crate::db::{Db, Event, Purge, Retention};
use crate::model;
use crate::pipeline::{Pipeline, Waits};
use crate::receive::{Intake, Port, Receiver};
use crate::spool::Spool;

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
        for (name, destination) in config.destinations.iter().filter(|_| config.role.works()) {
            let route = destination.route(&config.ae_title, seconds(config.timeout_seconds));
            route.with_context(|| format!("the destination {name:?}"))?;
        }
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

fn seconds(seconds: impl Into<u32>) -> Duration {
    Duration::from_secs(seconds.into().into())
}

/// The models that a node with these settings uses.
pub async fn load_models(config: &Config) -> anyhow::Result<Models> {
    if !config.role.works() {
        return Ok(Models::default());
    }
    let options =
        model::Options { device: config.device, precision: config.precision, ..Default::default() };
    let (bundle, impression) = (config.model.clone(), config.impression.clone());
    spawn_blocking(move || Models::load(bundle, &impression, options)).await?
}

fn pipeline(
    config: &Config,
    db: &Db,
    spool: &Spool,
    models: Models,
    stop: &CancellationToken,
    hung: &CancellationToken,
) -> Pipeline {
    if models.findings.is_none() {
        warn!("no model is set, so reports have the lung measurements alone");
    }
    if config.destinations.is_empty() {
        let folder = config.spool_folder().map(|it| it.join("reports").display().to_string());
        warn!(
            "no destination is set, so reports stay in {}",
            folder.unwrap_or("the bucket".into())
        );
    }
    Pipeline {
        db: db.clone(),
        spool: spool.clone(),
        models,
        ae_title: config.ae_title.clone(),
        destinations: config.destinations.clone(),
        waits: Waits {
            quiet: seconds(config.quiet_seconds),
            patience: seconds(config.patience_seconds),
        },
        timeout: seconds(config.timeout_seconds),
        turn: Default::default(),
        retention: Retention {
            reported_days: config.keep_reported_days,
            declined_days: config.keep_declined_days,
        },
        analysis_timeout: seconds(config.analysis_timeout_seconds),
        stop: stop.clone(),
        hung: hung.clone(),
    }
}

async fn listen(
    config: &Config,
    db: &Db,
    spool: Spool,
    tasks: &mut JoinSet<()>,
    stop: &CancellationToken,
) -> anyhow::Result<SocketAddr> {
    let mut ports = Vec::new();
    if let Some(web) = &config.dicomweb {
        let (port, scheme) =
            (Port::web(web).await?, if web.tls.is_some() { "https" } else { "http" });
        info!("STOW-RS is at {scheme}://{}/dicom-web", port.address());
        ports.push(port);
    }
    for (address, tls) in config.dicom_ports() {
        let port = Port::dicom(address, tls.as_ref()).await?;
        if tls.is_some() {
            info!("DICOM over TLS is at {}", port.address());
        }
        ports.push(port);
    }
    let address = ports[ports.len() - 1].address();
    info!("{} is listening on {address}", config.ae_title);
    let receiver = Receiver {
        ae_title: config.ae_title.clone(),
        senders: config.senders.clone(),
        archives: config.destinations.values().filter_map(|it| it.archive().cloned()).collect(),
        db: Some(db.clone()),
        max_associations: config.max_associations.get().into(),
        timeout: seconds(config.timeout_seconds),
    };
    let (db, quiet) = (db.clone(), seconds(config.quiet_seconds));
    let intake = move |peer| Intake::new(db.clone(), spool.clone(), peer, quiet);
    tasks.spawn(receiver.run(ports, intake, stop.clone()));
    Ok(address)
}

async fn serve_admin(
    config: &Config,
    data_dir: &Path,
    db: &Db,
    spool: Spool,
    tasks: &mut JoinSet<()>,
    stop: &CancellationToken,
) -> anyhow::Result<Option<String>> {
    tasks.spawn(admin::tidy(db.clone(), stop.clone()));
    if !config.admin.enabled {
        return Ok(None);
    }
    let add_user_command = match config.database_url {
        Some(_) => "ctscribe admin add NAME, with the node's --config or --database-url".into(),
        None => {
            let quoted = data_dir.display().to_string().replace('\'', r"'\''");
            format!("ctscribe admin add NAME --data-dir '{quoted}'")
        }
    };
    let site = Site { db: db.clone(), spool, settings: config.admin.clone(), add_user_command };
    let admin = Admin::open(site).await?;
    let url = admin.url().into();
    tasks.spawn(admin.serve(stop.clone()));
    Ok(Some(url))
}
