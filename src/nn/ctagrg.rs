//! CT-AGRG: an encoder, a head for each label, and a decoder that describes one label at a time.

use burn::tensor::Tensor;
use burn::tensor::activation::sigmoid;
use ndarray::Axis;
use serde::{Deserialize, Serialize};

use super::Error;
use super::activation::Activation;
use super::beam::Search;
use super::ctnet::{CtNet, CtNetConfig};
use super::engine::Engine;
use super::gpt2::{Gpt2, Gpt2Config};
use super::ops::{self, Linear};
use super::weights::{Store, Weights};
use crate::label::Label;
use crate::volume::Grid;

const LABELS: usize = Label::ALL.len();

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

/// The kinds of encoder.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum EncoderConfig {
    /// A ResNet on triplets of slices.
    CtNet(CtNetConfig),
}

/// The sizes of the layers between the encoder and the decoder.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeadsConfig {
    /// The length of each label's embedding.
    pub embedding: usize,
    /// The hidden width of each label's classifier.
    pub hidden: usize,
    /// The hidden widths of the conditioning MLP.
    pub conditioning: [usize; 2],
}

/// The whole network, ready to run.
pub struct CtAgrg {
    engine: Engine,
    encoder: CtNet,
    embed: Linear,
    classifiers: Vec<[Linear; 2]>,
    conditioning: Conditioning,
    decoder: Gpt2,
}

/// What the heads make of a scan.
pub struct Classified {
    /// From 0 to 1, in label order.
    pub scores: Vec<f32>,
    /// `[labels, embedding]`.
    embeddings: Tensor<2>,
}

impl CtAgrg {
    /// Reads every tensor that the network needs, and refuses by name one that does not fit.
    pub fn load(
        store: &dyn Store,
        architecture: &Architecture,
        grid: &Grid,
        engine: Engine,
    ) -> Result<Self, Error> {
        let Architecture { encoder: EncoderConfig::CtNet(encoder), heads, decoder, search } =
            *architecture;
        let weights = Weights::new(store, &engine);
        let (visual, language) = (weights.at("visual_encoder"), weights.at("language_model"));
        let classifier = |label| {
            let weights = visual.at("heads_out").at(label);
            Ok([
                weights.at(0).linear(heads.embedding, heads.hidden)?,
                weights.at(3).linear(heads.hidden, 1)?,
            ])
        };
        Ok(Self {
            encoder: CtNet::load(&visual.at("encoder"), encoder, grid.shape, grid.range[0])?,
            embed: visual.at("heads_in.0").linear(encoder.features, LABELS * heads.embedding)?,
            classifiers: (0..LABELS).map(classifier).collect::<Result<_, Error>>()?,
            conditioning: Conditioning::load(
                &language.at("feature_space_transformation_nn"),
                heads,
                decoder.width,
            )?,
            decoder: Gpt2::load(&language.at("gpt"), decoder, search)?,
            engine,
        })
    }

    /// Scores a volume on the network's grid.
    pub fn classify(&self, volume: Vec<f32>) -> Result<Classified, Error> {
        let features = self.encoder.forward(&self.engine, volume);
        let embeddings =
            self.embed.forward(features, None, Activation::Relu).reshape([LABELS as i64, -1]);
        let logits = self.classifiers.iter().enumerate().map(|(label, [hidden, last])| {
            let x = hidden.forward(embeddings.clone().narrow(0, label, 1), None, Activation::Relu);
            last.forward(x, None, Activation::None)
        });
        let scores = ops::to_vec(sigmoid(Tensor::cat(logits.collect(), 0)));
        // A NaN is over no threshold, and would read as an absent finding.
        if scores.iter().any(|score| score.is_nan()) {
            return Err(Error::NotFinite);
        }
        Ok(Classified { scores, embeddings })
    }

    /// The tokens of each label's finished beams, the best first. All labels are one batch.
    pub fn describe(
        &self,
        scan: &Classified,
        labels: &[Label],
    ) -> Result<Vec<Vec<Vec<u32>>>, Error> {
        if labels.is_empty() {
            return Ok(Vec::new());
        }
        self.decoder.generate(&self.engine, self.conditioning.forward(&scan.embeddings, labels))
    }
}

/// The paper puts a label's embedding in its own slot of a vector of zeros, so only that slot's
/// columns of the first layer count. They are kept as one layer a label.
struct Conditioning {
    slots: Vec<Linear>,
    middle: Linear,
    last: Linear,
}

impl Conditioning {
    fn load(weights: &Weights, config: HeadsConfig, outputs: usize) -> Result<Self, Error> {
        let [first, second] = config.conditioning;
        let (weight, bias) = (
            weights.get("0.weight", [first, LABELS * config.embedding])?,
            weights.get("0.bias", [first])?,
        );
        let weight = weight.view();
        let slots = weight.axis_chunks_iter(Axis(1), config.embedding);
        Ok(Self {
            slots: slots.map(|slot| Linear::new(weights.engine, slot, bias.view())).collect(),
            middle: weights.at(2).linear(first, second)?,
            last: weights.at(4).linear(second, outputs)?,
        })
    }

    /// `[18, embedding]` to `[labels, outputs]`.
    fn forward(&self, embeddings: &Tensor<2>, labels: &[Label]) -> Tensor<2> {
        let rows = labels.iter().map(|&label| {
            let embedding = embeddings.clone().narrow(0, label as usize, 1);
            self.slots[label as usize].forward(embedding, None, Activation::Relu)
        });
        let x = self.middle.forward(Tensor::cat(rows.collect(), 0), None, Activation::Relu);
        self.last.forward(x, None, Activation::None)
    }
}
