//! Rows of inputs, rounded to a matrix's format and laid out in the order of its blocks.

use ndarray::{ArrayView2, Axis};

use super::format::Scale;
use super::lanes::{LANES, Lanes, unrolled};
use super::matrix::Matrix;
use super::tile::Rows;
use super::transpose::transpose;

/// For a matrix whose blocks each lie within one run.
#[derive(Default)]
pub struct Factors {
    lines: Vec<Lanes>,
    block_lines: usize,
    starts: Vec<usize>,
    /// `[blocks, rows]`.
    scales: Vec<Scale>,
}

impl Factors {
    /// Makes room for `rows`, in the memory of earlier ones where there is enough.
    pub fn reserve(&mut self, matrix: &Matrix, rows: usize) {
        let row_bytes = matrix.spans[0].inputs.len() * matrix.isa.format().bytes();
        let row_lines = row_bytes.div_ceil(size_of::<Lanes>());
        // The blocks of a row are written together. An odd stride spreads them over the cache.
        self.block_lines = (rows * row_lines) | 1;
        self.lines.resize(self.lines.len().max(matrix.spans.len() * self.block_lines), Lanes::ZERO);
        self.scales.resize(matrix.spans.len() * rows, Scale::ONE);
        self.starts.clear();
        self.starts.extend((0..rows).map(|row| row * row_lines * size_of::<Lanes>()));
    }

    /// Sets all rows, for a matrix of one run. `x` may be transposed.
    pub fn fill(&mut self, matrix: &Matrix, x: ArrayView2<f32>) {
        self.reserve(matrix, x.nrows());
        let mut turned = Vec::new();
        for (first, rows) in (0..).step_by(LANES).zip(x.axis_chunks_iter(Axis(0), LANES)) {
            let rows = match rows.row(0).is_standard_layout() {
                true => rows,
                false => {
                    turned.resize(rows.len(), 0.0);
                    transpose(matrix.isa, rows.t(), &mut turned, x.ncols());
                    ArrayView2::from_shape(rows.dim(), &turned).expect("sized above")
                }
            };
            matrix.isa.vectorise(
                #[inline(always)]
                || {
                    for (index, row) in rows.rows().into_iter().enumerate() {
                        self.write(matrix, first + index, row.to_slice().expect("dense"), 0);
                    }
                },
            );
        }
    }

    /// Sets a row, whose runs lie `run_stride` apart in `inputs`.
    #[inline(always)]
    pub fn write(&mut self, matrix: &Matrix, row: usize, inputs: &[f32], run_stride: usize) {
        let (format, start, rows) = (matrix.isa.format(), self.starts[row], self.starts.len());
        for (block, span) in matrix.spans.iter().enumerate() {
            let target = bytemuck::cast_slice_mut(&mut self.lines[block * self.block_lines..]);
            let inputs = &inputs[span.runs.start * run_stride + span.inputs.start..];
            self.scales[block * rows + row] = unrolled(
                span.inputs.len(),
                #[inline(always)]
                |count| format.write_scaled(&inputs[..count], &mut target[start..]),
            );
        }
    }

    #[inline(always)]
    pub fn block(&self, block: usize) -> Rows<'_> {
        Rows {
            factors: bytemuck::cast_slice(&self.lines[block * self.block_lines..]),
            starts: &self.starts,
            scales: &self.scales[block * self.starts.len()..],
            run_stride_bytes: 0,
        }
    }
}
