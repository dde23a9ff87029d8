//! The node's settings, and the file that holds them. `config/ctscribe.toml` explains each.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;

use crate::dimse::AeTitle;
use crate::model::{Device, Precision};
use crate::pipeline::Destination;
use crate::receive::Sender;

/// Everything that can be set.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Config {
    pub ae_title: AeTitle,
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    pub database_url: Option<Secret>,
    pub model: Option<PathBuf>,
    pub device: Device,
    pub precision: Precision,
    pub quiet_seconds: u32,
    pub patience_seconds: u32,
    pub timeout_seconds: NonZeroU32,
    pub max_associations: NonZeroU16,
    pub senders: Vec<Sender>,
    pub destinations: BTreeMap<String, Destination>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            ae_title: "CTSCRIBE".parse().expect("a valid title"),
            listen: (Ipv4Addr::LOCALHOST, 11112).into(),
            data_dir: "ctscribe-data".into(),
            database_url: None,
            model: None,
            device: Device::default(),
            precision: Precision::default(),
            quiet_seconds: 10,
            patience_seconds: 600,
            timeout_seconds: NonZeroU32::new(60).expect("not zero"),
            max_associations: NonZeroU16::new(64).expect("not zero"),
            senders: Vec::new(),
            destinations: BTreeMap::new(),
        }
    }
}

impl Config {
    /// Reads a file. Its relative paths start at its own folder.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text =
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        // The parser's own message quotes the line, which may hold a password.
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("{}, line {}: {}", path.display(), before.split('\n').count(), error.message())
        })?;
        let folder = path.parent().unwrap_or(path);
        config.data_dir = folder.join(&config.data_dir);
        config.model = config.model.map(|model| folder.join(model));
        Ok(config)
    }

    /// Refuses settings that would be unsafe, or would do nothing.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.listen.ip().to_canonical().is_loopback() || !self.senders.is_empty(),
            "listening on {} would let other machines connect. Name them in the configuration file \
             first, as in:\n\n  [[senders]]\n  ae_title = \"CT1\"\n  address = \"10.1.2.3\"",
            self.listen
        );
        for (name, destination) in &self.destinations {
            // It is part of a job's key and of a queue's name.
            let is_plain = (1..=64).contains(&name.len()) && !name.contains(char::is_control);
            ensure!(is_plain, "a destination's name has 1 to 64 printable bytes, unlike {name:?}");
            ensure!(!destination.kinds.is_empty(), "the destination {name:?} has no kinds");
        }
        Ok(())
    }
}

/// Text that must stay out of logs.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret(pub String);

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<secret>")
    }
}
