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

/// Triplets that a CPU thread takes at a time.
const CPU_BATCH: usize = 4;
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
            reductions.push(Conv::new(engine, weight, bias.view(), window, None));
            inputs = outputs;
        }
        let projection = weights.at("classifier.0").linear(flat, config.features)?;
        let air_maps = maps(&trunk, [engine.zeros([1, height, width, CHANNELS]) + air]);
        Ok(Self { trunk, reductions, projection, plane: [height, width], air, air_maps })
    }

    /// A volume to `[1, features]`.
    pub fn forward(&self, engine: &Engine, volume: Vec<f32>) -> Tensor<2> {
        let [height, width] = self.plane;
        let maps = if engine.is_cpu() {
            self.maps_in_batches(engine, &volume)
        } else {
            // One upload, and the same shapes for every scan, so that the warm-up has tuned them.
            let shape = [volume.len() / (CHANNELS * height * width), CHANNELS, height, width];
            maps(&self.trunk, [engine.floats(volume, shape).permute([0, 2, 3, 1])])
        };
        let first = self.reductions[0].forward(maps, None, Activation::Relu);
        let x = (self.reductions[1..].iter())
            .fold(first, |x, reduction| reduction.forward(stack(x), None, Activation::Relu));
        self.projection.forward(x.permute([3, 0, 1, 2]).reshape([1, -1]), None, Activation::Relu)
    }

    /// [`maps`] of a volume, without working through the padding at its ends.
    fn maps_in_batches(&self, engine: &Engine, volume: &[f32]) -> Tensor<4> {
        let [height, width] = self.plane;
        let triplets = volume.chunks(CHANNELS * height * width).collect_vec();
        let is_air = |triplet: &&&[f32]| triplet.iter().all(|&value| value == self.air);
        let before = triplets.iter().take_while(is_air).count();
        let after = triplets[before..].iter().rev().take_while(is_air).count();

        let image =
            |triplet: &&[f32]| engine.floats(interleave(triplet), [1, height, width, CHANNELS]);
        let scanned = triplets[before..triplets.len() - after]
            .par_chunks(CPU_BATCH)
            .map(|batch| maps(&self.trunk, batch.iter().map(image)));
        let air = |count| vec![self.air_maps.clone(); count];
        Tensor::cat([air(before), scanned.collect(), air(after)].concat(), 3)
    }
}

/// The trunk's output, stacked, with its features as the depth and the images as the channels.
fn maps(trunk: &ResNet, images: impl IntoIterator<Item = Tensor<4>>) -> Tensor<4> {
    stack(trunk.forward(images).swap_dims(0, 3))
}

/// Three slices to one image of three channels.
fn interleave(triplet: &[f32]) -> Vec<f32> {
    let [a, b, c] = triplet.chunks(triplet.len() / CHANNELS).collect_array().expect("three slices");
    a.iter().zip(b).zip(c).map(|((&a, &b), &c)| [a, b, c]).collect_vec().into_flattened()
}

/// `[depth, height, width, channels]` to `[depth / 3, height, width, 3 channels]`. The windows of a
/// reduction do not overlap in depth, so each is a 2D image with three times the channels.
fn stack(x: Tensor<4>) -> Tensor<4> {
    let [depth, height, width, channels] = x.dims();
    let images = depth / DEPTH;
    let stacks = x.narrow(0, 0, images * DEPTH).reshape([images, DEPTH, height, width, channels]);
    stacks.permute([0, 2, 3, 4, 1]).reshape([images, height, width, channels * DEPTH])
}
