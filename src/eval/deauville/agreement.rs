//! How well generated Deauville scores agree with the references'.

use itertools::{Itertools, iproduct};
use serde::Serialize;

use crate::eval::bootstrap::{Bootstrap, ratio};
use crate::model::{Estimate, Share};

const SCORES: usize = 5;

/// Of the reports where both Impressions give a score. As in the paper, the others are left out.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Agreement {
    /// The scores are the same.
    pub accuracy: Share,
    /// Cohen's kappa.
    pub kappa: Estimate,
    /// The same, where a disagreement weighs as much as the scores differ.
    pub linear_kappa: Estimate,
    /// A row for each reference score, and a column for each generated one.
    pub confusion: [[usize; SCORES]; SCORES],
    /// How many references give a score where the generated Impression has none.
    pub missing: usize,
    /// How many generated Impressions give a score where the reference has none.
    pub unasked: usize,
}

impl Agreement {
    /// Takes each report's reference and generated score. It is `None` if no text has one.
    pub(in crate::eval) fn new(scores: &[[Option<u8>; 2]], bootstrap: &Bootstrap) -> Option<Self> {
        scores.as_flattened().iter().flatten().next()?;
        let pairs = scores.iter().map(|&[a, b]| Some([a?, b?].map(|it| usize::from(it) - 1)));
        let pairs = pairs.collect_vec();
        let confusion = |weights: &[u32]| {
            let mut confusion = [[0; SCORES]; SCORES];
            for (pair, &weight) in pairs.iter().zip(weights) {
                pair.iter().for_each(|&[row, column]| confusion[row][column] += weight as usize);
            }
            confusion
        };
        let draws = bootstrap.draws(confusion);
        let only = |given| scores.iter().filter(|it| it.map(|it| it.is_some()) == given).count();
        Some(Self {
            accuracy: bootstrap.share(pairs.iter().map(|it| it.iter().map(|[a, b]| a == b))),
            kappa: draws.map(|it| kappa(it, |apart| apart.min(1))).estimate(),
            linear_kappa: draws.map(|it| kappa(it, |apart| apart)).estimate(),
            confusion: confusion(&vec![1; pairs.len()]),
            missing: only([true, false]),
            unasked: only([false, true]),
        })
    }

    /// Each figure with its name.
    pub fn named(&self) -> [(&'static str, Estimate); 3] {
        [
            ("Accuracy", self.accuracy.rate),
            ("Cohen's kappa", self.kappa),
            ("Cohen's kappa, linear weights", self.linear_kappa),
        ]
    }
}

/// It is undefined where chance alone would give no disagreement.
fn kappa(confusion: &[[usize; SCORES]; SCORES], cost: fn(usize) -> usize) -> Option<f64> {
    let (mut seen, mut by_chance) = (0, 0);
    for (row, column) in iproduct!(0..SCORES, 0..SCORES) {
        let in_row: usize = confusion[row].iter().sum();
        let in_column: usize = confusion.iter().map(|it| it[column]).sum();
        seen += cost(row.abs_diff(column)) * confusion[row][column];
        by_chance += cost(row.abs_diff(column)) * in_row * in_column;
    }
    let all: usize = confusion.as_flattened().iter().sum();
    Some(1.0 - ratio((seen * all) as f64, by_chance as f64)?)
}
