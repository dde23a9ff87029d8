//! A stack of slices to a volume along the patient's axes.

use glam::{DVec2, DVec3, Vec2Swizzles, Vec3Swizzles};
use rayon::prelude::*;

use super::Volume;
use super::interpolate::interpolate;
use crate::outcome::Declined;
use crate::series::Stack;
use crate::series::limits::{self, ROUNDING_MM};

/// `decode` writes the HU of one slice of `stack`, row by row.
pub fn rebuild(
    stack: &Stack,
    decode: impl Fn(usize, &mut [i16]) -> Result<(), Declined> + Sync,
) -> Result<Volume, Declined> {
    let slice_voxels = stack.shape[0] * stack.shape[1];
    let mut hu = allocate(stack.origins_mm.len() * slice_voxels)?;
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

fn allocate(voxels: usize) -> Result<Vec<i16>, Declined> {
    bytemuck::try_zeroed_vec(voxels).map_err(|()| limits::no_memory())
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
    Ok(Volume { shape, spacing_mm, origin_mm, hu: allocate(shape.iter().product())? })
}
