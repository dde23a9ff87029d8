//! BERTScore (Zhang et al., 2020), as bert-score computes it by default: with no weights by
//! frequency and no rescaling.

use std::fs;

use anyhow::{Context, ensure};
use rayon::prelude::*;
use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use super::short_name;
use crate::hub::Hub;
use crate::nn::{Engine, Family, Options, RobertaConfig, RobertaEncoder, Shards};
use crate::seq2seq;

/// The layers that bert-score's authors found best for roberta-large, roberta-base and
/// distilroberta-base, by how many they have. They serve for any model of that depth.
const LAYER_BY_DEPTH: [(usize, usize); 3] = [(24, 17), (12, 10), (6, 5)];
/// The RoBERTas for which they found another.
const LAYER_BY_NAME: [(&str, usize); 6] = [
    ("roberta-large-mnli", 19),
    ("roberta-base-openai-detector", 7),
    ("roberta-large-openai-detector", 15),
    ("sup-simcse-roberta-large", 16),
    ("unsup-simcse-roberta-base", 8),
    ("unsup-simcse-roberta-large", 13),
];

pub(super) struct BertScore {
    pub layer: usize,
    encoder: RobertaEncoder,
    tokenizer: Tokenizer,
    is_cpu: bool,
}

impl BertScore {
    pub fn load(model: &str, layer: Option<usize>, options: Options) -> anyhow::Result<Self> {
        let (hub, engine) = (Hub::from_env(), Engine::choose(options)?);
        let config = fs::read(hub.file(model, "config.json")?)?;
        let config: RobertaConfig =
            serde_json::from_slice(&config).context("its config.json is not a RoBERTa's")?;
        let depth = config.layers();
        let layer = layer.or_else(|| usual_layer(model, depth)).with_context(|| {
            format!("no layer is usual for a model of {depth}; choose one with --bertscore-layer")
        })?;
        ensure!(layer <= depth, "it has only {depth} layers");
        // BART took its tokenizer from RoBERTa.
        let tokenizer = tokenizers::from_str(&seq2seq::tokenizer_json(&hub, model, Family::Bart)?);
        let tokenizer = tokenizer.map_err(anyhow::Error::from_boxed)?;
        let weights = Shards::open(&seq2seq::weight_files(&hub, model)?)?;
        let encoder = RobertaEncoder::load(&weights, config, layer, &engine)?;
        Ok(Self { layer, encoder, tokenizer, is_cpu: engine.is_cpu() })
    }

    /// Precision and recall: how close each text's tokens are to the other's, on average.
    pub fn scores(&self, texts: &[[String; 2]]) -> anyhow::Result<Vec<[f64; 2]>> {
        // A pair for each core spares their waiting for each other. A GPU takes one at a time.
        let pairs = texts.par_iter().with_min_len(if self.is_cpu { 1 } else { texts.len() });
        pairs.map(|it| self.score(it)).collect()
    }

    fn score(&self, [generated, reference]: &[String; 2]) -> anyhow::Result<[f64; 2]> {
        let tokens = [self.tokens(generated)?, self.tokens(reference)?];
        // The marks of the start and the end can be matched, but are not scored themselves.
        if tokens.iter().any(|it| it.len() <= 2) {
            return Ok([0.0; 2]);
        }
        Ok(self.encoder.closest([&tokens[0], &tokens[1]])?.map(|cosines| {
            let inner = &cosines[1..cosines.len() - 1];
            inner.iter().copied().map(f64::from).sum::<f64>() / inner.len() as f64
        }))
    }

    fn tokens(&self, text: &str) -> anyhow::Result<Vec<u32>> {
        let cut = TruncationParams::new(self.encoder.max_tokens());
        let options = EncodeOptions::default().without_padding().with_truncation(cut);
        let encodings = self.tokenizer.encode(text.trim(), &options).wait();
        Ok(encodings.map_err(anyhow::Error::from_boxed)?[0].ids().into())
    }
}

fn usual_layer(model: &str, depth: usize) -> Option<usize> {
    let name = short_name(model);
    let by_name = LAYER_BY_NAME.iter().find(|it| name.split('@').next() == Some(it.0));
    by_name.map(|it| it.1).or(LAYER_BY_DEPTH.iter().find(|it| it.0 == depth).map(|it| it.1))
}
