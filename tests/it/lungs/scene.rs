//! A phantom that can be made ill, cut and turned, and that still knows the truth of each voxel.

use std::ops::Range;

use ctscribe::lungs::Lungs;
use ctscribe::outcome::Reason;
use ctscribe::phantom::{Phantom, Tissue};
use ctscribe::volume::Volume;
use itertools::iproduct;

/// Positions are z, y, x in mm from the middle of the chest.
#[derive(Clone)]
pub struct Scene {
    pub volume: Volume,
    pub tissues: Vec<Tissue>,
}

pub fn is_lung(tissue: Tissue) -> bool {
    matches!(tissue, Tissue::LeftLung | Tissue::RightLung)
}

impl Scene {
    pub fn of(phantom: &Phantom) -> Self {
        Self { volume: phantom.volume(), tissues: phantom.tissues() }
    }

    pub fn chest() -> Self {
        Self::scanned(-144.0..144.0)
    }

    /// Voxels of 3 mm.
    pub fn scanned(scanned_mm: Range<f64>) -> Self {
        let slices = ((scanned_mm.end - scanned_mm.start) / 3.0) as usize;
        Self::of(&Phantom { slices, size: 120, scanned_mm, ..Phantom::default() })
    }

    pub fn voxels(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        let [slices, rows, columns] = self.volume.shape;
        iproduct!(0..slices, 0..rows, 0..columns).map(<[usize; 3]>::from)
    }

    fn positions(&self) -> impl Iterator<Item = [f64; 3]> + use<> {
        let Volume { origin_mm, spacing_mm, .. } = self.volume;
        let position = move |voxel: [usize; 3]| {
            [0, 1, 2].map(|axis| origin_mm[axis] + voxel[axis] as f64 * spacing_mm[axis])
        };
        self.voxels().map(position)
    }

    /// Puts another tissue in the chosen voxels. They keep their noise.
    pub fn paint(self, new: Tissue, chosen: impl Fn([f64; 3], Tissue) -> bool) -> Self {
        self.paint_at(new, new.hu(), chosen)
    }

    /// The same, at a density that the tissue does not usually have.
    pub fn paint_at(
        mut self,
        new: Tissue,
        new_hu: i16,
        chosen: impl Fn([f64; 3], Tissue) -> bool,
    ) -> Self {
        for ((position, tissue), hu) in
            self.positions().zip(&mut self.tissues).zip(&mut self.volume.hu)
        {
            if chosen(position, *tissue) {
                (*hu, *tissue) = (*hu - tissue.hu() + new_hu, new);
            }
        }
        self
    }

    /// Pads all that lies outside a circular field of view.
    pub fn within(mut self, radius_mm: f64, padding_hu: i16) -> Self {
        for ([_, y, x], hu) in self.positions().zip(&mut self.volume.hu) {
            if y.hypot(x) > radius_mm {
                *hu = padding_hu;
            }
        }
        self
    }

    /// Keeps the voxels whose position along an axis is in a range.
    pub fn crop(self, axis: usize, kept_mm: Range<f64>) -> Self {
        let (origin_mm, step_mm) = (self.volume.origin_mm[axis], self.volume.spacing_mm[axis]);
        let index =
            |mm: f64| (((mm - origin_mm) / step_mm).ceil() as usize).min(self.volume.shape[axis]);
        let (first, mut shape) = (index(kept_mm.start), self.volume.shape);
        shape[axis] = index(kept_mm.end) - first;
        let mut cropped = self.rearrange(shape, |mut voxel| {
            voxel[axis] += first;
            voxel
        });
        cropped.volume.origin_mm[axis] += first as f64 * step_mm;
        cropped
    }

    /// Turns everything about the body axis, while the header stays as it was.
    pub fn roll(self, degrees: f64) -> Self {
        let (sin, cos) = degrees.to_radians().sin_cos();
        let last = self.volume.shape[2] - 1;
        let middle = last as f64 / 2.0;
        self.rearrange(self.volume.shape, |[z, y, x]| {
            let (y, x) = (y as f64 - middle, x as f64 - middle);
            let [y, x] = [y * cos + x * sin, x * cos - y * sin]
                .map(|at| ((at + middle).round() as usize).min(last));
            [z, y, x]
        })
    }

    pub fn stretch(mut self, factors: [f64; 3]) -> Self {
        self.volume.spacing_mm = [0, 1, 2].map(|axis| self.volume.spacing_mm[axis] * factors[axis]);
        self
    }

    fn rearrange(&self, shape: [usize; 3], source: impl Fn([usize; 3]) -> [usize; 3]) -> Self {
        let [_, rows, columns] = self.volume.shape;
        let sources = iproduct!(0..shape[0], 0..shape[1], 0..shape[2]).map(|it| source(it.into()));
        let (hu, tissues) = sources
            .map(|[z, y, x]| (z * rows + y) * columns + x)
            .map(|index| (self.volume.hu[index], self.tissues[index]))
            .unzip();
        Self { volume: Volume { shape, hu, ..self.volume }, tissues }
    }

    pub fn true_ml(&self, tissue: Tissue) -> f64 {
        let voxels = self.tissues.iter().filter(|&&found| found == tissue).count();
        voxels as f64 * self.volume.spacing_mm.iter().product::<f64>() / 1000.0
    }

    /// Requires each side's volume, and the mask voxel by voxel, to be within 2% of the lungs' volume.
    #[track_caller]
    pub fn assert_measured(&self) -> Lungs {
        let lungs = Lungs::find(&self.volume).unwrap();
        let truth = [Tissue::RightLung, Tissue::LeftLung].map(|side| self.true_ml(side));
        let found =
            [lungs.measurements.right_lung_volume_ml, lungs.measurements.left_lung_volume_ml];
        let error_ml = (found[0] - truth[0]).abs() + (found[1] - truth[1]).abs();
        assert!(error_ml <= 0.02 * (truth[0] + truth[1]), "found {found:?} ml of {truth:?}");

        let is_wrong = |&(voxel, &tissue): &(_, &Tissue)| lungs.contains(voxel) != is_lung(tissue);
        let wrong = self.voxels().zip(&self.tissues).filter(is_wrong).count();
        let all = self.tissues.iter().filter(|&&tissue| is_lung(tissue)).count();
        assert!(wrong * 50 <= all, "{wrong} voxels are wrong, and the lungs have {all}");
        lungs
    }

    #[track_caller]
    pub fn assert_declined(&self, reason: Reason, detail: &str) {
        let declined = Lungs::find(&self.volume).unwrap_err();
        assert!(declined.reason == reason && declined.detail.contains(detail), "{declined}");
    }
}
