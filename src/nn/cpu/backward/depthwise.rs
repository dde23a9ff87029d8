//! A 3 x 3 x 3 convolution of each channel by itself, with its gradients.

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;
use itertools::{iproduct, izip};
use rayon::prelude::*;

use super::{Input, flat, record, values};
use crate::nn::cpu::Isa;

const TAPS: usize = 27;

/// `x` is `[volumes, depth, height, width, channels]`, padded with zeros, and `taps` `[27, channels]`.
pub fn depthwise(isa: Isa, x: Tensor<5>, taps: Tensor<2>) -> Tensor<5> {
    let inputs = [Input::from(x), taps.into()];
    let [x, taps] = inputs.each_ref().map(Input::dense);
    let shape @ [_, _, height, width, channels] = x.shape().dims();
    let plane_values = height * width * channels;
    let apply = move |x: &[f32], taps: Vec<&[f32]>| {
        let mut y = vec![0.0; x.len()];
        y.par_chunks_mut(plane_values).enumerate().for_each(|(plane, y)| {
            each_pair(
                isa,
                shape,
                plane,
                #[inline(always)]
                |tap, at, neighbour| {
                    for (y, x, weight) in izip!(&mut y[at..], &x[neighbour..], taps[tap]) {
                        *y += x * weight;
                    }
                },
            )
        });
        flat(y)
    };
    let y = apply(values(&x), values(&taps).chunks(channels).collect()).reshape(x.shape());

    record(inputs, y, move |gradient, _| {
        let (x, gradient) = (values(&x), values(gradient));
        let of_plane = |(plane, gradient): (usize, &[f32])| {
            let mut sums = vec![0.0; TAPS * channels];
            each_pair(
                isa,
                shape,
                plane,
                #[inline(always)]
                |tap, at, neighbour| {
                    let sums = &mut sums[tap * channels..][..channels];
                    for (sum, gradient, x) in izip!(sums, &gradient[at..], &x[neighbour..]) {
                        *sum += gradient * x;
                    }
                },
            );
            sums
        };
        let planes: Vec<Vec<f32>> =
            gradient.par_chunks(plane_values).enumerate().map(of_plane).collect();
        let to_taps = (0..TAPS * channels).map(|at| planes.iter().map(|sums| sums[at]).sum());
        let to_x = apply(gradient, values(&taps).chunks(channels).rev().collect());
        [Some(to_x), Some(flat(to_taps.collect()))]
    })
}

/// Visits each tap with each voxel of a plane, from the plane's start, and its neighbour there.
#[inline(always)]
fn each_pair(
    isa: Isa,
    shape: [usize; 5],
    plane: usize,
    mut visit: impl FnMut(usize, usize, usize),
) {
    let [_, depth, height, width, channels] = shape;
    let inside =
        |offset: usize, side: usize| usize::from(offset == 0)..side - usize::from(offset == 2);
    isa.vectorise(
        #[inline(always)]
        || {
            for (tap, (z, y, x)) in iproduct!(0..3, 0..3, 0..3).enumerate() {
                if !inside(z, depth).contains(&(plane % depth)) {
                    continue;
                }
                for row in inside(y, height) {
                    for column in inside(x, width) {
                        let neighbour =
                            ((plane + z - 1) * height + row + y - 1) * width + column + x - 1;
                        visit(tap, (row * width + column) * channels, neighbour * channels);
                    }
                }
            }
        },
    )
}
