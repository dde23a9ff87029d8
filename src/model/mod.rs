//! Model bundles, and the tensor-free interface that the pipeline calls.

mod bundle;
mod evaluation;
mod import;
mod installed;
mod manifest;
mod rev_ct;
mod runner;
mod scope;
mod trained;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::bundle::Bundle;
pub use self::evaluation::{
    Detection, Estimate, Evaluation, FEW_PATIENTS, Guarded, LabelScores, Language, Scores, Share,
    Sides, Split, Trial,
};
pub use self::import::{import_ct_agrg, paper_search, read_gpt2_config};
pub use self::installed::{install_folder, installed};
pub use self::manifest::{Manifest, Network, Provenance, Threshold};
pub use self::rev_ct::{REV_CT, Release};
pub use self::runner::{Model, Predicted};
pub use self::scope::{Scope, Subjects};
use crate::label::Label;
use crate::nn;
pub use crate::nn::{Device, Options, Positions, Precision};

/// Why a model cannot be imported, loaded or run.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot read {path}")]
    Read { path: PathBuf, source: Cause },
    #[error("cannot write {path}")]
    Write { path: PathBuf, source: Cause },
    #[error("{0} is no model bundle: it has no manifest.json. `ctscribe model import` makes one")]
    NotABundle(PathBuf),
    #[error("{0} is not the file that the manifest names: its SHA-256 differs")]
    Changed(PathBuf),
    #[error(transparent)]
    Create(anyhow::Error),
    #[error("{0} has changed since it was evaluated, so the results are not recorded in it")]
    NotEvaluated(PathBuf),
    #[error(
        "weights with the SHA-256 {found} are not the published ones, so they are not installed. \
         To try them, give a folder for the bundle, and name that with --model"
    )]
    NotPublished { found: String },
    #[error("cannot start the model's threads")]
    Start(#[source] Cause),
    #[error("cannot turn the decoder's tokens into text")]
    Detokenize(#[source] Cause),
    #[error("the model panicked")]
    Panicked,
    #[error(transparent)]
    Network(#[from] nn::Error),
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

impl Error {
    fn reading<E: Into<Cause>>(path: impl Into<PathBuf>) -> impl FnOnce(E) -> Self {
        |source| Self::Read { path: path.into(), source: source.into() }
    }

    fn writing<E: Into<Cause>>(path: impl Into<PathBuf>) -> impl FnOnce(E) -> Self {
        |source| Self::Write { path: path.into(), source: source.into() }
    }
}

/// What a model says of one label.
#[derive(Debug, Clone, PartialEq)]
pub struct Prediction {
    /// The abnormality.
    pub label: Label,
    /// From 0 to 1. It is a probability only if the model is calibrated.
    pub score: f32,
    /// Whether the score is over the label's threshold.
    pub present: bool,
    /// The decoder's sentences, untouched and the best first. Empty unless present, or with no decoder.
    pub beams: Vec<String>,
}

/// Names a model in reports and in the audit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelId {
    /// The bundle's name.
    pub name: String,
    /// The bundle's digest, and `+sides` if its reports may name a side.
    pub version: String,
    /// Whether its scores are probabilities.
    #[serde(default)]
    pub calibrated: bool,
}

/// What became of the 18 findings for one series.
#[derive(Debug, Clone, PartialEq)]
pub enum Assessment {
    /// The model read the scan.
    Assessed {
        /// The model that did.
        model: ModelId,
        /// All 18, in label order.
        predictions: Vec<Prediction>,
    },
    /// No model read the scan. The text is a clause, such as "no model is installed".
    NotAssessed(String),
}
