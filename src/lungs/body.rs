//! Tells the air in the body from the air round it.
//!
//! Filling the holes of the body would lose a lung that touches the edge of the field of view, and
//! would take in the hollow of a table. So air is inside if thick tissue flanks enough of it,
//! or if it continues the inside air of the next layer.

use std::ops::Range;

use rayon::prelude::*;

use super::cells::Cells;
use super::region::{AERATED_HU, Region};
use super::shapes::{Part, erode, parts};

/// Padding is no denser than air.
const PADDING_HU: i16 = -1000;
/// Thick tissue below this share of the layer's largest piece is a rail, a cable or the like.
const MIN_BODY_SHARE: f64 = 0.15;
/// A pocket of air is inside if this much of it has the body on all four sides.
const MIN_SURROUNDED: f64 = 0.25;
/// Or if this much has it in front and behind, as a lung that is cut at the side does. Left and
/// right would not do: the arms flank the mattress.
const MIN_FLANKED: f64 = 0.5;
/// A pocket with less of itself in rows that hold tissue reaches round the body, so it is outside.
const MIN_FRAMED: f64 = 0.8;
/// A larger pocket outside the body is the room's.
const MAX_FRINGE_CM2: f64 = 40.0;
/// How much of a pocket must lie against inside air to continue it.
const MIN_CONTINUED: f64 = 0.6;

/// Makes each cell `Unseen`, `Room`, `Tissue`, `Air` or `Fringe`.
pub fn outline(cells: &Cells) -> Vec<Region> {
    let mut regions = vec![Region::Tissue; cells.hu.len()];
    let layers =
        regions.par_chunks_mut(cells.per_layer()).zip(cells.hu.par_chunks(cells.per_layer()));
    let doubtful: Vec<_> = layers.map(|(regions, hu)| outline_layer(cells, hu, regions)).collect();

    let upwards = (1..cells.shape[0]).map(|layer| (layer - 1, layer));
    for (from, to) in upwards.clone().chain(upwards.rev().map(|(below, above)| (above, below))) {
        for pocket in &doubtful[to] {
            let next = &regions[from * cells.per_layer()..];
            let inside = |run: &Range<usize>| {
                next[run.clone()].iter().filter(|&&region| region == Region::Air).count()
            };
            let continued: usize = pocket.runs.iter().map(inside).sum();
            if continued as f64 >= MIN_CONTINUED * pocket.size as f64 {
                pocket.fill(&mut regions[to * cells.per_layer()..], Region::Air);
            }
        }
    }
    regions
}

/// Returns the doubtful pockets of air: framed by the body but, by this layer alone, outside.
fn outline_layer(cells: &Cells, hu: &[i16], regions: &mut [Region]) -> Vec<Part> {
    let shape = cells.layer_shape();
    let seen = field_of_view(hu, shape);

    let body = Spans::of(hu, &seen, shape);
    for (region, &seen) in regions.iter_mut().zip(&seen) {
        *region = if seen { Region::Tissue } else { Region::Unseen };
    }
    let air: Vec<_> = hu.iter().zip(&seen).map(|(&hu, &seen)| seen & (hu < AERATED_HU)).collect();
    let mut pockets = parts(&air, shape);
    pockets.retain(|pocket| {
        let [framed, flanked, surrounded] = body.shares(pocket);
        let inside =
            framed >= MIN_FRAMED && (surrounded >= MIN_SURROUNDED || flanked >= MIN_FLANKED);
        let region = if inside {
            Region::Air
        } else if pocket.size as f64 * cells.face_cm2(0) > MAX_FRINGE_CM2 {
            Region::Room
        } else {
            Region::Fringe
        };
        pocket.fill(regions, region);
        !inside && framed >= MIN_FRAMED
    });
    pockets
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

/// From the body's first cell to its last, in each row and each column of a layer.
struct Spans {
    across: Vec<Range<usize>>,
    down: Vec<Range<usize>>,
    /// For each row. Thin tissue counts here.
    has_tissue: Vec<bool>,
}

impl Spans {
    fn of(hu: &[i16], seen: &[bool], shape @ [_, rows, columns]: [usize; 3]) -> Self {
        // A chest wall that the field of view has thinned may go on beyond it.
        let mut thick = erode(
            hu.iter().zip(seen).map(|(&hu, &seen)| !seen | (hu >= AERATED_HU)).collect(),
            shape,
        );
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
        let has_tissue = hu.chunks(columns).map(|row| row.iter().any(|&hu| hu >= AERATED_HU));
        Self { across, down, has_tissue: has_tissue.collect() }
    }

    /// How much of a pocket lies in rows that hold tissue, how much has the body in
    /// front and behind, and how much has it on all four sides.
    fn shares(&self, pocket: &Part) -> [f64; 3] {
        let mut counts = [0; 3];
        for run in &pocket.runs {
            let (y, first) = (run.start / self.down.len(), run.start % self.down.len());
            let across = &self.across[y];
            for (x, down) in (first..).zip(&self.down[first..][..run.len()]) {
                counts[0] += usize::from(self.has_tissue[y]);
                counts[1] += usize::from(down.contains(&y));
                counts[2] += usize::from(down.contains(&y) & across.contains(&x));
            }
        }
        counts.map(|count| count as f64 / pocket.size as f64)
    }
}
