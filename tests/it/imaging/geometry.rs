//! Every voxel lands where it lay in the patient.

use ctscribe::lungs::Lungs;
use ctscribe::phantom::{Phantom, Tissue};
use ctscribe::volume::Volume;
use dicom_dictionary_std::{tags, uids};
use glam::{DQuat, DVec3, Vec3Swizzles};
use itertools::iproduct;
use proptest::prelude::*;

use super::images::*;

/// The directions across and down an image, for each way to lay it on the patient's x and y.
fn orientations() -> Vec<[DVec3; 2]> {
    let axes = [[DVec3::X, DVec3::Y], [DVec3::Y, DVec3::X]];
    let signs = [1.0, -1.0];
    iproduct!(axes, signs, signs).map(|([across, down], a, b)| [across * a, down * b]).collect()
}

/// The value of the nearest voxel.
fn hu_at(volume: &Volume, point_mm: DVec3) -> f64 {
    let index = (point_mm.zyx() - DVec3::from(volume.origin_mm)) / DVec3::from(volume.spacing_mm);
    let [z, y, x] =
        [0, 1, 2].map(|axis| (index[axis].round() as usize).min(volume.shape[axis] - 1));
    volume.hu[(z * volume.shape[1] + y) * volume.shape[2] + x].into()
}

/// The phantom's own grid, with the image axes pointing as given.
fn placement(volume: &Volume, axes: [DVec3; 2]) -> Placement {
    let [across_mm, down_mm] = axes.map(|axis| axis * volume.spacing_mm[2]);
    let centre = |slice| DVec3::Z * (volume.origin_mm[0] + slice as f64 * volume.spacing_mm[0]);
    let centres_mm = (0..volume.shape[0]).map(centre).collect();
    Placement { shape: [volume.shape[1], volume.shape[2]], across_mm, down_mm, centres_mm }
}

#[test]
fn the_phantom_reads_back_exactly() {
    assert_small_phantom(read_files(small().files()));
}

#[test]
fn only_positions_give_the_order() {
    let mut images = changed(|index, image| {
        set(image, tags::INSTANCE_NUMBER, if index % 3 == 0 { "" } else { "7" });
        set(image, tags::SLICE_LOCATION, (index * 7 % 24).to_string());
        set(image, tags::SPACING_BETWEEN_SLICES, "-5");
    });
    fastrand::Rng::with_seed(1).shuffle(&mut images);
    assert_small_phantom(read(&images));
}

#[test]
fn every_orientation_gives_the_same_voxels_in_every_class() {
    let volume = small().volume();
    for axes in orientations() {
        let mut images = placement(&volume, axes).scan(|point| hu_at(&volume, point));
        assert_small_phantom(read(&images));
        images.reverse();
        assert_small_phantom(read(&[enhanced(&images)]));
        let halves = images.chunks(12).enumerate().map(|(index, half)| {
            twin(&multi_frame(half, uids::LEGACY_CONVERTED_ENHANCED_CT_IMAGE_STORAGE), index)
        });
        assert_small_phantom(read(&Vec::from_iter(halves)));
    }
}

#[test]
fn left_and_right_are_right_in_every_orientation() {
    let phantom = Phantom { size: 128, slices: 96, ..Phantom::default() };
    let volume = phantom.volume();
    let truth = [Tissue::LeftLung, Tissue::RightLung].map(|lung| phantom.true_volume_ml(lung));
    assert!(truth[1] > 1.2 * truth[0], "a swap must show: {truth:?}");
    let turns = [DQuat::IDENTITY, DQuat::from_rotation_x(0.15) * DQuat::from_rotation_z(0.3)];
    for (axes, turn) in iproduct!(orientations(), turns) {
        let placement = placement(&volume, axes.map(|axis| turn * axis));
        let mut images = placement.scan(|point| hu_at(&volume, point));
        // Feet first, in one object.
        images.reverse();
        let found = Lungs::find(&read(&[enhanced(&images)]).unwrap()).unwrap().measurements;
        let found = [found.left_lung_volume_ml, found.right_lung_volume_ml];
        for (found, truth) in found.into_iter().zip(truth) {
            assert!((found / truth - 1.0).abs() < 0.06, "{axes:?} {turn}: {found} for {truth}");
        }
    }
}

