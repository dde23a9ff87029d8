//! Caricatures of the abnormalities of the lungs and the pleura.
//!
//! The diffuse patterns are drawn first. Each focal one has a part of the lung to itself, so that
//! none hides another. From the top: scars; nodules; consolidation in front of ground glass; thick
//! bronchi beside wide ones; atelectasis. Fluid lies behind them all.

use itertools::iproduct;

use super::Tissue::{self, *};
use super::anatomy::{SIDES, Side};
use super::chance::{Chance, Topic};
use super::solid::Solid;
use super::{Laterality, Phantom};
use crate::label::Label::{self, *};

type Drawing = fn(&Side, &mut Chance) -> Vec<Solid>;

/// Later ones cover earlier ones.
const DRAWINGS: [(Label, Drawing); 11] = [
    (PleuralEffusion, effusion),
    (InterlobularSeptalThickening, septa),
    (MosaicAttenuationPattern, mosaic),
    (Emphysema, emphysema),
    (LungOpacity, ground_glass),
    (Consolidation, consolidation),
    (Atelectasis, atelectasis),
    (PulmonaryFibroticSequela, scars),
    (LungNodule, nodules),
    (PeribronchialThickening, thick_bronchi),
    (Bronchiectasis, wide_bronchi),
];

/// What a lung holds, its vessels aside, before the focal abnormalities are drawn.
const PARENCHYMA: [Tissue; 5] = [RightLung, LeftLung, Septum, Haze, Bulla];

/// Every abnormality that the phantom has in its lungs. They go over the lungs and under the heart.
pub fn solids(phantom: &Phantom) -> Vec<Solid> {
    let mut solids = Vec::new();
    for (label, draw) in DRAWINGS {
        let sides = match phantom.laterality(label) {
            None => continue,
            Some(Laterality::Right) => &SIDES[..1],
            Some(Laterality::Left) => &SIDES[1..],
            Some(Laterality::Both) => &SIDES[..],
        };
        let mut chance = Chance::new(phantom.seed, Topic::Shape(label));
        solids.extend(sides.iter().flat_map(|side| draw(side, &mut chance)));
    }
    solids
}

fn in_lung(solids: impl IntoIterator<Item = Solid>) -> Vec<Solid> {
    solids.into_iter().map(|solid| solid.over(&PARENCHYMA)).collect()
}

/// A crescent of fluid behind the lung.
fn effusion(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    let depth_mm = chance.within(28.0..38.0);
    vec![
        side.cavity(Fluid, [1.0; 3], 0.0).over(&[side.lung]),
        side.cavity(side.lung, [1.2, 1.0, 1.25], -depth_mm).over(&[Fluid]),
    ]
}

/// A net of thick walls between the lobules of the lower lung.
fn septa(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    const PITCH_MM: f64 = 27.0;
    let lower = -135.0..chance.within(10.0..25.0);
    let [_, y, x] = chance.near(side.at(0.0, 0.0, 0.0), PITCH_MM / 2.0);
    let mut solids =
        vec![side.cavity(Septum, [1.0; 3], 0.0).between(lower.clone()).over(&[side.lung])];
    for (row, column) in iproduct!(-4..=4_i32, -3..=3) {
        let across = f64::from(column) + f64::from(row.rem_euclid(2)) / 2.0;
        let centre = [y + 0.866 * PITCH_MM * f64::from(row), x + PITCH_MM * across];
        let radii = [(); 2].map(|()| chance.within(10.5..12.0));
        solids.push(Solid::column(side.lung, lower.clone(), centre, radii).over(&[Septum]));
    }
    solids
}

/// Denser patches with sharp edges, which alternate with clear lung from the base to the apex.
fn mosaic(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    const PITCH_MM: f64 = 36.0;
    let [z, y, x] = chance.near(side.at(0.0, 0.0, 0.0), PITCH_MM / 2.0);
    let patches = iproduct!(-4..=3, -2..=2, -2..=2).filter(|(i, j, k)| (i + j + k) % 2 == 0);
    let patch = |(i, j, k): (i32, i32, i32)| {
        let [dz, dy, dx] = [i, j, k].map(|steps| PITCH_MM * f64::from(steps));
        let [z, y, x] = chance.near([z + dz, y + dy, x + dx], 4.0);
        let [_, ry, rx] = chance.about([21.0; 3]);
        Solid::column(Haze, z - PITCH_MM / 2.0..z + PITCH_MM / 2.0, [y, x], [ry, rx])
            .over(&[side.lung])
    };
    patches.map(patch).collect()
}

