//! Whole chests that are hard to segment. Each must be measured, side by side and voxel by voxel.

use ctscribe::phantom::Phantom;
use ctscribe::phantom::Tissue::*;

use super::scene::{Scene, is_lung};

#[test]
fn dense_consolidation() {
    for heights_mm in [-200.0..-10.0, 10.0..200.0] {
        Scene::chest()
            .paint(Organ, |[z, ..], it| is_lung(it) && heights_mm.contains(&z))
            .assert_measured();
    }
}

#[test]
fn consolidation_that_parts_each_lung_in_two() {
    for heights_mm in [-50.0..45.0, -50.0..-15.0] {
        Scene::chest()
            .paint(Organ, |[z, ..], it| is_lung(it) && heights_mm.contains(&z))
            .assert_measured();
    }
}

#[test]
fn one_base_and_the_other_apex() {
    Scene::chest()
        .paint(Organ, |[z, ..], it| (it == LeftLung && z > -40.0) || (it == RightLung && z < 30.0))
        .assert_measured();
}

#[test]
fn ground_glass() {
    Scene::chest()
        .paint_at(LeftLung, -520, |_, it| it == LeftLung)
        .paint_at(RightLung, -520, |_, it| it == RightLung)
        .assert_measured();
}

#[test]
fn one_opaque_lung() {
    for side in [LeftLung, RightLung] {
        Scene::chest().paint(Organ, |_, it| it == side).assert_measured();
    }
}

#[test]
fn one_lung_removed_and_the_other_across_the_midline() {
    let in_front = |[z, y, x]: [f64; 3]| {
        (10.0..70.0).contains(&z) && (-70.0..-35.0).contains(&y) && (-70.0..45.0).contains(&x)
    };
    let scene = Scene::chest().paint(Organ, |_, it| it == LeftLung);
    let lungs = scene.paint(RightLung, |at, _| in_front(at)).assert_measured();
    assert_eq!(lungs.measurements.left_lung_volume_ml, 0.0);
}

#[test]
fn large_effusions() {
    Scene::chest().paint_at(Organ, 10, |[_, y, _], it| is_lung(it) && y > 0.0).assert_measured();
}

#[test]
fn severe_emphysema() {
    let phantom = Phantom { slices: 96, size: 256, ..Phantom::default() };
    let lungs = Scene::of(&phantom)
        .paint_at(LeftLung, -965, |_, it| it == LeftLung)
        .paint_at(RightLung, -965, |_, it| it == RightLung)
        .assert_measured();
    assert!(lungs.measurements.laa950_percent > 75.0, "{lungs:?}");
}

#[test]
fn an_emphysematous_lung_beside_a_healthy_apex() {
    Scene::of(&Phantom { slices: 96, size: 256, ..Phantom::default() })
        .paint_at(LeftLung, -950, |_, it| it == LeftLung)
        .paint(Organ, |[z, ..], it| it == RightLung && z < 20.0)
        .assert_measured();
}

#[test]
fn bullae_at_the_apex() {
    Scene::chest()
        .paint_at(LeftLung, -990, |[z, ..], it| it == LeftLung && z > 50.0)
        .assert_measured();
}

#[test]
fn heavy_noise() {
    let phantom = Phantom { size: 384, noise_hu: 200.0, ..Phantom::default() };
    let scene = Scene::of(&phantom);
    let found = ctscribe::lungs::Lungs::find(&scene.volume).unwrap().measurements;
    for (found_ml, side) in
        [(found.right_lung_volume_ml, RightLung), (found.left_lung_volume_ml, LeftLung)]
    {
        assert!((found_ml / scene.true_ml(side) - 1.0).abs() < 0.03, "{found:?}");
    }
}

#[test]
fn a_round_field_of_view_that_clips_the_chest_wall_or_touches_the_lungs() {
    for (radius_mm, padding_hu) in [(155.0, -3024), (146.0, -1000), (139.0, -1024)] {
        Scene::chest().within(radius_mm, padding_hu).assert_measured();
    }
}

#[test]
fn an_image_whose_four_edges_touch_the_lungs() {
    Scene::chest().crop(1, -80.0..80.0).crop(2, -133.0..133.0).assert_measured();
}

