//! 3 x 3 convolution with a quarter of the products: F(4 x 4, 3 x 3) of Lavin and Gray, "Fast
//! Algorithms for Convolutional Neural Networks".
//!
//! A 6 x 6 patch and a filter are each transformed to 36 points. At each point the channels are an
//! ordinary matrix product, with scales of its own, and a last transform gives 4 x 4 outputs.

use std::cell::RefCell;

use bytemuck::Zeroable;
use ndarray::{Array2, ArrayView4};
use rayon::prelude::*;

use super::factors::Factors;
use super::images::{Band, Images, bands};
use super::isa::Isa;
use super::lanes::{LANES, Lanes, prefetch};
use super::matrix::Matrix;
use super::tile::{PANEL, Sums};
use crate::nn::activation::Activation;
use crate::nn::window::Window;

const POINTS: usize = 36;
// The polynomials are evaluated at 0, ±NEAR, ±FAR and infinity. The transforms then magnify
// rounding errors five times, where the usual 1 and 2 make it eleven.
const NEAR: f32 = 2.0 / 3.0;
const FAR: f32 = 1.0 / NEAR;

/// A thread's memory for one piece of work. It is kept, because clearing it would cost as much as
/// a transform.
#[derive(Default)]
struct Scratch {
    /// One patch, as `[point, channel]`.
    points: Vec<Lanes>,
    factors: Factors,
    /// `[point, patch]`.
    sums: Vec<Sums>,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::default();
}

pub fn suits(window: Window, inputs: usize) -> bool {
    window == Window::centred(3, 1) && inputs.is_multiple_of(LANES)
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
    Matrix::pack(isa, points.view(), bias, POINTS)
}

pub fn convolve(
    matrix: &Matrix,
    x: Images,
    residual: Option<&[f32]>,
    activation: Activation,
    y: &mut [f32],
) {
    let [_, height, width, inputs] = x.shape;
    // Small weights stay in the cache with their patches. Large ones need more to share a reading.
    let block_patches = if inputs <= 128 { 32 } else { 64 };
    let mut bands = bands(y, [height, width * matrix.outputs], 4);
    bands.par_chunks_mut((block_patches / width.div_ceil(4)).max(1)).for_each(|bands| {
        SCRATCH.with_borrow_mut(|scratch| {
            matrix.isa.vectorise(
                #[inline(always)]
                || read_patches(matrix, x, bands, scratch),
            );
            for panel in 0..matrix.panels() {
                let stride = multiply(matrix, panel, bands.len() * width.div_ceil(4), scratch);
                let products = Products { matrix, panel, sums: &scratch.sums, stride };
                matrix.isa.vectorise(
                    #[inline(always)]
                    || products.write(width, residual, activation, bands),
                );
            }
        })
    });
}

/// Transforms the patches that give these bands of four rows.
#[inline(always)]
fn read_patches(matrix: &Matrix, x: Images, bands: &[Band], scratch: &mut Scratch) {
    let Scratch { points, factors, .. } = scratch;
    let (across, groups) = (x.shape[2].div_ceil(4), x.shape[3] / LANES);
    // The points of a patch are written together. An odd stride spreads them over the cache.
    let stride = groups | 1;
    points.resize(POINTS * stride, Lanes::ZERO);
    factors.reserve(matrix, bands.len() * across);
    for (index, band) in bands.iter().enumerate() {
        let rows: [&[[f32; LANES]]; 6] = std::array::from_fn(|y| {
            x.padded_row(band.image, band.top + y, 1).unwrap_or_default().as_chunks().0
        });
        for patch in 0..across {
            for group in 0..groups {
                // Left of the image the index wraps, and so is outside the row as it is to the right.
                let first = (patch * 4 * groups + group).wrapping_sub(groups);
                let points = &mut points[group..];
                along_both(
                    #[inline(always)]
                    |y, x| {
                        let at = first.wrapping_add(x * groups);
                        prefetch(rows[y].as_ptr().wrapping_add(at).wrapping_add(6 * groups));
                        Lanes(*rows[y].get(at).unwrap_or(&[0.0; LANES]))
                    },
                    #[inline(always)]
                    |line| transform_input(line),
                    #[inline(always)]
                    |y, x, point| points[(y * 6 + x) * stride] = point,
                );
            }
            let points = bytemuck::cast_slice(points);
            factors.write(matrix, index * across + patch, points, stride * LANES);
        }
    }
}

