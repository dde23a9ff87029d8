//! A volume on a model's grid.

use std::path::Path;
use std::{array, fs};

use ctscribe::lungs::Lungs;
use ctscribe::phantom::Phantom;
use ctscribe::volume::Direction::*;
use ctscribe::volume::{Bounds, Grid, Sampling, Volume};
use itertools::{Itertools, iproduct};
use proptest::prelude::*;

use super::images::{read_files, seeded};
use super::syntaxes::{FOLDER, fixture};

const NOTHING: Bounds = [0..0, 0..0, 0..0];

fn grid(shape: [usize; 3], spacing_mm: [f64; 3]) -> Grid {
    let axes = [Superior, Left, Posterior];
    Grid {
        axes,
        shape,
        spacing_mm,
        window_hu: [-1000.0, 200.0],
        range: [-0.449, 0.551],
        sampling: Sampling::Pytorch,
    }
}

/// One sample of the grid, straight from the definition. `None` is padding.
fn sample(volume: &Volume, grid: &Grid, index: [usize; 3]) -> Option<f64> {
    let mut taps = [[(0, 0.0); 2]; 3];
    for (i, (axis, reversed)) in grid.axes.map(|it| it.axis()).into_iter().enumerate() {
        let (voxels, wanted) = (volume.shape[axis], grid.shape[i]);
        let resized = (voxels as f64 * volume.spacing_mm[axis] / grid.spacing_mm[i]) as usize;
        let kept = resized.min(wanted);
        let inside = index[i].checked_sub((wanted - kept) / 2).filter(|&it| it < kept)?;
        let centre = (inside + (resized - kept) / 2) as f64 + 0.5;
        let at = (centre * voxels as f64 / resized as f64 - 0.5).clamp(0.0, (voxels - 1) as f64);
        taps[axis] =
            [(at.floor(), 1.0 - at.fract()), (at.ceil(), at.fract())].map(|(at, weight)| {
                (if reversed { voxels - 1 - at as usize } else { at as usize }, weight)
            });
    }
    let hu: f64 = iproduct!(taps[0], taps[1], taps[2])
        .map(|((z, a), (y, b), (x, c))| {
            f64::from(volume.hu[(z * volume.shape[1] + y) * volume.shape[2] + x]) * a * b * c
        })
        .sum();
    Some((hu.clamp(-1000.0, 200.0) + 1000.0) / 1200.0 - 0.449)
}

#[test]
fn the_result_is_that_of_pytorch() {
    let volume = read_files(vec![fixture("explicit")]).unwrap();
    let found = volume.resample(&grid([16, 18, 9], [1.5, 0.75, 1.3]), &NOTHING);
    let expected = fs::read(Path::new(FOLDER).join("resampled.f32")).unwrap();
    let expected: Vec<f32> = bytemuck::pod_collect_to_vec(&expected);
    for (found, expected) in found.into_iter().zip_eq(expected) {
        assert!((found - expected).abs() < 1e-5, "{found} for {expected}");
    }
}

/// The values are those of TorchIO 1.2's `Resample(2)` and `CropOrPad(n, padding_mode="minimum")`.
#[test]
fn torchio_keeps_the_spacing_drops_fractions_and_pads_first_with_the_minimum() {
    let hu = vec![-90, -45, 10, 21, 50, 50, 77];
    let volume = Volume { shape: [7, 1, 1], spacing_mm: [1.25, 2.0, 2.0], origin_mm: [0.0; 3], hu };
    let resampled = |samples| {
        let (sampling, window_hu) = (Sampling::Torchio, [-1024.0, 1024.0]);
        let grid = grid([samples, 1, 1], [2.0; 3]);
        volume.resample(&Grid { sampling, window_hu, range: window_hu, ..grid }, &NOTHING)
    };
    assert_eq!(resampled(7), [-63.0, -63.0, -63.0, 12.0, 44.0, 60.0, -63.0]);
    assert_eq!(resampled(3), [12.0, 44.0, 60.0]);
}

#[test]
fn the_crop_moves_only_as_far_as_it_must() {
    let hu = (0..100).map(|slice| slice * 12 - 1000).collect();
    let volume = Volume { shape: [100, 1, 1], spacing_mm: [1.0; 3], origin_mm: [0.0; 3], hu };
    let first_slice = |up, keep| {
        let grid = Grid { axes: [up, Left, Posterior], ..grid([40, 1, 1], [1.0; 3]) };
        let lowest = volume.resample(&grid, &[keep, 0..1, 0..1]).into_iter().reduce(f32::min);
        ((lowest.unwrap() + 0.449) * 100.0).round()
    };
    for up in [Superior, Inferior] {
        assert_eq!(first_slice(up, 0..0), 30.0);
        assert_eq!(first_slice(up, 30..70), 30.0);
        assert_eq!(first_slice(up, 60..95), 55.0);
        assert_eq!(first_slice(up, 5..20), 5.0);
        assert_eq!(first_slice(up, 45..100), 45.0);
    }
}

#[test]
fn the_window_holds_the_lungs_of_a_scan_down_to_the_pelvis() {
    let phantom = Phantom { slices: 144, scanned_mm: -504.0..144.0, ..Phantom::default() };
    let volume = phantom.volume();
    let bounds = Lungs::find(&volume).unwrap().bounds;
    let grid = grid([80, 96, 96], volume.spacing_mm);
    let lung_samples = |grid: &Grid, keep| {
        let is_lung = |value: &f32| (-0.34..-0.31).contains(value);
        volume.resample(grid, keep).into_iter().filter(is_lung).count() as f64
    };
    let all = lung_samples(&Grid { shape: volume.shape, ..grid.clone() }, &NOTHING);
    assert!(lung_samples(&grid, &bounds) > 0.999 * all);
    assert!(lung_samples(&grid, &NOTHING) < 0.8 * all);
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_grid_is_trilinear_and_padded_with_exactly_the_floor(
        [shape, grid_shape] in prop::array::uniform2(prop::array::uniform3(4_usize..40)),
        [spacing_mm, grid_mm] in prop::array::uniform2(prop::array::uniform3(0.5..2.0)),
        pairs in Just([[Superior, Inferior], [Posterior, Anterior], [Left, Right]]).prop_shuffle(),
        ways in prop::array::uniform3(0_usize..2),
    ) {
        let mut rng = fastrand::Rng::with_seed(1);
        let hu = (0..shape.iter().product::<usize>()).map(|_| rng.i16(-1400..600)).collect();
        let volume = Volume { shape, spacing_mm, origin_mm: [0.0; 3], hu };
        let grid = Grid { axes: array::from_fn(|i| pairs[i][ways[i]]), ..grid(grid_shape, grid_mm) };
        let indices = iproduct!(0..grid_shape[0], 0..grid_shape[1], 0..grid_shape[2]);
        for (index, found) in indices.zip_eq(volume.resample(&grid, &NOTHING)) {
            match sample(&volume, &grid, index.into()) {
                Some(expected) => prop_assert!((f64::from(found) - expected).abs() < 1e-4),
                None => prop_assert_eq!(found, grid.range[0]),
            }
        }
    }
}
