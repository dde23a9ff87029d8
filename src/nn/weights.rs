//! Named tensors become layers. Names and layouts are PyTorch's.

use std::sync::{Arc, Mutex};

use burn::tensor::Tensor;
use bytes::Bytes;
use ndarray::{Array1, ArrayView, Axis, Dim, Dimension, IntoDimension};

use super::Error;
use super::engine::Engine;
use super::learn::{Pass, Start};
use super::ops::{BATCH_NORM_EPSILON, BatchNorm, Conv, Dropout, Ending, Linear, Norm, Statistic};
use super::window::Window;

/// An f32 tensor as a file holds it.
#[derive(Clone)]
pub struct Stored {
    /// The sizes, the slowest first.
    pub shape: Vec<usize>,
    /// The values, aligned for f32.
    pub bytes: Bytes,
}

impl Stored {
    pub(super) fn new(shape: Vec<usize>, values: Vec<f32>) -> Self {
        Self { shape, bytes: Bytes::from_owner(Floats(values)) }
    }

    pub(super) fn to_vec(&self) -> Vec<f32> {
        bytemuck::cast_slice(&self.bytes).to_vec()
    }

    pub(super) fn check_shape(
        name: &str,
        found: &[usize],
        expected: &[usize],
    ) -> Result<(), Error> {
        if found == expected {
            return Ok(());
        }
        Err(Error::MisshapenTensor {
            name: name.into(),
            found: found.into(),
            expected: expected.into(),
        })
    }
}

/// Bytes that are known to be aligned for f32.
struct Floats(Vec<f32>);

impl AsRef<[u8]> for Floats {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// Somewhere to read tensors from.
pub trait Store: Sync {
    /// The tensor of that name, or [`Error::MissingTensor`].
    fn read(&self, name: &str) -> Result<Stored, Error>;
}

/// A tensor whose shape has been checked.
pub struct Checked<const D: usize> {
    shape: [usize; D],
    bytes: Bytes,
}

impl<const D: usize> Checked<D>
where
    [usize; D]: IntoDimension<Dim = Dim<[usize; D]>>,
    Dim<[usize; D]>: Dimension,
{
    pub fn view(&self) -> ArrayView<'_, f32, Dim<[usize; D]>> {
        ArrayView::from_shape(self.shape, bytemuck::cast_slice(&self.bytes))
            .expect("checked when read")
    }
}

const ZERO: Start = Start::Constant(0.0);
const ONE: Start = Start::Constant(1.0);
/// GPT-2's, for its tables and its layers.
pub const GPT2_START: Start = Start::Noise(0.02);

/// Noise that keeps a signal's size through a layer: `gain` is 2 before a ReLU, and else 1.
fn noise(gain: f32, inputs: usize) -> Start {
    Start::Noise((gain / inputs as f32).sqrt())
}

#[derive(Clone, Copy)]
enum Source<'a> {
    /// Layers are packed for speed, with norms folded in.
    Stored(&'a dyn Store),
    /// Layers hold the very tensors that learn.
    Learning(&'a Pass<'a>),
}

/// The tensors under one prefix.
#[derive(Clone)]
pub struct Weights<'a> {
    source: Source<'a>,
    prefix: String,
    pub engine: &'a Engine,
}

impl<'a> Weights<'a> {
    pub fn new(store: &'a dyn Store, engine: &'a Engine) -> Self {
        Self { source: Source::Stored(store), prefix: String::new(), engine }
    }

    pub fn learning(pass: &'a Pass<'a>, engine: &'a Engine) -> Self {
        Self { source: Source::Learning(pass), prefix: String::new(), engine }
    }

    pub fn is_learning(&self) -> bool {
        matches!(self.source, Source::Learning(_))
    }

    pub fn at(&self, name: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{name}.", self.prefix), ..*self }
    }

