//! Weights packed for the inner loop, and what happens to a sum on its way out.

use bytemuck::Zeroable;
use half::bf16;
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use super::isa::Isa;
use super::lanes::{exp, larger};
use super::tile::{PANEL, Step};
use crate::nn::activation::Activation;

/// A layer's weights, panel after panel in the order that they are read, and its bias.
pub struct Matrix {
    pub(super) isa: Isa,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    steps: Vec<Step>,
    bias: Vec<f32>,
}

impl Matrix {
    /// `weight` is `[outputs, inputs]`, with any strides. The inputs come in `runs` equal
    /// stretches, and each starts a new word.
    pub fn pack(isa: Isa, weight: ArrayView2<f32>, bias: &[f32], runs: usize) -> Self {
        let (outputs, inputs) = weight.dim();
        let (run, per_word) = (inputs / runs, size_of::<u32>() / isa.factor_bytes());
        let run_steps = run.div_ceil(per_word);
        let mut steps = vec![Step::zeroed(); outputs.div_ceil(PANEL) * runs * run_steps];
        let panels: Vec<_> = weight.axis_chunks_iter(Axis(0), PANEL).collect();
        steps.par_chunks_mut(runs * run_steps).zip(panels).for_each(|(steps, panel)| {
            let mut column = [0.0; PANEL];
            isa.vectorise(
                #[inline(always)]
                || {
                    for (input, weights) in panel.columns().into_iter().enumerate() {
                        ndarray::aview_mut1(&mut column[..weights.len()]).assign(&weights);
                        let step = &mut steps[input / run * run_steps + input % run / per_word];
                        if isa.is_bf16() {
                            let shift = 16 * (input % run % 2);
                            for (word, weight) in step.0.iter_mut().zip(&column) {
                                *word |= u32::from(bf16::from_f32(*weight).to_bits()) << shift;
                            }
                        } else {
                            step.0 = bytemuck::cast(column);
                        }
                    }
                },
            );
        });
        Self { isa, inputs, outputs, steps, bias: bias.to_vec() }
    }

    pub(super) fn panels(&self) -> usize {
        self.outputs.div_ceil(PANEL)
    }

    pub(super) fn panel(&self, index: usize) -> &[Step] {
        let depth = self.steps.len() / self.panels();
        &self.steps[index * depth..][..depth]
    }

    /// The weights of one output of a matrix that was packed as one run.
    pub fn weights_of(&self, output: usize) -> Vec<f32> {
        let words = self.panel(output / PANEL).iter().map(|step| step.0[output % PANEL]);
        if self.isa.is_bf16() {
            let halves = words.flat_map(|word| [word << 16, word & 0xffff_0000]);
            halves.map(f32::from_bits).take(self.inputs).collect()
        } else {
            words.map(f32::from_bits).collect()
        }
    }

    /// Writes `activation(sums + bias + residual)` for the outputs from `first` on.
    #[inline(always)]
    pub(super) fn finish(
        &self,
        first: usize,
        sums: &[f32],
        residual: Option<&[f32]>,
        activation: Activation,
        target: &mut [f32],
    ) {
        #[inline(always)]
        fn write(target: &mut [f32], values: impl Iterator<Item = f32>, activation: Activation) {
            let pairs = target.iter_mut().zip(values);
            match activation {
                Activation::None => {
                    for (target, x) in pairs {
                        *target = x
                    }
                }
                Activation::Relu => {
                    for (target, x) in pairs {
                        *target = larger(0.0, x)
                    }
                }
                Activation::Gelu => {
                    for (target, x) in pairs {
                        *target = gelu(x)
                    }
                }
            }
        }
        let biased = sums.iter().zip(&self.bias[first..]).map(|(sum, bias)| sum + bias);
        match residual {
            Some(residual) => write(target, biased.zip(residual).map(|(a, b)| a + b), activation),
            None => write(target, biased, activation),
        }
    }
}

/// The tanh form, by (1 + tanh u) / 2 = 1 / (1 + e^-2u).
#[inline(always)]
fn gelu(x: f32) -> f32 {
    const TWICE_ROOT_2_OVER_PI: f32 = std::f32::consts::FRAC_2_SQRT_PI * std::f32::consts::SQRT_2;
    x / (1.0 + exp(-TWICE_ROOT_2_OVER_PI * (x + 0.044715 * x * x * x)))
}
