//! The operations that training differentiates. Each is defined by burn's own operations, and
//! on the CPU hands over to a kernel that must agree with them, gradients and all.

use std::sync::{Arc, Mutex};

use burn::tensor::activation::{log_softmax, relu, softmax};
use burn::tensor::ops::{ConvOptions, MaxPoolOptions};
use burn::tensor::{DType, Tensor, module};

use super::{TO_CHANNELS_FIRST, TO_CHANNELS_LAST};
use crate::nn::activation::Activation;
use crate::nn::cpu::backward;
use crate::nn::engine::{Engine, Method};
use crate::nn::window::Window;

/// PyTorch's, for `BatchNorm2d`.
pub const BATCH_NORM_EPSILON: f64 = 1e-5;
const BATCH_NORM_MOMENTUM: f32 = 0.1;

/// A tensor that a forward pass updates, and that no gradient reaches.
pub type Statistic = Arc<Mutex<Tensor<1>>>;

/// Moves a statistic a share of the way to a new value.
pub fn blend(statistic: &Statistic, value: Tensor<1>, share: f32) {
    let mut statistic = statistic.lock().expect("no pass panicked");
    *statistic = statistic.clone() * (1.0 - share) + value.without_autodiff() * share;
}

impl Engine {
    /// `x weightᵀ`, in the weight's type.
    pub(in crate::nn) fn product(&self, x: Tensor<2>, weight: Tensor<2>) -> Tensor<2> {
        match self.method {
            Method::Stock(_) => x.cast(weight.dtype()).matmul(weight.transpose()),
            Method::Kernels(isa) => backward::product(isa, x, weight),
        }
    }

    /// `weight` is `[outputs, inputs, height, width]`, and gives the result its type.
    pub(in crate::nn) fn convolve(
        &self,
        x: Tensor<4>,
        weight: Tensor<4>,
        window: Window,
    ) -> Tensor<4> {
        match self.method {
            Method::Stock(_) => {
                let options = ConvOptions::new([window.stride; 2], [window.padding; 2], [1; 2], 1);
                let x = x.cast(weight.dtype()).permute(TO_CHANNELS_FIRST);
                module::conv2d(x, weight, None, options).permute(TO_CHANNELS_LAST)
            }
            Method::Kernels(isa) => backward::convolve(isa, x, weight, window),
        }
    }

    pub(in crate::nn) fn max_pool(&self, x: Tensor<4>, window: Window) -> Tensor<4> {
        match self.method {
            Method::Stock(_) => {
                let options = MaxPoolOptions::new([window.size; 2])
                    .with_stride([window.stride; 2])
                    .with_padding([window.padding; 2]);
                module::max_pool2d(x.permute(TO_CHANNELS_FIRST), options).permute(TO_CHANNELS_LAST)
            }
            Method::Kernels(isa) => backward::max_pool(isa, x, window),
        }
    }

    /// Convolves each channel of `[volumes, depth, height, width, channels]` by itself. `weight`
    /// is `[channels, 1, 3, 3, 3]`.
    pub(in crate::nn) fn depthwise(&self, x: Tensor<5>, weight: Tensor<5>) -> Tensor<5> {
        let channels = weight.dims()[0];
        match self.method {
            Method::Stock(_) => {
                let options = ConvOptions::new([1; 3], [1; 3], [1; 3], channels);
                let x = x.permute([0, 4, 1, 2, 3]);
                module::conv3d(x, weight, None, options).permute([0, 2, 3, 4, 1])
            }
            Method::Kernels(isa) => backward::depthwise(isa, x, weight.flatten(1, 4).transpose()),
        }
    }

    pub(in crate::nn) fn activate<const D: usize>(
        &self,
        x: Tensor<D>,
        activation: Activation,
    ) -> Tensor<D> {
        match self.method {
            Method::Stock(_) => activation.apply(x),
            Method::Kernels(isa) => backward::activate(isa, x, activation),
        }
    }

    /// `softmax(queries keysᵀ + bias) values`, each `[sequences, heads, length, width]`.
    pub(in crate::nn) fn attention(
        &self,
        [queries, keys, values]: [Tensor<4>; 3],
        bias: Option<Tensor<4>>,
    ) -> Tensor<4> {
        let scores = bias.into_iter().fold(queries.matmul(keys.swap_dims(2, 3)), Tensor::add);
        let weights = match self.method {
            Method::Stock(_) => softmax(scores, 3),
            Method::Kernels(isa) => backward::softmax(isa, scores),
        };
        weights.matmul(values)
    }

    /// The mean, over the rows of `logits`, of minus the log-probability of each row's target.
    pub(in crate::nn) fn cross_entropy(&self, logits: Tensor<2>, targets: &[u32]) -> Tensor<1> {
        match self.method {
            Method::Stock(_) => {
                let targets =
                    self.indices(targets.iter().map(|&it| it as i32).collect(), [targets.len(), 1]);
                log_softmax(logits, 1).gather(1, targets).mean().neg()
            }
            Method::Kernels(isa) => backward::cross_entropy(isa, logits, targets),
        }
    }

