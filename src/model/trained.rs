//! What training makes becomes a bundle.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::bundle::{self, Bundle, TOKENIZER, WEIGHTS};
use super::manifest::{FORMAT, Manifest, Network, Provenance, Threshold};
use super::{Error, Options, Scope};
use crate::nn::{self, Architecture, Colipri, ColipriConfig, Engine, SafetensorsFile};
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
            network: Network::CtAgrg(network),
            labels: Threshold::all([0.5; 18]),
            provenance: Provenance::default(),
            sha256: BTreeMap::new(),
            evaluation: None,
        };
        manifest.check().map_err(anyhow::Error::from_boxed)?;
        Ok(manifest)
    }
}

impl Bundle {
    /// Checks the bundle's hashes, and loads its encoder alone.
    pub fn colipri(&self, sizes: ColipriConfig, options: Options) -> Result<Colipri, Error> {
        self.verify()?;
        let (shape, engine) = (self.manifest.preprocessing.shape, Engine::choose(options)?);
        Ok(Colipri::new(&self.weights()?, sizes, shape, &engine)?)
    }

    /// A bundle of the weights that `save` writes, which were taken from `checkpoint`, and of the
    /// encoder of `frozen`.
    pub fn of_trained(
        folder: &Path,
        mut manifest: Manifest,
        checkpoint: &Path,
        frozen: Option<&Self>,
        tokenizer_json: &str,
        save: impl FnOnce(&Path) -> Result<(), nn::Error>,
    ) -> Result<Self, Error> {
        manifest.provenance.source_sha256 = bundle::sha256(checkpoint)?;
        Self::create(folder, manifest, |partial| {
            fs::write(partial.join(TOKENIZER), tokenizer_json)?;
            let (weights, learned) = (partial.join(WEIGHTS), partial.join("learned"));
            let Some(frozen) = frozen else { return Ok(save(&weights)?) };
            save(&learned)?;
            SafetensorsFile::open(&learned)?.save_with(
                &frozen.weights()?,
                Colipri::has,
                &weights,
            )?;
            Ok(fs::remove_file(&learned)?)
        })
    }

    /// A copy of the bundle `source`, under another manifest.
    pub fn derived(folder: &Path, manifest: Manifest, source: &Path) -> Result<Self, Error> {
        let files = manifest.network.files();
        Self::create(folder, manifest, |partial| {
            let copy = |name| fs::copy(source.join(name), partial.join(name)).map(drop);
            Ok(files.iter().try_for_each(copy)?)
        })
    }
}
