//! Tells the air in the body from the air round it, one layer at a time.
//!
//! Filling the holes of the body would lose a lung that touches the edge of the field of view, and
//! would take in the hollow of a table. So air is inside if thick tissue flanks enough of it.

use std::ops::Range;

use rayon::prelude::*;

use super::cells::Cells;
use super::region::{AERATED_HU, Region};
use super::shapes::{Part, erode, parts};

/// Padding is no denser than air.
const PADDING_HU: i16 = -1000;
/// Thick tissue below this share of the layer's largest piece is a rail, a cable or the like.
const MIN_BODY_SHARE: f64 = 0.15;
/// How much of a pocket of air must be flanked, if tissue closes it in.
const MIN_FLANKED_CLOSED: f64 = 0.25;
/// The same, if it lies open to the edge of the field of view.
const MIN_FLANKED_OPEN: f64 = 0.5;
/// A pocket lies open if that edge is this share of its outline. The room's air has about half.
const OPEN_SHARE: f64 = 0.3;
/// A larger pocket outside the body is the room's.
const MAX_FRINGE_CM2: f64 = 40.0;

/// Makes each cell `Unseen`, `Room`, `Tissue`, `Air` or `Fringe`.
pub fn outline(cells: &Cells) -> Vec<Region> {
    let mut regions = vec![Region::Tissue; cells.hu.len()];
    let layers =
        regions.par_chunks_mut(cells.per_layer()).zip(cells.hu.par_chunks(cells.per_layer()));
    layers.for_each(|(regions, hu)| outline_layer(cells, hu, regions));
    regions
}

fn outline_layer(cells: &Cells, hu: &[i16], regions: &mut [Region]) {
    let shape = cells.layer_shape();
    let seen = field_of_view(hu, shape);

    let flanked = flanked(hu, &seen, shape);
    for (region, &seen) in regions.iter_mut().zip(&seen) {
        *region = if seen { Region::Tissue } else { Region::Unseen };
    }
    let air: Vec<_> = hu.iter().zip(&seen).map(|(&hu, &seen)| seen & (hu < AERATED_HU)).collect();
    for pocket in parts(&air, shape) {
        let needed =
            if is_open(&pocket, &seen, shape) { MIN_FLANKED_OPEN } else { MIN_FLANKED_CLOSED };
        let inside = pocket.cells().filter(|&cell| flanked[cell]).count() as f64
            >= needed * pocket.size as f64;
        let region = if inside {
            Region::Air
        } else if pocket.size as f64 * cells.face_cm2(0) > MAX_FRINGE_CM2 {
            Region::Room
        } else {
            Region::Fringe
        };
        pocket.fill(regions, region);
    }
}

/// The cells with no padding in them. Padding may have the value of air, but it has no noise.
fn field_of_view(hu: &[i16], shape @ [_, rows, columns]: [usize; 3]) -> Vec<bool> {
    let mut flat = Vec::with_capacity(hu.len());
    for y in 0..rows {
        let [above, row, below] =
            [y.saturating_sub(1), y, (y + 1).min(rows - 1)].map(|y| &hu[y * columns..][..columns]);
        flat.extend(row.iter().enumerate().map(|(x, &hu)| {
            let beside = (row[x.saturating_sub(1)] == hu) | (row[(x + 1).min(columns - 1)] == hu);
            (hu <= PADDING_HU) & beside & ((above[x] == hu) | (below[x] == hu))
        }));
    }
    let mut seen = vec![true; hu.len()];
    for padding in parts(&flat, shape).iter().filter(|part| reaches_border(part, shape)) {
        padding.fill(&mut seen, false);
    }
    // Half-padded cells look like a ring of air, which would join a lung to the room.
    erode(seen, shape)
}

fn reaches_border(part: &Part, [_, rows, columns]: [usize; 3]) -> bool {
    let span = part.span(columns);
    span.start == 0
        || span.end == rows
        || part.runs.iter().any(|run| run.start % columns == 0 || run.end % columns == 0)
}

/// Samples the pocket's outline at the ends of its runs.
fn is_open(pocket: &Part, seen: &[bool], [_, _, columns]: [usize; 3]) -> bool {
    let open_ends = |run: &Range<usize>| {
        usize::from(run.start.is_multiple_of(columns) || !seen[run.start - 1])
            + usize::from(run.end.is_multiple_of(columns) || !seen[run.end])
    };
    pocket.runs.iter().map(open_ends).sum::<usize>() as f64
        >= OPEN_SHARE * 2.0 * pocket.runs.len() as f64
}

/// The cells that have the body on both sides, along their row or along their column.
fn flanked(hu: &[i16], seen: &[bool], shape @ [_, rows, columns]: [usize; 3]) -> Vec<bool> {
    // A chest wall that the field of view has thinned may go on beyond it.
    let mut thick =
        erode(hu.iter().zip(seen).map(|(&hu, &seen)| !seen | (hu >= AERATED_HU)).collect(), shape);
    thick.iter_mut().zip(seen).for_each(|(thick, seen)| *thick &= seen);
    let thick = parts(&thick, shape);
    let largest = thick.iter().map(|part| part.size).max().unwrap_or(0);
    let body = thick.iter().filter(|part| part.size as f64 >= MIN_BODY_SHARE * largest as f64);

    let nothing = Range { start: usize::MAX, end: 0 };
    let (mut across, mut down) = (vec![nothing.clone(); rows], vec![nothing; columns]);
    for run in body.flat_map(|part| &part.runs) {
        let (y, x) = (run.start / columns, run.start % columns);
        across[y] = across[y].start.min(x)..across[y].end.max(x + run.len());
        for down in &mut down[x..x + run.len()] {
            *down = down.start.min(y)..down.end.max(y + 1);
        }
    }
    let mut flanked = Vec::with_capacity(hu.len());
    for (y, across) in across.iter().enumerate() {
        flanked.extend(
            down.iter().enumerate().map(|(x, down)| across.contains(&x) | down.contains(&y)),
        );
    }
    flanked
}
