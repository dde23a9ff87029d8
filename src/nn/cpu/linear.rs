//! Rows times a packed matrix.

use bytemuck::Zeroable;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::factors::Factors;
use super::matrix::Matrix;
use super::tile::{PANEL, Sums};
use crate::nn::activation::Activation;

/// Rows whose factors and sums stay in a core's own caches while the weights go by.
pub const BAND_ROWS: usize = 96;

/// `[rows, inputs]` to `[rows, outputs]`. The threads share out bands of rows, and then a band's
/// weights, so for a few rows each weight is read once.
pub fn linear(
    matrix: &Matrix,
    x: ArrayView2<f32>,
    residual: Option<&[f32]>,
    activation: Activation,
) -> Vec<f32> {
    let (count, outputs) = (x.nrows(), matrix.outputs);
    let band_rows = count.div_ceil(count.div_ceil(BAND_ROWS));
    let mut y = vec![0.0; count * outputs];
    let bands: Vec<_> = x.axis_chunks_iter(Axis(0), band_rows).collect();
    let bands = y.par_chunks_mut(band_rows * outputs).zip(bands).enumerate();
    bands.for_each_init(Factors::default, |factors, (band, (y, x))| {
        factors.fill(matrix, x);
        let residual = residual.map(|all| &all[band * band_rows * outputs..]);
        let mut y = ArrayViewMut2::from_shape((x.nrows(), outputs), y).expect("sized above");
        let panels: Vec<_> = y.axis_chunks_iter_mut(Axis(1), PANEL).collect();
        let scratch = || vec![Sums::zeroed(); x.nrows()];
        panels.into_par_iter().enumerate().for_each_init(scratch, |sums, (panel, targets)| {
            write_panel(matrix, panel, factors, sums, residual, activation, targets)
        });
    });
    y
}

/// Writes one panel of the outputs of each row of `factors`.
pub fn write_panel(
    matrix: &Matrix,
    panel: usize,
    factors: &Factors,
    sums: &mut [Sums],
    residual: Option<&[f32]>,
    activation: Activation,
    mut targets: ArrayViewMut2<f32>,
) {
    matrix.multiply(panel, 0..matrix.spans.len(), |block| factors.block(block), sums);
    matrix.isa.vectorise(
        #[inline(always)]
        || {
            for (row, target) in targets.rows_mut().into_iter().enumerate() {
                let residual = residual.map(|all| &all[row * matrix.outputs + panel * PANEL..]);
                let target = target.into_slice().expect("rows are contiguous");
                matrix.finish(panel, &sums[row], residual, activation, target);
            }
        },
    );
}
