//! What a validation set says of a classifier: its thresholds, and how well it does.

use itertools::Itertools;

use super::checkpoints::Validation;
use crate::dataset::Prepared;
use crate::eval;
use crate::label::Label;
use crate::model::Threshold;

/// Keeps the logarithm of a saturated score finite.
const LEAST_SCORE: f32 = 1e-7;

/// The scores and the truth of each label, over some scans.
pub struct Scored([(Vec<f32>, Vec<bool>); 18]);

impl Scored {
    /// `scores` has the 18 of each scan.
    pub fn new(scans: &[Prepared], scores: &[Vec<f32>]) -> Self {
        Self(std::array::from_fn(|label| {
            let pairs = scores.iter().zip_eq(scans);
            pairs.map(|(scores, scan)| (scores[label], scan.sample.labels[label])).unzip()
        }))
    }

    /// Those with the highest F1. A label that all scans have, or none, keeps that of `before`.
    pub fn thresholds(&self, before: &[Threshold]) -> Vec<Threshold> {
        let (fitted, kept): (Vec<_>, Vec<_>) = (Label::ALL.into_iter())
            .partition(|&label| !self.0[label as usize].1.iter().all_equal());
        if !kept.is_empty() {
            tracing::warn!(
                "the validation set needs scans with and without a label to fit its threshold, \
                 so these are not fitted: {}",
                kept.iter()
                    .map(|&it| format!("{it} ({})", before[it as usize].threshold))
                    .join(", ")
            );
        }
        let mut thresholds = before.to_vec();
        for label in fitted {
            let (scores, truth) = &self.0[label as usize];
            thresholds[label as usize].threshold = eval::best_threshold(scores, truth);
        }
        thresholds
    }

    /// The cross-entropy, and the means of the best F1 and the AUROC over labels that have one.
    pub fn validation(&self) -> Validation {
        let pairs = self.0.iter().flat_map(|(scores, truth)| scores.iter().zip(truth));
        let right = pairs.map(|(&score, &truth)| if truth { score } else { 1.0 - score });
        let (f1, auroc): (Vec<_>, Vec<_>) = (self.0.iter())
            .filter_map(|(scores, truth)| {
                let auroc = eval::auroc(scores, truth)?;
                Some((f1(scores, truth, eval::best_threshold(scores, truth)), auroc))
            })
            .unzip();
        let loss = mean(&right.map(|it| -f64::from(it.max(LEAST_SCORE).ln())).collect_vec());
        let scores = [("F1", f1), ("AUROC", auroc)].into_iter().filter(|it| !it.1.is_empty());
        Validation {
            loss,
            scores: scores.map(|(name, values)| (name.into(), mean(&values))).collect(),
        }
    }
}

fn f1(scores: &[f32], truth: &[bool], threshold: f32) -> f64 {
    let called =
        scores.iter().zip(truth).filter(|it| *it.0 > threshold).map(|it| *it.1).collect_vec();
    let count = |flags: &[bool]| flags.iter().filter(|&&it| it).count();
    2.0 * count(&called) as f64 / (called.len() + count(truth)) as f64
}

fn mean(values: &[f64]) -> f32 {
    (values.iter().sum::<f64>() / values.len() as f64) as f32
}
