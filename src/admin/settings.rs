//! The `[admin]` section, and the port that it leads to.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, ensure};
use serde::Deserialize;
use tokio::net::TcpListener;
use tracing::warn;

use crate::tls;

const USUAL_PORT: u16 = 11180;

/// Where and how the admin page is served. `config/ctscribe.toml` explains each setting.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Settings {
    pub enabled: bool,
    pub listen: Option<SocketAddr>,
    pub hosts: Vec<String>,
    pub tls: Option<tls::Server>,
    pub behind_tls_proxy: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { enabled: true, listen: None, hosts: Vec::new(), tls: None, behind_tls_proxy: false }
    }
}

impl Settings {
    /// Refuses settings that would be unsafe, or would do nothing.
    pub fn check(&self) -> anyhow::Result<()> {
        if let Some(listen) = self.listen.filter(|_| self.enabled) {
            ensure!(
                listen.ip().to_canonical().is_loopback() || self.is_encrypted(),
                "the admin page on {listen} would send passwords and patient data in the clear. \
                 Give it a certificate in the configuration file, as in:\n\n  [admin]\n  \
                 tls = {{ certificate = \"admin.pem\", key = \"admin.key\" }}\n\n\
                 or set behind_tls_proxy = true there, if a proxy encrypts for it"
            );
        }
        for host in &self.hosts {
            let is_plain = |it: char| it.is_ascii_alphanumeric() || "-._".contains(it);
            ensure!(
                !host.is_empty() && host.chars().all(is_plain),
                "each of the admin page's hosts is a name such as \"ctscribe.example\", with no \
                 scheme or port, unlike {host:?}"
            );
        }
        Ok(())
    }

    /// Whether browsers reach the page by HTTPS.
    pub(super) fn is_encrypted(&self) -> bool {
        self.tls.is_some() || self.behind_tls_proxy
    }

    /// An address that was not asked for never keeps a node from starting.
    pub(super) async fn bind(&self) -> anyhow::Result<TcpListener> {
        if let Some(listen) = self.listen {
            let listener = TcpListener::bind(listen).await;
            return listener.with_context(|| format!("cannot serve the admin page on {listen}"));
        }
        match TcpListener::bind((Ipv4Addr::LOCALHOST, USUAL_PORT)).await {
            Ok(listener) => Ok(listener),
            Err(error) => {
                warn!("the admin page takes another port than {USUAL_PORT}: {error}");
                Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?)
            }
        }
    }
}
