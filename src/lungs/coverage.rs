//! Whether the scan shows lungs, and all of them.

use itertools::Itertools;

use super::cells::Cells;
use super::region::{AERATED_HU, Region};

use crate::outcome::{Declined, Reason};

/// Less than this is not taken for lung at all.
const MIN_TRACE_ML: f64 = 30.0;
/// Whole lungs hold at least this much, from infancy on.
const MIN_WHOLE_ML: f64 = 150.0;
/// The lung in an end slice, against the largest slice. Whole chests have up to 3%, cut ones 15% or more.
const MAX_END_SHARE: f64 = 0.08;
/// The lung surface that may lie on the edge of the field of view, against the largest slice.
const MAX_EDGE_SHARE: f64 = 0.7;
/// The width of the body in view, against the depth of the lungs.
const MIN_WIDTH_PER_DEPTH: f64 = 1.2;

/// Where the aerated lung lies, and where it runs out of view.
struct Extent {
    /// Cells in each layer.
    areas: Vec<usize>,
    /// Cells with no image below them, and with none above.
    ends: [usize; 2],
    /// The surface on the edge of the field of view.
    edge_cm2: f64,
    /// Cells that touch the room's air: a part of the lung so exposed that it was taken for that.
    exposed: usize,
}

impl Extent {
    fn of(cells: &Cells, regions: &[Region]) -> Self {
        let mut extent =
            Self { areas: vec![0; cells.shape[0]], ends: [0; 2], edge_cm2: 0.0, exposed: 0 };
        for cell in (0..regions.len())
            .filter(|&cell| regions[cell].is_lung() && cells.hu[cell] < AERATED_HU)
        {
            extent.areas[cell / cells.per_layer()] += 1;
            let around = cells
                .neighbours(cell)
                .map(|pair| pair.map(|next| next.map_or(Region::Unseen, |next| regions[next])));
            for (end, next) in extent.ends.iter_mut().zip(around[0]) {
                *end += usize::from(next == Region::Unseen);
            }
            extent.exposed += usize::from(around[0].contains(&Region::Room));
            if let Some(axis) =
                [2, 1].into_iter().find(|&axis| around[axis].contains(&Region::Unseen))
            {
                extent.edge_cm2 += cells.face_cm2(axis);
            }
        }
        extent
    }
}

/// Declines unless the lungs are there and whole.
pub fn check(cells: &Cells, regions: &[Region]) -> Result<(), Declined> {
    let Extent { areas, ends, edge_cm2, exposed } = Extent::of(cells, regions);
    let ml = cells.ml(areas.iter().sum());
    let no_lungs =
        || Reason::NotChest.because(format!("the pixels show {ml:.0} ml of aerated lung"));
    if ml < MIN_TRACE_ML {
        return Err(no_lungs());
    }
    let widest = areas.iter().position_max().unwrap_or(0);
    let largest = areas[widest] as f64;
    if edge_cm2 > MAX_EDGE_SHARE * largest * cells.face_cm2(0)
        || exposed as f64 > MAX_END_SHARE * largest
    {
        return Err(Reason::ChestIncomplete.because("the field of view cuts the lungs"));
    }
    for (area, end) in ends.into_iter().zip(["lower", "upper"]) {
        let share = area as f64 / largest;
        if share > MAX_END_SHARE {
            let detail = format!(
                "the scan's {end} end cuts the lungs at {:.0}% of their largest area",
                100.0 * share
            );
            return Err(Reason::ChestIncomplete.because(detail));
        }
    }
    if ml < MIN_WHOLE_ML {
        return Err(no_lungs());
    }
    if !shows_both_sides(cells, &regions[widest * cells.per_layer()..][..cells.per_layer()]) {
        return Err(Reason::ChestIncomplete
            .because("the image is too narrow to hold both sides of the chest"));
    }
    Ok(())
}

/// A lung may be absent or airless, but only an image of its place can tell. An image of one half
/// of the chest is about as wide as its lung is deep.
fn shows_both_sides(cells: &Cells, layer: &[Region]) -> bool {
    let with_lung =
        layer.chunks(cells.shape[2]).filter(|row| row.iter().any(|region| region.is_lung()));
    let in_body =
        |region: &&Region| !matches!(region, Region::Unseen | Region::Room | Region::Fringe);
    let widths: Vec<_> = with_lung.map(|row| row.iter().filter(in_body).count()).collect();
    let depth_mm = widths.len() as f64 * cells.size_mm[1];
    widths
        .into_iter()
        .any(|width| width as f64 * cells.size_mm[2] >= MIN_WIDTH_PER_DEPTH * depth_mm)
}
