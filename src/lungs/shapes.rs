//! Connected parts and erosion of a set of cells. A set is one `bool` per cell, with x fastest.

use std::ops::Range;

/// Cells that are joined by their faces.
#[derive(Default)]
pub struct Part {
    /// Ascending ranges of cell indices, each within one row.
    pub runs: Vec<Range<usize>>,
    /// How many cells it has.
    pub size: usize,
}

impl Part {
    pub fn cells(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().cloned().flatten()
    }

    pub fn mean(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.cells().map(value).sum::<f64>() / self.size as f64
    }

    /// The rows (for a `stride` of one row) or the layers (of one layer) that it spans.
    pub fn span(&self, stride: usize) -> Range<usize> {
        self.runs[0].start / stride..self.runs[self.runs.len() - 1].start / stride + 1
    }

    pub fn fill<T: Copy>(&self, cells: &mut [T], value: T) {
        for run in &self.runs {
            cells[run.clone()].fill(value);
        }
    }
}

/// Splits a set into its parts, by union-find over runs.
pub fn parts(set: &[bool], [_, rows, columns]: [usize; 3]) -> Vec<Part> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    let mut parents = Vec::new();
    let mut first_runs = Vec::new();
    for (row, members) in set.chunks(columns).enumerate() {
        first_runs.push(runs.len());
        let mut at = row * columns;
        for alike in members.chunk_by(|a, b| a == b) {
            if alike[0] {
                parents.push(runs.len());
                runs.push(at..at + alike.len());
            }
            at += alike.len();
        }
        for back in
            [(row % rows > 0).then_some(1), (row >= rows).then_some(rows)].into_iter().flatten()
        {
            let (mut old, mut new) = (first_runs[row - back], first_runs[row]);
            while old < first_runs[row - back + 1] && new < runs.len() {
                let (start, end) =
                    (runs[old].start + back * columns, runs[old].end + back * columns);
                if start < runs[new].end && runs[new].start < end {
                    let (a, b) = (root(&mut parents, old), root(&mut parents, new));
                    parents[a.max(b)] = a.min(b);
                }
                if end < runs[new].end { old += 1 } else { new += 1 }
            }
        }
    }

    // A root is its part's first run, so it is numbered before the others ask for it.
    let mut parts: Vec<Part> = Vec::new();
    let mut numbers = vec![0; runs.len()];
    for (index, run) in runs.into_iter().enumerate() {
        let root = root(&mut parents, index);
        if root == index {
            numbers[root] = parts.len();
            parts.push(Part::default());
        }
        let part = &mut parts[numbers[root]];
        part.size += run.len();
        part.runs.push(run);
    }
    parts
}

fn root(parents: &mut [usize], mut run: usize) -> usize {
    while parents[run] != run {
        parents[run] = parents[parents[run]];
        run = parents[run];
    }
    run
}

/// The cells whose whole 3 x 3 x 3 box is in the set. The set is taken to go on beyond the grid.
pub fn erode(mut set: Vec<bool>, [layers, rows, columns]: [usize; 3]) -> Vec<bool> {
    let mut before = set.clone();
    for (stride, length) in [(1, columns), (columns, rows), (rows * columns, layers)] {
        before.copy_from_slice(&set);
        for (block, before) in set.chunks_mut(stride * length).zip(before.chunks(stride * length)) {
            block.iter_mut().zip(&before[stride..]).for_each(|(cell, next)| *cell &= next);
            block[stride..].iter_mut().zip(before).for_each(|(cell, previous)| *cell &= previous);
        }
    }
    set
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    fn sets(density: f64) -> impl Strategy<Value = ([usize; 3], Vec<bool>)> {
        [1..5_usize, 1..6, 1..7].prop_flat_map(move |shape| {
            (
                Just(shape),
                prop::collection::vec(
                    prop::bool::weighted(density),
                    shape.iter().product::<usize>(),
                ),
            )
        })
    }

    fn offsets([_, rows, columns]: [usize; 3], a: usize, b: usize) -> [usize; 3] {
        let position = |cell: usize| [cell / columns / rows, cell / columns % rows, cell % columns];
        [0, 1, 2].map(|axis| position(a)[axis].abs_diff(position(b)[axis]))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parts_are_what_a_plain_flood_finds((shape, set) in sets(0.45)) {
            let mut left: Vec<_> = set.iter().positions(|&member| member).collect();
            for part in parts(&set, shape) {
                let mut flooded = vec![left.remove(0)];
                let touches = |a, b| offsets(shape, a, b).iter().sum::<usize>() == 1;
                while let Some(next) = left.iter().position(|&a| flooded.iter().any(|&b| touches(a, b))) {
                    flooded.push(left.remove(next));
                }
                flooded.sort_unstable();
                prop_assert_eq!(part.size, flooded.len());
                prop_assert_eq!(part.cells().collect_vec(), flooded);
            }
            prop_assert!(left.is_empty());
        }

        #[test]
        fn erosion_keeps_the_cells_with_a_full_box((shape, set) in sets(0.93)) {
            let full = |a| (0..set.len()).all(|b| set[b] || offsets(shape, a, b).iter().any(|&offset| offset > 1));
            prop_assert_eq!(erode(set.clone(), shape), (0..set.len()).map(full).collect_vec());
        }
    }
}
