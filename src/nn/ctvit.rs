//! CT-ViT: blocks of voxels attend within their plane, then along the body, and are quantised.

use burn::tensor::activation::relu;
use burn::tensor::{IndexingUpdateOp, Int, Tensor};
use itertools::{Itertools, iproduct};
use serde::{Deserialize, Serialize};

use super::Error;
use super::activation::Activation;
use super::engine::Engine;
use super::learn::Start;
use super::ops::{self, Linear, Norm, Statistic};
use super::patches::patches;
use super::weights::Weights;

const NORM_EPSILON: f64 = 1e-5;
/// Queries and keys have length one, so their product needs this to tell tokens apart.
const SHARPNESS: f32 = 8.0;
/// How far a step moves a code to the tokens that chose it.
const CODE_MOMENTUM: f32 = 0.2;

/// The sizes of a CT-ViT.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CtVitConfig {
    /// The voxels of one token, along the grid's axes.
    pub patch: [usize; 3],
    /// The width of a token, and of the vector that describes a scan.
    pub width: usize,
    /// Layers that attend within a plane.
    pub spatial_layers: usize,
    /// Layers that attend along the grid's first axis.
    pub axial_layers: usize,
    /// Attention heads.
    pub heads: usize,
    /// The width of each.
    pub head_width: usize,
    /// Entries of the quantiser.
    pub codes: usize,
}

impl CtVitConfig {
    pub(super) fn check(self, shape: [usize; 3]) -> Result<(), Error> {
        let tiles = shape.iter().zip(self.patch).all(|(side, patch)| side.is_multiple_of(patch));
        if !tiles || [self.heads, self.head_width, self.codes].contains(&0) {
            return Err(Error::Sizes("CT-ViT needs patches that tile the grid, heads and codes"));
        }
        Ok(())
    }
}

pub struct CtVit {
    config: CtVitConfig,
    /// Tokens along each axis.
    tokens: [usize; 3],
    embed: (Norm, Linear, Norm),
    position_bias: [Linear; 3],
    spatial: Stack,
    axial: Stack,
    /// `[codes, width]`, flat.
    codebook: Statistic,
    is_learning: bool,
}

impl CtVit {
    pub fn load(weights: &Weights, config: CtVitConfig, shape: [usize; 3]) -> Result<Self, Error> {
        let CtVitConfig { patch, width, heads, codes, .. } = config;
        let (voxels, embed, bias) =
            (patch.iter().product(), weights.at("embed"), weights.at("position_bias"));
        Ok(Self {
            config,
            tokens: [0, 1, 2].map(|axis| shape[axis] / patch[axis]),
            embed: (
                embed.at(0).norm(voxels, NORM_EPSILON)?,
                embed.at(1).linear(voxels, width)?,
                embed.at(2).norm(width, NORM_EPSILON)?,
            ),
            position_bias: [
                bias.at(0).linear(2, width)?,
                bias.at(2).linear(width, width)?,
                bias.at(4).linear(width, heads)?,
            ],
            spatial: Stack::load(&weights.at("spatial"), config, config.spatial_layers)?,
            axial: Stack::load(&weights.at("axial"), config, config.axial_layers)?,
            codebook: weights.statistic(
                "codebook",
                [codes, width],
                Start::Noise((width as f32).sqrt().recip()),
            )?,
            is_learning: weights.is_learning(),
        })
    }

    /// Volumes to `[volumes, width]`.
    pub fn forward(&self, engine: &Engine, volumes: &[Vec<f32>]) -> Tensor<2> {
        let ([depth, height, across], width) = (self.tokens, self.config.width);
        let (before, linear, after) = &self.embed;
        let x = after.forward(linear.forward(
            before.forward(patches(engine, volumes, self.tokens, self.config.patch)),
            None,
            Activation::None,
        ));
        let x = x.reshape([volumes.len(), depth, height, across, width]);
        let x = self.spatial.forward(engine, x, height * across, Some(self.bias(engine)));
        // With the first axis last, each column of tokens is one run of rows.
        let x = self.axial.forward(engine, x.permute([0, 2, 3, 1, 4]), depth, None);
        let quantised = self.quantise(x.flatten(0, 3));
        quantised
            .reshape([volumes.len(), depth * height * across, width])
            .mean_dim(1)
            .squeeze_dim(1)
    }

    /// What each head adds to the score of two tokens of a plane, from the log of their offset.
    fn bias(&self, engine: &Engine) -> Tensor<4> {
        let [_, height, across] = self.tokens.map(|side| side as i32);
        let log = |offset: i32| (offset.abs() as f32).ln_1p().copysign(offset as f32);
        let offsets = iproduct!(1 - height..height, 1 - across..across)
            .map(|(y, x)| [log(y), log(x)])
            .collect_vec();
        let mut x = engine.floats(offsets.as_flattened().into(), [offsets.len(), 2]);
        let [hidden @ .., last] = &self.position_bias;
        for layer in hidden {
            // A leaky ReLU. burn's own has another slope than PyTorch's at zero, where training starts.
            let sums = layer.forward(x, None, Activation::None);
            x = sums.clone() * 0.1 + relu(sums) * 0.9;
        }
        let pairs = iproduct!(0..height, 0..across, 0..height, 0..across);
        let rows = pairs.map(|(y, x, to_y, to_x)| {
            (y - to_y + height - 1) * (2 * across - 1) + x - to_x + across - 1
        });
        let (rows, length) = (rows.collect_vec(), (height * across) as usize);
        let bias = last
            .forward(x, None, Activation::None)
            .transpose()
            .select(1, engine.indices(rows, [length * length]));
        bias.reshape([1, self.config.heads, length, length])
    }

