//! Which vector instructions the kernels use, chosen at run time.

use std::fmt;

use super::format::Format;

/// Instructions that this processor has, and a format that they can multiply. Only
/// [`Isa::detect`] makes one, which is what makes the kernels safe to call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Isa {
    instructions: Instructions,
    format: Format,
}

/// The instruction sets that there are kernels for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Instructions {
    /// With VNNI for integers.
    Avx512,
    /// It has no exact product of 8-bit integers.
    Avx2,
    /// Whatever the compiler makes of plain loops in f32: NEON on Arm.
    Portable,
}

impl Instructions {
    /// The fastest first.
    pub const ALL: [Self; 3] = [Self::Avx512, Self::Avx2, Self::Portable];
}

impl Isa {
    pub fn detect(instructions: Instructions, format: Format) -> Option<Self> {
        let present = match instructions {
            Instructions::Portable => format == Format::F32,
            #[cfg(target_arch = "x86_64")]
            wide => {
                use std::is_x86_feature_detected as has;
                let avx2 = has!("avx2") && has!("fma");
                let avx512 = avx2 && has!("avx512f") && has!("avx512bw") && has!("avx512vl");
                match wide {
                    Instructions::Avx512 => avx512 && (format == Format::F32 || has!("avx512vnni")),
                    _ => avx2 && format != Format::Int8,
                }
            }
            #[cfg(not(target_arch = "x86_64"))]
            _ => false,
        };
        present.then_some(Self { instructions, format })
    }

    pub fn instructions(self) -> Instructions {
        self.instructions
    }

    pub fn format(self) -> Format {
        self.format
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
            match self.instructions {
                // SAFETY: `detect` saw these features.
                Instructions::Avx512 => return unsafe { avx512(work) },
                // SAFETY: as above.
                Instructions::Avx2 => return unsafe { avx2(work) },
                Instructions::Portable => {}
            }
        }
        work()
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instructions = match self.instructions {
            Instructions::Avx512 => "AVX-512",
            Instructions::Avx2 => "AVX2",
            Instructions::Portable => "portable kernels",
        };
        write!(formatter, "{instructions}, {}", self.format.name())
    }
}
