//! 3 x 3 convolution with a quarter of the products: F(4 x 4, 3 x 3) of Lavin and Gray, "Fast
//! Algorithms for Convolutional Neural Networks".
//!
//! A 6 x 6 patch and a filter are each transformed to 36 points. At each point the channels are an
//! ordinary matrix product, and a last transform gives 4 x 4 outputs. The transforms magnify
//! rounding errors, so this is always f32, and still beats the direct method in bfloat16.

use bytemuck::Zeroable;
use ndarray::{Array2, ArrayView4};
use rayon::prelude::*;

use super::conv::{Images, bands};
use super::isa::Isa;
use super::lanes::{LANES, Lanes};
use super::matrix::Matrix;
use super::tile::{self, PANEL, Rows, Sums};
use crate::nn::activation::Activation;
use crate::nn::window::Window;

const POINTS: usize = 36;
/// Patches in one piece of work, which all use a weight while it is in the cache.
const BLOCK_PATCHES: usize = 32;

pub fn suits(window: Window, inputs: usize, outputs: usize) -> bool {
    window == Window::centred(3, 1) && inputs.is_multiple_of(LANES) && outputs.is_multiple_of(LANES)
}

/// `weight` is `[outputs, 3, 3, inputs]`. Each point becomes one run of the matrix.
pub fn pack(isa: Isa, weight: ArrayView4<f32>, bias: &[f32]) -> Matrix {
    let (outputs, _, _, inputs) = weight.dim();
    let mut points = Array2::zeros((outputs, POINTS * inputs));
    for (filter, mut points) in weight.outer_iter().zip(points.outer_iter_mut()) {
        let points = points.as_slice_mut().expect("a fresh array");
        for first in (0..inputs).step_by(LANES) {
            along_both(
                |y, x| Lanes(std::array::from_fn(|lane| filter[[y, x, first + lane]])),
                transform_filter,
                |y, x, point| {
                    points[(y * 6 + x) * inputs + first..][..LANES].copy_from_slice(&point.0)
                },
            );
        }
    }
    Matrix::pack(isa.in_f32(), points.view(), bias, POINTS)
}

pub fn convolve(
    matrix: &Matrix,
    x: Images,
    residual: Option<&[f32]>,
    activation: Activation,
    y: &mut [f32],
) {
    let (isa, outputs, [_, height, width, inputs]) = (matrix.isa, matrix.outputs, x.shape);
    let (across, groups) = (width.div_ceil(4), inputs / LANES);
    let block_bands = (BLOCK_PATCHES / across).max(1);
    // The points of a patch are written together. An odd stride spreads them over the cache's sets.
    let (patch_stride, sums_stride) = ((POINTS * groups) | 1, (block_bands * across) | 1);
    let starts: Vec<_> =
        (0..block_bands * across).map(|patch| patch * patch_stride * size_of::<Lanes>()).collect();
    let scratch = || {
        (vec![Lanes::ZERO; starts.len() * patch_stride], vec![Sums::zeroed(); POINTS * sums_stride])
    };

    let mut bands = bands(y, [height, width * outputs], 4);
    bands.par_chunks_mut(block_bands).for_each_init(scratch, |(points, sums), bands| {
        isa.vectorise(
            #[inline(always)]
            || {
                let patches = bands.len() * across;
                for (patch, points) in points.chunks_mut(patch_stride).take(patches).enumerate() {
                    let band = &bands[patch / across];
                    read_patch(x, band.image, [band.top, patch % across * 4], points);
                }
                for panel in 0..matrix.panels() {
                    for (point, weights) in matrix.panel(panel).chunks(inputs).enumerate() {
                        let factors = bytemuck::cast_slice(&points[point * groups..]);
                        let rows = Rows {
                            factors,
                            starts: &starts[..patches],
                            runs: 1,
                            run_stride_bytes: 0,
                        };
                        tile::multiply(
                            isa,
                            rows,
                            weights,
                            &mut sums[point * sums_stride..][..patches],
                        );
                    }
                    let first = panel * PANEL;
                    for patch in 0..patches {
                        let (band, left) = (&mut bands[patch / across], patch % across * 4);
                        let mut pixels = [[Sums::zeroed(); 4]; 4];
                        for group in 0..PANEL / LANES {
                            along_both(
                                #[inline(always)]
                                |y, x| sums[(y * 6 + x) * sums_stride + patch][group],
                                transform_output,
                                #[inline(always)]
                                |y, x, value| pixels[y][x][group] = value,
                            );
                        }
                        for (y, row) in pixels.iter().enumerate().take(height - band.top) {
                            for (x, pixel) in row.iter().enumerate().take(width - left) {
                                let at = (y * width + left + x) * outputs + first;
                                let residual = residual.map(|all| &all[band.offset + at..]);
                                let target = &mut band.values[at..];
                                matrix.finish(
                                    first,
                                    bytemuck::cast_slice(pixel),
                                    residual,
                                    activation,
                                    target,
                                );
                            }
                        }
                    }
                }
            },
        );
    });
}

