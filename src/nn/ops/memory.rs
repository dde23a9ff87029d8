//! Attention to one sequence, whose keys and values may be asked many times.

use burn::backend::Dispatch;
use burn::tensor::Tensor;

use crate::nn::cpu::{self, Heads, Kernels};
use crate::nn::engine::{Engine, Method};

#[expect(clippy::large_enum_variant, reason = "there are few, and they stay in place")]
pub enum Memory {
    /// Each `[1, heads, length, head width]`.
    Tensors {
        engine: Engine,
        keys: Tensor<4>,
        values: Tensor<4>,
    },
    Packed(Heads),
}

impl Memory {
    /// The keys and the values are `[length, width]`. Only a learning memory passes gradients.
    pub fn new(engine: &Engine, both: [Tensor<2>; 2], heads: usize, is_learning: bool) -> Self {
        match engine.method {
            Method::Kernels(isa) if !is_learning => Self::Packed(cpu::pack_heads(isa, both, heads)),
            _ => {
                let [keys, values] = both.map(|it| by_head(it, heads));
                Self::Tensors { engine: engine.clone(), keys, values }
            }
        }
    }

    /// `softmax(queries keysᵀ + bias) values` in each head. The queries and the result are
    /// `[rows, width]`, and `bias` is `[heads or 1, rows, length]`.
    pub fn attend(&self, queries: Tensor<2>, bias: Option<Tensor<3>>) -> Tensor<2> {
        match self {
            Self::Tensors { engine, keys, values } => {
                let shape = queries.dims();
                let parts = [by_head(queries, keys.dims()[1]), keys.clone(), values.clone()];
                engine.attention(parts, bias.map(Tensor::unsqueeze)).swap_dims(1, 2).reshape(shape)
            }
            Self::Packed(heads) => Tensor::from_dispatch(Dispatch::memory_attention(
                queries.into_dispatch(),
                bias.into(),
                heads,
            )),
        }
    }
}

fn by_head(x: Tensor<2>, heads: usize) -> Tensor<4> {
    let [length, width] = x.dims();
    x.reshape([1, length, heads, width / heads]).swap_dims(1, 2)
}
