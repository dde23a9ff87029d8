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

/// The sizes of a CT-Net.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CtNetConfig {
    /// Channels of the ResNet's four stages.
    pub trunk_widths: [usize; 4],
    /// Channels after each 3D convolution.
    pub reduction_widths: [usize; 3],
    /// The padding of the first two of those, in the plane. With 1, a small grid is large enough.
    #[serde(default)]
    pub reduction_padding: usize,
    /// The length of the vector that describes a scan.
    pub features: usize,
}

impl CtNetConfig {
    pub(super) fn check(self, shape: [usize; 3]) -> Result<(), Error> {
        let has_widths = !self.trunk_widths.contains(&0) && !self.reduction_widths.contains(&0);
        if self.reduction_padding > 1
            || !has_widths
            || self.flat(shape) == 0
            || !shape[0].is_multiple_of(CHANNELS)
        {
            return Err(Error::Sizes(
                "CT-Net needs 27 trunk channels, and whole triplets of slices with over 160 pixels a side, or over 32 with a reduction padding of 1",
            ));
        }
        Ok(())
    }

    fn windows(self) -> [Window; 3] {
        let wide = Window { size: 3, stride: 1, padding: self.reduction_padding };
        [wide, wide, Window { size: 2, stride: 2, padding: 0 }]
    }

    /// The values that are left after the reductions.
    fn flat(self, [_, height, width]: [usize; 3]) -> usize {
        let reduce = |side: usize| {
            self.windows()
                .iter()
                .fold(side.div_ceil(resnet::REDUCTION), |side, window| window.outputs(side))
        };
        self.trunk_widths[3] / DEPTH.pow(3)
            * reduce(height)
            * reduce(width)
            * self.reduction_widths[2]
    }
}

pub struct CtNet {
    trunk: ResNet,
    reductions: Vec<Conv>,
    projection: Linear,
    plane: [usize; 2],
    air: f32,
    /// What the trunk makes of a triplet that is all padding. In training that depends on the batch.
    air_maps: Option<Tensor<4>>,
}

impl CtNet {
    /// For volumes of `shape` that are padded with `air`.
    pub fn load(
        weights: &Weights,
        config: CtNetConfig,
        shape: [usize; 3],
        air: f32,
    ) -> Result<Self, Error> {
        let [slices, height, width] = shape;
        let trunk = ResNet::load(&weights.at("features"), config.trunk_widths)?;
        let mut reductions = Vec::new();
        let mut inputs = slices / CHANNELS;
        for (index, (outputs, window)) in
            config.reduction_widths.into_iter().zip(config.windows()).enumerate()
        {
            let weights = weights.at("reducingconvs").at(2 * index);
            reductions.push(weights.stacked_conv(inputs, DEPTH, outputs, window)?);
            inputs = outputs;
        }
        let projection = weights.at("classifier.0").linear(config.flat(shape), config.features)?;
        let air_maps = (weights.engine.is_cpu() && !weights.is_learning())
            .then(|| maps(&trunk, [weights.engine.zeros([1, height, width, CHANNELS]) + air], 1));
        Ok(Self { trunk, reductions, projection, plane: [height, width], air, air_maps })
    }

    /// Volumes to `[volumes, features]`.
    pub fn forward(&self, engine: &Engine, volumes: Vec<Vec<f32>>) -> Tensor<2> {
        let scans = volumes.len();
        let maps = match &self.air_maps {
            Some(air) => Tensor::cat(
                volumes.iter().map(|it| self.maps_in_batches(engine, it, air)).collect(),
                0,
            ),
            None => maps(&self.trunk, [self.images(engine, volumes)], scans),
        };
        let first = self.reductions[0].forward(maps, None, Activation::Relu);
        let x = (self.reductions[1..].iter())
            .fold(first, |x, reduction| reduction.forward(stack(x, scans), None, Activation::Relu));
        let channels = x.dims()[3];
        let channels_first = x.reshape([scans as i64, -1, channels as i64]).swap_dims(1, 2);
        self.projection.forward(channels_first.flatten(1, 2), None, Activation::Relu)
    }

    /// Every triplet, as `[triplets, height, width, 3]`.
    fn images(&self, engine: &Engine, volumes: Vec<Vec<f32>>) -> Tensor<4> {
        let [height, width] = self.plane;
        let (triplet, count) =
            (CHANNELS * height * width, volumes.iter().map(Vec::len).sum::<usize>());
        if engine.is_cpu() {
            let images: Vec<_> =
                volumes.par_iter().flat_map(|it| it.par_chunks(triplet)).map(interleave).collect();
            return engine.floats(images.concat(), [count / triplet, height, width, CHANNELS]);
        }
        // One upload a scan, and the same shapes for each, so that the warm-up has tuned them.
        let shape = [count / triplet / volumes.len(), CHANNELS, height, width];
        Tensor::cat(volumes.into_iter().map(|it| engine.floats(it, shape)).collect(), 0)
            .permute([0, 2, 3, 1])
    }

    /// [`maps`] of a volume, without working through the padding at its ends.
    fn maps_in_batches(&self, engine: &Engine, volume: &[f32], air: &Tensor<4>) -> Tensor<4> {
        let [height, width] = self.plane;
        let triplets = volume.chunks(CHANNELS * height * width).collect_vec();
        let is_air = |triplet: &&&[f32]| triplet.iter().all(|&value| value == self.air);
        let before = triplets.iter().take_while(is_air).count();
        let after = triplets[before..].iter().rev().take_while(is_air).count();

        let image =
            |triplet: &&[f32]| engine.floats(interleave(triplet), [1, height, width, CHANNELS]);
        let scanned = triplets[before..triplets.len() - after]
            .par_chunks(CPU_BATCH)
            .map(|batch| maps(&self.trunk, batch.iter().map(image), 1));
        let air = |count| vec![air.clone(); count];
        Tensor::cat([air(before), scanned.collect(), air(after)].concat(), 3)
    }
}

/// The trunk's output, stacked, with its features as the depth and the images as the channels.
fn maps(trunk: &ResNet, images: impl IntoIterator<Item = Tensor<4>>, scans: usize) -> Tensor<4> {
    let x = trunk.forward(images);
    let [images, height, width, features] = x.dims();
    let x = x.reshape([scans, images / scans, height, width, features]).swap_dims(1, 4);
    stack(x.flatten(0, 1), scans)
}

/// Three slices to one image of three channels.
fn interleave(triplet: &[f32]) -> Vec<f32> {
    let [a, b, c] = triplet.chunks(triplet.len() / CHANNELS).collect_array().expect("three slices");
    a.iter().zip(b).zip(c).map(|((&a, &b), &c)| [a, b, c]).collect_vec().into_flattened()
}

/// For each scan, `[depth, height, width, channels]` to `[depth / 3, height, width, 3 channels]`. The
/// windows of a reduction do not overlap in depth, so each is an image with three times the channels.
fn stack(x: Tensor<4>, scans: usize) -> Tensor<4> {
    let [planes, height, width, channels] = x.dims();
    let (depth, pixels) = (planes / scans, height * width);
    let used = x.reshape([scans, depth, pixels, channels]).narrow(1, 0, depth / DEPTH * DEPTH);
    let stacks =
        used.reshape([scans * (depth / DEPTH), DEPTH, pixels, channels]).permute([0, 2, 3, 1]);
    stacks.reshape([scans * (depth / DEPTH), height, width, channels * DEPTH])
}
