//! Low-rank adaptation: a projection's weight stays, and gains the product of two thin matrices.

use std::num::NonZero;

use burn::tensor::Tensor;

use crate::nn::Error;
use crate::nn::activation::Activation;
use crate::nn::engine::Engine;
use crate::nn::learn::Start;
use crate::nn::ops::{self, Linear};
use crate::nn::weights::{Store, Stored, Weights};

/// Alpha over the rank. The paper has 16 over 8.
const SCALE: f32 = 2.0;
const DOWN: &str = "lora_A";
const UP: &str = "lora_B";

/// Adapters on every query and value projection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lora {
    /// The width between the two matrices.
    pub rank: NonZero<usize>,
}

pub struct Adapter([Linear; 2]);

impl Lora {
    /// It starts by changing nothing.
    pub(super) fn adapter(
        self,
        weights: &Weights,
        inputs: usize,
        outputs: usize,
    ) -> Result<Adapter, Error> {
        let down = weights.at(DOWN).unbiased_linear(inputs, self.rank.get())?;
        Ok(Adapter([down, weights.at(UP).table(outputs, self.rank.get(), Start::Constant(0.0))?]))
    }
}

impl Adapter {
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        let thin = self.0[0].forward(x, None, Activation::None) * SCALE;
        self.0[1].forward(thin, None, Activation::None)
    }
}

/// The base's tensors, with their adapters added in.
pub struct Merged<'a> {
    pub base: &'a dyn Store,
    pub adapters: &'a dyn Store,
    pub engine: &'a Engine,
}

impl Store for Merged<'_> {
    fn read(&self, name: &str) -> Result<Stored, Error> {
        let weight = self.base.read(name)?;
        let part = |part| {
            let layer = name.strip_suffix(".weight")?;
            self.adapters.read(&format!("{layer}.{part}.weight")).ok()
        };
        let Some((down, up)) = part(DOWN).zip(part(UP)) else { return Ok(weight) };
        let matrix = |it: &Stored| self.engine.floats(it.to_vec(), [it.shape[0], it.shape[1]]);
        let merged = matrix(&weight) + matrix(&up).matmul(matrix(&down)) * SCALE;
        Ok(Stored::new(weight.shape, ops::to_vec(merged)))
    }
}
