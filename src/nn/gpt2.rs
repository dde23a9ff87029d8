//! GPT-2 with pseudo self-attention: each layer turns a conditioning vector into one more key and
//! value, which has no position.

use burn::tensor::Tensor;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Error;
use super::activation::Activation;
use super::beam::{Rules, Search};
use super::engine::Engine;
use super::ops::{self, Linear, Norm, Past};
use super::weights::{GPT2_START, Weights};

/// The sizes of a GPT-2.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpt2Config {
    /// Transformer blocks.
    pub layers: usize,
    /// The width of the residual stream.
    pub width: usize,
    /// The width inside each feed-forward part.
    pub inner_width: usize,
    /// Attention heads.
    pub heads: usize,
    /// Rows of the token table.
    pub vocabulary: usize,
    /// Rows of the position table.
    pub context: usize,
    /// The epsilon of every layer norm.
    pub norm_epsilon: f64,
    /// The table that positions are looked up in.
    pub positions: Positions,
}

/// The table that positions are looked up in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Positions {
    /// GPT-2's table of positions
    #[default]
    Wpe,
    /// The table of tokens, as in the code that CT-AGRG's authors released
    Wte,
}

pub struct Gpt2 {
    config: Gpt2Config,
    search: Search,
    /// The last layer, and the table of tokens.
    tokens: Linear,
    positions: Tensor<2>,
    blocks: Vec<Block>,
    final_norm: Norm,
}

impl Gpt2Config {
    pub(super) fn check(self, search: Search) -> Result<(), Error> {
        let Self { width, inner_width, heads, vocabulary, context, .. } = self;
        let fits = width.min(inner_width) > 0
            && width.is_multiple_of(heads)
            && (1..vocabulary).contains(&search.candidates())
            && (1..=context.min(vocabulary)).contains(&search.max_new_tokens)
            && (search.start_token.max(search.end_token) as usize) < vocabulary;
        fits.then_some(()).ok_or(Error::Sizes(
            "the decoder's heads must divide its width, and the search must fit its vocabulary and context",
        ))
    }
}

impl Gpt2 {
    pub fn load(weights: &Weights, config: Gpt2Config, search: Search) -> Result<Self, Error> {
        let Gpt2Config { width, vocabulary, context, .. } = config;
        let longest = search.max_new_tokens;
        let positions = match config.positions {
            Positions::Wpe => weights.tensor("wpe.weight", [context, width], GPT2_START)?,
            Positions::Wte => weights.tensor("wte.weight", [vocabulary, width], GPT2_START)?,
        };
        // A search step waits for its weights, so the blocks gain from 8 bits. The last layer is far
        // more sensitive than all of them together, and keeps its 16.
        let coarse = weights.engine.coarse();
        let blocks = (0..config.layers)
            .into_par_iter()
            .map(|layer| Block::load(&weights.on(&coarse).at("h").at(layer), config));
        Ok(Self {
            config,
            search,
            tokens: weights.at("wte").table(vocabulary, width, GPT2_START)?,
            // A copy, so that the rest of the table is freed.
            positions: positions
                .select(0, weights.engine.indices((0..longest as i32).collect(), [longest])),
            blocks: blocks.collect::<Result<_, _>>()?,
            final_norm: weights.at("ln_f").norm(width, config.norm_epsilon)?,
        })
    }

    /// The finished beams for each row of `[sentences, width]`, the best first.
    pub fn generate(
        &self,
        engine: &Engine,
        conditions: Tensor<2>,
    ) -> Result<Vec<Vec<Vec<u32>>>, Error> {
        let [sentences, width] = conditions.dims();
        let slots = sentences * (1 + self.search.beams * self.search.max_new_tokens);
        let sizes = [self.blocks.len(), slots, width];
        let mut past = Past::new(engine, sentences, sizes, self.config.heads);
        past.advance(0..sentences);
        for (layer, block) in self.blocks.iter().enumerate() {
            past.keep(layer, block.prefix(&conditions));
        }
        let mut finite = true;

        let found = self.search.run(Rules::default(), sentences, |rows, count| {
            let position = past.advance(rows.iter().map(|row| row.parent)) - 1;
            let tokens: Vec<_> = rows.iter().map(|row| row.token).collect();
            let mut x = self.tokens.weights_of(engine, &tokens)
                + self.positions.clone().narrow(0, position, 1);
            for (layer, block) in self.blocks.iter().enumerate() {
                x = block.forward(x, |queries, keys_and_values| {
                    past.keep(layer, keys_and_values);
                    past.attend(layer, queries, None)
                });
            }
            let logits = self.tokens.forward(self.final_norm.forward(x), None, Activation::None);
            let candidates = ops::likeliest(engine, logits, count);
            finite &= candidates.iter().flatten().all(|it| it.log_probability.is_finite());
            candidates
        });
        if finite { Ok(found) } else { Err(Error::NotFinite) }
    }

