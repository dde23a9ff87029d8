//! The trachea and the main bronchi: a tall stack of small, black sections near the midline.

use rayon::prelude::*;

use super::cells::Cells;
use super::region::Region;
use super::shapes::parts;
use super::sides::Midline;

/// A wall of 1 to 2 mm lifts its cells above this, and so parts an airway from the lung beside it.
const WALL_HU: i16 = -800;
/// A section is darker than this on average, with the cells at its wall.
const SECTION_HU: f64 = -900.0;
/// A cell that holds nothing but air.
const LUMEN_HU: i16 = -930;
/// The largest section is the oblique cut through the carina.
const MAX_SECTION_CM2: f64 = 10.0;
const MAX_OFF_MIDLINE_MM: f64 = 45.0;
/// The tip of a lung is small and dark too, but not for this long.
const MIN_HEIGHT_MM: f64 = 25.0;
/// How far the bronchi are followed past the last section. This bounds a leak into emphysema.
const BRONCHUS_MM: f64 = 20.0;

/// Turns the `Air` of the large airways into `Airway`.
pub fn mark(cells: &Cells, midline: &Midline, regions: &mut [Region]) {
    let per_layer = cells.per_layer();
    let mut sections = vec![false; regions.len()];
    let layers = (
        sections.par_chunks_mut(per_layer),
        cells.hu.par_chunks(per_layer),
        regions.par_chunks(per_layer),
    );
    layers.into_par_iter().for_each(|(sections, hu, regions)| {
        let dark: Vec<_> = hu
            .iter()
            .zip(regions)
            .map(|(&hu, &region)| (region == Region::Air) & (hu < WALL_HU))
            .collect();
        for part in parts(&dark, cells.layer_shape()) {
            if part.size as f64 * cells.face_cm2(0) <= MAX_SECTION_CM2
                && part.mean(|cell| hu[cell].into()) < SECTION_HU
                && part.mean(|cell| midline.distance_mm(cells, cell)) <= MAX_OFF_MIDLINE_MM
            {
                part.fill(sections, true);
            }
        }
    });

    let mut front = Vec::new();
    for stack in parts(&sections, cells.shape) {
        if stack.span(per_layer).len() as f64 * cells.size_mm[0] >= MIN_HEIGHT_MM {
            stack.fill(regions, Region::Airway);
            front.extend(stack.cells());
        }
    }
    for _ in 0..(BRONCHUS_MM / cells.size_mm[2]) as usize {
        let reached =
            std::mem::take(&mut front).into_iter().flat_map(|cell| cells.neighbours(cell));
        for cell in reached.flatten().flatten() {
            if regions[cell] == Region::Air && cells.hu[cell] < LUMEN_HU {
                regions[cell] = Region::Airway;
                front.push(cell);
            }
        }
        if front.is_empty() {
            break;
        }
    }
}
