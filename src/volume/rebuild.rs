//! A stack of slices to a volume along the patient's axes.

use glam::{DMat2, DVec2, DVec3, Vec2Swizzles, Vec3Swizzles};
use rayon::prelude::*;

use super::Volume;
use crate::outcome::Declined;
use crate::series::limits::{self, ROUNDING_MM};
use crate::series::{AIR_HU, Stack};

/// `decode` writes the HU of one slice of `stack`, row by row.
pub fn rebuild(
    stack: &Stack,
    decode: impl Fn(usize, &mut [i16]) -> Result<(), Declined> + Sync,
) -> Result<Volume, Declined> {
    let slice_voxels = stack.shape[0] * stack.shape[1];
    let mut hu = vec![0; stack.origins_mm.len() * slice_voxels];
    let slices = hu.par_chunks_mut(slice_voxels).enumerate();
    match Aligned::of(stack) {
        Some(aligned) => {
            slices.try_for_each_init(Vec::new, |scratch, (index, slice)| {
                decode(index, slice)?;
                aligned.turn(slice, scratch);
                Ok(())
            })?;
            let Aligned { shape, spacing_mm, origin_mm, .. } = aligned;
            Ok(Volume { shape, spacing_mm, origin_mm, hu })
        }
        None => {
            let mut volume = enclosing_grid(stack)?;
            slices.try_for_each(|(index, slice)| decode(index, slice))?;
            interpolate(stack, &hu, &mut volume);
            Ok(volume)
        }
    }
}

/// The corner pixels of every slice.
fn corners_mm(stack: &Stack) -> impl Iterator<Item = DVec3> {
    let width = stack.across_mm * (stack.shape[1] - 1) as f64;
    let height = stack.down_mm * (stack.shape[0] - 1) as f64;
    stack.origins_mm.iter().flat_map(move |&at| [at, at + width, at + height, at + width + height])
}

/// Whether rows run from front to back rather than from side to side.
fn is_transposed(stack: &Stack) -> bool {
    stack.across_mm.y.abs() > stack.across_mm.x.abs()
}

/// A stack whose pixels already are the volume's voxels, in another order at most.
struct Aligned {
    shape: [usize; 3],
    spacing_mm: [f64; 3],
    origin_mm: [f64; 3],
    transposed: bool,
    flip_y: bool,
    flip_x: bool,
}

impl Aligned {
    fn of(stack: &Stack) -> Option<Self> {
        let (z_step, slices) = (stack.even_step_mm()?, stack.origins_mm.len());
        let transposed = is_transposed(stack);
        let mut axes = [(stack.down_mm, stack.shape[0]), (stack.across_mm, stack.shape[1])];
        if transposed {
            axes.reverse();
        }
        let [(y_step, rows), (x_step, columns)] = axes;
        let drifts =
            [z_step.xy() * slices as f64, y_step.xz() * rows as f64, x_step.yz() * columns as f64];
        let first = corners_mm(stack).take(4).fold(DVec3::INFINITY, DVec3::min);
        drifts.iter().all(|drift| drift.length() <= ROUNDING_MM).then(|| Self {
            shape: [slices, rows, columns],
            spacing_mm: [z_step.z, y_step.length(), x_step.length()],
            origin_mm: first.zyx().into(),
            transposed,
            flip_y: y_step.y < 0.0,
            flip_x: x_step.x < 0.0,
        })
    }

    fn turn(&self, slice: &mut [i16], scratch: &mut Vec<i16>) {
        let [_, rows, columns] = self.shape;
        if self.transposed {
            slice.clone_into(scratch);
            for (y, row) in slice.chunks_exact_mut(columns).enumerate() {
                row.iter_mut()
                    .zip(scratch[y..].iter().step_by(rows))
                    .for_each(|(to, hu)| *to = *hu);
            }
        }
        // Reversing the whole slice flips both axes.
        if self.flip_y {
            slice.reverse();
        }
        if self.flip_x != self.flip_y {
            slice.chunks_exact_mut(columns).for_each(<[i16]>::reverse);
        }
    }
}

