//! What holds for any volume.

use ctscribe::lungs::Lungs;
use ctscribe::phantom::Phantom;
use ctscribe::volume::Volume;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::scene::Scene;

/// A volume may be declined, but what is measured must be consistent.
fn check(volume: &Volume) -> Result<(), TestCaseError> {
    let Ok(Lungs { measurements: found, bounds, noise_hu, .. }) = Lungs::find(volume) else {
        return Ok(());
    };
    let box_mm3: f64 =
        (0..3).map(|axis| bounds[axis].len() as f64 * volume.spacing_mm[axis]).product();
    prop_assert!(bounds.iter().zip(volume.shape).all(|(bounds, length)| bounds.end <= length));
    prop_assert!(found.lung_volume_ml > 0.0 && found.lung_volume_ml <= box_mm3 / 999.0);
    prop_assert!((0.0..=100.0).contains(&found.laa950_percent));
    prop_assert!([found.mean_hu, found.perc15_hu].iter().all(|hu| (-1100.0..-400.0).contains(hu)));
    prop_assert!(noise_hu.is_finite());
    Ok(())
}

fn densities() -> impl Strategy<Value = i16> {
    prop_oneof![any::<i16>(), Just(i16::MIN), Just(i16::MAX), -1030..-700_i16, -450..300_i16]
}

fn spacings() -> impl Strategy<Value = [f64; 3]> {
    prop::array::uniform3(prop_oneof![1 => 1e-4..0.1, 6 => 0.1..8.0, 1 => 8.0..1e4])
}

/// Fills boxes, each given by its density and two corners as shares of the volume.
fn fill(volume: &mut Volume, boxes: Vec<(i16, [[f64; 2]; 3])>) {
    let shape @ [_, rows, columns] = volume.shape;
    for (hu, corners) in boxes {
        let [slices, lines, run] = [0, 1, 2].map(|axis| {
            let [a, b] = corners[axis].map(|share| (share * (shape[axis] + 1) as f64) as usize);
            a.min(b)..a.max(b)
        });
        for (z, y) in itertools::iproduct!(slices, lines) {
            volume.hu[(z * rows + y) * columns..][run.clone()].fill(hu);
        }
    }
}

fn boxes() -> impl Strategy<Value = Vec<(i16, [[f64; 2]; 3])>> {
    prop::collection::vec((densities(), prop::array::uniform3([0.0..1.0, 0.0..1.0])), 0..8)
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_volume_causes_a_panic(
        shape in prop::array::uniform3(prop_oneof![0..4_usize, 4..24_usize]),
        spacing_mm in spacings(),
        ground in prop::collection::vec(densities(), 1..4),
        boxes in boxes(),
    ) {
        let hu = ground.into_iter().cycle().take(shape.iter().product()).collect();
        let mut volume = Volume { shape, spacing_mm, origin_mm: [0.0; 3], hu };
        fill(&mut volume, boxes);
        check(&volume)?;
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn no_damaged_chest_causes_a_panic(
        spacing_mm in prop_oneof![Just([4.5, 3.75, 3.75]), spacings()],
        boxes in boxes(),
    ) {
        let mut volume = Volume { spacing_mm, ..Phantom::default().volume() };
        fill(&mut volume, boxes);
        check(&volume)?;
    }

    #[test]
    fn any_phantom_of_a_whole_chest_is_measured(
        seed: u64,
        slices in 64..110_usize,
        size in 80..150_usize,
        field_of_view_mm in 300.0..420.0,
        noise_hu in 0.0..25.0,
    ) {
        let phantom = Phantom { seed, slices, size, field_of_view_mm, noise_hu, ..Phantom::default() };
        Scene::of(&phantom).assert_measured();
    }
}

#[test]
fn the_result_does_not_depend_on_the_threads() {
    let volume = Phantom { size: 200, ..Phantom::default() }.volume();
    let [one, many] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let lungs = pool.install(|| Lungs::find(&volume)).unwrap();
        (lungs.measurements, lungs.bounds, lungs.noise_hu)
    });
    assert_eq!(one, many);
}
