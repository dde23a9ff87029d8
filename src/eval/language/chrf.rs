//! chrF (Popović, 2015) of one text, as sacrebleu computes it: with case, and without spaces.

use itertools::Itertools;

use super::ngrams::Overlap;

/// The longest runs of characters: sacrebleu's default, and the paper's.
const LONGEST: [usize; 2] = [6, 10];
const BETA_SQUARED: f64 = 4.0;

/// From 0 to 1, for each of the two lengths.
pub(in crate::eval) fn scores(generated: &str, reference: &str) -> [f64; 2] {
    let [generated, reference] = [generated, reference]
        .map(|text| text.chars().filter(|it| !it.is_whitespace()).map(u32::from).collect_vec());
    // A length that either text is too short for is left out of the means.
    let lengths = 1..=LONGEST[1].min(generated.len()).min(reference.len());
    let overlaps = lengths.map(|it| Overlap::of_runs(&generated, &reference, it)).collect_vec();
    LONGEST.map(|longest| {
        let overlaps = &overlaps[..longest.min(overlaps.len())];
        let mean = |whole: fn(&Overlap) -> usize| {
            let shares = overlaps.iter().map(|it| it.matched as f64 / whole(it) as f64);
            shares.sum::<f64>() / overlaps.len().max(1) as f64
        };
        let (precision, recall) = (mean(|it| it.generated), mean(|it| it.reference));
        let weighted = BETA_SQUARED * precision + recall;
        if weighted > 0.0 { (1.0 + BETA_SQUARED) * precision * recall / weighted } else { 0.0 }
    })
}
