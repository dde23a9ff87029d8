//! Finds the lungs from the pixels, checks that they are whole, and measures them.

use serde::{Deserialize, Serialize};

/// Measurements of the aerated lung, with no diagnosis attached.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Measurements {
    /// Both lungs, below -400 HU, without the large airways.
    pub lung_volume_ml: f64,
    /// The patient's left lung.
    pub left_lung_volume_ml: f64,
    /// The patient's right lung.
    pub right_lung_volume_ml: f64,
    /// Mean density, after an in-plane Gaussian of 1 mm.
    pub mean_hu: f64,
    /// The share below -950 HU, after the same filter.
    pub laa950_percent: f64,
    /// The 15th percentile of density, after the same filter.
    pub perc15_hu: f64,
}
