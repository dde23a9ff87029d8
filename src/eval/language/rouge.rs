//! ROUGE (Lin, 2004), as rouge-score computes it with `use_stemmer=True`, and as COCO's scorer does.

use super::ngrams::Overlap;
use super::{porter, subsequence};

/// Precision and recall weigh the same.
const EVEN: f64 = 0.5;
const COCO_BETA_SQUARED: f64 = 1.2 * 1.2;

/// ROUGE-L's F-measure, as rouge-score gives it with `use_stemmer=True`.
pub fn rouge_l(candidate: &str, reference: &str) -> f64 {
    longest(&stems(candidate), &stems(reference)).f_measure(EVEN)
}

/// ROUGE-L with the COCO caption scorer's weight on recall.
pub(super) fn coco(generated: &[&str], reference: &[&str]) -> f64 {
    longest(generated, reference).f_measure(COCO_BETA_SQUARED / (1.0 + COCO_BETA_SQUARED))
}

fn longest<T: Eq + std::hash::Hash>(generated: &[T], reference: &[T]) -> Overlap {
    Overlap::of_words(subsequence::common(generated, reference).len(), generated, reference)
}

/// Runs of ASCII letters and digits, in lower case. Those of four or more are stemmed.
fn stems(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    words.map(|word| if word.len() > 3 { porter::stem(word) } else { word.into() }).collect()
}
