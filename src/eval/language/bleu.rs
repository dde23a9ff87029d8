//! BLEU (Papineni et al., 2002) with one reference: over a corpus, and of one text.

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
    let pairs = counts[1..].as_chunks().0.iter().take(longest);
    let precisions: f64 = pairs.map(|[matched, generated]| matched / generated.max(1.0)).product();
    (counts[0] > 0.0).then(|| brevity(counts) * precisions.powf(1.0 / longest as f64))
}

/// BLEU-4 of one text, as sacrebleu smooths it. Lengths that the text is too short for are left
/// out, and those with no match count a half of one, then a quarter.
pub(in crate::eval) fn of_one(generated: &[&str], reference: &[&str]) -> f64 {
    let counts = counts(generated, reference);
    if counts[1] == 0.0 {
        return 0.0;
    }
    let (mut precisions, mut lengths, mut stand_in) = (1.0_f64, 0.0, 1.0);
    for &[matched, generated] in counts[1..].as_chunks().0.iter().filter(|it| it[1] > 0.0) {
        if matched == 0.0 {
            stand_in /= 2.0;
        }
        precisions *= matched.max(stand_in) / generated;
        lengths += 1.0;
    }
    brevity(&counts) * precisions.powf(1.0 / lengths)
}

fn brevity(&[reference_words, _, generated_words, ..]: &Counts) -> f64 {
    (1.0 - reference_words / generated_words).min(0.0).exp()
}
