//! Volumes and densities, at full resolution, within the cells that are lung.

use rayon::prelude::*;

use super::Measurements;
use super::cells::Cells;
use super::mask::{Mask, MaskSlice};
use super::region::{AERATED_HU, Region};
use super::smooth::{FLOOR_HU, Smoother};
use crate::volume::Volume;

const LOW_ATTENUATION_HU: i16 = -950;
const BINS_PER_HU: usize = 8;
/// From the floor up to the limit of aerated lung.
const BINS: usize = (AERATED_HU - FLOOR_HU) as usize * BINS_PER_HU;

/// Whole numbers only, so that the result does not depend on how threads share the slices.
struct Tally {
    right: u64,
    left: u64,
    /// One more bin at the end takes all that is not aerated.
    histogram: Vec<u64>,
}

/// The measurements, and the voxels that they count. They mean nothing if the mask is empty.
pub fn measure(volume: &Volume, cells: &Cells, regions: &[Region]) -> (Measurements, Mask) {
    let mut mask = Mask::empty(volume.shape);
    let tally = mask
        .slices_mut()
        .enumerate()
        .fold(Tally::new, |tally, (z, mask)| tally.add_slice(volume, cells, regions, z, mask))
        .reduce(Tally::new, Tally::merge);
    (tally.measurements(volume.spacing_mm.iter().product::<f64>() / 1000.0), mask)
}

impl Tally {
    fn new() -> Self {
        Self { right: 0, left: 0, histogram: vec![0; BINS + 1] }
    }

    fn add_slice(
        mut self,
        volume: &Volume,
        cells: &Cells,
        regions: &[Region],
        z: usize,
        mut mask: MaskSlice,
    ) -> Self {
        let mut smoother = Smoother::new(volume);
        let mut bins: Vec<u16> = Vec::new();
        let layer = &regions[cells.layer_of(z) * cells.per_layer()..][..cells.per_layer()];
        for (row, regions) in layer.chunks(cells.shape[2]).enumerate() {
            let mut end = 0;
            for alike in regions.chunk_by(|a, b| a == b) {
                end += alike.len();
                let count = match alike[0] {
                    Region::RightLung => &mut self.right,
                    Region::LeftLung => &mut self.left,
                    _ => continue,
                };
                let run = cells.voxels(2, end - alike.len()..end);
                for y in cells.voxels(1, row..row + 1) {
                    bins.clear();
                    bins.extend(smoother.run(z, y, run.clone()).iter().map(|&hu| bin(hu)));
                    bins.iter().for_each(|&bin| self.histogram[usize::from(bin)] += 1);
                    *count += mask.insert(y, run.start, &bins, |bin| usize::from(bin) < BINS);
                }
            }
        }
        self
    }

    fn merge(mut self, other: Self) -> Self {
        self.right += other.right;
        self.left += other.left;
        self.histogram.iter_mut().zip(other.histogram).for_each(|(sum, count)| *sum += count);
        self
    }

    fn measurements(&self, voxel_ml: f64) -> Measurements {
        let aerated = &self.histogram[..BINS];
        let total = (self.right + self.left) as f64;
        let hu = |bin: usize| f64::from(FLOOR_HU) + bin as f64 / BINS_PER_HU as f64;
        let low: u64 = aerated[..bin(LOW_ATTENUATION_HU.into()).into()].iter().sum();
        let mut passed = 0;
        let below_perc15 = aerated.iter().take_while(|&count| {
            passed += count;
            (passed as f64) < 0.15 * total
        });
        Measurements {
            lung_volume_ml: total * voxel_ml,
            left_lung_volume_ml: self.left as f64 * voxel_ml,
            right_lung_volume_ml: self.right as f64 * voxel_ml,
            mean_hu: aerated
                .iter()
                .enumerate()
                .map(|(bin, &count)| hu(bin) * count as f64)
                .sum::<f64>()
                / total,
            laa950_percent: 100.0 * low as f64 / total,
            perc15_hu: hu(below_perc15.count()),
        }
    }
}

/// The nearest bin.
fn bin(hu: f32) -> u16 {
    // Adding 2^23 leaves the rounded value in the low bits. Unlike `as`, this vectorises.
    let position = ((hu - f32::from(FLOOR_HU)) * BINS_PER_HU as f32).clamp(0.0, BINS as f32);
    (position + 8_388_608.0).to_bits() as u16
}
