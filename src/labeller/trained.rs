//! A trained RoBERTa labeller, in place of the rules.

use std::fs;
use std::path::{Path, PathBuf};

use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use crate::nn::{self, Checkpoint, Engine, Options, Roberta};

const THRESHOLD: f32 = 0.5;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a trained labeller cannot be loaded or run.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot read {0}")]
    Read(PathBuf, #[source] Cause),
    #[error("cannot turn a report into tokens")]
    Tokenize(#[source] Cause),
    #[error(transparent)]
    Network(#[from] nn::Error),
}

/// A network with its tokenizer.
pub struct Trained {
    network: Roberta,
    tokenizer: Tokenizer,
}

/// What a trained labeller makes of one report.
#[derive(Debug)]
pub struct Scored {
    /// From 0 to 1, in label order.
    pub scores: Vec<f32>,
    /// Whether the report filled the network's context, so that its end may have gone unread.
    pub is_cut: bool,
}

impl Scored {
    /// Whether each label is present.
    pub fn labels(&self) -> [bool; 18] {
        std::array::from_fn(|label| self.scores[label] > THRESHOLD)
    }
}

impl Trained {
    /// Loads a folder of `config.json`, `tokenizer.json` and `RadBertClassifier.pth`.
    pub fn load(folder: &Path, options: Options) -> Result<Self, Error> {
        let engine = Engine::choose(options)?;
        let config =
            read(folder, "config.json", |path| Ok(serde_json::from_slice(&fs::read(path)?)?))?;
        let tokenizer = read(folder, "tokenizer.json", |path| tokenizers::from_file(path))?;
        let network = read(folder, "RadBertClassifier.pth", |path| {
            Ok(Roberta::load(&Checkpoint::open(path)?, config, engine)?)
        })?;
        Ok(Self { network, tokenizer })
    }

    /// Reads as much of a report as the network has room for.
    pub fn score(&self, text: &str) -> Result<Scored, Error> {
        let limit = self.network.max_tokens();
        let options = EncodeOptions::default()
            .without_padding()
            .with_truncation(TruncationParams::new(limit));
        let encodings = self.tokenizer.encode(text, &options).wait().map_err(Error::Tokenize)?;
        let tokens = encodings[0].ids();
        Ok(Scored { scores: self.network.scores(tokens)?, is_cut: tokens.len() == limit })
    }
}

fn read<T>(
    folder: &Path,
    name: &str,
    with: impl FnOnce(&Path) -> Result<T, Cause>,
) -> Result<T, Error> {
    let path = folder.join(name);
    with(&path).map_err(|cause| Error::Read(path, cause))
}
