//! A saved encoder-decoder's tensors under one set of names, however it was saved.

use super::config::{Family, Seq2SeqConfig};
use crate::nn::weights::{Store, Stored};
use crate::nn::{Error, Shards};

/// Every name that the table of tokens has. A file keeps any of them.
const TABLE_NAMES: [&str; 4] =
    ["shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight", HEAD];
pub(super) const HEAD: &str = "lm_head.weight";
pub(super) const HEAD_BIAS: &str = "final_logits_bias";

/// The files of one model, read by the names of transformers' `…ForConditionalGeneration`.
pub struct Seq2SeqTensors {
    shards: Shards,
    /// The network that they are for.
    pub config: Seq2SeqConfig,
    /// Whether the last layer has weights of its own, and is not the table of tokens.
    pub(super) has_own_head: bool,
}

impl Seq2SeqTensors {
    /// Finds out how the last layer was saved.
    pub fn new(config: Seq2SeqConfig, shards: Shards) -> Result<Self, Error> {
        let mut tensors = Self { shards, config, has_own_head: false };
        if let Some(head) = tensors.find(HEAD)? {
            tensors.has_own_head = head.bytes != tensors.read(TABLE_NAMES[0])?.bytes;
        }
        Ok(tensors)
    }

    /// A file of the model without its head has no `model.` before its names.
    fn find(&self, name: &str) -> Result<Option<Stored>, Error> {
        for name in [&format!("model.{name}"), name] {
            match self.shards.read(name) {
                Err(Error::MissingTensor(_)) => {}
                found => return found.map(Some),
            }
        }
        Ok(None)
    }
}

impl Store for Seq2SeqTensors {
    fn read(&self, name: &str) -> Result<Stored, Error> {
        let bare = [name.strip_prefix("model.").unwrap_or(name)];
        let aliases: &[_] = if bare[0] == TABLE_NAMES[0] { &TABLE_NAMES } else { &bare };
        let found = aliases.iter().find_map(|name| self.find(name).transpose());
        found.unwrap_or_else(|| match name {
            HEAD_BIAS => {
                let vocabulary = self.read(TABLE_NAMES[0])?.shape.first().copied().unwrap_or(0);
                Ok(Stored::new(vec![1, vocabulary], vec![0.0; vocabulary]))
            }
            _ => Err(Error::MissingTensor(name.into())),
        })
    }
}

/// What transformers calls a family's layers.
pub(super) struct Names {
    pub root: &'static str,
    pub layers: &'static str,
    /// The attention and its norm: to the layer's own sequence, and to the source.
    pub attentions: [[&'static str; 2]; 2],
    /// Query, key, value and output.
    pub projections: [&'static str; 4],
    /// The first layer, the one beside it in a gated part, the last, and the norm.
    pub feed_forward: [String; 4],
    pub last_norm: Option<&'static str>,
}

impl Names {
    pub fn of(config: &Seq2SeqConfig, is_decoder: bool) -> Self {
        if config.family != Family::T5 {
            return Self {
                root: "model.",
                layers: "layers",
                attentions: [
                    ["self_attn", "self_attn_layer_norm"],
                    ["encoder_attn", "encoder_attn_layer_norm"],
                ],
                projections: ["q_proj", "k_proj", "v_proj", "out_proj"],
                feed_forward: ["fc1", "", "fc2", "final_layer_norm"].map(String::from),
                last_norm: (config.family == Family::Pegasus).then_some("layer_norm"),
            };
        }
        let first = if config.is_gated { "DenseReluDense.wi_0" } else { "DenseReluDense.wi" };
        Self {
            root: "",
            layers: "block",
            attentions: [
                ["layer.0.SelfAttention", "layer.0.layer_norm"],
                ["layer.1.EncDecAttention", "layer.1.layer_norm"],
            ],
            projections: ["q", "k", "v", "o"],
            feed_forward: [first, "DenseReluDense.wi_1", "DenseReluDense.wo", "layer_norm"]
                .map(|name| format!("layer.{}.{name}", 1 + usize::from(is_decoder))),
            last_norm: Some("final_layer_norm"),
        }
    }
}
