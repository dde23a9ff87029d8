//! Certificates and keys from PEM files. The parser's own errors quote the file, so none is shown.

use std::fs;
use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, Utc};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, RootCertStore};

use super::{Error, provider};

pub fn unusable(path: &Path, why: impl Into<String>) -> Error {
    Error::Unusable(path.into(), why.into())
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    if path.to_string_lossy().contains("-----BEGIN") {
        return Err(unusable(Path::new("a TLS setting"), "holds PEM itself: give a file's path"));
    }
    fs::read(path).map_err(|error| Error::Read(path.into(), error))
}

/// At least one.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(unusable(
            path,
            "holds no certificate in PEM form, between lines of BEGIN and END CERTIFICATE; \
             openssl converts DER and PKCS #12",
        )),
    }
}

/// A chain of certificates, and the key of its first.
pub fn identity(certificate: &Path, key: &Path) -> Result<CertifiedKey, Error> {
    let (chain, pem) = (certificates(certificate)?, read(key)?);
    if memchr::memmem::find(&pem, b"ENCRYPTED").is_some() {
        return Err(unusable(key, "is protected by a passphrase: take it off with `openssl pkey`"));
    }
    let der = PrivateKeyDer::from_pem_slice(&pem).map_err(|_| {
        unusable(
            key,
            "holds no private key in PEM form, between lines of BEGIN and END PRIVATE KEY",
        )
    })?;
    let signer = provider().key_provider.load_private_key(der).map_err(|_| {
        unusable(key, "holds a key that is not RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")
    })?;
    let identity = CertifiedKey::new(chain, signer);
    match identity.keys_match() {
        Ok(()) => Ok(identity),
        Err(rustls::Error::InconsistentKeys(_)) => Err(unusable(
            key,
            format!("is not the key of the first certificate in {}", certificate.display()),
        )),
        Err(_) => Err(unusable(certificate, "does not start with an X.509 version 3 certificate")),
    }
}

/// Whether a certificate is within its dates, whoever signed it.
pub fn check_dates(certificate: &CertificateDer<'_>, at: UnixTime) -> Result<(), rustls::Error> {
    use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
    let (parsed, nobody) = (ParsedCertificate::try_from(certificate)?, RootCertStore::empty());
    // The dates are the first thing that is checked.
    match verify_server_cert_signed_by_trust_anchor(&parsed, &nobody, &[], at, &[]) {
        Err(
            error @ rustls::Error::InvalidCertificate(
                Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. },
            ),
        ) => Err(error),
        _ => Ok(()),
    }
}

/// When the first certificate in a file expires. One that is not valid now is an error.
pub fn valid_until(path: &Path) -> Result<DateTime<Utc>, Error> {
    let certificate = &certificates(path)?[0];
    let expiry = |at| match check_dates(certificate, at) {
        Err(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext {
            not_after,
            ..
        })) => DateTime::from_timestamp_secs(not_after.as_secs().try_into().ok()?),
        _ => None,
    };
    match expiry(UnixTime::since_unix_epoch(Duration::MAX)) {
        Some(end) if check_dates(certificate, UnixTime::now()).is_ok() => Ok(end),
        Some(end) if end < Utc::now() => {
            Err(unusable(path, format!("expired on {}: renew it", end.date_naive())))
        }
        _ => Err(unusable(path, "is not valid yet: check its dates, and this machine's clock")),
    }
}
