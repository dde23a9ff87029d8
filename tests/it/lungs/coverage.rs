//! Scans that do not show whole lungs, and those that only just do.

use ctscribe::outcome::Reason::{ChestIncomplete, NotChest};
use ctscribe::phantom::Tissue::*;
use itertools::Itertools;

use super::scene::{Scene, is_lung};

#[test]
fn a_cut_at_any_level_is_declined_and_a_last_sliver_is_not() {
    let scene = Scene::chest();
    let slices = scene.tissues.chunks(scene.volume.shape[1] * scene.volume.shape[2]);
    let areas = slices.map(|slice| slice.iter().filter(|&&it| is_lung(it)).count()).collect_vec();
    let largest = *areas.iter().max().unwrap();
    let widest = areas.iter().position_max().unwrap();
    let (mut slivers, mut cuts) = (0, 0);
    for (slice, &area) in areas.iter().enumerate() {
        let z = scene.volume.origin_mm[0] + slice as f64 * scene.volume.spacing_mm[0];
        let (kept_mm, end) =
            if slice < widest { (z - 1.0..999.0, "lower") } else { (-999.0..z + 1.0, "upper") };
        if area > 0 && area * 100 <= 3 * largest {
            scene.clone().crop(0, kept_mm).assert_measured();
            slivers += 1;
        } else if area * 100 >= 15 * largest && (slice % 4 == 0 || area * 4 < largest) {
            scene.clone().crop(0, kept_mm).assert_declined(ChestIncomplete, end);
            cuts += 1;
        }
    }
    assert!(slivers > 0 && cuts > 15, "{slivers} slivers and {cuts} cuts");
}

#[test]
fn a_cut_through_bullae_or_through_the_only_lung_is_declined() {
    let bullous = Scene::chest().paint_at(LeftLung, -990, |[z, ..], it| is_lung(it) && z > 50.0);
    let single = Scene::chest().paint(Organ, |_, it| it == RightLung);
    for scene in [bullous, single] {
        scene.crop(0, -999.0..90.0).assert_declined(ChestIncomplete, "upper");
    }
}

#[test]
fn an_abdomen_with_the_lung_bases_and_a_neck_with_the_apices_are_incomplete() {
    Scene::scanned(-450.0..-50.0).assert_declined(ChestIncomplete, "upper");
    Scene::scanned(70.0..400.0).assert_declined(ChestIncomplete, "lower");
}

#[test]
fn a_field_of_view_that_cuts_the_lungs_is_declined() {
    let chest = Scene::chest();
    for scene in [
        chest.clone().within(115.0, -2048),
        chest.clone().within(80.0, -1024),
        chest.clone().crop(2, -999.0..95.0),
        chest.clone().crop(1, -45.0..999.0),
        chest.clone().crop(1, -999.0..45.0),
    ] {
        scene.assert_declined(ChestIncomplete, "field of view");
    }
}

#[test]
fn half_a_chest_is_not_taken_for_a_chest_with_one_lung() {
    Scene::chest().crop(2, -999.0..5.0).assert_declined(ChestIncomplete, "too narrow");
}

/// Left and right would be wrong.
#[test]
fn a_patient_who_lies_on_one_side_against_the_header_is_declined() {
    Scene::chest().roll(90.0).assert_declined(ChestIncomplete, "header");
}

#[test]
fn a_head_an_abdomen_legs_and_an_empty_table_are_no_chest() {
    for scanned_mm in [170.0..480.0, -500.0..-150.0, -850.0..-550.0, 500.0..700.0] {
        Scene::scanned(scanned_mm).assert_declined(NotChest, "0 ml");
    }
}

#[test]
fn a_colon_full_of_gas_or_of_frothy_stool_is_no_lung() {
    for (hu, radius_mm, detail) in
        [(-990, 45.0, "0 ml"), (-930, 45.0, "0 ml"), (-650, 25.0, "trachea")]
    {
        Scene::scanned(-500.0..-150.0)
            .paint(Muscle, |_, it| it == Gas)
            .paint_at(Gas, hu, |[z, y, x], _| {
                (-420.0..-220.0).contains(&z) && y.hypot(x.abs() - 95.0) < radius_mm
            })
            .assert_declined(NotChest, detail);
    }
}
