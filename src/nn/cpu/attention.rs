//! Attention among so many tokens that the scores can never be held.
//!
//! Each query of a panel has a lane, and the keys go by in blocks. So the softmax is the same
//! arithmetic in every lane, and the scores of one block are the weights of its second product.

use std::f32::consts::{LN_2, LOG2_E};
use std::ops::Range;

use bytemuck::Zeroable;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::factors::Factors;
use super::format::Format;
use super::isa::Isa;
use super::lanes::{self, LANES, Lanes, ROUNDER, larger};
use super::matrix::Matrix;
use super::tile::{self, Block, PANEL, Step, Sums};

/// Keys whose scores exist at a time.
const BLOCK_KEYS: usize = 128;
/// A block's largest 16-bit weight is 2 to this power. Equal weights are then as long a vector as
/// the format allows.
const WEIGHT_BITS: f32 = 12.48;
/// No weight is under 2 to this power, since subnormal numbers would slow the products.
const LEAST_EXPONENT: f32 = -60.0;

/// `softmax(queries keysᵀ / √(head width)) values` in each head. All are `[tokens, width]`.
pub fn attend(isa: Isa, [queries, keys, values]: [ArrayView2<f32>; 3], heads: usize) -> Vec<f32> {
    // Weights in 8 bits would lose all but the largest.
    let isa = match isa.format() {
        Format::Int8 => Isa::detect(isa.instructions(), Format::Int16).expect("it has 8 bits"),
        _ => isa,
    };
    let (width, head_width) = (queries.ncols(), queries.ncols() / heads);
    let mut y = vec![0.0; queries.len()];
    // One head at a time, so that the threads share its keys and values in the cache.
    for first in (0..width).step_by(head_width) {
        let head = s![.., first..first + head_width];
        let [queries, keys, values] = [queries, keys, values].map(|it| it.slice_move(head));
        // Scores are powers of two from here on.
        let queries = &queries * (LOG2_E / (head_width as f32).sqrt());
        let queries = Matrix::pack(isa, queries.view(), &[], 1);
        let [keys, values] =
            [&keys, &values].map(|it| Vec::from_iter(it.axis_chunks_iter(Axis(0), BLOCK_KEYS)));
        let blocks = keys.into_par_iter().zip(values);
        let blocks: Vec<_> =
            blocks.map(|(keys, values)| Tokens::new(&queries, keys, values)).collect();
        y.par_chunks_mut(PANEL * width).enumerate().for_each(|(panel, y)| {
            let y = ArrayViewMut2::from_shape((y.len() / width, width), y).expect("sized above");
            attend_panel(&queries, panel, &blocks, y.slice_move(head));
        });
    }
    y
}

/// A block's keys and values, which are rounded once for all panels.
struct Tokens {
    count: usize,
    keys: Factors,
    /// A row for each channel.
    values: Factors,
}

impl Tokens {
    fn new(queries: &Matrix, keys: ArrayView2<f32>, values: ArrayView2<f32>) -> Self {
        let count = keys.nrows();
        // It stands for the weights to come, whose layout is the same.
        let weights = Matrix::pack(queries.isa, Array2::zeros([1, count]).view(), &[], 1);
        assert_eq!(weights.spans.len(), 1, "the weights of a block share their scale");
        let mut tokens = Self { count, keys: Factors::default(), values: Factors::default() };
        tokens.keys.fill(queries, keys);
        tokens.values.fill(&weights, values.t());
        tokens
    }
}

fn attend_panel(queries: &Matrix, panel: usize, blocks: &[Tokens], mut y: ArrayViewMut2<f32>) {
    let (isa, format) = (queries.isa, queries.isa.format());
    let mut scores = vec![Sums::zeroed(); BLOCK_KEYS];
    let mut weights = vec![Step::zeroed(); BLOCK_KEYS / format.per_word()];
    let mut softmax = Softmax::new(y.ncols());
    isa.vectorise(
        #[inline(always)]
        || {
            for &Tokens { count, ref keys, ref values } in blocks {
                let spans = 0..queries.spans.len();
                queries.multiply(panel, spans, |span| keys.block(span), &mut scores[..count]);
                let steps = &mut weights[..count.div_ceil(format.per_word())];
                let scores = &mut scores[..steps.len() * format.per_word()];
                scores[count..].fill([Lanes([f32::NEG_INFINITY; LANES]); _]);
                let units = softmax.weigh(format, scores, steps);
                let weights = Block { units: &units, steps, runs: 1 };
                tile::multiply(isa, values.block(0), weights, true, &mut softmax.sums);
            }
        },
    );
    let totals: [f32; PANEL] = bytemuck::cast(softmax.totals);
    let sums: &[[f32; PANEL]] = bytemuck::cast_slice(&softmax.sums);
    for ((query, channel), y) in y.indexed_iter_mut() {
        *y = sums[channel][query] / totals[query];
    }
}

