//! The node's settings, and the file that holds them. `config/ctscribe.toml` explains each.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgConnectOptions;

use crate::admin;
use crate::deliver::Destination;
use crate::dimse::AeTitle;
use crate::impression;
use crate::model::{Device, Precision};
use crate::receive::{Sender, TlsPort, WebPort};
use crate::secret::Secret;
use crate::spool::{S3, Spool, Watermark};
use crate::tls;

/// Everything that can be set.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Config {
    pub role: Role,
    pub ae_title: AeTitle,
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    pub database_url: Option<Secret>,
    pub database_password_file: Option<PathBuf>,
    pub spool_dir: Option<PathBuf>,
    pub s3: Option<S3>,
    pub min_free_megabytes: u32,
    pub keep_reported_days: Option<u16>,
    pub keep_declined_days: Option<u16>,
    pub model: Option<PathBuf>,
    pub impression: impression::Settings,
    pub device: Device,
    pub precision: Precision,
    pub quiet_seconds: u32,
    pub patience_seconds: u32,
    pub timeout_seconds: NonZeroU32,
    pub analysis_timeout_seconds: NonZeroU32,
    pub max_associations: NonZeroU16,
    pub admin: admin::Settings,
    pub tls: Option<TlsPort>,
    pub dicomweb: Option<WebPort>,
    pub senders: Vec<Sender>,
    pub destinations: BTreeMap<String, Destination>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            role: Role::default(),
            ae_title: "CTSCRIBE".parse().expect("a valid title"),
            listen: (Ipv4Addr::LOCALHOST, 11112).into(),
            data_dir: "ctscribe-data".into(),
            database_url: None,
            database_password_file: None,
            spool_dir: None,
            s3: None,
            min_free_megabytes: 1000,
            keep_reported_days: None,
            keep_declined_days: None,
            model: None,
            impression: Default::default(),
            device: Device::default(),
            precision: Precision::default(),
            quiet_seconds: 10,
            patience_seconds: 600,
            timeout_seconds: NonZeroU32::new(60).expect("not zero"),
            analysis_timeout_seconds: NonZeroU32::new(900).expect("not zero"),
            max_associations: NonZeroU16::new(64).expect("not zero"),
            admin: admin::Settings::default(),
            tls: None,
            dicomweb: None,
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
            let line = before.split('\n').count();
            anyhow!("{}, line {line}: {}", path.display(), with_advice(error.message()))
        })?;
        let folder = path.parent().unwrap_or(path);
        config.data_dir = folder.join(&config.data_dir);
        config.model = config.model.map(|model| folder.join(model));
        config.impression.resolve_in(folder);
        let s3 =
            config.s3.iter_mut().flat_map(|it| [&mut it.secret_access_key_file, &mut it.ca_file]);
        let paths = [&mut config.database_password_file, &mut config.spool_dir];
        paths.into_iter().chain(s3).flatten().for_each(|path| *path = folder.join(&*path));
        config.admin.tls.iter_mut().for_each(|tls| tls.rebase(folder));
        config.tls.iter_mut().for_each(|it| it.rebase(folder));
        config.dicomweb.iter_mut().for_each(|it| it.rebase(folder));
        config.destinations.values_mut().for_each(|it| it.rebase(folder));
        Ok(config)
    }

    /// Where DICOM comes in, each with its TLS. The last is `listen`.
    pub fn dicom_ports(&self) -> Vec<(SocketAddr, Option<tls::Server>)> {
        let tls = self.tls.as_ref().map(TlsPort::server);
        match self.tls.as_ref().and_then(|it| it.listen) {
            Some(own) => vec![(own, tls), (self.listen, None)],
            None => vec![(self.listen, tls)],
        }
    }

    /// How to connect to the site's Postgres, unless the database is the private one.
    pub fn database(&self) -> anyhow::Result<Option<PgConnectOptions>> {
        let Some(Secret(url)) = &self.database_url else { return Ok(None) };
        let options: PgConnectOptions = url.parse().context("database_url is no Postgres URL")?;
        Ok(Some(match &self.database_password_file {
            Some(file) => options.password(&Secret::read(file)?.0),
            None => options,
        }))
    }

    /// Where the private cluster is, if it is used.
    pub fn postgres_folder(&self) -> PathBuf {
        self.data_dir.join("postgres")
    }

    /// Where the images and reports are, unless they are in a bucket.
    pub fn spool_folder(&self) -> Option<PathBuf> {
        let folder = self.spool_dir.clone().unwrap_or_else(|| self.data_dir.join("spool"));
        self.s3.is_none().then_some(folder)
    }

    /// The spool, with the watermark on its disk and on the private database's.
    pub fn open_spool(&self) -> anyhow::Result<Spool> {
        let private = self.database_url.is_none().then(|| self.postgres_folder());
        let watermark = Watermark {
            folders: self.spool_folder().into_iter().chain(private).collect(),
            min_free_bytes: u64::from(self.min_free_megabytes) * 1_000_000,
        };
        match &self.s3 {
            Some(s3) => Spool::in_bucket(s3, watermark),
            None => Spool::in_folder(&self.spool_folder().expect("there is no bucket"), watermark),
        }
    }

    /// Refuses settings that would be unsafe, or would do nothing.
    pub fn check(&self) -> anyhow::Result<()> {
        let ports = self.dicom_ports().into_iter().map(|(address, _)| address);
        let ports = ports.chain(self.dicomweb.as_ref().map(|it| it.listen)).collect_vec();
        let used = ports.iter().copied().filter(|_| self.role.receives());
        let used = used.chain(self.admin.listen.filter(|_| self.admin.enabled));
        for (one, other) in
            used.filter(|it| it.port() != 0).collect_vec().into_iter().tuple_combinations()
        {
            let overlap =
                one.ip() == other.ip() || [one, other].iter().any(|it| it.ip().is_unspecified());
            ensure!(
                one.port() != other.port() || !overlap,
                "the port {} is named twice; DICOM, TLS, DICOMweb and the admin page each need their own",
                one.port()
            );
        }
        for address in ports {
            ensure!(
                address.ip().to_canonical().is_loopback() || !self.senders.is_empty(),
                "listening on {address} would let other machines connect. Name them in the \
                 configuration file first, as in:\n\n  [[senders]]\n  ae_title = \"CT1\"\n  \
                 address = \"10.1.2.3\""
            );
        }
        let has_tls = self.tls.is_some() || self.dicomweb.iter().any(|it| it.tls.is_some());
        ensure!(
            has_tls || !self.senders.iter().any(|sender| sender.tls),
            "a sender has `tls = true`, and no port speaks TLS: add `[tls]`"
        );
        ensure!(
            self.role == Role::All || self.database_url.is_some(),
            "a {} shares its database with other processes, so it needs a database_url",
            self.role
        );
        ensure!(
            self.database_password_file.is_none() || self.database_url.is_some(),
            "database_password_file needs a database_url"
        );
        ensure!(self.s3.is_none() || self.spool_dir.is_none(), "set spool_dir or [s3], not both");
        for (name, destination) in &self.destinations {
            // It is part of a job's key and of a queue's name.
            let is_plain = (1..=64).contains(&name.len()) && !name.contains(char::is_control);
            ensure!(is_plain, "a destination's name has 1 to 64 printable bytes, unlike {name:?}");
            destination.check().with_context(|| format!("the destination {name:?}"))?;
        }
        self.admin.check()
    }
}

/// serde names the type that it wanted, and not how to write one.
fn with_advice(message: &str) -> String {
    let advice = [
        ("socket address", "give an IP address and a port, as in \"127.0.0.1:11112\""),
        ("map, expected a sequence", "a list's entries have double brackets, as in [[senders]]"),
        ("sequence, expected a map", "each entry has a name, as in [destinations.pacs]"),
    ];
    let found = advice.iter().find(|(sign, _)| message.contains(sign));
    found.map_or(message.into(), |(_, advice)| format!("{message}; {advice}"))
}

/// What a process does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Everything
    #[default]
    All,
    /// Takes images, and loads no model
    Receiver,
    /// Analyses, reports, delivers and purges, and takes no images
    Worker,
}

impl Role {
    /// Whether it takes images.
    pub fn receives(self) -> bool {
        self != Self::Worker
    }

    /// Whether it runs jobs.
    pub fn works(self) -> bool {
        self != Self::Receiver
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
