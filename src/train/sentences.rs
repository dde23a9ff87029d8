//! The task of the last stage: from a label's embedding to the sentence that reports it.

use anyhow::anyhow;
use itertools::Itertools;
use tokenizers::{EncodeOptions, Tokenizer};

use super::checkpoints::Validation;
use super::fit::Task;
use crate::dataset::Sample;
use crate::label::Label;
use crate::labeller;
use crate::model::Threshold;
use crate::nn::{Learner, Reading, Sentence};

/// For each true label, the report's sentences that assert it. Those that say least of other
/// labels come first, and then those of the findings before those of the impression.
pub fn candidates(sample: &Sample) -> Vec<(Label, Vec<String>)> {
    let text = labeller::whole_report(&sample.report, &sample.impression);
    let mut sentences = labeller::sentences(&text);
    sentences.sort_by_key(|sentence| sentence.labels().count());
    let of = |label| {
        let asserting = sentences.iter().filter(|sentence| sentence.asserts(label));
        asserting.map(|sentence| sentence.text.split_whitespace().join(" ")).collect()
    };
    Label::ALL.into_iter().filter(|&it| sample.labels[it as usize]).map(|it| (it, of(it))).collect()
}

/// Gathers one sentence for each scan and label, where the label is true and predicted.
pub struct Examples<'a> {
    tokenizer: &'a Tokenizer,
    thresholds: &'a [Threshold],
    max_tokens: usize,
    found: Vec<Sentence>,
    unpredicted: usize,
    unwritten: usize,
}

impl<'a> Examples<'a> {
    pub fn new(tokenizer: &'a Tokenizer, thresholds: &'a [Threshold], max_tokens: usize) -> Self {
        Self { tokenizer, thresholds, max_tokens, found: Vec::new(), unpredicted: 0, unwritten: 0 }
    }

    pub fn add(&mut self, sample: &Sample, mut reading: Reading) -> anyhow::Result<()> {
        for (label, texts) in candidates(sample) {
            let index = label as usize;
            if reading.scores[index] <= self.thresholds[index].threshold {
                self.unpredicted += 1;
                continue;
            }
            // A sentence that was cut short would teach the decoder to stop in the middle.
            let encoded = texts.iter().map(|text| self.encode(text));
            match encoded.filter_ok(|tokens| tokens.len() <= self.max_tokens).next().transpose()? {
                Some(tokens) => {
                    let embedding = std::mem::take(&mut reading.embeddings[index]);
                    self.found.push(Sentence { label, embedding, tokens });
                }
                None => self.unwritten += 1,
            }
        }
        Ok(())
    }

    pub fn finish(self, split: &str) -> anyhow::Result<Vec<Sentence>> {
        let Self { found, unpredicted, unwritten, max_tokens, .. } = self;
        let summary = format!(
            "{split}: {} sentences; of the other true labels, {unpredicted} were not predicted \
             and {unwritten} have no sentence of up to {max_tokens} tokens",
            found.len()
        );
        anyhow::ensure!(!found.is_empty(), "the decoder cannot be trained: {summary}");
        tracing::info!("{summary}");
        Ok(found)
    }

    fn encode(&self, text: &str) -> anyhow::Result<Vec<u32>> {
        let encoded = self.tokenizer.encode(text, &EncodeOptions::no_specials()).wait();
        Ok(encoded.map_err(|error| anyhow!(error))?[0].ids().into())
    }
}

pub struct Sentences {
    pub train: Vec<Sentence>,
    pub valid: Vec<Sentence>,
    pub batch: usize,
}

impl Task<Learner> for Sentences {
    type Example = Sentence;

    fn examples(&self) -> usize {
        self.train.len()
    }

    fn load(&self, order: &[usize]) -> impl Iterator<Item = anyhow::Result<Sentence>> {
        order.iter().map(|&index| Ok(self.train[index].clone()))
    }

    fn learn(&self, learner: &mut Learner, batch: Vec<Sentence>) -> anyhow::Result<f32> {
        Ok(learner.learn_sentences(&batch)?)
    }

    /// The mean over tokens, each sentence's end among them.
    fn validate(&self, learner: &mut Learner) -> anyhow::Result<Validation> {
        let tokens =
            |of: &[Sentence]| of.iter().map(|it| it.tokens.len() + 1).sum::<usize>() as f32;
        let mut loss = 0.0;
        for batch in self.valid.chunks(self.batch) {
            loss += learner.sentence_loss(batch)? * tokens(batch);
        }
        Ok(Validation { loss: loss / tokens(&self.valid), scores: Vec::new() })
    }
}
