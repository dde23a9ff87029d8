//! The one shape that a phantom is made of, and how it is drawn into a slice.

use std::ops::Range;

use super::Tissue;

/// An upright ellipsoid, cut to a range of heights. Triples are z, y, x in mm.
#[derive(Debug, Clone)]
pub struct Solid {
    tissue: Tissue,
    centre_mm: [f64; 3],
    radii_mm: [f64; 3],
    height_mm: Range<f64>,
    /// One bit for each tissue that it replaces.
    covers: u32,
}

impl Solid {
    pub fn ellipsoid(tissue: Tissue, centre_mm: [f64; 3], radii_mm: [f64; 3]) -> Self {
        let height_mm = centre_mm[0] - radii_mm[0]..centre_mm[0] + radii_mm[0];
        Self { tissue, centre_mm, radii_mm, height_mm, covers: u32::MAX }
    }

    /// An elliptic cylinder along the body axis.
    pub fn column(
        tissue: Tissue,
        height_mm: Range<f64>,
        [y, x]: [f64; 2],
        [ry, rx]: [f64; 2],
    ) -> Self {
        Self::ellipsoid(tissue, [0.0, y, x], [f64::INFINITY, ry, rx]).between(height_mm)
    }

    /// A straight tube, as a string of overlapping balls.
    pub fn tube(tissue: Tissue, from_mm: [f64; 3], to_mm: [f64; 3], radius_mm: f64) -> Vec<Self> {
        let length_mm =
            (0..3).map(|axis| (to_mm[axis] - from_mm[axis]).powi(2)).sum::<f64>().sqrt();
        let steps = (2.0 * length_mm / radius_mm).ceil().max(1.0);
        let at = |share: f64| {
            [0, 1, 2].map(|axis| from_mm[axis] + share * (to_mm[axis] - from_mm[axis]))
        };
        (0..=steps as u32)
            .map(|step| Self::ellipsoid(tissue, at(f64::from(step) / steps), [radius_mm; 3]))
            .collect()
    }

    /// A tube through several points.
    pub fn pipe(tissue: Tissue, path_mm: &[[f64; 3]], radius_mm: f64) -> Vec<Self> {
        path_mm.windows(2).flat_map(|leg| Self::tube(tissue, leg[0], leg[1], radius_mm)).collect()
    }

    pub fn between(self, height_mm: Range<f64>) -> Self {
        Self { height_mm, ..self }
    }

    /// Replaces those tissues and leaves all others.
    pub fn over(self, tissues: &[Tissue]) -> Self {
        Self { covers: tissues.iter().fold(0, |bits, &tissue| bits | 1 << tissue as u32), ..self }
    }

    /// Stretches it from the middle of the chest, then moves it.
    pub fn placed(self, scale: [f64; 3], shift_mm: [f64; 3]) -> Self {
        let place = |axis: usize, mm: f64| mm * scale[axis] + shift_mm[axis];
        Self {
            centre_mm: [0, 1, 2].map(|axis| place(axis, self.centre_mm[axis])),
            radii_mm: [0, 1, 2].map(|axis| self.radii_mm[axis] * scale[axis]),
            height_mm: place(0, self.height_mm.start)..place(0, self.height_mm.end),
            ..self
        }
    }

    /// Draws the cut at `z_mm` into a square of `size` pixels that is centred on the body axis.
    pub fn draw(&self, plane: &mut [Tissue], size: usize, pixel_mm: f64, z_mm: f64) {
        if !self.height_mm.contains(&z_mm) {
            return;
        }
        let ([cz, cy, cx], [rz, ry, rx]) = (self.centre_mm, self.radii_mm);
        let middle = (size as f64 - 1.0) / 2.0;
        let pixels = |centre_mm: f64, reach_mm: f64| {
            let index = |mm: f64| ((mm / pixel_mm + middle).ceil() as usize).min(size);
            index(centre_mm - reach_mm)..index(centre_mm + reach_mm)
        };
        let room = (1.0 - ((z_mm - cz) / rz).powi(2)).max(0.0);
        for y in pixels(cy, ry * room.sqrt()) {
            let room = (room - (((y as f64 - middle) * pixel_mm - cy) / ry).powi(2)).max(0.0);
            let span = &mut plane[y * size..][pixels(cx, rx * room.sqrt())];
            if self.covers == u32::MAX {
                span.fill(self.tissue);
            } else {
                for old in span {
                    *old = if self.covers >> *old as u32 & 1 == 1 { self.tissue } else { *old };
                }
            }
        }
    }
}
