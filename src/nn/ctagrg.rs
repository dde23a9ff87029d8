//! CT-AGRG: an encoder, a head for each label, and a decoder that describes one label at a time.

use serde::{Deserialize, Serialize};

use super::Error;
use super::beam::Search;
use super::classifier::{Classifier, EncoderConfig, HeadsConfig, Reading};
use super::describer::Describer;
use super::engine::Engine;
use super::gpt2::Gpt2Config;
use super::weights::{Store, Weights};
use crate::label::Label;
use crate::volume::Grid;

/// The sizes of a CT-AGRG.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    /// From a volume to one vector.
    pub encoder: EncoderConfig,
    /// From that vector to scores and to the decoder's conditions.
    pub heads: HeadsConfig,
    /// From a condition to tokens.
    pub decoder: Gpt2Config,
    /// How tokens are chosen.
    pub search: Search,
}

impl Architecture {
    /// Refuses sizes that do not fit each other or the grid, before any tensor is read or made.
    pub fn check(&self, grid: &Grid) -> Result<(), Error> {
        let HeadsConfig { embedding, hidden, conditioning: [first, second], .. } = self.heads;
        if [embedding, hidden, first, second, self.encoder.features()].contains(&0) {
            return Err(Error::Sizes("a layer has a width of zero"));
        }
        match self.encoder {
            EncoderConfig::CtNet(config) => config.check(grid.shape)?,
            EncoderConfig::CtVit(config) => config.check(grid.shape)?,
            EncoderConfig::Colipri(config) => config.check(grid.shape)?,
        }
        self.decoder.check(self.search)
    }

    /// The length of what the decoder is told of a scan and a label.
    pub(super) fn embedding(&self) -> usize {
        if self.heads.multi_task { self.heads.embedding } else { self.encoder.features() }
    }
}

/// The whole network, ready to run.
pub struct CtAgrg {
    classifier: Classifier,
    describer: Describer,
}

impl CtAgrg {
    /// Reads every tensor that the network needs, and refuses by name one that does not fit.
    pub fn load(
        store: &dyn Store,
        architecture: &Architecture,
        grid: &Grid,
        engine: Engine,
    ) -> Result<Self, Error> {
        architecture.check(grid)?;
        let weights = Weights::new(store, &engine);
        Ok(Self {
            classifier: Classifier::load(&weights, architecture.encoder, architecture.heads, grid)?,
            describer: Describer::load(&weights, architecture)?,
        })
    }

    /// Scores a volume on the network's grid.
    pub fn classify(&self, volume: Vec<f32>) -> Result<Reading, Error> {
        self.classifier.read(volume)
    }

    /// The tokens of each label's finished beams, the best first. All labels are one batch.
    pub fn describe(&self, scan: &Reading, labels: &[Label]) -> Result<Vec<Vec<Vec<u32>>>, Error> {
        if labels.is_empty() {
            return Ok(Vec::new());
        }
        let embeddings = labels.iter().flat_map(|&label| &scan.embeddings[label as usize]);
        self.describer.generate(embeddings.copied().collect(), labels)
    }
}
