//! RoBERTa with one linear layer on its pooled output: the form of CT-RATE's labeller.

use burn::tensor::Tensor;
use burn::tensor::activation::{gelu, sigmoid};
use ndarray::s;
use serde::Deserialize;

use super::Error;
use super::activation::Activation;
use super::engine::Engine;
use super::ops::{self, Linear, Norm};
use super::weights::{Store, Weights};
use crate::label::Label;

/// `config.json`, as transformers writes it.
#[derive(Debug, Clone, Copy, Deserialize)]
pub struct RobertaConfig {
    #[serde(rename = "model_type")]
    _kind: Kind,
    #[serde(rename = "hidden_act")]
    _activation: ExactGelu,
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    vocab_size: usize,
    type_vocab_size: usize,
    max_position_embeddings: usize,
    pad_token_id: usize,
    layer_norm_eps: f64,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Roberta,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ExactGelu {
    Gelu,
}

/// A classifier of texts.
pub struct Roberta {
    engine: Engine,
    tokens: Tensor<2>,
    /// With the embedding of the first token type added.
    positions: Tensor<2>,
    embedding_norm: Norm,
    blocks: Vec<Block>,
    pooler: Linear,
    classifier: Linear,
}

impl Roberta {
    /// Reads the encoder from `model.` and the last layer from `classifier.`.
    pub fn load(store: &dyn Store, config: RobertaConfig, engine: Engine) -> Result<Self, Error> {
        let (width, context) = (config.hidden_size, config.max_position_embeddings);
        // Positions are counted from the one after the padding token's number.
        let first_position = config.pad_token_id.saturating_add(1);
        let fits = config.num_hidden_layers.min(config.type_vocab_size).min(width) > 0
            && width.is_multiple_of(config.num_attention_heads)
            && context.saturating_sub(first_position) > 2;
        if !fits {
            return Err(Error::Sizes(
                "the labeller's heads must divide its width, and it needs layers and positions",
            ));
        }
        let weights = Weights::new(store, &engine);
        let (model, embeddings) = (weights.at("model"), weights.at("model.embeddings"));
        let tokens = embeddings.get("word_embeddings.weight", [config.vocab_size, width])?;
        let positions = embeddings.get("position_embeddings.weight", [context, width])?;
        let types =
            embeddings.get("token_type_embeddings.weight", [config.type_vocab_size, width])?;
        let positions = &positions.view().slice(s![first_position.., ..]) + &types.view().row(0);
        let block = |layer| Block::load(&model.at("encoder.layer").at(layer), config);
        Ok(Self {
            tokens: engine.array(tokens.view()),
            positions: engine.array(positions.view()),
            embedding_norm: embeddings.at("LayerNorm").norm(width, config.layer_norm_eps)?,
            blocks: (0..config.num_hidden_layers).map(block).collect::<Result<_, _>>()?,
            pooler: model.at("pooler.dense").linear(width, width)?,
            classifier: weights.at("classifier").linear(width, Label::ALL.len())?,
            engine,
        })
    }

    /// The most tokens that it reads.
    pub fn max_tokens(&self) -> usize {
        self.positions.dims()[0]
    }

    /// From 0 to 1, in label order.
    pub fn scores(&self, tokens: &[u32]) -> Result<Vec<f32>, Error> {
        let (length, vocabulary) = (tokens.len(), self.tokens.dims()[0]);
        if !(1..=self.max_tokens()).contains(&length)
            || tokens.iter().any(|&it| it as usize >= vocabulary)
        {
            return Err(Error::Sizes("the tokenizer is not the labeller's own"));
        }
        let rows = self.engine.indices(tokens.iter().map(|&it| it as i32).collect(), [length]);
        let embedded =
            self.tokens.clone().select(0, rows) + self.positions.clone().narrow(0, 0, length);
        let mut x = self.embedding_norm.forward(embedded);
        for (block, count) in self.blocks.iter().zip(1..) {
            // The pooler reads only the first token.
            x = block.forward(&self.engine, x, if count == self.blocks.len() { 1 } else { length });
        }
        let pooled = self.pooler.forward(x, None, Activation::None).tanh();
        let scores = ops::to_vec(sigmoid(self.classifier.forward(pooled, None, Activation::None)));
        if scores.iter().any(|it| it.is_nan()) { Err(Error::NotFinite) } else { Ok(scores) }
    }
}

struct Block {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_out: Linear,
    attention_norm: Norm,
    widen: Linear,
    narrow: Linear,
    out_norm: Norm,
}

impl Block {
    fn load(weights: &Weights, config: RobertaConfig) -> Result<Self, Error> {
        let (width, inner_width) = (config.hidden_size, config.intermediate_size);
        let square = |name| weights.at("attention").at(name).linear(width, width);
        let norm = |name| weights.at(name).at("LayerNorm").norm(width, config.layer_norm_eps);
        Ok(Self {
            heads: config.num_attention_heads,
            query: square("self.query")?,
            key: square("self.key")?,
            value: square("self.value")?,
            attention_out: square("output.dense")?,
            attention_norm: norm("attention.output")?,
            widen: weights.at("intermediate.dense").linear(width, inner_width)?,
            narrow: weights.at("output.dense").linear(inner_width, width)?,
            out_norm: norm("output")?,
        })
    }

    /// `[tokens, width]` to `[rows, width]`, for the first `rows` tokens.
    fn forward(&self, engine: &Engine, all: Tensor<2>, rows: usize) -> Tensor<2> {
        let width = all.dims()[1];
        let head_width = width / self.heads;
        // [1, heads, tokens, head width]
        let heads = |layer: &Linear, x: &Tensor<2>| {
            let projected = layer.forward(x.clone(), None, Activation::None);
            projected.reshape([1, x.dims()[0], self.heads, head_width]).swap_dims(1, 2)
        };
        let x = all.clone().narrow(0, 0, rows);
        let queries = heads(&self.query, &x) / (head_width as f32).sqrt();
        let parts = [queries, heads(&self.key, &all), heads(&self.value, &all)];
        let attended = engine.attention(parts, None).swap_dims(1, 2).reshape([rows, width]);
        let x = self.attention_out.forward(attended, Some(x), Activation::None);
        let x = self.attention_norm.forward(x);
        // The fused GELU is the tanh form, and RoBERTa has the exact one.
        let inner = gelu(self.widen.forward(x.clone(), None, Activation::None));
        self.out_norm.forward(self.narrow.forward(inner, Some(x), Activation::None))
    }
}
