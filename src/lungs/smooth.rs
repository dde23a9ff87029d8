//! The in-plane Gaussian that makes densities comparable between kernels, for one run of pixels.

use std::ops::Range;

use crate::volume::Volume;

const SIGMA_MM: f64 = 1.0;
/// Three deviations, for pixels down to 0.1 mm.
const MAX_RADIUS: usize = 30;
/// Noise reaches below air, and clipping it would bias the mean; padding lies far lower.
pub const FLOOR_HU: i16 = -1100;

pub struct Smoother<'a> {
    volume: &'a Volume,
    /// From the centre outwards, along y and along x.
    weights: [Vec<f32>; 2],
    /// The run after the pass along y, with a margin at both ends.
    wide: Vec<f32>,
    smooth: Vec<f32>,
}

impl<'a> Smoother<'a> {
    pub fn new(volume: &'a Volume) -> Self {
        let weights = [1, 2].map(|axis| weights(SIGMA_MM / volume.spacing_mm[axis]));
        Self { volume, weights, wide: Vec::new(), smooth: Vec::new() }
    }

    /// The smoothed HU of some columns of one row. The image's edge pixels repeat beyond it.
    pub fn run(&mut self, z: usize, y: usize, run: Range<usize>) -> &[f32] {
        let [_, rows, columns] = self.volume.shape;
        let [down, across] = &self.weights;
        let margin = across.len() - 1;
        let read = run.start.saturating_sub(margin)..(run.end + margin).min(columns);
        let line = |y: usize| &self.volume.hu[(z * rows + y) * columns..][read.clone()];

        self.wide.clear();
        self.wide.resize(run.len() + 2 * margin, 0.0);
        let (before, rest) = self.wide.split_at_mut(margin + read.start - run.start);
        let (inside, after) = rest.split_at_mut(read.len());
        for (offset, weight) in down.iter().enumerate() {
            let pairs = line(y.saturating_sub(offset)).iter().zip(line((y + offset).min(rows - 1)));
            for (sum, (&a, &b)) in inside.iter_mut().zip(pairs) {
                *sum += weight * f32::from(a.max(FLOOR_HU).saturating_add(b.max(FLOOR_HU)));
            }
        }
        before.fill(inside[0]);
        after.fill(inside[inside.len() - 1]);

        self.smooth.clear();
        self.smooth.resize(run.len(), 0.0);
        for (offset, weight) in across.iter().enumerate() {
            let pairs = self.wide[margin - offset..].iter().zip(&self.wide[margin + offset..]);
            for (sum, (a, b)) in self.smooth.iter_mut().zip(pairs) {
                *sum += weight * (a + b);
            }
        }
        &self.smooth
    }
}

/// Each weight is applied to a pair of pixels. The centre pairs with itself, so its weight is halved.
fn weights(sigma: f64) -> Vec<f32> {
    let radius = ((3.0 * sigma).ceil() as usize).min(MAX_RADIUS);
    let mut weights: Vec<_> =
        (0..=radius).map(|offset| (-0.5 * (offset as f64 / sigma).powi(2)).exp()).collect();
    weights[0] /= 2.0;
    let total = 2.0 * weights.iter().sum::<f64>();
    weights.into_iter().map(|weight| (weight / total) as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_run_equals_a_plain_convolution() {
        let (rows, columns, mut rng) = (9_i32, 14_i32, fastrand::Rng::with_seed(1));
        let hu = (0..rows * columns).map(|_| rng.i16(-1024..500)).collect();
        let volume =
            Volume { shape: [1, 9, 14], spacing_mm: [1.0, 0.9, 0.55], origin_mm: [0.0; 3], hu };
        let plain = |y: i32, x: i32| {
            let (mut sum, mut total) = (0.0, 0.0);
            for (dy, dx) in itertools::iproduct!(-12..=12, -12..=12) {
                let weight =
                    (-0.5 * ((f64::from(dy) * 0.9).powi(2) + (f64::from(dx) * 0.55).powi(2))).exp();
                let pixel = (y + dy).clamp(0, rows - 1) * columns + (x + dx).clamp(0, columns - 1);
                (sum, total) =
                    (sum + weight * f64::from(volume.hu[pixel as usize]), total + weight);
            }
            sum / total
        };
        let mut smoother = Smoother::new(&volume);
        for (y, run) in itertools::iproduct!(0..9, [0..14, 0..1, 3..9, 7..8, 12..14]) {
            for (x, &found) in run.clone().zip(smoother.run(0, y, run)) {
                assert!((f64::from(found) - plain(y as i32, x as i32)).abs() < 0.5, "at {y}, {x}");
            }
        }
    }
}
