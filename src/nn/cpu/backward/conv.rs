//! Convolutions, with their gradients.

use std::ops::Range;

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;
use itertools::Itertools;
use ndarray::{Array4, ArrayView4, s};
use rayon::prelude::*;

use super::{FlexTensor, Input, flat, matmul, record, values};
use crate::nn::activation::Activation;
use crate::nn::cpu::images::Images;
use crate::nn::cpu::{Filter, Isa, images, lanes, tensor};
use crate::nn::window::Window;

/// Output pixels whose windows are unfolded at a time.
const UNFOLDED_PIXELS: usize = 1024;
/// Partial sums of a weight's gradient. A fixed number, so that results do not depend on the cores.
const PARTS: usize = 16;

/// `weight` is `[outputs, inputs, height, width]`.
pub fn convolve(isa: Isa, x: Tensor<4>, weight: Tensor<4>, window: Window) -> Tensor<4> {
    let inputs = [Input::from(x), weight.into()];
    let [x, weight] = inputs.each_ref().map(Input::dense);
    let y = apply(isa, images(&x), view(&weight).permuted_axes([0, 2, 3, 1]), window);
    record(inputs, y, move |gradient, [for_x, for_weight]| {
        [
            for_x.then(|| to_input(isa, gradient, view(&weight), window, x.shape().dims())),
            for_weight.then(|| to_weight(gradient, images(&x), window)),
        ]
    })
}

fn view(x: &FlexTensor) -> ArrayView4<'_, f32> {
    ArrayView4::from_shape(x.shape().dims::<4>(), values(x)).expect("its own shape")
}

fn apply(isa: Isa, x: Images, weight: ArrayView4<f32>, window: Window) -> FlexTensor {
    let bias = vec![0.0; weight.dim().0];
    let filter = Filter::pack(isa, weight.as_standard_layout().view(), &bias, window, None);
    let (y, shape) = filter.apply(x, None, Activation::None);
    tensor(y, shape)
}

/// The input's gradient is itself a convolution: of the output's gradient, spread out to a stride
/// of one, with the window turned half round and the channels swapped.
fn to_input(
    isa: Isa,
    gradient: &FlexTensor,
    weight: ArrayView4<f32>,
    window: Window,
    input_shape: [usize; 4],
) -> FlexTensor {
    let turned = weight.slice(s![.., .., ..;-1, ..;-1]).permuted_axes([1, 2, 3, 0]);
    let back = Window { stride: 1, padding: window.size - 1 - window.padding, ..window };
    if window.stride == 1 {
        return apply(isa, images(gradient), turned, back);
    }
    let shape = Window { stride: 1, ..window }.output_shape(input_shape, weight.dim().0);
    let mut spread = Array4::zeros(shape);
    spread.slice_mut(s![.., ..;window.stride, ..;window.stride, ..]).assign(&view(gradient));
    apply(isa, Images { values: spread.as_slice().expect("new"), shape }, turned, back)
}

/// The weight's gradient sums, over all pixels, each one's gradient times its window.
fn to_weight(gradient: &FlexTensor, x: Images, window: Window) -> FlexTensor {
    let [count, height, width, outputs] = gradient.shape().dims();
    let (pixels, inputs) = (count * height * width, x.shape[3]);
    let gradient = gradient.reshape([pixels, outputs].into());
    let total = |mut total: Vec<f32>, part: Vec<f32>| {
        lanes::update(&mut total, &part, |a, b| a + b);
        total
    };
    let sum = |first: usize| {
        let count = UNFOLDED_PIXELS.min(pixels - first);
        let windows = unfold(x, window, [height, width], first..first + count);
        let sum = matmul(gradient.narrow(0, first, count).transpose(0, 1), windows);
        values(&sum).to_vec()
    };
    let firsts = (0..pixels).step_by(UNFOLDED_PIXELS).collect_vec();
    let parts = firsts.par_chunks(firsts.len().div_ceil(PARTS));
    let parts: Vec<_> = parts.filter_map(|it| it.iter().copied().map(sum).reduce(total)).collect();
    let sums = flat(parts.into_iter().reduce(total).expect("at least one pixel"));
    sums.reshape([outputs, window.size, window.size, inputs].into()).permute(&[0, 3, 1, 2])
}

/// The windows of some output pixels, one to a row.
fn unfold(
    x: Images,
    window: Window,
    [height, width]: [usize; 2],
    pixels: Range<usize>,
) -> FlexTensor {
    let ([_, _, input_width, channels], Window { size, stride, padding }) = (x.shape, window);
    let shape = [pixels.len(), size * size * channels];
    let mut windows = vec![0.0; shape[0] * shape[1]];
    for (pixel, target) in pixels.zip(windows.chunks_mut(shape[1])) {
        let (image, y, column) = (pixel / (height * width), pixel / width % height, pixel % width);
        let covered = window.covered(column, input_width);
        let skipped = (covered.start + padding - column * stride) * channels;
        for (row, target) in target.chunks_mut(size * channels).enumerate() {
            if let Some(source) = x.padded_row(image, y * stride + row, padding) {
                let source = &source[covered.start * channels..covered.end * channels];
                target[skipped..][..source.len()].copy_from_slice(source);
            }
        }
    }
    tensor(windows, shape)
}
