//! Batch normalisation by the batch's own statistics, with the residual and the ReLU that follow.

use std::ops::Range;

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;
use itertools::izip;
use rayon::prelude::*;

use super::{Input, SHARE, flat, record, values};
use crate::nn::cpu::Isa;

/// Returns the result, and each channel's mean and biased variance.
pub fn batch_norm(
    isa: Isa,
    x: Tensor<4>,
    [scale, shift]: [Tensor<1>; 2],
    residual: Option<Tensor<4>>,
    epsilon: f64,
    rectify: bool,
) -> (Tensor<4>, [Vec<f32>; 2]) {
    let has_residual = residual.is_some();
    let residual = residual.unwrap_or_else(|| x.clone().without_autodiff());
    let inputs = [Input::from(x), scale.into(), shift.into(), residual.into()];
    let [x, scale, shift, residual] = inputs.each_ref().map(Input::dense);
    let lines = Lines::new(isa, values(&x).len(), values(&scale).len());
    let count = (lines.length / lines.channels) as f64;

    let [sums, squares] = lines.sums(values(&x), values(&x));
    let mean: Vec<_> = sums.iter().map(|sum| sum / count).collect();
    let variance = izip!(&mean, squares).map(|(mean, sum)| (sum / count - mean * mean).max(0.0));
    let variance: Vec<_> = variance.collect();
    let statistics = [&mean, &variance].map(|all| all.iter().map(|&it| it as f32).collect());
    let unit: Vec<_> =
        variance.iter().map(|variance| (variance + epsilon).sqrt().recip()).collect();
    let gain: Vec<_> =
        izip!(&unit, values(&scale)).map(|(unit, &it)| unit * f64::from(it)).collect();

    let gains = lines.repeat(|channel| gain[channel]);
    let offsets = lines.repeat(|it| f64::from(values(&shift)[it]) - mean[it] * gain[it]);
    let (given, added) = (values(&x), values(&residual));
    let y = lines.write(
        #[inline(always)]
        |at, y| {
            for (y, x, added, gain, offset) in
                izip!(y, &given[at.clone()], &added[at], &gains, &offsets)
            {
                let value = x * gain + offset + if has_residual { *added } else { 0.0 };
                *y = if rectify && value < 0.0 { 0.0 } else { value };
            }
        },
    );
    let y = flat(y).reshape(x.shape());

    let y = record(inputs, y.clone(), move |gradient, _| {
        let (outputs, incoming) = (values(&y), values(gradient));
        let gradient = if rectify {
            flat(lines.write(
                #[inline(always)]
                |at, passed| {
                    for (passed, y, incoming) in izip!(passed, &outputs[at.clone()], &incoming[at])
                    {
                        *passed = if *y > 0.0 { *incoming } else { 0.0 };
                    }
                },
            ))
        } else {
            gradient.clone()
        };
        let (passed, x) = (values(&gradient), values(&x));
        let [to_shift, products] = lines.sums(passed, x);
        let to_scale = |it: usize| (products[it] - mean[it] * to_shift[it]) * unit[it];
        // gain (gradient - its mean - normalised x times the mean of their product)
        let slope = |it: usize| -gain[it] * unit[it] * to_scale(it) / count;
        let slopes = lines.repeat(slope);
        let offsets = lines.repeat(|it| -gain[it] * to_shift[it] / count - slope(it) * mean[it]);
        let to_x = lines.write(
            #[inline(always)]
            |at, to_x| {
                for (to_x, passed, x, gain, slope, offset) in
                    izip!(to_x, &passed[at.clone()], &x[at], &gains, &slopes, &offsets)
                {
                    *to_x = passed * gain + x * slope + offset;
                }
            },
        );
        let channels = |value: &dyn Fn(usize) -> f64| {
            Some(flat((0..lines.channels).map(|channel| value(channel) as f32).collect()))
        };
        [Some(flat(to_x)), channels(&to_scale), channels(&|it| to_shift[it]), Some(gradient)]
    });
    (y, statistics)
}

/// Images cut into lines of whole pixels, long enough for vectors however few the channels are.
#[derive(Clone, Copy)]
struct Lines {
    isa: Isa,
    length: usize,
    channels: usize,
    line: usize,
    share: usize,
}

impl Lines {
    fn new(isa: Isa, length: usize, channels: usize) -> Self {
        let line = 256_usize.next_multiple_of(channels);
        Self { isa, length, channels, line, share: SHARE.next_multiple_of(line) }
    }

    /// A value for each channel, repeated along a line.
    fn repeat(self, value: impl Fn(usize) -> f64) -> Vec<f32> {
        (0..self.line).map(|index| value(index % self.channels) as f32).collect()
    }

    /// Each channel's sum of `a`, and of `a` times `b`.
    fn sums(self, a: &[f32], b: &[f32]) -> [Vec<f64>; 2] {
        let share = |(a, b): (&[f32], &[f32])| {
            let (mut sums, mut products) = (vec![0.0; self.line], vec![0.0; self.line]);
            self.isa.vectorise(
                #[inline(always)]
                || {
                    for (a, b) in a.chunks(self.line).zip(b.chunks(self.line)) {
                        for (sum, product, a, b) in izip!(&mut sums, &mut products, a, b) {
                            *sum += a;
                            *product += a * b;
                        }
                    }
                },
            );
            [sums, products]
        };
        let shares: Vec<[Vec<f32>; 2]> =
            a.par_chunks(self.share).zip(b.par_chunks(self.share)).map(share).collect();
        [0, 1].map(|which| {
            let mut totals = vec![0.0; self.channels];
            for pixel in shares.iter().flat_map(|share| share[which].chunks(self.channels)) {
                izip!(&mut totals, pixel).for_each(|(total, &it)| *total += f64::from(it));
            }
            totals
        })
    }

    /// New images, filled line by line.
    fn write(self, fill: impl Fn(Range<usize>, &mut [f32]) + Sync) -> Vec<f32> {
        let mut values = vec![0.0; self.length];
        values.par_chunks_mut(self.share).enumerate().for_each(|(index, share)| {
            self.isa.vectorise(
                #[inline(always)]
                || {
                    for (row, line) in share.chunks_mut(self.line).enumerate() {
                        let start = index * self.share + row * self.line;
                        fill(start..start + line.len(), line);
                    }
                },
            )
        });
        values
    }
}
