//! ROUGE (Lin, 2004), as rouge-score computes it with `use_stemmer=True`, and as COCO's scorer does.

use std::hash::Hash;

use itertools::Itertools;

use super::ngrams::{self, Overlap};
use super::{porter, subsequence, tokens};

/// Precision and recall weigh the same.
const EVEN: f64 = 0.5;
const COCO_BETA_SQUARED: f64 = 1.2 * 1.2;

/// ROUGE-L's F-measure, as rouge-score gives it with `use_stemmer=True`.
pub fn rouge_l(candidate: &str, reference: &str) -> f64 {
    longest(&stems(candidate), &stems(reference)).f_measure(EVEN)
}

/// The F-measures of ROUGE-1, -2, -3, -L and -Lsum.
pub(in crate::eval) fn scores(generated: &str, reference: &str) -> [f64; 5] {
    let sentences = [generated, reference].map(|it| tokens::sentences(it).map(stems).collect_vec());
    let [generated, reference] = sentences.each_ref().map(|it| it.iter().flatten().collect_vec());
    let [one, two, three] = [1, 2, 3].map(|it| Overlap::of_runs(&generated, &reference, it));

    // Each reference sentence keeps the words that are in its subsequence with any generated one.
    let mut unmatched = generated.iter().copied().counts();
    let mut matched = 0;
    for sentence in &sentences[1] {
        let places = sentences[0].iter().flat_map(|other| subsequence::common(other, sentence));
        let words = places.sorted_unstable().dedup().map(|at| &sentence[at]);
        matched += words.filter(|&word| ngrams::take(unmatched.get_mut(word))).count();
    }
    let by_sentence = Overlap::of_words(matched, &generated, &reference);
    [one, two, three, longest(&generated, &reference), by_sentence].map(|it| it.f_measure(EVEN))
}

/// ROUGE-L with the COCO caption scorer's weight on recall.
pub(super) fn coco(generated: &[&str], reference: &[&str]) -> f64 {
    longest(generated, reference).f_measure(COCO_BETA_SQUARED / (1.0 + COCO_BETA_SQUARED))
}

fn longest<T: Eq + Hash>(generated: &[T], reference: &[T]) -> Overlap {
    Overlap::of_words(subsequence::common(generated, reference).len(), generated, reference)
}

/// Runs of ASCII letters and digits, in lower case. Those of four or more are stemmed.
fn stems(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    words.map(|word| if word.len() > 3 { porter::stem(word) } else { word.into() }).collect()
}
