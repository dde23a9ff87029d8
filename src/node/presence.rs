//! A process among others: it checks that they share a spool, and gives signs of life.

use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use bytes::Bytes;
use chrono::Utc;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use uuid::Uuid;

use crate::config::Config;
use crate::db::{Db, Event, Process};
use crate::spool::{self, Spool};

const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Presence {
    db: Db,
    spool: Spool,
    process: Process,
}

impl Presence {
    /// With a spool of its own, a worker would decline every series that another process received.
    /// So each leaves a mark in the spool, and must find those of the others.
    pub async fn join(
        config: &Config,
        data_dir: &Path,
        model: Option<String>,
        db: Db,
        spool: Spool,
    ) -> anyhow::Result<Self> {
        let machine = nix::sys::utsname::uname()?;
        let name = format!("{}:{}", machine.nodename().display(), data_dir.display());
        let id = Uuid::new_v5(&Uuid::NAMESPACE_URL, name.as_bytes());
        let mark = |id| format!("processes/{id}");
        let others = db.processes().await?.into_iter().filter(|it| it.id != id);
        for other in others {
            // No other process can reach a private cluster: that was this one, in another place.
            if config.database_url.is_none() {
                db.sign_off(other.id).await?;
                continue;
            }
            ensure!(
                !other.is_alive || spool.has(&mark(other.id)).await?,
                "{} uses this database with another spool. Give both one spool_dir, or one bucket",
                other.name
            );
        }
        // A worker must be able to start on a full disk, to purge it.
        match spool.get(&mark(id)).await {
            Err(spool::Error::Missing) => spool.put(&mark(id), Bytes::from(name.clone())).await?,
            found => drop(found?),
        }

        let destinations = config.destinations.keys().filter(|_| config.role.works());
        let process = Process {
            id,
            name,
            role: config.role.to_string(),
            version: env!("CARGO_PKG_VERSION").into(),
            model,
            destinations: destinations.cloned().collect(),
            started_at: Utc::now(),
            seen_at: Utc::now(),
            is_alive: true,
            free_bytes: None,
            is_disk_low: false,
        };
        let Process { name, role, version, model, .. } = &process;
        let model = model.as_ref().map_or("no model".into(), |it| format!("the model {it}"));
        let detail = format!("ctscribe {version} with {model}, in the role {role} at {name}");
        db.note(Event::new("node-started", detail)).await?;
        let mut presence = Self { db, spool, process };
        presence.show_up().await?;
        Ok(presence)
    }

    pub fn name(&self) -> String {
        self.process.name.clone()
    }

    pub async fn run(mut self, stop: CancellationToken) {
        while stop.run_until_cancelled(tokio::time::sleep(INTERVAL)).await.is_some() {
            // The others see the silence.
            self.show_up().await.ok();
        }
        self.db.sign_off(self.process.id).await.ok();
    }

    async fn show_up(&mut self) -> anyhow::Result<()> {
        let room = self.spool.check_room();
        self.process.free_bytes = self.spool.free_bytes().and_then(|it| it.try_into().ok());
        if room.is_err() != self.process.is_disk_low {
            self.process.is_disk_low = room.is_err();
            let name = &self.process.name;
            let event = if let Err(error) = room {
                warn!("{error}, so images are refused until there is room");
                Event::new("disk-low", format!("{name}: {error}"))
            } else {
                info!("the disk has room again");
                Event::new("disk-recovered", name)
            };
            self.db.note(event).await?;
        }
        Ok(self.db.show_up(&self.process).await?)
    }
}
