//! A volume to a model's input: resize, clip, crop or pad, and normalise, in one pass.

use std::array;
use std::ops::Range;

use rayon::prelude::*;

use super::{Bounds, Direction, Grid, Sampling, Volume};

/// Lines that are resampled together: one cache line of the output.
const LANES: usize = 16;
/// More than the rounding error of an interpolation, which must not cost a whole number its last HU.
const SLACK_HU: f32 = 5e-4;

impl Direction {
    /// The axis of a volume that runs along this direction, and whether it runs the other way.
    pub fn axis(self) -> (usize, bool) {
        match self {
            Self::Superior => (0, false),
            Self::Inferior => (0, true),
            Self::Posterior => (1, false),
            Self::Anterior => (1, true),
            Self::Left => (2, false),
            Self::Right => (2, true),
        }
    }
}

/// The two voxels, along one axis, that an output sample lies between.
#[derive(Clone, Copy)]
struct Tap {
    voxels: [usize; 2],
    /// The weight of the second.
    share: f32,
}

/// How one axis of the grid samples the volume.
struct Axis {
    /// Voxels along this axis of the volume, and the distance between them in memory.
    voxels: usize,
    stride: usize,
    /// The samples that are not padding, and a tap for each.
    filled: Range<usize>,
    taps: Vec<Tap>,
}

impl Axis {
    fn new(volume: &Volume, grid: &Grid, index: usize, keep: &Bounds) -> Self {
        let (axis, reversed) = grid.axes[index].axis();
        let (voxels, wanted) = (volume.shape[axis], grid.shape[index]);
        // Python's `int(n * old / new)`, in the same order, so that it truncates alike.
        let resized = voxels as f64 * volume.spacing_mm[axis] / grid.spacing_mm[index];
        let resized = (resized as usize).max(1);
        let kept = resized.min(wanted);

        let Range { start, end } = keep[axis];
        let (start, end) = (start.min(voxels), end.min(voxels));
        let (start, end) = if reversed { (voxels - end, voxels - start) } else { (start, end) };
        let half = |spare: usize| match grid.sampling {
            Sampling::Pytorch => spare / 2,
            Sampling::Torchio => spare.div_ceil(2),
        };
        let keep = start * resized / voxels..(end * resized).div_ceil(voxels);
        let first = crop_start(half(resized - kept), kept, keep);

        let position = |sample: usize| match grid.sampling {
            // PyTorch finds the taps in single precision.
            Sampling::Pytorch => {
                f64::from((voxels as f32 / resized as f32).mul_add(sample as f32 + 0.5, -0.5))
            }
            Sampling::Torchio => {
                let from_centre = sample as f64 - (resized - 1) as f64 / 2.0;
                let step = grid.spacing_mm[index] / volume.spacing_mm[axis];
                (voxels - 1) as f64 / 2.0 + from_centre * step
            }
        };
        let taps = (first..first + kept).map(|sample| {
            let at = position(sample).max(0.0);
            let pair = [at as usize, at as usize + 1].map(|voxel| voxel.min(voxels - 1));
            let voxels = pair.map(|voxel| if reversed { voxels - 1 - voxel } else { voxel });
            Tap { voxels, share: at.fract() as f32 }
        });
        let padding = half(wanted - kept);
        let stride = volume.shape[axis + 1..].iter().product();
        Self { voxels, stride, filled: padding..padding + kept, taps: taps.collect() }
    }
}

/// Where a window of `kept` samples starts: as near to `centred` as it can while it holds `keep`,
/// or as much of `keep` as fits.
fn crop_start(centred: usize, kept: usize, keep: Range<usize>) -> usize {
    if keep.is_empty() {
        return centred;
    }
    let (at_start, at_end) = (keep.start, keep.end.saturating_sub(kept));
    centred.clamp(at_start.min(at_end), at_start.max(at_end))
}

