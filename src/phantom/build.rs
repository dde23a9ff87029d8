//! The proportions of one patient. Triples are z, y, x.

use fastrand::Rng;

use super::chance::{Chance, Topic};
use super::solid::Solid;
use super::{Phantom, Tissue};
use crate::label::Label;

pub struct Build {
    /// Of the whole body.
    pub scale: [f64; 3],
    /// From the middle of the image.
    pub shift_mm: [f64; 3],
    /// The width of the body round its ribs, as a factor.
    pub girth: f64,
    /// How far the diaphragm rises, as a factor.
    pub dome: f64,
    pub heart: Heart,
}

impl Build {
    pub fn of(phantom: &Phantom, rng: &mut Rng) -> Self {
        let mut build = Self {
            scale: [0.95 + 0.08 * rng.f64(); 3],
            shift_mm: [0.0; 3],
            girth: 1.0,
            dome: 1.0,
            heart: Heart { centre_mm: [-42.0, -32.0, 24.0], radii_mm: [56.0, 48.0, 62.0] },
        };
        if phantom.varied {
            // At their limits, these keep the body in the default field of view.
            let mut chance = Chance::new(phantom.seed, Topic::Build);
            build.scale = [0.95..1.03, 0.93..1.04, 0.92..1.0].map(|range| chance.within(range));
            build.shift_mm = [4.0, 6.0, 4.0].map(|mm| chance.within(-mm..mm));
            build.girth = chance.within(1.0..1.03);
            build.dome = chance.within(0.96..1.06);
            let size = chance.within(0.93..1.03);
            build.heart.radii_mm = build.heart.radii_mm.map(|mm| mm * size);
        }
        if phantom.has(Label::Emphysema) {
            // Overinflated lungs flatten the diaphragm.
            build.dome *= 0.8;
        }
        if phantom.has(Label::Cardiomegaly) {
            // It is the left ventricle that grows, to the left and to the back.
            build.heart = build.heart.grown([4.0, 8.0, 20.0], [0.0, 6.0, 17.0]);
        }
        build
    }
}

pub struct Heart {
    centre_mm: [f64; 3],
    radii_mm: [f64; 3],
}

impl Heart {
    pub fn grown(&self, by_mm: [f64; 3], shift_mm: [f64; 3]) -> Self {
        Self {
            centre_mm: [0, 1, 2].map(|axis| self.centre_mm[axis] + shift_mm[axis]),
            radii_mm: [0, 1, 2].map(|axis| self.radii_mm[axis] + by_mm[axis]),
        }
    }

    /// Its shape, larger all round by `margin_mm`.
    pub fn solid(&self, tissue: Tissue, margin_mm: f64) -> Solid {
        Solid::ellipsoid(tissue, self.centre_mm, self.radii_mm.map(|mm| mm + margin_mm))
    }

    /// The point that lies `above_mm` off its surface, in a direction from its centre.
    pub fn surface(&self, direction: [f64; 3], above_mm: f64) -> [f64; 3] {
        let length = direction.iter().map(|part| part * part).sum::<f64>().sqrt();
        [0, 1, 2].map(|axis| {
            self.centre_mm[axis] + direction[axis] / length * (self.radii_mm[axis] + above_mm)
        })
    }
}
