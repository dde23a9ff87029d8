//! Finds the lungs from the pixels, checks that they are whole, and measures them.
//!
//! The lungs are found on a grid of cells of about 3 mm, and measured at full resolution within
//! those cells. `docs/lungs.md` gives the method and its limits.

mod airways;
mod body;
mod cells;
mod cores;
mod coverage;
mod edge;
mod flood;
mod mask;
mod measure;
mod noise;
mod region;
mod shapes;
mod sides;
mod smooth;

use serde::{Deserialize, Serialize};

use crate::outcome::{Declined, Reason};
use crate::volume::{Bounds, Volume};
use cells::Cells;
use mask::Mask;
use sides::Midline;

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

/// Whole lungs, found in a volume.
#[derive(Debug, Clone)]
pub struct Lungs {
    /// Their volumes and densities.
    pub measurements: Measurements,
    /// The smallest box of voxels that holds them.
    pub bounds: Bounds,
    /// The noise in the soft tissue of the chest. Of one study's series, the softest has the least.
    pub noise_hu: f64,
    mask: Mask,
}

impl Lungs {
    /// Finds and measures the lungs, or declines as `not-chest` or `chest-incomplete`.
    pub fn find(volume: &Volume) -> Result<Self, Declined> {
        let nothing = || Reason::NotChest.because("the pixels show no aerated lung");
        if volume.hu.is_empty() {
            return Err(nothing());
        }
        let cells = Cells::of(volume);
        let mut regions = body::outline(&cells);
        let midline = Midline::find(&cells, &regions);
        airways::mark(&cells, &midline, &mut regions);
        cores::mark_gut(&cells, &mut regions);
        cores::mark_lungs(&cells, &midline, &mut regions);
        flood::grow(&cells, &mut regions);
        coverage::check(&cells, &regions)?;

        let (measurements, mask) = measure::measure(volume, &cells, &regions);
        let bounds = mask.bounds().ok_or_else(nothing)?;
        let noise_hu = noise::estimate_hu(volume, &cells, bounds[0].clone());
        Ok(Self { measurements, bounds, noise_hu, mask })
    }

    /// Whether a voxel, as z, y, x, was counted as aerated lung. Vessels and large airways were not.
    pub fn contains(&self, voxel: [usize; 3]) -> bool {
        self.mask.contains(voxel)
    }
}
