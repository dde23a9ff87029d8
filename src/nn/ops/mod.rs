//! The fused operations that the networks are written in. Each is defined by burn's own
//! operations, which run on any device, and may hand over to a kernel that must agree with them.
//!
//! Tensors between operations are f32, and images are `[images, height, width, channels]`.

mod attention;
mod learning;
#[cfg(test)]
mod learning_tests;
mod memory;
mod past;
#[cfg(test)]
mod tests;

use burn::backend::Dispatch;
use burn::tensor::activation::log_softmax;
use burn::tensor::{DType, Tensor, module};
use ndarray::{ArrayView1, ArrayView2, ArrayView4};

pub use self::attention::{attend_all, rotate};
pub use self::learning::{Adam, BATCH_NORM_EPSILON, BatchNorm, Dropout, Statistic, blend};
pub use self::memory::Memory;
pub use self::past::Past;
use super::activation::Activation;
use super::beam::Candidate;
use super::cpu::{self, Filter, Kernels, Matrix};
use super::engine::{Engine, Method};
use super::window::Window;

const TO_CHANNELS_FIRST: [usize; 4] = [0, 3, 1, 2];
const TO_CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

/// `activation(convolution(x) + bias + residual)`, and then max pooling if it has a `pool`.
#[expect(clippy::large_enum_variant, reason = "a model has few layers, and never moves them")]
pub enum Conv {
    /// For a GPU, for training, and as the kernels' reference.
    Tensors {
        engine: Engine,
        weight: Tensor<4>,
        ending: Ending,
        window: Window,
        pool: Option<Window>,
    },
    Packed(Filter),
}

/// What follows a convolution's sums. Outside training, a norm is folded into a bias.
#[expect(clippy::large_enum_variant, reason = "as for `Conv`")]
pub enum Ending {
    Bias(Tensor<1>),
    Norm(BatchNorm),
}

impl Conv {
    /// `weight` is `[outputs, inputs, height, width]`.
    pub fn new(
        engine: &Engine,
        weight: ArrayView4<f32>,
        bias: ArrayView1<f32>,
        window: Window,
        pool: Option<Window>,
    ) -> Self {
        let weight = weight.permuted_axes(TO_CHANNELS_LAST);
        match engine.method {
            // Channels-last in memory, which is how the GPU's kernels read it.
            Method::Stock(dtype) => {
                let weight = engine.array::<4>(weight).cast(dtype).permute(TO_CHANNELS_FIRST);
                let ending = Ending::Bias(engine.array(bias));
                Self::Tensors { engine: engine.clone(), weight, ending, window, pool }
            }
            Method::Kernels(isa) => {
                Self::Packed(Filter::pack(isa, weight, &bias.to_vec(), window, pool))
            }
        }
    }

    pub fn forward(
        &self,
        x: Tensor<4>,
        residual: Option<Tensor<4>>,
        activation: Activation,
    ) -> Tensor<4> {
        match self {
            Self::Tensors { engine, weight, ending, window, pool } => {
                let sums = engine.convolve(x, weight.clone(), *window);
                let y = match ending {
                    Ending::Bias(bias) => finish(engine, sums, bias, residual, activation),
                    Ending::Norm(norm) => {
                        assert!(matches!(activation, Activation::None | Activation::Relu));
                        norm.forward(engine, sums, residual, activation == Activation::Relu)
                    }
                };
                pool.iter().fold(y, |y, &pool| engine.max_pool(y, pool))
            }
            Self::Packed(filter) => {
                let (x, residual) = (x.into_dispatch(), residual.into());
                Tensor::from_dispatch(Dispatch::fused_conv(x, residual, filter, activation))
            }
        }
    }
}

/// `activation(x weightᵀ + bias + residual)`.
#[expect(clippy::large_enum_variant, reason = "a model has few layers, and never moves them")]
pub enum Linear {
    Tensors { engine: Engine, weight: Tensor<2>, bias: Tensor<1> },
    Packed(Matrix),
}

