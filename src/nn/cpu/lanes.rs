//! Arithmetic in shapes that the compiler turns into vector instructions.

use std::hint::black_box;
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

pub const LANES: usize = 16;
/// Adding this leaves the nearest integer in the low bits of the mantissa.
pub const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// Sixteen numbers that move together: one cache line, and one AVX-512 register.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn map(mut self, change: impl Fn(f32) -> f32) -> Self {
        keep_lanes_together();
        for lane in 0..LANES {
            self.0[lane] = change(self.0[lane]);
        }
        self
    }

    #[inline(always)]
    pub fn zip(mut self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        keep_lanes_together();
        for lane in 0..LANES {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }

    /// Combines the lanes by halves, as vector instructions do.
    #[inline(always)]
    fn reduce(self, combine: impl Fn(f32, f32) -> f32) -> f32 {
        // Otherwise the compiler narrows the loop that made these lanes to suit the halving.
        let lanes = black_box(self).0;
        let mut quarter = [0.0; 4];
        for (lane, total) in quarter.iter_mut().enumerate() {
            let (near, far) = (lanes[lane], lanes[lane + 4]);
            *total = combine(combine(near, lanes[lane + 8]), combine(far, lanes[lane + 12]));
        }
        combine(combine(quarter[0], quarter[2]), combine(quarter[1], quarter[3]))
    }
}

impl Add for Lanes {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.zip(other, f32::add)
    }
}

impl Sub for Lanes {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.zip(other, f32::sub)
    }
}

impl Mul<f32> for Lanes {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        self.zip(Self([factor; LANES]), f32::mul)
    }
}

/// Stops the compiler from vectorising the loop around some lanes instead of the lanes, which it
/// does with gathers, at a fraction of the speed.
#[inline(always)]
fn keep_lanes_together() {
    // SAFETY: there is no instruction.
    unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) }
}

/// Sets each of `target` from itself and its value.
#[inline(always)]
pub fn update(target: &mut [f32], values: &[f32], combine: impl Fn(f32, f32) -> f32 + Copy) {
    let (chunks, rest) = values.as_chunks();
    let (target_chunks, target_rest) = target.as_chunks_mut();
    for (target, chunk) in target_chunks.iter_mut().zip(chunks) {
        *target = Lanes(*target).zip(Lanes(*chunk), combine).0;
    }
    for (target, value) in target_rest.iter_mut().zip(rest) {
        *target = combine(*target, *value);
    }
}

/// Calls `work` with `length`, as a constant if it is a usual one, so that its loops unroll.
#[inline(always)]
pub fn unrolled<T>(length: usize, mut work: impl FnMut(usize) -> T) -> T {
    match length {
        64 => work(64),
        128 => work(128),
        _ => work(length),
    }
}

/// Asks for the cache line at an address, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it accepts any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T1);
    }
}

/// One instruction, where `f32::max` needs three to order NaNs. A NaN in `b` comes through.
#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Folds `values` in sixteen independent lanes. `step` takes a lane's total and a value, and
/// `combine` two totals.
#[inline(always)]
pub fn fold(
    values: &[f32],
    start: f32,
    step: impl Fn(f32, f32) -> f32 + Copy,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (chunks, rest) = values.as_chunks();
    let mut totals = Lanes([start; LANES]);
    for chunk in chunks {
        totals = totals.zip(Lanes(*chunk), step);
    }
    rest.iter().copied().fold(totals.reduce(combine), step)
}

#[inline(always)]
pub fn max(values: &[f32]) -> f32 {
    fold(values, f32::NEG_INFINITY, larger, larger)
}

/// The largest magnitude, or NaN if there is one: magnitudes are in the order of their bits.
#[inline(always)]
pub fn peak(values: &[f32]) -> f32 {
    let mut bits = 0;
    for value in values {
        bits = value.abs().to_bits().max(bits);
    }
    f32::from_bits(bits)
}

/// Sets each of `target` from its value. Whole registers at a time suit short slices.
#[inline(always)]
pub fn map_into<T: Copy + Default>(values: &[f32], target: &mut [T], map: impl Fn(f32) -> T) {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let (target_chunks, target_rest) = target.as_chunks_mut();
    for (target, chunk) in target_chunks.iter_mut().zip(chunks) {
        keep_lanes_together();
        let mut mapped = [T::default(); LANES];
        for lane in 0..LANES {
            mapped[lane] = map(chunk[lane]);
        }
        *target = mapped;
    }
    for (target, value) in target_rest.iter_mut().zip(rest) {
        *target = map(*value);
    }
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks(), b.as_chunks());
    let mut totals = Lanes::ZERO;
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        totals = totals + Lanes(*a).zip(Lanes(*b), f32::mul);
    }
    a_rest.iter().zip(b_rest).fold(totals.reduce(f32::add), |total, (a, b)| total + a * b)
}

/// e^x with no branch and no call, to within 3 parts in 10^7. It saturates outside ±87.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // ln 2 in two parts, the first so short that its multiples are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32];
    let x = x.clamp(-87.0, 87.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let n = rounded - ROUNDER;
    let r = x - n * LN_2[0] - n * LN_2[1];
    let mut taylor = 1.0 / 5040.0;
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        taylor = taylor * r + 1.0 / factorial;
    }
    taylor * f32::from_bits((rounded.to_bits() << 23).wrapping_add(1f32.to_bits()))
}

/// Writes a row's softmax over the row, and returns the log of the sum of its exponentials.
#[inline(always)]
pub fn softmax(row: &mut [f32]) -> f32 {
    let peak = max(row);
    change(
        row,
        #[inline(always)]
        |x| exp(x - peak),
    );
    let total = fold(row, 0.0, f32::add, f32::add);
    // Numbers so small that they are subnormal would slow every later product.
    change(row, |x| if x < 1e-20 { 0.0 } else { x * total.recip() });
    peak + total.ln()
}

#[inline(always)]
fn change(values: &mut [f32], change: impl Fn(f32) -> f32 + Copy) {
    let (chunks, rest) = values.as_chunks_mut();
    for chunk in chunks {
        *chunk = Lanes(*chunk).map(change).0;
    }
    for value in rest {
        *value = change(*value);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_is_within_its_stated_error() {
        for x in (-8700..=8700).map(|hundredths| hundredths as f32 / 100.0) {
            let error = f64::from(super::exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 3e-7, "e^{x} is off by {error}");
        }
    }
}
