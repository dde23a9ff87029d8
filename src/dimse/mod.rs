//! DIMSE messages over dicom-ul's PDUs, for both directions.
//!
//! dicom-ul's own association types show access control no address, cannot reject for the time
//! being, and accept only the transfer syntaxes that dicom-rs decodes. So only its codec is used.

mod assembler;
mod association;
mod command;
mod implicit;
mod link;
mod negotiate;
mod title;
mod wire;

use std::io;

use dicom_ul::pdu::{AssociationRJ, ReadError, WriteError};

pub use self::association::{Association, Context, Received};
pub use self::command::{Command, Operation, Status};
pub use self::implicit::Elements;
pub use self::link::Link;
pub use self::negotiate::{Refusal, Request};
pub use self::title::{AeTitle, Endpoint};
pub use self::wire::MAX_PDU_BYTES;
use crate::net::Stalled;

/// Names this software in associations and in the files that it writes (PS3.7 D.3.3.2).
pub const IMPLEMENTATION_CLASS_UID: &str = "2.25.174236105837291647012093318754220917463";
/// At most 16 characters.
pub const IMPLEMENTATION_VERSION_NAME: &str = concat!("CTSCRIBE_", env!("CARGO_PKG_VERSION"));

/// Why an exchange with a peer cannot go on.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot connect")]
    Connect(#[source] io::Error),
    #[error("the TLS handshake failed, so check that the peer has TLS on")]
    Handshake(#[source] io::Error),
    #[error("the peer speaks TLS, and `tls` is not set for it here")]
    UnexpectedTls,
    #[error("the connection failed")]
    Transport(#[from] io::Error),
    #[error("the peer closed the connection")]
    Closed,
    #[error(transparent)]
    Stalled(#[from] Stalled),
    #[error("the peer aborted the association")]
    Aborted,
    #[error("the peer rejected the association: {}", .0.source)]
    Rejected(AssociationRJ),
    #[error("the peer does not accept {0}")]
    Unsupported(&'static str),
    #[error("the peer answered with status {0}")]
    Failed(Status),
    #[error("the peer broke the DICOM protocol: {0}")]
    Protocol(&'static str),
    #[error("the peer sent more than {0} bytes in one {1}")]
    TooLarge(usize, &'static str),
    #[error("the peer sent a malformed PDU")]
    Decode(#[from] Box<ReadError>),
    #[error("cannot encode a PDU")]
    Encode(#[from] Box<WriteError>),
}

/// Takes off the spaces and NULs that pad DICOM's text.
fn trim(text: &str) -> &str {
    text.trim_matches([' ', '\0'])
}