#[test]
fn a_distended_stomach_under_a_thin_diaphragm_and_in_the_last_slice() {
    let dome = |[z, y, x]: [f64; 3]| ((z + 135.0) / 60.0).hypot(y.hypot(x - 76.0) / 48.0);
    Scene::chest()
        .paint(Organ, |at, _| dome(at) < 1.1)
        .paint(Gas, |at, _| dome(at) < 1.0)
        .assert_measured();
}

#[test]
fn air_trapped_between_patient_and_table() {
    Scene::chest()
        .paint(Table, |[_, y, x], it| it == Air && (60.0..135.0).contains(&y) && x.abs() < 172.0)
        .paint_at(Air, -940, |[_, y, x], it| {
            it == Table && (70.0..125.0).contains(&y) && x.abs() < 160.0
        })
        .assert_measured();
}

#[test]
fn chest_abdomen_and_pelvis() {
    let scene = Scene::scanned(-600.0..150.0);
    let heights = scene.assert_measured().bounds[0].clone();
    let [bottom_mm, top_mm] = [heights.start, heights.end].map(|slice| -600.0 + 3.0 * slice as f64);
    assert!((-140.0..-100.0).contains(&bottom_mm) && (110.0..135.0).contains(&top_mm));
}

#[test]
fn more_gas_in_the_bowel_than_air_in_the_lungs() {
    for gas_hu in [-1000, -930] {
        Scene::scanned(-450.0..150.0)
            .paint_at(Gas, gas_hu, |[z, y, x], _| {
                (-420.0..-200.0).contains(&z) && (y + 20.0).hypot(x / 2.0) < 55.0
            })
            .assert_measured();
    }
}

#[test]
fn neck_and_head() {
    Scene::scanned(-150.0..480.0).assert_measured();
}

/// The volume is in the patient's axes, so only the table moves.
#[test]
fn prone_and_on_either_side() {
    let wide = Phantom { size: 140, field_of_view_mm: 420.0, ..Phantom::default() };
    let floating = Scene::of(&wide).paint(Air, |_, it| it == Table);
    for (axis, table_mm) in [(1, -135.0..-112.0), (2, -185.0..-160.0), (2, 160.0..185.0)] {
        floating
            .clone()
            .paint(Table, |at, it| it == Air && table_mm.contains(&at[axis]))
            .assert_measured();
    }
}

#[test]
fn a_patient_who_lies_rolled() {
    for degrees in [-20.0, 20.0] {
        Scene::chest().roll(degrees).assert_measured();
    }
}

#[test]
fn arms_down() {
    let wide = Phantom { size: 180, field_of_view_mm: 540.0, ..Phantom::default() };
    Scene::of(&wide)
        .paint(Muscle, |[_, y, x], it| it == Air && (y - 65.0).hypot(x.abs() - 195.0) < 55.0)
        .assert_measured();
}

#[test]
fn a_mattress_closed_in_by_the_arms_and_a_thin_table() {
    let wide = Phantom { size: 360, field_of_view_mm: 540.0, ..Phantom::default() };
    Scene::of(&wide)
        .paint(Air, |_, it| it == Table)
        .paint(Muscle, |[_, y, x], it| it == Air && (y - 85.0).hypot(x.abs() - 185.0) < 58.0)
        .paint(Table, |[_, y, x], _| (138.0..142.0).contains(&y) && x.abs() < 230.0)
        .paint_at(Air, -940, |[_, y, x], it| {
            it == Air && (40.0..138.0).contains(&y) && x.abs() < 185.0
        })
        .paint_at(Air, -700, |[z, y, x], it| {
            it == Air && (125.0..138.0).contains(&y) && x.abs() < 150.0 && z.rem_euclid(40.0) < 9.0
        })
        .assert_measured();
}

#[test]
fn a_tracheostomy() {
    Scene::scanned(-144.0..200.0)
        .paint(Airway, |[z, y, x], _| y < -8.0 && (z - 140.0).hypot(x) < 7.0)
        .assert_measured();
}

#[test]
fn a_small_child() {
    Scene::chest().stretch([0.42; 3]).assert_measured();
}

#[test]
fn a_barrel_chest() {
    Scene::chest().stretch([1.1, 1.55, 0.95]).assert_measured();
}
