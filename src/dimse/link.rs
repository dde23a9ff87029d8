//! Calling a peer.

use std::io;
use std::time::Duration;

use dicom_dictionary_std::uids::IMPLICIT_VR_LITTLE_ENDIAN;
use dicom_ul::pdu::AssociationRJServiceUserReason::CalledAETitleNotRecognized;
use dicom_ul::pdu::{AssociationRJ, AssociationRJResult, AssociationRJSource};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::wire::Wire;
use super::{AeTitle, Association, Endpoint, Error};
use crate::net::OPENING_TIMEOUT;
use crate::tls;

/// All that it takes to call one peer.
#[derive(Debug, Clone)]
pub struct Link {
    /// Our title.
    pub calling: AeTitle,
    /// The peer.
    pub called: Endpoint,
    /// Without this, the connection is plain.
    pub tls: Option<tls::Connector>,
    /// How long the peer may be silent.
    pub timeout: Duration,
}

impl Link {
    /// Proposes one context for each SOP class and its transfer syntaxes. A request holds at most
    /// 128.
    pub async fn associate(&self, proposals: &[(&str, Vec<&str>)]) -> Result<Association, Error> {
        let connect = TcpStream::connect(&self.called.address);
        let stream = timeout(self.timeout.min(OPENING_TIMEOUT), connect).await;
        let stream = stream.map_err(io::Error::from).flatten().map_err(Error::Connect)?;
        let stream = tls::connect(self.tls.as_ref(), stream).await.map_err(Error::Handshake)?;
        let wire = Wire::new(stream, self.timeout);
        Association::request(wire, &self.calling, &self.called.ae_title, proposals).await
    }

    /// Proposes classes in the one transfer syntax that every peer takes (PS3.5 10.1).
    pub async fn associate_for(&self, classes: &[&str]) -> Result<Association, Error> {
        let proposals = classes.iter().map(|class| (*class, vec![IMPLICIT_VR_LITTLE_ENDIAN]));
        self.associate(&proposals.collect::<Vec<_>>()).await
    }

    /// An error, and what an administrator can do about it.
    pub fn advise(&self, error: &Error) -> String {
        let Self { calling, called, .. } = self;
        let advice = match error {
            Error::Connect(_) => format!("Check that {} is right, and reachable", called.address),
            Error::Rejected(AssociationRJ {
                source: AssociationRJSource::ServiceUser(CalledAETitleNotRecognized),
                ..
            }) => format!(
                "Check that its AE title is {}, and that it knows {calling}",
                called.ae_title
            ),
            Error::Rejected(AssociationRJ { result: AssociationRJResult::Transient, .. }) => {
                "Try again later".into()
            }
            Error::Rejected(_) | Error::Aborted | Error::Unsupported(_) => {
                format!("Have the AE title {calling} added to those that it allows this")
            }
            Error::Closed | Error::Transport(_) | Error::Stalled(_) if self.tls.is_none() => {
                format!(
                    "Check that it speaks DICOM without TLS on that port, and knows the AE title {calling}"
                )
            }
            _ => return tls::explain(error),
        };
        format!("{}. {advice}", tls::explain(error))
    }
}
