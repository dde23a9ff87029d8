//! A volume cut into the blocks of voxels that become a transformer's tokens.

use burn::tensor::Tensor;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::engine::Engine;

/// `[tokens, voxels of a patch]`, for volumes that have `tokens` patches along each axis.
pub fn patches(
    engine: &Engine,
    volumes: &[Vec<f32>],
    [depth, height, across]: [usize; 3],
    [slices, rows, columns]: [usize; 3],
) -> Tensor<2> {
    let shape = [volumes.len() * depth * height * across, slices * rows * columns];
    let mut patches = vec![0.0; shape[0] * shape[1]];
    let slab_values = height * across * shape[1];
    let slabs = volumes.iter().flat_map(|volume| volume.chunks(slab_values)).collect_vec();
    patches.par_chunks_mut(slab_values).zip_eq(slabs).for_each(|(patches, slab)| {
        let runs = iproduct!(0..slices, 0..height, 0..rows, 0..across).zip(slab.chunks(columns));
        for ((slice, y, row, x), run) in runs {
            let at = (y * across + x) * shape[1] + (slice * rows + row) * columns;
            patches[at..][..columns].copy_from_slice(run);
        }
    });
    engine.floats(patches, shape)
}
