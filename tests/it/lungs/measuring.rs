//! The measurements, against the phantom's truth and against values worked out on paper.

use std::f64::consts::PI;

use ctscribe::lungs::{Lungs, Measurements};
use ctscribe::phantom::Phantom;
use ctscribe::phantom::Tissue::*;
use ctscribe::volume::Volume;
use itertools::{Itertools, iproduct};

use super::scene::{Scene, is_lung};

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected} ± {tolerance}");
}

/// A block of tissue with two ellipsoids in it: radii of 90, 70 and 55 mm on the right, and 80, 60
/// and 45 mm on the left. `lung_hu` is given the height in mm.
fn ellipsoids(pixel_mm: f64, mut lung_hu: impl FnMut(f64) -> f64) -> Measurements {
    let spacing_mm = [4.0, pixel_mm, pixel_mm];
    let shape = [50, (180.0 / pixel_mm) as usize, (300.0 / pixel_mm) as usize];
    let mm = |axis: usize| {
        (0..shape[axis])
            .map(move |at| (at as f64 + 0.5 - shape[axis] as f64 / 2.0) * spacing_mm[axis])
    };
    let hu = iproduct!(mm(0), mm(1), mm(2)).map(|(z, y, x)| {
        let [rz, ry, rx] = if x < 0.0 { [90.0, 70.0, 55.0] } else { [80.0, 60.0, 45.0] };
        let inside = (z / rz).powi(2) + (y / ry).powi(2) + ((x.abs() - 75.0) / rx).powi(2) < 1.0;
        if inside { lung_hu(z).round() as i16 } else { 50 }
    });
    let volume = Volume { shape, spacing_mm, origin_mm: [0.0; 3], hu: hu.collect() };
    Lungs::find(&volume).unwrap().measurements
}

/// The limit of -400 HU lies halfway between lung and wall, so the filter does not move it.
#[test]
fn the_volumes_are_those_of_the_ellipsoids() {
    let ml = |product_mm3: f64| 4.0 / 3.0 * PI * product_mm3 / 1000.0;
    for pixel_mm in [0.8, 2.0] {
        let found = ellipsoids(pixel_mm, |_| -850.0);
        assert_near(found.right_lung_volume_ml, ml(90.0 * 70.0 * 55.0), 5.0);
        assert_near(found.left_lung_volume_ml, ml(80.0 * 60.0 * 45.0), 5.0);
        assert_near(
            found.lung_volume_ml,
            found.right_lung_volume_ml + found.left_lung_volume_ml,
            1e-9,
        );
    }
}

/// Above a height h, an ellipsoid of radius r has (1 - h/r)² (2 + h/r) / 4 of its volume. On
/// pixels of 4 mm the filter does next to nothing.
#[test]
fn the_densities_are_those_of_a_known_mixture() {
    for (height_mm, perc15_hu) in [(32.0, -970.0), (52.0, -800.0)] {
        let cap = |r: f64| (1.0 - height_mm / r).powi(2) * (2.0 + height_mm / r) / 4.0;
        let (right, left) = (90.0 * 70.0 * 55.0, 80.0 * 60.0 * 45.0);
        let share = (right * cap(90.0) + left * cap(80.0)) / (right + left);
        let found = ellipsoids(4.0, |z| if z > height_mm { -970.0 } else { -800.0 });
        assert_near(found.laa950_percent, 100.0 * share, 0.2);
        assert_near(found.mean_hu, -800.0 - 170.0 * share, 0.5);
        assert_near(found.perc15_hu, perc15_hu, 0.2);
    }
}

/// A Gaussian of s pixels divides white noise by 2 s √π, and 15% of a normal distribution lie more
/// than 1.036 deviations under its mean. The blurred rim is a twentieth of the lung, and brighter.
#[test]
fn the_filter_is_a_gaussian_of_one_millimetre_at_any_pixel_size() {
    let mut rng = fastrand::Rng::with_seed(1);
    for pixel_mm in [0.7, 1.0] {
        let found = ellipsoids(pixel_mm, |_| -800.0 + 500.0 * (rng.f64() - 0.5));
        let deviation_hu = 500.0 / 12_f64.sqrt() / (2.0 / pixel_mm * PI.sqrt());
        assert_near((-800.0 - found.perc15_hu) / deviation_hu, 1.01, 0.04);
    }
}

#[test]
fn the_phantom_is_measured_alike_on_any_grid() {
    for (seed, slices, size) in [(1, 64, 96), (2, 58, 300), (3, 240, 128)] {
        let phantom = Phantom { seed, slices, size, ..Phantom::default() };
        let found = Lungs::find(&phantom.volume()).unwrap().measurements;
        assert_near(found.right_lung_volume_ml / phantom.true_volume_ml(RightLung), 1.0, 0.015);
        assert_near(found.left_lung_volume_ml / phantom.true_volume_ml(LeftLung), 1.0, 0.015);
        assert_near(found.mean_hu, -845.0, 15.0);
    }
}

#[test]
fn airways_and_gas_are_left_out_and_the_bounds_fit_the_mask() {
    let scene = Scene::chest();
    let lungs = scene.assert_measured();
    let counted = scene.voxels().zip(&scene.tissues).filter(|&(voxel, _)| lungs.contains(voxel));
    let (voxels, tissues): (Vec<[usize; 3]>, Vec<_>) = counted.map(|(at, &it)| (at, it)).unzip();
    let strays = tissues.into_iter().filter(|&it| !is_lung(it)).collect_vec();
    assert!(strays.iter().all(|&it| it == Airway), "{strays:?}");
    assert!(strays.len() as f64 * 0.027 < 0.1 * scene.true_ml(Airway), "{}", strays.len());
    for (axis, bounds) in lungs.bounds.iter().enumerate() {
        let ends = voxels.iter().map(|voxel| voxel[axis]).minmax().into_option();
        assert_eq!(ends, Some((bounds.start, bounds.end - 1)));
    }
}

#[test]
fn two_kernels_agree_on_laa950_and_are_ranked_by_their_noise() {
    let [soft, sharp] = [15.0, 90.0].map(|noise_hu| {
        let volume = Phantom { size: 400, noise_hu, ..Phantom::default() }.volume();
        let lungs = Lungs::find(&volume).unwrap();
        assert_near(lungs.noise_hu / noise_hu, 1.0, 0.12);
        lungs.measurements
    });
    // Unfiltered, 13% of the sharp one's lung lies below -950 HU.
    assert_near(sharp.laa950_percent, soft.laa950_percent, 0.2);
}
