//! Runs of words or of characters, counted.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// How often each run occurs. The hash has no seed, so sums over it round alike in every process.
pub(super) type Runs<'a, T> = FxHashMap<&'a [T], usize>;

pub(super) fn runs<T: Eq + Hash>(text: &[T], length: usize) -> Runs<'_, T> {
    let mut runs = Runs::with_capacity_and_hasher(text.len(), Default::default());
    text.windows(length).for_each(|run| *runs.entry(run).or_default() += 1);
    runs
}

/// How much two texts have in common, and how much each has.
#[derive(Clone, Copy)]
pub(super) struct Overlap {
    pub matched: usize,
    pub generated: usize,
    pub reference: usize,
}

impl Overlap {
    pub fn of_words<T>(matched: usize, generated: &[T], reference: &[T]) -> Self {
        Self { matched, generated: generated.len(), reference: reference.len() }
    }

    /// A run matches at most as often as the reference has it.
    pub fn of_runs<T: Eq + Hash>(generated: &[T], reference: &[T], length: usize) -> Self {
        let mut unmatched = runs(reference, length);
        let matches = generated.windows(length).filter(|run| take(unmatched.get_mut(run)));
        Self {
            matched: matches.count(),
            generated: generated.windows(length).len(),
            reference: reference.windows(length).len(),
        }
    }

    /// The harmonic mean of precision and recall, where recall weighs `recall_weight` of 1.
    pub fn f_measure(self, recall_weight: f64) -> f64 {
        let (generated, reference) = (self.generated as f64, self.reference as f64);
        match self.matched {
            0 => 0.0,
            it => it as f64 / (recall_weight * reference + (1.0 - recall_weight) * generated),
        }
    }
}

/// Uses up one occurrence, if one is left.
pub(super) fn take(left: Option<&mut usize>) -> bool {
    left.filter(|left| **left > 0).map(|left| *left -= 1).is_some()
}
