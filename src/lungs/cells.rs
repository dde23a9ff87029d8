//! The coarse grid on which the lungs are found. Averaging also removes most of the noise.

use std::ops::Range;

use rayon::prelude::*;

use crate::volume::Volume;

/// Fine enough to see the wall of the trachea, and a thirtieth of a thin-slice scan's voxels.
const CELL_MM: f64 = 2.7;
/// Keeps the sum over a cell within an `i32`.
const MAX_VOXELS_PER_EDGE: usize = 32;
/// Scanners pad with many values below this one. Here they all become the same.
const FLOOR_HU: i16 = -1024;

/// Mean HU over boxes of voxels. Triples are z, y, x, and x runs fastest.
pub struct Cells {
    pub shape: [usize; 3],
    pub size_mm: [f64; 3],
    pub hu: Vec<i16>,
    voxels_per_edge: [usize; 3],
    volume_shape: [usize; 3],
}

impl Cells {
    /// The volume must not be empty.
    pub fn of(volume: &Volume) -> Self {
        let voxels_per_edge = volume
            .spacing_mm
            .map(|mm| ((CELL_MM / mm).round() as usize).clamp(1, MAX_VOXELS_PER_EDGE));
        let mut cells = Self {
            shape: [0, 1, 2].map(|axis| volume.shape[axis].div_ceil(voxels_per_edge[axis])),
            size_mm: [0, 1, 2].map(|axis| volume.spacing_mm[axis] * voxels_per_edge[axis] as f64),
            hu: Vec::new(),
            voxels_per_edge,
            volume_shape: volume.shape,
        };
        let mut hu = vec![0; cells.shape[0] * cells.per_layer()];
        hu.par_chunks_mut(cells.per_layer())
            .enumerate()
            .for_each(|(z, layer)| cells.average(volume, z, layer));
        cells.hu = hu;
        cells
    }

    fn average(&self, volume: &Volume, z: usize, layer: &mut [i16]) {
        let [_, rows, columns] = volume.shape;
        let mut sums = vec![0_i32; columns];
        for (y, means) in layer.chunks_mut(self.shape[2]).enumerate() {
            sums.fill(0);
            let (slices, lines) = (self.voxels(0, z..z + 1), self.voxels(1, y..y + 1));
            let summed = slices.len() * lines.len();
            for (slice, line) in itertools::iproduct!(slices, lines) {
                for (sum, &hu) in
                    sums.iter_mut().zip(&volume.hu[(slice * rows + line) * columns..][..columns])
                {
                    *sum += i32::from(hu.max(FLOOR_HU));
                }
            }
            for (mean, sums) in means.iter_mut().zip(sums.chunks(self.voxels_per_edge[2])) {
                *mean = (sums.iter().sum::<i32>() / (summed * sums.len()) as i32) as i16;
            }
        }
    }

    /// The voxels that a range of cells covers along an axis.
    pub fn voxels(&self, axis: usize, cells: Range<usize>) -> Range<usize> {
        let edge = self.voxels_per_edge[axis];
        cells.start * edge..(cells.end * edge).min(self.volume_shape[axis])
    }

    /// The layer of cells that holds a slice.
    pub fn layer_of(&self, slice: usize) -> usize {
        slice / self.voxels_per_edge[0]
    }

    pub fn per_layer(&self) -> usize {
        self.shape[1] * self.shape[2]
    }

    /// The shape of one layer.
    pub fn layer_shape(&self) -> [usize; 3] {
        [1, self.shape[1], self.shape[2]]
    }

    pub fn ml(&self, cells: usize) -> f64 {
        cells as f64 * self.size_mm.iter().product::<f64>() / 1000.0
    }

    /// The area of a cell's face across an axis.
    pub fn face_cm2(&self, axis: usize) -> f64 {
        self.size_mm[(axis + 1) % 3] * self.size_mm[(axis + 2) % 3] / 100.0
    }

    pub fn position(&self, cell: usize) -> [usize; 3] {
        [cell / self.per_layer(), cell / self.shape[2] % self.shape[1], cell % self.shape[2]]
    }

    /// For each axis, the cells before and after this one, where the grid has them.
    pub fn neighbours(&self, cell: usize) -> [[Option<usize>; 2]; 3] {
        let (position, strides) = (self.position(cell), [self.per_layer(), self.shape[2], 1]);
        std::array::from_fn(|axis| {
            [
                (position[axis] > 0).then(|| cell - strides[axis]),
                (position[axis] + 1 < self.shape[axis]).then(|| cell + strides[axis]),
            ]
        })
    }
}
