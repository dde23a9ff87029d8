//! GPT-2 with pseudo self-attention: each layer turns a conditioning vector into one more key and
//! value, which has no position.

use burn::tensor::{Int, Tensor};
use ndarray::{Array1, Axis, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Error;
use super::activation::Activation;
use super::beam::Search;
use super::engine::Engine;
use super::ops::{self, Linear, Norm};
use super::weights::Weights;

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

impl Gpt2 {
    pub fn load(weights: &Weights, config: Gpt2Config, search: Search) -> Result<Self, Error> {
        let Gpt2Config { width, vocabulary, context, .. } = config;
        let fits = width.is_multiple_of(config.heads)
            && (1..vocabulary).contains(&search.candidates())
            && (1..=context.min(vocabulary)).contains(&search.max_new_tokens)
            && (search.start_token.max(search.end_token) as usize) < vocabulary;
        if !fits {
            return Err(Error::Sizes(
                "the decoder's heads must divide its width, and the search must fit its vocabulary and context",
            ));
        }
        let table = weights.get("wte.weight", [vocabulary, width])?;
        let positions = match config.positions {
            Positions::Wpe => &weights.get("wpe.weight", [context, width])?,
            Positions::Wte => &table,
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
            tokens: Linear::new(weights.engine, table.view(), Array1::zeros(vocabulary).view()),
            positions: weights
                .engine
                .array(positions.view().slice(s![..search.max_new_tokens, ..])),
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
        let prefix = |block: &Block| {
            let prefix = block.prefix.forward(conditions.clone(), None, Activation::None);
            engine.zeros([slots, 2 * width]).slice_assign(0..sentences, prefix)
        };
        let mut caches: Vec<_> = self.blocks.iter().map(prefix).collect();
        // For each row, the slots of the caches that hold its past.
        let mut paths: Vec<_> = (0..sentences as i32).map(|slot| vec![slot]).collect();
        let (mut free_slot, mut finite) = (sentences, true);

        let found = self.search.run(sentences, |rows| {
            let position = paths[0].len() - 1;
            let extended = rows
                .iter()
                .zip(free_slot as i32..)
                .map(|(row, slot)| [&paths[row.parent][..], &[slot]].concat());
            paths = extended.collect();
            let step = Step {
                engine,
                heads: self.config.heads,
                free_slot,
                paths: engine.indices(paths.concat(), [rows.len(), position + 2]),
            };
            free_slot += rows.len();

            let tokens: Vec<_> = rows.iter().map(|row| row.token).collect();
            let mut x = self.tokens.weights_of(engine, &tokens)
                + self.positions.clone().narrow(0, position, 1);
            for (block, cache) in self.blocks.iter().zip(&mut caches) {
                x = block.forward(x, cache, &step);
            }
            let logits = self.tokens.forward(self.final_norm.forward(x), None, Activation::None);
            let candidates = ops::likeliest(engine, logits, self.search.candidates());
            finite &= candidates.iter().flatten().all(|it| it.log_probability.is_finite());
            candidates
        });
        if finite { Ok(found) } else { Err(Error::NotFinite) }
    }
}

/// What the blocks share in one step of the search.
struct Step<'a> {
    engine: &'a Engine,
    heads: usize,
    /// Where this step's keys and values go.
    free_slot: usize,
    paths: Tensor<2, Int>,
}

struct Block {
    /// The conditioning vector to a key and a value.
    prefix: Linear,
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
        let (attention, square) = (weights.at("attn"), [width, width]);
        let (key, value) =
            (attention.get("uk.weight", square)?, attention.get("uv.weight", square)?);
        let (key_bias, value_bias) =
            (attention.get("uk.bias", [width])?, attention.get("uv.bias", [width])?);
        let weight = ndarray::concatenate![Axis(0), key.view(), value.view()];
        let bias = ndarray::concatenate![Axis(0), key_bias.view(), value_bias.view()];
        Ok(Self {
            prefix: Linear::new(weights.engine, weight.view(), bias.view()),
            attention_norm: weights.at("ln_1").norm(width, norm_epsilon)?,
            query_key_value: attention.at("c_attn").transposed_linear(width, 3 * width)?,
            attention_out: attention.at("c_proj").transposed_linear(width, width)?,
            feed_forward_norm: weights.at("ln_2").norm(width, norm_epsilon)?,
            expand: weights.at("mlp.c_fc").transposed_linear(width, inner_width)?,
            contract: weights.at("mlp.c_proj").transposed_linear(inner_width, width)?,
        })
    }

    /// One token a row: `[rows, width]` to `[rows, width]`.
    fn forward(&self, x: Tensor<2>, cache: &mut Tensor<2>, step: &Step) -> Tensor<2> {
        let [rows, width] = x.dims();
        let all = self.query_key_value.forward(
            self.attention_norm.forward(x.clone()),
            None,
            Activation::None,
        );
        let (queries, keys_and_values) =
            (all.clone().narrow(1, 0, width), all.narrow(1, width, 2 * width));
        cache.inplace(|cache| {
            cache.slice_assign(step.free_slot..step.free_slot + rows, keys_and_values)
        });
        let attended =
            ops::attend(step.engine, queries, cache.clone(), step.paths.clone(), step.heads);
        let x = self.attention_out.forward(attended, Some(x), Activation::None);
        let inner =
            self.expand.forward(self.feed_forward_norm.forward(x.clone()), None, Activation::Gelu);
        self.contract.forward(inner, Some(x), Activation::None)
    }
}
