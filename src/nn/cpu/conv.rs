//! Convolution and pooling on channels-last images.

use bytemuck::Zeroable;
use ndarray::ArrayView4;
use rayon::prelude::*;

use super::isa::Isa;
use super::lanes::larger;
use super::matrix::Matrix;
use super::tile::{self, PANEL, Rows, Sums};
use super::winograd;
use crate::nn::activation::Activation;
use crate::nn::window::Window;

/// Output pixels in one piece of work: enough to pay for reading the weights, and few enough that
/// their input stays in the second-level cache.
const BAND_PIXELS: usize = 240;

/// `[images, height, width, channels]`.
#[derive(Clone, Copy)]
pub struct Images<'a> {
    pub values: &'a [f32],
    pub shape: [usize; 4],
}

impl<'a> Images<'a> {
    /// Row `y` of an image, counted from `padding` above its top, unless that is padding.
    #[inline(always)]
    pub fn padded_row(&self, image: usize, y: usize, padding: usize) -> Option<&'a [f32]> {
        let [_, height, width, channels] = self.shape;
        let y = y.checked_sub(padding).filter(|&y| y < height)?;
        Some(&self.values[(image * height + y) * width * channels..][..width * channels])
    }
}

/// A convolution's weights, packed for the faster of two methods.
pub struct Filter {
    matrix: Matrix,
    window: Window,
    winograd: bool,
}

impl Filter {
    /// `weight` is `[outputs, height, width, inputs]`.
    pub fn pack(isa: Isa, weight: ArrayView4<f32>, bias: &[f32], window: Window) -> Self {
        let (outputs, _, _, inputs) = weight.dim();
        let winograd = winograd::suits(window, inputs, outputs);
        let matrix = if winograd {
            winograd::pack(isa, weight, bias)
        } else {
            let flat = weight.to_shape((outputs, weight.len() / outputs)).expect("same size");
            Matrix::pack(isa, flat.view(), bias, window.size)
        };
        Self { matrix, window, winograd }
    }

    pub(super) fn apply(
        &self,
        x: Images,
        residual: Option<&[f32]>,
        activation: Activation,
    ) -> (Vec<f32>, [usize; 4]) {
        let shape = self.window.output_shape(x.shape, self.matrix.outputs);
        let mut y = vec![0.0; shape.iter().product()];
        if self.winograd {
            winograd::convolve(&self.matrix, x, residual, activation, &mut y);
        } else {
            self.convolve(x, residual, activation, &mut y);
        }
        (y, shape)
    }

    /// Copies a band of input rows inside a border of zeros. Each row of a window is then one run.
    fn convolve(&self, x: Images, residual: Option<&[f32]>, activation: Activation, y: &mut [f32]) {
        let Self { matrix, window: Window { size, stride, padding }, .. } = self;
        let (isa, [_, height, width, outputs]) =
            (matrix.isa, self.window.output_shape(x.shape, matrix.outputs));
        let pixel_bytes = x.shape[3] * isa.factor_bytes();
        // A run of an odd number of bfloat16s reads one more, against a weight of zero.
        let row_bytes = ((x.shape[2] + 2 * padding) * pixel_bytes + 2).next_multiple_of(64);
        let band_rows = BAND_PIXELS.div_ceil(width).min(height);
        let starts: Vec<_> = (0..band_rows * width)
            .map(|pixel| (pixel / width * row_bytes + pixel % width * pixel_bytes) * stride)
            .collect();
        let scratch = || {
            let words = ((band_rows - 1) * stride + size) * row_bytes / size_of::<u32>();
            (vec![0u32; words], vec![Sums::zeroed(); starts.len()])
        };
        let bands = bands(y, [height, width * outputs], band_rows);
        bands.into_par_iter().for_each_init(scratch, |(factors, sums), band| {
            let factors: &mut [u8] = bytemuck::cast_slice_mut(factors);
            let pixels = band.values.len() / outputs;
            isa.vectorise(
                #[inline(always)]
                || {
                    for (row, target) in factors.chunks_mut(row_bytes).enumerate() {
                        match x.padded_row(band.image, band.top * stride + row, *padding) {
                            Some(row) => {
                                isa.write_factors(row, &mut target[padding * pixel_bytes..])
                            }
                            None => target.fill(0),
                        }
                    }
                    let starts = &starts[..pixels];
                    let rows = Rows { factors, starts, runs: *size, run_stride_bytes: row_bytes };
                    for panel in 0..matrix.panels() {
                        tile::multiply(isa, rows, matrix.panel(panel), &mut sums[..pixels]);
                        let first = panel * PANEL;
                        for (pixel, target) in band.values.chunks_mut(outputs).enumerate() {
                            let residual =
                                residual.map(|all| &all[band.offset + pixel * outputs + first..]);
                            let sums = bytemuck::cast_slice(&sums[pixel]);
                            matrix.finish(first, sums, residual, activation, &mut target[first..]);
                        }
                    }
                },
            );
        });
    }
}

/// Whole rows of one output image.
pub(super) struct Band<'a> {
    pub image: usize,
    pub top: usize,
    /// Where `values` begins among all the images.
    pub offset: usize,
    pub values: &'a mut [f32],
}

/// Cuts images of `[height, row_values]` into bands of at most `rows`.
pub(super) fn bands(y: &mut [f32], [height, row_values]: [usize; 2], rows: usize) -> Vec<Band<'_>> {
    let images = y.chunks_mut(height * row_values).enumerate();
    images
        .flat_map(|(image, values)| {
            values.chunks_mut(rows * row_values).enumerate().map(move |(index, values)| {
                let top = index * rows;
                Band { image, top, offset: (image * height + top) * row_values, values }
            })
        })
        .collect()
}

pub(super) fn max_pool(isa: Isa, x: Images, window: Window) -> (Vec<f32>, [usize; 4]) {
    let Window { size, stride, padding } = window;
    let shape @ [_, height, width, channels] = window.output_shape(x.shape, x.shape[3]);
    let mut y = vec![0.0; shape.iter().product()];
    bands(&mut y, [height, width * channels], 1).into_par_iter().for_each(|band| {
        isa.vectorise(
            #[inline(always)]
            || {
                band.values.fill(f32::NEG_INFINITY);
                for y in band.top * stride..band.top * stride + size {
                    let Some(row) = x.padded_row(band.image, y, padding) else { continue };
                    for (column, target) in band.values.chunks_mut(channels).enumerate() {
                        let left = (column * stride).saturating_sub(padding);
                        let right = (column * stride + size - padding).min(x.shape[2]);
                        for pixel in row[left * channels..right * channels].chunks(channels) {
                            for (target, value) in target.iter_mut().zip(pixel) {
                                *target = larger(*target, *value);
                            }
                        }
                    }
                }
            },
        );
    });
    (y, shape)
}
