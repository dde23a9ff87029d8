//! A prepared volume in 16 bits a voxel, without the air and padding at the ends of its lines.

use itertools::Itertools;

use crate::volume::Grid;

const TOP: f32 = u16::MAX as f32;

/// Each line is the counts of voxels skipped and kept, as u32, and then the kept ones, as u16.
pub fn pack(volume: &[f32], grid: &Grid) -> Vec<u8> {
    let [floor, ceiling] = grid.range;
    let gain = TOP / (ceiling - floor);
    let mut bytes = Vec::with_capacity(2 * volume.len());
    for line in volume.chunks_exact(grid.shape[2]) {
        let end = line.iter().rposition(|&value| value != floor).map_or(0, |last| last + 1);
        let start = line[..end].iter().position(|&value| value != floor).unwrap_or(0);
        bytes.extend([start, end - start].iter().flat_map(|&count| (count as u32).to_le_bytes()));
        let levels = line[start..end].iter().map(|value| ((value - floor) * gain + 0.5) as u16);
        bytes.extend(levels.flat_map(u16::to_le_bytes));
    }
    bytes
}

/// `None` unless the bytes fill the grid exactly.
pub fn unpack(mut bytes: &[u8], grid: &Grid) -> Option<Vec<f32>> {
    let [floor, ceiling] = grid.range;
    let step = (ceiling - floor) / TOP;
    let mut volume = vec![floor; grid.shape.iter().product()];
    for line in volume.chunks_exact_mut(grid.shape[2]) {
        let counts = bytes.split_off(..8)?.as_chunks().0.iter();
        let (start, kept) = counts.map(|&it| u32::from_le_bytes(it) as usize).collect_tuple()?;
        let levels = bytes.split_off(..2 * kept)?.as_chunks().0;
        for (value, &level) in line.get_mut(start..start + kept)?.iter_mut().zip(levels) {
            *value = f32::from(u16::from_le_bytes(level)) * step + floor;
        }
    }
    bytes.is_empty().then_some(volume)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::volume::Direction::{Left, Posterior, Superior};

    const GRID: Grid = Grid {
        axes: [Superior, Left, Posterior],
        shape: [2, 3, 4],
        spacing_mm: [1.0; 3],
        window_hu: [-1000.0, 200.0],
        range: [-0.449, 0.551],
        sampling: crate::volume::Sampling::Pytorch,
    };

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn air_is_exact_and_the_rest_is_within_a_hundredth_of_a_unit(
            volume in prop::collection::vec(prop_oneof![Just(-0.449), -0.449f32..=0.551], 24),
        ) {
            let bytes = pack(&volume, &GRID);
            for (before, after) in volume.iter().zip_eq(unpack(&bytes, &GRID).unwrap()) {
                let room_hu = if *before == GRID.range[0] { 0.0 } else { 0.01 };
                prop_assert!((before - after).abs() * 1200.0 <= room_hu);
            }
            prop_assert!(unpack(&bytes[..bytes.len() - 1], &GRID).is_none());
        }
    }
}
