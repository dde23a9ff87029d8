//! TLS 1.2 and 1.3, for DICOM and HTTP, in both directions (PS3.15 B.12).

mod explain;
mod files;
mod trust;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, ServerConfig};
use serde::Deserialize;
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub use self::explain::explain;
pub use self::files::valid_until;
use self::trust::Trust;
use crate::net::{self, OPENING_TIMEOUT, Stream};

/// rustls asks its socket for 4 KiB at a time.
const READ_BYTES: usize = 128 << 10;

/// Why TLS cannot be set up. No message holds any of a file's content.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot read {0}")]
    Read(PathBuf, #[source] io::Error),
    #[error("{0} {1}")]
    Unusable(PathBuf, String),
    #[error("`certificate` and `key` go together: give both or neither")]
    HalfAnIdentity,
    #[error("{0:?} is neither a host's name nor an IP address")]
    Name(String),
    #[error("cannot use this system's certificate authorities, so name one in `ca`")]
    System(#[source] rustls::Error),
    #[error("cannot set up TLS")]
    Setup(#[from] rustls::Error),
}

/// The files of a port that speaks TLS. All are PEM.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// Our certificate, and after it any intermediate ones.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
    /// With this, a client must show a certificate that is in this file, or is signed by one in it.
    pub client_ca: Option<PathBuf>,
}

impl Server {
    /// Makes relative paths start at `folder`.
    pub fn rebase(&mut self, folder: &Path) {
        let paths = [&mut self.certificate, &mut self.key].into_iter().chain(&mut self.client_ca);
        paths.for_each(|path| *path = folder.join(&path));
    }

    /// Reads the files.
    pub fn acceptor(&self) -> Result<Acceptor, Error> {
        let identity = SingleCertAndKey::from(files::identity(&self.certificate, &self.key)?);
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let builder = match &self.client_ca {
            Some(path) => builder.with_client_cert_verifier(Arc::new(Trust::in_clients(path)?)),
            None => builder.with_no_client_auth(),
        };
        Ok(Acceptor(Arc::new(builder.with_cert_resolver(Arc::new(identity)))))
    }
}

/// The server's side of handshakes.
#[derive(Clone)]
pub struct Acceptor(Arc<ServerConfig>);

impl fmt::Debug for Acceptor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Acceptor")
    }
}

/// Takes a connection that came in, through the handshake if its port has TLS.
pub async fn accept(tls: Option<&Acceptor>, stream: TcpStream) -> io::Result<Stream> {
    let stream = net::plain(stream)?;
    let Some(Acceptor(config)) = tls else { return Ok(stream) };
    let stream = BufReader::with_capacity(READ_BYTES, stream);
    let handshake = TlsAcceptor::from(config.clone()).accept(stream);
    Ok(Box::new(timeout(OPENING_TIMEOUT, handshake).await??))
}

/// How a peer is called over TLS. All files are PEM.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Client {
    /// The peer's own certificate, or the authority that signed it. Without this, the system's
    /// authorities are trusted.
    pub ca: Option<PathBuf>,
    /// Our certificate, for a peer that asks for one.
    pub certificate: Option<PathBuf>,
    /// Its private key.
    pub key: Option<PathBuf>,
}

impl Client {
    /// Makes relative paths start at `folder`.
    pub fn rebase(&mut self, folder: &Path) {
        let paths = [&mut self.ca, &mut self.certificate, &mut self.key].into_iter().flatten();
        paths.for_each(|path| *path = folder.join(&path));
    }

    /// Reads the files.
    pub fn config(&self) -> Result<ClientConfig, Error> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(match &self.ca {
            Some(path) => Arc::new(Trust::in_servers(path)?),
            None => Arc::new(
                rustls_platform_verifier::Verifier::new(provider()).map_err(Error::System)?,
            ),
        });
        match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => {
                let identity = SingleCertAndKey::from(files::identity(certificate, key)?);
                Ok(builder.with_client_cert_resolver(Arc::new(identity)))
            }
            (None, None) => Ok(builder.with_no_client_auth()),
            _ => Err(Error::HalfAnIdentity),
        }
    }

    /// Reads the files, to call one host.
    pub fn connector(&self, host: &str) -> Result<Connector, Error> {
        let name = ServerName::try_from(host.to_owned()).map_err(|_| Error::Name(host.into()))?;
        Ok(Connector { config: Arc::new(self.config()?), name })
    }
}

/// The client's side of handshakes with one host.
#[derive(Clone)]
pub struct Connector {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl fmt::Debug for Connector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Connector").field(&self.name).finish()
    }
}

/// Takes a connection that we made, through the handshake if its peer has TLS.
pub async fn connect(tls: Option<&Connector>, stream: TcpStream) -> io::Result<Stream> {
    let stream = net::plain(stream)?;
    let Some(Connector { config, name }) = tls else { return Ok(stream) };
    let handshake = TlsConnector::from(config.clone()).connect(name.clone(), stream);
    Ok(Box::new(timeout(OPENING_TIMEOUT, handshake).await??))
}

/// The ciphers that every connection of the process uses.
pub fn provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring is the provider that the database's client brings")]
    Arc::new(rustls::crypto::ring::default_provider())
}
