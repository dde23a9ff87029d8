//! Model bundles, and the tensor-free interface that the pipeline calls.

use serde::{Deserialize, Serialize};

use crate::label::Label;

/// What a model says of one label.
#[derive(Debug, Clone, PartialEq)]
pub struct Prediction {
    /// The abnormality.
    pub label: Label,
    /// From 0 to 1. It is not calibrated, so it is no probability.
    pub score: f32,
    /// Whether the score is over the label's threshold.
    pub present: bool,
    /// The decoder's sentences, untouched and the best first. Empty unless present.
    pub beams: Vec<String>,
}

/// Names a model in reports and in the audit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelId {
    /// The bundle's name.
    pub name: String,
    /// Twelve hex digits of the manifest's SHA-256, which covers the weights and thresholds.
    pub version: String,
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
