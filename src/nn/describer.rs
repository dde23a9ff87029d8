//! From a label's embedding to its sentence: the conditioning MLP, then GPT-2.

use burn::tensor::Tensor;
use ndarray::Axis;

use super::Error;
use super::activation::Activation;
use super::ctagrg::Architecture;
use super::engine::Engine;
use super::gpt2::Gpt2;
use super::ops::Linear;
use super::weights::Weights;
use crate::label::Label;

/// What its tensors' names begin with.
pub const NAME: &str = "language_model";
const LABELS: usize = Label::ALL.len();

pub struct Describer {
    engine: Engine,
    first: Entry,
    middle: Linear,
    last: Linear,
    decoder: Gpt2,
}

/// The MLP's first layer. The paper puts an embedding in its label's slot of a vector of zeros.
enum Entry {
    /// Only that slot's columns count, so serving keeps one layer a label and reads a few.
    Slots(Vec<Linear>),
    /// A batch in training uses every slot, and takes the vector as it is.
    Whole(Linear),
    /// The ablation: no slots.
    Plain(Linear),
}

impl Describer {
    pub fn load(weights: &Weights, architecture: &Architecture) -> Result<Self, Error> {
        let Architecture { heads, decoder, search, .. } = *architecture;
        let (weights, embedding, [first, second]) =
            (weights.at(NAME), architecture.embedding(), heads.conditioning);
        let layer = |index| weights.at("feature_space_transformation_nn").at(index);
        let entry = if !heads.multi_embedding {
            Entry::Plain(layer(0).linear(embedding, first)?)
        } else if weights.is_learning() {
            Entry::Whole(layer(0).linear(LABELS * embedding, first)?)
        } else {
            let weight = layer(0).get("weight", [first, LABELS * embedding])?;
            let (weight, bias) = (weight.view(), layer(0).get("bias", [first])?);
            let slots = weight.axis_chunks_iter(Axis(1), embedding);
            Entry::Slots(slots.map(|slot| Linear::new(weights.engine, slot, bias.view())).collect())
        };
        Ok(Self {
            engine: weights.engine.clone(),
            first: entry,
            middle: layer(2).linear(first, second)?,
            last: layer(4).linear(second, decoder.width)?,
            decoder: Gpt2::load(&weights.at("gpt"), decoder, search)?,
        })
    }

    /// The finished beams for each label, from their embeddings one after another.
    pub fn generate(
        &self,
        embeddings: Vec<f32>,
        labels: &[Label],
    ) -> Result<Vec<Vec<Vec<u32>>>, Error> {
        let shape = [labels.len(), embeddings.len() / labels.len()];
        self.decoder
            .generate(&self.engine, self.condition(self.engine.floats(embeddings, shape), labels))
    }

    /// The mean cross-entropy of the sentences' tokens.
    pub fn loss(&self, embeddings: Tensor<2>, labels: &[Label], sentences: &[&[u32]]) -> Tensor<1> {
        self.decoder.loss(&self.engine, self.condition(embeddings, labels), sentences)
    }

    /// `[labels, embedding]` to `[labels, the decoder's width]`.
    fn condition(&self, embeddings: Tensor<2>, labels: &[Label]) -> Tensor<2> {
        let enter = |layer: &Linear, x| layer.forward(x, None, Activation::Relu);
        let x = match &self.first {
            Entry::Slots(slots) => {
                let rows = labels.iter().zip(embeddings.chunk(labels.len(), 0));
                Tensor::cat(rows.map(|(&label, x)| enter(&slots[label as usize], x)).collect(), 0)
            }
            Entry::Whole(layer) => {
                let mask =
                    labels.iter().flat_map(|&label| Label::ALL.map(|it| f32::from(it == label)));
                let mask = self.engine.floats(mask.collect(), [labels.len(), LABELS, 1]);
                enter(layer, (embeddings.unsqueeze_dim(1) * mask).flatten(1, 2))
            }
            Entry::Plain(layer) => enter(layer, embeddings),
        };
        self.last.forward(enter(&self.middle, x), None, Activation::None)
    }
}
