//! Every kernel that this processor can run, against burn's own operations.

use itertools::iproduct;
use ndarray::{Array, Dimension, ShapeBuilder};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::nn::cpu::{Format, Instructions, Isa};

pub fn noise<D: Dimension>(seed: u64, shape: impl ShapeBuilder<Dim = D>) -> Array<f32, D> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array::from_shape_simple_fn(shape, || rng.f32() * 2.0 - 1.0)
}

/// Each format, and its error relative to the largest value.
pub const FORMATS: [(Format, f32); 3] =
    [(Format::F32, 2e-5), (Format::Int16, 2e-3), (Format::Int8, 3e-2)];

pub(super) fn kernels(formats: &[(Format, f32)]) -> impl Iterator<Item = (Method, f32)> {
    iproduct!(Instructions::ALL, formats).filter_map(|(instructions, &(format, tolerance))| {
        Some((Method::Kernels(Isa::detect(instructions, format)?), tolerance))
    })
}

fn assert_all_agree(compute: impl Fn(&Engine) -> Vec<f32>) {
    assert_agree(&FORMATS, compute);
}

/// Runs `compute` every way, and compares with burn's operations in f32.
fn assert_agree(formats: &[(Format, f32)], compute: impl Fn(&Engine) -> Vec<f32>) {
    let expected = compute(&Engine::cpu(Method::Stock(DType::F32)));
    for (method, tolerance) in kernels(formats).chain([(Method::Stock(DType::F16), 1e-2)]) {
        assert_close(method, &compute(&Engine::cpu(method)), &expected, tolerance);
    }
}

/// The tolerance is a share of the largest value.
pub(super) fn assert_close(method: Method, got: &[f32], expected: &[f32], tolerance: f32) {
    let scale = expected.iter().fold(1.0, |peak: f32, value| peak.max(value.abs()));
    assert_eq!(got.len(), expected.len());
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        let is_close = (got - expected).abs() <= tolerance * scale;
        assert!(is_close, "{method:?} at {index}: {got}, not {expected}");
    }
}

/// Equal values make a product as large as the lengths of its vectors allow.
#[test]
fn the_largest_sums_do_not_overflow() {
    for (window, inputs) in [((7, 2), 3), ((3, 2), 48), ((3, 2), 256), ((3, 1), 128), ((1, 2), 64)]
    {
        let (window, bias) = (Window::centred(window.0, window.1), Array::zeros(2));
        let weight = Array::from_elem([2, inputs, window.size, window.size], -0.01);
        assert_agree(&FORMATS[..2], |engine| {
            let conv = Conv::new(engine, weight.view(), bias.view(), window, None);
            to_vec(conv.forward(engine.zeros([1, 12, 12, inputs]) + 3.0, None, Activation::None))
        });
    }
    assert_all_agree(|engine| {
        let layer = Linear::new(engine, Array::ones([2, 512]).view(), Array::zeros(2).view());
        to_vec(layer.forward(engine.zeros([1, 512]) - 8.0, None, Activation::None))
    });
}

#[test]
fn rounding_keeps_zeros_and_hides_no_nan() {
    let (weight, bias) = (noise(1, [4, 40]), Array::zeros(4));
    let mut x = Array::zeros([2, 40]);
    x[[1, 3]] = f32::NAN;
    for (method, _) in kernels(&FORMATS) {
        let engine = Engine::cpu(method);
        let layer = Linear::new(&engine, weight.view(), bias.view());
        let y = to_vec(layer.forward(engine.array(x.view()), None, Activation::Relu));
        assert!(y[..4] == [0.0; 4] && y[4..].iter().all(|it| it.is_nan()), "{method:?}: {y:?}");
    }
}

pub fn activations() -> impl Strategy<Value = Activation> {
    use Activation::*;
    select(vec![None, Relu, Gelu, GeluErf, Silu])
}

