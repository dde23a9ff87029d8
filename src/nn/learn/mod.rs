//! CT-AGRG's three stages of training, on the same networks that serve.

mod parameters;

use std::path::Path;

use burn::tensor::Tensor;
use burn::tensor::activation::log_sigmoid;

pub(super) use self::parameters::{Parameters, Pass, Start};
use super::Error;
use super::classifier::{self, Classifier, EncoderConfig, HeadsConfig};
use super::ctagrg::Architecture;
use super::describer::{self, Describer};
use super::engine::{Device, Engine, Options, Precision};
use super::files::Shards;
use super::ops;
use super::weights::{Store, Weights};
use crate::label::Label;
use crate::volume::Grid;

const LABELS: usize = Label::ALL.len();

/// What is being learned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The encoder, under one head for all labels.
    Pretrain,
    /// The encoder, under a head for each label.
    Heads,
    /// The sentences, from embeddings that stay as they are.
    Decoder {
        /// Whether GPT-2's own weights stay too, so that only the way into it learns.
        frozen: bool,
    },
}

/// Published weights to start from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pretrained {
    /// A ResNet-18 with the names of torchvision and timm.
    ResNet,
    /// A GPT-2 with the names of transformers.
    Gpt2,
}

/// One example for the decoder.
#[derive(Debug, Clone, PartialEq)]
pub struct Sentence {
    /// What it describes.
    pub label: Label,
    /// That label's embedding of the scan.
    pub embedding: Vec<f32>,
    /// Without the start and the end token. Any past the search's limit are left out.
    pub tokens: Vec<u32>,
}

/// A CT-AGRG in training. COLIPRI does not learn, so with that encoder the learner takes its
/// features in place of volumes, and holds none of its weights.
pub struct Learner {
    architecture: Architecture,
    grid: Grid,
    /// How its classifier is served. Training itself is always in f32.
    options: Options,
    engine: Engine,
    parameters: Parameters,
    stage: Stage,
    dropout: f64,
}

impl Learner {
    /// Every weight starts as noise that `seed` chooses.
    pub fn new(
        architecture: &Architecture,
        grid: &Grid,
        device: Device,
        seed: u64,
    ) -> Result<Self, Error> {
        architecture.check(grid)?;
        let options = Options { device, ..Options::default() };
        let engine = Engine::choose(Options { precision: Precision::F32, ..options })?;
        let (architecture, grid) = (architecture.clone(), grid.clone());
        let parameters = Parameters::new(engine.clone(), seed);
        Ok(Self {
            architecture,
            grid,
            options,
            engine,
            parameters,
            stage: Stage::Pretrain,
            dropout: 0.0,
        })
    }

    /// Takes a part's weights from a safetensors file, or from any other as PyTorch saves them.
    pub fn adopt(&mut self, part: Pretrained, file: &Path) -> Result<(), Error> {
        let store = Shards::open(&[file])?;
        match part {
            Pretrained::ResNet => {
                if !matches!(self.architecture.encoder, EncoderConfig::CtNet(_)) {
                    return Err(Error::Sizes("only CT-Net has a ResNet to start from"));
                }
                self.build_classifier(&self.idle_pass(), self.heads())?;
                self.parameters.adopt(&store, resnet_name)
            }
            Pretrained::Gpt2 => {
                self.build_describer(&self.idle_pass())?;
                // A file of the model with its head has this before each name.
                let prefix = if store.read("ln_f.bias").is_ok() { "" } else { "transformer." };
                self.parameters.adopt(&store, |name| Some(format!("{prefix}{}", gpt2_name(name)?)))
            }
        }
    }

    /// Starts a stage, with a fresh optimiser. `dropout` is that of the classification heads.
    pub fn begin(&mut self, stage: Stage, dropout: f64) {
        (self.stage, self.dropout) = (stage, dropout);
        self.parameters.forget_moments();
    }

    /// Adds the gradients of a batch of volumes, and returns its binary cross-entropy: the mean
    /// over the labels in pre-training, and their sum afterwards.
    pub fn learn_labels(
        &mut self,
        volumes: Vec<Vec<f32>>,
        labels: &[[bool; LABELS]],
    ) -> Result<f32, Error> {
        let pass = self.parameters.pass(|name| name.starts_with(classifier::NAME), self.dropout);
        let (logits, _) = self.build_classifier(&pass, self.heads())?.forward(volumes);
        let signs = labels.as_flattened().iter().map(|&present| if present { 1.0 } else { -1.0 });
        let loss =
            log_sigmoid(logits * self.engine.floats(signs.collect(), [labels.len(), LABELS]))
                .mean()
                .neg();
        let loss = if self.stage == Stage::Pretrain { loss } else { loss * LABELS as f32 };
        let leaves = pass.into_leaves();
        self.parameters.learn(loss, leaves)
    }

