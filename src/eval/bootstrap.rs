//! Intervals from resampled patients. One patient's scans are alike, so they are drawn together.

use itertools::Itertools;
use rayon::prelude::*;

use crate::model::{Estimate, Share};

/// How many times the patients are drawn.
pub const RESAMPLES: usize = 1000;
const TAILS: [f64; 2] = [0.025, 0.975];

/// The data as it is, and its resamples. Each says how many times every scan counts.
pub(super) struct Bootstrap {
    patient_of_scan: Vec<usize>,
    weights: Vec<Vec<u32>>,
}

/// Something computed on the data as it is, and then on each resample.
pub(super) struct Draws<T>(Vec<T>);

impl Bootstrap {
    /// Takes each scan's patient. The order of the scans does not change who is drawn.
    pub fn new(patients: &[&str], seed: u64) -> Self {
        let distinct = patients.iter().sorted().dedup().collect_vec();
        let patient_of_scan =
            patients.iter().map(|it| distinct.partition_point(|other| *other < it)).collect_vec();
        let mut random = fastrand::Rng::with_seed(seed);
        let mut resample = || {
            let mut times = vec![0; distinct.len()];
            (0..distinct.len()).for_each(|_| times[random.usize(..distinct.len())] += 1);
            patient_of_scan.iter().map(|&patient| times[patient]).collect()
        };
        // Every resample of one patient is that patient, which would look like certainty.
        let resamples = if distinct.len() > 1 { RESAMPLES } else { 0 };
        let mut weights = vec![vec![1; patients.len()]];
        weights.extend((0..resamples).map(|_| resample()));
        Self { patient_of_scan, weights }
    }

    pub fn draws<T: Send>(&self, statistic: impl Fn(&[u32]) -> T + Sync) -> Draws<T> {
        Draws(self.weights.par_iter().map(|weights| statistic(weights)).collect())
    }

    /// Totals of `N` numbers that each scan has.
    pub fn totals<const N: usize>(&self, scans: &[[f64; N]]) -> Draws<[f64; N]> {
        self.draws(|weights| {
            scans.iter().zip(weights).fold([0.0; N], |sums, (scan, &weight)| {
                std::array::from_fn(|at| sums[at] + scan[at] * f64::from(weight))
            })
        })
    }

    /// The share of yeses among each scan's answers.
    pub fn share(&self, scans: impl Iterator<Item = impl Iterator<Item = bool>>) -> Share {
        let tally = |[yes, all]: [f64; 2], answer| [yes + f64::from(answer), all + 1.0];
        let scans = scans.map(|answers| answers.fold([0.0; 2], tally)).collect_vec();
        let answered = scans.iter().zip(&self.patient_of_scan).filter(|([_, all], _)| *all > 0.0);
        let totals = self.totals(&scans);
        let [count, of] = totals.0[0].map(|total| total as usize);
        let rate = totals.map(|&[yes, all]| ratio(yes, all)).estimate();
        Share { count, of, patients: answered.unique_by(|it| it.1).count(), rate }
    }
}

impl<T> Draws<T> {
    pub fn map<U>(&self, derive: impl Fn(&T) -> U) -> Draws<U> {
        Draws(self.0.iter().map(derive).collect())
    }
}

impl Draws<Option<f64>> {
    /// In each draw, the mean of the figures that it defines.
    pub fn mean(figures: &[&Self]) -> Self {
        let mean = |draw| {
            let defined = figures.iter().filter_map(|it| it.0[draw]).collect_vec();
            ratio(defined.iter().sum(), defined.len() as f64)
        };
        Self((0..figures[0].0.len()).map(mean).collect())
    }

    /// The value, and the percentile interval of the resamples that define one.
    pub fn estimate(&self) -> Estimate {
        let sorted = self.0[1..].iter().flatten().copied().sorted_by(f64::total_cmp).collect_vec();
        let interval = (!sorted.is_empty()).then(|| TAILS.map(|tail| quantile(&sorted, tail)));
        Estimate { value: self.0[0], interval }
    }
}

pub(super) fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

/// Linear between neighbours, as NumPy's default is.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let at = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[at.floor() as usize], sorted[at.ceil() as usize]);
    below + (above - below) * at.fract()
}
