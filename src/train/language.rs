//! The decoder that a config asks for: its sizes, its tokenizer and its first weights.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use rayon::prelude::*;
use tokenizers::Tokenizer;

use super::config::Decoder;
use super::{bpe, sentences};
use crate::dataset::Sample;
use crate::hub::Hub;
use crate::model;
use crate::nn::{Gpt2Config, Positions, Search};

pub struct Language {
    pub network: Gpt2Config,
    pub search: Search,
    pub tokenizer: Tokenizer,
    pub tokenizer_json: String,
    /// `None` for a decoder from scratch.
    pub weights: Option<PathBuf>,
}

impl Language {
    pub fn new(decoder: &Decoder, train: &[Sample], hub: &Hub) -> anyhow::Result<Self> {
        let ((network, search), tokenizer_json, weights) = match *decoder {
            Decoder::Pretrained { ref gpt2, .. } => (
                model::read_gpt2_config(&hub.file(gpt2, "config.json")?, Positions::Wpe)?,
                fs::read_to_string(hub.file(gpt2, "tokenizer.json")?)?,
                Some(hub.file(gpt2, "model.safetensors")?),
            ),
            Decoder::Scratch { layers, width, heads, vocabulary } => {
                let candidates: Vec<_> = train.par_iter().flat_map(sentences::candidates).collect();
                let texts = candidates.iter().filter_map(|(_, texts)| texts.first());
                let (json, vocabulary) = bpe::learn(texts.map(String::as_str), vocabulary);
                let end = vocabulary as u32 - 1;
                let search = model::paper_search(end, end);
                let network = Gpt2Config {
                    layers: layers.get(),
                    width: width.get(),
                    inner_width: 4 * width.get(),
                    heads: heads.get(),
                    vocabulary,
                    context: search.max_new_tokens + 1,
                    norm_epsilon: 1e-5,
                    positions: Positions::Wpe,
                };
                ((network, search), json.to_string(), None)
            }
        };
        let tokenizer = tokenizers::from_str(&tokenizer_json).map_err(|error| anyhow!(error));
        let tokenizer = tokenizer.context("cannot read the decoder's tokenizer.json")?;
        Ok(Self { network, search, tokenizer, tokenizer_json, weights })
    }
}