    /// The Euclidean length of all these together.
    pub(in crate::nn) fn length(&self, parts: Vec<Tensor<1>>) -> f32 {
        let squares = match self.method {
            Method::Stock(_) => {
                let each = parts.into_iter().map(|it| it.square().sum());
                super::to_vec(Tensor::cat(each.collect(), 0).sum())[0]
            }
            Method::Kernels(isa) => parts.into_iter().map(|it| backward::squares(isa, it)).sum(),
        };
        squares.sqrt()
    }

    /// The weights and their two moments, after a step of AdamW.
    pub(in crate::nn) fn adam(
        &self,
        step: Adam,
        state: [Tensor<1>; 3],
        gradient: Tensor<1>,
    ) -> [Tensor<1>; 3] {
        match self.method {
            Method::Stock(_) => {
                let ([weights, means, squares], [first, second]) = (state, Adam::BETAS);
                let gradient = gradient * step.gradient_scale;
                let means = means * first + gradient.clone() * (1.0 - first);
                let squares = squares * second + gradient.square() * (1.0 - second);
                let spread = (squares.clone() * step.square_correction).sqrt() + Adam::EPSILON;
                [weights * step.kept - means.clone() * step.rate / spread, means, squares]
            }
            Method::Kernels(isa) => backward::adam(isa, step, state, gradient),
        }
    }
}

/// The numbers of one step of AdamW, with PyTorch's defaults.
#[derive(Debug, Clone, Copy)]
pub struct Adam {
    pub gradient_scale: f32,
    /// What weight decay leaves of a weight.
    pub kept: f32,
    /// The learning rate, with the first moment's correction.
    pub rate: f32,
    pub square_correction: f32,
}

impl Adam {
    pub const BETAS: [f32; 2] = [0.9, 0.999];
    pub const EPSILON: f32 = 1e-8;

    /// Step `number`, from 1, on the mean of so many summed gradients.
    pub fn new(number: u32, gradients: u32, learning_rate: f64, weight_decay: f64) -> Self {
        let [first, second] = Self::BETAS.map(|beta| 1.0 - f64::from(beta).powf(number.into()));
        Self {
            gradient_scale: (gradients as f32).recip(),
            kept: (1.0 - learning_rate * weight_decay) as f32,
            rate: (learning_rate / first) as f32,
            square_correction: second.recip() as f32,
        }
    }
}

/// `BatchNorm2d` while it learns: it normalises by the batch, and keeps running statistics.
pub struct BatchNorm {
    pub scale: Tensor<1>,
    pub shift: Tensor<1>,
    pub mean: Statistic,
    pub variance: Statistic,
}

impl BatchNorm {
    /// Normalises, adds the residual, and then rectifies if told to.
    pub fn forward(
        &self,
        engine: &Engine,
        x: Tensor<4>,
        residual: Option<Tensor<4>>,
        rectify: bool,
    ) -> Tensor<4> {
        let [images, height, width, channels] = x.dims();
        let (scale, shift) = (self.scale.clone(), self.shift.clone());
        let (y, [mean, variance]) = match engine.method {
            Method::Stock(_) => {
                let x = x.cast(DType::F32).permute(TO_CHANNELS_FIRST);
                let result = module::batch_norm_train(x, scale, shift, BATCH_NORM_EPSILON);
                let y =
                    residual.into_iter().fold(result.output.permute(TO_CHANNELS_LAST), Tensor::add);
                (if rectify { relu(y) } else { y }, [result.mean, result.variance])
            }
            Method::Kernels(isa) => {
                let (y, statistics) = backward::batch_norm(
                    isa,
                    x,
                    [scale, shift],
                    residual,
                    BATCH_NORM_EPSILON,
                    rectify,
                );
                (y, statistics.map(|values| engine.floats(values, [channels])))
            }
        };
        let count = (images * height * width) as f32;
        blend(&self.mean, mean, BATCH_NORM_MOMENTUM);
        blend(&self.variance, variance * (count / (count - 1.0).max(1.0)), BATCH_NORM_MOMENTUM);
        y
    }
}

/// Zeroes a share of its input, and scales up the rest. The default lets everything through.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dropout {
    pub share: f64,
    pub seed: u64,
}

impl Dropout {
    pub fn forward(self, engine: &Engine, x: Tensor<2>) -> Tensor<2> {
        if self.share == 0.0 {
            return x;
        }
        // Drawn here and not on the device, so that a resumed run draws the same.
        let (mut rng, shape) = (fastrand::Rng::with_seed(self.seed), x.dims());
        let gain = (1.0 - self.share).recip() as f32;
        let mask = (0..shape[0] * shape[1]).map(|_| gain * f32::from(rng.f64() >= self.share));
        x * engine.floats(mask.collect(), shape)
    }
}
