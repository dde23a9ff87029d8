//! What training makes becomes a bundle.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::bundle::{self, Bundle, TOKENIZER, WEIGHTS};
use super::manifest::{FORMAT, Manifest, Provenance, Threshold};
use super::{Error, Scope};
use crate::label::Label;
use crate::nn::{self, Architecture};
use crate::volume::Grid;

impl Manifest {
    /// As far as it is known before training: each threshold is 0.5, and it has no provenance.
    pub fn untrained(
        name: &str,
        scope: Scope,
        preprocessing: Grid,
        network: Architecture,
    ) -> anyhow::Result<Self> {
        let manifest = Self {
            format: FORMAT,
            name: name.into(),
            scope,
            preprocessing,
            network,
            labels: Label::ALL.map(|label| Threshold { label, threshold: 0.5 }).into(),
            provenance: Provenance::default(),
            sha256: BTreeMap::new(),
            evaluation: None,
        };
        manifest.check().map_err(anyhow::Error::from_boxed)?;
        Ok(manifest)
    }
}

impl Bundle {
    /// A bundle of the weights that `save` writes, which were taken from `checkpoint`.
    pub fn of_trained(
        folder: &Path,
        mut manifest: Manifest,
        checkpoint: &Path,
        tokenizer_json: &str,
        save: impl FnOnce(&Path) -> Result<(), nn::Error>,
    ) -> Result<Self, Error> {
        manifest.provenance.source_sha256 = bundle::sha256(checkpoint)?;
        Self::create(folder, manifest, |partial| {
            save(&partial.join(WEIGHTS)).map_err(Error::writing(folder))?;
            fs::write(partial.join(TOKENIZER), tokenizer_json).map_err(Error::writing(folder))
        })
    }

    /// A copy of the bundle `source`, under another manifest.
    pub fn derived(folder: &Path, manifest: Manifest, source: &Path) -> Result<Self, Error> {
        Self::create(folder, manifest, |partial| {
            let copy = |name| fs::copy(source.join(name), partial.join(name)).map(drop);
            [WEIGHTS, TOKENIZER].into_iter().try_for_each(copy).map_err(Error::writing(folder))
        })
    }
}
