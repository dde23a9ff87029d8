//! COLIPRI: every block of voxels attends to every other, and attention pools them into a vector.
//!
//! It never learns here, so its tensors keep the names that RevCT's file gives them.

use std::array;

use burn::tensor::{DType, Tensor};
use itertools::{Itertools, iproduct};
use ndarray::{Axis, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Error;
use super::activation::Activation;
use super::engine::Engine;
use super::files::SafetensorsFile;
use super::ops::{self, Linear, Norm};
use super::patches::patches;
use super::weights::{Store, Weights};

const ENCODER: &str = "encoder.image_encoder";
const SCALER: &str = "scaler";
const EMBED: &str = "backbone.down_projection.proj";
const BLOCKS: &str = "backbone.eva.blocks";
const NORM_EPSILON: f64 = 1e-5;
/// The rotary positions turn between one radian a token and about one in this many.
const TEMPERATURE: f32 = 1e4;
/// Tokens that a core takes through all the layers between two attentions, within its cache.
const CPU_SLAB: usize = 96;

/// The sizes of a COLIPRI.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ColipriConfig {
    /// The voxels of one token, along the grid's axes.
    pub patch: [usize; 3],
    /// The width of a token.
    pub width: usize,
    /// The width inside each gated feed-forward part.
    pub inner_width: usize,
    /// Transformer blocks.
    pub layers: usize,
    /// Attention heads, in the blocks and in the pooling.
    pub heads: usize,
    /// The length of the vector that describes a scan.
    pub features: usize,
}

impl ColipriConfig {
    /// The sizes that a file's tensors have. No tensor shows the number of heads.
    pub fn of(file: &SafetensorsFile, heads: usize) -> Result<Self, Error> {
        let [width, _, patch @ ..]: [_; 5] = file.shape(&format!("{ENCODER}.{EMBED}.weight"))?;
        let [features] = file.shape(&format!("{ENCODER}.projector.bias"))?;
        let gate = |layer: usize| file.shape(&format!("{ENCODER}.{BLOCKS}.{layer}.mlp.fc1_g.bias"));
        let [inner_width] = gate(0)?;
        // By any tensor, so that a layer which lacks one is refused and not left out.
        let (prefix, names) = (format!("{ENCODER}.{BLOCKS}."), file.names());
        let layers = names.iter().filter_map(|it| it.strip_prefix(&prefix)?.split('.').next());
        Ok(Self { patch, width, inner_width, layers: layers.unique().count(), heads, features })
    }

    pub(super) fn check(self, shape: [usize; 3]) -> Result<(), Error> {
        let Self { patch, width, inner_width, heads, features, .. } = self;
        let fits = shape.iter().zip(patch).all(|(side, patch)| side.is_multiple_of(patch))
            && ![width, inner_width, features].contains(&0)
            && width.is_multiple_of(heads.saturating_mul(6))
            && features.is_multiple_of(heads);
        fits.then_some(()).ok_or(Error::Sizes(
            "COLIPRI needs patches that tile the grid, heads that divide its features, \
             and a multiple of 6 as the width of a head",
        ))
    }
}

/// The encoder, ready to run.
pub struct Colipri {
    engine: Engine,
    config: ColipriConfig,
    /// Tokens along each axis.
    tokens: [usize; 3],
    slab_tokens: usize,
    embed: Linear,
    /// For each slab, as [`ops::rotate`] takes them.
    turns: Vec<Tensor<2>>,
    layers: Vec<Layer>,
    norm: Norm,
    projector: Linear,
    pool: Pool,
    /// The mean and the deviation of each feature, over the scans that RevCT learned from.
    scaler: [Tensor<2>; 2],
}

impl Colipri {
    /// For volumes of `shape`.
    pub fn new(
        store: &dyn Store,
        config: ColipriConfig,
        shape: [usize; 3],
        engine: &Engine,
    ) -> Result<Self, Error> {
        config.check(shape)?;
        Self::load(&Weights::new(store, engine), config, shape)
    }

