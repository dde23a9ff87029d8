//! CIDEr (Vedantam et al., 2015) as pycocoevalcap computes it, which is the variant CIDEr-D.

use rayon::prelude::*;

use super::ngrams::{Runs, runs};

const MAX_RUN: usize = 4;
/// The standard deviation of the penalty on a difference in length.
const TOLERANCE_WORDS: f64 = 6.0;
const BEST: f64 = 10.0;

/// Takes each generated text with its reference. A run weighs less the more references have it,
/// so a text's score depends on all the others.
pub(in crate::eval) fn scores(pairs: &[[Vec<&str>; 2]]) -> Vec<f64> {
    let cosines: Vec<_> = (1..=MAX_RUN).into_par_iter().map(|it| cosines(pairs, it)).collect();
    let score = |(at, [generated, reference]): (usize, &[Vec<&str>; 2])| {
        // pycocoevalcap takes a text's pairs of words for its length.
        let apart = generated.windows(2).len().abs_diff(reference.windows(2).len()) as f64;
        let penalty = (-0.5 * (apart / TOLERANCE_WORDS).powi(2)).exp();
        BEST * penalty * cosines.iter().map(|it| it[at]).sum::<f64>() / MAX_RUN as f64
    };
    pairs.iter().enumerate().map(score).collect()
}

fn cosines(pairs: &[[Vec<&str>; 2]], length: usize) -> Vec<f64> {
    let mut references_with = Runs::default();
    for run in pairs.iter().flat_map(|[_, reference]| runs(reference, length).into_keys()) {
        *references_with.entry(run).or_default() += 1;
    }
    let squared_weight = |run: &[&str]| {
        (pairs.len() as f64 / *references_with.get(run).unwrap_or(&1) as f64).ln().powi(2)
    };
    let cosine = |[generated, reference]: &[Vec<&str>; 2]| {
        let (generated, reference) = (runs(generated, length), runs(reference, length));
        let (mut product, mut squares) = (0.0, [0.0; 2]);
        for (run, &times) in &generated {
            let (weight, allowed) = (squared_weight(run), *reference.get(run).unwrap_or(&0));
            product += weight * (times.min(allowed) * allowed) as f64;
            squares[0] += weight * times.pow(2) as f64;
        }
        for (run, times) in &reference {
            squares[1] += squared_weight(run) * times.pow(2) as f64;
        }
        if product > 0.0 { product / (squares[0] * squares[1]).sqrt() } else { 0.0 }
    };
    pairs.par_iter().map(cosine).collect()
}
