//! The one inner loop of every product: up to six rows by 64 outputs, summed in registers.
//!
//! The loop moves 32-bit words. A word is one f32, two 16-bit integers or four of 8 bits, so the
//! formats differ in a single instruction.

use bytemuck::{Pod, Zeroable};

use super::format::{Format, Scale};
use super::isa::Isa;
use super::lanes::{LANES, Lanes, prefetch};

/// Outputs computed together.
pub const PANEL: usize = 64;
const TILE_ROWS: usize = 6;
const CACHE_LINE: usize = 64;

/// One word for each output of a panel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Step(pub [u32; PANEL]);

/// One row's result for each output of a panel.
pub type Sums = [Lanes; PANEL / LANES];

/// The left side of a product. Each row is one or more runs of words: a convolution has one for
/// each row of its window, so it needs no unfolded copy of the image.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub factors: &'a [u8],
    /// Where each row begins, in bytes.
    pub starts: &'a [usize],
    pub scales: &'a [Scale],
    pub run_stride_bytes: usize,
}

/// The right side of a product: weights that fit the first-level cache and share their scales.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    /// For each output, the f32 that a weight of 1 stands for.
    pub units: &'a Step,
    pub steps: &'a [Step],
    pub runs: usize,
}

/// Sets each of `sums` to its row times `block`, or adds to it. Meanwhile it fetches what follows
/// the block in memory, so that the next call does not wait for it.
pub fn multiply(isa: Isa, rows: Rows, block: Block, add: bool, sums: &mut [Sums]) {
    let run_steps = block.steps.len() / block.runs;
    let row_bytes = (block.runs - 1) * rows.run_stride_bytes + run_steps * size_of::<u32>();
    let last_start = rows.factors.len().checked_sub(row_bytes).expect("room for a row");
    let job = Job { rows, block, add, run_steps, last_start };
    // SAFETY: an `Isa` proves its instructions.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        use super::isa::Instructions::{Avx2, Avx512};
        match (isa.instructions(), isa.format()) {
            #[cfg(target_arch = "x86_64")]
            (Avx512, Format::F32) => x86::avx512_f32(&job, sums),
            #[cfg(target_arch = "x86_64")]
            (Avx512, Format::Int16) => x86::avx512_int16(&job, sums),
            #[cfg(target_arch = "x86_64")]
            (Avx512, Format::Int8) => x86::avx512_int8(&job, sums),
            #[cfg(target_arch = "x86_64")]
            (Avx2, Format::F32) => x86::avx2_f32(&job, sums),
            #[cfg(target_arch = "x86_64")]
            (Avx2, Format::Int16) => x86::avx2_int16(&job, sums),
            (_, format) => {
                assert_eq!(format, Format::F32);
                job.run::<[f32; 4], 4>(sums)
            }
        }
    }
}

struct Job<'a> {
    rows: Rows<'a>,
    block: Block<'a>,
    add: bool,
    run_steps: usize,
    /// The last byte at which a whole row can begin.
    last_start: usize,
}

/// A register of words. Its functions need their instruction set.
trait Register: Pod {
    unsafe fn splat(word: u32) -> Self;
    unsafe fn add_products(self, weights: Self, inputs: Self) -> Self;
    /// `sums + self * weight_units * input_unit`, all f32 but `self`.
    unsafe fn scale_onto(self, sums: Self, weight_units: Self, input_unit: Self) -> Self;
}

impl Job<'_> {
    /// `WIDTH` registers a row, as many as the processor can hold for six rows.
    ///
    /// # Safety
    /// The processor has the instructions of `V`.
    #[inline(always)]
    unsafe fn run<V: Register, const WIDTH: usize>(&self, sums: &mut [Sums]) {
        // Even shares: a tile of one or two rows would wait on its own results.
        let tiles = sums.len().div_ceil(TILE_ROWS);
        let (fewest, longer) = (sums.len() / tiles, sums.len() % tiles);
        let passes = tiles * size_of::<Sums>() / size_of::<[V; WIDTH]>();
        // The tiles share out the next block, which is one step of units longer than its weights.
        let mut ahead = Ahead {
            address: self.block.steps.as_ptr_range().end.cast(),
            stride: (size_of::<Step>() + 8).div_ceil(passes).min(2 * CACHE_LINE),
        };
        let mut first = 0;
        for tile in 0..tiles {
            let (count, ahead) = (fewest + usize::from(tile < longer), &mut ahead);
            // SAFETY: the caller's promise is passed on.
            unsafe {
                match count {
                    1 => self.run_tile::<V, WIDTH, 1>(first, sums, ahead),
                    2 => self.run_tile::<V, WIDTH, 2>(first, sums, ahead),
                    3 => self.run_tile::<V, WIDTH, 3>(first, sums, ahead),
                    4 => self.run_tile::<V, WIDTH, 4>(first, sums, ahead),
                    5 => self.run_tile::<V, WIDTH, 5>(first, sums, ahead),
                    _ => self.run_tile::<V, WIDTH, TILE_ROWS>(first, sums, ahead),
                }
            }
            first += count;
        }
    }

    #[inline(always)]
    unsafe fn run_tile<V: Register, const WIDTH: usize, const ROWS: usize>(
        &self,
        first: usize,
        sums: &mut [Sums],
        ahead: &mut Ahead,
    ) {
        let Self { rows, block, run_steps, .. } = *self;
        let (starts, scales) = (&rows.starts[first..][..ROWS], &rows.scales[first..][..ROWS]);
        assert!(starts.iter().all(|&start| start <= self.last_start));
        let sums: &mut [V] = bytemuck::cast_slice_mut(&mut sums[first..][..ROWS]);
        let parts = size_of::<Sums>() / size_of::<[V; WIDTH]>();
        // SAFETY: the caller has the instructions, and every row was just found to be readable.
        unsafe {
            for part in 0..parts {
                let registers =
                    |step| &bytemuck::cast_slice::<u32, V>(step)[part * WIDTH..][..WIDTH];
                let mut totals = [[V::zeroed(); WIDTH]; ROWS];
                for row in 0..ROWS {
                    totals[row] = [V::splat(scales[row].start as u32); WIDTH];
                }
                for run in 0..block.runs {
                    let mut inputs = rows.factors.as_ptr().add(run * rows.run_stride_bytes);
                    for step in &block.steps[run * run_steps..][..run_steps] {
                        ahead.fetch();
                        let weights = registers(&step.0);
                        for row in 0..ROWS {
                            let word = inputs.add(starts[row]).cast::<u32>().read_unaligned();
                            for column in 0..WIDTH {
                                let total = &mut totals[row][column];
                                *total = total.add_products(weights[column], V::splat(word));
                            }
                        }
                        inputs = inputs.add(size_of::<u32>());
                    }
                }
                let units = registers(&block.units.0);
                for row in 0..ROWS {
                    let unit = V::splat(scales[row].unit.to_bits());
                    for column in 0..WIDTH {
                        let sum = &mut sums[(row * parts + part) * WIDTH + column];
                        let before = if self.add { *sum } else { V::zeroed() };
                        *sum = totals[row][column].scale_onto(before, units[column], unit);
                    }
                }
            }
        }
    }
}

