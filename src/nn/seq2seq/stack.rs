//! An encoder or a decoder. Sequences lie end to end in the rows of one tensor, with no padding.

use burn::tensor::Tensor;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::config::{Family, StackConfig};
use super::layer::{Layer, Parts};
use super::positions::Positions;
use super::tensors::Names;
use crate::nn::Error;
use crate::nn::engine::Engine;
use crate::nn::ops::{Dropout, Memory, Norm, Past};

pub struct Stack {
    engine: Engine,
    is_learning: bool,
    sizes: StackConfig,
    /// The factor on each score.
    scale: f32,
    positions: Positions,
    dropout: Dropout,
    layers: Vec<Layer>,
    last_norm: Option<Norm>,
}

/// For each layer of a decoder, each source's keys and values.
pub type Sources = Vec<Vec<Memory>>;

impl Stack {
    pub fn load(model: &Parts, is_decoder: bool) -> Result<Self, Error> {
        let (config, names) = (model.config, Names::of(model.config, is_decoder));
        let (name, sizes) =
            if is_decoder { ("decoder", config.decoder) } else { ("encoder", config.encoder) };
        let stack = model.at(format_args!("{}{name}", names.root));
        let layer =
            |index| Layer::load(&stack.at(names.layers).at(index), &names, sizes, is_decoder);
        let is_scaled = config.family != Family::T5;
        Ok(Self {
            engine: model.weights.engine.clone(),
            is_learning: model.weights.is_learning(),
            sizes,
            scale: if is_scaled { (sizes.head_width as f32).sqrt().recip() } else { 1.0 },
            positions: Positions::load(&stack, sizes.heads, is_decoder)?,
            dropout: stack.dropout(),
            layers: (0..sizes.layers).into_par_iter().map(layer).collect::<Result<_, _>>()?,
            last_norm: names.last_norm.map(|name| stack.at(name).norm()).transpose()?,
        })
    }

    /// What a decoder makes of the encoder's output.
    pub fn read(&self, encoded: &Tensor<2>, lengths: &[usize]) -> Sources {
        let crosses = self.layers.iter().flat_map(|layer| &layer.cross);
        crosses.map(|cross| self.memories(cross.keys_and_values(encoded), lengths)).collect()
    }

    /// Whole sequences, from their tokens' embeddings. An encoder has no `sources`.
    pub fn forward(&self, embedded: Tensor<2>, lengths: &[usize], sources: &Sources) -> Tensor<2> {
        let positions = lengths.iter().flat_map(|&length| 0..length).collect_vec();
        let biases = lengths.iter().map(|&length| self.positions.bias(length)).collect_vec();
        let x = self.dropout.forward(&self.engine, self.positions.mark(embedded, &positions));
        let owners = lengths.iter().copied().zip(0..).collect_vec();
        self.through_layers(x, sources, &owners, |_, queries, keys_and_values| {
            let memories = self.memories(keys_and_values, lengths);
            let each = izip!(memories, pieces(queries * self.scale, lengths), biases.clone());
            join(each.map(|(memory, queries, bias)| memory.attend(queries, bias)))
        })
    }

    /// An empty past for the beams of so many sources.
    pub fn past(&self, sources: usize, slots: usize) -> Past<'_> {
        let StackConfig { layers, heads, head_width, .. } = self.sizes;
        Past::new(&self.engine, sources, [layers, slots, heads * head_width], heads)
    }

    /// One more token a row, at `position`. `owners` has runs of rows: their count and their source.
    pub fn step(
        &self,
        embedded: Tensor<2>,
        position: usize,
        past: &mut Past,
        sources: &Sources,
        owners: &[(usize, usize)],
    ) -> Tensor<2> {
        let (rows, bias) = (embedded.dims()[0], self.positions.step_bias(position));
        let x = self.positions.mark(embedded, &vec![position; rows]);
        // The past divides by the root of a head's width.
        let scale = self.scale * (self.sizes.head_width as f32).sqrt();
        self.through_layers(x, sources, owners, |layer, queries, keys_and_values| {
            past.keep(layer, Tensor::cat(keys_and_values.into(), 1));
            past.attend(layer, queries * scale, bias.clone())
        })
    }

    fn through_layers(
        &self,
        mut x: Tensor<2>,
        sources: &Sources,
        owners: &[(usize, usize)],
        mut attend: impl FnMut(usize, Tensor<2>, [Tensor<2>; 2]) -> Tensor<2>,
    ) -> Tensor<2> {
        let counts = owners.iter().map(|&(count, _)| count).collect_vec();
        for (index, layer) in self.layers.iter().enumerate() {
            x = layer
                .own
                .forward(x, |queries, x| attend(index, queries, layer.own.keys_and_values(x)));
            if let Some(cross) = &layer.cross {
                x = cross.forward(x, |queries, _| {
                    let each = pieces(queries * self.scale, &counts).zip(owners);
                    join(each.map(|(queries, &(_, it))| sources[index][it].attend(queries, None)))
                });
            }
            x = layer.feed_forward(x);
        }
        self.last_norm.iter().fold(x, |x, norm| norm.forward(x))
    }

    fn memories(&self, keys_and_values: [Tensor<2>; 2], lengths: &[usize]) -> Vec<Memory> {
        let [keys, values] = keys_and_values.map(|all| pieces(all, lengths));
        let memory = |both| Memory::new(&self.engine, both, self.sizes.heads, self.is_learning);
        keys.zip(values).map(Into::into).map(memory).collect()
    }
}

pub fn pieces(all: Tensor<2>, lengths: &[usize]) -> impl Iterator<Item = Tensor<2>> {
    lengths.iter().scan(0, move |end, &length| {
        *end += length;
        Some(all.clone().narrow(0, *end - length, length))
    })
}

fn join(pieces: impl Iterator<Item = Tensor<2>>) -> Tensor<2> {
    Tensor::cat(pieces.collect(), 0)
}