impl Linear {
    /// `weight` is `[outputs, inputs]`.
    pub fn new(engine: &Engine, weight: ArrayView2<f32>, bias: ArrayView1<f32>) -> Self {
        match engine.method {
            // Rows of inputs stay aligned for a GPU's vector loads, whatever the vocabulary's size.
            Method::Stock(dtype) => Self::Tensors {
                engine: engine.clone(),
                weight: engine.array::<2>(weight).cast(dtype),
                bias: engine.array(bias),
            },
            Method::Kernels(isa) => Self::Packed(Matrix::pack(isa, weight, &bias.to_vec(), 1)),
        }
    }

    /// `[rows, inputs]` to `[rows, outputs]`.
    pub fn forward(
        &self,
        x: Tensor<2>,
        residual: Option<Tensor<2>>,
        activation: Activation,
    ) -> Tensor<2> {
        match self {
            Self::Tensors { engine, weight, bias } => {
                finish(engine, engine.product(x, weight.clone()), bias, residual, activation)
            }
            Self::Packed(matrix) => {
                let (x, residual) = (x.into_dispatch(), residual.into());
                Tensor::from_dispatch(Dispatch::fused_linear(x, residual, matrix, activation))
            }
        }
    }

    /// The weights of some outputs, as `[outputs, inputs]`. A language model's last layer is also
    /// its table of tokens, and this spares a second copy.
    pub fn weights_of(&self, engine: &Engine, outputs: &[u32]) -> Tensor<2> {
        match self {
            Self::Tensors { weight, .. } => {
                let rows = engine.indices(
                    outputs.iter().map(|&output| output as i32).collect(),
                    [outputs.len()],
                );
                weight.clone().select(0, rows).cast(DType::F32)
            }
            Self::Packed(matrix) => {
                let rows: Vec<_> =
                    outputs.iter().map(|&output| matrix.weights_of(output as usize)).collect();
                engine.floats(rows.concat(), [outputs.len(), rows[0].len()])
            }
        }
    }
}

fn finish<const D: usize>(
    engine: &Engine,
    sums: Tensor<D>,
    bias: &Tensor<1>,
    residual: Option<Tensor<D>>,
    activation: Activation,
) -> Tensor<D> {
    let biased = sums.cast(DType::F32) + bias.clone().unsqueeze();
    engine.activate(residual.into_iter().fold(biased, Tensor::add), activation)
}

/// Layer normalisation.
pub struct Norm {
    pub scale: Tensor<1>,
    /// Without one, the mean is not taken out either, as in T5.
    pub shift: Option<Tensor<1>>,
    pub epsilon: f64,
}

impl Norm {
    pub fn forward(&self, x: Tensor<2>) -> Tensor<2> {
        if self.shift.is_some() {
            return module::layer_norm(x, self.scale.clone(), self.shift.clone(), self.epsilon);
        }
        let size = (x.clone().square().mean_dim(1) + self.epsilon).sqrt();
        x / size * self.scale.clone().unsqueeze()
    }
}

/// The `count` likeliest tokens of each row of `[rows, vocabulary]`, the best first.
pub fn likeliest(engine: &Engine, logits: Tensor<2>, count: usize) -> Vec<Vec<Candidate>> {
    match engine.method {
        Method::Stock(_) => {
            let (best, tokens) = log_softmax(logits, 1).topk_with_indices(count, 1);
            // One read from the device. A token's number is exact in f32.
            let both = to_vec(Tensor::cat(vec![best, tokens.float().cast(DType::F32)], 1));
            let row = |row: &[f32]| {
                let pairs = row.iter().zip(&row[count..]);
                pairs
                    .map(|(&log_probability, &token)| Candidate {
                        token: token as u32,
                        log_probability,
                    })
                    .collect()
            };
            both.chunks(2 * count).map(row).collect()
        }
        Method::Kernels(isa) => cpu::likeliest(isa, logits.into_data(), count),
    }
}

pub fn to_vec<const D: usize>(x: Tensor<D>) -> Vec<f32> {
    x.into_data().try_into_vec().expect("tensors between operations are f32")
}
