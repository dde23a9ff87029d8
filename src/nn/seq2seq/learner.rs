//! Fine-tuning an encoder-decoder, whole or through adapters.

use std::path::Path;

use super::layer::Parts;
use super::lora::{Lora, Merged};
use super::tensors::HEAD_BIAS;
use super::{EncoderDecoder, Pair, Seq2SeqConfig, Seq2SeqTensors};
use crate::nn::Error;
use crate::nn::engine::Engine;
use crate::nn::learn::{Parameters, Pass};
use crate::nn::weights::Weights;

/// A longer gradient is shortened to this, as transformers' trainer does.
const MAX_GRADIENT_NORM: f32 = 1.0;

/// An encoder-decoder in training.
pub struct Seq2SeqLearner {
    config: Seq2SeqConfig,
    has_own_head: bool,
    engine: Engine,
    lora: Option<Lora>,
    /// With adapters, the published weights. Otherwise empty.
    frozen: Parameters,
    learning: Parameters,
}

impl Seq2SeqLearner {
    /// Starts from saved weights. `seed` chooses the adapters' start and the dropout.
    pub fn new(
        tensors: &Seq2SeqTensors,
        lora: Option<Lora>,
        engine: Engine,
        seed: u64,
    ) -> Result<Self, Error> {
        let Seq2SeqTensors { config, has_own_head, .. } = *tensors;
        // Sizes that the files do not have must be refused before memory is taken for them.
        EncoderDecoder::load(tensors, &engine)?;
        let [frozen, learning] = [(); 2].map(|()| Parameters::new(engine.clone(), seed));
        let mut learner = Self { config, has_own_head, engine, lora, frozen, learning };
        learner.build(&learner.learning.pass(|_| false, 0.0))?;
        let base = if lora.is_some() { &mut learner.frozen } else { &mut learner.learning };
        base.adopt(tensors, |name| Some(name.into()))?;
        Ok(learner)
    }

    /// Adds the gradients of a batch, and returns the mean cross-entropy of its targets' tokens.
    pub fn learn(&mut self, pairs: &[Pair], start_token: u32, dropout: f64) -> Result<f32, Error> {
        let pass = self.learning.pass(|name| name != HEAD_BIAS, dropout);
        let loss = self.build(&pass)?.loss(pairs, start_token)?;
        let leaves = pass.into_leaves();
        self.learning.learn(loss, leaves)
    }

    /// One step of AdamW, on the mean of the gradients since the last.
    pub fn step(&mut self, learning_rate: f64, weight_decay: f64) {
        self.learning.step_within(MAX_GRADIENT_NORM, learning_rate, weight_decay);
    }

    /// The network as it would be served now.
    pub fn network(&self) -> Result<EncoderDecoder, Error> {
        EncoderDecoder::pack(&self.merged(), &self.config, self.has_own_head, &self.engine)
    }

    /// Writes what learns, and the optimiser's state. Call it after a step.
    pub fn save_state(&self, path: &Path) -> Result<(), Error> {
        self.learning.save_state(path)
    }

    /// Goes on from a saved state.
    pub fn restore_state(&mut self, path: &Path) -> Result<(), Error> {
        self.learning.restore_state(path)
    }

    /// Writes the whole model as transformers reads it, with any adapters added in.
    pub fn save_weights(&self, path: &Path) -> Result<(), Error> {
        self.base().read_like(&self.merged())?.save_values(path, |_| true)
    }

    fn base(&self) -> &Parameters {
        if self.lora.is_some() { &self.frozen } else { &self.learning }
    }

    fn merged(&self) -> Merged<'_> {
        Merged { base: self.base(), adapters: &self.learning, engine: &self.engine }
    }

    fn build(&self, pass: &Pass) -> Result<EncoderDecoder, Error> {
        let frozen = self.frozen.pass(|_| false, 0.0);
        let [learning, frozen] = [pass, &frozen].map(|it| Weights::learning(it, &self.engine));
        let (weights, adapters) = match self.lora {
            Some(lora) => (frozen, Some((learning, lora))),
            None => (learning, None),
        };
        let parts = Parts { config: &self.config, weights, adapters };
        EncoderDecoder::build(&parts, self.has_own_head)
    }
}
