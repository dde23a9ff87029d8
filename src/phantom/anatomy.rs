//! Where the organs lie. Triples are z, y, x in mm from the middle of the chest: towards superior,
//! posterior and the patient's left. Later solids cover earlier ones.

use fastrand::Rng;

use super::Tissue::{self, *};
use super::solid::Solid;

/// The height at which the lungs are widest.
const WAIST_MM: f64 = -60.0;
/// From there to the apex.
const LUNG_HEIGHT_MM: f64 = 185.0;
const CARINA_MM: [f64; 3] = [45.0, 0.0, 0.0];

struct Side {
    lung: Tissue,
    /// The sign of x.
    outward: f64,
    centre_x_mm: f64,
    /// Along y and x.
    radii_mm: [f64; 2],
    /// How far the diaphragm rises.
    dome_mm: f64,
}

const SIDES: [Side; 2] = [
    Side {
        lung: RightLung,
        outward: -1.0,
        centre_x_mm: -72.0,
        radii_mm: [84.0, 66.0],
        dome_mm: 80.0,
    },
    Side { lung: LeftLung, outward: 1.0, centre_x_mm: 76.0, radii_mm: [80.0, 61.0], dome_mm: 72.0 },
];

/// A body from the head to the thighs, on a table. The seed sets its size and its vessels.
pub fn body(seed: u64) -> Vec<Solid> {
    let mut rng = Rng::with_seed(seed);
    let scale = 0.95 + 0.08 * rng.f64();
    let mut solids = outline();
    for side in &SIDES {
        solids.extend(ribs(side));
        solids.extend(lung(side, &mut rng));
    }
    solids.extend(organs());
    solids.extend(spine());
    solids.extend(airways());
    solids.into_iter().map(|solid| solid.scaled(scale)).collect()
}

fn outline() -> Vec<Solid> {
    vec![
        Solid::column(Table, -2000.0..2000.0, [140.0, 0.0], [20.0, 170.0]),
        Solid::column(Air, -2000.0..2000.0, [140.0, 0.0], [14.0, 158.0]),
        Solid::column(Fat, -900.0..-500.0, [20.0, -88.0], [80.0, 78.0]),
        Solid::column(Fat, -900.0..-500.0, [20.0, 88.0], [80.0, 78.0]),
        Solid::column(Fat, -520.0..100.0, [0.0, 0.0], [120.0, 170.0]),
        Solid::ellipsoid(Fat, [100.0, 0.0, 0.0], [75.0, 120.0, 170.0]),
        Solid::column(Muscle, -510.0..100.0, [0.0, 0.0], [109.0, 159.0]),
        Solid::ellipsoid(Muscle, [100.0, 0.0, 0.0], [66.0, 109.0, 159.0]),
        Solid::column(Muscle, 100.0..300.0, [20.0, 0.0], [65.0, 58.0]),
        Solid::ellipsoid(Muscle, [350.0, 5.0, 0.0], [115.0, 100.0, 78.0]),
        Solid::ellipsoid(Gas, [320.0, -60.0, -26.0], [18.0, 18.0, 14.0]),
        Solid::ellipsoid(Gas, [320.0, -60.0, 26.0], [18.0, 18.0, 14.0]),
    ]
}

/// Ten ribs that follow the lung's surface and sink towards the front.
fn ribs(side: &Side) -> Vec<Solid> {
    let point = |rib: u32, step: u32| {
        let angle = (125.0 - 12.0 * f64::from(step)).to_radians();
        let z = 112.0 - 24.0 * f64::from(rib) - 1.5 * f64::from(step);
        let narrowing = (1.0 - ((z - WAIST_MM) / LUNG_HEIGHT_MM).powi(2)).sqrt();
        let [ry, rx] = side.radii_mm.map(|mm| mm * narrowing + 8.0);
        [z, ry * angle.sin(), side.centre_x_mm + side.outward * rx * angle.cos()]
    };
    itertools::iproduct!(0..10, 0..20)
        .flat_map(|(rib, step)| Solid::tube(Bone, point(rib, step), point(rib, step + 1), 5.0))
        .collect()
}

