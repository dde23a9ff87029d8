//! A watershed that shares out the air that has no name yet.

use std::collections::VecDeque;

use super::cells::Cells;
use super::region::{AERATED_HU, Region};

/// Within one level, regions advance at the same pace.
const LEVEL_HU: i16 = 50;
/// Darker cells share the first level: among them, density says nothing about walls.
const LOWEST_HU: i16 = -850;
const LEVELS: usize = ((AERATED_HU - LOWEST_HU) / LEVEL_HU) as usize;

/// Grows lungs, airways and gas through the air, darkest cells first, so that they meet on the walls
/// between them. Each takes the `Tissue` that it touches as its rim.
pub fn grow(cells: &Cells, regions: &mut [Region]) {
    let named = |region: Region| region.is_lung() || matches!(region, Region::Airway | Region::Gas);
    let mut queues: [VecDeque<usize>; LEVELS] = Default::default();
    queues[0].extend((0..regions.len()).filter(|&cell| named(regions[cell])));
    for current in 0..LEVELS {
        while let Some(cell) = queues[current].pop_front() {
            for &next in cells.neighbours(cell).as_flattened().iter().flatten() {
                match regions[next] {
                    Region::Air | Region::Fringe => {
                        let level = ((cells.hu[next] - LOWEST_HU).max(0) / LEVEL_HU) as usize;
                        queues[level.max(current)].push_back(next);
                    }
                    Region::Tissue => {}
                    _ => continue,
                }
                regions[next] = regions[cell];
            }
        }
    }
}
