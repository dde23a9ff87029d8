//! Whom a file of certificates vouches for: those that they signed, and themselves.
//!
//! Scanners and archives often have a self-signed certificate with no usable name, which the web's
//! rules refuse. One that is in the file byte for byte needs no chain and no name. It must still be
//! within its dates, and the peer must still prove that it has the key.

use std::path::Path;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, RootCertStore, SignatureScheme};

use super::files::{self, check_dates, unusable};
use super::{Error, provider};

#[derive(Debug)]
pub struct Trust<V: ?Sized> {
    listed: Vec<CertificateDer<'static>>,
    chains: Arc<V>,
}

impl<V: ?Sized> Trust<V> {
    fn read(path: &Path, chains: fn(Arc<RootCertStore>) -> Option<Arc<V>>) -> Result<Self, Error> {
        let (listed, mut roots) = (files::certificates(path)?, RootCertStore::empty());
        let (_, damaged) = roots.add_parsable_certificates(listed.iter().cloned());
        let chains = chains(roots.into()).filter(|_| damaged == 0);
        Ok(Self { listed, chains: chains.ok_or(unusable(path, "holds a damaged certificate"))? })
    }

    fn lists(&self, certificate: &CertificateDer<'_>) -> bool {
        self.listed.iter().any(|listed| listed[..] == certificate[..])
    }
}

impl Trust<WebPkiServerVerifier> {
    pub fn in_servers(path: &Path) -> Result<Self, Error> {
        Self::read(path, |roots| {
            WebPkiServerVerifier::builder_with_provider(roots, provider()).build().ok()
        })
    }
}

impl Trust<dyn ClientCertVerifier> {
    pub fn in_clients(path: &Path) -> Result<Self, Error> {
        Self::read(path, |roots| {
            WebPkiClientVerifier::builder_with_provider(roots, provider()).build().ok()
        })
    }
}

/// The proof that the peer has its certificate's key is rustls's own, in either role.
macro_rules! verify_signatures {
    ($($version:ident),*) => {
        $(fn $version(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            self.chains.$version(message, certificate, signature)
        })*

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.chains.supported_verify_schemes()
        }
    };
}

impl ServerCertVerifier for Trust<WebPkiServerVerifier> {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.lists(certificate) {
            return check_dates(certificate, now).map(|()| ServerCertVerified::assertion());
        }
        self.chains.verify_server_cert(certificate, intermediates, name, ocsp_response, now)
    }

    verify_signatures!(verify_tls12_signature, verify_tls13_signature);
}

impl ClientCertVerifier for Trust<dyn ClientCertVerifier> {
    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        if self.lists(certificate) {
            return check_dates(certificate, now).map(|()| ClientCertVerified::assertion());
        }
        self.chains.verify_client_cert(certificate, intermediates, now)
    }

    /// None, since a client whose own certificate is listed might not find its issuer among them.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    verify_signatures!(verify_tls12_signature, verify_tls13_signature);
}
