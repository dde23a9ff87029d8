//! Frames to HU in patient space; resampling to a model's grid; NIfTI.

mod calibration;
mod interpolate;
mod nifti;
mod rebuild;
mod resample;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::calibration::Calibration;
pub use self::nifti::is_phantom_nifti;
use crate::outcome::Declined;
use crate::series::{Facts, Series, limits};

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

impl Volume {
    /// Decodes every frame of a series into patient space.
    pub fn from_series(series: &Series) -> Result<Self, Declined> {
        rebuild::rebuild(series.stack(), |slice, hu| series.decode(slice, hu))
    }

    /// What is known of a scan that has no DICOM headers, or why its shape rules out a report.
    pub fn facts(&self) -> Result<Facts, Declined> {
        limits::check_enough_slices(self.shape[0])?;
        // A thick coronal stack is as coarse as a thick axial one.
        limits::check_step(self.spacing_mm.into_iter().fold(0.0, f64::max))?;
        Ok(Facts {
            slices: self.shape[0],
            slice_spacing_mm: self.spacing_mm[0],
            slice_thickness_mm: self.spacing_mm[0],
            ..Facts::default()
        })
    }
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
    /// HU are clipped to this range.
    pub window_hu: [f32; 2],
    /// The values that the ends of the window become.
    pub range: [f32; 2],
    /// Whose way of resizing a scan the model learned from.
    #[serde(default, skip_serializing_if = "Sampling::is_default")]
    pub sampling: Sampling,
}

/// Both interpolate linearly and crop around the centre. They differ by less than a voxel, which a
/// network can notice.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sampling {
    /// `interpolate` without aligned corners: the samples are spread a little to span the scan. An
    /// odd voxel is cropped or padded at the end, and padding is the low end of the window.
    #[default]
    Pytorch,
    /// `Resample` and `CropOrPad` on integers: the samples keep their spacing, and lose their
    /// fractions. An odd voxel is cropped or padded at the start, and padding is the lowest sample.
    Torchio,
}

impl Sampling {
    /// The default is left out of JSON, which keeps the hashes in stored caches and runs true.
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
