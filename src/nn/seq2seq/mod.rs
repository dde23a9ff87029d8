//! Encoder-decoders of the BART and T5 families, from tokens to tokens.

mod config;
mod layer;
mod learner;
mod lora;
mod positions;
mod stack;
mod tensors;

use burn::tensor::Tensor;
use itertools::Itertools;

pub use self::config::{Family, Seq2SeqConfig};
use self::layer::Parts;
pub use self::learner::Seq2SeqLearner;
pub use self::lora::Lora;
use self::stack::{Sources, Stack, pieces};
pub use self::tensors::Seq2SeqTensors;
use self::tensors::{HEAD, HEAD_BIAS, Names};
use super::Error;
use super::activation::Activation;
use super::beam::{Rules, Search};
use super::engine::Engine;
use super::ops::{self, Linear};
use super::weights::{GPT2_START, Store, Weights};

/// Tokens of each beam that the caches have room for at first.
const USUAL_TOKENS: usize = 64;

/// A source and the target that it should become, each with its special tokens.
pub type Pair = [Vec<u32>; 2];

/// An encoder and a decoder over one table of tokens.
pub struct EncoderDecoder {
    config: Seq2SeqConfig,
    engine: Engine,
    table: Linear,
    /// Without one, the table gives each token its score.
    head: Option<Linear>,
    head_bias: Option<Tensor<2>>,
    encoder: Stack,
    decoder: Stack,
}

impl EncoderDecoder {
    /// Packs the weights for an engine.
    pub fn load(tensors: &Seq2SeqTensors, engine: &Engine) -> Result<Self, Error> {
        Self::pack(tensors, &tensors.config, tensors.has_own_head, engine)
    }

    fn pack(
        store: &dyn Store,
        config: &Seq2SeqConfig,
        has_own_head: bool,
        engine: &Engine,
    ) -> Result<Self, Error> {
        // T5's numbers outgrow f16.
        let engine = if config.family == Family::T5 { &engine.wide_ranged() } else { engine };
        let parts = Parts { config, weights: Weights::new(store, engine), adapters: None };
        Self::build(&parts, has_own_head)
    }

    fn build(model: &Parts, has_own_head: bool) -> Result<Self, Error> {
        let (config, weights) = (*model.config, &model.weights);
        let table =
            |name: &str| weights.at(name).table(config.vocabulary, config.width, GPT2_START);
        let bias = || weights.tensor(HEAD_BIAS, [1, config.vocabulary], GPT2_START);
        Ok(Self {
            config,
            engine: weights.engine.clone(),
            table: table(&format!("{}shared", Names::of(&config, false).root))?,
            head: has_own_head.then(|| table(HEAD.trim_end_matches(".weight"))).transpose()?,
            head_bias: (config.family != Family::T5).then(bias).transpose()?,
            encoder: Stack::load(model, false)?,
            decoder: Stack::load(model, true)?,
        })
    }

    /// The best beam for each source, without its end token.
    pub fn generate(
        &self,
        sources: &[Vec<u32>],
        search: Search,
        rules: Rules,
    ) -> Result<Vec<Vec<u32>>, Error> {
        let named = [search.start_token, search.end_token].into_iter();
        self.check(&named.chain(rules.first_token).chain(rules.last_token).collect_vec())?;
        // One at a time, so that no more than one source's activations are held.
        let mut read: Sources = (0..self.config.decoder.layers).map(|_| Vec::new()).collect();
        for source in sources {
            self.check(source)?;
            let memories = self.read(self.embed(source), &[source.len()]);
            read.iter_mut().zip(memories).for_each(|(all, new)| all.extend(new));
        }
        let mut past =
            self.decoder.past(sources.len(), sources.len() * search.beams * USUAL_TOKENS);
        let (mut owners, mut finite) = (Vec::from_iter(0..sources.len()), true);
        let found = search.run(rules, sources.len(), |rows, count| {
            owners = rows.iter().map(|row| owners[row.parent]).collect();
            let runs = owners.iter().copied().dedup_with_count().collect_vec();
            let position = past.advance(rows.iter().map(|row| row.parent));
            let embedded = self.embed(&rows.iter().map(|row| row.token).collect_vec());
            let logits =
                self.logits(self.decoder.step(embedded, position, &mut past, &read, &runs));
            let candidates =
                ops::likeliest(&self.engine, logits, count.min(self.config.vocabulary));
            finite &= candidates.iter().flatten().all(|it| it.log_probability.is_finite());
            candidates
        });
        let best = found.into_iter().map(|beams| beams.into_iter().next().unwrap_or_default());
        if finite { Ok(best.collect()) } else { Err(Error::NotFinite) }
    }

    /// For each pair, the mean log-probability of its target's tokens.
    pub fn log_likelihoods(&self, pairs: &[Pair], start_token: u32) -> Result<Vec<f32>, Error> {
        let lengths = pairs.iter().map(|[_, target]| target.len()).collect_vec();
        let each = pieces(self.teach(pairs, start_token)?, &lengths).zip(pairs);
        let losses = each.map(|(x, [_, target])| self.engine.cross_entropy(self.logits(x), target));
        let found = ops::to_vec(Tensor::cat(losses.collect(), 0).neg());
        if found.iter().all(|it| it.is_finite()) { Ok(found) } else { Err(Error::NotFinite) }
    }

    /// The mean cross-entropy of all the targets' tokens.
    fn loss(&self, pairs: &[Pair], start_token: u32) -> Result<Tensor<1>, Error> {
        let targets = pairs.iter().flat_map(|[_, target]| target).copied().collect_vec();
        Ok(self.engine.cross_entropy(self.logits(self.teach(pairs, start_token)?), &targets))
    }

    /// The decoder's output for each token of the targets, given the true ones before it.
    fn teach(&self, pairs: &[Pair], start_token: u32) -> Result<Tensor<2>, Error> {
        pairs.iter().flatten().chain([&vec![start_token]]).try_for_each(|it| self.check(it))?;
        let lengths = [0, 1].map(|side| pairs.iter().map(|pair| pair[side].len()).collect_vec());
        let shifted = |[_, target]: &Pair| [&[start_token], &target[..target.len() - 1]].concat();
        // One look into the table, since each has a gradient of the table's size.
        let tokens = pairs.iter().flat_map(|[source, _]| source).copied();
        let embedded = self.embed(&tokens.chain(pairs.iter().flat_map(shifted)).collect_vec());
        let totals = lengths.each_ref().map(|it| it.iter().sum());
        let [sources, targets] = pieces(embedded, &totals).collect_array().expect("two lengths");
        Ok(self.decoder.forward(targets, &lengths[1], &self.read(sources, &lengths[0])))
    }

    fn check(&self, tokens: &[u32]) -> Result<(), Error> {
        let fits = (1..=self.config.context).contains(&tokens.len())
            && tokens.iter().all(|&token| (token as usize) < self.config.vocabulary);
        fits.then_some(()).ok_or(Error::Sizes("the tokenizer is not the model's own"))
    }

    fn embed(&self, tokens: &[u32]) -> Tensor<2> {
        self.table.weights_of(&self.engine, tokens) * self.config.scales[0]
    }

    fn read(&self, embedded: Tensor<2>, lengths: &[usize]) -> Sources {
        self.decoder.read(&self.encoder.forward(embedded, lengths, &Vec::new()), lengths)
    }

    fn logits(&self, x: Tensor<2>) -> Tensor<2> {
        let head = self.head.as_ref().unwrap_or(&self.table);
        let logits = head.forward(x * self.config.scales[1], None, Activation::None);
        self.head_bias.clone().into_iter().fold(logits, Tensor::add)
    }
}