/// Memory that will soon be needed, fetched a little at each step. It is never read.
struct Ahead {
    address: *const u8,
    stride: usize,
}

impl Ahead {
    #[inline(always)]
    fn fetch(&mut self) {
        prefetch(self.address);
        prefetch(self.address.wrapping_add(CACHE_LINE));
        self.address = self.address.wrapping_add(self.stride);
    }
}

impl Register for [f32; 4] {
    #[inline(always)]
    unsafe fn splat(word: u32) -> Self {
        [f32::from_bits(word); 4]
    }

    #[inline(always)]
    unsafe fn add_products(self, a: Self, b: Self) -> Self {
        // Where the baseline has no fused instruction, `mul_add` would be a slow library call.
        let fused = cfg!(target_arch = "aarch64");
        std::array::from_fn(
            |i| if fused { a[i].mul_add(b[i], self[i]) } else { a[i] * b[i] + self[i] },
        )
    }

    #[inline(always)]
    unsafe fn scale_onto(self, sums: Self, _: Self, _: Self) -> Self {
        std::array::from_fn(|i| sums[i] + self[i])
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::convert::identity;

    use bytemuck::cast;

    use super::{Job, Pod, Register, Sums, Zeroable};

    /// A kernel for each format that one kind of register can multiply.
    macro_rules! kernels {
        (
            [$register:ty; $width:literal], $splat:ident, $mul:ident, $mul_add:ident;
            $($kernel:ident, $features:literal, $to_f32:ident, $add_products:ident;)*
        ) => {$(
            #[target_feature(enable = $features)]
            pub unsafe fn $kernel(job: &Job, sums: &mut [Sums]) {
                #[derive(Clone, Copy, Pod, Zeroable)]
                #[repr(transparent)]
                struct Words($register);

                impl Register for Words {
                    #[inline(always)]
                    unsafe fn splat(word: u32) -> Self {
                        // SAFETY: the caller has the instruction set.
                        Self(unsafe { $splat(f32::from_bits(word)) })
                    }

                    #[inline(always)]
                    unsafe fn add_products(self, a: Self, b: Self) -> Self {
                        // SAFETY: as above.
                        cast(unsafe { $add_products(cast(self), cast(a), cast(b)) })
                    }

                    #[inline(always)]
                    unsafe fn scale_onto(self, sums: Self, a: Self, b: Self) -> Self {
                        // SAFETY: as above.
                        Self(unsafe { $mul_add($to_f32(cast(self)), $mul(a.0, b.0), sums.0) })
                    }
                }

                // SAFETY: this function has the instruction set.
                unsafe { job.run::<Words, $width>(sums) }
            }
        )*};
    }

    kernels! {
        [__m512; 4], _mm512_set1_ps, _mm512_mul_ps, _mm512_fmadd_ps;
        avx512_f32, "avx512f", identity, add_wide_products;
        avx512_int16, "avx512f,avx512vnni", _mm512_cvtepi32_ps, _mm512_dpwssd_epi32;
        avx512_int8, "avx512f,avx512vnni", _mm512_cvtepi32_ps, _mm512_dpbusd_epi32;
    }

    kernels! {
        [__m256; 2], _mm256_set1_ps, _mm256_mul_ps, _mm256_fmadd_ps;
        avx2_f32, "avx2,fma", identity, add_narrow_products;
        avx2_int16, "avx2,fma", _mm256_cvtepi32_ps, add_narrow_pairs;
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn add_wide_products(total: __m512, a: __m512, b: __m512) -> __m512 {
        _mm512_fmadd_ps(a, b, total)
    }

    #[inline]
    #[target_feature(enable = "fma")]
    fn add_narrow_products(total: __m256, a: __m256, b: __m256) -> __m256 {
        _mm256_fmadd_ps(a, b, total)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn add_narrow_pairs(total: __m256i, a: __m256i, b: __m256i) -> __m256i {
        _mm256_add_epi32(total, _mm256_madd_epi16(a, b))
    }
}