    /// Adds the gradients of a batch of sentences, and returns the mean cross-entropy of its tokens.
    pub fn learn_sentences(&mut self, sentences: &[Sentence]) -> Result<f32, Error> {
        let learns: fn(&str) -> bool = match self.stage {
            Stage::Decoder { frozen: true } => |name| gpt2_name(name).is_none(),
            _ => |_| true,
        };
        let pass = self.parameters.pass(learns, 0.0);
        let loss = self.loss_of(&pass, sentences)?;
        let leaves = pass.into_leaves();
        self.parameters.learn(loss, leaves)
    }

    /// The same loss, with nothing learned.
    pub fn sentence_loss(&self, sentences: &[Sentence]) -> Result<f32, Error> {
        Ok(ops::to_vec(self.loss_of(&self.idle_pass(), sentences)?)[0])
    }

    /// One step of AdamW, on the mean of the gradients since the last.
    pub fn step(&mut self, learning_rate: f64, weight_decay: f64) {
        self.parameters.step(learning_rate, weight_decay);
    }

    /// The encoder and this stage's heads, as they would be served now.
    pub fn classifier(&self) -> Result<Classifier, Error> {
        self.build_classifier(&self.idle_pass(), self.heads())?;
        let engine = Engine::choose(self.options)?;
        self.load_classifier(&Weights::new(&self.parameters, &engine), self.heads())
    }

    /// Writes the weights and the optimiser's state. Call it after a step.
    pub fn save_state(&self, path: &Path) -> Result<(), Error> {
        self.parameters.save_state(path)
    }

    /// Goes on from a saved state. Call it after [`Self::begin`].
    pub fn restore_state(&mut self, path: &Path) -> Result<(), Error> {
        self.parameters.restore_state(path)
    }

    /// Writes the weights that a bundle holds.
    pub fn save_weights(&self, path: &Path) -> Result<(), Error> {
        let heads = self.architecture.heads;
        self.build_classifier(&self.idle_pass(), heads)?;
        self.build_describer(&self.idle_pass())?;
        let spent = format!("{}.{}.", classifier::NAME, classifier::SHARED_HEAD);
        self.parameters.save_values(path, |name| !(heads.multi_task && name.starts_with(&spent)))
    }

    fn heads(&self) -> HeadsConfig {
        let heads = self.architecture.heads;
        HeadsConfig { multi_task: heads.multi_task && self.stage != Stage::Pretrain, ..heads }
    }

    fn idle_pass(&self) -> Pass<'_> {
        self.parameters.pass(|_| false, 0.0)
    }

    fn build_classifier(&self, pass: &Pass, heads: HeadsConfig) -> Result<Classifier, Error> {
        self.load_classifier(&Weights::learning(pass, &self.engine), heads)
    }

    fn load_classifier(&self, weights: &Weights, heads: HeadsConfig) -> Result<Classifier, Error> {
        match self.architecture.encoder {
            EncoderConfig::Colipri(sizes) => {
                Classifier::heads_alone(weights, sizes.features, heads)
            }
            encoder => Classifier::load(weights, encoder, heads, &self.grid),
        }
    }

    fn build_describer(&self, pass: &Pass) -> Result<Describer, Error> {
        Describer::load(&Weights::learning(pass, &self.engine), &self.architecture)
    }

    fn loss_of(&self, pass: &Pass, sentences: &[Sentence]) -> Result<Tensor<1>, Error> {
        let vocabulary = self.architecture.decoder.vocabulary;
        if sentences.iter().flat_map(|it| &it.tokens).any(|&token| token as usize >= vocabulary) {
            return Err(Error::Sizes("the tokenizer has more tokens than the decoder"));
        }
        let embeddings = sentences.iter().flat_map(|it| it.embedding.iter().copied()).collect();
        let embeddings =
            self.engine.floats(embeddings, [sentences.len(), self.architecture.embedding()]);
        let (labels, tokens): (Vec<_>, Vec<_>) =
            sentences.iter().map(|it| (it.label, &it.tokens[..])).unzip();
        Ok(self.build_describer(pass)?.loss(embeddings, &labels, &tokens))
    }
}

/// A tensor's name in torchvision's ResNet, whose children CT-Net numbers.
fn resnet_name(name: &str) -> Option<String> {
    let trunk = name.strip_prefix(classifier::NAME)?.strip_prefix(".encoder.features.")?;
    let (child, rest) = trunk.split_once('.')?;
    Some(match child.parse::<usize>().ok()? {
        0 => format!("conv1.{rest}"),
        1 => format!("bn1.{rest}"),
        child => format!("layer{}.{rest}", child - 3),
    })
}

/// A tensor's name in GPT-2, unless it is one that CT-AGRG adds.
fn gpt2_name(name: &str) -> Option<&str> {
    let name = name.strip_prefix(describer::NAME)?.strip_prefix(".gpt.")?;
    (!name.contains(".uk.") && !name.contains(".uv.")).then_some(name)
}
