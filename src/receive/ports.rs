//! The ports that a receiver listens on, and their settings.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;
use tokio::net::TcpListener;

use super::stow::Access;
use crate::dicomweb::Credentials;
use crate::tls;

/// The settings of DICOM over TLS. The files are those of a [`tls::Server`].
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct TlsPort {
    /// A port of its own, beside the plain one. Without it, the node's one port speaks only TLS.
    pub listen: Option<SocketAddr>,
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub client_ca: Option<PathBuf>,
}

impl TlsPort {
    /// Its files.
    pub fn server(&self) -> tls::Server {
        let Self { certificate, key, client_ca, .. } = self.clone();
        tls::Server { certificate, key, client_ca }
    }

    /// Makes relative paths start at `folder`.
    pub fn rebase(&mut self, folder: &Path) {
        let mut server = self.server();
        server.rebase(folder);
        tls::Server { certificate: self.certificate, key: self.key, client_ca: self.client_ca } =
            server;
    }
}

/// The settings of STOW-RS.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebPort {
    /// Where it listens.
    pub listen: SocketAddr,
    /// The names that clients call it by, besides `localhost` and its addresses.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// With this it speaks HTTPS.
    pub tls: Option<tls::Server>,
    /// What a client must present, besides being one of the senders.
    pub credentials: Option<Credentials>,
}

impl WebPort {
    /// Makes relative paths start at `folder`.
    pub fn rebase(&mut self, folder: &Path) {
        self.tls.iter_mut().for_each(|tls| tls.rebase(folder));
        self.credentials.iter_mut().for_each(|credentials| credentials.rebase(folder));
    }
}

/// An open port.
#[derive(Debug)]
pub struct Port {
    pub(super) listener: TcpListener,
    pub(super) tls: Option<tls::Acceptor>,
    /// Without this, it speaks DICOM.
    pub(super) web: Option<Access>,
}

impl Port {
    /// Opens a port for DICOM.
    pub async fn dicom(address: SocketAddr, tls: Option<&tls::Server>) -> anyhow::Result<Self> {
        let tls = tls.map(tls::Server::acceptor).transpose()?;
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self { listener, tls, web: None })
    }

    /// Opens a port for STOW-RS.
    pub async fn web(settings: &WebPort) -> anyhow::Result<Self> {
        let web = Some(Access::new(settings)?);
        Ok(Self { web, ..Self::dicom(settings.listen, settings.tls.as_ref()).await? })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().expect("a listener has an address")
    }
}
