//! The running node: a receiver and the pipeline, over one database and one spool.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{info, warn};

use crate::analysis;
use crate::config::Config;
use crate::data_dir::DataDir;
use crate::db::{Cluster, Db};
use crate::model;
use crate::pipeline::{Pipeline, Waits};
use crate::receive::{Intake, Receiver};
use crate::spool::Spool;

/// A node that accepts associations. Dropping it is as good as a crash; [`Self::stop`] is orderly.
#[derive(Debug)]
pub struct Node {
    address: SocketAddr,
    db: Db,
    stop: DropGuard,
    tasks: [JoinHandle<()>; 2],
    cluster: Option<Cluster>,
    data_dir: DataDir,
}

impl Node {
    /// Starts the database and the model, resumes unfinished work, and listens.
    pub async fn start(config: Config) -> anyhow::Result<Self> {
        config.check()?;
        let data_dir = DataDir::claim(&config.data_dir)?;
        let spool = Spool::in_folder(&data_dir.spool())?;
        let options = model::Options {
            device: config.device,
            precision: config.precision,
            ..Default::default()
        };
        let bundle = config.model.clone();
        let model = spawn_blocking(move || analysis::load_model(bundle.as_deref(), options));
        let (model, (cluster, db)) = tokio::try_join!(
            async { anyhow::Ok(model.await??) },
            open_database(&config, &data_dir)
        )?;

        let Config { ae_title, senders, destinations, .. } = config;
        let model_name = model.as_ref().map_or("no model".into(), |model| {
            format!("the model {} {}", model.id().name, model.id().version)
        });
        db.note_start(&format!("ctscribe {} with {model_name}", env!("CARGO_PKG_VERSION"))).await?;
        db.resume().await?;
        if model.is_none() {
            warn!("no model is set, so reports have the lung measurements alone");
        }
        if destinations.is_empty() {
            warn!(
                "no destination is set, so reports stay in {}",
                data_dir.spool().join("reports").display()
            );
        }
        if let Some(cluster) = &cluster {
            data_dir.publish_url(cluster.url())?;
        }
        // Last, so that an open port means that the node is ready.
        let listener = TcpListener::bind(config.listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {}", config.listen))?;
        let address = listener.local_addr()?;
        info!("{ae_title} is listening on {address}");

        let seconds = |seconds: u32| Duration::from_secs(seconds.into());
        let waits = Waits {
            quiet: seconds(config.quiet_seconds),
            patience: seconds(config.patience_seconds),
        };
        let timeout = seconds(config.timeout_seconds.get());
        let max_associations = config.max_associations.get().into();
        let receiver = Receiver { ae_title: ae_title.clone(), senders, max_associations, timeout };
        let intake = {
            let (db, spool) = (db.clone(), spool.clone());
            move |peer| Intake::new(db.clone(), spool.clone(), peer, waits.quiet)
        };
        let turn = Default::default();
        let pipeline =
            Pipeline { db: db.clone(), spool, model, ae_title, destinations, waits, timeout, turn };
        let stop = CancellationToken::new();
        let tasks = [
            tokio::spawn(receiver.run(listener, intake, stop.clone())),
            tokio::spawn(pipeline.run(stop.clone())),
        ];
        Ok(Self { address, db, stop: stop.drop_guard(), tasks, cluster, data_dir })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its database.
    pub fn db(&self) -> &Db {
        &self.db
    }

    /// Lets instances and jobs that are under way finish, then stops the private database.
    pub async fn stop(self) -> anyhow::Result<()> {
        let Self { db, stop, tasks, cluster, data_dir, .. } = self;
        drop(stop);
        futures::future::try_join_all(tasks).await?;
        tokio::time::timeout(Duration::from_secs(2), db.pool().close()).await.ok();
        Ok(spawn_blocking(move || drop((cluster, data_dir))).await?)
    }
}

async fn open_database(
    config: &Config,
    data_dir: &DataDir,
) -> anyhow::Result<(Option<Cluster>, Db)> {
    if let Some(url) = &config.database_url {
        return Ok((None, Db::open(&url.0).await?));
    }
    let cluster = Cluster::start(&data_dir.postgres()).await?;
    let db = Db::open(cluster.url()).await?;
    Ok((Some(cluster), db))
}