    /// Each token becomes the code nearest to its direction. Gradients pass as if it had not.
    fn quantise(&self, tokens: Tensor<2>) -> Tensor<2> {
        let shape = [self.config.codes, self.config.width];
        let codes = unit(self.codebook.lock().expect("no pass panicked").clone().reshape(shape));
        let tokens = unit(tokens);
        let fixed = tokens.clone().without_autodiff();
        let nearest: Tensor<1, Int> =
            fixed.clone().matmul(codes.clone().transpose()).argmax(1).squeeze_dim(1);
        if self.is_learning {
            // A code that no token chose keeps its direction.
            let sums = (codes.clone() * 1e-6).select_assign(
                0,
                nearest.clone(),
                fixed.clone(),
                IndexingUpdateOp::Add,
            );
            ops::blend(&self.codebook, unit(sums).flatten(0, 1), CODE_MOMENTUM);
        }
        tokens + (codes.select(0, nearest) - fixed)
    }
}

/// Scales the last axis to length one.
fn unit<const D: usize>(x: Tensor<D>) -> Tensor<D> {
    x.clone() * (x.square().sum_dim(D - 1) + 1e-24).sqrt().recip()
}

struct Stack {
    layers: Vec<Layer>,
    norm: Norm,
}

impl Stack {
    fn load(weights: &Weights, config: CtVitConfig, layers: usize) -> Result<Self, Error> {
        Ok(Self {
            layers: (0..layers)
                .map(|layer| Layer::load(&weights.at("layers").at(layer), config))
                .try_collect()?,
            norm: weights.at("norm").norm(config.width, NORM_EPSILON)?,
        })
    }

    /// Each run of `length` tokens attends to itself.
    fn forward(
        &self,
        engine: &Engine,
        x: Tensor<5>,
        length: usize,
        bias: Option<Tensor<4>>,
    ) -> Tensor<5> {
        let shape = x.dims();
        let x = self.layers.iter().fold(x.flatten(0, 3), |x, layer| {
            layer.forward(engine, x.reshape(shape), length, bias.clone())
        });
        self.norm.forward(x).reshape(shape)
    }
}

struct Layer {
    heads: usize,
    position: (Tensor<5>, Tensor<1>),
    attention_norm: Norm,
    query_key_value: [Linear; 3],
    scales: [Tensor<1>; 2],
    attention_out: Linear,
    feed_forward_norm: Norm,
    value_and_gate: [Linear; 2],
    contract: Linear,
}

impl Layer {
    fn load(weights: &Weights, config: CtVitConfig) -> Result<Self, Error> {
        let CtVitConfig { width, heads, head_width, .. } = config;
        // The gate costs half as much again, so this matches a plain part of four times the width.
        let (attended, inner) = (heads * head_width, 8 * width / 3);
        let linear = |name, inputs, outputs| weights.at(name).unbiased_linear(inputs, outputs);
        let scale = |name| weights.tensor(name, [head_width], Start::Constant(1.0));
        Ok(Self {
            heads,
            position: (
                weights.tensor("position.weight", [width, 1, 3, 3, 3], Start::Noise(0.1))?,
                weights.tensor("position.bias", [width], Start::Constant(0.0))?,
            ),
            attention_norm: weights.at("attention_norm").norm(width, NORM_EPSILON)?,
            query_key_value: [
                linear("query", width, attended)?,
                linear("key", width, attended)?,
                linear("value", width, attended)?,
            ],
            scales: [scale("query_scale")?, scale("key_scale")?],
            attention_out: linear("out", attended, width)?,
            feed_forward_norm: weights.at("feed_forward_norm").norm(width, NORM_EPSILON)?,
            value_and_gate: [linear("expand", width, inner)?, linear("gate", width, inner)?],
            contract: linear("contract", inner, width)?,
        })
    }

    /// A grid of tokens to `[tokens, width]`.
    fn forward(
        &self,
        engine: &Engine,
        x: Tensor<5>,
        length: usize,
        bias: Option<Tensor<4>>,
    ) -> Tensor<2> {
        let (weight, shift) = self.position.clone();
        let x: Tensor<2> =
            (engine.depthwise(x.clone(), weight) + x).flatten(0, 3) + shift.unsqueeze();

        let normed = self.attention_norm.forward(x.clone());
        let split = [(x.dims()[0] / length) as i64, length as i64, self.heads as i64, -1];
        let [queries, keys, values] = self
            .query_key_value
            .each_ref()
            .map(|layer| layer.forward(normed.clone(), None, Activation::None).reshape(split));
        let [query_scale, key_scale] = self.scales.clone().map(Tensor::unsqueeze::<4>);
        let parts = [unit(queries) * (query_scale * SHARPNESS), unit(keys) * key_scale, values];
        let attended = engine.attention(parts.map(|part| part.swap_dims(1, 2)), bias);
        let attended = attended.swap_dims(1, 2).reshape([x.dims()[0] as i64, -1]);
        let x = self.attention_out.forward(attended, Some(x), Activation::None);

        let (normed, [value, gate]) =
            (self.feed_forward_norm.forward(x.clone()), &self.value_and_gate);
        let inner = value.forward(normed.clone(), None, Activation::None)
            * gate.forward(normed, None, Activation::Gelu);
        self.contract.forward(inner, Some(x), Activation::None)
    }
}
