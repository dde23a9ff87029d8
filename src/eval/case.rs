//! One scan's truth beside what the model made of it.

use itertools::Itertools;

use crate::label::Label;
use crate::model::Prediction;
use crate::report::fixed_sentence;

/// One scan's truth beside what the model made of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Case {
    /// What the data set calls the scan.
    pub id: String,
    /// Whose it is.
    pub patient: String,
    /// Whether it is a generated scan.
    pub phantom: bool,
    /// The data set's labels.
    pub truth: [bool; 18],
    /// The data set's report. It can be empty.
    pub reference: String,
    /// All 18, in label order.
    pub predictions: Vec<Prediction>,
}

impl Case {
    /// The report as the paper has it: each flagged label's best beam, unguarded. Each is a
    /// paragraph, so that a sentence which was cut short does not run into the next. A model with no
    /// decoder has the fixed sentences.
    pub fn generated(&self) -> String {
        let flagged = self.predictions.iter().filter(|it| it.present);
        flagged
            .map(|it| it.beams.first().map_or(fixed_sentence(it.label), |it| it.trim()))
            .join("\n\n")
    }

    /// One label's scores and truths.
    pub(super) fn column(cases: &[Self], label: Label) -> (Vec<f32>, Vec<bool>) {
        let at = label as usize;
        cases.iter().map(|case| (case.predictions[at].score, case.truth[at])).unzip()
    }
}
