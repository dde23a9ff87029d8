//! Sends Part 10 files by C-STORE or STOW-RS, and says of each whether to try again.

mod destination;
mod implicit;
mod store;
mod stow;

use bytes::Bytes;

pub use self::destination::{Address, Destination};
pub use self::store::OWN_SYNTAXES;
pub use self::stow::Web;
use crate::dimse::{self, Link, Status};
use crate::outcome::Declined;
use crate::{series, sr};

/// A file, ready to send.
#[derive(Debug, Clone)]
pub struct Object {
    sop_class_uid: String,
    sop_instance_uid: String,
    transfer_syntax: String,
    data_set: Bytes,
    file: Bytes,
}

impl Object {
    /// Reads what the network needs from the start of a file.
    pub fn new(file: &Bytes) -> Result<Self, Declined> {
        let series::Identity { sop_class_uid, sop_instance_uid, .. } = series::identify(file)?;
        let (transfer_syntax, data_set) = series::data_set(file)?;
        Ok(Self { sop_class_uid, sop_instance_uid, transfer_syntax, data_set, file: file.clone() })
    }

    /// What a peer's status means for this object.
    fn judge(&self, status: Status) -> Sent {
        let answer = dimse::Error::Failed(status).to_string();
        // A report's UID is its own, so a duplicate is an earlier try whose answer was lost.
        let is_ours = || sr::is_ours(&self.sop_instance_uid);
        if status.is_done() || status == Status::DUPLICATE_SOP_INSTANCE && is_ours() {
            Sent::Stored(status)
        } else if status.is_transient() {
            Sent::Retry(answer)
        } else {
            Sent::Refused(answer)
        }
    }
}

/// What became of one object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sent {
    /// The peer has it.
    Stored(Status),
    /// The peer could not be reached, or could not take it now.
    Retry(String),
    /// The peer will not take this object.
    Refused(String),
}

/// The way to a destination, with its certificates and credentials read.
#[derive(Debug)]
pub enum Route {
    /// By C-STORE.
    Dimse(Link),
    /// By STOW-RS.
    Web(Web),
}

impl Route {
    /// Sends objects over one connection. The answers are in the objects' order.
    pub async fn send(&self, objects: &[Object]) -> Vec<Sent> {
        let mut answers = Vec::with_capacity(objects.len());
        let sent = match self {
            Self::Dimse(link) => store::send(link, objects, &mut answers).await,
            Self::Web(web) => web.send(objects, &mut answers).await,
        };
        if let Err(error) = sent {
            answers.resize(objects.len(), Sent::Retry(error));
        }
        answers
    }
}
