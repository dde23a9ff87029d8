//! Weights packed for the inner loop, and what happens to a sum on its way out.

use std::ops::Range;

use bytemuck::Zeroable;
use itertools::iproduct;
use ndarray::{ArrayView2, Axis, s};
use rayon::prelude::*;

use super::format::Format;
use super::gates::{Gate, Gelu, GeluErf, Silu};
use super::isa::Isa;
use super::lanes::{Lanes, larger};
use super::tile::{self, Block, PANEL, Rows, Step, Sums};
use super::transpose::transpose;
use crate::nn::activation::Activation;

/// Inputs of a run that share a scale. An outlier costs only its own block some precision.
const BLOCK_INPUTS: usize = 128;

/// A layer's weights, panel after panel and block after block as they are read, and its bias.
pub struct Matrix {
    pub(super) isa: Isa,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    /// The same in every panel.
    pub(super) spans: Vec<Span>,
    steps: Vec<Step>,
    bias: Vec<Sums>,
}

/// The inputs that one block multiplies.
pub(super) struct Span {
    pub runs: Range<usize>,
    /// Within each of those runs.
    pub inputs: Range<usize>,
    /// Within a panel. The first holds the block's units.
    steps: Range<usize>,
}

impl Matrix {
    /// `weight` is `[outputs, inputs]`, with any strides. The inputs come in `runs` equal
    /// stretches, and each starts a new word. Only in a small matrix do runs share a block.
    pub fn pack(isa: Isa, weight: ArrayView2<f32>, bias: &[f32], runs: usize) -> Self {
        let (outputs, inputs) = weight.dim();
        let (run, together) = (inputs / runs, if inputs <= 2 * BLOCK_INPUTS { runs } else { 1 });
        let mut depth = 0;
        let span = |(first_run, first): (usize, usize)| {
            let (inputs, start) = (first..run.min(first + BLOCK_INPUTS), depth);
            depth += 1 + together * inputs.len().div_ceil(isa.format().per_word());
            Span { runs: first_run..first_run + together, inputs, steps: start..depth }
        };
        let spans: Vec<_> = iproduct!((0..runs).step_by(together), (0..run).step_by(BLOCK_INPUTS))
            .map(span)
            .collect();

        let mut steps = bytemuck::zeroed_vec(outputs.div_ceil(PANEL) * depth);
        let panels: Vec<_> = weight.axis_chunks_iter(Axis(0), PANEL).collect();
        steps.par_chunks_mut(depth).zip(panels).for_each(|(steps, panel)| {
            let mut columns = [[0.0; PANEL]; 2 * BLOCK_INPUTS];
            for Span { runs, inputs, steps: block } in &spans {
                let columns = &mut columns[..runs.len() * inputs.len()];
                for (index, columns) in runs.clone().zip(columns.chunks_mut(inputs.len())) {
                    let source =
                        panel.slice(s![.., index * run + inputs.start..index * run + inputs.end]);
                    transpose(isa, source, columns.as_flattened_mut(), PANEL);
                }
                isa.vectorise(
                    #[inline(always)]
                    || pack_block(isa.format(), columns, inputs.len(), &mut steps[block.clone()]),
                );
            }
        });
        let bias = bias.chunks(PANEL).map(|bias| bytemuck::cast(padded(bias))).collect();
        Self { isa, inputs, outputs, spans, steps, bias }
    }

    pub(super) fn panels(&self) -> usize {
        self.outputs.div_ceil(PANEL)
    }

