//! Decides which bodies of air are lung.
//!
//! Erosion leaves the core of each, and breaks the thin bridges that thick slices make across the
//! diaphragm. A core is judged by its density, since lung holds tissue and gas does not.

use std::ops::Range;

use super::cells::Cells;
use super::region::Region;
use super::shapes::{Part, erode, parts};
use super::sides::Midline;

/// Cells of a core, and all round them, are darker than this.
const CORE_HU: i16 = -500;
/// A core that is darker on average holds no tissue.
const GAS_HU: f64 = -945.0;
/// Severe emphysema is darker still, but then the lung is large.
const LARGE_CORE_ML: f64 = 700.0;
const LARGE_GAS_HU: f64 = -975.0;
/// A smaller core is lung only if air joins it to one.
const MIN_CORE_ML: f64 = 8.0;
/// Level with the gut, a core needs this share of the largest to be lung by itself.
const MIN_LOW_SHARE: f64 = 0.1;
/// A core that hugs the midline (by this share of its reach) is the other lung's, or an airway.
const MIN_LATERAL_SHARE: f64 = 0.35;
/// How far above the largest core another may lie: one apex can be aerated and the other not.
const ABOVE_MM: f64 = 100.0;

struct Core {
    part: Part,
    side: Region,
    holds_tissue: bool,
    lateral: bool,
    layers: Range<usize>,
    middle_layer: f64,
}

/// Turns cores of `Air` into `RightLung`, `LeftLung` or `Gas`. Doubtful ones stay as they are.
pub fn mark(cells: &Cells, midline: &Midline, regions: &mut [Region]) {
    let cores = find(cells, midline, regions);
    let Some(main) =
        cores.iter().filter(|core| core.holds_tissue).max_by_key(|core| core.part.size)
    else {
        return;
    };
    let bottom = main.layers.start as f64;
    let above_gut = bottom + main.layers.len() as f64 / 3.0;
    let top = main.layers.end as f64 + ABOVE_MM / cells.size_mm[0];
    for core in &cores {
        let large = core.part.size as f64 >= MIN_LOW_SHARE * main.part.size as f64;
        let in_chest = (above_gut..top).contains(&core.middle_layer)
            || (large && core.layers.end > main.layers.start);
        if core.holds_tissue && core.lateral && in_chest && cells.ml(core.part.size) >= MIN_CORE_ML
        {
            core.part.fill(regions, core.side);
        } else if core.middle_layer < above_gut && !core.holds_tissue {
            // Higher up it may be a bulla, which belongs to the lung that it touches.
            core.part.fill(regions, Region::Gas);
        }
    }
}

fn find(cells: &Cells, midline: &Midline, regions: &[Region]) -> Vec<Core> {
    let dark =
        cells.hu.iter().zip(regions).map(|(&hu, &region)| (region == Region::Air) & (hu < CORE_HU));
    let (mut right, seams) =
        rayon::join(|| erode(dark.collect(), cells.shape), || midline.seams(cells, regions));
    let mut left = right.clone();
    let columns = cells.shape[2];
    for (right, left, seam) in
        itertools::izip!(right.chunks_mut(columns), left.chunks_mut(columns), seams)
    {
        right[seam..].fill(false);
        left[..=seam].fill(false);
    }

    let describe = |part: Part, side| {
        let gas_hu = if cells.ml(part.size) >= LARGE_CORE_ML { LARGE_GAS_HU } else { GAS_HU };
        let reach_mm = midline.reach as f64 * cells.size_mm[2];
        Core {
            side,
            holds_tissue: part.mean(|cell| cells.hu[cell].into()) > gas_hu,
            lateral: part.mean(|cell| midline.distance_mm(cells, cell))
                >= MIN_LATERAL_SHARE * reach_mm,
            layers: part.span(cells.per_layer()),
            middle_layer: part.mean(|cell| (cell / cells.per_layer()) as f64),
            part,
        }
    };
    let cores = |set: &[bool], side| {
        parts(set, cells.shape).into_iter().map(|part| describe(part, side)).collect()
    };
    let (mut right, left): (Vec<_>, Vec<_>) =
        rayon::join(|| cores(&right, Region::RightLung), || cores(&left, Region::LeftLung));
    right.extend(left);
    right
}
