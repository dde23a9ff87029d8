//! Whether the scan shows lungs, and all of them.

use itertools::Itertools;

use super::cells::Cells;
use super::edge;
use super::region::{AERATED_HU, Region};
use crate::outcome::{Declined, Reason};

/// The air spaces of a head can pass for lung, but hold less than this.
const MIN_LUNG_ML: f64 = 150.0;
/// The lung in an end slice, against the largest slice. Whole chests have up to 3%, cut ones 15% or more.
const MAX_END_SHARE: f64 = 0.08;
/// The lung that may seem to lie beyond the field of view, against the lung within it. The estimate
/// errs high: at this limit, a real chest has lost about 2%.
const MAX_LOST_SHARE: f64 = 0.1;
/// Lungs fill at least this much of the body's section, unless they are diseased.
const MIN_SECTION_SHARE: f64 = 0.15;
/// The least height of a trachea. Loops of bowel seldom run straight for so long.
const MIN_TRACHEA_MM: f64 = 40.0;
/// The width of the body in view, against the depth of the lungs.
const MIN_WIDTH_PER_DEPTH: f64 = 1.1;

/// The aerated lung in one layer, in cells.
#[derive(Default)]
struct Section {
    area: usize,
    /// With no image below, and with none above.
    ends: [usize; 2],
    /// Next to the room's air: a part of the lung so exposed that it was taken for that.
    exposed: usize,
}

impl Section {
    fn of(cells: &Cells, regions: &[Region], layer: usize) -> Self {
        let (mut section, stride) = (Self::default(), cells.per_layer());
        for cell in layer * stride..(layer + 1) * stride {
            if regions[cell].is_lung() && cells.hu[cell] < AERATED_HU {
                let around = [cell.wrapping_sub(stride), cell + stride]
                    .map(|next| regions.get(next).copied().unwrap_or(Region::Unseen));
                section.area += 1;
                section.exposed += usize::from(around.contains(&Region::Room));
                for (end, next) in section.ends.iter_mut().zip(around) {
                    *end += usize::from(next == Region::Unseen);
                }
            }
        }
        section
    }
}

/// Declines unless the lungs are there and whole.
pub fn check(cells: &Cells, regions: &[Region]) -> Result<(), Declined> {
    let sections = (0..cells.shape[0]).map(|z| Section::of(cells, regions, z)).collect_vec();
    let total = |count: &dyn Fn(&Section) -> usize| sections.iter().map(count).sum::<usize>();
    let ml = cells.ml(total(&|section| section.area));
    if ml < MIN_LUNG_ML {
        return Err(Reason::NotChest.because(format!("the pixels show {ml:.0} ml of aerated lung")));
    }
    let widest = sections.iter().position_max_by_key(|section| section.area).unwrap_or(0);
    let largest = sections[widest].area as f64;

    for (index, end) in ["lower", "upper"].into_iter().enumerate() {
        let share = total(&|section| section.ends[index]) as f64 / largest;
        if share > MAX_END_SHARE {
            return Err(Reason::ChestIncomplete.because(format!(
                "the scan's {end} end cuts the lungs at {:.0}% of their largest area",
                100.0 * share
            )));
        }
    }
    if total(&|section| section.exposed) as f64 > MAX_END_SHARE * largest
        || edge::lost_ml(cells, regions) > MAX_LOST_SHARE * ml
    {
        return Err(Reason::ChestIncomplete.because("the field of view cuts the lungs"));
    }

    let upwards = &regions[widest * cells.per_layer()..];
    let layer = &upwards[..cells.per_layer()];
    if largest < MIN_SECTION_SHARE * body_cells(layer) as f64 && !has_trachea(cells, upwards) {
        return Err(Reason::NotChest.because("the body holds little air, and no trachea above it"));
    }
    if !shows_both_sides(cells, layer) {
        return Err(Reason::ChestIncomplete.because(
            "the chest in view is too narrow for two lungs: one side is cut off, or the patient \
             does not lie as the header says",
        ));
    }
    Ok(())
}

fn body_cells(regions: &[Region]) -> usize {
    let outside = |region| matches!(region, Region::Unseen | Region::Room | Region::Fringe);
    regions.iter().filter(|&&region| !outside(region)).count()
}

fn has_trachea(cells: &Cells, regions: &[Region]) -> bool {
    let layers = regions.chunks(cells.per_layer()).map(|layer| layer.contains(&Region::Airway));
    layers
        .dedup_with_count()
        .any(|(count, airway)| airway && count as f64 * cells.size_mm[0] >= MIN_TRACHEA_MM)
}

/// A lung may be absent or airless, but only an image of its place can tell. An image of one half
/// of the chest is about as wide as its lung is deep.
fn shows_both_sides(cells: &Cells, layer: &[Region]) -> bool {
    let with_lung =
        layer.chunks(cells.shape[2]).filter(|row| row.iter().any(|region| region.is_lung()));
    let widths = with_lung.map(body_cells).collect_vec();
    let depth_mm = widths.len() as f64 * cells.size_mm[1];
    widths
        .into_iter()
        .any(|width| width as f64 * cells.size_mm[2] >= MIN_WIDTH_PER_DEPTH * depth_mm)
}
