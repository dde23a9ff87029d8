//! The numbers that are multiplied: f32, or integers that share a scale.
//!
//! 16-bit integers multiply as fast as bfloat16 and keep about four more bits. Their sums cannot
//! overflow: a dot product is at most the product of the two vectors' lengths, and each vector is
//! scaled to a length that leaves room for the other.

use super::lanes::{self, ROUNDER, larger};

/// The length of a vector of 16-bit inputs, so that even a lone value fits.
const INPUT_LENGTH: f32 = i16::MAX as f32;
/// The length of a vector of 16-bit weights: 2^31 over the inputs', less a margin for rounding.
const WEIGHT_LENGTH: f32 = 65_000.0;
/// The instruction for 8 bits takes one unsigned side, so weights are stored this much higher.
const WEIGHT_OFFSET: i32 = 128;
/// Stands for the size of a vector of zeros.
const TINY: f32 = 1e-30;

/// The type of both factors of a product.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    F32,
    Int16,
    Int8,
}

/// How a row's sums of integers are read.
#[derive(Clone, Copy)]
pub struct Scale {
    /// What an input of 1 stands for. It is NaN if any input was, so rounding hides no overflow.
    pub unit: f32,
    /// Where the sums start, to cancel the offset of the weights.
    pub start: i32,
}

impl Scale {
    pub const ONE: Self = Self { unit: 1.0, start: 0 };

    /// For 16-bit inputs whose squares sum to no more than `squares` in any one product.
    #[inline(always)]
    pub fn for_squares(squares: f32) -> Self {
        Self { unit: larger(TINY, squares).sqrt() * INPUT_LENGTH.recip(), start: 0 }
    }
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::Int16 | Self::Int8 => "scaled integers",
        }
    }

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::F32 => size_of::<f32>(),
            Self::Int16 => size_of::<i16>(),
            Self::Int8 => size_of::<i8>(),
        }
    }

    /// Factors in one of the 32-bit words that the inner loop moves.
    pub(super) fn per_word(self) -> usize {
        size_of::<u32>() / self.bytes()
    }

    /// Writes the inputs of one product at the start of `target`, in a scale of their own.
    #[inline(always)]
    pub(super) fn write_scaled(self, inputs: &[f32], target: &mut [u8]) -> Scale {
        let mut scale = match self {
            Self::F32 => Scale::ONE,
            Self::Int16 => Scale::for_squares(lanes::dot(inputs, inputs)),
            Self::Int8 => {
                Scale { unit: larger(TINY, lanes::peak(inputs)) / f32::from(i8::MAX), start: 0 }
            }
        };
        self.write(inputs, scale, target);
        if self == Self::Int8 {
            let sum: i32 = target[..inputs.len()].iter().map(|&byte| i32::from(byte as i8)).sum();
            scale.start = -WEIGHT_OFFSET * sum;
        }
        scale
    }

    /// Writes `inputs` at the start of `target`, which is aligned for them.
    #[inline(always)]
    pub(super) fn write(self, inputs: &[f32], scale: Scale, target: &mut [u8]) {
        let (target, gain) = (&mut target[..inputs.len() * self.bytes()], scale.unit.recip());
        match self {
            Self::F32 => lanes::map_into(inputs, bytemuck::cast_slice_mut(target), |x| x),
            Self::Int16 => lanes::map_into(inputs, bytemuck::cast_slice_mut(target), |x| {
                round(x * gain) as u16
            }),
            Self::Int8 => lanes::map_into(inputs, target, |x| round(x * gain) as u8),
        }
    }

    /// What a weight of 1 stands for, given the largest of a product's weights and their squares.
    #[inline(always)]
    pub(super) fn weight_unit(self, peak: f32, squares: f32) -> f32 {
        let unit = match self {
            Self::F32 => 1.0,
            Self::Int16 => larger(peak / f32::from(i16::MAX), squares.sqrt() / WEIGHT_LENGTH),
            Self::Int8 => peak / f32::from(i8::MAX),
        };
        larger(TINY, unit)
    }

    /// The bits of a weight that has been divided by its unit.
    #[inline(always)]
    pub(super) fn encode_weight(self, weight: f32) -> u32 {
        match self {
            Self::F32 => weight.to_bits(),
            Self::Int16 => round(weight) & 0xffff,
            Self::Int8 => round(weight + WEIGHT_OFFSET as f32) & 0xff,
        }
    }

    /// The weight in the lowest bits of a word, in units.
    pub(super) fn decode_weight(self, word: u32) -> f32 {
        match self {
            Self::F32 => f32::from_bits(word),
            Self::Int16 => f32::from(word as i16),
            Self::Int8 => f32::from(word as u8) - WEIGHT_OFFSET as f32,
        }
    }
}

/// The nearest integer, in the low bits. A cast would saturate, which is slow in vectors.
#[inline(always)]
fn round(x: f32) -> u32 {
    (x + ROUNDER).to_bits()
}
