//! `ctscribe serve`.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use nix::sys::stat::{Mode, umask};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

use super::settings::Location;
use crate::admin;
use crate::config::{Config, Role};
use crate::deliver::Address;
use crate::dimse::AeTitle;
use crate::impression;
use crate::model::{Device, Precision};
use crate::node::Node;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    location: Location,
    /// What this process does; a receiver or a worker needs a database URL [default: all]
    #[arg(long, env = "CTSCRIBE_ROLE", ignore_case = true)]
    role: Option<Role>,
    /// Where to listen; beyond loopback, the file must name senders [default: 127.0.0.1:11112]
    #[arg(long, value_name = "ADDR:PORT", env = "CTSCRIBE_LISTEN", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Where the admin page is; beyond loopback, the file must set up TLS [default: 127.0.0.1:11180]
    #[arg(long, value_name = "ADDR:PORT", env = "CTSCRIBE_ADMIN", value_parser = address)]
    admin: Option<SocketAddr>,
    /// The title that senders call [default: CTSCRIBE]
    #[arg(long, value_name = "TITLE", env = "CTSCRIBE_AE_TITLE")]
    ae_title: Option<AeTitle>,
    /// Where reports go, in place of the file's destinations; can be repeated
    #[arg(long, value_name = "AE@HOST:PORT|URL", env = "CTSCRIBE_PACS", value_delimiter = ',')]
    pacs: Vec<Address>,
    /// The model's bundle; without one, the pulled model, or else the lung measurements alone
    #[arg(long, value_name = "BUNDLE", env = "CTSCRIBE_MODEL")]
    model: Option<PathBuf>,
    #[command(flatten)]
    impression: impression::Flags,
    /// Where the model runs [default: auto]
    #[arg(long, env = "CTSCRIBE_DEVICE", ignore_case = true)]
    device: Option<Device>,
    /// The precision of the model's products [default: auto]
    #[arg(long, env = "CTSCRIBE_PRECISION", ignore_case = true)]
    precision: Option<Precision>,
    /// How long a study must be quiet before it is reported [default: 10]
    #[arg(long, value_name = "N", env = "CTSCRIBE_QUIET_SECONDS")]
    quiet_seconds: Option<u32>,
    /// How long to wait for the rest of an incomplete series [default: 600]
    #[arg(long, value_name = "N", env = "CTSCRIBE_PATIENCE_SECONDS")]
    patience_seconds: Option<u32>,
    /// How long a sender or a destination may be silent [default: 60]
    #[arg(long, value_name = "N", env = "CTSCRIBE_TIMEOUT_SECONDS")]
    timeout_seconds: Option<NonZeroU32>,
    /// How long an analysis may take before it counts as hung [default: 900]
    #[arg(long, value_name = "N", env = "CTSCRIBE_ANALYSIS_TIMEOUT_SECONDS")]
    analysis_timeout_seconds: Option<NonZeroU32>,
    /// Images are refused while the disk has less than this free [default: 1000]
    #[arg(long, value_name = "N", env = "CTSCRIBE_MIN_FREE_MEGABYTES")]
    min_free_megabytes: Option<u32>,
    /// How long to keep the images of a study whose report is safe [default: for ever]
    #[arg(long, value_name = "N", env = "CTSCRIBE_KEEP_REPORTED_DAYS")]
    keep_reported_days: Option<u16>,
    /// How long to keep the images of a declined series [default: for ever]
    #[arg(long, value_name = "N", env = "CTSCRIBE_KEEP_DECLINED_DAYS")]
    keep_declined_days: Option<u16>,
    /// How many associations may be open at once [default: 64]
    #[arg(long, value_name = "N", env = "CTSCRIBE_MAX_ASSOCIATIONS")]
    max_associations: Option<NonZeroU16>,
}

impl Args {
    pub(super) fn into_config(self) -> anyhow::Result<Config> {
        let file = self.location.into_config()?;
        let name = |number| if number == 1 { "pacs".into() } else { format!("pacs-{number}") };
        let destinations = match self.pacs.is_empty() {
            true => file.destinations,
            false => (1..).map(name).zip(self.pacs.into_iter().map(Into::into)).collect(),
        };
        let admin = match self.admin {
            Some(listen) => admin::Settings { enabled: true, listen: Some(listen), ..file.admin },
            None => file.admin,
        };
        Ok(Config {
            role: self.role.unwrap_or(file.role),
            listen: self.listen.unwrap_or(file.listen),
            ae_title: self.ae_title.unwrap_or(file.ae_title),
            model: self.model.or(file.model),
            impression: self.impression.over(file.impression),
            device: self.device.unwrap_or(file.device),
            precision: self.precision.unwrap_or(file.precision),
            quiet_seconds: self.quiet_seconds.unwrap_or(file.quiet_seconds),
            patience_seconds: self.patience_seconds.unwrap_or(file.patience_seconds),
            timeout_seconds: self.timeout_seconds.unwrap_or(file.timeout_seconds),
            analysis_timeout_seconds: self
                .analysis_timeout_seconds
                .unwrap_or(file.analysis_timeout_seconds),
            min_free_megabytes: self.min_free_megabytes.unwrap_or(file.min_free_megabytes),
            keep_reported_days: self.keep_reported_days.or(file.keep_reported_days),
            keep_declined_days: self.keep_declined_days.or(file.keep_declined_days),
            max_associations: self.max_associations.unwrap_or(file.max_associations),
            admin,
            destinations,
            ..file
        })
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse().map_err(|_| "give an IP address and a port, as in 127.0.0.1:11112")
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.into_config()?;
    // Whatever the node writes may hold patient data.
    umask(Mode::S_IRWXG | Mode::S_IRWXO);
    super::block_on(async {
        let stopping = told_to_stop()?;
        tokio::pin!(stopping);
        let mut node = tokio::select! {
            node = Node::start(config) => node?,
            () = &mut stopping => return Ok(()),
        };
        sd_notify::notify(&[NotifyState::Ready])?;
        let ended = tokio::select! {
            () = stopping => Ok(()),
            error = node.failure() => Err(error),
            error = feed_watchdog() => Err(error.into()),
        };
        tracing::info!("stopping");
        sd_notify::notify(&[NotifyState::Stopping])?;
        ended.and(node.stop().await)
    })
}

/// Tells systemd that the runtime still runs tasks, if it asks. A database that is down is no
/// reason to restart, and an analysis has a time limit of its own.
async fn feed_watchdog() -> io::Error {
    let Some(limit) = sd_notify::watchdog_enabled() else { return pending().await };
    loop {
        tokio::spawn(tokio::time::sleep(limit / 4)).await.ok();
        if let Err(error) = sd_notify::notify(&[NotifyState::Watchdog]) {
            return error;
        }
    }
}

/// Ends at SIGINT or SIGTERM, which from now on do not end the process.
pub fn told_to_stop() -> anyhow::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
