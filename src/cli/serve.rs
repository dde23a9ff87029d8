//! `ctscribe serve`.

use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

use super::settings::Location;
use crate::config::Config;
use crate::dimse::{AeTitle, Endpoint};
use crate::model::{Device, Precision};
use crate::node::Node;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    location: Location,
    /// Where to listen; beyond loopback, the file must name senders [default: 127.0.0.1:11112]
    #[arg(long, value_name = "ADDR:PORT", env = "CTSCRIBE_LISTEN", value_parser = address)]
    listen: Option<SocketAddr>,
    /// The title that senders call [default: CTSCRIBE]
    #[arg(long, value_name = "TITLE", env = "CTSCRIBE_AE_TITLE")]
    ae_title: Option<AeTitle>,
    /// Where reports go, in place of the file's destinations; can be repeated
    #[arg(long, value_name = "AE@HOST:PORT", env = "CTSCRIBE_PACS", value_delimiter = ',')]
    pacs: Vec<Endpoint>,
    /// The model's bundle; without one, a report has the lung measurements alone
    #[arg(long, value_name = "BUNDLE", env = "CTSCRIBE_MODEL")]
    model: Option<PathBuf>,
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
    /// How many associations may be open at once [default: 64]
    #[arg(long, value_name = "N", env = "CTSCRIBE_MAX_ASSOCIATIONS")]
    max_associations: Option<NonZeroU16>,
}

impl Args {
    fn into_config(self) -> anyhow::Result<Config> {
        let file = self.location.into_config()?;
        let name = |number| if number == 1 { "pacs".into() } else { format!("pacs-{number}") };
        let destinations = match self.pacs.is_empty() {
            true => file.destinations,
            false => (1..).map(name).zip(self.pacs.into_iter().map(Into::into)).collect(),
        };
        Ok(Config {
            listen: self.listen.unwrap_or(file.listen),
            ae_title: self.ae_title.unwrap_or(file.ae_title),
            model: self.model.or(file.model),
            device: self.device.unwrap_or(file.device),
            precision: self.precision.unwrap_or(file.precision),
            quiet_seconds: self.quiet_seconds.unwrap_or(file.quiet_seconds),
            patience_seconds: self.patience_seconds.unwrap_or(file.patience_seconds),
            timeout_seconds: self.timeout_seconds.unwrap_or(file.timeout_seconds),
            max_associations: self.max_associations.unwrap_or(file.max_associations),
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
    super::block_on(async {
        let stopping = told_to_stop()?;
        tokio::pin!(stopping);
        let node = tokio::select! {
            node = Node::start(config) => node?,
            () = &mut stopping => return Ok(()),
        };
        sd_notify::notify(&[NotifyState::Ready])?;
        stopping.await;
        tracing::info!("stopping");
        sd_notify::notify(&[NotifyState::Stopping])?;
        node.stop().await
    })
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
