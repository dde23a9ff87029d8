//! A step of AdamW in one pass over the memory.

use burn::backend::Flex;
use burn::tensor::Tensor;
use itertools::izip;
use rayon::prelude::*;

use super::{SHARE, values};
use crate::nn::cpu::{Isa, lanes, primitive};
use crate::nn::ops::Adam;

/// The sum of a gradient's squares, in an order that does not depend on the cores.
pub fn squares(isa: Isa, gradient: Tensor<1>) -> f32 {
    let gradient = primitive(gradient);
    let shares = values(&gradient).par_chunks(SHARE).map(|share| {
        isa.vectorise(
            #[inline(always)]
            || lanes::dot(share, share),
        )
    });
    shares.collect::<Vec<_>>().iter().sum()
}

/// The weights and their two moments, after a step.
pub fn adam(isa: Isa, step: Adam, state: [Tensor<1>; 3], gradient: Tensor<1>) -> [Tensor<1>; 3] {
    let (mut state, gradient) = (state.map(primitive), primitive(gradient));
    let [weights, means, squares] =
        state.each_mut().map(|it| it.storage_mut::<f32>().par_chunks_mut(SHARE));
    let Adam { gradient_scale, kept, rate, square_correction } = step;
    let [first, second] = Adam::BETAS;
    let shares = (weights, means, squares, values(&gradient).par_chunks(SHARE)).into_par_iter();
    shares.for_each(|(weights, means, squares, gradients)| {
        isa.vectorise(
            #[inline(always)]
            || {
                // A moment that gets no more gradient would decay into subnormal numbers, which are slow.
                let flushed = |moment: f32| if moment.abs() < 1e-30 { 0.0 } else { moment };
                for (weight, mean, square, gradient) in izip!(weights, means, squares, gradients) {
                    let gradient = gradient * gradient_scale;
                    *mean = flushed(*mean * first + gradient * (1.0 - first));
                    *square = flushed(*square * second + gradient * gradient * (1.0 - second));
                    let spread = (*square * square_correction).sqrt() + Adam::EPSILON;
                    *weight = *weight * kept - rate * *mean / spread;
                }
            },
        )
    });
    state.map(Tensor::from_primitive::<Flex>)
}
