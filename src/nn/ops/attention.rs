//! Attention within one long sequence, and the turns that give its tokens their positions.

use burn::backend::Dispatch;
use burn::tensor::Tensor;

use super::Memory;
use crate::nn::cpu::Kernels;
use crate::nn::engine::{Engine, Method};

/// The most scores that burn's operations hold at a time: 256 MB of them.
const MAX_SCORES: usize = 1 << 26;

/// `softmax(queries keysᵀ / √(head width)) values` in each head, in memory that grows only with
/// the length. All are `[tokens, width]`, and the queries may be fewer or more than the keys.
pub fn attend_all(engine: &Engine, parts: [Tensor<2>; 3], heads: usize) -> Tensor<2> {
    match engine.method {
        Method::Stock(_) => in_chunks(engine, parts, heads, MAX_SCORES),
        Method::Kernels(isa) => {
            let [queries, keys, values] = parts.map(Tensor::into_dispatch);
            Tensor::from_dispatch(Dispatch::tiled_attention(queries, keys, values, isa, heads))
        }
    }
}

fn in_chunks(engine: &Engine, parts: [Tensor<2>; 3], heads: usize, max_scores: usize) -> Tensor<2> {
    let [queries, keys, values] = parts;
    let [length, width] = keys.dims();
    let memory = Memory::new(engine, [keys, values], heads, false);
    let queries = queries / ((width / heads) as f32).sqrt();
    let chunks = queries.split((max_scores / (heads * length)).max(1), 0);
    Tensor::cat(chunks.into_iter().map(|chunk| memory.attend(chunk, None)).collect(), 0)
}

/// Turns each pair of neighbours in each head of `[tokens, width]`. `turns` is
/// `[tokens, head width]`: a cosine and a sine for each pair.
pub fn rotate(engine: &Engine, x: Tensor<2>, turns: Tensor<2>) -> Tensor<2> {
    match engine.method {
        Method::Stock(_) => {
            let ([tokens, width], pairs) = (x.dims(), turns.dims()[1] / 2);
            let halves = |all: Tensor<2>| {
                let all = all.reshape([tokens as i64, -1, pairs as i64, 2]);
                [0, 1].map(|half| all.clone().narrow(3, half, 1))
            };
            let ([a, b], [cos, sin]) = (halves(x), halves(turns));
            let first = a.clone() * cos.clone() - b.clone() * sin.clone();
            Tensor::cat(vec![first, b * cos + a * sin], 3).reshape([tokens, width])
        }
        Method::Kernels(isa) => {
            Tensor::from_dispatch(Dispatch::rotation(x.into_dispatch(), turns.into_dispatch(), isa))
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::DType;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::super::tests::{FORMATS, assert_close, kernels, noise};
    use super::super::to_vec;
    use super::*;

    const STOCK: Method = Method::Stock(DType::F32);

    /// A block of equal weights and equal values makes the largest sums.
    #[test]
    fn even_attention_does_not_overflow() {
        for (method, _) in kernels(&FORMATS) {
            let engine = Engine::cpu(method);
            let parts = [3, 300, 300].map(|tokens| engine.zeros([tokens, 8]) - 2.0);
            assert_close(method, &to_vec(attend_all(&engine, parts, 2)), &[-2.0; 24], 1e-3);
        }
    }

    #[test]
    fn a_nan_in_any_part_comes_through() {
        for ((method, _), part) in kernels(&FORMATS).flat_map(|it| [(it, 0), (it, 1), (it, 2)]) {
            let mut parts = [1, 2, 3].map(|seed| noise(seed, [200, 4]));
            parts[part][[5, 1]] = f32::NAN;
            let engine = Engine::cpu(method);
            let y = to_vec(attend_all(&engine, parts.map(|it| engine.array(it.view())), 1));
            assert!(y[5 * 4 + 1].is_nan(), "{method:?}, part {part}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn tiles_and_chunks_give_the_whole_softmax(
            (rows, length, heads) in (1..140usize, 1..420usize, 1..4usize),
            head_width in select(vec![1, 6, 21, 72, 130]),
            sharpness in select(vec![0.1, 8.0, 60.0]),
        ) {
            let parts = |engine: &Engine| {
                [(1, rows, sharpness), (2, length, 1.0), (3, length, 1.0)].map(|(seed, count, gain)| {
                    engine.array((noise(seed, [count, heads * head_width]) * gain).view())
                })
            };
            let stock = Engine::cpu(STOCK);
            let [whole, chunked] =
                [usize::MAX, 9000].map(|most| to_vec(in_chunks(&stock, parts(&stock), heads, most)));
            assert_close(STOCK, &chunked, &whole, 2e-5);
            for (method, tolerance) in kernels(&FORMATS) {
                let engine = Engine::cpu(method);
                let tiled = to_vec(attend_all(&engine, parts(&engine), heads));
                assert_close(method, &tiled, &whole, tolerance.min(2e-3) * (sharpness / 20.0f32).max(1.0));
            }
        }

        #[test]
        fn rotation((tokens, heads, pairs) in (1..9usize, 1..4usize, 1..40usize)) {
            let (x, turns) = (noise(1, [tokens, heads * 2 * pairs]), noise(2, [tokens, 2 * pairs]));
            let turned = |method| {
                let engine = Engine::cpu(method);
                to_vec(rotate(&engine, engine.array(x.view()), engine.array(turns.view())))
            };
            for (method, _) in kernels(&FORMATS) {
                assert_close(method, &turned(method), &turned(STOCK), 1e-6);
            }
        }
    }
}
