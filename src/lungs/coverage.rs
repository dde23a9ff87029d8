//! Whether the scan shows lungs, and all of them.

use super::cells::Cells;
use super::region::{AERATED_HU, Region};
use super::sides::Midline;
use crate::outcome::{Declined, Reason};

/// Less than this is not taken for lung at all.
const MIN_TRACE_ML: f64 = 30.0;
/// Whole lungs hold at least this much, from infancy on.
const MIN_WHOLE_ML: f64 = 150.0;
/// The lung in an end slice, against the largest slice. Whole chests have up to 3%, cut ones 15% or more.
const MAX_END_SHARE: f64 = 0.08;
/// The lung surface that may lie on the edge of the field of view, against the largest slice.
const MAX_EDGE_SHARE: f64 = 0.5;

/// Declines unless the lungs are there and whole.
pub fn check(cells: &Cells, midline: &Midline, regions: &[Region]) -> Result<(), Declined> {
    let mut areas = vec![0_usize; cells.shape[0]];
    let mut ends = [0_usize; 2];
    let mut edge_cm2 = 0.0;
    // The room touches a lung only where part of that lung was too exposed to count as inside.
    let hidden = |cell: Option<usize>| {
        cell.is_none_or(|cell| matches!(regions[cell], Region::Unseen | Region::Room))
    };
    for cell in
        (0..regions.len()).filter(|&cell| regions[cell].is_lung() && cells.hu[cell] < AERATED_HU)
    {
        areas[cell / cells.per_layer()] += 1;
        let neighbours = cells.neighbours(cell);
        for (end, next) in ends.iter_mut().zip(neighbours[0]) {
            *end += usize::from(hidden(next));
        }
        if let Some(axis) =
            [2, 1].into_iter().find(|&axis| neighbours[axis].into_iter().any(hidden))
        {
            edge_cm2 += cells.face_cm2(axis);
        }
    }

    let ml = cells.ml(areas.iter().sum());
    let no_lungs =
        || Reason::NotChest.because(format!("the pixels show {ml:.0} ml of aerated lung"));
    if ml < MIN_TRACE_ML {
        return Err(no_lungs());
    }
    let largest = areas.into_iter().max().unwrap_or(0) as f64;
    if edge_cm2 > MAX_EDGE_SHARE * largest * cells.face_cm2(0) {
        let detail = format!("the field of view cuts the lungs over {edge_cm2:.0} cm2");
        return Err(Reason::ChestIncomplete.because(detail));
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
    check_both_sides_in_view(cells, midline, regions)
}

/// A lung may be absent or airless, but only an image of its place can tell.
fn check_both_sides_in_view(
    cells: &Cells,
    midline: &Midline,
    regions: &[Region],
) -> Result<(), Declined> {
    let columns = cells.shape[2];
    let places = [
        (Region::RightLung, midline.column.checked_sub(midline.reach), "right"),
        (
            Region::LeftLung,
            Some(midline.column + midline.reach).filter(|&column| column < columns),
            "left",
        ),
    ];
    for (lung, column, side) in places {
        let in_view = |column: usize| {
            regions[column..].iter().step_by(columns).any(|&region| region == Region::Tissue)
        };
        if !column.is_some_and(in_view) && !regions.contains(&lung) {
            return Err(Reason::ChestIncomplete
                .because(format!("the field of view leaves out the {side} chest")));
        }
    }
    Ok(())
}
