//! The points of one label's ROC curve and calibration plot.

use itertools::Itertools;
use serde::Serialize;

use super::case::Case;
use super::ranking::Ranking;
use crate::label::Label;

const BINS: usize = 10;

/// What is plotted of one label.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Curves {
    /// The abnormality.
    pub label: Label,
    /// False and true positive rates at the curve's corners. Empty without scans of both kinds.
    pub roc: Vec<[f64; 2]>,
    /// The same at the model's threshold.
    pub operating_point: Option<[f64; 2]>,
    /// The tenths of the range of scores that hold a scan.
    pub calibration: Vec<Bin>,
}

/// Scans of like scores.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Bin {
    /// How many they are.
    pub scans: usize,
    /// Their mean score.
    pub score: f64,
    /// The share of them that have the label.
    pub observed: f64,
}

impl Curves {
    pub(super) fn new(cases: &[Case], label: Label) -> Self {
        let (scores, truth) = Case::column(cases, label);
        let flagged_among = |class| {
            let of_class = cases.iter().filter(|case| case.truth[label as usize] == class);
            mean(of_class.map(|case| case.predictions[label as usize].present.into()))
        };
        let operating_point = flagged_among(false).zip(flagged_among(true)).map(Into::into);
        let roc = Ranking::new(&scores, &truth).curve();
        Self { label, roc, operating_point, calibration: calibration(&scores, &truth) }
    }
}

/// A bin includes its upper edge, as in scikit-learn.
fn calibration(scores: &[f32], truth: &[bool]) -> Vec<Bin> {
    let bin_of = |score: f32| ((f64::from(score) * BINS as f64).ceil() as usize).clamp(1, BINS);
    let bin = |bin| {
        let scans = scores.iter().zip(truth).filter(|it| bin_of(*it.0) == bin).collect_vec();
        Some(Bin {
            scans: scans.len(),
            score: mean(scans.iter().map(|it| f64::from(*it.0)))?,
            observed: mean(scans.iter().map(|it| f64::from(*it.1)))?,
        })
    };
    (1..=BINS).filter_map(bin).collect()
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    super::bootstrap::ratio(sum, count)
}
