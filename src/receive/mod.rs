//! The C-ECHO and C-STORE provider. What becomes of an instance is up to a [`Sink`].

mod gate;
mod incoming;
mod intake;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use dicom_dictionary_std::uids;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, warn};

pub use self::gate::{Peer, Sender};
pub use self::incoming::Incoming;
pub use self::intake::Intake;
use crate::causes::Causes;
use crate::dimse::{self, AeTitle, Association, Operation, Received, Refusal, Request, Status};
use crate::series::TRANSFER_SYNTAXES;

/// The root of the storage classes that belong to a study (PS3.4 B.5).
const STORAGE_CLASSES: &str = "1.2.840.10008.5.1.4.1.1.";
/// How long an instance that is on its way may still take once the node stops.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// Takes the instances of one association.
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

/// The terms on which associations are accepted.
#[derive(Debug, Clone)]
pub struct Receiver {
    /// The title that peers must call.
    pub ae_title: AeTitle,
    /// Who may connect. With none, only this machine may.
    pub senders: Vec<Sender>,
    /// How many associations may be open at once.
    pub max_associations: usize,
    /// How long a peer may be silent.
    pub timeout: Duration,
}

impl Receiver {
    /// Serves associations, each with a sink of its own, until `stop` and their end.
    pub async fn run<S: Sink>(
        self,
        listener: TcpListener,
        sink: impl Fn(Peer) -> S + Send + Sync + 'static,
        stop: CancellationToken,
    ) {
        let places = Semaphore::new(self.max_associations);
        let shared = Arc::new((self, places, sink, stop.clone()));
        let connections = TaskTracker::new();
        while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok((stream, from)) => {
                    let (shared, address) = (shared.clone(), from.ip().to_canonical());
                    connections.spawn(async move {
                        let (receiver, places, sink, stop) = &*shared;
                        match receiver.attend(stream, address, places, sink, stop).await {
                            Ok(()) => {}
                            // Monitors check the port by connecting and hanging up.
                            Err(dimse::Error::Closed) => debug!("{address} hung up"),
                            Err(error) => {
                                warn!("no association with {address}: {}", Causes(&error))
                            }
                        }
                    });
                }
                Err(error) => {
                    warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            }
        }
        drop(listener);
        connections.close();
        connections.wait().await;
    }

    async fn attend<S: Sink>(
        &self,
        stream: TcpStream,
        address: IpAddr,
        places: &Semaphore,
        sink: &impl Fn(Peer) -> S,
        stop: &CancellationToken,
    ) -> Result<(), dimse::Error> {
        let request = stop.run_until_cancelled(Request::read(stream, self.timeout)).await;
        let Some(request) = request.transpose()? else { return Ok(()) };
        let admitted = request.caller(&self.ae_title).and_then(|ae_title| {
            let peer = Peer { ae_title, address };
            if !gate::admits(&self.senders, &peer) {
                return Err(Refusal::UnknownSender);
            }
            Ok((peer, places.try_acquire().map_err(|_| Refusal::Busy)?))
        });
        let (peer, _place) = match admitted {
            Ok(admitted) => admitted,
            Err(refusal) => {
                let [calling, called] = request.titles();
                warn!("rejected {calling:?} at {address}, calling {called:?}: {refusal}");
                return request.reject(refusal).await;
            }
        };
        let provides = |class: &str| class == uids::VERIFICATION || is_storage(class);
        let mut association = request.accept(provides, TRANSFER_SYNTAXES).await?;
        if association.contexts().is_empty() {
            warn!("{peer} proposed no storage class in a lossless transfer syntax");
        }

        let mut sink = sink(peer.clone());
        let overdue = async {
            stop.cancelled().await;
            tokio::time::sleep(STOP_GRACE).await;
        };
        let released = tokio::select! {
            result = answer(&mut association, &peer, &mut sink, stop) => result
                .inspect_err(|error| warn!("the association with {peer} broke: {}", Causes(error)))
                .unwrap_or(false),
            () = overdue => false,
        };
        sink.rest().await;
        if !released {
            association.abort().await;
        }
        Ok(())
    }
}

fn is_storage(sop_class_uid: &str) -> bool {
    // Protocols and inventories lie under the same root, with queries among them.
    let is_other = |rest: &str| rest.starts_with("200.") || rest.starts_with("201.");
    sop_class_uid.strip_prefix(STORAGE_CLASSES).is_some_and(|rest| !is_other(rest))
}

/// Answers requests one by one. Returns whether the peer released the association before `stop`.
async fn answer(
    association: &mut Association,
    peer: &Peer,
    sink: &mut impl Sink,
    stop: &CancellationToken,
) -> Result<bool, dimse::Error> {
    while let Some(received) = stop.run_until_cancelled(association.next_command()).await {
        let Received::Command(context, command) = received? else { return Ok(true) };
        if command.status.is_some() {
            return Err(dimse::Error::Protocol("it answered a request that was never made"));
        }
        let mut incoming = Incoming::new(association, &context, &command, peer);
        let status = match command.operation {
            Operation::STORE if !is_storage(&context.sop_class_uid) => {
                Status::SOP_CLASS_NOT_SUPPORTED
            }
            Operation::STORE => sink.store(&mut incoming).await?,
            Operation::ECHO => {
                sink.rest().await;
                Status::SUCCESS
            }
            // It has no response, and whatever it meant has been answered already.
            Operation::CANCEL => continue,
            _ => Status::UNRECOGNIZED_OPERATION,
        };
        // A response may not overtake its request.
        while incoming.next().await?.is_some() {}
        association.send(context.id, &command.answer(status), &[]).await?;
    }
    Ok(false)
}
