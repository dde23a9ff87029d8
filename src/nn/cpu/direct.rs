//! Convolution with any window. A band of input rows is copied inside a border of zeros, and each
//! row of a window is then one run of a product.

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::format::{Format, Scale};
use super::images::{Band, Images, bands};
use super::lanes::{self, LANES, Lanes, larger, unrolled};
use super::matrix::Matrix;
use super::tile::{PANEL, Rows, Sums};
use crate::nn::activation::Activation;
use crate::nn::window::Window;

/// Output pixels in one piece of work: enough to pay for reading the weights, and few enough that
/// their input stays in the second-level cache.
const BAND_PIXELS: usize = 240;
/// Pooled rows in one piece of work. Two pieces each compute the rows that they share.
const POOLED_ROWS: usize = 30;

pub struct Convolution<'a> {
    pub matrix: &'a Matrix,
    pub window: Window,
    pub x: Images<'a>,
    pub residual: Option<&'a [f32]>,
    pub activation: Activation,
}

/// A thread's memory for one band.
struct Scratch {
    factors: Vec<Lanes>,
    row_bytes: usize,
    starts: Vec<usize>,
    scales: Vec<Scale>,
    sums: Vec<Sums>,
}

impl Convolution<'_> {
    pub fn write(&self, y: &mut [f32]) {
        let [_, height, width, outputs] = self.output_shape();
        let rows = BAND_PIXELS.div_ceil(width).min(height);
        let bands = bands(y, [height, width * outputs], rows).into_par_iter();
        bands.for_each_init(|| self.scratch(rows), |scratch, band| self.write_band(band, scratch));
    }

    /// Max-pools each row while it is in the cache, so the full image never exists.
    pub fn write_pooled(&self, pool: Window, y: &mut [f32]) {
        let shape @ [_, height, width, outputs] = self.output_shape();
        let [_, pooled_height, pooled_width, _] = pool.output_shape(shape, outputs);
        let bands = bands(y, [pooled_height, pooled_width * outputs], POOLED_ROWS).into_par_iter();
        let scratch = || (self.scratch(1), vec![0.0; width * outputs]);
        bands.for_each_init(scratch, |(scratch, row), Band { image, top, values, .. }| {
            let mut targets: Vec<_> = values.chunks_mut(pooled_width * outputs).collect();
            let last = top + targets.len() - 1;
            for y in pool.covered(top, height).start..pool.covered(last, height).end {
                let offset = (image * height + y) * row.len();
                self.write_band(Band { image, top: y, offset, values: row }, scratch);
                for (pooled_y, target) in (top..).zip(&mut targets) {
                    let covered = pool.covered(pooled_y, height);
                    if y == covered.start {
                        target.fill(f32::NEG_INFINITY);
                    }
                    if covered.contains(&y) {
                        self.matrix.isa.vectorise(
                            #[inline(always)]
                            || pool_row(pool, row, outputs, target),
                        );
                    }
                }
            }
        });
    }

    fn output_shape(&self) -> [usize; 4] {
        self.window.output_shape(self.x.shape, self.matrix.outputs)
    }

    fn pixel_bytes(&self) -> usize {
        self.x.shape[3] * self.matrix.isa.format().bytes()
    }

    fn scratch(&self, rows: usize) -> Scratch {
        let (Window { size, stride, padding }, width) = (self.window, self.output_shape()[2]);
        // A run of an odd number of 16-bit integers reads one more, against a weight of zero.
        let row_bytes = (self.x.shape[2] + 2 * padding) * self.pixel_bytes() + size_of::<i16>();
        let row_bytes = row_bytes.next_multiple_of(size_of::<Lanes>());
        let start =
            |pixel| (pixel / width * row_bytes + pixel % width * self.pixel_bytes()) * stride;
        let lines = ((rows - 1) * stride + size) * row_bytes / size_of::<Lanes>();
        Scratch {
            factors: vec![Lanes::ZERO; lines],
            row_bytes,
            starts: (0..rows * width).map(start).collect(),
            scales: vec![Scale::ONE; rows * width],
            sums: vec![Sums::zeroed(); rows * width],
        }
    }

    fn write_band(&self, band: Band, scratch: &mut Scratch) {
        let Self { matrix, window: Window { size, stride, padding }, x, .. } = *self;
        let Scratch { factors, row_bytes, starts, scales, sums } = scratch;
        let (format, outputs, row_bytes) = (matrix.isa.format(), matrix.outputs, *row_bytes);
        let factors: &mut [u8] = bytemuck::cast_slice_mut(factors);
        let sums = &mut sums[..band.values.len() / outputs];
        let inputs: Vec<_> = (0..factors.len() / row_bytes)
            .filter(|row| row % stride < size)
            .map(|row| (row, x.padded_row(band.image, band.top * stride + row, padding)))
            .collect();
        matrix.isa.vectorise(
            #[inline(always)]
            || {
                if format != Format::F32 {
                    scales.fill(self.scale(inputs.iter().filter_map(|&(_, values)| values)));
                }
                for &(row, values) in &inputs {
                    let target = &mut factors[row * row_bytes..][..row_bytes];
                    match values {
                        Some(values) => format.write(
                            values,
                            scales[0],
                            &mut target[padding * self.pixel_bytes()..],
                        ),
                        None => target.fill(0),
                    }
                }
                let rows = |block: usize| {
                    let span = &matrix.spans[block];
                    let first = span.runs.start * row_bytes + span.inputs.start * format.bytes();
                    Rows { factors: &factors[first..], starts, scales, run_stride_bytes: row_bytes }
                };
                for panel in 0..matrix.panels() {
                    matrix.multiply(panel, 0..matrix.spans.len(), rows, sums);
                    for (pixel, sums) in sums.iter().enumerate() {
                        let at = pixel * outputs + panel * PANEL;
                        let residual = self.residual.map(|all| &all[band.offset + at..]);
                        matrix.finish(
                            panel,
                            sums,
                            residual,
                            self.activation,
                            &mut band.values[at..],
                        );
                    }
                }
            },
        );
    }

    /// Windows overlap, so a band has one scale. It leaves room for a block of its largest pixel.
    #[inline(always)]
    fn scale<'a>(&self, rows: impl Iterator<Item = &'a [f32]>) -> Scale {
        let (channels, span) = (self.x.shape[3], &self.matrix.spans[0]);
        let mut pixel_squares = 0.0;
        for row in rows {
            if channels < LANES {
                let bound = lanes::peak(row).powi(2) * channels as f32;
                pixel_squares = lanes::peak(&[pixel_squares, bound]);
            } else {
                for pixel in row.chunks_exact(channels) {
                    pixel_squares = lanes::peak(&[pixel_squares, lanes::dot(pixel, pixel)]);
                }
            }
        }
        let pixels = self.window.size.min(span.inputs.len().div_ceil(channels) + 1);
        Scale::for_squares(pixel_squares * (pixels * span.runs.len()) as f32)
    }
}

/// Raises each pixel of `target` to the largest in its window of `row`.
#[inline(always)]
fn pool_row(pool: Window, row: &[f32], channels: usize, target: &mut [f32]) {
    let width = row.len() / channels;
    unrolled(
        channels,
        #[inline(always)]
        |channels| {
            for (x, target) in target.chunks_exact_mut(channels).enumerate() {
                for x in pool.covered(x, width) {
                    lanes::update(target, &row[x * channels..][..channels], larger);
                }
            }
        },
    );
}
