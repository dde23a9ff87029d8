//! One layer of an encoder or a decoder. Its input and its output are `[tokens, width]`.

use burn::tensor::Tensor;

use super::config::{Family, Seq2SeqConfig, StackConfig};
use super::lora::{Adapter, Lora};
use super::tensors::Names;
use crate::nn::Error;
use crate::nn::activation::Activation;
use crate::nn::engine::Engine;
use crate::nn::ops::{Dropout, Linear, Norm};
use crate::nn::weights::Weights;

/// The tensors of one part of the network, and those of its adapters if it has any.
pub struct Parts<'a> {
    pub config: &'a Seq2SeqConfig,
    pub weights: Weights<'a>,
    pub adapters: Option<(Weights<'a>, Lora)>,
}

impl Parts<'_> {
    pub fn at(&self, name: impl std::fmt::Display) -> Self {
        let adapters = self.adapters.as_ref().map(|(weights, lora)| (weights.at(&name), *lora));
        Self { config: self.config, weights: self.weights.at(name), adapters }
    }

    pub fn norm(&self) -> Result<Norm, Error> {
        let Seq2SeqConfig { width, norm_epsilon, .. } = *self.config;
        match self.config.family {
            Family::T5 => self.weights.rms_norm(width, norm_epsilon),
            _ => self.weights.norm(width, norm_epsilon),
        }
    }

    pub fn dropout(&self) -> Dropout {
        self.adapters.as_ref().map_or(&self.weights, |(weights, _)| weights).dropout()
    }

    fn linear(&self, inputs: usize, outputs: usize) -> Result<Linear, Error> {
        match self.config.family {
            Family::T5 => self.weights.unbiased_linear(inputs, outputs),
            _ => self.weights.linear(inputs, outputs),
        }
    }

    fn adapted(&self, inputs: usize, outputs: usize) -> Result<Adapted, Error> {
        let adapter = self.adapters.as_ref().map(|(it, lora)| lora.adapter(it, inputs, outputs));
        Ok(Adapted(self.linear(inputs, outputs)?, adapter.transpose()?))
    }
}

struct Adapted(Linear, Option<Adapter>);

impl Adapted {
    fn forward(&self, x: &Tensor<2>) -> Tensor<2> {
        let change = self.1.as_ref().map(|adapter| adapter.forward(x.clone()));
        self.0.forward(x.clone(), change, Activation::None)
    }
}

/// How a part's result joins the residual stream.
struct Joint {
    engine: Engine,
    out: Linear,
    norm: Norm,
    is_norm_first: bool,
    dropout: Dropout,
}

impl Joint {
    fn load(out: &Parts, norm: &Parts, inputs: usize) -> Result<Self, Error> {
        Ok(Self {
            engine: out.weights.engine.clone(),
            out: out.linear(inputs, out.config.width)?,
            norm: norm.norm()?,
            is_norm_first: out.config.family != Family::Bart,
            dropout: out.dropout(),
        })
    }

    fn around(&self, x: Tensor<2>, part: impl FnOnce(&Tensor<2>) -> Tensor<2>) -> Tensor<2> {
        let inner = if self.is_norm_first { part(&self.norm.forward(x.clone())) } else { part(&x) };
        let y = match self.dropout.share == 0.0 {
            true => self.out.forward(inner, Some(x), Activation::None),
            false => {
                let y = self.out.forward(inner, None, Activation::None);
                self.dropout.forward(&self.engine, y) + x
            }
        };
        if self.is_norm_first { y } else { self.norm.forward(y) }
    }
}

pub struct Attention {
    query: Adapted,
    key: Linear,
    value: Adapted,
    joint: Joint,
}

impl Attention {
    fn load(layer: &Parts, names: &Names, index: usize, sizes: StackConfig) -> Result<Self, Error> {
        let [attention, norm] = names.attentions[index].map(|name| layer.at(name));
        let [query, key, value, out] = names.projections.map(|name| attention.at(name));
        let (width, all_heads) = (layer.config.width, sizes.heads * sizes.head_width);
        Ok(Self {
            query: query.adapted(width, all_heads)?,
            key: key.linear(width, all_heads)?,
            value: value.adapted(width, all_heads)?,
            joint: Joint::load(&out, &norm, all_heads)?,
        })
    }

    pub fn keys_and_values(&self, x: &Tensor<2>) -> [Tensor<2>; 2] {
        [self.key.forward(x.clone(), None, Activation::None), self.value.forward(x)]
    }

    /// `attend` gets the unscaled queries, and the tokens that they were made from.
    pub fn forward(
        &self,
        x: Tensor<2>,
        attend: impl FnOnce(Tensor<2>, &Tensor<2>) -> Tensor<2>,
    ) -> Tensor<2> {
        self.joint.around(x, |x| attend(self.query.forward(x), x))
    }
}

pub struct Layer {
    pub own: Attention,
    /// A decoder's attention to the source.
    pub cross: Option<Attention>,
    widen: Linear,
    beside: Option<Linear>,
    activation: Activation,
    joint: Joint,
}

impl Layer {
    pub fn load(
        layer: &Parts,
        names: &Names,
        sizes: StackConfig,
        is_decoder: bool,
    ) -> Result<Self, Error> {
        let Seq2SeqConfig { width, activation, is_gated, .. } = *layer.config;
        let [widen, beside, narrow, norm] = names.feed_forward.each_ref().map(|it| layer.at(it));
        Ok(Self {
            own: Attention::load(layer, names, 0, sizes)?,
            cross: is_decoder.then(|| Attention::load(layer, names, 1, sizes)).transpose()?,
            widen: widen.linear(width, sizes.inner_width)?,
            beside: is_gated.then(|| beside.linear(width, sizes.inner_width)).transpose()?,
            activation,
            joint: Joint::load(&narrow, &norm, sizes.inner_width)?,
        })
    }

    pub fn feed_forward(&self, x: Tensor<2>) -> Tensor<2> {
        self.joint.around(x, |x| {
            let gate = self.widen.forward(x.clone(), None, self.activation);
            self.beside
                .iter()
                .fold(gate, |gate, it| gate * it.forward(x.clone(), None, Activation::None))
        })
    }
}
