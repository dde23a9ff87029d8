//! A convolution's weights, packed for the faster of two methods.

use ndarray::ArrayView4;

use super::format::Format;
use super::images::Images;
use super::isa::Isa;
use super::matrix::Matrix;
use super::{direct, winograd};
use crate::nn::activation::Activation;
use crate::nn::window::Window;

pub struct Filter {
    matrix: Matrix,
    window: Window,
    /// Max pooling that follows.
    pool: Option<Window>,
    winograd: bool,
}

impl Filter {
    /// `weight` is `[outputs, height, width, inputs]`.
    pub fn pack(
        isa: Isa,
        weight: ArrayView4<f32>,
        bias: &[f32],
        window: Window,
        pool: Option<Window>,
    ) -> Self {
        assert_ne!(isa.format(), Format::Int8, "convolutions need more bits");
        let (outputs, _, _, inputs) = weight.dim();
        let winograd = pool.is_none() && winograd::suits(window, inputs);
        let matrix = if winograd {
            winograd::pack(isa, weight, bias)
        } else {
            let flat = weight.to_shape((outputs, weight.len() / outputs)).expect("same size");
            Matrix::pack(isa, flat.view(), bias, window.size)
        };
        Self { matrix, window, pool, winograd }
    }

    pub(super) fn apply(
        &self,
        x: Images,
        residual: Option<&[f32]>,
        activation: Activation,
    ) -> (Vec<f32>, [usize; 4]) {
        let Self { ref matrix, window, pool, winograd } = *self;
        let shape = window.output_shape(x.shape, matrix.outputs);
        let shape = pool.map_or(shape, |pool| pool.output_shape(shape, matrix.outputs));
        let mut y = vec![0.0; shape.iter().product()];
        let direct = direct::Convolution { matrix, window, x, residual, activation };
        match pool {
            Some(pool) => direct.write_pooled(pool, &mut y),
            None if winograd => winograd::convolve(matrix, x, residual, activation, &mut y),
            None => direct.write(&mut y),
        }
        (y, shape)
    }
}
