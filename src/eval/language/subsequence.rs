//! The longest common subsequence, 64 cells of its table at a time (Crochemore et al., 2001).

use std::hash::Hash;

use rustc_hash::FxHashMap;

const BITS: usize = u64::BITS as usize;

/// The places in `reference` of a longest subsequence that `generated` has too, the last first.
/// Of several, it is the one that rouge-score picks, on which ROUGE-Lsum depends.
pub(super) fn common<T: Eq + Hash>(generated: &[T], reference: &[T]) -> Vec<usize> {
    let blocks = reference.len().div_ceil(BITS);
    let mut places = FxHashMap::<&T, Vec<u64>>::default();
    for (at, word) in reference.iter().enumerate() {
        places.entry(word).or_insert_with(|| vec![0; blocks])[at / BITS] |= 1 << (at % BITS);
    }
    // A column for each prefix of `generated`. A bit is clear where one more word of the reference
    // lengthens the subsequence.
    let mut table = vec![u64::MAX; blocks];
    for word in generated {
        let start = table.len();
        table.extend_from_within(start - blocks..);
        let mut carry = false;
        for (bits, &equal) in table[start..].iter_mut().zip(places.get(word).into_iter().flatten())
        {
            let sum;
            (sum, carry) = bits.carrying_add(*bits & equal, carry);
            *bits = sum | (*bits & !equal);
        }
    }

    let (mut common, mut column, mut row) = (Vec::new(), generated.len(), reference.len());
    while column > 0 && row > 0 {
        let at = row - 1;
        if generated[column - 1] == reference[at] {
            common.push(at);
            (column, row) = (column - 1, at);
        } else if table[column * blocks + at / BITS] >> (at % BITS) & 1 == 0 {
            column -= 1;
        } else {
            row = at;
        }
    }
    common
}