pub fn windows() -> impl Strategy<Value = Window> {
    let unpadded = |size, stride| Window { size, stride, padding: 0 };
    let centred = [(3, 1), (3, 1), (3, 1), (3, 2), (1, 2), (7, 2)]
        .map(|(size, stride)| Window::centred(size, stride));
    select([&centred[..], &[unpadded(3, 1), unpadded(2, 2)]].concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn convolution(
        (window, pool) in (windows(), prop::option::weighted(0.3, select(vec![Window::centred(3, 2), Window::centred(3, 1)]))),
        (images, height, width) in (1..4usize, 3..70usize, 3..24usize),
        inputs in select(vec![3, 16, 20, 144]),
        outputs in select(vec![5, 64, 80]),
        with_residual: bool,
        activation in activations(),
    ) {
        let shape = [images, height, width, inputs];
        let (weight, bias) = (noise(1, [outputs, inputs, window.size, window.size]), noise(2, outputs));
        let (x, residual) = (noise(3, shape), noise(4, window.output_shape(shape, outputs)));
        assert_agree(&FORMATS[..2], |engine| {
            let residual = with_residual.then(|| engine.array(residual.view()));
            let conv = Conv::new(engine, weight.view(), bias.view(), window, pool);
            to_vec(conv.forward(engine.array(x.view()), residual, activation))
        });
    }

    #[test]
    fn linear(
        (rows, inputs, outputs) in (prop_oneof![1..30usize, 90..220usize], 1..700usize, 1..200usize),
        (transposed, with_residual) in any::<(bool, bool)>(),
        activation in activations(),
    ) {
        let (weight, bias) = (noise(1, [outputs, inputs].set_f(transposed)), noise(2, outputs));
        let (x, residual) = (noise(3, [rows, inputs]), noise(4, [rows, outputs]));
        let layer = |engine: &Engine| Linear::new(engine, weight.view(), bias.view());
        assert_all_agree(|engine| {
            let residual = with_residual.then(|| engine.array(residual.view()));
            to_vec(layer(engine).forward(engine.array(x.view()), residual, activation))
        });
        assert_all_agree(|engine| to_vec(layer(engine).weights_of(engine, &[outputs as u32 - 1, 0])));
    }

    #[test]
    fn attention(
        (rows, length, heads, head_width) in (1..9usize, 1..40usize, 1..20usize, select(vec![1, 8, 21, 64])),
        slots in prop::collection::vec(0..50i32, 9 * 40),
        with_bias: bool,
    ) {
        let (queries, cache) = (noise(1, [rows, heads * head_width]) * 4.0, noise(2, [50, 2 * heads * head_width]));
        assert_all_agree(|engine| {
            let paths = engine.indices(slots[..rows * length].to_vec(), [rows, length]);
            let bias = with_bias.then(|| engine.array(noise(3, [length, heads]).view()));
            to_vec(past::attend(engine, engine.array(queries.view()), engine.array(cache.view()), paths, bias, heads))
        });
    }

    #[test]
    fn memory(
        (rows, length, heads, head_width) in (1..120usize, 1..200usize, 1..4usize, select(vec![1, 8, 21, 64, 80])),
        (with_bias, bias_by_head) in any::<(bool, bool)>(),
    ) {
        assert_agree(&FORMATS[..2], |engine| {
            let [queries, keys, values] = [(1, rows), (2, length), (3, length)]
                .map(|(seed, count)| engine.array(noise(seed, [count, heads * head_width]).view()));
            let bias = noise(4, [if bias_by_head { heads } else { 1 }, rows, length]);
            let bias = with_bias.then(|| engine.array(bias.view()));
            to_vec(Memory::new(engine, [keys, values], heads, false).attend(queries, bias))
        });
    }

    #[test]
    fn likeliest_tokens(rows in 1..5usize, vocabulary in 9..2000usize, count in 1..9usize, seed: u64) {
        let logits = noise(seed, [rows, vocabulary]) * 10.0 - 100.0;
        let candidates = |engine: &Engine| likeliest(engine, engine.array(logits.view()), count);
        assert_all_agree(|engine| candidates(engine).concat().iter().map(|it| it.log_probability).collect());
        assert_all_agree(|engine| {
            let rows = candidates(engine).into_iter().zip(logits.rows());
            rows.flat_map(|(best, row)| best.into_iter().map(move |it| row[it.token as usize] + 90.0)).collect()
        });
    }
}
