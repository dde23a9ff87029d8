//! Max pooling, with its gradient.

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;
use itertools::izip;
use rayon::prelude::*;

use super::{Input, flat, record, values};
use crate::nn::cpu::lanes::{self, larger};
use crate::nn::cpu::{Isa, tensor};
use crate::nn::window::Window;

/// Of equal maxima, the first gets the gradient, as in PyTorch.
pub fn max_pool(isa: Isa, x: Tensor<4>, window: Window) -> Tensor<4> {
    let inputs = [Input::from(x)];
    let x = inputs[0].dense();
    let shape @ [count, height, width, channels] = x.shape().dims();
    let pooled = window.output_shape(shape, channels);
    let (image_values, pooled_values) =
        (height * width * channels, pooled[1] * pooled[2] * channels);
    // Where the pixels under an output pixel begin.
    let under = move |pixel: usize| {
        let columns = window.covered(pixel % pooled[2], width);
        let row =
            move |row: usize| columns.clone().map(move |column| (row * width + column) * channels);
        window.covered(pixel / pooled[2], height).flat_map(row)
    };

    let mut y = vec![f32::NEG_INFINITY; count * pooled_values];
    y.par_chunks_mut(pooled_values).zip(values(&x).par_chunks(image_values)).for_each(|(y, x)| {
        isa.vectorise(
            #[inline(always)]
            || {
                for (pixel, y) in y.chunks_mut(channels).enumerate() {
                    for at in under(pixel) {
                        lanes::update(y, &x[at..][..channels], larger);
                    }
                }
            },
        )
    });
    let y = tensor(y, pooled);

    record(inputs, y.clone(), move |gradient, _| {
        let mut to_x = vec![0.0; count * image_values];
        let inputs = to_x.par_chunks_mut(image_values).zip(values(&x).par_chunks(image_values));
        let outputs =
            values(&y).par_chunks(pooled_values).zip(values(gradient).par_chunks(pooled_values));
        inputs.zip(outputs).for_each(|((to_x, x), (y, gradient))| {
            let mut unclaimed = gradient.to_vec();
            isa.vectorise(
                #[inline(always)]
                || {
                    for (pixel, (y, unclaimed)) in
                        y.chunks(channels).zip(unclaimed.chunks_mut(channels)).enumerate()
                    {
                        for at in under(pixel) {
                            for (to_x, x, y, unclaimed) in
                                izip!(&mut to_x[at..], &x[at..], y, &mut *unclaimed)
                            {
                                let claimed = if x == y { *unclaimed } else { 0.0 };
                                *to_x += claimed;
                                *unclaimed -= claimed;
                            }
                        }
                    }
                },
            )
        });
        [Some(flat(to_x))]
    })
}
