//! METEOR (Lavie and Agarwal, 2007) with NLTK's alignment and weights: words, then Snowball stems.

use std::borrow::Cow;

use itertools::Itertools;
use rust_stemmers::{Algorithm, Stemmer};

use super::ngrams::Overlap;

const RECALL_WEIGHT: f64 = 0.9;
/// What a text loses when no two of its matches are neighbours.
const MAX_PENALTY: f64 = 0.5;

pub(in crate::eval) fn score(generated: &[&str], reference: &[&str]) -> f64 {
    let mut partners = vec![None; generated.len()];
    let stemmer = Stemmer::create(Algorithm::English);
    align(generated, reference, &mut partners, Cow::Borrowed);
    align(generated, reference, &mut partners, |word| stemmer.stem(word));

    let matched = partners.iter().flatten().count();
    let follows = |pair: &&[Option<usize>]| pair[0].is_some_and(|at| pair[1] == Some(at + 1));
    let chunks = matched - partners.windows(2).filter(follows).count();
    let fragmentation = chunks as f64 / matched.max(1) as f64;
    (1.0 - MAX_PENALTY * fragmentation.powi(3))
        * Overlap::of_words(matched, generated, reference).f_measure(RECALL_WEIGHT)
}

/// From the end, gives each free generated word the last free reference word of the same form.
fn align<'a>(
    generated: &[&'a str],
    reference: &[&'a str],
    partners: &mut [Option<usize>],
    form: impl Fn(&'a str) -> Cow<'a, str>,
) {
    let mut taken = vec![false; reference.len()];
    partners.iter().flatten().for_each(|&at| taken[at] = true);
    let free = (0..reference.len()).filter(|&at| !taken[at]);
    let mut free = free.into_group_map_by(|&at| form(reference[at]));
    for (word, partner) in generated.iter().zip(partners).rev().filter(|it| it.1.is_none()) {
        *partner = free.get_mut(&form(word)).and_then(Vec::pop);
    }
}
