//! The results as one HTML page that needs no other file.

use askama::Template;
use itertools::Itertools;

use super::bootstrap::RESAMPLES;
use super::{Bin, Results};
use crate::dataset::Unusable;
use crate::model::Evaluation;

// `path` would look under `templates/`. This starts from the package's root.
#[derive(Template)]
#[template(source = r#"{% extends "src/eval/page.html" %}"#, ext = "html")]
pub(super) struct Page<'a> {
    results: &'a Results,
    evaluation: &'a Evaluation,
    left_out: &'a [Unusable],
    resamples: usize,
}

impl<'a> Page<'a> {
    pub fn new(results: &'a Results, left_out: &'a [Unusable]) -> Self {
        Self { results, evaluation: &results.evaluation, left_out, resamples: RESAMPLES }
    }

    /// Plots are 100 units square, and SVG counts downwards.
    fn place(&self, [x, y]: &[f64; 2]) -> String {
        format!("{:.1},{:.1}", x * 100.0, (1.0 - y) * 100.0)
    }

    fn line(&self, points: &[[f64; 2]]) -> String {
        points.iter().map(|point| self.place(point)).dedup().join(" ")
    }

    fn bin_place(&self, bin: &Bin) -> String {
        self.place(&[bin.score, bin.observed])
    }

    /// A dot's area grows with its share of the scans.
    fn radius(&self, bin: &Bin) -> String {
        format!("{:.1}", 1.2 + 5.0 * (bin.scans as f64 / self.evaluation.scans as f64).sqrt())
    }
}
