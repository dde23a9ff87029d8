//! A model in fine-tuning, from the folder that it came in to a folder of the same form.

use std::fs;
use std::path::Path;

use anyhow::Context;

use super::saved::{CONFIG, GENERATION_CONFIG, Saved, TOKENIZER, WEIGHTS};
use super::{Seq2Seq, Vocabulary};
use crate::nn::{Engine, Family, Lora, Options, Seq2SeqLearner};

/// Learns to turn sources into targets.
pub struct Tuner {
    saved: Saved,
    vocabulary: Vocabulary,
    /// The network and its optimiser.
    pub learner: Seq2SeqLearner,
}

impl Tuner {
    /// `model` is a folder, or a name on the hub.
    pub fn load(
        model: &str,
        lora: Option<Lora>,
        options: Options,
        seed: u64,
    ) -> anyhow::Result<Self> {
        let engine = Engine::choose(options)?;
        let load = || {
            let saved = Saved::find(model)?;
            let learner = Seq2SeqLearner::new(&saved.tensors()?, lora, engine, seed)?;
            anyhow::Ok(Self { vocabulary: saved.vocabulary()?, saved, learner })
        };
        load().with_context(|| format!("cannot load the model {model}"))
    }

    /// The model's form.
    pub fn family(&self) -> Family {
        self.saved.config.family
    }

    /// Its tokens.
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// Adds the gradients of a batch, and returns its loss.
    pub fn learn(&mut self, pairs: &[(&str, &str)], dropout: f64) -> anyhow::Result<f32> {
        let pairs = self.vocabulary.encode_pairs(pairs)?;
        Ok(self.learner.learn(&pairs, self.vocabulary.search.start_token, dropout)?)
    }

    /// The model as it would be served now.
    pub fn model(&self) -> anyhow::Result<Seq2Seq> {
        Ok(Seq2Seq { network: self.learner.network()?, vocabulary: self.vocabulary.clone() })
    }

    /// Fills a folder that both [`Seq2Seq::load`] and transformers read.
    pub fn export(&self, folder: &Path) -> anyhow::Result<()> {
        let Saved { config_file, generation_file, tokenizer_json, .. } = &self.saved;
        fs::write(folder.join(CONFIG), fs::read(config_file)?)?;
        if let Some(file) = generation_file {
            fs::write(folder.join(GENERATION_CONFIG), fs::read(file)?)?;
        }
        fs::write(folder.join(TOKENIZER), tokenizer_json)?;
        Ok(self.learner.save_weights(&folder.join(WEIGHTS[0]))?)
    }
}
