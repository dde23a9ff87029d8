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
/// A smaller core goes to whatever its air touches.
const MIN_CORE_ML: f64 = 5.0;
/// This much gas is no bulla, but a pneumothorax, a hernia or the like.
const MAX_BULLA_ML: f64 = 200.0;
/// Level with the gut, a core needs this share of the largest to be lung by itself.
const MIN_LOW_SHARE: f64 = 0.05;
/// A core that hugs the midline (by this share of its reach) is the other lung's, or an airway.
const MIN_LATERAL_SHARE: f64 = 0.35;
/// How far above the largest core another may lie: one apex can be aerated and the other not.
const ABOVE_MM: f64 = 100.0;

struct Core {
    part: Part,
    ml: f64,
    holds_tissue: bool,
    layers: Range<usize>,
    middle_layer: f64,
}

impl Core {
    fn new(cells: &Cells, part: Part) -> Self {
        let ml = cells.ml(part.size);
        let gas_hu = if ml >= LARGE_CORE_ML { LARGE_GAS_HU } else { GAS_HU };
        Self {
            ml,
            holds_tissue: part.mean(|cell| cells.hu[cell].into()) > gas_hu,
            layers: part.span(cells.per_layer()),
            middle_layer: part.mean(|cell| (cell / cells.per_layer()) as f64),
            part,
        }
    }

    /// The stomach and the colon reach up beside the lowest third of a lung.
    fn is_level_with_gut(&self, lung: &Self) -> bool {
        self.middle_layer < lung.layers.start as f64 + lung.layers.len() as f64 / 3.0
    }
}

/// Turns the `Air` in the stomach and the colon into `Gas`, before it can be joined to a lung.
pub fn mark_gut(cells: &Cells, regions: &mut [Region]) {
    let cores = cores(cells, &eroded(cells, regions, DIAPHRAGM_HU));
    let Some(main) = cores.iter().max_by_key(|core| core.part.size) else { return };
    for core in &cores {
        if !core.holds_tissue && core.ml >= MIN_CORE_ML && core.is_level_with_gut(main) {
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

    let with_tissue = right.iter().chain(&left).filter(|core| core.holds_tissue);
    let Some(main) = with_tissue.max_by_key(|core| core.part.size) else { return };
    let chest = main.layers.start as f64..main.layers.end as f64 + ABOVE_MM / cells.size_mm[0];
    let min_lateral_mm = MIN_LATERAL_SHARE * midline.reach as f64 * cells.size_mm[2];
    for (cores, side) in [(&right, Region::RightLung), (&left, Region::LeftLung)] {
        for core in cores {
            let low = core.is_level_with_gut(main);
            if !core.holds_tissue {
                if low || core.ml > MAX_BULLA_ML {
                    core.part.fill(regions, Region::Gas);
                }
            } else if core.ml >= MIN_CORE_ML
                && (!low || core.ml >= MIN_LOW_SHARE * main.ml)
                && chest.contains(&core.middle_layer)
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
