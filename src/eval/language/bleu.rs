//! BLEU over a corpus (Papineni et al., 2002), with one reference and no smoothing.

use super::ngrams::Overlap;

const MAX_RUN: usize = 4;

/// What adds up over reports: the reference's length, then for each length of run, how many runs
/// matched and how many were generated.
pub(super) type Counts = [f64; 1 + 2 * MAX_RUN];

pub(super) fn counts(generated: &[&str], reference: &[&str]) -> Counts {
    let mut counts = Counts::default();
    counts[0] = reference.len() as f64;
    for (pair, length) in counts[1..].as_chunks_mut().0.iter_mut().zip(1..) {
        let Overlap { matched, generated, .. } = Overlap::of_runs(generated, reference, length);
        *pair = [matched as f64, generated as f64];
    }
    counts
}

/// BLEU with runs of up to `longest` words. It is undefined with no reference.
pub(super) fn score(counts: &Counts, longest: usize) -> Option<f64> {
    let [reference_words, _, generated_words, ..] = *counts;
    let pairs = counts[1..].as_chunks().0.iter().take(longest);
    let precisions: f64 = pairs.map(|[matched, generated]| matched / generated.max(1.0)).product();
    let brevity = (1.0 - reference_words / generated_words).min(0.0).exp();
    (reference_words > 0.0).then(|| brevity * precisions.powf(1.0 / longest as f64))
}
