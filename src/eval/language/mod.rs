//! The overlap of generated reports with their references.

mod bleu;
mod meteor;
mod ngrams;
mod porter;
mod rouge;
mod subsequence;

use rayon::prelude::*;

pub use self::rouge::rouge_l;
use super::bootstrap::{Bootstrap, ratio};
use crate::model::Language;

/// Takes each scan's generated text and reference. A scan with no reference counts for nothing.
pub(super) fn measure(texts: &[(String, &str)], bootstrap: &Bootstrap) -> Language {
    let compare = |(generated, reference): &(String, &str)| {
        let (generated, reference) = (generated.to_lowercase(), reference.to_lowercase());
        let (generated, reference) = (words(&generated), words(&reference));
        if reference.is_empty() {
            return Default::default();
        }
        let meteor = meteor::score(&generated, &reference);
        (bleu::counts(&generated, &reference), [meteor, rouge::coco(&generated, &reference), 1.0])
    };
    let (counts, scores): (Vec<_>, Vec<_>) = texts.par_iter().map(compare).unzip();
    let (counts, scores) = (bootstrap.totals(&counts), bootstrap.totals(&scores));
    Language {
        bleu_1: counts.map(|counts| bleu::score(counts, 1)).estimate(),
        bleu_4: counts.map(|counts| bleu::score(counts, 4)).estimate(),
        meteor: scores.map(|&[meteor, _, scans]| ratio(meteor, scans)).estimate(),
        rouge_l: scores.map(|&[_, rouge, scans]| ratio(rouge, scans)).estimate(),
    }
}

/// Runs of letters and digits. A point between digits belongs to its number.
fn words(text: &str) -> Vec<&str> {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let breaks = text.match_indices(|it: char| !it.is_alphanumeric());
    let breaks =
        breaks.filter(|&(at, it)| !(it == "." && at > 0 && is_digit(at - 1) && is_digit(at + 1)));
    let mut start = 0;
    let words = breaks.chain([(text.len(), "")]).map(|(at, it)| {
        let word = &text[start..at];
        start = at + it.len();
        word
    });
    words.filter(|word| !word.is_empty()).collect()
}
