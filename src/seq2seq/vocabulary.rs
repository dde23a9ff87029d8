//! A model's tokens: those of a text, and those that steer its search.

use anyhow::{Context, anyhow};
use serde::Deserialize;
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer, TruncationParams};

use crate::nn::{Pair, Rules, Search};

/// The paper's limits on a prompt and on an Impression.
const MAX_PROMPT_TOKENS: usize = 1024;
const MAX_NEW_TOKENS: usize = 512;

/// All that is taken from a model's own settings for generation. The rest is the paper's.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub(super) struct SpecialTokens {
    decoder_start_token_id: Option<u32>,
    eos_token_id: Option<u32>,
    pad_token_id: Option<u32>,
    forced_bos_token_id: Option<u32>,
    forced_eos_token_id: Option<u32>,
}

impl SpecialTokens {
    /// These, with `other`'s start and end where these name none.
    pub fn or(self, other: Self) -> Self {
        Self {
            decoder_start_token_id: self.decoder_start_token_id.or(other.decoder_start_token_id),
            eos_token_id: self.eos_token_id.or(other.eos_token_id),
            pad_token_id: self.pad_token_id.or(other.pad_token_id),
            ..self
        }
    }
}

/// A tokenizer, and the search that goes with it.
#[derive(Clone)]
pub struct Vocabulary {
    tokenizer: Tokenizer,
    max_tokens: usize,
    pub(super) search: Search,
    pub(super) rules: Rules,
}

impl Vocabulary {
    /// `context` is the longest sequence that the model has positions for.
    pub(super) fn new(json: &str, special: SpecialTokens, context: usize) -> anyhow::Result<Self> {
        let tokenizer = tokenizers::from_str(json).map_err(|error| anyhow!(error));
        // T5 and PEGASUS start with their padding token, and need not say so.
        let start_token = special.decoder_start_token_id.or(special.pad_token_id);
        Ok(Self {
            tokenizer: tokenizer.context("cannot read its tokenizer")?,
            max_tokens: MAX_PROMPT_TOKENS.min(context),
            search: Search {
                beams: 4,
                max_new_tokens: MAX_NEW_TOKENS.min(context),
                length_penalty: 2.0,
                start_token: start_token.context("it names no decoder_start_token_id")?,
                end_token: special.eos_token_id.context("it names no eos_token_id")?,
            },
            rules: Rules {
                early_stopping: true,
                no_repeated_trigram: true,
                first_token: special.forced_bos_token_id,
                last_token: special.forced_eos_token_id,
            },
        })
    }

    /// Whether the model reads all of a text.
    pub fn fits(&self, text: &str) -> anyhow::Result<bool> {
        Ok(self.encode_within(text, self.max_tokens + 1)?.len() <= self.max_tokens)
    }

    /// As much of a text as the model reads, with its special tokens.
    pub fn encode(&self, text: &str) -> anyhow::Result<Vec<u32>> {
        self.encode_within(text, self.max_tokens)
    }

    pub(super) fn encode_pairs(&self, pairs: &[(&str, &str)]) -> anyhow::Result<Vec<Pair>> {
        pairs
            .iter()
            .map(|(source, target)| Ok([self.encode(source)?, self.encode(target)?]))
            .collect()
    }

    pub(super) fn decode(&self, tokens: &[u32]) -> anyhow::Result<String> {
        let text = self.tokenizer.decode(tokens, &DecodeOptions::default());
        text.map_err(|error| anyhow!(error)).context("cannot turn tokens into text")
    }

    fn encode_within(&self, text: &str, limit: usize) -> anyhow::Result<Vec<u32>> {
        let mut options = EncodeOptions::default()
            .without_padding()
            .with_truncation(TruncationParams::new(limit));
        // A report that holds "</s>" does not end there.
        options.encode_special_tokens = true;
        let encodings =
            self.tokenizer.encode(text, &options).wait().map_err(|error| anyhow!(error));
        Ok(encodings.context("cannot turn a text into tokens")?[0].ids().to_vec())
    }
}
