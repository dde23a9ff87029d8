//! Frames to HU in patient space; resampling to a model's grid; NIfTI.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// HU on a regular grid along the patient's axes. Every triple is in the order z, y, x: towards
/// superior, posterior and the patient's left. x runs fastest.
#[derive(Debug, Clone, PartialEq)]
pub struct Volume {
    /// Voxels along each axis.
    pub shape: [usize; 3],
    /// The distance between voxel centres.
    pub spacing_mm: [f64; 3],
    /// The centre of the first voxel, in DICOM's patient coordinates.
    pub origin_mm: [f64; 3],
    /// The voxels. Padding is at or below air.
    pub hu: Vec<i16>,
}

/// A box of voxels, along z, y and x.
pub type Bounds = [Range<usize>; 3];

/// The way an axis runs through the patient.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Direction {
    Superior,
    Inferior,
    Posterior,
    Anterior,
    Left,
    Right,
}

/// The input that a model was trained on. Every triple is in the order of `axes`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grid {
    /// Where each axis points, the slowest first.
    pub axes: [Direction; 3],
    /// Voxels along each axis.
    pub shape: [usize; 3],
    /// The distance between voxel centres.
    pub spacing_mm: [f64; 3],
    /// HU are clipped to this range, and its low end pads the grid.
    pub window_hu: [f32; 2],
    /// The values that the ends of the window become.
    pub range: [f32; 2],
}
