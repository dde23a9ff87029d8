//! The matrix product, with its gradients.

use burn::backend::TensorMetadata;
use burn::tensor::Tensor;
use ndarray::ArrayView2;

use super::{FlexTensor, Input, matmul, record};
use crate::nn::activation::Activation;
use crate::nn::cpu::linear::linear;
use crate::nn::cpu::{Format, Isa, Matrix, dense, rows, tensor};

/// `x weightᵀ`. The weight may be a transposed view, and its gradient is laid out as it is.
pub fn product(isa: Isa, x: Tensor<2>, weight: Tensor<2>) -> Tensor<2> {
    let inputs = [Input::from(x), weight.into()];
    let [x, weight] = inputs.each_ref().map(|input| input.tensor.primitive().clone());
    let y = multiply(isa, x.clone(), weight.transpose(0, 1));
    record(inputs, y, move |gradient, [for_x, for_weight]| {
        [
            for_x.then(|| multiply(isa, gradient.clone(), weight.clone())),
            for_weight.then(|| match weight.is_contiguous() {
                true => multiply(isa, gradient.transpose(0, 1), x.clone()),
                false => multiply(isa, x.transpose(0, 1), gradient.clone()).transpose(0, 1),
            }),
        ]
    })
}

fn multiply(isa: Isa, left: FlexTensor, right: FlexTensor) -> FlexTensor {
    if isa.format() == Format::F32 {
        return matmul(left, right);
    }
    let shape = [left.shape()[0], right.shape()[1]];
    let matrix = viewed(right, |right| Matrix::pack(isa, right.t(), &vec![0.0; shape[1]], 1));
    tensor(viewed(left, |left| linear(&matrix, left, None, Activation::None)), shape)
}

/// Calls `work` with a matrix's values. A transposed one is not copied.
fn viewed<T>(x: FlexTensor, work: impl FnOnce(ArrayView2<f32>) -> T) -> T {
    let is_transposed = !x.is_contiguous();
    let x = dense(if is_transposed { x.transpose(0, 1) } else { x });
    work(if is_transposed { rows(&x).reversed_axes() } else { rows(&x) })
}
