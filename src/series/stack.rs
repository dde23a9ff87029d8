//! Parallel slices in patient space.

use glam::DVec3;

use super::frame::Plane;
use super::limits::ROUNDING_MM;

/// Slices of one size and orientation, at least two, from inferior to superior.
#[derive(Debug, Clone, PartialEq)]
pub struct Stack {
    /// Rows and columns.
    pub shape: [usize; 2],
    /// From one pixel to the next in its row.
    pub across_mm: DVec3,
    /// From one row to the next.
    pub down_mm: DVec3,
    /// The centre of each slice's first pixel.
    pub origins_mm: Vec<DVec3>,
}

impl Stack {
    fn plane(&self, origin_mm: DVec3) -> Plane {
        Plane { origin_mm, across_mm: self.across_mm, down_mm: self.down_mm }
    }

    /// Whether the axes are square and the numbers could be a patient's.
    pub fn is_sound(&self) -> bool {
        self.origins_mm.iter().all(|&origin| self.plane(origin).checked().is_some())
    }

    /// The unit normal that points towards the head.
    pub fn normal(&self) -> DVec3 {
        self.plane(DVec3::ZERO).normal()
    }

    /// The distance from each slice to the next, along the normal.
    pub fn steps_mm(&self) -> Vec<f64> {
        let normal = self.normal();
        self.origins_mm.windows(2).map(|pair| (pair[1] - pair[0]).dot(normal)).collect()
    }

    /// The one step from each origin to the next, if they are even but for rounding.
    pub fn even_step_mm(&self) -> Option<DVec3> {
        let (first, last) = (*self.origins_mm.first()?, *self.origins_mm.last()?);
        let step = (last - first) / (self.origins_mm.len() - 1) as f64;
        let tolerance = ROUNDING_MM.min(step.length() / 4.0);
        let is_even = self
            .origins_mm
            .iter()
            .enumerate()
            .all(|(index, origin)| origin.abs_diff_eq(first + step * index as f64, tolerance));
        is_even.then_some(step)
    }
}