#[test]
fn the_first_pixel_spacing_is_between_rows() {
    let volume = read(&changed(|_, image| set(image, tags::PIXEL_SPACING, "1.5\\0.5"))).unwrap();
    assert_eq!(volume.spacing_mm, [2.5, 1.5, 0.5]);
}

#[test]
fn rounding_in_positions_and_cosines_causes_no_interpolation() {
    let images = changed(|index, image| {
        let z = 0.625 * index as f64;
        set(image, tags::IMAGE_POSITION_PATIENT, format!("-172.5\\-172.5\\{z:.1}"));
        set(image, tags::IMAGE_ORIENTATION_PATIENT, "0.99999\\1e-6\\-0\\2.05e-10\\1\\0.00001");
    });
    assert!(read(&images).unwrap().hu == small().volume().hu);
}

#[test]
fn tilt_leaves_no_air_where_the_scan_ends() {
    let tilted = placement(&small().volume(), [DVec3::X, DQuat::from_rotation_x(0.3) * DVec3::Y]);
    assert!(read(&tilted.scan(|_| 40.0)).unwrap().hu.iter().all(|&hu| hu == 40));
}

proptest! {
    #![proptest_config(seeded(96))]

    /// Linear interpolation is exact for a linear patient, so any error is one of geometry.
    #[test]
    fn a_ramp_survives_any_placement(
        axes in prop::sample::select(orientations()),
        angles in prop::array::uniform3(prop_oneof![2 => Just(0.0), 1 => -0.4..0.4]),
        shape in prop::array::uniform2(20_usize..32),
        pixel_mm in prop::array::uniform2(0.6..1.6),
        step_mm in 0.6..2.4,
        (is_sheared, has_two_steps, is_enhanced) in any::<(bool, bool, bool)>(),
        middle in prop::array::uniform3(-900.0..900.0),
    ) {
        let turn = DQuat::from_euler(glam::EulerRot::XYZ, angles[0], angles[1], angles[2]);
        let table = if is_sheared { DVec3::Z } else { turn * DVec3::Z };
        let middle = DVec3::from(middle);
        let height = |n: i32| step_mm * f64::from(if has_two_steps && n > 0 { 2 * n } else { n });
        let placement = Placement {
            shape,
            across_mm: turn * axes[0] * pixel_mm[0],
            down_mm: turn * axes[1] * pixel_mm[1],
            centres_mm: (-8..8).map(|slice| middle + table * height(slice)).collect(),
        };
        let ramp = |point: DVec3| 9000.0 + (point - middle).dot(DVec3::new(110.0, -70.0, 40.0));
        let mut images = placement.scan(ramp);
        for (index, image) in images.iter_mut().enumerate() {
            let thickness_mm = height(index as i32 - 8) - height(index as i32 - 9);
            set_numbers(image, tags::SLICE_THICKNESS, &[thickness_mm]);
        }
        let volume = read(&if is_enhanced { vec![enhanced(&images)] } else { images }).unwrap();

        let [slices, rows, columns] = volume.shape;
        let mut checked = 0;
        for ((z, y, x), &hu) in iproduct!(0..slices, 0..rows, 0..columns).zip(&volume.hu) {
            let index = DVec3::new(z as f64, y as f64, x as f64);
            let point = (DVec3::from(volume.origin_mm) + index * DVec3::from(volume.spacing_mm)).zyx();
            if point.distance(middle) < 3.0 {
                prop_assert!((f64::from(hu) - ramp(point)).abs() < 1.5, "{} for {}", hu, ramp(point));
                checked += 1;
            }
        }
        prop_assert!(checked > 8);
    }
}
