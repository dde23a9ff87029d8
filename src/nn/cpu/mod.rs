//! Vector kernels behind the fused operations, as an extension of burn's CPU backend.
//!
//! Tensors stay f32. In the integer formats, only the two factors of each product are rounded.

#![expect(unsafe_code, reason = "vector instructions are chosen at run time")]
#![expect(clippy::redundant_closure, reason = "only a closure can force a callback to be inlined")]

mod attention;
pub mod backward;
mod conv;
mod decode;
mod direct;
mod factors;
mod format;
mod gates;
mod images;
mod isa;
mod lanes;
mod linear;
mod matrix;
mod memory;
mod tile;
mod transpose;
mod winograd;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, Dispatch, ExtensionType, Flex, TensorMetadata, backend_extension};
use burn::tensor::{Tensor, TensorData};
use ndarray::{ArrayView2, ArrayView3};

pub use self::conv::Filter;
pub use self::format::Format;
use self::images::Images;
pub use self::isa::{Instructions, Isa};
pub use self::matrix::Matrix;
pub use self::memory::Heads;
use super::activation::Activation;
use super::beam::Candidate;

/// The operations of [`super::ops`] that have kernels.
#[backend_extension(Flex)]
pub trait Kernels: Backend {
    fn fused_conv(
        x: FloatTensor<Self>,
        #[extension_type] residual: Residual<Self>,
        filter: &Filter,
        activation: Activation,
    ) -> FloatTensor<Self>;
    fn fused_linear(
        x: FloatTensor<Self>,
        #[extension_type] residual: Residual<Self>,
        matrix: &Matrix,
        activation: Activation,
    ) -> FloatTensor<Self>;
    fn path_attention(
        queries: FloatTensor<Self>,
        cache: FloatTensor<Self>,
        paths: IntTensor<Self>,
        #[extension_type] bias: Residual<Self>,
        isa: Isa,
        heads: usize,
    ) -> FloatTensor<Self>;
    fn memory_attention(
        queries: FloatTensor<Self>,
        #[extension_type] bias: Residual<Self>,
        heads: &Heads,
    ) -> FloatTensor<Self>;
    fn tiled_attention(
        queries: FloatTensor<Self>,
        keys: FloatTensor<Self>,
        values: FloatTensor<Self>,
        isa: Isa,
        heads: usize,
    ) -> FloatTensor<Self>;
    fn rotation(x: FloatTensor<Self>, turns: FloatTensor<Self>, isa: Isa) -> FloatTensor<Self>;
}

/// An optional tensor, in the form that burn's dispatch can pass.
#[derive(ExtensionType)]
pub enum Residual<B: Backend> {
    Without,
    With(FloatTensor<B>),
}

impl<const D: usize> From<Option<Tensor<D>>> for Residual<Dispatch> {
    fn from(residual: Option<Tensor<D>>) -> Self {
        residual.map_or(Self::Without, |tensor| Self::With(tensor.into_dispatch()))
    }
}

impl Residual<Flex> {
    fn dense(self) -> Option<FlexTensor> {
        match self {
            Self::Without => None,
            Self::With(tensor) => Some(dense(tensor)),
        }
    }
}

type FlexTensor = FloatTensor<Flex>;

impl Kernels for Flex {
    fn fused_conv(
        x: FlexTensor,
        residual: Residual<Self>,
        filter: &Filter,
        activation: Activation,
    ) -> FlexTensor {
        let (x, residual) = (dense(x), residual.dense());
        let (y, shape) = filter.apply(images(&x), residual.as_ref().map(values), activation);
        tensor(y, shape)
    }

    fn fused_linear(
        x: FlexTensor,
        residual: Residual<Self>,
        matrix: &Matrix,
        activation: Activation,
    ) -> FlexTensor {
        let (x, residual) = (dense(x), residual.dense());
        let y = linear::linear(matrix, rows(&x), residual.as_ref().map(values), activation);
        tensor(y, [x.shape()[0], matrix.outputs])
    }

    fn path_attention(
        queries: FlexTensor,
        cache: FlexTensor,
        paths: FlexTensor,
        bias: Residual<Self>,
        isa: Isa,
        heads: usize,
    ) -> FlexTensor {
        let [queries, cache, paths] = [queries, cache, paths].map(dense);
        let (shape @ [_, width], bias) = (queries.shape().dims(), bias.dense());
        let paths = paths.as_slice().expect("a dense tensor of i32");
        let (queries, bias) = (values(&queries), bias.as_ref().map(values));
        tensor(decode::attend(isa, queries, values(&cache), paths, bias, heads, width), shape)
    }

    fn memory_attention(queries: FlexTensor, bias: Residual<Self>, heads: &Heads) -> FlexTensor {
        let (queries, bias) = (dense(queries), bias.dense());
        let bias = bias.as_ref().map(|bias| {
            ArrayView3::from_shape(bias.shape().dims::<3>(), values(bias)).expect("its own shape")
        });
        tensor(heads.attend(rows(&queries), bias), queries.shape().dims::<2>())
    }

    fn tiled_attention(
        queries: FlexTensor,
        keys: FlexTensor,
        values: FlexTensor,
        isa: Isa,
        heads: usize,
    ) -> FlexTensor {
        let parts = [queries, keys, values].map(dense);
        let y = attention::attend(isa, parts.each_ref().map(rows), heads);
        tensor(y, parts[0].shape().dims::<2>())
    }

    fn rotation(x: FlexTensor, turns: FlexTensor, isa: Isa) -> FlexTensor {
        let [x, turns] = [x, turns].map(dense);
        tensor(attention::rotate(isa, rows(&x), rows(&turns)), x.shape().dims::<2>())
    }
}

/// See [`super::ops::Memory`].
pub fn pack_heads(isa: Isa, keys_and_values: [Tensor<2>; 2], heads: usize) -> Heads {
    let [keys, values] = keys_and_values.map(primitive);
    Heads::pack(isa, rows(&keys), rows(&values), heads)
}

/// See [`super::ops::likeliest`]. Its result is no tensor, so it needs no dispatch.
pub fn likeliest(isa: Isa, logits: TensorData, count: usize) -> Vec<Vec<Candidate>> {
    decode::likeliest(isa, logits.as_slice().expect("logits are f32"), logits.shape()[1], count)
}

fn primitive<const D: usize>(x: Tensor<D>) -> FlexTensor {
    dense(x.try_into_primitive::<Flex>().expect("on the CPU"))
}

fn dense(x: FlexTensor) -> FlexTensor {
    if x.is_contiguous() { x } else { x.to_contiguous() }
}

fn values(x: &FlexTensor) -> &[f32] {
    x.as_slice().expect("a dense tensor of f32")
}

fn rows(x: &FlexTensor) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape(x.shape().dims::<2>(), values(x)).expect("its own shape")
}

fn images(x: &FlexTensor) -> Images<'_> {
    Images { values: values(x), shape: x.shape().dims() }
}

fn tensor<const D: usize>(values: Vec<f32>, shape: [usize; D]) -> FlexTensor {
    FlexTensor::from_data(TensorData::new(values, shape))
}
