//! Every kernel that training uses agrees with burn's own operations, and so do its gradients.

use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::tests::{FORMATS, activations, assert_close, kernels, noise, windows};
use super::*;

/// Compares the result of `compute` on noise of these shapes, and each input's gradient.
fn assert_gradients_agree<const N: usize, const D: usize>(
    shapes: [&[usize]; N],
    compute: impl Fn(&Engine, [Tensor<1>; N]) -> Tensor<D>,
) {
    assert_gradients_agree_in(&FORMATS[..1], shapes, compute);
}

fn assert_gradients_agree_in<const N: usize, const D: usize>(
    formats: &[(cpu::Format, f32)],
    shapes: [&[usize]; N],
    compute: impl Fn(&Engine, [Tensor<1>; N]) -> Tensor<D>,
) {
    let run = |method| {
        let engine = Engine::cpu(method);
        let flat = |seed, length: usize| engine.array::<1>(noise(seed, length).view());
        let inputs: [_; N] = std::array::from_fn(|index| {
            flat(index as u64, shapes[index].iter().product()).autodiff().require_grad()
        });
        let y: Tensor<1> = compute(&engine, inputs.clone()).flatten(0, D - 1);
        let gradients = (y.clone() * flat(9, y.dims()[0])).sum().backward();
        let gradients = inputs.iter().filter_map(|input| input.grad(&gradients));
        [y].into_iter().chain(gradients).map(to_vec).collect::<Vec<_>>()
    };
    let expected = run(Method::Stock(DType::F32));
    assert!(expected.len() > 1);
    for (method, tolerance) in kernels(formats) {
        let got = run(method);
        assert_eq!(got.len(), expected.len());
        got.iter()
            .zip(&expected)
            .for_each(|(got, expected)| assert_close(method, got, expected, tolerance.max(1e-4)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn convolution(
        window in windows(),
        (images, height, width) in (1..4usize, 3..40usize, 3..24usize),
        (inputs, outputs) in (select(vec![3, 16, 20]), select(vec![5, 16, 80])),
    ) {
        let shapes = [[images, height, width, inputs], [outputs, inputs, window.size, window.size]];
        assert_gradients_agree([&shapes[0], &shapes[1]], |engine, [x, weight]| {
            engine.convolve(x.reshape(shapes[0]), weight.reshape(shapes[1]), window)
        });
    }

    #[test]
    fn product((rows, inputs, outputs) in (1..150usize, 1..150usize, 1..150usize), transposed: bool) {
        assert_gradients_agree_in(&FORMATS[..2], [&[rows, inputs], &[outputs, inputs]], |engine, [x, weight]| {
            let weight = match transposed {
                true => weight.reshape([inputs, outputs]).transpose(),
                false => weight.reshape([outputs, inputs]),
            };
            engine.product(x.reshape([rows, inputs]), weight)
        });
    }

    #[test]
    fn batch_norm_and_pooling(
        shape in [2..4usize, 3..30usize, 3..12usize, 1..70usize],
        (with_residual, rectify, pooled) in any::<(bool, bool, bool)>(),
    ) {
        let channels = [shape[3]];
        assert_gradients_agree([&shape, &channels, &channels, &shape], |engine, [x, scale, shift, residual]| {
            let [mean, variance] = [(); 2].map(|()| Arc::new(Mutex::new(engine.zeros(channels))));
            let norm = BatchNorm { scale, shift, mean, variance };
            let y = norm.forward(engine, x.reshape(shape) + 2.0, with_residual.then(|| residual.reshape(shape)), rectify);
            let y = if pooled { engine.max_pool(y, Window::centred(3, 2)) } else { y };
            let statistics = [norm.mean, norm.variance].map(|it| it.lock().unwrap().clone());
            Tensor::<1>::cat([vec![y.flatten(0, 3)], statistics.into()].concat(), 0)
        });
    }

    #[test]
    fn depthwise(shape in [1..3usize, 1..5usize, 1..5usize, 1..5usize, 1..20usize]) {
        let weight_shape = [shape[4], 1, 3, 3, 3];
        assert_gradients_agree([&shape, &weight_shape], |engine, [x, weight]| {
            engine.depthwise(x.reshape(shape), weight.reshape(weight_shape))
        });
    }

    #[test]
    fn attention_and_activation(shape in [1..3usize, 1..4usize, 1..40usize, 1..20usize], activation in activations()) {
        let bias_shape = [1, shape[1], shape[2], shape[2]];
        assert_gradients_agree([&shape, &shape, &shape, &bias_shape], |engine, [queries, keys, values, bias]| {
            let parts = [queries, keys, values].map(|it| it.reshape(shape) * 3.0);
            engine.activate(engine.attention(parts, Some(bias.reshape(bias_shape))), activation)
        });
    }

    #[test]
    fn cross_entropy(targets in prop::collection::vec(0..9u32, 1..20), vocabulary in 9..500usize) {
        let shape = [targets.len(), vocabulary];
        assert_gradients_agree([&shape], |engine, [logits]| engine.cross_entropy(logits.reshape(shape) * 9.0, &targets));
    }

    #[test]
    fn adam(length in 1..40_000usize, number in 1..100u32) {
        let run = |method| {
            let engine = Engine::cpu(method);
            let [weights, means, squares, gradient] = [0, 1, 2, 3].map(|seed| engine.array::<1>(noise(seed, length).view()));
            let length = engine.length(vec![weights.clone(), gradient.clone()]);
            let state = engine.adam(Adam::new(number, 3, 0.1, 0.5), [weights, means, squares.abs()], gradient);
            [state.map(to_vec).concat(), vec![length / 200.0]].concat()
        };
        for (method, _) in kernels(&FORMATS[..1]) {
            assert_close(method, &run(method), &run(Method::Stock(DType::F32)), 1e-5);
        }
    }
}

#[test]
fn dropout_keeps_the_mean() {
    let engine = Engine::cpu(Method::Stock(DType::F32));
    let y =
        to_vec(Dropout { share: 0.25, seed: 1 }.forward(&engine, engine.zeros([100, 100]) + 3.0));
    assert!(y.iter().all(|&it| it == 0.0 || it == 4.0));
    assert!((y.iter().sum::<f32>() / 1e4 - 3.0).abs() < 0.1);
}