    /// The mean cross-entropy of each sentence's tokens and of its end, given those before them.
    pub fn loss(&self, engine: &Engine, conditions: Tensor<2>, sentences: &[&[u32]]) -> Tensor<1> {
        let Search { start_token, end_token, max_new_tokens, .. } = self.search;
        let ([count, width], heads) = (conditions.dims(), self.config.heads);
        let length =
            sentences.iter().map(|it| it.len() + 1).fold(1, usize::max).min(max_new_tokens);
        let (mut tokens, mut rows, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for sentence in sentences {
            let wanted = sentence.iter().copied().chain([end_token]).take(length).collect_vec();
            rows.extend((tokens.len() as i32..).take(wanted.len()));
            tokens.extend(
                [start_token]
                    .iter()
                    .chain(&wanted)
                    .copied()
                    .pad_using(length, |_| end_token)
                    .take(length),
            );
            targets.extend(wanted);
        }
        // The first key is the condition's, and the others are the tokens'.
        let hidden = iproduct!(0..length, 0..=length)
            .map(|(query, key)| if key > query + 1 { -1e9 } else { 0.0 });
        let mask = engine.floats(hidden.collect(), [1, 1, length, length + 1]);
        let split = |x: Tensor<3>| {
            let length = x.dims()[1];
            x.reshape([count, length, heads, width / heads]).swap_dims(1, 2)
        };

        let embedded = self.tokens.weights_of(engine, &tokens).reshape([count, length, width]);
        let mut x =
            (embedded + self.positions.clone().narrow(0, 0, length).unsqueeze()).flatten(0, 1);
        for block in &self.blocks {
            x = block.forward(x, |queries, keys_and_values| {
                let queries =
                    queries.reshape([count, length, width]) / ((width / heads) as f32).sqrt();
                let parts = vec![
                    block.prefix(&conditions).unsqueeze_dim(1),
                    keys_and_values.reshape([count, length, 2 * width]),
                ];
                let past = Tensor::cat(parts, 1);
                let (keys, values) =
                    (past.clone().narrow(2, 0, width), past.narrow(2, width, width));
                let attended =
                    engine.attention([queries, keys, values].map(split), Some(mask.clone()));
                attended.swap_dims(1, 2).reshape([count * length, width])
            });
        }
        let x = self.final_norm.forward(x.select(0, engine.indices(rows, [targets.len()])));
        engine.cross_entropy(self.tokens.forward(x, None, Activation::None), &targets)
    }
}

struct Block {
    /// The conditioning vector to a key, and to a value.
    prefix: [Linear; 2],
    attention_norm: Norm,
    query_key_value: Linear,
    attention_out: Linear,
    feed_forward_norm: Norm,
    expand: Linear,
    contract: Linear,
}

impl Block {
    fn load(weights: &Weights, config: Gpt2Config) -> Result<Self, Error> {
        let Gpt2Config { width, inner_width, norm_epsilon, .. } = config;
        let attention = weights.at("attn");
        Ok(Self {
            prefix: [
                attention.at("uk").linear(width, width)?,
                attention.at("uv").linear(width, width)?,
            ],
            attention_norm: weights.at("ln_1").norm(width, norm_epsilon)?,
            query_key_value: attention.at("c_attn").transposed_linear(width, 3 * width)?,
            attention_out: attention.at("c_proj").transposed_linear(width, width)?,
            feed_forward_norm: weights.at("ln_2").norm(width, norm_epsilon)?,
            expand: weights.at("mlp.c_fc").transposed_linear(width, inner_width)?,
            contract: weights.at("mlp.c_proj").transposed_linear(inner_width, width)?,
        })
    }

    /// `[sentences, width]` to `[sentences, 2 width]`, keys before values.
    fn prefix(&self, conditions: &Tensor<2>) -> Tensor<2> {
        let parts =
            self.prefix.iter().map(|it| it.forward(conditions.clone(), None, Activation::None));
        Tensor::cat(parts.collect(), 1)
    }

    /// `[tokens, width]` to the same. `attend` gets their queries, and their keys before their values.
    fn forward(
        &self,
        x: Tensor<2>,
        attend: impl FnOnce(Tensor<2>, Tensor<2>) -> Tensor<2>,
    ) -> Tensor<2> {
        let width = x.dims()[1];
        let all = self.query_key_value.forward(
            self.attention_norm.forward(x.clone()),
            None,
            Activation::None,
        );
        let attended = attend(all.clone().narrow(1, 0, width), all.narrow(1, width, 2 * width));
        let x = self.attention_out.forward(attended, Some(x), Activation::None);
        let inner =
            self.expand.forward(self.feed_forward_norm.forward(x.clone()), None, Activation::Gelu);
        self.contract.forward(inner, Some(x), Activation::None)
    }
}
