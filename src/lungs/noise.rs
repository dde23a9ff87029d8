//! How noisy the pixels are, which tells a soft reconstruction from a sharp one.

use std::ops::Range;

use super::cells::Cells;
use crate::volume::Volume;

/// Fat, muscle and blood.
const SOFT_TISSUE_HU: Range<i16> = -200..200;
/// Enough for a steady figure, however long the scan is.
const SAMPLED_SLICES: usize = 24;
/// The largest differences are edges of anatomy, and are left out.
const KEPT_SHARE: f64 = 0.75;
/// The mean of the differences kept, for Gaussian noise of deviation 1: 0.515 times the root of 2.
const MEAN_PER_DEVIATION: f64 = 0.728;

/// The standard deviation of noise in soft tissue, from pairs of pixels one cell apart. That is
/// far enough for any kernel's noise to be independent, whatever the pixel size.
pub fn estimate_hu(volume: &Volume, cells: &Cells, slices: Range<usize>) -> f64 {
    let [_, rows, columns] = volume.shape;
    let mut differences = Vec::new();
    for z in slices.clone().step_by(slices.len().div_ceil(SAMPLED_SLICES)) {
        let layer = &cells.hu[cells.layer_of(z) * cells.per_layer()..][..cells.per_layer()];
        for (y, means) in layer.chunks(cells.shape[2]).enumerate() {
            let line =
                &volume.hu[(z * rows + cells.voxels(1, y..y + 1).start) * columns..][..columns];
            let pixel = |x: usize| line[cells.voxels(2, x..x + 1).start];
            let soft = means
                .windows(2)
                .enumerate()
                .filter(|(_, pair)| pair.iter().all(|hu| SOFT_TISSUE_HU.contains(hu)));
            differences.extend(soft.map(|(x, _)| pixel(x).abs_diff(pixel(x + 1))));
        }
    }
    let kept = (differences.len() as f64 * KEPT_SHARE) as usize;
    if kept == 0 {
        return 0.0;
    }
    let (smallest, ..) = differences.select_nth_unstable(kept);
    smallest.iter().map(|&difference| f64::from(difference)).sum::<f64>()
        / kept as f64
        / MEAN_PER_DEVIATION
}
