//! Decides which bodies of air are lung.
//!
//! Erosion leaves the core of each, and breaks thin bridges between them. A core is judged by its
//! density, since lung holds tissue and gas does not, and by where it lies.

use std::ops::Range;

use super::cells::Cells;
use super::region::{AERATED_HU, Region};
use super::shapes::{Part, erode, parts};
use super::sides::Midline;

/// In a 5 mm slice the diaphragm can pass for aerated lung, but it stays brighter than this.
const DIAPHRAGM_HU: i16 = -700;
/// A core that is darker on average holds no tissue.
const GAS_HU: f64 = -945.0;
/// Severe emphysema is darker still, but then the lung is large.
const LARGE_CORE_ML: f64 = 700.0;
const LARGE_GAS_HU: f64 = -975.0;
/// Scatter can lift gas up to this, so a darker core must also show vessels.
const LIFTED_GAS_HU: f64 = -910.0;
/// A cell with a small vessel in it is this much brighter than its core.
const VESSEL_HU: f64 = 150.0;
const MIN_VESSEL_SHARE: f64 = 0.0002;
/// Folds of bowel can pass for vessels, so a dark core counts this much in the choice of the largest.
const DARK_WEIGHT: f64 = 0.2;
/// A smaller core goes to whatever its air touches.
const MIN_CORE_ML: f64 = 5.0;
/// This much gas is no bulla, but a pneumothorax, a hernia or the like.
const MAX_BULLA_ML: f64 = 200.0;
/// Level with the gut, or far from the largest core, another needs this share of it to be lung by itself.
const MIN_DOUBTFUL_SHARE: f64 = 0.05;
/// A core that hugs the midline (by this share of its reach) is the other lung's, or an airway.
const MIN_LATERAL_SHARE: f64 = 0.35;
/// How far above the largest core another may lie: one apex can be aerated and the other not.
const ABOVE_MM: f64 = 100.0;
/// Consolidation can part a lung. Further up, or below, a core must be this close to the largest
/// in density, which stool and the cells of the skull are not.
const LIKE_HU: f64 = 75.0;
/// No lung is taller.
const MAX_HEIGHT_MM: f64 = 400.0;

struct Core {
    part: Part,
    ml: f64,
    mean_hu: f64,
    holds_tissue: bool,
    layers: Range<usize>,
    middle_layer: f64,
}

impl Core {
    fn new(cells: &Cells, part: Part) -> Self {
        let ml = cells.ml(part.size);
        let gas_hu = if ml >= LARGE_CORE_ML { LARGE_GAS_HU } else { GAS_HU };
        let mean_hu = part.mean(|cell| cells.hu[cell].into());
        let vessels =
            || part.mean(|cell| f64::from(f64::from(cells.hu[cell]) > mean_hu + VESSEL_HU));
        Self {
            ml,
            mean_hu,
            holds_tissue: mean_hu > LIFTED_GAS_HU
                || (mean_hu > gas_hu && vessels() >= MIN_VESSEL_SHARE),
            layers: part.span(cells.per_layer()),
            middle_layer: part.mean(|cell| (cell / cells.per_layer()) as f64),
            part,
        }
    }

    /// The stomach and the colon reach up beside the lowest third of a lung.
    fn is_level_with_gut(&self, lung: &Self) -> bool {
        self.middle_layer < lung.layers.start as f64 + lung.layers.len() as f64 / 3.0
    }

    fn spans_middle_of(&self, lung: &Self) -> bool {
        self.layers.contains(&(lung.middle_layer as usize))
    }

    fn shares_chest_with(&self, lung: &Self, layer_mm: f64) -> bool {
        let near = lung.layers.start as f64..lung.layers.end as f64 + ABOVE_MM / layer_mm;
        let both = self.layers.start.min(lung.layers.start)..self.layers.end.max(lung.layers.end);
        near.contains(&self.middle_layer)
            || self.spans_middle_of(lung)
            || (self.ml >= MIN_DOUBTFUL_SHARE * lung.ml
                && self.mean_hu > LIFTED_GAS_HU
                && (self.mean_hu - lung.mean_hu).abs() <= LIKE_HU
                && both.len() as f64 * layer_mm <= MAX_HEIGHT_MM)
    }
}

/// The largest core that is surely lung. The others are judged against it.
fn largest_lung<'a>(cores: impl IntoIterator<Item = &'a Core>) -> Option<&'a Core> {
    let weight =
        |core: &Core| core.ml * if core.mean_hu > LIFTED_GAS_HU { 1.0 } else { DARK_WEIGHT };
    cores
        .into_iter()
        .filter(|core| core.holds_tissue)
        .max_by(|a, b| weight(a).total_cmp(&weight(b)))
}

/// Turns the `Air` in the stomach and the colon into `Gas`, before it can be joined to a lung.
pub fn mark_gut(cells: &Cells, regions: &mut [Region]) {
    let cores = cores(cells, &eroded(cells, regions, DIAPHRAGM_HU));
    let Some(main) = largest_lung(&cores) else { return };
    for core in &cores {
        // Without its brighter cells, a dark lung shows no vessels.
        let low = core.is_level_with_gut(main) && !core.spans_middle_of(main);
        if !core.holds_tissue && core.ml >= MIN_CORE_ML && low {
            core.part.fill(regions, Region::Gas);
        }
    }
}

/// Turns cores of `Air` into `RightLung`, `LeftLung` or `Gas`. Doubtful ones, such as bullae, stay.
pub fn mark_lungs(cells: &Cells, midline: &Midline, regions: &mut [Region]) {
    let (mut right, seams) =
        rayon::join(|| eroded(cells, regions, AERATED_HU), || midline.seams(cells, regions));
    let mut left = right.clone();
    let columns = cells.shape[2];
    for (right, left, seam) in
        itertools::izip!(right.chunks_mut(columns), left.chunks_mut(columns), seams)
    {
        right[seam..].fill(false);
        left[..=seam].fill(false);
    }
    let (right, left) = rayon::join(|| cores(cells, &right), || cores(cells, &left));

    let Some(main) = largest_lung(right.iter().chain(&left)) else { return };
    let min_lateral_mm = MIN_LATERAL_SHARE * midline.reach as f64 * cells.size_mm[2];
    for (cores, side) in [(&right, Region::RightLung), (&left, Region::LeftLung)] {
        for core in cores {
            let low = core.is_level_with_gut(main);
            if !core.holds_tissue {
                if low || core.ml > MAX_BULLA_ML {
                    core.part.fill(regions, Region::Gas);
                }
            } else if core.ml >= MIN_CORE_ML
                && (!low || core.ml >= MIN_DOUBTFUL_SHARE * main.ml)
                && core.shares_chest_with(main, cells.size_mm[0])
                && core.part.mean(|cell| midline.distance_mm(cells, cell)) >= min_lateral_mm
            {
                core.part.fill(regions, side);
            }
        }
    }
}

fn eroded(cells: &Cells, regions: &[Region], below_hu: i16) -> Vec<bool> {
    let dark = cells
        .hu
        .iter()
        .zip(regions)
        .map(|(&hu, &region)| (region == Region::Air) & (hu < below_hu));
    erode(dark.collect(), cells.shape)
}

fn cores(cells: &Cells, set: &[bool]) -> Vec<Core> {
    parts(set, cells.shape).into_iter().map(|part| Core::new(cells, part)).collect()
}
