//! Caricatures of the abnormalities of the heart, the mediastinum and the chest wall.
//!
//! Soft tissues differ little in density, so each of these also changes an outline against air.

use super::Tissue::*;
use super::anatomy::aorta;
use super::build::Heart;
use super::chance::{Chance, Topic};
use super::solid::Solid;
use super::{Laterality, Phantom};
use crate::label::Label::{self, *};

/// What lies between the mediastinum's fat and the heart and aorta.
pub fn round_the_heart(phantom: &Phantom, heart: &Heart) -> Vec<Solid> {
    [
        drawn(phantom, PericardialEffusion, |chance| effusion(heart, chance)),
        drawn(phantom, Lymphadenopathy, nodes),
        drawn(phantom, ArterialWallCalcification, |chance| {
            aorta(Calcium, chance.within(10.0..13.0)).into()
        }),
    ]
    .concat()
}

/// What is drawn after the heart and the aorta.
pub fn over_the_heart(phantom: &Phantom, heart: &Heart) -> Vec<Solid> {
    let outward =
        if phantom.laterality(MedicalMaterial) == Some(Laterality::Right) { -1.0 } else { 1.0 };
    [
        drawn(phantom, HiatalHernia, hernia),
        drawn(phantom, CoronaryArteryWallCalcification, |chance| coronaries(heart, chance)),
        drawn(phantom, MedicalMaterial, |chance| pacemaker(outward, chance)),
    ]
    .concat()
}

fn drawn(
    phantom: &Phantom,
    label: Label,
    draw: impl FnOnce(&mut Chance) -> Vec<Solid>,
) -> Vec<Solid> {
    let mut chance = Chance::new(phantom.seed, Topic::Shape(label));
    if phantom.has(label) { draw(&mut chance) } else { Vec::new() }
}

/// A sac of fluid that bulges to the right, with a stripe of fat between it and the heart.
fn effusion(heart: &Heart, chance: &mut Chance) -> Vec<Solid> {
    let bulge_mm = chance.within(17.0..22.0);
    let sac = heart.grown([0.0, 3.0, bulge_mm], [-4.0, 0.0, -bulge_mm]);
    vec![sac.solid(Fluid, 9.0), heart.solid(Fat, 5.0)]
}

/// Bulky nodes beside the trachea and in front of the great vessels.
fn nodes(chance: &mut Chance) -> Vec<Solid> {
    let places = [
        [36.0, -14.0, -38.0],
        [60.0, 8.0, -38.0],
        [66.0, -24.0, -38.0],
        [90.0, -6.0, -38.0],
        [62.0, -40.0, 36.0],
        [92.0, -14.0, 40.0],
    ];
    places.map(|at| Solid::ellipsoid(Lesion, chance.near(at, 3.0), chance.about([19.0; 3]))).into()
}

/// A pouch of stomach behind the heart, full of gas.
fn hernia(chance: &mut Chance) -> Vec<Solid> {
    let centre = chance.near([-62.0, 16.0, -6.0], 3.0);
    let lumen = chance.about([36.0, 19.0, 27.0]);
    vec![
        Solid::ellipsoid(Organ, centre, lumen.map(|mm| mm + 9.0)),
        Solid::ellipsoid(Gas, centre, lumen),
    ]
}

/// The anterior descending, circumflex and right arteries, as thick cords on the heart.
fn coronaries(heart: &Heart, chance: &mut Chance) -> Vec<Solid> {
    let courses = [
        [[1.0, 0.0, 0.2], [1.0, -0.4, 0.6], [0.6, -0.6, 0.8], [0.0, -0.6, 1.0]],
        [[1.0, 0.0, 0.2], [1.0, 0.4, 0.6], [0.5, 0.9, 0.7], [-0.1, 1.0, 0.7]],
        [[1.0, -0.4, -0.3], [0.8, -0.8, -0.7], [0.2, -0.7, -1.0], [-0.4, -0.5, -1.0]],
    ];
    let radius_mm = chance.within(9.5..11.5);
    let artery = |course: [[f64; 3]; 4]| {
        let path = course.map(|direction| chance.near(heart.surface(direction, 6.0), 2.0));
        Solid::pipe(Calcium, &path, radius_mm)
    };
    courses.into_iter().flat_map(artery).collect()
}

/// A generator that lifts the skin below a collarbone, and its lead to the right ventricle.
fn pacemaker(outward: f64, chance: &mut Chance) -> Vec<Solid> {
    let centre = chance.near([62.0, -112.0, outward * 68.0], 4.0);
    let case = chance.about([32.0, 17.0, 34.0]);
    let vein = [[104.0, -62.0, outward * 50.0], [88.0, -42.0, -12.0], [0.0, -30.0, -26.0]];
    let lead = [&[centre][..], &vein, &[[-62.0, -46.0, 20.0]]].concat();
    let mut solids = vec![
        Solid::ellipsoid(Fat, centre, case.map(|mm| mm + 7.0)).over(&[Air]),
        Solid::ellipsoid(Metal, centre, case),
    ];
    solids.extend(Solid::pipe(Metal, &lead, 4.0));
    solids
}
