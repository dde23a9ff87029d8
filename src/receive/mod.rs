//! The node's ports: who gets in, and how instances come by C-STORE and STOW-RS. What becomes of an
//! instance is up to a [`Sink`].

mod association;
mod gate;
mod incoming;
mod intake;
mod places;
mod ports;
mod stow;
mod visits;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::gate::{Peer, Sender, admit};
pub use self::incoming::Incoming;
pub use self::intake::Intake;
use self::places::{Place, Places};
pub use self::ports::{Port, TlsPort, WebPort};
use self::visits::Visits;
use crate::db::Db;
use crate::dimse::{self, AeTitle, Refusal, Status};
use crate::{http, net, tls};

/// The root of the storage classes that belong to a study (PS3.4 B.5).
const STORAGE_CLASSES: &str = "1.2.840.10008.5.1.4.1.1.";

/// Takes the instances of one association, or of one STOW-RS request.
pub trait Sink: Send + 'static {
    /// Reads as much of an instance as it needs, and says what to answer.
    fn store(
        &mut self,
        incoming: &mut Incoming<'_>,
    ) -> impl Future<Output = Result<Status, dimse::Error>> + Send;

    /// The peer has stopped sending: it has left, or only keeps the association alive.
    fn rest(&mut self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// The terms on which peers are let in.
#[derive(Debug, Clone)]
pub struct Receiver {
    /// The title that peers must call.
    pub ae_title: AeTitle,
    /// Who may connect. With none, only this machine may.
    pub senders: Vec<Sender>,
    /// The destinations that are asked for storage commitment, and call back.
    pub archives: Vec<AeTitle>,
    /// How many associations and STOW-RS requests may be open at once.
    pub max_associations: usize,
    /// How long a peer may be silent.
    pub timeout: Duration,
    /// Where peers and their commitments are recorded.
    pub db: Option<Db>,
}

/// What all connections share.
struct Desk<S> {
    terms: Receiver,
    places: Places,
    visits: Visits,
    sink: Box<dyn Fn(Peer) -> S + Send + Sync>,
    /// Work that must end in good order even if its connection does not.
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl Receiver {
    /// Serves peers, each with a sink of its own, until `stop` and their end.
    pub async fn run<S: Sink>(
        self,
        ports: Vec<Port>,
        sink: impl Fn(Peer) -> S + Send + Sync + 'static,
        stop: CancellationToken,
    ) {
        let desk = Arc::new(Desk {
            places: Places::new(self.max_associations, &self.senders),
            visits: Visits::new(self.db.clone()),
            terms: self,
            sink: Box::new(sink),
            tasks: TaskTracker::new(),
            stop,
        });
        let serving = join_all(ports.into_iter().map(|port| desk.serve(port)));
        tokio::join!(serving, desk.visits.sum_up_until(&desk.stop));
        desk.tasks.close();
        desk.tasks.wait().await;
    }
}

impl<S: Sink> Desk<S> {
    async fn serve(self: &Arc<Self>, Port { listener, tls, web }: Port) {
        let router = web.map(|access| stow::router(self.clone(), access, tls.is_some()));
        net::accept(listener, &self.stop, |stream, from, seat| {
            let (desk, tls, router) = (self.clone(), tls.clone(), router.clone());
            async move {
                let opening = desk.stop.run_until_cancelled(tls::accept(tls.as_ref(), stream));
                match (opening.await, router) {
                    (Some(Ok(stream)), None) => {
                        desk.attend(stream, from.ip(), tls.is_some(), seat).await
                    }
                    (Some(Ok(stream)), Some(router)) => {
                        http::converse(stream, from, router, &desk.stop).await
                    }
                    (Some(Err(error)), _) => desk.visits.failed(from.ip(), &error.into()).await,
                    (None, _) => {}
                }
            }
        })
        .await
    }

    fn admit(
        &self,
        ae_title: AeTitle,
        address: IpAddr,
        tls: bool,
    ) -> Result<(Peer, Place), Refusal> {
        let peer = Peer { ae_title, address };
        admit(&self.terms.senders, &peer, tls)?;
        Ok((peer, self.places.take(address)?))
    }

    /// Records that a peer was let in, without making it wait for that.
    fn welcome(&self, peer: &Peer, protocol: &str, tls: bool) {
        self.tasks.spawn(self.visits.accepted(peer, protocol, tls));
    }
}

fn is_storage(sop_class_uid: &str) -> bool {
    // Protocols and inventories lie under the same root, with queries among them.
    let is_other = |rest: &str| rest.starts_with("200.") || rest.starts_with("201.");
    sop_class_uid.strip_prefix(STORAGE_CLASSES).is_some_and(|rest| !is_other(rest))
}
