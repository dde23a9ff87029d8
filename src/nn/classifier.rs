//! From a volume to a score and an embedding for each label.

use burn::tensor::Tensor;
use burn::tensor::activation::sigmoid;
use serde::{Deserialize, Serialize};

use super::Error;
use super::activation::Activation;
use super::colipri::{Colipri, ColipriConfig};
use super::ctnet::{CtNet, CtNetConfig};
use super::ctvit::{CtVit, CtVitConfig};
use super::engine::Engine;
use super::ops::{self, Dropout, Linear};
use super::weights::Weights;
use crate::label::Label;
use crate::volume::Grid;

/// What its tensors' names begin with.
pub const NAME: &str = "visual_encoder";
/// Within that, the one head for all labels.
pub const SHARED_HEAD: &str = "head";
const LABELS: usize = Label::ALL.len();

/// The kinds of encoder.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum EncoderConfig {
    /// A ResNet on triplets of slices.
    CtNet(CtNetConfig),
    /// A transformer on blocks of voxels.
    CtVit(CtVitConfig),
    /// RevCT's transformer, in which every block of voxels attends to every other.
    Colipri(ColipriConfig),
}

impl EncoderConfig {
    /// The length of the vector that describes a scan.
    pub(super) fn features(self) -> usize {
        match self {
            Self::CtNet(config) => config.features,
            Self::CtVit(config) => config.width,
            Self::Colipri(config) => config.features,
        }
    }
}

/// The layers between the encoder and the decoder.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeadsConfig {
    /// The length of each label's embedding.
    pub embedding: usize,
    /// The hidden width of each label's classifier. The shared head has four times that, then that.
    pub hidden: usize,
    /// The hidden widths of the conditioning MLP.
    pub conditioning: [usize; 2],
    /// Whether each label has a head and an embedding of its own. Without, the head of the
    /// pre-training gives the scores, and the encoder's vector stands for every label.
    #[serde(default = "on")]
    pub multi_task: bool,
    /// Whether each label's embedding has a slot of its own in the conditioning MLP.
    #[serde(default = "on")]
    pub multi_embedding: bool,
}

fn on() -> bool {
    true
}

/// What the classifier makes of a scan. Both are in label order.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    /// From 0 to 1.
    pub scores: Vec<f32>,
    /// What the decoder is told.
    pub embeddings: Vec<Vec<f32>>,
}

/// An encoder and its heads.
pub struct Classifier {
    engine: Engine,
    encoder: Encoder,
    heads: Heads,
}

enum Encoder {
    CtNet(Box<CtNet>),
    CtVit(Box<CtVit>),
    Colipri(Box<Colipri>),
    /// The inputs are not volumes, but the features that an encoder has made of them.
    Done,
}

#[expect(clippy::large_enum_variant, reason = "a model has one")]
enum Heads {
    Shared(Head),
    PerLabel { embed: Box<Linear>, heads: Vec<Head> },
}

impl Classifier {
    pub(super) fn load(
        weights: &Weights,
        config: EncoderConfig,
        heads: HeadsConfig,
        grid: &Grid,
    ) -> Result<Self, Error> {
        let inner = weights.at(NAME).at("encoder");
        let encoder = match config {
            EncoderConfig::CtNet(config) => {
                Encoder::CtNet(CtNet::load(&inner, config, grid.shape, grid.range[0])?.into())
            }
            EncoderConfig::CtVit(config) => {
                Encoder::CtVit(CtVit::load(&inner, config, grid.shape)?.into())
            }
            EncoderConfig::Colipri(config) => {
                Encoder::Colipri(Colipri::load(weights, config, grid.shape)?.into())
            }
        };
        Ok(Self { encoder, ..Self::heads_alone(weights, config.features(), heads)? })
    }

    /// A classifier that takes an encoder's features where others take volumes.
    pub(super) fn heads_alone(
        weights: &Weights,
        features: usize,
        heads: HeadsConfig,
    ) -> Result<Self, Error> {
        let (weights, HeadsConfig { embedding, hidden, .. }) = (weights.at(NAME), heads);
        let heads = if heads.multi_task {
            let head =
                |label| Head::load(&weights.at("heads_out").at(label), &[embedding, hidden], 1);
            Heads::PerLabel {
                embed: weights.at("heads_in.0").linear(features, LABELS * embedding)?.into(),
                heads: (0..LABELS).map(head).collect::<Result<_, _>>()?,
            }
        } else {
            Heads::Shared(Head::load(
                &weights.at(SHARED_HEAD),
                &[features, 4 * hidden, hidden],
                LABELS,
            )?)
        };
        Ok(Self { engine: weights.engine.clone(), encoder: Encoder::Done, heads })
    }

    /// The logits, `[scans, labels]`, and each label's embeddings, `[scans, embedding]`.
    pub(super) fn forward(&self, volumes: Vec<Vec<f32>>) -> (Tensor<2>, Vec<Tensor<2>>) {
        let engine = &self.engine;
        let features = match &self.encoder {
            Encoder::CtNet(encoder) => encoder.forward(engine, volumes),
            Encoder::CtVit(encoder) => encoder.forward(engine, &volumes),
            Encoder::Colipri(encoder) => {
                Tensor::cat(volumes.into_iter().map(|it| encoder.forward(it)).collect(), 0)
            }
            Encoder::Done => engine.floats(volumes.concat(), [volumes.len(), volumes[0].len()]),
        };
        match &self.heads {
            Heads::Shared(head) => (head.forward(engine, features.clone()), vec![features; LABELS]),
            Heads::PerLabel { embed, heads } => {
                let embeddings = embed.forward(features, None, Activation::Relu).chunk(LABELS, 1);
                let logits =
                    heads.iter().zip(&embeddings).map(|(head, x)| head.forward(engine, x.clone()));
                (Tensor::cat(logits.collect(), 1), embeddings)
            }
        }
    }

    /// Reads a volume on the network's grid.
    pub fn read(&self, volume: Vec<f32>) -> Result<Reading, Error> {
        let (logits, embeddings) = self.forward(vec![volume]);
        // One read from the device.
        let all = ops::to_vec(Tensor::cat([vec![sigmoid(logits)], embeddings].concat(), 1));
        let (scores, embeddings) = all.split_at(LABELS);
        // A NaN is over no threshold, and would read as an absent finding.
        if scores.iter().any(|score| score.is_nan()) {
            return Err(Error::NotFinite);
        }
        let embeddings = embeddings.chunks(embeddings.len() / LABELS).map(Vec::from).collect();
        Ok(Reading { scores: scores.into(), embeddings })
    }
}

/// Linear layers with a ReLU and dropout between them, numbered as in a `Sequential` of those.
struct Head {
    hidden: Vec<(Linear, Dropout)>,
    last: Linear,
}

impl Head {
    fn load(weights: &Weights, widths: &[usize], outputs: usize) -> Result<Self, Error> {
        let hidden = widths.windows(2).enumerate().map(|(index, pair)| {
            let weights = weights.at(3 * index);
            Ok((weights.linear(pair[0], pair[1])?, weights.dropout()))
        });
        let hidden = hidden.collect::<Result<Vec<_>, Error>>()?;
        let last = weights.at(3 * hidden.len()).linear(widths[hidden.len()], outputs)?;
        Ok(Self { hidden, last })
    }

    fn forward(&self, engine: &Engine, x: Tensor<2>) -> Tensor<2> {
        let x = self.hidden.iter().fold(x, |x, (layer, dropout)| {
            dropout.forward(engine, layer.forward(x, None, Activation::Relu))
        });
        self.last.forward(x, None, Activation::None)
    }
}