/// An empty volume that holds every pixel of the stack, at the stack's own resolution.
fn enclosing_grid(stack: &Stack) -> Result<Volume, Declined> {
    let low = corners_mm(stack).fold(DVec3::INFINITY, DVec3::min);
    let extent = corners_mm(stack).fold(DVec3::NEG_INFINITY, DVec3::max) - low;
    let mut steps = stack.steps_mm();
    steps.sort_by(f64::total_cmp);
    // The lower quartile follows the finer part of a scan, but not one short step at a seam.
    let step = steps[steps.len() / 4];
    let pixel = DVec2::new(stack.across_mm.length(), stack.down_mm.length());
    let spacing = if is_transposed(stack) { pixel.yx() } else { pixel }.extend(step);
    let shape = (extent / spacing).zyx().to_array().map(|steps| (steps.round() + 1.0) as usize);
    limits::check_voxels(shape)?;
    let (spacing_mm, origin_mm) = (spacing.zyx().into(), low.zyx().into());
    Ok(Volume { shape, spacing_mm, origin_mm, hu: Vec::new() })
}

/// Fills `volume`: each voxel lies between the slice below it and the slice above it.
///
/// Tilted slices leave a wedge empty at each end. It repeats the end slice: filled with air, it
/// would hide that the scan stops inside the lungs.
fn interpolate(stack: &Stack, slices: &[i16], volume: &mut Volume) {
    let normal = stack.normal();
    let heights: Vec<f64> = stack.origins_mm.iter().map(|origin| origin.dot(normal)).collect();
    let to_pixels = DMat2::from_cols(stack.across_mm.xy(), stack.down_mm.xy()).inverse();
    let slices: Vec<(&[i16], DVec2)> = slices
        .chunks_exact(stack.shape[0] * stack.shape[1])
        .zip(stack.origins_mm.iter().map(|origin| to_pixels * origin.xy()))
        .collect();
    let [origin, spacing] = [volume.origin_mm, volume.spacing_mm].map(|it| DVec3::from(it).zyx());
    let [_, rows, columns] = volume.shape;
    volume.hu = vec![0; volume.shape.iter().product()];
    volume.hu.par_chunks_mut(columns).enumerate().for_each_init(
        || 0,
        |below, (line, row)| {
            for (x, hu) in row.iter_mut().enumerate() {
                let index = DVec3::new(x as f64, (line % rows) as f64, (line / rows) as f64);
                let point = origin + index * spacing;
                let height = point.dot(normal).clamp(heights[0], heights[heights.len() - 1]);
                if !(heights[*below]..=heights[*below + 1]).contains(&height) {
                    *below = heights.partition_point(|&it| it < height).max(1) - 1;
                }
                let share = (height - heights[*below]) / (heights[*below + 1] - heights[*below]);
                let pixel = to_pixels * point.xy();
                let sample = |(slice, first)| bilinear(slice, stack.shape, pixel - first);
                let value = lerp(sample(slices[*below]), sample(slices[*below + 1]), share);
                *hu = (value + 0.5_f64.copysign(value)) as i16;
            }
        },
    );
}

/// The value at a column and row, or air beyond the slice's edge.
fn bilinear(slice: &[i16], [rows, columns]: [usize; 2], at: DVec2) -> f64 {
    let last = DVec2::new((columns - 1) as f64, (rows - 1) as f64);
    let inside = at.clamp(DVec2::ZERO, last);
    if !inside.abs_diff_eq(at, 0.5) {
        return AIR_HU.into();
    }
    let (x, y) = (inside.x as u32 as usize, inside.y as u32 as usize);
    let along = |y: usize| {
        let [left, right] = [x, (x + 1).min(columns - 1)].map(|x| slice[y * columns + x].into());
        lerp(left, right, inside.x - x as f64)
    };
    lerp(along(y), along((y + 1).min(rows - 1)), inside.y - y as f64)
}

fn lerp(from: f64, to: f64, share: f64) -> f64 {
    from + (to - from) * share
}
