//! The overlap of generated reports with their references.

pub(super) mod bleu;
pub(super) mod chrf;
pub(super) mod cider;
pub(super) mod fragments;
pub(super) mod meteor;
mod ngrams;
mod porter;
pub(super) mod rouge;
mod subsequence;
pub(super) mod tokens;

use rayon::prelude::*;

use self::tokens::words;
use super::bootstrap::{Bootstrap, ratio};
use crate::model::Language;

/// The CT-AGRG paper's figures.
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