/// A softmax over the keys so far, for each query. The largest score has the weight 1.
struct Softmax {
    peaks: Sums,
    totals: Sums,
    /// Each channel of the values, times the weights.
    sums: Vec<Sums>,
}

impl Softmax {
    fn new(channels: usize) -> Self {
        let peaks = [Lanes([f32::MIN; LANES]); _];
        Self { peaks, totals: Sums::zeroed(), sums: vec![Sums::zeroed(); channels] }
    }

    /// Takes in a block's scores, writes their weights, and returns what a weight of 1 stands for.
    #[inline(always)]
    fn weigh(&mut self, format: Format, scores: &[Sums], weights: &mut [Step]) -> Step {
        let mut tops = scores[0];
        for scores in scores {
            for group in GROUPS {
                tops[group] = tops[group].zip(scores[group], larger);
            }
        }
        // Integers are counted from the block's own peak, so that a faint block keeps its bits.
        let [mut origins, mut units, mut fades] = [Sums::zeroed(); 3];
        for group in GROUPS {
            let peak = self.peaks[group].zip(tops[group], larger);
            origins[group] = match format {
                Format::F32 => peak,
                _ => tops[group] - Lanes([WEIGHT_BITS; LANES]),
            };
            units[group] = power_of_two(origins[group] - peak);
            fades[group] = power_of_two(self.peaks[group] - peak);
            self.peaks[group] = peak;
        }
        for sums in self.sums.iter_mut().chain([&mut self.totals]) {
            for group in GROUPS {
                sums[group] = sums[group].zip(fades[group], |sum, fade| sum * fade);
            }
        }

        let mut totals = Sums::zeroed();
        let weights: &mut [Sums] = bytemuck::cast_slice_mut(weights);
        if format == Format::F32 {
            for (weights, scores) in weights.iter_mut().zip(scores) {
                for group in GROUPS {
                    weights[group] = power_of_two(scores[group] - origins[group]);
                    totals[group] = totals[group] + weights[group];
                }
            }
        } else {
            for (weights, [first, second]) in weights.iter_mut().zip(scores.as_chunks().0) {
                for group in GROUPS {
                    let first = rough_power_of_two(first[group] - origins[group]);
                    let second = rough_power_of_two(second[group] - origins[group]);
                    totals[group] = totals[group] + (first + second);
                    weights[group] = first.zip(second, pair);
                }
            }
        }
        for group in GROUPS {
            let total = totals[group].zip(units[group], |total, unit| total * unit);
            self.totals[group] = self.totals[group] + total;
        }
        bytemuck::cast(units)
    }
}

const GROUPS: Range<usize> = 0..PANEL / LANES;

#[inline(always)]
fn power_of_two(exponents: Lanes) -> Lanes {
    exponents.map(
        #[inline(always)]
        |x| lanes::exp(larger(LEAST_EXPONENT, x) * LN_2),
    )
}

/// To 8 parts in 10^5, which is finer than the 16-bit weights, with a third of the work.
#[inline(always)]
fn rough_power_of_two(exponents: Lanes) -> Lanes {
    exponents.map(
        #[inline(always)]
        |x| {
            // The low bits of the sum are the exponent's field of the nearest power.
            const BIASED: f32 = ROUNDER + 127.0;
            let x = larger(LEAST_EXPONENT, x);
            let rounded = x + BIASED;
            let rest = x - (rounded - BIASED);
            let cubic = ((0.055_171_67 * rest + 0.242_611_12) * rest + 0.693_261) * rest;
            (cubic + 0.999_928_1) * f32::from_bits(rounded.to_bits() << 23)
        },
    )
}

/// The word of two 16-bit weights.
#[inline(always)]
fn pair(first: f32, second: f32) -> f32 {
    f32::from_bits(Format::Int16.encode_weight(first) | Format::Int16.encode_weight(second) << 16)
}

/// Turns each pair of neighbours in each head by its own angle. A row of `turns` has the cosine
/// and the sine of each pair of one head.
pub fn rotate(isa: Isa, x: ArrayView2<f32>, turns: ArrayView2<f32>) -> Vec<f32> {
    let mut y = x.as_standard_layout().into_owned().into_raw_vec_and_offset().0;
    isa.vectorise(
        #[inline(always)]
        || {
            for (row, turns) in y.chunks_mut(x.ncols()).zip(turns.rows()) {
                let turns = turns.to_slice().expect("dense").as_chunks().0;
                for head in row.as_chunks_mut().0.chunks_mut(turns.len()) {
                    for ([a, b], [cos, sin]) in head.iter_mut().zip(turns) {
                        (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
                    }
                }
            }
        },
    );
    y
}
