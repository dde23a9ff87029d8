//! A few rows times a large matrix. The threads share out the weights, so each is read once.

use bytemuck::Zeroable;
use ndarray::{ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::factors::Factors;
use super::matrix::Matrix;
use super::tile::{PANEL, Sums};
use crate::nn::activation::Activation;

/// `[rows, inputs]` to `[rows, outputs]`.
pub fn linear(
    matrix: &Matrix,
    x: &[f32],
    residual: Option<&[f32]>,
    activation: Activation,
) -> Vec<f32> {
    let Matrix { isa, inputs, outputs, .. } = *matrix;
    let count = x.len() / inputs;
    let mut factors = Factors::default();
    factors.reserve(matrix, count);
    isa.vectorise(
        #[inline(always)]
        || {
            for (row, values) in x.chunks(inputs).enumerate() {
                factors.write(matrix, row, values, inputs);
            }
        },
    );

    let mut y = vec![0.0; count * outputs];
    let mut table = ArrayViewMut2::from_shape((count, outputs), &mut y).expect("sized above");
    let panels: Vec<_> = table.axis_chunks_iter_mut(Axis(1), PANEL).collect();
    let scratch = || vec![Sums::zeroed(); count];
    panels.into_par_iter().enumerate().for_each_init(scratch, |sums, (panel, mut targets)| {
        matrix.multiply(panel, 0..matrix.spans.len(), |block| factors.block(block), sums);
        isa.vectorise(
            #[inline(always)]
            || {
                for (row, target) in targets.rows_mut().into_iter().enumerate() {
                    let residual = residual.map(|all| &all[row * outputs + panel * PANEL..]);
                    let target = target.into_slice().expect("rows are contiguous");
                    matrix.finish(panel, &sums[row], residual, activation, target);
                }
            },
        );
    });
    y
}
