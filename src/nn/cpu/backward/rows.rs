//! The functions that need an exponential, with their gradients.

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;
use itertools::izip;
use rayon::prelude::*;

use super::{Input, SHARE, flat, floats, record};
use crate::nn::cpu::Isa;
use crate::nn::cpu::lanes::{self, GELU_CUBIC, GELU_SLOPE, exp};

/// New values, filled row by row. `fill` gets where the row begins.
fn write(isa: Isa, length: usize, row: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Vec<f32> {
    let mut values = vec![0.0; length];
    values.par_chunks_mut(row).with_min_len(SHARE.div_ceil(row)).enumerate().for_each(
        |(index, values)| {
            isa.vectorise(
                #[inline(always)]
                || fill(index * row, values),
            )
        },
    );
    values
}

/// The tanh form.
pub fn gelu<const D: usize>(isa: Isa, x: Tensor<D>) -> Tensor<D> {
    #[inline(always)]
    fn derivative(x: f32) -> f32 {
        let gate = lanes::gelu_gate(x);
        gate + x * gate * (1.0 - gate) * GELU_SLOPE * (1.0 + 3.0 * GELU_CUBIC * x * x)
    }
    let inputs = [Input::from(x)];
    let x = inputs[0].dense();
    let values = floats(&x);
    let y = write(
        isa,
        values.len(),
        SHARE,
        #[inline(always)]
        |at, y| {
            lanes::map_into(
                &values[at..][..y.len()],
                y,
                #[inline(always)]
                |x| x * lanes::gelu_gate(x),
            )
        },
    );
    record(inputs, flat(y).reshape(x.shape()), move |gradient, _| {
        let (x, gradient) = (floats(&x), floats(gradient));
        [Some(flat(write(
            isa,
            x.len(),
            SHARE,
            #[inline(always)]
            |at, to_x| {
                lanes::map_into(&x[at..][..to_x.len()], to_x, derivative);
                lanes::update(to_x, &gradient[at..][..to_x.len()], |a, b| a * b);
            },
        )))]
    })
}

/// Writes a row's softmax, and returns the log of the sum of its exponentials.
#[inline(always)]
fn softmax_row(x: &[f32], y: &mut [f32]) -> f32 {
    let peak = lanes::max(x);
    lanes::map_into(
        x,
        y,
        #[inline(always)]
        |x| exp(x - peak),
    );
    let total = lanes::fold(y, 0.0, |a, b| a + b, |a, b| a + b);
    // Numbers so small that they are subnormal would slow every later product.
    y.iter_mut().for_each(|y| *y = if *y < 1e-20 { 0.0 } else { *y * total.recip() });
    peak + total.ln()
}

/// Along the last axis.
pub fn softmax<const D: usize>(isa: Isa, x: Tensor<D>) -> Tensor<D> {
    let row = x.dims()[D - 1];
    let inputs = [Input::from(x)];
    let x = inputs[0].dense();
    let values = floats(&x);
    let y = write(
        isa,
        values.len(),
        row,
        #[inline(always)]
        |at, y| _ = softmax_row(&values[at..][..row], y),
    );
    let y = flat(y).reshape(x.shape());
    record(inputs, y.clone(), move |gradient, _| {
        let (y, gradient) = (floats(&y), floats(gradient));
        [Some(flat(write(
            isa,
            y.len(),
            row,
            #[inline(always)]
            |at, to_x| {
                let (y, gradient) = (&y[at..][..row], &gradient[at..][..row]);
                let expected = lanes::dot(y, gradient);
                for (to_x, y, gradient) in izip!(to_x, y, gradient) {
                    *to_x = y * (gradient - expected);
                }
            },
        )))]
    })
}

/// The mean, over the rows of `logits`, of minus the log-probability of each row's target.
pub fn cross_entropy(isa: Isa, logits: Tensor<2>, targets: &[u32]) -> Tensor<1> {
    let [rows, row] = logits.dims();
    let inputs = [Input::from(logits)];
    let logits = inputs[0].dense();
    let mut errors = vec![0.0; rows * row];
    let each = errors.par_chunks_mut(row).zip(floats(&logits).par_chunks(row)).zip(targets);
    let losses = each.map(|((errors, logits), &target)| {
        let log_total = isa.vectorise(
            #[inline(always)]
            || softmax_row(logits, errors),
        );
        errors[target as usize] -= 1.0;
        log_total - logits[target as usize]
    });
    let loss = losses.collect::<Vec<f32>>().iter().sum::<f32>() / rows as f32;
    record(inputs, flat(vec![loss]), move |gradient, _| {
        let factor = floats(gradient)[0] / rows as f32;
        [Some(flat(errors.par_iter().with_min_len(SHARE).map(|error| error * factor).collect()))]
    })
}