    pub(super) fn load(
        root: &Weights,
        config: ColipriConfig,
        shape: [usize; 3],
    ) -> Result<Self, Error> {
        let ColipriConfig { patch, width, layers, heads, features, .. } = config;
        let (weights, engine) = (root.at(ENCODER), root.engine);
        let tokens: [usize; 3] = array::from_fn(|axis| shape[axis] / patch[axis]);
        let slab_tokens = if engine.is_cpu() { CPU_SLAB } else { tokens.iter().product() };
        let scaler = |name| {
            let values = root.at(SCALER).get(name, [features])?;
            Ok::<_, Error>(engine.array(values.view().insert_axis(Axis(0))))
        };
        Ok(Self {
            engine: engine.clone(),
            config,
            tokens,
            slab_tokens,
            embed: patch_layer(&weights.at(EMBED), 1, patch, width)?,
            turns: turns(engine, tokens, width / heads).split(slab_tokens, 0),
            layers: (0..layers)
                .map(|layer| Layer::load(&weights.at(BLOCKS).at(layer), config))
                .try_collect()?,
            norm: weights.at("backbone.eva.norm").norm(width, NORM_EPSILON)?,
            projector: patch_layer(&weights.at("projector"), width, [1; 3], features)?,
            pool: Pool::load(&weights.at("pooler.attn"), features)?,
            scaler: [scaler("mean")?, scaler("scale")?],
        })
    }

    /// Whether a tensor of this name is part of it.
    pub fn has(tensor: &str) -> bool {
        tensor.starts_with(ENCODER) || tensor.starts_with(SCALER)
    }

    /// The standardised features of a volume on the network's grid.
    pub fn features(&self, volume: Vec<f32>) -> Result<Vec<f32>, Error> {
        let features = ops::to_vec(self.forward(volume));
        features.iter().all(|it| it.is_finite()).then_some(features).ok_or(Error::NotFinite)
    }

    /// The same, as `[1, features]`.
    pub(super) fn forward(&self, volume: Vec<f32>) -> Tensor<2> {
        let (engine, heads) = (&self.engine, self.config.heads);
        let patches = patches(engine, &[volume], self.tokens, self.config.patch);
        let slabs = patches.split(self.slab_tokens, 0).into_par_iter();
        let mut slabs: Vec<_> = slabs.map(|x| plain(&self.embed, x)).collect();
        for layer in &self.layers {
            let parts = slabs.par_iter().zip(&self.turns);
            let parts = parts.map(|(x, turns)| layer.before_attention(engine, x, turns));
            let attended = ops::attend_all(engine, joined(parts.collect()), heads);
            let pairs = slabs.into_par_iter().zip(attended.split(self.slab_tokens, 0));
            slabs = pairs.map(|(x, attended)| layer.after_attention(x, attended)).collect();
        }
        let projected = slabs.into_par_iter().map(|x| plain(&self.projector, self.norm.forward(x)));
        let pooled = self.pool.forward(engine, Tensor::cat(projected.collect(), 0), heads);
        // RevCT's heads learned from features that were stored in f16.
        let [mean, scale] = self.scaler.clone();
        (pooled.cast(DType::F16).cast(DType::F32) - mean) / scale
    }
}

fn plain(layer: &Linear, x: Tensor<2>) -> Tensor<2> {
    layer.forward(x, None, Activation::None)
}

/// Each of the slabs' three parts, for all tokens.
fn joined(slabs: Vec<[Tensor<2>; 3]>) -> [Tensor<2>; 3] {
    array::from_fn(|part| Tensor::cat(slabs.iter().map(|it| it[part].clone()).collect(), 0))
}

/// A `Conv3d` whose windows tile its input, as the linear layer that it is for each of them.
fn patch_layer(
    weights: &Weights,
    inputs: usize,
    [a, b, c]: [usize; 3],
    outputs: usize,
) -> Result<Linear, Error> {
    let weight = weights.get("weight", [outputs, inputs, a, b, c])?;
    let weight = weight.view().into_shape_with_order([outputs, inputs * a * b * c]);
    let bias = weights.get("bias", [outputs])?;
    Ok(Linear::new(weights.engine, weight.expect("same size"), bias.view()))
}

/// A third of a head's pairs turn with each axis, each pair more slowly than the one before.
fn turns(engine: &Engine, [depth, height, across]: [usize; 3], head_width: usize) -> Tensor<2> {
    let pairs = head_width / 6;
    let rates =
        (0..pairs).map(|pair| TEMPERATURE.powf(-(pair as f32) / pairs as f32)).collect_vec();
    let places = iproduct!(0..depth, 0..height, 0..across).flat_map(<[usize; 3]>::from);
    let angles = iproduct!(places, rates).map(|(place, rate)| place as f32 * rate);
    let turns = angles.flat_map(|angle| [angle.cos(), angle.sin()]);
    engine.floats(turns.collect(), [depth * height * across, head_width])
}

