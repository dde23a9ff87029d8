//! CT-Net: a 2D ResNet on each triplet of slices, then 3D convolutions across the triplets.

use burn::tensor::Tensor;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Error;
use super::activation::Activation;
use super::engine::Engine;
use super::ops::{Conv, Linear};
use super::resnet::{self, CHANNELS, ResNet};
use super::weights::Weights;
use super::window::Window;

/// Triplets that a CPU thread takes at a time: the deep layers reuse their weights, and the
/// shallow ones stay in the cache.
const CPU_BATCH: usize = 2;
/// The size and the stride of every reduction along the features.
const DEPTH: usize = 3;
const REDUCTION_WINDOWS: [Window; 3] = [
    Window { size: 3, stride: 1, padding: 0 },
    Window { size: 3, stride: 1, padding: 0 },
    Window { size: 2, stride: 2, padding: 0 },
];

/// The sizes of a CT-Net.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CtNetConfig {
    /// Channels of the ResNet's four stages.
    pub trunk_widths: [usize; 4],
    /// Channels after each 3D convolution.
    pub reduction_widths: [usize; 3],
    /// The length of the vector that describes a scan.
    pub features: usize,
}

pub struct CtNet {
    trunk: ResNet,
    reductions: Vec<Conv>,
    projection: Linear,
    plane: [usize; 2],
    air: f32,
    /// What the trunk makes of a triplet that is all padding.
    air_maps: Tensor<4>,
}

impl CtNet {
    /// For volumes of `shape` that are padded with `air`.
    pub fn load(
        weights: &Weights,
        config: CtNetConfig,
        shape: [usize; 3],
        air: f32,
    ) -> Result<Self, Error> {
        let engine = weights.engine;
        let [slices, height, width] = shape;
        let reduce = |side: usize| {
            REDUCTION_WINDOWS
                .iter()
                .fold(side.div_ceil(resnet::REDUCTION), |side, window| window.outputs(side))
        };
        let flat = config.trunk_widths[3] / DEPTH.pow(3)
            * reduce(height)
            * reduce(width)
            * config.reduction_widths[2];
        if flat == 0 || !slices.is_multiple_of(CHANNELS) {
            return Err(Error::Sizes(
                "CT-Net needs whole triplets of slices over 160 pixels a side, and 27 trunk channels",
            ));
        }
        let trunk = ResNet::load(&weights.at("features"), config.trunk_widths)?;
        let mut reductions = Vec::new();
        let mut inputs = slices / CHANNELS;
        for (index, (outputs, window)) in
            config.reduction_widths.into_iter().zip(REDUCTION_WINDOWS).enumerate()
        {
            let (weights, size) = (weights.at("reducingconvs").at(2 * index), window.size);
            let (weight, bias) = (
                weights.get("weight", [outputs, inputs, DEPTH, size, size])?,
                weights.get("bias", [outputs])?,
            );
            let weight = weight
                .view()
                .into_shape_with_order([outputs, inputs * DEPTH, size, size])
                .expect("same size");
            reductions.push(Conv::new(engine, weight, bias.view(), window));
            inputs = outputs;
        }
        let projection = weights.at("classifier.0").linear(flat, config.features)?;
        let air_maps = trunk.forward(engine, engine.zeros([1, height, width, CHANNELS]) + air);
        Ok(Self { trunk, reductions, projection, plane: [height, width], air, air_maps })
    }

    /// A volume to `[1, features]`.
    pub fn forward(&self, engine: &Engine, volume: &[f32]) -> Tensor<2> {
        // The triplets are the channels, and the trunk's features the depth.
        let mut x = self.feature_maps(engine, volume).permute([3, 1, 2, 0]); // [depth, height, width, channels]
        for reduction in &self.reductions {
            // Windows do not overlap in depth, so each is a 2D image with three times the channels.
            let [depth, height, width, channels] = x.dims();
            let images = depth / DEPTH;
            let stacks =
                x.narrow(0, 0, images * DEPTH).reshape([images, DEPTH, height, width, channels]);
            let stacks =
                stacks.permute([0, 2, 3, 4, 1]).reshape([images, height, width, channels * DEPTH]);
            x = reduction.forward(stacks, None, Activation::Relu);
        }
        self.projection.forward(x.permute([3, 0, 1, 2]).reshape([1, -1]), None, Activation::Relu)
    }

    /// `[triplets, height / 32, width / 32, features]`.
    fn feature_maps(&self, engine: &Engine, volume: &[f32]) -> Tensor<4> {
        let [height, width] = self.plane;
        let triplets = volume.chunks(CHANNELS * height * width).collect_vec();
        let is_air = |triplet: &&&[f32]| triplet.iter().all(|&value| value == self.air);
        let before = triplets.iter().take_while(is_air).count();
        let after = triplets[before..].iter().rev().take_while(is_air).count();

        let batch = if engine.is_cpu() { CPU_BATCH } else { triplets.len() };
        let scanned = triplets[before..triplets.len() - after].par_chunks(batch).map(|batch| {
            let images = engine.floats(batch.concat(), [batch.len(), CHANNELS, height, width]);
            self.trunk.forward(engine, images.permute([0, 2, 3, 1]))
        });
        let air = |count| vec![self.air_maps.clone(); count];
        Tensor::cat([air(before), scanned.collect(), air(after)].concat(), 0)
    }
}
