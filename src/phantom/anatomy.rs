//! Where the organs lie. Triples are z, y, x in mm from the middle of the chest: towards superior,
//! posterior and the patient's left. Later solids cover earlier ones.

use fastrand::Rng;

use super::Tissue::{self, *};
use super::build::Build;
use super::solid::Solid;
use super::{Phantom, lung_disease, mediastinal_disease};

/// The height at which the lungs are widest.
const WAIST_MM: f64 = -60.0;
/// From there to the apex.
const LUNG_HEIGHT_MM: f64 = 185.0;
const CARINA_MM: [f64; 3] = [45.0, 0.0, 0.0];

/// One half of the chest.
pub struct Side {
    pub lung: Tissue,
    /// The sign of x.
    pub outward: f64,
    centre_x_mm: f64,
    /// Along y and x.
    radii_mm: [f64; 2],
    /// How far the diaphragm rises.
    dome_mm: f64,
}

impl Side {
    /// The point at a height that lies these shares of the way from the lung's axis to its back
    /// and to its outer side.
    pub fn at(&self, z_mm: f64, back: f64, out: f64) -> [f64; 3] {
        let [ry, rx] = self.radii_mm.map(|mm| mm * narrowing(z_mm));
        [z_mm, back * ry, self.centre_x_mm + self.outward * out * rx]
    }

    pub fn hilum(&self) -> [f64; 3] {
        [5.0, 0.0, self.outward * 30.0]
    }

    /// The shape of the lung, before the diaphragm and the heart take their part.
    pub fn cavity(&self, tissue: Tissue, swelling: [f64; 3], back_mm: f64) -> Solid {
        let ([ry, rx], [sz, sy, sx]) = (self.radii_mm, swelling);
        let radii_mm = [LUNG_HEIGHT_MM * sz, ry * sy, rx * sx];
        Solid::ellipsoid(tissue, [WAIST_MM, back_mm, self.centre_x_mm], radii_mm)
            .between(-135.0..130.0)
    }
}

/// A lung's width at a height, as a share of its greatest.
fn narrowing(z_mm: f64) -> f64 {
    (1.0 - ((z_mm - WAIST_MM) / LUNG_HEIGHT_MM).powi(2)).sqrt()
}

pub const SIDES: [Side; 2] = [
    Side {
        lung: RightLung,
        outward: -1.0,
        centre_x_mm: -72.0,
        radii_mm: [84.0, 66.0],
        dome_mm: 80.0,
    },
    Side { lung: LeftLung, outward: 1.0, centre_x_mm: 76.0, radii_mm: [80.0, 61.0], dome_mm: 72.0 },
];

/// A body from the head to the thighs, on a table.
pub fn body(phantom: &Phantom) -> Vec<Solid> {
    let mut rng = Rng::with_seed(phantom.seed);
    let build = Build::of(phantom, &mut rng);
    let widen = |solid: Solid| solid.placed([1.0, build.girth, build.girth], [0.0; 3]);
    let mut solids: Vec<_> = outline().into_iter().map(widen).collect();
    for side in &SIDES {
        solids.extend(ribs(side));
        solids.extend(lung(side, build.dome, &mut rng));
    }
    solids.extend(lung_disease::solids(phantom));
    solids.push(Solid::ellipsoid(Fat, [20.0, -5.0, 0.0], [125.0, 62.0, 32.0]));
    solids.extend(mediastinal_disease::round_the_heart(phantom, &build.heart));
    solids.push(build.heart.solid(Blood, 0.0));
    solids.extend(aorta(Blood, 0.0));
    solids.extend(abdomen());
    solids.extend(mediastinal_disease::over_the_heart(phantom, &build.heart));
    solids.extend(spine());
    solids.extend(airways());
    solids.into_iter().map(|solid| solid.placed(build.scale, build.shift_mm)).collect()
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
        let [ry, rx] = side.radii_mm.map(|mm| mm * narrowing(z) + 8.0);
        [z, ry * angle.sin(), side.centre_x_mm + side.outward * rx * angle.cos()]
    };
    itertools::iproduct!(0..10, 0..20)
        .flat_map(|(rib, step)| Solid::tube(Bone, point(rib, step), point(rib, step + 1), 5.0))
        .collect()
}

fn lung(side: &Side, dome: f64, rng: &mut Rng) -> Vec<Solid> {
    let ([ry, rx], x) = (side.radii_mm, side.centre_x_mm);
    let mut solids = vec![
        side.cavity(side.lung, [1.0; 3], 0.0),
        Solid::ellipsoid(Organ, [-135.0, 0.0, x], [side.dome_mm * dome, 0.97 * ry, 0.97 * rx])
            .over(&[side.lung]),
    ];
    for [z, y, x] in [[38.0, 0.0, 26.0], [4.0, -28.0, 32.0], [-30.0, 26.0, 28.0], [8.0, 32.0, 26.0]]
    {
        branch(&mut solids, side.lung, side.hilum(), [z, y, side.outward * x], 4.2, rng);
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
    solids
        .extend(Solid::tube(Blood, from, to, radius_mm).into_iter().map(|ball| ball.over(&[lung])));
    if radius_mm > 1.2 {
        let spread = [(); 3].map(|()| (rng.f64() - 0.5) * 11.0 * radius_mm);
        for sign in [-1.0, 1.0] {
            let run = [0, 1, 2].map(|axis| 0.62 * run[axis] + sign * spread[axis]);
            branch(solids, lung, to, run, 0.7 * radius_mm, rng);
        }
    }
}

/// The ascending aorta, the arch and the descending aorta, wider all round by `wall_mm`.
pub fn aorta(tissue: Tissue, wall_mm: f64) -> [Solid; 3] {
    [
        Solid::column(tissue, -20.0..65.0, [-32.0, -4.0], [16.0 + wall_mm; 2]),
        Solid::ellipsoid(tissue, [68.0, 2.0, 22.0], [14.0, 48.0, 13.0].map(|mm| mm + wall_mm)),
        Solid::column(tissue, -330.0..68.0, [36.0, 22.0], [12.0 + wall_mm; 2]),
    ]
}

/// The liver, then gas in the stomach and the colon.
fn abdomen() -> Vec<Solid> {
    vec![
        Solid::ellipsoid(Organ, [-160.0, -5.0, -60.0], [70.0, 75.0, 72.0]).over(&[Muscle]),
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
            Solid::column(Bone, z + 4.0..z + 18.0, [84.0, 0.0], [14.0, 13.0]).over(&[Muscle]),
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
