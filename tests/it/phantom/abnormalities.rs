//! What is drawn, and where.

use std::collections::BTreeSet;

use ctscribe::label::Label;
use ctscribe::lungs::Lungs;
use ctscribe::phantom::{Laterality, Phantom, Tissue};
use itertools::Itertools;
use rayon::prelude::*;

/// The voxels whose density `label` changes by more than 150 HU, within a model's window.
fn changed_by(label: Label, with: &Phantom) -> Vec<usize> {
    let mut without = with.clone();
    assert!(without.abnormalities.remove(&label));
    let windowed = |tissue: Tissue| tissue.hu().min(200);
    let pairs = with.tissues().into_iter().zip(without.tissues());
    pairs.positions(|(new, old)| windowed(new).abs_diff(windowed(old)) > 150).collect()
}

#[test]
fn the_default_phantom_keeps_its_pixels() {
    let add = |sum: u64, hu: i16| sum.wrapping_mul(31).wrapping_add(hu.cast_unsigned().into());
    assert_eq!(Phantom::default().volume().hu.into_iter().fold(0, add), 5_477_820_182_148_931_005);
}

#[test]
fn every_combination_is_a_whole_chest() {
    (0..60).into_par_iter().for_each(|seed| {
        let mut phantom = Phantom::random(seed, [0.28, 0.28, 0.5, 0.8, 1.0][seed as usize % 5]);
        phantom.size = if seed % 3 == 0 { 128 } else { 96 };
        let volume = phantom.volume();
        let lungs = Lungs::find(&volume).unwrap_or_else(|why| panic!("{why:?} for {phantom:?}"));
        let aerated = [Tissue::RightLung, Tissue::LeftLung, Tissue::Haze, Tissue::Bulla];
        let voxels = phantom.tissues().into_iter().filter(|it| aerated.contains(it)).count();
        let true_ml = voxels as f64 * volume.spacing_mm.iter().product::<f64>() / 1000.0;
        let found = lungs.measurements.lung_volume_ml / true_ml;
        // Lobules that thick septa and other disease seal off are not counted.
        assert!((0.5..1.1).contains(&found), "{found} of the lung in {phantom:?}");
    });
}

#[test]
fn no_abnormality_is_hidden_by_all_the_others() {
    Label::ALL.into_par_iter().for_each(|label| {
        let all = Phantom::random(label as u64, 1.0);
        let alone = Phantom { abnormalities: [label].into(), ..all.clone() };
        let [among_all, alone] = [all, alone].map(|it| changed_by(label, &it).len());
        // A voxel is 0.063 ml.
        assert!(among_all > 200 && among_all * 4 > alone, "{label}: {among_all} of {alone}");
    });
}

#[test]
fn an_abnormality_lies_on_the_side_that_is_stated() {
    Label::ALL.into_par_iter().for_each(|label| {
        let phantoms = (0..40)
            .map(|seed| Phantom { abnormalities: [label].into(), ..Phantom::random(seed, 0.0) });
        let sided = phantoms.filter_map(|it| Some((it.laterality(label)?, it)));
        for (stated, phantom) in sided.unique_by(|&(side, _)| side) {
            let changed = changed_by(label, &phantom);
            let on_left = changed.iter().filter(|&voxel| voxel % phantom.size >= phantom.size / 2);
            let drawn = match on_left.count() * 100 / changed.len() {
                ..15 => Laterality::Right,
                86.. => Laterality::Left,
                _ => Laterality::Both,
            };
            assert_eq!(drawn, stated, "{label}");
        }
    });
}

#[test]
fn abnormalities_come_independently_and_as_often_as_asked() {
    let drawn: Vec<BTreeSet<_>> =
        (0..4000).map(|seed| Phantom::random(seed, 0.3).abnormalities).collect();
    let share = |labels: &[Label]| {
        drawn.iter().filter(|has| labels.iter().all(|it| has.contains(it))).count() as f64 / 4000.0
    };
    for (first, second) in Label::ALL.into_iter().tuple_combinations() {
        assert!((share(&[first]) - 0.3).abs() < 0.03, "{first}");
        assert!((share(&[first, second]) - 0.09).abs() < 0.02, "{first} with {second}");
    }
}

#[test]
fn bodies_vary_and_stay_in_the_field_of_view() {
    let lung_voxels = (0..12).map(|seed| {
        let phantom = Phantom::random(seed, 0.0);
        let tissues = phantom.tissues();
        let in_view = |row: &[Tissue]| row[0] != Tissue::Muscle && row[95] != Tissue::Muscle;
        assert!(tissues.chunks(phantom.size).all(in_view));
        tissues.into_iter().filter(|&it| it == Tissue::RightLung).count()
    });
    let (least, most) = lung_voxels.minmax().into_option().unwrap();
    assert!(most * 10 > least * 11, "{least} to {most}");
}
