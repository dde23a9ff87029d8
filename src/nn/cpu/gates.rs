//! The smooth activations. Each is `x` times a gate, which goes from 0 to 1.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

use super::lanes::exp;

/// Twice the root of 2 / pi.
const GELU_SLOPE: f32 = FRAC_2_SQRT_PI * SQRT_2;
const GELU_CUBIC: f32 = 0.044715;

pub trait Gate {
    /// The share of `x` that goes through, and how fast that share grows with `x`.
    fn share_and_slope(x: f32) -> (f32, f32);

    #[inline(always)]
    fn apply(x: f32) -> f32 {
        x * Self::share_and_slope(x).0
    }

    #[inline(always)]
    fn derivative(x: f32) -> f32 {
        let (share, slope) = Self::share_and_slope(x);
        share + x * slope
    }
}

pub struct Silu;

impl Gate for Silu {
    #[inline(always)]
    fn share_and_slope(x: f32) -> (f32, f32) {
        let share = 1.0 / (1.0 + exp(-x));
        (share, share * (1.0 - share))
    }
}

/// The tanh form, by (1 + tanh u) / 2 = 1 / (1 + e^-2u).
pub struct Gelu;

impl Gate for Gelu {
    #[inline(always)]
    fn share_and_slope(x: f32) -> (f32, f32) {
        let (share, slope) = Silu::share_and_slope(GELU_SLOPE * (x + GELU_CUBIC * x * x * x));
        (share, slope * GELU_SLOPE * (1.0 + 3.0 * GELU_CUBIC * x * x))
    }
}

/// The normal distribution, to within 1e-7 (Abramowitz and Stegun, 7.1.26).
pub struct GeluErf;

impl Gate for GeluErf {
    #[inline(always)]
    fn share_and_slope(x: f32) -> (f32, f32) {
        let t = 1.0 / (1.0 + 0.327_591_1 * FRAC_1_SQRT_2 * x.abs());
        let mut series = 0.0;
        for factor in [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6] {
            series = (series + factor) * t;
        }
        // Further out, the tail would be a subnormal number, which is slow.
        let bell = exp((-0.5 * x * x).max(-60.0));
        let tail = 0.5 * series * bell;
        (if x < 0.0 { tail } else { 1.0 - tail }, bell * GELU_SLOPE / 4.0)
    }
}
