//! Where reports go, as the configuration says it.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::ensure;
use serde::{Deserialize, Deserializer, de};
use url::{Host, Url};

use super::{Route, Web};
use crate::dicomweb::Credentials;
use crate::dimse::{AeTitle, Endpoint, Link};
use crate::sr::Kind;
use crate::tls;

/// A PACS, or anything else that takes reports.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    /// Where it is.
    #[serde(alias = "url")]
    pub address: Address,
    /// The objects that it gets.
    #[serde(default = "default_kinds")]
    pub kinds: Vec<Kind>,
    /// Whether it is asked to commit to keeping them.
    #[serde(default)]
    pub commitment: bool,
    /// Turns DICOM TLS on. For `https`, it only names the files.
    #[serde(default, deserialize_with = "switch_or_files")]
    pub tls: Option<tls::Client>,
    /// What a DICOMweb server is told of who we are.
    pub credentials: Option<Credentials>,
}

fn default_kinds() -> Vec<Kind> {
    Kind::DEFAULT.into()
}

fn switch_or_files<'de, D: Deserializer<'de>>(from: D) -> Result<Option<tls::Client>, D::Error> {
    match toml::Value::deserialize(from)? {
        toml::Value::Boolean(is_on) => Ok(is_on.then(tls::Client::default)),
        files => files.try_into().map(Some).map_err(|error| de::Error::custom(error.message())),
    }
}

impl From<Address> for Destination {
    fn from(address: Address) -> Self {
        Self { address, kinds: default_kinds(), commitment: false, tls: None, credentials: None }
    }
}

impl Destination {
    /// Makes relative paths start at `folder`.
    pub fn rebase(&mut self, folder: &Path) {
        self.tls.iter_mut().for_each(|tls| tls.rebase(folder));
        self.credentials.iter_mut().for_each(|credentials| credentials.rebase(folder));
    }

    /// The title that it calls back with, if it is asked for commitment.
    pub fn archive(&self) -> Option<&AeTitle> {
        match &self.address {
            Address::Dimse(endpoint) if self.commitment => Some(&endpoint.ae_title),
            _ => None,
        }
    }

    /// Refuses settings that would be unsafe, or would do nothing.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.kinds.is_empty(), "it has no kinds");
        let Address::Web(url) = &self.address else {
            ensure!(self.credentials.is_none(), "`credentials` are for a DICOMweb URL");
            return Ok(());
        };
        ensure!(!self.commitment, "`commitment` needs an address of the form AE@HOST:PORT");
        if url.scheme() == "http" {
            let is_local = match url.host() {
                Some(Host::Ipv4(address)) => address.is_loopback(),
                Some(Host::Ipv6(address)) => address.is_loopback(),
                name => name == Some(Host::Domain("localhost")),
            };
            ensure!(self.tls.is_none(), "it has `tls`, so its URL must start with https");
            ensure!(
                self.credentials.is_none() || is_local,
                "its credentials would cross the network unencrypted: use https"
            );
        }
        Ok(())
    }

    /// Reads its certificates and credentials, so that renewed ones need no restart.
    pub fn route(&self, calling: &AeTitle, timeout: Duration) -> anyhow::Result<Route> {
        Ok(match &self.address {
            Address::Dimse(called) => {
                let tls = self.tls.as_ref().map(|tls| tls.connector(called.host())).transpose()?;
                Route::Dimse(Link {
                    calling: calling.clone(),
                    called: called.clone(),
                    tls,
                    timeout,
                })
            }
            Address::Web(url) => {
                let tls = self.tls.clone().unwrap_or_default();
                Route::Web(Web::new(url, &tls, self.credentials.as_ref(), timeout)?)
            }
        })
    }
}

/// `AE@HOST:PORT`, or the URL of a DICOMweb service.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Address {
    /// For C-STORE.
    Dimse(Endpoint),
    /// For STOW-RS. It holds no secret.
    Web(Url),
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.contains("://") {
            return text.parse().map(Self::Dimse);
        }
        // No message repeats the URL, which may hold a password.
        let url = Url::parse(text).map_err(|error| format!("the URL is invalid: {error}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            Err("a URL starts with https or http; for DICOM, write AE@HOST:PORT".into())
        } else if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            Err("a URL may hold no user, password or query: use `credentials`".into())
        } else {
            Ok(Self::Web(url))
        }
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dimse(endpoint) => endpoint.fmt(formatter),
            Self::Web(url) => url.fmt(formatter),
        }
    }
}