    fn block(&self, panel: usize, span: &Span) -> Block<'_> {
        let depth = self.spans[self.spans.len() - 1].steps.end;
        let steps = &self.steps[panel * depth..][span.steps.clone()];
        Block { units: &steps[0], steps: &steps[1..], runs: span.runs.len() }
    }

    /// Sets `sums` to the total over some of a panel's spans. `rows` gives the inputs of each.
    #[inline(always)]
    pub(super) fn multiply<'a>(
        &self,
        panel: usize,
        spans: Range<usize>,
        rows: impl Fn(usize) -> Rows<'a>,
        sums: &mut [Sums],
    ) {
        for index in spans.clone() {
            let block = self.block(panel, &self.spans[index]);
            tile::multiply(self.isa, rows(index), block, index > spans.start, sums);
        }
    }

    /// The weights of one output of a matrix that was packed as one run.
    pub fn weights_of(&self, output: usize) -> Vec<f32> {
        let (format, column) = (self.isa.format(), output % PANEL);
        let mut weights = Vec::with_capacity(self.inputs);
        for span in &self.spans {
            let Block { units, steps, .. } = self.block(output / PANEL, span);
            let words = steps.iter().flat_map(|step| {
                (0..u32::BITS).step_by(8 * format.bytes()).map(|shift| step.0[column] >> shift)
            });
            let unit = f32::from_bits(units.0[column]);
            weights.extend(words.take(span.inputs.len()).map(|it| format.decode_weight(it) * unit));
        }
        weights
    }

    /// Writes `activation(sums + bias + residual)` into a panel's part of a row of outputs.
    #[inline(always)]
    pub(super) fn finish(
        &self,
        panel: usize,
        sums: &Sums,
        residual: Option<&[f32]>,
        activation: Activation,
        target: &mut [f32],
    ) {
        let (bias, count) = (&self.bias[panel], self.outputs - panel * PANEL);
        if count >= PANEL {
            let residual = residual.map(|residual| &residual[..PANEL]);
            finish_panel(sums, bias, residual, activation, &mut target[..PANEL]);
        } else {
            let (residual, mut all) = (residual.map(|it| padded(&it[..count])), [0.0; PANEL]);
            finish_panel(sums, bias, residual.as_ref().map(|it| &it[..]), activation, &mut all);
            target[..count].copy_from_slice(&all[..count]);
        }
    }
}

#[inline(always)]
fn finish_panel(
    sums: &Sums,
    bias: &Sums,
    residual: Option<&[f32]>,
    activation: Activation,
    target: &mut [f32],
) {
    for (group, target) in target.as_chunks_mut().0.iter_mut().enumerate() {
        let mut x = sums[group] + bias[group];
        if let Some(residual) = residual {
            x = x + Lanes(residual.as_chunks().0[group]);
        }
        match activation {
            Activation::None => *target = x.0,
            Activation::Relu => *target = Lanes::ZERO.zip(x, larger).0,
            Activation::Gelu => *target = gated::<Gelu>(x).0,
            Activation::GeluErf => *target = gated::<GeluErf>(x).0,
            Activation::Silu => *target = gated::<Silu>(x).0,
        }
    }
}

/// At most a panel of values, and zeros after them.
fn padded(values: &[f32]) -> [f32; PANEL] {
    let mut all = [0.0; PANEL];
    all[..values.len()].copy_from_slice(values);
    all
}

/// Rounds the weights of a block's inputs, which come in runs of `run`, to its units and steps.
#[inline(always)]
fn pack_block(format: Format, columns: &[[f32; PANEL]], run: usize, block: &mut [Step]) {
    let (mut peaks, mut squares, mut gains) = ([0.0; PANEL], [0.0; PANEL], [0.0; PANEL]);
    for column in columns {
        for (output, weight) in column.iter().enumerate() {
            peaks[output] = larger(peaks[output], weight.abs());
            squares[output] += weight * weight;
        }
    }
    for (output, gain) in gains.iter_mut().enumerate() {
        let unit = format.weight_unit(peaks[output], squares[output]);
        (block[0].0[output], *gain) = (unit.to_bits(), unit.recip());
    }
    let words = columns.chunks(run).flat_map(|run| run.chunks(format.per_word()));
    for (step, columns) in block[1..].iter_mut().zip(words) {
        let mut packed = Step::zeroed();
        for (index, column) in columns.iter().enumerate() {
            for (word, (weight, gain)) in packed.0.iter_mut().zip(column.iter().zip(&gains)) {
                *word |= format.encode_weight(weight * gain) << (8 * format.bytes() * index);
            }
        }
        *step = packed;
    }
}

#[inline(always)]
fn gated<G: Gate>(x: Lanes) -> Lanes {
    x.map(
        #[inline(always)]
        |x| G::apply(x),
    )
}
