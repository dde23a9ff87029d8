//! What a report says.

mod guard;
mod narrative;
mod origin;
mod views;
mod wording;

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub(crate) use self::guard::words_for;
pub use self::narrative::{DRAFT_NOTICE, Heading, Narrative, TITLE};
pub(crate) use self::narrative::{one_line, plain_text};
pub use self::origin::{Author, Fault, Origin, Why};
pub use self::views::{View, Views};
pub(crate) use self::wording::{MOST_URGENT_FIRST, fixed_sentence};
use crate::label::Label;
use crate::lungs::Measurements;
use crate::model::{Assessment, ModelId, Prediction};
use crate::series::{Facts, Source};

/// Everything that the DICOM objects are made from. The node stores it between analysis and delivery.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    /// What it says.
    pub report: Report,
    /// Whose it is, and from which images.
    pub source: Source,
    /// What it shows.
    pub views: Views,
}

/// One label's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The abnormality.
    pub label: Label,
    /// From 0 to 1. It is a probability only if the model is calibrated.
    pub score: f32,
    /// Whether the score is over the label's threshold.
    pub present: bool,
    /// What the report says of a present finding: a beam that passed the guard, or a fixed sentence.
    pub sentence: Option<String>,
    /// The decoder's best beam, untouched. It can be anything, so no document shows it.
    pub generated: Option<String>,
}

impl Finding {
    /// Each prediction with its sentence. The guard needs them together.
    pub fn all(predictions: Vec<Prediction>, sides_trusted: bool) -> Vec<Self> {
        let predicted: Vec<_> =
            predictions.iter().filter(|it| it.present).map(|it| it.label).collect();
        predictions.into_iter().map(|it| Self::new(it, &predicted, sides_trusted)).collect()
    }

    fn new(prediction: Prediction, predicted: &[Label], sides_trusted: bool) -> Self {
        let Prediction { label, score, present, beams } = prediction;
        let sentence = present.then(|| {
            let mut sentences = beams.iter().map(|beam| beam.trim());
            let passed =
                sentences.find(|sentence| guard::passes(sentence, label, predicted, sides_trusted));
            passed.unwrap_or(wording::fixed_sentence(label)).to_owned()
        });
        Self { label, score, present, sentence, generated: beams.into_iter().next() }
    }
}

/// The report of one series. `Display` gives its narrative as plain text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// What the headers say of the scan.
    pub facts: Facts,
    /// The lung measurements, which need no model.
    pub measurements: Measurements,
    /// All 18 in label order, or none when they were not assessed.
    pub findings: Vec<Finding>,
    /// The positive findings as numbered lines, the most urgent first, or why there are none. An
    /// Impression model can put its own lines in their place.
    pub impression: String,
    /// Whether it did, and why.
    #[serde(default)]
    pub impression_origin: Origin,
    /// The model that assessed the findings.
    pub model: Option<ModelId>,
    /// Why no model did, as a clause.
    pub not_assessed: Option<String>,
}

impl Report {
    /// Puts what was computed into words. A generated sentence may name a side only if
    /// `sides_trusted`, which takes an evaluation that found the model's sides right.
    pub fn new(
        facts: Facts,
        measurements: Measurements,
        assessment: Assessment,
        sides_trusted: bool,
    ) -> Self {
        let (model, predictions, not_assessed) = match assessment {
            Assessment::Assessed { model, predictions } => (Some(model), predictions, None),
            Assessment::NotAssessed(reason) => (None, Vec::new(), Some(reason)),
        };
        let findings = Finding::all(predictions, sides_trusted);
        let impression = wording::impression(&findings, not_assessed.as_deref());
        let impression_origin = Origin::default();
        Self { facts, measurements, findings, impression, impression_origin, model, not_assessed }
    }

    /// What it says of the positive findings, the most urgent first.
    pub fn positive_sentences(&self) -> Vec<String> {
        let sentences =
            wording::by_urgency(&self.findings, true).filter_map(|it| it.sentence.as_deref());
        sentences.unique().map(one_line).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sections = Narrative::new(self, |_| true).into_sections();
        let sections =
            sections.into_iter().map(|(heading, lines)| (heading.name().to_owned(), lines));
        formatter.write_str(&plain_text(TITLE, sections))
    }
}
