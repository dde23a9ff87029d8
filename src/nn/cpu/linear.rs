//! A few rows times a large matrix. The threads share out the weights, so each is read once.

use bytemuck::Zeroable;
use ndarray::{ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::matrix::Matrix;
use super::tile::{self, PANEL, Rows, Sums};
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
    // An extra cache line keeps rows of a power of two out of each other's cache sets.
    let row_bytes = (inputs * isa.factor_bytes()).next_multiple_of(64) + 64;
    let mut factors = vec![0u32; count * row_bytes / size_of::<u32>()];
    let factors: &mut [u8] = bytemuck::cast_slice_mut(&mut factors);
    isa.vectorise(
        #[inline(always)]
        || {
            for (row, target) in x.chunks(inputs).zip(factors.chunks_mut(row_bytes)) {
                isa.write_factors(row, target);
            }
        },
    );
    let starts: Vec<_> = (0..count).map(|row| row * row_bytes).collect();
    let rows = Rows { factors, starts: &starts, runs: 1, run_stride_bytes: 0 };

    let mut y = vec![0.0; count * outputs];
    let mut table = ArrayViewMut2::from_shape((count, outputs), &mut y).expect("sized above");
    let panels: Vec<_> = table.axis_chunks_iter_mut(Axis(1), PANEL).collect();
    let scratch = || vec![Sums::zeroed(); count];
    panels.into_par_iter().enumerate().for_each_init(scratch, |sums, (panel, mut targets)| {
        tile::multiply(isa, rows, matrix.panel(panel), sums);
        isa.vectorise(
            #[inline(always)]
            || {
                for (row, target) in targets.rows_mut().into_iter().enumerate() {
                    let first = panel * PANEL;
                    let residual = residual.map(|all| &all[row * outputs + first..]);
                    let target = target.into_slice().expect("rows are contiguous");
                    matrix.finish(
                        first,
                        bytemuck::cast_slice(&sums[row]),
                        residual,
                        activation,
                        target,
                    );
                }
            },
        );
    });
    y
}
