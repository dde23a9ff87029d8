//! Slices that are tilted, turned or unevenly spaced, onto a regular grid.

use glam::{DMat2, DVec2, DVec3, Vec3Swizzles};
use itertools::izip;
use rayon::prelude::*;

use super::Volume;
use crate::series::{AIR_HU, Stack, nearest_hu};

/// A row of voxels that strays by less than this, in pixels, follows a row of pixels.
const STRAY: f64 = 1e-3;
/// Slices that are only turned in their plane lie at the voxels' heights, but for rounding.
const NEGLIGIBLE: f32 = 1e-6;

/// Fills `volume` from the HU of `stack`: each voxel lies between the slices below and above it.
///
/// Tilted slices leave a wedge empty at each end. It repeats the end slice: filled with air, it
/// would hide that the scan stops inside the lungs.
pub fn interpolate(stack: &Stack, hu: &[i16], volume: &mut Volume) {
    let slices = Slices::new(stack, hu);
    let [origin, spacing] = [volume.origin_mm, volume.spacing_mm].map(|it| DVec3::from(it).zyx());
    let [_, rows, columns] = volume.shape;
    let x_step = DVec3::X * spacing.x;
    // Gantry tilt and changing steps keep rows whole, so one set of weights serves a row.
    let pixel_step = slices.to_pixels * x_step.xy();
    let stray = (pixel_step.abs() - DVec2::X).length() + slices.normal.x.abs();
    let rows_are_whole = stray * (columns as f64) < STRAY;

    let lines = volume.hu.par_chunks_mut(columns).enumerate();
    lines.for_each_init(Vec::new, |sums, (line, row)| {
        let start = origin + DVec3::new(0.0, (line % rows) as f64, (line / rows) as f64) * spacing;
        let point = |x: usize| start + x_step * x as f64;
        sums.clear();
        sums.resize(columns, 0.0);
        let mut below = 0;
        if rows_are_whole {
            let reversed = pixel_step.x < 0.0;
            let first = point(if reversed { columns - 1 } else { 0 });
            for (slice, at, weight) in slices.around(first, &mut below) {
                slice.add_row(at, weight, sums);
            }
            if reversed {
                sums.reverse();
            }
        } else {
            for (x, sum) in sums.iter_mut().enumerate() {
                for (slice, at, weight) in slices.around(point(x), &mut below) {
                    if weight > NEGLIGIBLE {
                        *sum += weight * slice.sample(at);
                    }
                }
            }
        }
        row.iter_mut().zip(sums).for_each(|(hu, sum)| *hu = nearest_hu(*sum));
    });
}

struct Slices<'a> {
    slices: Vec<Slice<'a>>,
    normal: DVec3,
    /// From x and y to columns and rows.
    to_pixels: DMat2,
}

impl<'a> Slices<'a> {
    fn new(stack: &Stack, hu: &'a [i16]) -> Self {
        let ([rows, columns], normal) = (stack.shape, stack.normal());
        let slices = hu.chunks_exact(rows * columns).zip(&stack.origins_mm);
        let slices = slices.map(|(hu, origin_mm)| Slice {
            hu,
            shape: stack.shape,
            corner_mm: origin_mm.xy(),
            height_mm: origin_mm.dot(normal),
        });
        let to_pixels = DMat2::from_cols(stack.across_mm.xy(), stack.down_mm.xy()).inverse();
        Self { slices: slices.collect(), normal, to_pixels }
    }

    /// The slices below and above a point, each with the column and row that are in line with the
    /// point, and a weight. `below` remembers the first from call to call.
    #[inline(always)]
    fn around(&self, point_mm: DVec3, below: &mut usize) -> [(&Slice<'a>, DVec2, f32); 2] {
        let height = |slice: usize| self.slices[slice].height_mm;
        let at = point_mm.dot(self.normal).clamp(height(0), height(self.slices.len() - 1));
        if !(height(*below)..=height(*below + 1)).contains(&at) {
            *below = self.slices.partition_point(|slice| slice.height_mm < at).max(1) - 1;
        }
        let share = ((at - height(*below)) / (height(*below + 1) - height(*below))) as f32;
        let pixel = |slice: &Slice| self.to_pixels * (point_mm.xy() - slice.corner_mm);
        let (lower, upper) = (&self.slices[*below], &self.slices[*below + 1]);
        [(lower, pixel(lower), 1.0 - share), (upper, pixel(upper), share)]
    }
}

struct Slice<'a> {
    hu: &'a [i16],
    shape: [usize; 2],
    corner_mm: DVec2,
    height_mm: f64,
}

impl Slice<'_> {
    /// The value at a column and row, or air beyond the slice's edge.
    #[inline(always)]
    fn sample(&self, at: DVec2) -> f32 {
        let (Some(([upper, lower], down)), Some(([left, right], across))) =
            (self.lines(at.y), between(at.x, self.shape[1]))
        else {
            return AIR_HU.into();
        };
        let along = |line: &[i16]| lerp(line[left].into(), line[right].into(), across);
        lerp(along(upper), along(lower), down)
    }

    /// Adds `weight` times the samples at `first` and at each whole column after it.
    fn add_row(&self, first: DVec2, weight: f32, sums: &mut [f32]) {
        // These samples have a pixel on each side.
        let mut inner = 0..0;
        if let Some(([upper, lower], down)) = self.lines(first.y) {
            let (column, across) = (first.x.floor(), (first.x - first.x.floor()) as f32);
            let sample = |pixel: usize| ((pixel as f64 - column) as usize).min(sums.len());
            inner = sample(0)..sample(self.shape[1] - 1);
            let left = ((column + inner.start as f64) as usize).min(self.shape[1] - 1);
            let pixels =
                izip!(&upper[left..], &upper[left + 1..], &lower[left..], &lower[left + 1..]);
            for (sum, (&a, &b, &c, &d)) in sums[inner.clone()].iter_mut().zip(pixels) {
                let along = |left: i16, right: i16| lerp(left.into(), right.into(), across);
                *sum += weight * lerp(along(a, b), along(c, d), down);
            }
        }
        for x in (0..inner.start).chain(inner.end..sums.len()) {
            sums[x] += weight * self.sample(first + DVec2::X * x as f64);
        }
    }

    /// The two rows around a position, and the weight of the second.
    #[inline(always)]
    fn lines(&self, y: f64) -> Option<([&[i16]; 2], f32)> {
        let [rows, columns] = self.shape;
        let ([upper, lower], share) = between(y, rows)?;
        let line = |row: usize| &self.hu[row * columns..][..columns];
        Some(([line(upper), line(lower)], share))
    }
}

/// The two of `count` pixels around a position, and the weight of the second. A pixel reaches half
/// a step beyond its centre.
#[inline(always)]
fn between(at: f64, count: usize) -> Option<([usize; 2], f32)> {
    let last = count - 1;
    let first = (at as u32).min(last as u32);
    let pixels = [first as usize, (first as usize + 1).min(last)];
    let share = (at - f64::from(first)) as f32;
    let is_inside = share >= -0.5 && (pixels[0] < last || share <= 0.5);
    is_inside.then_some((pixels, share.max(0.0)))
}

fn lerp(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * share
}