impl Volume {
    /// The volume on `grid`, normalised, with the last axis running fastest. The crop is centred
    /// unless that would cut `keep`.
    pub fn resample(&self, grid: &Grid, keep: &Bounds) -> Vec<f32> {
        let [slabs, rows, columns] = array::from_fn(|index| Axis::new(self, grid, index, keep));
        // Lines are read along whichever of a slab's axes is the closer in the volume's memory.
        let transposed = rows.stride < columns.stride;
        let (lines, along) = if transposed { (&columns, &rows) } else { (&rows, &columns) };
        let ([low, high], [floor, ceiling]) = (grid.window_hu, grid.range);
        let gain = (ceiling - floor) / (high - low);
        let is_torchio = grid.sampling == Sampling::Torchio;
        let normalise = |hu: f32| {
            let hu = if is_torchio { (hu + SLACK_HU.copysign(hu)) as i32 as f32 } else { hu };
            // Unlike `clamp`, each of these is one vector instruction.
            let hu = if hu > low { hu } else { low };
            let hu = if hu < high { hu } else { high };
            (hu - low) * gain + floor
        };

        let width = grid.shape[2];
        // The distances in a slab between the samples of a line, and between lines.
        let (across, down) = if transposed { (width, 1) } else { (1, width) };
        let mut output = vec![0.0; grid.shape.iter().product()];
        output.par_chunks_mut(grid.shape[1] * width).enumerate().for_each(|(index, slab)| {
            // TorchIO's padding is known only at the end.
            slab.fill(if is_torchio { f32::INFINITY } else { floor });
            let Some(&tap) = slabs.taps.get(index.wrapping_sub(slabs.filled.start)) else { return };
            let mut line = vec![0.0; along.voxels];
            let mut block = vec![[0.0; LANES]; along.voxels];
            for (first, taps) in lines.filled.clone().step_by(LANES).zip(lines.taps.chunks(LANES)) {
                for (lane, &line_tap) in taps.iter().enumerate() {
                    self.blend([(tap, slabs.stride), (line_tap, lines.stride)], along, &mut line);
                    block.iter_mut().zip(&line).for_each(|(lanes, &hu)| lanes[lane] = hu);
                }
                for (position, tap) in along.filled.clone().zip(&along.taps) {
                    let [from, to] = tap.voxels.map(|voxel| &block[voxel]);
                    let values: [f32; LANES] = array::from_fn(|lane| {
                        normalise(from[lane] + (to[lane] - from[lane]) * tap.share)
                    });
                    let start = position * across + first * down;
                    // A copy of fixed length is a few instructions, and not a call.
                    if transposed && taps.len() == LANES {
                        slab[start..start + LANES].copy_from_slice(&values);
                    } else {
                        let samples = slab[start..].iter_mut().step_by(down).take(taps.len());
                        samples.zip(values).for_each(|(to, value)| *to = value);
                    }
                }
            }
        });
        if is_torchio {
            let lowest = output.par_iter().copied().reduce(|| ceiling, f32::min);
            output.par_iter_mut().filter(|it| it.is_infinite()).for_each(|it| *it = lowest);
        }
        output
    }

    /// Blends the four lines of voxels that two taps, each with its stride, lie between.
    fn blend(
        &self,
        [(a, a_stride), (b, b_stride)]: [(Tap, usize); 2],
        along: &Axis,
        line: &mut [f32],
    ) {
        let starts: [usize; 4] =
            array::from_fn(|i| a.voxels[i / 2] * a_stride + b.voxels[i % 2] * b_stride);
        let weights: [f32; 4] =
            array::from_fn(|i| [1.0 - a.share, a.share][i / 2] * [1.0 - b.share, b.share][i % 2]);
        let mix = |hu: [i16; 4]| {
            let [a, b, c, d] = array::from_fn(|i| f32::from(hu[i]) * weights[i]);
            (a + b) + (c + d)
        };
        if along.stride == 1 {
            // Plain slices let the compiler use vectors.
            let [a, b, c, d] = starts.map(|start| &self.hu[start..start + line.len()]);
            for (value, &a, &b, &c, &d) in itertools::izip!(line, a, b, c, d) {
                *value = mix([a, b, c, d]);
            }
        } else {
            for (voxel, value) in line.iter_mut().enumerate() {
                *value = mix(starts.map(|start| self.hu[start + voxel * along.stride]));
            }
        }
    }
}