struct Layer {
    attention_norm: Norm,
    query_key_value: [Linear; 3],
    attended_norm: Norm,
    attention_out: Linear,
    feed_forward_norm: Norm,
    value_and_gate: [Linear; 2],
    inner_norm: Norm,
    contract: Linear,
}

impl Layer {
    fn load(weights: &Weights, config: ColipriConfig) -> Result<Self, Error> {
        let ColipriConfig { width, inner_width, .. } = config;
        let norm = |name, width| weights.at(name).norm(width, NORM_EPSILON);
        // Each branch is scaled, channel by channel, before it is added. That folds into its end.
        let end = |name, inputs, scale| {
            let (layer, scale) = (weights.at(name), weights.get(scale, [width])?);
            let weight =
                &layer.get("weight", [width, inputs])?.view() * &scale.view().insert_axis(Axis(1));
            let bias = &layer.get("bias", [width])?.view() * &scale.view();
            Ok::<_, Error>(Linear::new(weights.engine, weight.view(), bias.view()))
        };
        Ok(Self {
            attention_norm: norm("norm1", width)?,
            query_key_value: [
                weights.at("attn.q_proj").linear(width, width)?,
                weights.at("attn.k_proj").unbiased_linear(width, width)?,
                weights.at("attn.v_proj").linear(width, width)?,
            ],
            attended_norm: norm("attn.norm", width)?,
            attention_out: end("attn.proj", width, "gamma_1")?,
            feed_forward_norm: norm("norm2", width)?,
            value_and_gate: [
                weights.at("mlp.fc1_x").linear(width, inner_width)?,
                weights.at("mlp.fc1_g").linear(width, inner_width)?,
            ],
            inner_norm: norm("mlp.norm", inner_width)?,
            contract: end("mlp.fc2", inner_width, "gamma_2")?,
        })
    }

    /// Some tokens' queries, keys and values.
    fn before_attention(
        &self,
        engine: &Engine,
        x: &Tensor<2>,
        turns: &Tensor<2>,
    ) -> [Tensor<2>; 3] {
        let normed = self.attention_norm.forward(x.clone());
        let [queries, keys, values] =
            self.query_key_value.each_ref().map(|layer| plain(layer, normed.clone()));
        let [queries, keys] = [queries, keys].map(|it| ops::rotate(engine, it, turns.clone()));
        [queries, keys, values]
    }

    fn after_attention(&self, x: Tensor<2>, attended: Tensor<2>) -> Tensor<2> {
        let attended = self.attended_norm.forward(attended);
        let x = self.attention_out.forward(attended, Some(x), Activation::None);
        let (normed, [value, gate]) =
            (self.feed_forward_norm.forward(x.clone()), &self.value_and_gate);
        let inner = plain(value, normed.clone()) * gate.forward(normed, None, Activation::Silu);
        self.contract.forward(self.inner_norm.forward(inner), Some(x), Activation::None)
    }
}

/// `torch.nn.MultiheadAttention`, with the tokens' mean as its one query.
struct Pool {
    query_key_value: [Linear; 3],
    out: Linear,
}

impl Pool {
    fn load(weights: &Weights, width: usize) -> Result<Self, Error> {
        let weight = weights.get("in_proj_weight", [3 * width, width])?;
        let bias = weights.get("in_proj_bias", [3 * width])?;
        let part = |index: usize| {
            let rows = index * width..(index + 1) * width;
            let weight = weight.view().slice_move(s![rows.clone(), ..]);
            Linear::new(weights.engine, weight, bias.view().slice_move(s![rows]))
        };
        let out = weights.at("out_proj").linear(width, width)?;
        Ok(Self { query_key_value: array::from_fn(part), out })
    }

    /// `[tokens, width]` to `[1, width]`.
    fn forward(&self, engine: &Engine, x: Tensor<2>, heads: usize) -> Tensor<2> {
        let [query, key, value] = &self.query_key_value;
        let parts = [plain(query, x.clone().mean_dim(0)), plain(key, x.clone()), plain(value, x)];
        plain(&self.out, ops::attend_all(engine, parts, heads))
    }
}
