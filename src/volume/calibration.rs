//! What a raw NIfTI file lacks: where its voxels lie, and how its values become HU.

use std::ops::RangeInclusive;

use glam::DVec3;
use serde::Serialize;

use super::nifti::LineReader;

/// Stored values are positive, but for noise around zero and padding at -1000 or below.
const LUNG_HU: RangeInclusive<i16> = -950..=-500;
/// A chest in HU has several times this share of lung.
const MIN_LUNG_SHARE: f64 = 0.01;
/// A prime, so that the lines that are looked at fall all over the slices.
const LINE_STEP: usize = 37;

/// The DICOM attributes of a series whose pixels were copied into NIfTI as they were stored.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Calibration {
    /// Rescale Slope.
    pub slope: f32,
    /// Rescale Intercept.
    pub intercept: f32,
    /// The steps along the file's three axes, the fastest first.
    pub spacing_mm: [f64; 3],
    /// Image Orientation (Patient). The slices follow each other along its normal.
    pub orientation: [f64; 6],
}

impl Calibration {
    /// The step along each of the file's axes, and the first voxel.
    pub(super) fn placement(&self) -> ([DVec3; 3], DVec3) {
        let [across, down] = [0, 3].map(|start| DVec3::from_slice(&self.orientation[start..]));
        let [dx, dy, dz] = self.spacing_mm;
        ([across * dx, down * dy, across.cross(down) * dz], DVec3::ZERO)
    }

    /// The slope and intercept that give HU. A file that shows lung under its own `scaling` has
    /// been rescaled before, and is not rescaled again.
    pub(super) fn scaling<'a>(
        &self,
        scaling: [f32; 2],
        lines: impl Iterator<Item = &'a [u8]>,
        line_voxels: usize,
        read: LineReader,
    ) -> [f32; 2] {
        let (mut hu, mut lung, mut seen) = (vec![0; line_voxels], 0, 0);
        for line in lines.step_by(LINE_STEP) {
            read(line, scaling, &mut hu);
            lung += hu.iter().filter(|hu| LUNG_HU.contains(hu)).count();
            seen += line_voxels;
        }
        if lung as f64 > MIN_LUNG_SHARE * seen as f64 {
            return scaling;
        }
        let [slope, intercept] = scaling;
        [slope * self.slope, intercept * self.slope + self.intercept]
    }
}