/// Holes scattered through the upper lung, with no vessels in them. Lung stays between them, or
/// the whole would be as dark as gas, and not be taken for lung.
fn emphysema(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    let levels = [(-2.0, 1.0), (30.0, -1.0), (62.0, 1.0)];
    let zigzag = [(-0.66, -0.3), (-0.22, 0.45), (0.22, -0.4), (0.62, 0.35)];
    let places = iproduct!(levels, zigzag)
        .map(|((z, mirror), (back, out))| (z, back, mirror * out))
        .chain([(94.0, -0.4, 0.0), (94.0, 0.4, 0.0)]);
    let hole = |(z, back, out)| {
        let centre = chance.near(side.at(z, back, out), 5.0);
        Solid::ellipsoid(Bulla, centre, chance.about([16.0, 15.0, 17.0]))
            .over(&[side.lung, Haze, Blood])
    };
    places.map(hole).collect()
}

/// A cloud in the outer upper lung, through which the vessels still show.
fn ground_glass(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    in_lung([(0.05, 0.55), (0.4, 0.35), (0.35, -0.15)].map(|(back, out)| {
        let centre = chance.near(side.at(42.0, back, out), 4.0);
        Solid::ellipsoid(GroundGlass, centre, chance.about([23.0, 25.0, 27.0]))
    }))
}

/// An airless segment at the front, with open bronchi in it.
fn consolidation(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    let centre = chance.near(side.at(42.0, -0.72, 0.1), 4.0);
    let mut solids = in_lung([Solid::ellipsoid(Lesion, centre, chance.about([27.0, 32.0, 44.0]))]);
    for out in [-0.2, 0.4] {
        let bronchus =
            Solid::tube(Airway, side.at(38.0, -0.25, 0.0), side.at(44.0, -0.75, out), 2.5);
        solids.extend(bronchus.into_iter().map(|ball| ball.over(&[Lesion])));
    }
    solids
}

/// A flat plate of collapsed lung, above the diaphragm.
fn atelectasis(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    let centre = chance.near(side.at(-40.0, 0.3, 0.3), 3.0);
    in_lung([Solid::ellipsoid(Lesion, centre, chance.about([13.0, 38.0, 58.0]))])
}

/// A cap on the apex, and coarse strands that run down from it.
fn scars(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    let cap = side.cavity(Lesion, [1.0; 3], 0.0).between(chance.within(100.0..106.0)..130.0);
    let strands = [(-0.8, -0.2), (0.0, -0.5), (0.75, 0.0), (0.0, 0.9)].map(|(back, out)| {
        let end = chance.near(side.at(84.0, back, out), 4.0);
        Solid::tube(Lesion, side.at(104.0, 0.0, 0.0), end, 5.5)
    });
    in_lung(strands.into_iter().flatten().chain([cap]))
}

/// Two balls in the upper lobe, each just small enough to be called a nodule.
fn nodules(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    let nodule = |back| {
        let centre = chance.near(side.at(76.0, back, 0.15), 3.0);
        Solid::ellipsoid(Lesion, centre, [chance.within(13.5..15.0); 3])
    };
    [-0.42, 0.28].map(nodule).into()
}

/// Cuffs round narrow bronchi, which fan out from the hilum.
fn thick_bronchi(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    let ends = [(14.0, -0.5, -0.05), (8.0, -0.05, 0.2), (4.0, 0.45, -0.05), (-18.0, 0.2, -0.1)];
    let courses =
        ends.map(|(z, back, out)| [side.hilum(), chance.near(side.at(z, back, out), 3.0)]);
    bronchi(&courses, chance.within(10.0..12.0), 3.0)
}

/// Wide bronchi that run down the outer lung, and so are cut as rings.
fn wide_bronchi(side: &Side, chance: &mut Chance) -> Vec<Solid> {
    let courses = [(-0.55, 0.42), (-0.2, 0.68), (0.18, 0.68), (0.45, 0.36)].map(|(back, out)| {
        [side.at(8.0, 0.9 * back, 0.9 * out), side.at(-16.0, back, out)]
            .map(|point| chance.near(point, 2.0))
    });
    let lumen_mm = chance.within(8.5..10.0);
    bronchi(&courses, lumen_mm + 6.5, lumen_mm)
}

fn bronchi(courses: &[[[f64; 3]; 2]], outer_mm: f64, lumen_mm: f64) -> Vec<Solid> {
    let tubes = |tissue, radius_mm| {
        courses.iter().flat_map(move |course| Solid::pipe(tissue, course, radius_mm))
    };
    let mut solids = in_lung(tubes(Lesion, outer_mm));
    solids.extend(tubes(Airway, lumen_mm).map(|ball| ball.over(&[Lesion, Blood])));
    solids
}
