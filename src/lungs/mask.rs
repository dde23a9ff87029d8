//! One bit per voxel.

use std::fmt;
use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use crate::volume::Bounds;

#[derive(Clone)]
pub struct Mask {
    shape: [usize; 3],
    words_per_row: usize,
    words: Vec<u64>,
}

/// One slice of a mask, for writing.
pub struct MaskSlice<'a> {
    words_per_row: usize,
    words: &'a mut [u64],
}

impl Mask {
    pub fn empty(shape @ [slices, rows, columns]: [usize; 3]) -> Self {
        let words_per_row = columns.div_ceil(64);
        Self { shape, words_per_row, words: vec![0; slices * rows * words_per_row] }
    }

    pub fn slices_mut(&mut self) -> impl IndexedParallelIterator<Item = MaskSlice<'_>> {
        let words_per_row = self.words_per_row;
        self.words
            .par_chunks_mut(self.shape[1] * words_per_row)
            .map(move |words| MaskSlice { words_per_row, words })
    }

    pub fn contains(&self, voxel @ [z, y, x]: [usize; 3]) -> bool {
        voxel.iter().zip(self.shape).all(|(&at, length)| at < length)
            && self.words[(z * self.shape[1] + y) * self.words_per_row + x / 64] >> (x % 64) & 1
                == 1
    }

    /// The smallest box that holds every voxel of the mask.
    pub fn bounds(&self) -> Option<Bounds> {
        let (mut slices, mut rows) = (vec![false; self.shape[0]], vec![false; self.shape[1]]);
        let mut columns = vec![0; self.words_per_row];
        for (row, words) in self.words.chunks(self.words_per_row).enumerate() {
            if words.iter().any(|&word| word != 0) {
                (slices[row / self.shape[1]], rows[row % self.shape[1]]) = (true, true);
                columns.iter_mut().zip(words).for_each(|(all, word)| *all |= word);
            }
        }
        let columns = (0..self.shape[2]).map(|x| columns[x / 64] >> (x % 64) & 1 == 1).collect();
        let span = |used: Vec<bool>| -> Option<Range<usize>> {
            let (first, last) = used.into_iter().positions(|used| used).minmax().into_option()?;
            Some(first..last + 1)
        };
        Some([span(slices)?, span(rows)?, span(columns)?])
    }
}

impl MaskSlice<'_> {
    /// Adds the voxels from column `x` on whose values pass the test, and counts them.
    pub fn insert<T: Copy>(
        &mut self,
        y: usize,
        mut x: usize,
        mut values: &[T],
        test: impl Fn(T) -> bool,
    ) -> u64 {
        let mut added = 0;
        while !values.is_empty() {
            let (now, later) = values.split_at(values.len().min(64 - x % 64));
            let bits =
                now.iter().rev().fold(0_u64, |bits, &value| bits << 1 | u64::from(test(value)));
            self.words[y * self.words_per_row + x / 64] |= bits << (x % 64);
            added += u64::from(bits.count_ones());
            (x, values) = (x + now.len(), later);
        }
        added
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Mask").field("shape", &self.shape).finish_non_exhaustive()
    }
}
