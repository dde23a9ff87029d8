//! Text to text, by an encoder-decoder from a folder or a hub, as transformers saves it.

mod saved;
mod sentencepiece;
mod tuner;
mod vocabulary;

use std::fmt;

use anyhow::Context;
use itertools::Itertools;

use self::saved::Saved;
pub use self::saved::{tokenizer_json, weight_files};
pub use self::tuner::Tuner;
pub use self::vocabulary::Vocabulary;
use crate::nn::{EncoderDecoder, Engine, Options};

/// Prompts that are searched together. They share each reading of the decoder's weights.
const PROMPTS_AT_ONCE: usize = 24;
/// Pairs that are scored together.
const PAIRS_AT_ONCE: usize = 8;

/// A model that is ready to write. Its calls block.
pub struct Seq2Seq {
    network: EncoderDecoder,
    vocabulary: Vocabulary,
}

impl fmt::Debug for Seq2Seq {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Seq2Seq").finish_non_exhaustive()
    }
}

impl Seq2Seq {
    /// `model` is a folder, or a name on the hub.
    pub fn load(model: &str, options: Options) -> anyhow::Result<Self> {
        let engine = Engine::choose(options)?;
        let load = || {
            let saved = Saved::find(model)?;
            let (network, vocabulary) = rayon::join(
                || anyhow::Ok(EncoderDecoder::load(&saved.tensors()?, &engine)?),
                || saved.vocabulary(),
            );
            anyhow::Ok(Self { network: network?, vocabulary: vocabulary? })
        };
        load().with_context(|| format!("cannot load the model {model}"))
    }

    /// Whether the model reads all of a prompt.
    pub fn fits(&self, prompt: &str) -> anyhow::Result<bool> {
        self.vocabulary.fits(prompt)
    }

    /// The best beam for each prompt. The end of one that does not fit is not read.
    pub fn generate(&self, prompts: &[String]) -> anyhow::Result<Vec<String>> {
        let found = self.generate_tokens(prompts)?;
        found.iter().map(|tokens| self.vocabulary.decode(tokens)).collect()
    }

    /// The same as tokens, without the start and the end token.
    pub fn generate_tokens(&self, prompts: &[String]) -> anyhow::Result<Vec<Vec<u32>>> {
        let Vocabulary { search, rules, .. } = self.vocabulary;
        let batch = |prompts: &[String]| {
            let sources: Vec<_> =
                prompts.iter().map(|it| self.vocabulary.encode(it)).try_collect()?;
            Ok(self.network.generate(&sources, search, rules)?)
        };
        prompts.chunks(PROMPTS_AT_ONCE).map(batch).flatten_ok().collect()
    }

    /// For each source and target, the mean log-probability of the target's tokens.
    pub fn log_likelihoods(&self, pairs: &[(&str, &str)]) -> anyhow::Result<Vec<f32>> {
        let batch = |pairs| {
            let pairs = self.vocabulary.encode_pairs(pairs)?;
            Ok(self.network.log_likelihoods(&pairs, self.vocabulary.search.start_token)?)
        };
        pairs.chunks(PAIRS_AT_ONCE).map(batch).flatten_ok().collect()
    }
}
