//! How much of a summary is copied from its source (Grusky et al., 2018), as SummEval computes it.

use super::ngrams::runs;

/// Compression, coverage and density, which are 0 for an empty summary.
pub(in crate::eval) fn statistics(summary: &[&str], source: &[&str]) -> [f64; 3] {
    let (mut rest, mut copied, mut squares) = (summary, 0, 0);
    while !rest.is_empty() {
        let length = fragment(rest, source);
        copied += length;
        squares += length * length;
        rest = &rest[length.max(1)..];
    }
    let per_token = |count| count as f64 / summary.len() as f64;
    if summary.is_empty() { [0.0; 3] } else { [source.len(), copied, squares].map(per_token) }
}

/// How many of the first tokens of `summary` stand together in `source`. As in Newsroom's code,
/// the search goes on from the end of each match, and so misses one that starts inside another.
fn fragment(summary: &[&str], mut source: &[&str]) -> usize {
    let mut longest = 0;
    while let Some(start) = source.iter().position(|token| *token == summary[0]) {
        let length = summary.iter().zip(&source[start..]).take_while(|(a, b)| a == b).count();
        longest = longest.max(length);
        source = &source[start + length..];
    }
    longest
}

/// The share of the summary's distinct runs that the source lacks, if it has any of that length.
pub(in crate::eval) fn novelty(summary: &[&str], source: &[&str], length: usize) -> Option<f64> {
    let mut novel = runs(summary, length);
    let distinct = novel.len();
    for run in source.windows(length) {
        novel.remove(run);
    }
    (distinct > 0).then(|| novel.len() as f64 / distinct as f64)
}
