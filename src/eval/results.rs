//! Everything that is measured of a model's cases.

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::bootstrap::Bootstrap;
use super::page::Page;
use super::{
    Case, Curves, Family, Metric, Reader, Scorers, Summary, Texts, detection, language, sentences,
};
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
    /// The text metrics beyond the paper's four, which a bundle does not record.
    #[serde(flatten)]
    pub text: Summary,
    /// The plots, in label order.
    pub curves: Vec<Curves>,
    #[serde(skip)]
    pub(super) metrics: Vec<Metric>,
}

impl Results {
    /// Measures the cases. The same cases and seed give the same results.
    pub fn new(
        trial: Trial,
        cases: &[Case],
        scorers: &Scorers,
        readers: &[Reader],
    ) -> anyhow::Result<Self> {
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
        let metrics = text_metrics(&texts, scorers)?;
        Ok(Self {
            evaluation,
            text: Summary::new(&metrics, readers, &bootstrap),
            curves: Label::ALL.map(|label| Curves::new(cases, label)).into(),
            metrics,
        })
    }

    /// One HTML page that needs no other file.
    pub fn page(&self, left_out: &[Unusable]) -> String {
        Page::new(self, left_out).to_string()
    }
}

/// A report sums up no other text, so nothing here measures copying.
fn text_metrics(texts: &[(String, &str)], scorers: &Scorers) -> anyhow::Result<Vec<Metric>> {
    let texts =
        texts.iter().map(|(generated, reference)| Texts { generated, reference, findings: "" });
    let texts = texts.collect_vec();
    let families = [Family::Rouge, Family::Chrf, Family::Cider];
    let metrics = families.into_iter().flat_map(|family| family.measure(&texts));
    // The paper's ROUGE-L is COCO's, and two under one name would be mistaken for each other.
    Ok(metrics.filter(|it| it.key != "rouge_l").chain(scorers.measure(&texts)?).collect())
}
