//! Where the patient's right ends and the left begins.

use rayon::prelude::*;

use super::cells::Cells;
use super::region::{AERATED_HU, Region};

const BONE_HU: i16 = 200;
/// Bone outweighs soft tissue, so that an effusion or an off-centre image does not move the midline.
const BONE_WEIGHT: u64 = 30;
/// The cost of a step through tissue, per mm from the midline. A step through lung costs about 1.
const PULL_PER_MM: f32 = 0.001;
/// The cost of any step, which keeps a seam straight where nothing else decides.
const STEP_COST: f32 = 0.01;

/// The plane through the spine.
pub struct Midline {
    pub column: usize,
    /// How many columns away the air lies on average: about the middle of a lung.
    pub reach: usize,
}

impl Midline {
    /// The median column of the body, over the layers that hold its air.
    pub fn find(cells: &Cells, regions: &[Region]) -> Self {
        let columns = cells.shape[2];
        let (mut mass, mut air) = (vec![0_u64; columns], vec![0_u64; columns]);
        // Every fourth row is plenty for a median.
        for (hu, regions) in
            cells.hu.chunks(cells.per_layer()).zip(regions.chunks(cells.per_layer()))
        {
            let weight = regions.iter().filter(|&&region| region == Region::Air).count() as u64;
            for (hu, regions) in hu.chunks(columns).zip(regions.chunks(columns)).step_by(4) {
                for (x, (&hu, &region)) in hu.iter().zip(regions).enumerate() {
                    mass[x] += weight
                        * (u64::from(hu >= AERATED_HU) + BONE_WEIGHT * u64::from(hu >= BONE_HU));
                    air[x] += u64::from(region == Region::Air);
                }
            }
        }
        let (half, mut passed) = (mass.iter().sum::<u64>() / 2, 0);
        let column = mass.iter().position(|mass| {
            passed += mass;
            passed >= half
        });
        let column = column.expect("the whole is at least its half");
        let distance: u64 =
            air.iter().enumerate().map(|(x, air)| air * x.abs_diff(column) as u64).sum();
        Self { column, reach: distance.checked_div(air.iter().sum()).unwrap_or(0) as usize }
    }

    pub fn distance_mm(&self, cells: &Cells, cell: usize) -> f64 {
        (cell % cells.shape[2]).abs_diff(self.column) as f64 * cells.size_mm[2]
    }

    /// For each row of each layer, the first column of the patient's left.
    pub fn seams(&self, cells: &Cells, regions: &[Region]) -> Vec<usize> {
        let layers =
            cells.hu.par_chunks(cells.per_layer()).zip(regions.par_chunks(cells.per_layer()));
        layers.flat_map_iter(|(hu, regions)| self.seam(cells, hu, regions)).collect()
    }

    /// The cheapest path from front to back. It runs through the mediastinum for almost nothing, and
    /// where the lungs touch it follows the pleura between them, which is a little denser than they are.
    fn seam(&self, cells: &Cells, hu: &[i16], regions: &[Region]) -> Vec<usize> {
        let [_, rows, columns] = cells.shape;
        let band =
            self.column.saturating_sub(self.reach)..(self.column + self.reach + 1).min(columns);
        let width = band.len();
        let pulls: Vec<_> = band
            .clone()
            .map(|x| STEP_COST + PULL_PER_MM * self.distance_mm(cells, x) as f32)
            .collect();

        // For each cell, the cost of the best path to it and the column at which that left the row before.
        let mut best = vec![(0.0_f32, 0); (rows + 1) * width];
        let mut costs = vec![0.0; width];
        for y in 0..rows {
            let (before, row) = best[y * width..][..2 * width].split_at_mut(width);
            for x in 0..width {
                let cell = y * columns + band.start + x;
                let darkness = if regions[cell] == Region::Air {
                    f32::from(AERATED_HU - hu[cell]) / 500.0
                } else {
                    0.0
                };
                costs[x] = pulls[x] + darkness * darkness;
                let cheaper = |a: usize, b: usize| if before[b].0 < before[a].0 { b } else { a };
                let from = cheaper(cheaper(x, x.saturating_sub(1)), (x + 1).min(width - 1));
                row[x] = (before[from].0 + costs[x], from);
            }
            for (from, to) in
                (1..width).map(|x| (x - 1, x)).chain((1..width).rev().map(|x| (x, x - 1)))
            {
                if row[from].0 + costs[to] < row[to].0 {
                    row[to] = (row[from].0 + costs[to], row[from].1);
                }
            }
        }

        let last = &best[rows * width..];
        let mut x = (0..width)
            .min_by(|&a, &b| last[a].0.total_cmp(&last[b].0))
            .expect("the band holds the midline");
        let mut seam = vec![0; rows];
        for y in (0..rows).rev() {
            seam[y] = band.start + x;
            x = best[(y + 1) * width + x].1;
        }
        seam
    }
}
