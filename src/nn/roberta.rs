//! RoBERTa: the embeddings that BERTScore compares, and the form of CT-RATE's labeller.

use burn::tensor::Tensor;
use burn::tensor::activation::sigmoid;
use itertools::Itertools;
use ndarray::s;
use serde::Deserialize;

use super::Error;
use super::activation::Activation;
use super::engine::Engine;
use super::ops::{self, Linear, Memory, Norm};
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

impl RobertaConfig {
    /// How many layers it has.
    pub fn layers(&self) -> usize {
        self.num_hidden_layers
    }
}

/// The first layers of a RoBERTa, which give each token of a text an embedding.
pub struct RobertaEncoder {
    engine: Engine,
    tokens: Tensor<2>,
    /// With the embedding of the first token type added.
    positions: Tensor<2>,
    embedding_norm: Norm,
    blocks: Vec<Block>,
}

impl RobertaEncoder {
    /// Reads a model as transformers saves it, with any head or none.
    pub fn load(
        store: &dyn Store,
        config: RobertaConfig,
        layers: usize,
        engine: &Engine,
    ) -> Result<Self, Error> {
        let weights = Weights::new(store, engine);
        let has_head = store.read("roberta.embeddings.token_type_embeddings.weight").is_ok();
        Self::read(&if has_head { weights.at("roberta") } else { weights }, config, layers)
    }

    fn read(model: &Weights, config: RobertaConfig, layers: usize) -> Result<Self, Error> {
        let (width, context) = (config.hidden_size, config.max_position_embeddings);
        // Positions are counted from the one after the padding token's number.
        let first_position = config.pad_token_id.saturating_add(1);
        let fits = config.num_hidden_layers.min(config.type_vocab_size).min(width) > 0
            && width.is_multiple_of(config.num_attention_heads)
            && context.saturating_sub(first_position) > 2;
        if !fits {
            return Err(Error::Sizes(
                "RoBERTa's heads must divide its width, and it needs layers and positions",
            ));
        }
        let (engine, embeddings) = (model.engine, model.at("embeddings"));
        let tokens = embeddings.get("word_embeddings.weight", [config.vocab_size, width])?;
        let positions = embeddings.get("position_embeddings.weight", [context, width])?;
        let types =
            embeddings.get("token_type_embeddings.weight", [config.type_vocab_size, width])?;
        let positions = &positions.view().slice(s![first_position.., ..]) + &types.view().row(0);
        let block = |layer| Block::load(&model.at("encoder.layer").at(layer), config);
        Ok(Self {
            engine: engine.clone(),
            tokens: engine.array(tokens.view()),
            positions: engine.array(positions.view()),
            embedding_norm: embeddings.at("LayerNorm").norm(width, config.layer_norm_eps)?,
            blocks: (0..layers).map(block).try_collect()?,
        })
    }

    /// The most tokens that it reads of a text.
    pub fn max_tokens(&self) -> usize {
        self.positions.dims()[0]
    }

    /// For each token of each of two texts, its cosine with the closest token of the other.
    pub fn closest(&self, texts: [&[u32]; 2]) -> Result<[Vec<f32>; 2], Error> {
        let x = self.encode(&texts)?;
        let x = x.clone() / x.square().sum_dim(1).sqrt();
        let [first, second] = texts.map(<[u32]>::len);
        let cosines = x.clone().narrow(0, 0, first).matmul(x.narrow(0, first, second).transpose());
        Ok([finite(cosines.clone().max_dim(1))?, finite(cosines.max_dim(0))?])
    }

    /// `[tokens, width]`, one text after another. Together they share each reading of the weights.
    fn encode(&self, texts: &[&[u32]]) -> Result<Tensor<2>, Error> {
        let (lengths, tokens) = (texts.iter().map(|it| it.len()).collect_vec(), texts.concat());
        if lengths.iter().any(|length| !(1..=self.max_tokens()).contains(length))
            || tokens.iter().any(|&it| it as usize >= self.tokens.dims()[0])
        {
            return Err(Error::Sizes("the tokenizer is not this RoBERTa's own"));
        }
        let rows_of = |table: &Tensor<2>, rows: Vec<i32>| {
            table.clone().select(0, self.engine.indices(rows, [tokens.len()]))
        };
        let embedded = rows_of(&self.tokens, tokens.iter().map(|&it| it as i32).collect())
            + rows_of(&self.positions, lengths.iter().flat_map(|&it| 0..it as i32).collect());
        let x = self.embedding_norm.forward(embedded);
        Ok(self.blocks.iter().fold(x, |x, block| block.forward(&self.engine, x, &lengths)))
    }
}

/// A classifier of texts: one linear layer on the pooled output.
pub struct Roberta {
    encoder: RobertaEncoder,
    pooler: Linear,
    classifier: Linear,
}

impl Roberta {
    /// Reads the encoder from `model.` and the last layer from `classifier.`.
    pub fn load(store: &dyn Store, config: RobertaConfig, engine: Engine) -> Result<Self, Error> {
        let (weights, width) = (Weights::new(store, &engine), config.hidden_size);
        Ok(Self {
            encoder: RobertaEncoder::read(&weights.at("model"), config, config.layers())?,
            pooler: weights.at("model.pooler.dense").linear(width, width)?,
            classifier: weights.at("classifier").linear(width, Label::ALL.len())?,
        })
    }

    /// The most tokens that it reads.
    pub fn max_tokens(&self) -> usize {
        self.encoder.max_tokens()
    }

    /// From 0 to 1, in label order.
    pub fn scores(&self, tokens: &[u32]) -> Result<Vec<f32>, Error> {
        let first = self.encoder.encode(&[tokens])?.narrow(0, 0, 1);
        let pooled = self.pooler.forward(first, None, Activation::None).tanh();
        finite(sigmoid(self.classifier.forward(pooled, None, Activation::None)))
    }
}

fn finite(x: Tensor<2>) -> Result<Vec<f32>, Error> {
    Some(ops::to_vec(x)).filter(|it| it.iter().all(|it| it.is_finite())).ok_or(Error::NotFinite)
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

    /// `x` is `[tokens, width]`, of texts with these lengths. Each attends to itself alone.
    fn forward(&self, engine: &Engine, x: Tensor<2>, lengths: &[usize]) -> Tensor<2> {
        let [queries, keys, values] = [&self.query, &self.key, &self.value]
            .map(|layer| layer.forward(x.clone(), None, Activation::None));
        let queries = queries / ((x.dims()[1] / self.heads) as f32).sqrt();
        let mut start = 0;
        let attended = lengths.iter().map(|&length| {
            let [queries, keys, values] =
                [&queries, &keys, &values].map(|it| it.clone().narrow(0, start, length));
            start += length;
            Memory::new(engine, [keys, values], self.heads, false).attend(queries, None)
        });
        let attended = Tensor::cat(attended.collect(), 0);
        let x = self.attention_out.forward(attended, Some(x), Activation::None);
        let x = self.attention_norm.forward(x);
        let inner = self.widen.forward(x.clone(), None, Activation::GeluErf);
        self.out_norm.forward(self.narrow.forward(inner, Some(x), Activation::None))
    }
}
