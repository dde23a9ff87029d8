//! The bounds of what is read. `docs/reading.md` states them for users.

use std::ops::RangeInclusive;

use crate::outcome::{Declined, Reason};

/// Files, and frames, in one series.
pub const MAX_FRAMES: usize = 10_000;
/// Rows, and columns, of one frame.
pub const MAX_SIDE: usize = 2048;
/// Voxels in a series and in the volume made from it: 4,096 slices of 512 by 512.
pub const MAX_VOXELS: usize = 1 << 30;
/// Bytes in a series, once inflated.
pub const MAX_SERIES_BYTES: usize = 3 << 30;
/// Bytes that a deflated file may hold besides its pixels.
pub const MAX_DEFLATED_HEADER_BYTES: usize = 32 << 20;
/// Sequences within sequences.
pub const MAX_DEPTH: usize = 32;
/// Elements in one data set or item.
pub const MAX_ELEMENTS: usize = 16_384;
/// Fragments of compressed pixels in one file.
pub const MAX_FRAGMENTS: usize = 1 << 20;
/// Bytes of one text value that is kept: the longest LT (PS3.5 6.2).
pub const MAX_TEXT_BYTES: usize = 10_240;
/// The distance between neighbouring pixels.
pub const PIXEL_SPACING_MM: RangeInclusive<f64> = 0.01..=50.0;
/// How far from the origin a slice may lie.
pub const MAX_POSITION_MM: f64 = 1e6;
/// Fewer slices than this are pictures, not a volume.
pub const MIN_SLICES: usize = 8;
/// The thickest slice, and the longest step between slices.
pub const MAX_SLICE_MM: f64 = 5.0;
/// How far rounding may move a position: some scanners write one decimal.
pub const ROUNDING_MM: f64 = 0.101;

/// Declines when `count` of `what` is past `limit`.
pub fn check(count: usize, limit: usize, what: &str) -> Result<(), Declined> {
    if count > limit {
        return Err(Reason::TooLarge.because(format!("more than {limit} {what}")));
    }
    Ok(())
}

/// Declines a block of voxels that would be too large to hold.
pub fn check_voxels(shape: [usize; 3]) -> Result<(), Declined> {
    check(shape.into_iter().fold(1, usize::saturating_mul), MAX_VOXELS, "voxels")
}

/// For an allocation that failed. Small compressed files can call for a great deal of memory, and
/// must not abort the process.
pub fn no_memory() -> Declined {
    Reason::TooLarge.because("there is no memory for the voxels")
}

/// Declines a handful of slices.
pub fn check_enough_slices(slices: usize) -> Result<(), Declined> {
    if slices < MIN_SLICES {
        let detail = format!("a volume needs {MIN_SLICES} slices, and this series has {slices}");
        return Err(Reason::NotAVolume.because(detail));
    }
    Ok(())
}

/// Declines slices that lie too far apart.
pub fn check_step(step_mm: f64) -> Result<(), Declined> {
    if step_mm > MAX_SLICE_MM + ROUNDING_MM {
        let detail = format!("slices are {step_mm:.1} mm apart; the limit is {MAX_SLICE_MM} mm");
        return Err(Reason::SlicesTooThick.because(detail));
    }
    Ok(())
}
