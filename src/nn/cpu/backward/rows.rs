//! The functions that need an exponential, with their gradients.

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;
use itertools::izip;
use rayon::prelude::*;

use super::{Input, SHARE, flat, record, values};
use crate::nn::activation::Activation;
use crate::nn::cpu::gates::{Gate, Gelu, GeluErf, Silu};
use crate::nn::cpu::{Isa, lanes};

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

pub fn activate<const D: usize>(isa: Isa, x: Tensor<D>, activation: Activation) -> Tensor<D> {
    match activation {
        Activation::None | Activation::Relu => activation.apply(x),
        Activation::Gelu => gated::<Gelu, D>(isa, x),
        Activation::GeluErf => gated::<GeluErf, D>(isa, x),
        Activation::Silu => gated::<Silu, D>(isa, x),
    }
}

fn gated<G: Gate, const D: usize>(isa: Isa, x: Tensor<D>) -> Tensor<D> {
    let inputs = [Input::from(x)];
    let x = inputs[0].dense();
    let all = values(&x);
    let y = write(
        isa,
        all.len(),
        SHARE,
        #[inline(always)]
        |at, y| {
            lanes::map_into(
                &all[at..][..y.len()],
                y,
                #[inline(always)]
                |x| G::apply(x),
            )
        },
    );
    record(inputs, flat(y).reshape(x.shape()), move |gradient, _| {
        let (x, gradient) = (values(&x), values(gradient));
        [Some(flat(write(
            isa,
            x.len(),
            SHARE,
            #[inline(always)]
            |at, to_x| {
                lanes::map_into(
                    &x[at..][..to_x.len()],
                    to_x,
                    #[inline(always)]
                    |x| G::derivative(x),
                );
                lanes::update(to_x, &gradient[at..][..to_x.len()], |a, b| a * b);
            },
        )))]
    })
}

/// Writes a row's softmax, and returns the log of the sum of its exponentials.
#[inline(always)]
fn softmax_row(x: &[f32], y: &mut [f32]) -> f32 {
    y.copy_from_slice(x);
    lanes::softmax(y)
}

/// Along the last axis.
pub fn softmax<const D: usize>(isa: Isa, x: Tensor<D>) -> Tensor<D> {
    let row = x.dims()[D - 1];
    let inputs = [Input::from(x)];
    let x = inputs[0].dense();
    let all = values(&x);
    let y = write(
        isa,
        all.len(),
        row,
        #[inline(always)]
        |at, y| _ = softmax_row(&all[at..][..row], y),
    );
    let y = flat(y).reshape(x.shape());
    record(inputs, y.clone(), move |gradient, _| {
        let (y, gradient) = (values(&y), values(gradient));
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
    let each = errors.par_chunks_mut(row).zip(values(&logits).par_chunks(row)).zip(targets);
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
        let factor = values(gradient)[0] / rows as f32;
        [Some(flat(errors.par_iter().with_min_len(SHARE).map(|error| error * factor).collect()))]
    })
}
