//! How a stack knows where its tokens are.

use burn::tensor::Tensor;
use itertools::iproduct;

use super::config::{Family, Seq2SeqConfig};
use super::layer::Parts;
use crate::nn::Error;
use crate::nn::engine::Engine;
use crate::nn::ops::Norm;
use crate::nn::weights::GPT2_START;

/// BART's table begins with two rows that no position has.
const UNUSED_ROWS: usize = 2;
/// The score of a key that comes after its query.
const HIDDEN: f32 = -1e9;

pub struct Positions {
    engine: Engine,
    is_causal: bool,
    form: Form,
}

#[expect(clippy::large_enum_variant, reason = "a model has two")]
enum Form {
    Learned {
        table: Tensor<2>,
        norm: Norm,
    },
    Sinusoids,
    /// `[buckets, heads]`: what each class of distance adds to a score.
    Relative {
        table: Tensor<2>,
        farthest: usize,
    },
}

impl Positions {
    pub fn load(stack: &Parts, heads: usize, is_causal: bool) -> Result<Self, Error> {
        let Seq2SeqConfig { context, width, buckets: [buckets, farthest], .. } = *stack.config;
        let form = match stack.config.family {
            Family::Bart => {
                let shape = [context.saturating_add(UNUSED_ROWS), width];
                let table = stack.weights.tensor("embed_positions.weight", shape, GPT2_START)?;
                Form::Learned { table, norm: stack.at("layernorm_embedding").norm()? }
            }
            Family::Pegasus => Form::Sinusoids,
            Family::T5 => {
                let name = "block.0.layer.0.SelfAttention.relative_attention_bias.weight";
                let table = stack.weights.tensor(name, [buckets, heads], GPT2_START)?;
                Form::Relative { table, farthest }
            }
        };
        Ok(Self { engine: stack.weights.engine.clone(), is_causal, form })
    }

    /// The embeddings of tokens at these positions, ready for the first layer.
    pub fn mark(&self, x: Tensor<2>, positions: &[usize]) -> Tensor<2> {
        let shape @ [count, width] = x.dims();
        match &self.form {
            Form::Learned { table, norm } => {
                let rows = positions.iter().map(|it| (it + UNUSED_ROWS) as i32).collect();
                norm.forward(x + table.clone().select(0, self.engine.indices(rows, [count])))
            }
            Form::Sinusoids => {
                let sines = width.div_ceil(2);
                let rate = |column| 1e4_f64.powf(-2.0 * (column % sines) as f64 / width as f64);
                let rates: Vec<_> = (0..width).map(rate).collect();
                let waves = iproduct!(positions, 0..width).map(|(&position, column)| {
                    let angle = position as f64 * rates[column];
                    (if column < sines { angle.sin() } else { angle.cos() }) as f32
                });
                x + self.engine.floats(waves.collect(), shape)
            }
            Form::Relative { .. } => x,
        }
    }

    /// What is added to the scores within one sequence, as `[heads or 1, length, length]`.
    pub fn bias(&self, length: usize) -> Option<Tensor<3>> {
        let pairs = || iproduct!(0..length as isize, 0..length as isize);
        let mask = self.is_causal.then(|| {
            let scores = pairs().map(|(query, key)| if key > query { HIDDEN } else { 0.0 });
            self.engine.floats(scores.collect(), [1, length, length])
        });
        let last = length as isize - 1;
        let distances = self.by_offset(-last..=last).map(|table| {
            let heads = table.dims()[1];
            let rows = pairs().map(|(query, key)| (key - query + last) as i32).collect();
            let rows = self.engine.indices(rows, [length * length]);
            table.transpose().select(1, rows).reshape([heads, length, length])
        });
        distances.into_iter().chain(mask).reduce(Tensor::add)
    }

    /// The same for the one query at `position`, as `[position + 1, heads]`.
    pub fn step_bias(&self, position: usize) -> Option<Tensor<2>> {
        self.by_offset(-(position as isize)..=0)
    }

    /// `[offsets, heads]`, for keys that lie so far after their query.
    fn by_offset(&self, offsets: impl Iterator<Item = isize>) -> Option<Tensor<2>> {
        let Form::Relative { table, farthest } = &self.form else { return None };
        let buckets = table.dims()[0];
        let rows: Vec<_> =
            offsets.map(|it| bucket(it, buckets, *farthest, self.is_causal) as i32).collect();
        let count = rows.len();
        Some(table.clone().select(0, self.engine.indices(rows, [count])))
    }
}

/// Near keys have a class each, and far ones share classes that widen geometrically.
fn bucket(offset: isize, buckets: usize, farthest: usize, is_causal: bool) -> usize {
    let classes = if is_causal { buckets } else { buckets / 2 };
    let (near, distance) = (classes / 2, offset.unsigned_abs());
    // The edges of the classes fall where transformers' f32 puts them.
    let share = (distance as f32 / near as f32).ln() / (farthest as f64 / near as f64).ln() as f32;
    let far = (near + (share * (classes - near) as f32) as usize).min(classes - 1);
    let class = if distance < near { distance } else { far };
    if offset > 0 && !is_causal { classes + class } else { class }
}
