//! The file that says what to train, and how.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::Stage;
use super::bpe::MIN_VOCABULARY;
use super::schedule::Schedule;
use crate::model::Scope;
use crate::nn::{EncoderConfig, HeadsConfig};
use crate::volume::Grid;

/// A model and its schedules. `docs/training.md` describes each field.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// What reports call the model.
    pub name: String,
    /// Chooses the first weights, the dropout and the order of the examples.
    pub seed: u64,
    /// The longest time between checkpoints, but for the step that is under way.
    pub checkpoint_seconds: u64,
    /// The folder or hub name of a ResNet-18 for CT-Net to start from.
    pub resnet: Option<String>,
    /// The bundle that the encoder COLIPRI is taken from, if not the pulled one.
    pub colipri: Option<PathBuf>,
    /// The widest scope that the bundle may get. Scans outside it are not used.
    pub scope: Scope,
    /// The model's input.
    pub preprocessing: Grid,
    /// The encoder's kind and sizes.
    pub encoder: EncoderConfig,
    /// The heads' sizes, and the switches of the paper's ablation.
    pub heads: HeadsConfig,
    /// Where the decoder comes from.
    pub decoder: Decoder,
    /// The schedules.
    pub stages: Stages,
}

/// Where a decoder comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Decoder {
    /// A published GPT-2, with its tokenizer.
    Pretrained {
        /// Its folder or hub name.
        gpt2: String,
        /// Whether only the layers that CT-AGRG adds to it learn.
        frozen: bool,
    },
    /// Random weights, and a tokenizer made from the training sentences.
    Scratch {
        /// Transformer blocks.
        layers: NonZero<usize>,
        /// The width of the residual stream.
        width: NonZero<usize>,
        /// Attention heads.
        heads: NonZero<usize>,
        /// The most tokens that the tokenizer may have.
        vocabulary: usize,
    },
}

/// A schedule for each [`Stage`].
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Stages {
    /// An encoder that does not learn has none.
    pub pretrain: Option<Schedule>,
    pub heads: Schedule,
    pub decoder: Schedule,
}

impl Config {
    /// Reads and checks a TOML file.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || -> anyhow::Result<Self> {
            let config: Self = toml::from_str(&fs::read_to_string(path)?)?;
            config.check()?;
            Ok(config)
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub(super) fn schedule(&self, stage: Stage) -> Option<Schedule> {
        match stage {
            Stage::Pretrain => self.stages.pretrain,
            Stage::Heads => Some(self.stages.heads),
            Stage::Decoder => Some(self.stages.decoder),
        }
    }

    fn check(&self) -> anyhow::Result<()> {
        for stage in Stage::ALL {
            let Some(schedule) = self.schedule(stage) else { continue };
            schedule.check().with_context(|| format!("stages.{}", stage.name()))?;
        }
        if matches!(self.encoder, EncoderConfig::Colipri(_)) {
            ensure!(
                self.stages.pretrain.is_none() && self.heads.multi_task,
                "the encoder colipri does not learn: it needs multi_task, and no stages.pretrain"
            );
        } else {
            ensure!(self.stages.pretrain.is_some(), "stages.pretrain is missing");
            ensure!(self.colipri.is_none(), "only the encoder colipri takes a colipri");
        }
        let is_ct_net = matches!(self.encoder, EncoderConfig::CtNet(_));
        ensure!(self.resnet.is_none() || is_ct_net, "only the encoder ct-net takes a resnet");
        if let Decoder::Scratch { vocabulary, .. } = self.decoder {
            ensure!(vocabulary >= MIN_VOCABULARY, "vocabulary must be {MIN_VOCABULARY} or more");
        }
        Ok(())
    }
}
