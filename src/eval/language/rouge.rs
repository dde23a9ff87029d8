//! ROUGE-L (Lin, 2004) of whole reports, with the COCO caption scorer's weight on recall.

use super::f_measure;

const BETA_SQUARED: f64 = 1.2 * 1.2;

pub(super) fn score(generated: &[&str], reference: &[&str]) -> f64 {
    let common = longest_common_subsequence(generated, reference);
    f_measure(common, generated, reference, BETA_SQUARED / (1.0 + BETA_SQUARED))
}

fn longest_common_subsequence(first: &[&str], second: &[&str]) -> usize {
    // One row of the usual table: the answers for each prefix of `second`.
    let mut row = vec![0; second.len()];
    for word in first {
        let (mut diagonal, mut left) = (0, 0);
        for (above, other) in row.iter_mut().zip(second) {
            left = if word == other { diagonal + 1 } else { left.max(*above) };
            diagonal = std::mem::replace(above, left);
        }
    }
    row.last().copied().unwrap_or(0)
}
