//! Everything that is measured of a model's cases.

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::bootstrap::Bootstrap;
use super::page::Page;
use super::{Case, Curves, detection, language, sentences};
use crate::dataset::Unusable;
use crate::label::Label;
use crate::labeller;
use crate::model::{Evaluation, Trial};

/// Everything that is measured of a model's cases.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Results {
    /// The tables.
    #[serde(flatten)]
    pub evaluation: Evaluation,
    /// The plots, in label order.
    pub curves: Vec<Curves>,
}

impl Results {
    /// Measures the cases. The same cases and seed give the same results.
    pub fn new(trial: Trial, cases: &[Case]) -> Self {
        let patients = cases.iter().map(|case| case.patient.as_str()).collect_vec();
        let bootstrap = Bootstrap::new(&patients, trial.seed);
        let texts = cases.iter().map(|it| (it.generated(), it.reference.as_str())).collect_vec();
        let asserted: Vec<_> = texts.par_iter().map(|(text, _)| labeller::labels(text)).collect();
        let (mean, labels) = detection::measure(cases, &asserted, &bootstrap);
        let sides = sentences::sides(cases, &bootstrap);
        let evaluation = Evaluation {
            trial,
            scans: cases.len(),
            patients: patients.iter().unique().count(),
            phantoms: cases.iter().filter(|case| case.phantom).count(),
            mean,
            labels,
            language: language::measure(&texts, &bootstrap),
            guard: sentences::guarded(cases, sides.suffice(), &bootstrap),
            sides,
        };
        Self { evaluation, curves: Label::ALL.map(|label| Curves::new(cases, label)).into() }
    }

    /// One HTML page that needs no other file.
    pub fn page(&self, left_out: &[Unusable]) -> String {
        Page::new(self, left_out).to_string()
    }
}
