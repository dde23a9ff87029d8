//! Failed handshakes, in words that an administrator can act on.

use std::error::Error;
use std::{io, iter};

use rustls::{AlertDescription as Alert, CertificateError as Certificate};

use crate::causes::Causes;

/// An error and its causes on one line. If TLS is among them, the line says what to change.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    // An `io::Error` gives as its source not what it wraps, but the source of that.
    let mut causes =
        iter::successors(Some(error), |error| match (*error).downcast_ref::<io::Error>() {
            Some(error) => error.get_ref().map(|inner| inner as &(dyn Error + 'static)),
            None => (*error).source(),
        });
    match causes.find_map(|it| it.downcast_ref::<rustls::Error>()).and_then(meaning) {
        Some(meaning) => format!("TLS failed: {meaning}"),
        None => Causes(error).to_string(),
    }
}

fn meaning(error: &rustls::Error) -> Option<&'static str> {
    use rustls::Error::{
        AlertReceived, InvalidCertificate, InvalidMessage, NoCertificatesPresented,
        PeerIncompatible,
    };
    Some(match error {
        InvalidCertificate(Certificate::Expired | Certificate::ExpiredContext { .. }) => {
            "the peer's certificate has expired; have it renewed"
        }
        InvalidCertificate(Certificate::NotValidYet | Certificate::NotValidYetContext { .. }) => {
            "the peer's certificate is not valid yet; check its dates, and this machine's clock"
        }
        InvalidCertificate(
            Certificate::NotValidForName | Certificate::NotValidForNameContext { .. },
        ) => {
            "the peer's certificate is for another name; call it by one of its Subject Alternative \
             Names, or put that very certificate in `ca`"
        }
        InvalidCertificate(Certificate::Other(why)) if why.to_string().contains("CertVersion") => {
            "the peer's certificate is not X.509 version 3; have it issued anew"
        }
        InvalidCertificate(_) => {
            "the peer's certificate is not trusted; put it, or the authority that signed it, in \
             `ca` for a destination or in `client_ca` for a sender"
        }
        NoCertificatesPresented => "the peer showed no certificate, and `client_ca` asks for one",
        AlertReceived(Alert::CertificateRequired) => {
            "the peer asks for our certificate; give `certificate` and `key`"
        }
        AlertReceived(
            Alert::UnknownCA
            | Alert::BadCertificate
            | Alert::CertificateUnknown
            | Alert::UnsupportedCertificate
            | Alert::DecryptError,
        ) => "the peer does not trust our certificate; have it added to those that the peer trusts",
        AlertReceived(Alert::CertificateExpired) => "our certificate has expired; renew it",
        PeerIncompatible(_)
        | AlertReceived(
            Alert::ProtocolVersion | Alert::HandshakeFailure | Alert::InsufficientSecurity,
        ) => {
            "the two sides agree on no terms; the peer needs TLS 1.2 or 1.3 with ECDHE and AES-GCM \
             or ChaCha20, and may want a certificate from us"
        }
        InvalidMessage(_) => "the peer does not speak TLS; turn it on there, or use a plain port",
        _ => return None,
    })
}
