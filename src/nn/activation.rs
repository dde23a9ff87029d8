//! The function that ends a fused operation.

use burn::tensor::Tensor;
use burn::tensor::activation::{gelu, gelu_approximate, relu, silu};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activation {
    None,
    Relu,
    /// The tanh form, as in GPT-2.
    Gelu,
    /// The exact form, as in BART and RoBERTa.
    GeluErf,
    Silu,
}

impl Activation {
    pub fn apply<const D: usize>(self, x: Tensor<D>) -> Tensor<D> {
        match self {
            Self::None => x,
            Self::Relu => relu(x),
            Self::Gelu => gelu_approximate(x),
            Self::GeluErf => gelu(x),
            Self::Silu => silu(x),
        }
    }
}