fn lung(side: &Side, rng: &mut Rng) -> Vec<Solid> {
    let ([ry, rx], x) = (side.radii_mm, side.centre_x_mm);
    let mut solids = vec![
        Solid::ellipsoid(side.lung, [WAIST_MM, 0.0, x], [LUNG_HEIGHT_MM, ry, rx])
            .between(-135.0..130.0),
        Solid::ellipsoid(Organ, [-135.0, 0.0, x], [side.dome_mm, 0.97 * ry, 0.97 * rx])
            .over(side.lung),
    ];
    let hilum = [5.0, 0.0, side.outward * 30.0];
    for [z, y, x] in [[38.0, 0.0, 26.0], [4.0, -28.0, 32.0], [-30.0, 26.0, 28.0], [8.0, 32.0, 26.0]]
    {
        branch(&mut solids, side.lung, hilum, [z, y, side.outward * x], 4.2, rng);
    }
    solids
}

/// A vessel that forks until it is too thin to see.
fn branch(
    solids: &mut Vec<Solid>,
    lung: Tissue,
    from: [f64; 3],
    run: [f64; 3],
    radius_mm: f64,
    rng: &mut Rng,
) {
    let to = [0, 1, 2].map(|axis| from[axis] + run[axis]);
    solids.extend(Solid::tube(Blood, from, to, radius_mm).into_iter().map(|ball| ball.over(lung)));
    if radius_mm > 1.2 {
        let spread = [(); 3].map(|()| (rng.f64() - 0.5) * 11.0 * radius_mm);
        for sign in [-1.0, 1.0] {
            let run = [0, 1, 2].map(|axis| 0.62 * run[axis] + sign * spread[axis]);
            branch(solids, lung, to, run, 0.7 * radius_mm, rng);
        }
    }
}

fn organs() -> Vec<Solid> {
    vec![
        // The mediastinum, the heart and the aorta.
        Solid::ellipsoid(Fat, [20.0, -5.0, 0.0], [125.0, 62.0, 32.0]),
        Solid::ellipsoid(Blood, [-42.0, -32.0, 24.0], [56.0, 48.0, 62.0]),
        Solid::column(Blood, -20.0..65.0, [-32.0, -4.0], [16.0, 16.0]),
        Solid::ellipsoid(Blood, [68.0, 2.0, 22.0], [14.0, 48.0, 13.0]),
        Solid::column(Blood, -330.0..68.0, [36.0, 22.0], [12.0, 12.0]),
        // The liver, then gas in the stomach and the colon.
        Solid::ellipsoid(Organ, [-160.0, -5.0, -60.0], [70.0, 75.0, 72.0]).over(Muscle),
        Solid::ellipsoid(Gas, [-112.0, -14.0, 72.0], [20.0, 24.0, 26.0]),
        Solid::ellipsoid(Gas, [-260.0, -70.0, 0.0], [22.0, 20.0, 95.0]),
        Solid::ellipsoid(Gas, [-320.0, -10.0, -110.0], [70.0, 22.0, 22.0]),
        Solid::ellipsoid(Gas, [-320.0, 0.0, 115.0], [80.0, 16.0, 16.0]),
    ]
}

/// The vertebrae with their canal, and the sternum.
fn spine() -> Vec<Solid> {
    let mut solids = vec![Solid::column(Bone, -45.0..105.0, [-96.0, 0.0], [6.0, 15.0])];
    for vertebra in -17..10 {
        let z = 26.0 * f64::from(vertebra);
        solids.extend([
            Solid::column(Bone, z..z + 21.0, [58.0, 0.0], [16.0, 18.0]),
            Solid::column(Bone, z + 4.0..z + 18.0, [84.0, 0.0], [14.0, 13.0]).over(Muscle),
            Solid::column(Muscle, z..z + 26.0, [82.0, 0.0], [7.0, 7.0]),
        ]);
    }
    solids
}

/// The trachea and the main bronchi, which open into the lungs.
fn airways() -> Vec<Solid> {
    let mut solids = Solid::tube(Airway, CARINA_MM, [280.0, -22.0, 0.0], 9.0);
    for side in &SIDES {
        solids.extend(Solid::tube(Airway, CARINA_MM, [18.0, 6.0, side.outward * 42.0], 6.0));
    }
    solids
}
