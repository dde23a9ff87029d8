//! Attention to keys and values that are packed once, as the weights of two products.

use bytemuck::Zeroable;
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::factors::Factors;
use super::isa::Isa;
use super::lanes;
use super::linear::{BAND_ROWS, write_panel};
use super::matrix::Matrix;
use super::tile::{PANEL, Sums};
use crate::nn::activation::Activation;

/// For each head, the products from a query to its scores, and from those to its result.
pub struct Heads(Vec<[Matrix; 2]>);

impl Heads {
    /// Both are `[length, width]`.
    pub fn pack(isa: Isa, keys: ArrayView2<f32>, values: ArrayView2<f32>, heads: usize) -> Self {
        let head_width = keys.ncols() / heads;
        let pack =
            |weight: ArrayView2<f32>| Matrix::pack(isa, weight, &vec![0.0; weight.nrows()], 1);
        let head = |head: usize| {
            let columns = s![.., head * head_width..(head + 1) * head_width];
            [pack(keys.slice(columns)), pack(values.slice(columns).t())]
        };
        Self((0..heads).into_par_iter().map(head).collect())
    }

    /// `queries` and the result are `[rows, width]`, and `bias` is `[heads or 1, rows, length]`.
    pub fn attend(&self, queries: ArrayView2<f32>, bias: Option<ArrayView3<f32>>) -> Vec<f32> {
        let head_width = queries.ncols() / self.0.len();
        let mut y = vec![0.0; queries.len()];
        let mut table = ArrayViewMut2::from_shape(queries.dim(), &mut y).expect("sized above");
        let heads: Vec<_> = table.axis_chunks_iter_mut(Axis(1), head_width).collect();
        heads.into_par_iter().enumerate().for_each_init(Band::default, |band, (head, mut y)| {
            let [to_scores, to_result] = &self.0[head];
            let queries = queries.slice(s![.., head * head_width..(head + 1) * head_width]);
            let bias = bias.map(|all| all.index_axis_move(Axis(0), head % all.dim().0));
            let bias = bias.map(|bias| bias.to_slice().expect("dense"));
            let bands = queries.axis_chunks_iter(Axis(0), BAND_ROWS);
            let bands = bands.zip(y.axis_chunks_iter_mut(Axis(0), BAND_ROWS));
            let length = to_scores.outputs;
            let mut scores = vec![0.0; queries.nrows().min(BAND_ROWS) * length];
            for (index, (queries, y)) in bands.enumerate() {
                let bias = bias.map(|bias| &bias[index * BAND_ROWS * length..]);
                let mut scores = ArrayViewMut2::from_shape((y.nrows(), length), &mut scores)
                    .expect("sized above");
                band.multiply(to_scores, queries, bias, scores.view_mut());
                to_scores.isa.vectorise(
                    #[inline(always)]
                    || {
                        for row in scores.rows_mut() {
                            lanes::softmax(row.into_slice().expect("dense"));
                        }
                    },
                );
                band.multiply(to_result, scores.view(), None, y);
            }
        });
        y
    }
}

/// One thread's room for the products of a band of rows.
#[derive(Default)]
struct Band {
    factors: Factors,
    sums: Vec<Sums>,
}

impl Band {
    fn multiply(
        &mut self,
        matrix: &Matrix,
        x: ArrayView2<f32>,
        added: Option<&[f32]>,
        mut y: ArrayViewMut2<f32>,
    ) {
        self.factors.fill(matrix, x);
        self.sums.resize(x.nrows(), Sums::zeroed());
        for (panel, y) in y.axis_chunks_iter_mut(Axis(1), PANEL).enumerate() {
            write_panel(matrix, panel, &self.factors, &mut self.sums, added, Activation::None, y);
        }
    }
}
