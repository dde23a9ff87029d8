//! The C-ECHO and C-STORE provider, which also takes the results of storage commitment.

use std::net::IpAddr;

use dicom_dictionary_std::uids::{STORAGE_COMMITMENT_PUSH_MODEL, VERIFICATION};
use tracing::warn;

use super::{Desk, Incoming, Peer, Sink, is_storage};
use crate::deliver::OWN_SYNTAXES;
use crate::dimse::{self, Association, Operation, Received, Request, Status};
use crate::metrics::METRICS;
use crate::net::{STOP_GRACE, Seat, Stream};
use crate::series::TRANSFER_SYNTAXES;
use crate::{commitment, tls};

impl<S: Sink> Desk<S> {
    /// Serves one connection to a DICOM port.
    pub(super) async fn attend(&self, stream: Stream, address: IpAddr, tls: bool, seat: Seat) {
        let request = self.stop.run_until_cancelled(Request::read(stream, self.terms.timeout));
        let request = match request.await {
            Some(Ok(request)) => request,
            Some(Err(error)) => return self.visits.failed(address, &error).await,
            None => return,
        };
        let caller = request.caller(&self.terms.ae_title);
        let (peer, _place) = match caller.and_then(|title| self.admit(title, address, tls)) {
            Ok(admitted) => admitted,
            Err(refusal) => {
                let [calling, called] = request.titles();
                let who = format!("{calling:?} at {address}, calling {called:?}");
                self.visits.refused(address, &who, refusal).await;
                request.reject(refusal).await.ok();
                return;
            }
        };
        drop(seat);
        self.welcome(&peer, "DICOM", tls);
        if let Err(error) = self.associate(request, &peer).await {
            warn!("the association with {peer} broke: {}", tls::explain(&error));
        }
    }

    async fn associate(&self, request: Request, peer: &Peer) -> Result<(), dimse::Error> {
        // Some archives call back without the role selection that PS3.4 J.3.3.1.2 asks of them.
        let is_archive = request.offers(STORAGE_COMMITMENT_PUSH_MODEL)
            || self.terms.archives.iter().any(|title| title.matches(&peer.ae_title));
        let transfer_syntaxes = |class: &str| match class {
            STORAGE_COMMITMENT_PUSH_MODEL if is_archive => &OWN_SYNTAXES[..],
            _ if class == VERIFICATION || is_storage(class) => TRANSFER_SYNTAXES,
            _ => &[],
        };
        let mut association = request.accept(transfer_syntaxes).await?;
        if association.contexts().is_empty() {
            warn!("{peer} proposed no storage class in a lossless transfer syntax");
        }

        let mut sink = (self.sink)(peer.clone());
        let overdue = async {
            self.stop.cancelled().await;
            tokio::time::sleep(STOP_GRACE).await;
        };
        let released = tokio::select! {
            released = self.answer(&mut association, peer, &mut sink) => released,
            () = overdue => Ok(false),
        };
        sink.rest().await;
        match released {
            Ok(true) => association.close().await,
            _ => association.abort().await,
        }
        released.map(drop)
    }

    /// Answers requests one by one. Returns whether the peer released the association before `stop`.
    async fn answer(
        &self,
        association: &mut Association,
        peer: &Peer,
        sink: &mut S,
    ) -> Result<bool, dimse::Error> {
        while let Some(received) = self.stop.run_until_cancelled(association.next_command()).await {
            let Received::Command(context, command) = received? else { return Ok(true) };
            if command.status.is_some() {
                return Err(dimse::Error::Protocol("it answered a request that was never made"));
            }
            let is_store = command.operation == Operation::STORE;
            if !is_store || !is_storage(&context.sop_class_uid) {
                sink.rest().await;
            }
            if let Some(db) = &self.terms.db
                && commitment::is_result(&context, &command)
            {
                commitment::take_result(association, &context, &command, db, &peer.to_string())
                    .await?;
                continue;
            }
            let mut incoming = Incoming::of_store(association, &context, &command, peer)?;
            let status = match command.operation {
                Operation::STORE if is_storage(&context.sop_class_uid) => {
                    sink.store(&mut incoming).await?
                }
                Operation::STORE => Status::SOP_CLASS_NOT_SUPPORTED,
                Operation::ECHO => Status::SUCCESS,
                // It has no response, and whatever it meant has been answered already.
                Operation::CANCEL => continue,
                _ => Status::UNRECOGNIZED_OPERATION,
            };
            if is_store {
                METRICS.instance(status.is_done());
            }
            // A response may not overtake its request.
            while incoming.next().await?.is_some() {}
            association.send(context.id, &command.answer(status), &[]).await?;
        }
        Ok(false)
    }
}
