//! The way to the node's database: a site's Postgres, or the private cluster.

use anyhow::ensure;
use sqlx::postgres::PgConnectOptions;

use crate::config::Config;
use crate::data_dir::DataDir;
use crate::db::{Cluster, Db};

/// A database, with whatever this process must hold on to while it uses it.
#[derive(Debug)]
pub struct Database {
    /// The connections.
    pub db: Db,
    /// Dropped in this order: the cluster stops, and then the folder is free.
    _held: (Option<Cluster>, Option<DataDir>),
}

impl Database {
    /// For the owner of a data folder: starts the private cluster if need be, and migrates.
    pub(super) async fn open(config: &Config, data_dir: DataDir) -> anyhow::Result<Self> {
        if let Some(options) = config.database()? {
            let db = Db::open(options).await?;
            return Ok(Self { db, _held: (None, Some(data_dir)) });
        }
        let cluster = Cluster::start(&config.postgres_folder()).await?;
        let db = Db::open(cluster.url().parse()?).await?;
        db.add_auditor().await?;
        data_dir.publish_url(cluster.url())?;
        Ok(Self { db, _held: (Some(cluster), Some(data_dir)) })
    }

    /// For a command: a site's Postgres, or a running node's. It starts and migrates nothing.
    pub async fn running(config: &Config) -> anyhow::Result<Self> {
        let options: PgConnectOptions = match config.database()? {
            Some(options) => options,
            None => DataDir::published_url(&config.data_dir)?.parse()?,
        };
        Ok(Self { db: Db::connect(options).await?, _held: (None, None) })
    }

    /// As [`Self::running`], but a stopped node's private cluster runs for as long as this lives.
    pub async fn reach(config: &Config) -> anyhow::Result<Self> {
        if config.database_url.is_some() || DataDir::published_url(&config.data_dir).is_ok() {
            return Self::running(config).await;
        }
        ensure!(
            Cluster::exists(&config.postgres_folder())?,
            "no node has run in {}; name its folder with --config or --data-dir",
            config.data_dir.display()
        );
        Self::open(config, DataDir::claim(&config.data_dir)?).await
    }
}
