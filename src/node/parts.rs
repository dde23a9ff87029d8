//! The models, the pipeline, the receiver and the admin page, each made from the settings.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::admin::{self, Admin, Site};
use crate::analysis::Models;
use crate::config::Config;
use crate::db::{Db, Retention};
use crate::model;
use crate::pipeline::{Pipeline, Waits};
use crate::receive::{Intake, Port, Receiver};
use crate::spool::Spool;

fn seconds(seconds: impl Into<u32>) -> Duration {
    Duration::from_secs(seconds.into().into())
}

/// Fails on a destination whose certificates or secrets cannot be read.
pub(super) fn check_routes(config: &Config) -> anyhow::Result<()> {
    for (name, destination) in config.destinations.iter().filter(|_| config.role.works()) {
        let route = destination.route(&config.ae_title, seconds(config.timeout_seconds));
        route.with_context(|| format!("the destination {name:?}"))?;
    }
    Ok(())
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

pub(super) fn pipeline(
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

pub(super) async fn listen(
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

pub(super) async fn serve_admin(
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
