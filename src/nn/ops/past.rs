//! What a decoder remembers during a search. Beams share their common past, and reordering them
//! moves no keys.

use std::ops::Range;

use burn::backend::Dispatch;
use burn::tensor::activation::softmax;
use burn::tensor::{Int, Tensor};

use crate::nn::cpu::Kernels;
use crate::nn::engine::{Engine, Method};

/// The keys and values of every token so far, in each layer.
pub struct Past<'a> {
    engine: &'a Engine,
    heads: usize,
    /// For each layer, `[slots, 2 width]`, keys before values.
    caches: Vec<Tensor<2>>,
    /// For each row, the slots that hold its past.
    paths: Vec<Vec<i32>>,
    path_tensor: Tensor<2, Int>,
    /// The slots of this step's rows.
    newest: Range<usize>,
}

impl<'a> Past<'a> {
    /// Sentences with no past. The caches start with room for `slots` tokens, and grow.
    pub fn new(
        engine: &'a Engine,
        sentences: usize,
        [layers, slots, width]: [usize; 3],
        heads: usize,
    ) -> Self {
        Self {
            engine,
            heads,
            caches: (0..layers).map(|_| engine.zeros([slots, 2 * width])).collect(),
            paths: vec![Vec::new(); sentences],
            path_tensor: engine.indices(vec![0], [1, 1]),
            newest: 0..0,
        }
    }

    /// Begins a step, and returns how many came before it.
    pub fn advance(&mut self, parents: impl ExactSizeIterator<Item = usize>) -> usize {
        let before = self.paths[0].len();
        self.newest = self.newest.end..self.newest.end + parents.len();
        let slots = parents.zip(self.newest.clone());
        self.paths = slots
            .map(|(parent, slot)| [&self.paths[parent][..], &[slot as i32]].concat())
            .collect();
        self.path_tensor = self.engine.indices(self.paths.concat(), [self.paths.len(), before + 1]);
        before
    }

    /// Keeps this step's `[rows, 2 width]` of a layer.
    pub fn keep(&mut self, layer: usize, keys_and_values: Tensor<2>) {
        self.caches[layer].inplace(|cache| {
            let [slots, width] = cache.dims();
            let cache = match slots < self.newest.end {
                true => Tensor::cat(vec![cache, self.engine.zeros([self.newest.end, width])], 0),
                false => cache,
            };
            cache.slice_assign(self.newest.clone(), keys_and_values)
        });
    }

    /// Each row's attention to its past, this step included. `bias` is `[length, heads]`.
    pub fn attend(&self, layer: usize, queries: Tensor<2>, bias: Option<Tensor<2>>) -> Tensor<2> {
        let (cache, paths) = (self.caches[layer].clone(), self.path_tensor.clone());
        attend(self.engine, queries, cache, paths, bias, self.heads)
    }
}

/// Scaled dot-product attention of one query a row, `[rows, width]`, over the slots of `cache`
/// that the row's path names. `cache` is `[slots, 2 width]`, keys before values, and `paths` is
/// `[rows, length]`. `bias` is `[length, heads]`.
pub(super) fn attend(
    engine: &Engine,
    queries: Tensor<2>,
    cache: Tensor<2>,
    paths: Tensor<2, Int>,
    bias: Option<Tensor<2>>,
    heads: usize,
) -> Tensor<2> {
    match engine.method {
        Method::Stock(_) => {
            let ([rows, length], [_, width]) = (paths.dims(), queries.dims());
            let head_width = width / heads;
            let past =
                cache.select(0, paths.flatten(0, 1)).reshape([rows, length, 2 * heads, head_width]);
            let (keys, values) = (past.clone().narrow(2, 0, heads), past.narrow(2, heads, heads));
            let products = keys * queries.reshape([rows, 1, heads, head_width]);
            let scores = products.sum_dim(3) / (head_width as f32).sqrt(); // [rows, length, heads, 1]
            let bias = bias.map(|bias| bias.reshape([1, length, heads, 1]));
            let weights = softmax(bias.into_iter().fold(scores, Tensor::add), 1);
            (values * weights).sum_dim(1).reshape([rows, width])
        }
        Method::Kernels(isa) => {
            let (queries, cache) = (queries.into_dispatch(), cache.into_dispatch());
            Tensor::from_dispatch(Dispatch::path_attention(
                queries,
                cache,
                paths.into_dispatch(),
                bias.into(),
                isa,
                heads,
            ))
        }
    }
}