    /// The same tensors, for layers that run on another engine.
    pub fn on<'b>(&self, engine: &'b Engine) -> Weights<'b>
    where
        'a: 'b,
    {
        Weights { source: self.source, prefix: self.prefix.clone(), engine }
    }

    /// A stored tensor's values. It is not for training.
    pub fn get<const D: usize>(&self, name: &str, shape: [usize; D]) -> Result<Checked<D>, Error> {
        let Source::Stored(store) = self.source else {
            unreachable!("{name} must be able to learn")
        };
        let name = format!("{}{name}", self.prefix);
        let Stored { shape: found, bytes } = store.read(&name)?;
        Stored::check_shape(&name, &found, &shape)?;
        Ok(Checked { shape, bytes })
    }

    /// A tensor on the device. `start` is what it holds before training.
    pub fn tensor<const D: usize>(
        &self,
        name: &str,
        shape: [usize; D],
        start: Start,
    ) -> Result<Tensor<D>, Error> {
        match self.source {
            Source::Stored(_) => Ok(self
                .engine
                .floats(bytemuck::cast_slice(&self.get(name, shape)?.bytes).to_vec(), shape)),
            Source::Learning(pass) => pass.weight(&format!("{}{name}", self.prefix), shape, start),
        }
    }

    /// A flat tensor that training updates without a gradient.
    pub fn statistic<const D: usize>(
        &self,
        name: &str,
        shape: [usize; D],
        start: Start,
    ) -> Result<Statistic, Error> {
        match self.source {
            Source::Stored(_) => {
                Ok(Arc::new(Mutex::new(self.tensor(name, shape, start)?.flatten(0, D - 1))))
            }
            Source::Learning(pass) => {
                pass.statistic(&format!("{}{name}", self.prefix), &shape, start)
            }
        }
    }

    pub fn dropout(&self) -> Dropout {
        match self.source {
            Source::Stored(_) => Dropout::default(),
            Source::Learning(pass) => pass.dropout(&self.prefix),
        }
    }

    /// `torch.nn.Linear`.
    pub fn linear(&self, inputs: usize, outputs: usize) -> Result<Linear, Error> {
        if self.is_learning() {
            let weight = self.tensor("weight", [outputs, inputs], noise(1.0, inputs))?;
            return Ok(self.learning_linear(weight, self.tensor("bias", [outputs], ZERO)?));
        }
        let (weight, bias) = (self.get("weight", [outputs, inputs])?, self.get("bias", [outputs])?);
        Ok(Linear::new(self.engine, weight.view(), bias.view()))
    }

    /// `torch.nn.Linear` without a bias.
    pub fn unbiased_linear(&self, inputs: usize, outputs: usize) -> Result<Linear, Error> {
        self.table(outputs, inputs, noise(1.0, inputs))
    }

    /// `torch.nn.Embedding`, as the layer that gives each of its rows a score.
    pub fn table(&self, rows: usize, width: usize, start: Start) -> Result<Linear, Error> {
        if self.is_learning() {
            let weight = self.tensor("weight", [rows, width], start)?;
            return Ok(self.learning_linear(weight, self.engine.zeros([rows])));
        }
        let weight = self.get("weight", [rows, width])?;
        Ok(Linear::new(self.engine, weight.view(), Array1::zeros(rows).view()))
    }

    /// The `Conv1D` of transformers: a linear layer with its weight transposed.
    pub fn transposed_linear(&self, inputs: usize, outputs: usize) -> Result<Linear, Error> {
        if self.is_learning() {
            let weight = self.tensor("weight", [inputs, outputs], GPT2_START)?.transpose();
            return Ok(self.learning_linear(weight, self.tensor("bias", [outputs], ZERO)?));
        }
        let (weight, bias) = (self.get("weight", [inputs, outputs])?, self.get("bias", [outputs])?);
        Ok(Linear::new(self.engine, weight.view().t(), bias.view()))
    }

    fn learning_linear(&self, weight: Tensor<2>, bias: Tensor<1>) -> Linear {
        Linear::Tensors { engine: self.engine.clone(), weight, bias }
    }

    /// `torch.nn.LayerNorm`.
    pub fn norm(&self, width: usize, epsilon: f64) -> Result<Norm, Error> {
        let (scale, shift) =
            (self.tensor("weight", [width], ONE)?, self.tensor("bias", [width], ZERO)?);
        Ok(Norm { scale, shift: Some(shift), epsilon })
    }

    /// `torch.nn.RMSNorm`.
    pub fn rms_norm(&self, width: usize, epsilon: f64) -> Result<Norm, Error> {
        Ok(Norm { scale: self.tensor("weight", [width], ONE)?, shift: None, epsilon })
    }

    /// A `Conv3d` whose windows do not overlap in `depth`, for images with that depth in their channels.
    pub fn stacked_conv(
        &self,
        inputs: usize,
        depth: usize,
        outputs: usize,
        window: Window,
    ) -> Result<Conv, Error> {
        let size = window.size;
        let (shape, stacked) =
            ([outputs, inputs, depth, size, size], [outputs, inputs * depth, size, size]);
        if self.is_learning() {
            let weight = self
                .tensor("weight", shape, noise(2.0, inputs * depth * size * size))?
                .reshape(stacked);
            let ending = Ending::Bias(self.tensor("bias", [outputs], ZERO)?);
            return Ok(Conv::Tensors {
                engine: self.engine.clone(),
                weight,
                ending,
                window,
                pool: None,
            });
        }
        let (weight, bias) = (self.get("weight", shape)?, self.get("bias", [outputs])?);
        let weight = weight.view().into_shape_with_order(stacked).expect("same size");
        Ok(Conv::new(self.engine, weight, bias.view(), window, None))
    }

    /// A `Conv2d` without bias, and the `BatchNorm2d` that follows it.
    pub fn conv_with_norm(
        &self,
        norm: &Self,
        inputs: usize,
        outputs: usize,
        window: Window,
        pool: Option<Window>,
    ) -> Result<Conv, Error> {
        let shape = [outputs, inputs, window.size, window.size];
        if self.is_learning() {
            let weight = self.tensor("weight", shape, noise(2.0, outputs * window.size.pow(2)))?;
            let ending = Ending::Norm(BatchNorm {
                scale: norm.tensor("weight", [outputs], ONE)?,
                shift: norm.tensor("bias", [outputs], ZERO)?,
                mean: norm.statistic("running_mean", [outputs], ZERO)?,
                variance: norm.statistic("running_var", [outputs], ONE)?,
            });
            return Ok(Conv::Tensors { engine: self.engine.clone(), weight, ending, window, pool });
        }
        let vector = |name| Ok::<_, Error>(norm.get(name, [outputs])?.view().to_owned());
        let scale = vector("weight")? / (vector("running_var")? + BATCH_NORM_EPSILON as f32).sqrt();
        let bias = vector("bias")? - vector("running_mean")? * &scale;
        let weight = self.get("weight", shape)?;
        let scale = scale.insert_axis(Axis(1)).insert_axis(Axis(2)).insert_axis(Axis(3));
        Ok(Conv::new(self.engine, (&weight.view() * &scale).view(), bias.view(), window, pool))
    }
}
