//! The admin page, its JSON API, health and metrics. `docs/admin.md` is the manual.
//!
//! A request passes `guard`, and `door` turns its cookie or token into a `Visit`. That is the only
//! way to patient data, and writes the audit row before it returns any. `pages` and `api` are two
//! forms of the same answers.

pub mod accounts;
mod api;
mod door;
mod export;
mod failure;
mod guard;
mod monitoring;
mod pages;
mod png;
mod settings;
mod terms;
mod visit;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tracing::{debug, info};

pub use self::settings::Settings;
use crate::causes::Causes;
use crate::db::Db;
use crate::spool::Spool;
use crate::{http, tls};

const TIDY_EVERY: Duration = Duration::from_secs(10);

/// What the admin page works with.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Site {
    pub db: Db,
    pub spool: Spool,
    pub settings: Settings,
    /// The command that adds a user to this node, which is shown while it has none.
    pub add_user_command: String,
}

/// A site whose port is open.
#[derive(Debug)]
pub struct Admin {
    site: Arc<Site>,
    listener: TcpListener,
    tls: Option<tls::Acceptor>,
    url: String,
}

impl Admin {
    /// Opens the port, and logs where the page is and how to get in.
    pub async fn open(site: Site) -> anyhow::Result<Self> {
        let tls = site.settings.tls.as_ref().map(tls::Server::acceptor).transpose();
        let tls = tls.context("cannot set up the admin page's TLS")?;
        let listener = site.settings.bind().await?;
        let address = match listener.local_addr()? {
            any if any.ip().is_unspecified() => SocketAddr::from((Ipv4Addr::LOCALHOST, any.port())),
            address => address,
        };
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        info!("the admin page is at {url}");
        if site.db.accounts().await?.is_empty() {
            info!("for a password to it, run: {}", site.add_user_command);
        }
        Ok(Self { site: Arc::new(site), listener, tls, url })
    }

    /// Where a browser on this machine finds the page.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Answers requests until `stop`.
    pub async fn serve(self, stop: CancellationToken) {
        let Self { site, listener, tls, .. } = self;
        // Each part has turns of its own, so that a flood of logins stops neither users nor probes.
        let at_once = |turns, part: Router<Arc<Site>>| {
            part.layer(from_fn_with_state(Arc::new(Semaphore::new(turns)), guard::take_turn))
        };
        let router = Router::new()
            .route("/health", get(monitoring::health))
            .merge(pages::asset_router())
            .merge(at_once(2, monitoring::router()))
            .merge(at_once(1, pages::login_router()))
            .merge(at_once(3, pages::router(&site)))
            .nest("/api/v1", at_once(2, api::router(&site)))
            .layer(from_fn_with_state(site.clone(), guard::guard))
            .with_state(site);
        http::serve(listener, tls, router, stop).await
    }
}

/// Keeps the page's tables small until `stop`. They grow whether or not this node serves the page.
pub async fn tidy(db: Db, stop: CancellationToken) {
    stop.run_until_cancelled(async {
        loop {
            tokio::time::sleep(TIDY_EVERY).await;
            if let Err(error) = db.fold_tallies().await.and(db.forget_expired().await) {
                debug!("cannot tidy the admin page's tables: {}", Causes(&error));
            }
        }
    })
    .await;
}