/// Fills the sums of one panel, and returns the distance between two points there.
fn multiply(matrix: &Matrix, panel: usize, patches: usize, scratch: &mut Scratch) -> usize {
    let Scratch { factors, sums, .. } = scratch;
    let (stride, blocks) = (patches | 1, matrix.spans.len() / POINTS);
    sums.resize(sums.len().max(POINTS * stride), Sums::zeroed());
    for (point, sums) in sums.chunks_mut(stride).take(POINTS).enumerate() {
        let spans = point * blocks..(point + 1) * blocks;
        matrix.multiply(panel, spans, |block| factors.block(block), &mut sums[..patches]);
    }
    stride
}

/// One panel of outputs before the last transform.
struct Products<'a> {
    matrix: &'a Matrix,
    panel: usize,
    sums: &'a [Sums],
    stride: usize,
}

impl Products<'_> {
    #[inline(always)]
    fn write(
        &self,
        width: usize,
        residual: Option<&[f32]>,
        activation: Activation,
        bands: &mut [Band],
    ) {
        let Self { matrix, panel, mut sums, stride } = *self;
        let mut pixels = [[Sums::zeroed(); 4]; 4];
        for band in bands {
            let height = band.values.len() / (width * matrix.outputs);
            for left in (0..width).step_by(4) {
                for group in 0..PANEL / LANES {
                    along_both(
                        #[inline(always)]
                        |y, x| sums[(y * 6 + x) * stride][group],
                        #[inline(always)]
                        |line| transform_output(line),
                        #[inline(always)]
                        |y, x, value| pixels[y][x][group] = value,
                    );
                }
                sums = &sums[1..];
                for (y, row) in pixels.iter().enumerate().take(height) {
                    for (x, pixel) in row.iter().enumerate().take(width - left) {
                        let at = (y * width + left + x) * matrix.outputs + panel * PANEL;
                        let residual = residual.map(|all| &all[band.offset + at..]);
                        for line in 0..PANEL / LANES {
                            let next_patch = 4 * matrix.outputs + line * LANES;
                            prefetch(band.values.as_ptr().wrapping_add(at + next_patch));
                            residual.inspect(|it| prefetch(it.as_ptr().wrapping_add(next_patch)));
                        }
                        matrix.finish(panel, pixel, residual, activation, &mut band.values[at..]);
                    }
                }
            }
        }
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

fn transform_filter([a, b, c]: [Lanes; 3]) -> [Lanes; 6] {
    let at = |point: f32, other: f32| {
        let squared = point * point;
        (a + b * point + c * squared) * (2.0 * squared * (squared - other * other)).recip()
    };
    [a, at(NEAR, FAR), at(-NEAR, FAR), at(FAR, NEAR), at(-FAR, NEAR), c]
}

#[inline(always)]
fn transform_input([a, b, c, d, e, f]: [Lanes; 6]) -> [Lanes; 6] {
    let (near_squared, far_squared) = (NEAR * NEAR, FAR * FAR);
    let (even_near, odd_near) = (e - c * far_squared, d * NEAR - b * FAR);
    let (even_far, odd_far) = (e - c * near_squared, d * FAR - b * NEAR);
    [
        a + e - c * (near_squared + far_squared),
        even_near + odd_near,
        even_near - odd_near,
        even_far + odd_far,
        even_far - odd_far,
        b + f - d * (near_squared + far_squared),
    ]
}

#[inline(always)]
fn transform_output([a, b, c, d, e, f]: [Lanes; 6]) -> [Lanes; 4] {
    let (even_near, odd_near, even_far, odd_far) = (b + c, b - c, d + e, d - e);
    [
        a + even_near + even_far,
        odd_near * NEAR + odd_far * FAR,
        even_near * (NEAR * NEAR) + even_far * (FAR * FAR),
        odd_near * (NEAR * NEAR * NEAR) + odd_far * (FAR * FAR * FAR) + f,
    ]
}
