//! RevCT's published files become a bundle, from a folder or from the hub.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::Error;
use super::bundle::{self, Bundle, WEIGHTS};
use super::import::{checking_engine, read_json, read_variant};
use super::manifest::{FORMAT, Manifest, Network, Provenance, Threshold};
use super::scope::Scope;
use crate::atomic;
use crate::hub::Hub;
use crate::label::Label;
use crate::nn::{self, ColipriConfig, RevCt, RevCtConfig, SafetensorsFile};
use crate::volume::{Direction, Grid, Sampling};

const CONFIG: &str = "config.json";

/// One version of RevCT's files.
#[derive(Debug, Clone, Copy)]
pub struct Release<'a> {
    /// Its name and revision on the hub.
    pub model: &'a str,
    /// The hash of its weights.
    pub sha256: &'a str,
}

/// The version that this release of ctscribe pulls, and knows as published.
pub const REV_CT: Release = Release {
    model: "hcltech-robotics/rev-ct@v0.3.2",
    sha256: "2c9c145ac97f96847c5a8b106e44680703a88cb898e793d9cb238271f2802380",
};

/// The optional `variant.json`: where other weights depart from the published model.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Variant {
    scope: Scope,
    preprocessing: Grid,
    heads: usize,
}

impl Default for Variant {
    fn default() -> Self {
        let preprocessing = Grid {
            axes: [Direction::Right, Direction::Anterior, Direction::Superior],
            shape: [192; 3],
            spacing_mm: [2.0; 3],
            window_hu: [-1000.0, 1000.0],
            range: [-1.0, 1.0],
            sampling: Sampling::Torchio,
        };
        Self { scope: Scope::CT_RATE, preprocessing, heads: 12 }
    }
}

/// What is read of `config.json`.
#[derive(Deserialize)]
struct Config {
    labels: Vec<Label>,
}

impl Release<'_> {
    /// Downloads the files and installs them in `folder`. No second copy of them stays.
    pub fn pull(&self, hub: &Hub, folder: &Path) -> anyhow::Result<Bundle> {
        atomic::check_vacant(folder)?;
        let (config, weights) = (hub.file(self.model, CONFIG)?, hub.file(self.model, WEIGHTS)?);
        let installed = self.install(config.parent().expect("a file has a folder"), folder);
        // Only weights that are known to be right are worth keeping for another try.
        hub.forget(&config)?;
        if let Ok(_) | Err(Error::NotPublished { .. }) = installed {
            hub.forget(&weights)?;
        }
        installed.map_err(|error| match error {
            Error::NotPublished { found } => anyhow::anyhow!(
                "the download has the SHA-256 {found}, and not {}, so it was deleted",
                self.sha256
            ),
            other => other.into(),
        })
    }

    /// As [`Self::import`], for a folder whose bundle is used unasked: it takes no other weights.
    pub fn install(&self, source: &Path, folder: &Path) -> Result<Bundle, Error> {
        let found = bundle::sha256(&source.join(WEIGHTS))?;
        if found != self.sha256 {
            return Err(Error::NotPublished { found });
        }
        self.bundle(source, folder, found)
    }

    /// Makes a bundle from a folder of `config.json` and `model.safetensors`.
    pub fn import(&self, source: &Path, folder: &Path) -> Result<Bundle, Error> {
        self.bundle(source, folder, bundle::sha256(&source.join(WEIGHTS))?)
    }

    fn bundle(&self, source: &Path, folder: &Path, sha256: String) -> Result<Bundle, Error> {
        let (weights, config) = (source.join(WEIGHTS), source.join(CONFIG));
        let Config { labels: rows } = read_json(&config)?;
        let published = sha256 == self.sha256;
        // The hash does not cover this file, and another order would swap the findings.
        if published && rows != Label::ALL {
            return Err(Error::reading(config)(
                "its labels are not those of the published weights",
            ));
        }
        let Variant { scope, preprocessing, heads } = read_variant(source)?;
        let file = SafetensorsFile::open(&weights).map_err(Error::reading(&weights))?;
        let colipri = ColipriConfig::of(&file, heads).map_err(Error::reading(&weights))?;
        let network = RevCtConfig { colipri, rows };
        let mut manifest = Manifest {
            format: FORMAT,
            name: if published { "RevCT" } else { "RevCT (unverified weights)" }.into(),
            scope,
            preprocessing,
            network: Network::RevCt(network.clone()),
            labels: Threshold::all([0.0; 18]),
            provenance: Provenance {
                made_by: concat!("ctscribe ", env!("CARGO_PKG_VERSION"), " model import rev-ct")
                    .into(),
                source_sha256: sha256,
                published: Some(published),
                split_seed: None,
            },
            sha256: BTreeMap::new(),
            evaluation: None,
        };
        manifest.check().map_err(Error::reading(source))?;

        let thresholds = || -> Result<_, nn::Error> {
            file.check_finite()?;
            let network =
                RevCt::load(&file, &network, &manifest.preprocessing, &checking_engine()?);
            Ok(network?.thresholds())
        };
        manifest.labels = Threshold::all(thresholds().map_err(Error::reading(source))?);
        // Unchanged, so that anyone can check the bundle against the published hash.
        Bundle::create(folder, manifest, |partial| {
            Ok(fs::copy(weights, partial.join(WEIGHTS)).map(drop)?)
        })
    }
}
