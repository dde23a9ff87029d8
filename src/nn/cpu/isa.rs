//! Which vector instructions the kernels use, chosen at run time.

use half::bf16;

/// An instruction set that this processor has. Only [`Isa::detect`] makes one, which is what
/// makes the kernels safe to call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Isa(Instructions);

/// The instruction sets that there are kernels for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Instructions {
    /// Products of bfloat16 pairs, summed in f32.
    Avx512Bf16,
    Avx512,
    Avx2,
    /// Whatever the compiler makes of plain loops: NEON on Arm.
    Portable,
}

impl Instructions {
    /// The fastest first.
    pub const ALL: [Self; 4] = [Self::Avx512Bf16, Self::Avx512, Self::Avx2, Self::Portable];

    pub fn name(self) -> &'static str {
        match self {
            Self::Avx512Bf16 => "AVX-512, bfloat16",
            Self::Avx512 => "AVX-512, f32",
            Self::Avx2 => "AVX2, f32",
            Self::Portable => "portable kernels, f32",
        }
    }
}

impl Isa {
    pub fn detect(wanted: Instructions) -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        let present = {
            use std::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma");
            let avx512 = avx2 && has!("avx512f") && has!("avx512bw") && has!("avx512vl");
            match wanted {
                Instructions::Avx512Bf16 => avx512 && has!("avx512bf16"),
                Instructions::Avx512 => avx512,
                Instructions::Avx2 => avx2,
                Instructions::Portable => true,
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        let present = wanted == Instructions::Portable;
        present.then_some(Self(wanted))
    }

    pub fn instructions(self) -> Instructions {
        self.0
    }

    /// The same registers with f32 products.
    pub(super) fn in_f32(self) -> Self {
        if self.is_bf16() { Self(Instructions::Avx512) } else { self }
    }

    pub(super) fn is_bf16(self) -> bool {
        self.0 == Instructions::Avx512Bf16
    }

    /// The size of one factor of a product.
    pub(super) fn factor_bytes(self) -> usize {
        if self.is_bf16() { size_of::<bf16>() } else { size_of::<f32>() }
    }

    /// Writes `values` as factors at the start of `target`, which is aligned for them.
    #[inline(always)]
    pub(super) fn write_factors(self, values: &[f32], target: &mut [u8]) {
        let target = &mut target[..values.len() * self.factor_bytes()];
        if self.is_bf16() {
            for (factor, value) in bytemuck::cast_slice_mut(target).iter_mut().zip(values) {
                *factor = bf16::from_f32(*value);
            }
        } else {
            target.copy_from_slice(bytemuck::cast_slice(values));
        }
    }

    /// Compiles the plain loops of `work` for this instruction set. Mark the closure, and what it
    /// calls, `#[inline(always)]`: code that is not inlined here keeps the baseline instructions.
    #[inline(always)]
    pub(super) fn vectorise<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx512f,avx512bw,avx512vl")]
            fn avx512<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            #[target_feature(enable = "avx2,fma")]
            fn avx2<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            match self.0 {
                // SAFETY: `detect` saw these features.
                Instructions::Avx512Bf16 | Instructions::Avx512 => return unsafe { avx512(work) },
                // SAFETY: as above.
                Instructions::Avx2 => return unsafe { avx2(work) },
                Instructions::Portable => {}
            }
        }
        work()
    }
}
