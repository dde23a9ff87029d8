//! How much lung lies beyond the edge of the field of view.
//!
//! The area of contact cannot tell: a flat side that touches the edge has as much as a deep cut.
//! But a lung that only touches narrows fast on its way to the edge, and one that is cut does not.

use rayon::prelude::*;

use super::cells::Cells;
use super::region::Region;
use super::shapes::{erode, parts};

/// The narrowing is measured over this many cells.
const BAND: u8 = 4;
/// How far a lung that does not narrow is taken to go on.
const MAX_BEYOND_MM: f64 = 60.0;

/// Continues each place of contact as a cap, whose sections shrink at the rate seen inside the edge.
pub fn lost_ml(cells: &Cells, regions: &[Region]) -> f64 {
    let mut depths = vec![u8::MAX; regions.len()];
    let layers =
        depths.par_chunks_mut(cells.per_layer()).zip(regions.par_chunks(cells.per_layer()));
    layers.for_each(|(depths, regions)| mark_depths(cells, regions, depths));
    if !depths.contains(&0) {
        return 0.0;
    }
    let band: Vec<_> = depths.iter().map(|&depth| depth <= BAND).collect();
    let lost = parts(&band, cells.shape).into_iter().map(|contact| {
        let [outer, inner] =
            [0, BAND].map(|depth| contact.cells().filter(|&cell| depths[cell] == depth).count());
        let beyond = f64::from(BAND) * outer as f64 / inner.saturating_sub(outer).max(1) as f64;
        cells.ml(outer) * beyond.min(MAX_BEYOND_MM / cells.size_mm[2]) / 2.0
    });
    lost.sum()
}

/// Gives the lung in the band of one layer its distance from the edge, in cells.
fn mark_depths(cells: &Cells, regions: &[Region], depths: &mut [u8]) {
    if !regions.iter().any(|region| region.is_lung()) {
        return;
    }
    let shape @ [_, rows, columns] = cells.layer_shape();
    let mut inside: Vec<_> = regions.iter().map(|&region| region != Region::Unseen).collect();
    for depth in 0..=BAND {
        let mut deeper = erode(inside.clone(), shape);
        deeper[..columns].fill(false);
        deeper[(rows - 1) * columns..].fill(false);
        deeper.chunks_mut(columns).for_each(|row| (row[0], row[columns - 1]) = (false, false));
        for (found, region, &inside, &deeper) in
            itertools::izip!(&mut *depths, regions, &inside, &deeper)
        {
            *found = if region.is_lung() & inside & !deeper { depth } else { *found };
        }
        inside = deeper;
    }
}
