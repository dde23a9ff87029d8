//! Named tensors become layers. Names and layouts are PyTorch's.

use bytes::Bytes;
use ndarray::{ArrayView, Axis, Dim, Dimension, IntoDimension};

use super::Error;
use super::engine::Engine;
use super::ops::{Conv, Linear, Norm};
use super::window::Window;

/// An f32 tensor as a file holds it.
#[derive(Clone)]
pub struct Stored {
    /// The sizes, the slowest first.
    pub shape: Vec<usize>,
    /// The values, aligned for f32.
    pub bytes: Bytes,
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

/// The tensors of a store under one prefix.
#[derive(Clone)]
pub struct Weights<'a> {
    store: &'a dyn Store,
    prefix: String,
    pub engine: &'a Engine,
}

impl<'a> Weights<'a> {
    pub fn new(store: &'a dyn Store, engine: &'a Engine) -> Self {
        Self { store, prefix: String::new(), engine }
    }

    pub fn at(&self, name: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{name}.", self.prefix), ..*self }
    }

    /// The same tensors, for layers that run on another engine.
    pub fn on<'b>(&self, engine: &'b Engine) -> Weights<'b>
    where
        'a: 'b,
    {
        Weights { store: self.store, prefix: self.prefix.clone(), engine }
    }

    pub fn get<const D: usize>(&self, name: &str, shape: [usize; D]) -> Result<Checked<D>, Error> {
        let name = format!("{}{name}", self.prefix);
        let Stored { shape: found, bytes } = self.store.read(&name)?;
        if found != shape {
            return Err(Error::MisshapenTensor { name, found, expected: shape.to_vec() });
        }
        Ok(Checked { shape, bytes })
    }

    /// `torch.nn.Linear`.
    pub fn linear(&self, inputs: usize, outputs: usize) -> Result<Linear, Error> {
        let (weight, bias) = (self.get("weight", [outputs, inputs])?, self.get("bias", [outputs])?);
        Ok(Linear::new(self.engine, weight.view(), bias.view()))
    }

    /// The `Conv1D` of transformers: a linear layer with its weight transposed.
    pub fn transposed_linear(&self, inputs: usize, outputs: usize) -> Result<Linear, Error> {
        let (weight, bias) = (self.get("weight", [inputs, outputs])?, self.get("bias", [outputs])?);
        Ok(Linear::new(self.engine, weight.view().t(), bias.view()))
    }

    /// `torch.nn.LayerNorm`.
    pub fn norm(&self, width: usize, epsilon: f64) -> Result<Norm, Error> {
        let vector = |name| Ok::<_, Error>(self.engine.array(self.get(name, [width])?.view()));
        Ok(Norm { scale: vector("weight")?, shift: vector("bias")?, epsilon })
    }

    /// A `Conv2d` without bias, with the `BatchNorm2d` that follows it folded in.
    pub fn conv_with_norm(
        &self,
        norm: &Self,
        inputs: usize,
        outputs: usize,
        window: Window,
        pool: Option<Window>,
    ) -> Result<Conv, Error> {
        const EPSILON: f32 = 1e-5;
        let vector = |name| Ok::<_, Error>(norm.get(name, [outputs])?.view().to_owned());
        let scale = vector("weight")? / (vector("running_var")? + EPSILON).sqrt();
        let bias = vector("bias")? - vector("running_mean")? * &scale;
        let weight = self.get("weight", [outputs, inputs, window.size, window.size])?;
        let scale = scale.insert_axis(Axis(1)).insert_axis(Axis(2)).insert_axis(Axis(3));
        Ok(Conv::new(self.engine, (&weight.view() * &scale).view(), bias.view(), window, pool))
    }
}