/// Transforms the patch that gives the outputs from `[top, left]` on, to `[point, channel]`.
#[inline(always)]
fn read_patch(x: Images, image: usize, [top, left]: [usize; 2], points: &mut [Lanes]) {
    let groups = x.shape[3] / LANES;
    let mut rows: [&[[f32; LANES]]; 6] = [&[]; 6];
    for (y, row) in rows.iter_mut().enumerate() {
        *row = x.padded_row(image, top + y, 1).unwrap_or_default().as_chunks().0;
    }
    for group in 0..groups {
        along_both(
            // Left of the image the index wraps, and so is as far outside the row as to its right.
            #[inline(always)]
            |y, x| {
                Lanes(
                    *rows[y]
                        .get(((left + x) * groups + group).wrapping_sub(groups))
                        .unwrap_or(&[0.0; LANES]),
                )
            },
            transform_input,
            #[inline(always)]
            |y, x, point| points[(y * 6 + x) * groups + group] = point,
        );
    }
}

/// Applies a transform along the rows of a square and then down its columns.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
fn along_both<const FROM: usize, const TO: usize>(
    read: impl Fn(usize, usize) -> Lanes,
    transform: impl Fn([Lanes; FROM]) -> [Lanes; TO],
    mut write: impl FnMut(usize, usize, Lanes),
) {
    let mut rows = [[Lanes::ZERO; TO]; FROM];
    let mut line = [Lanes::ZERO; FROM];
    for y in 0..FROM {
        for x in 0..FROM {
            line[x] = read(y, x);
        }
        rows[y] = transform(line);
    }
    for x in 0..TO {
        for y in 0..FROM {
            line[y] = rows[y][x];
        }
        let column = transform(line);
        for y in 0..TO {
            write(y, x, column[y]);
        }
    }
}

// The three transforms, for the interpolation points 0, 1, -1, 2, -2 and infinity.

fn transform_filter([a, b, c]: [Lanes; 3]) -> [Lanes; 6] {
    let (near, far) = (a + c, a + c * 4.0);
    let (sixth, part) = (-1.0 / 6.0, 1.0 / 24.0);
    [
        a * 0.25,
        (near + b) * sixth,
        (near - b) * sixth,
        (far + b * 2.0) * part,
        (far - b * 2.0) * part,
        c,
    ]
}

#[inline(always)]
fn transform_input([a, b, c, d, e, f]: [Lanes; 6]) -> [Lanes; 6] {
    let (even_near, odd_near) = (e - c * 4.0, d - b * 4.0);
    let (even_far, odd_far) = (e - c, (d - b) * 2.0);
    [
        (a - c) * 4.0 + even_far,
        even_near + odd_near,
        even_near - odd_near,
        even_far + odd_far,
        even_far - odd_far,
        f - d - odd_far * 2.0,
    ]
}

#[inline(always)]
fn transform_output([a, b, c, d, e, f]: [Lanes; 6]) -> [Lanes; 4] {
    let (even_near, odd_near, even_far, odd_far) = (b + c, b - c, d + e, d - e);
    [
        a + even_near + even_far,
        odd_near + odd_far * 2.0,
        even_near + even_far * 4.0,
        odd_near + odd_far * 8.0 + f,
    ]
}
