//! The one inner loop of every product: up to six rows by 64 outputs, summed in registers.
//!
//! The loop moves 32-bit words. A word is one f32 or two bfloat16s, so the precisions differ in a
//! single instruction.

use bytemuck::{Pod, Zeroable};

use super::isa::{Instructions, Isa};
use super::lanes::{LANES, Lanes};

/// Outputs computed together.
pub const PANEL: usize = 64;
const TILE_ROWS: usize = 6;
/// Steps that every tile takes before any goes on, so that they share weights in the cache.
const BLOCK_STEPS: usize = 256;

/// One word of weights for each output of a panel.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Step(pub [u32; PANEL]);

/// One row's result for each output of a panel.
pub type Sums = [Lanes; PANEL / LANES];

/// The left side of a product. Each row is `runs` stretches of words: a convolution has one for
/// each row of its window, so it needs no unfolded copy of the image.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub factors: &'a [u8],
    /// Where each row begins, in bytes.
    pub starts: &'a [usize],
    pub runs: usize,
    pub run_stride_bytes: usize,
}

/// Sets each of `sums` to its row times `weights`. Meanwhile it fetches what follows `weights` in
/// memory, so that the next call does not wait for it.
pub fn multiply(isa: Isa, rows: Rows, weights: &[Step], sums: &mut [Sums]) {
    let run_steps = weights.len() / rows.runs;
    let row_bytes = (rows.runs - 1) * rows.run_stride_bytes + run_steps * size_of::<u32>();
    assert!(rows.starts.iter().all(|start| start + row_bytes <= rows.factors.len()));
    assert_eq!(rows.starts.len(), sums.len());

    let tiles = sums.len().div_ceil(TILE_ROWS);
    let block_steps = if rows.runs == 1 { BLOCK_STEPS } else { weights.len() };
    for (index, block) in weights.chunks(block_steps).enumerate() {
        let ahead_stride = size_of::<Step>().div_ceil(tiles);
        for tile in 0..tiles {
            // Even shares: a tile of one or two rows would wait on its own results.
            let share = tile * sums.len() / tiles..(tile + 1) * sums.len() / tiles;
            let next_block = block.as_ptr_range().end.cast::<u8>();
            let job = Job {
                factors: rows.factors[index * block_steps * size_of::<u32>()..].as_ptr(),
                starts: &rows.starts[share.clone()],
                runs: rows.runs,
                run_stride_bytes: rows.run_stride_bytes,
                weights: block,
                resume: index > 0,
                ahead: next_block.wrapping_add(tile * block.len() * ahead_stride),
                ahead_stride,
            };
            let sums = &mut sums[share];
            // SAFETY: an `Isa` proves its instructions, and the rows were checked above.
            unsafe {
                match isa.instructions() {
                    #[cfg(target_arch = "x86_64")]
                    Instructions::Avx512Bf16 => x86::avx512_bf16(&job, sums),
                    #[cfg(target_arch = "x86_64")]
                    Instructions::Avx512 => x86::avx512(&job, sums),
                    #[cfg(target_arch = "x86_64")]
                    Instructions::Avx2 => x86::avx2(&job, sums),
                    _ => job.run::<[f32; 4], 4>(sums),
                }
            }
        }
    }
}

struct Job<'a> {
    factors: *const u8,
    starts: &'a [usize],
    runs: usize,
    run_stride_bytes: usize,
    weights: &'a [Step],
    /// Whether to add to the sums, or to start from zero.
    resume: bool,
    /// This tile's share of the memory to fetch ahead. It is never read.
    ahead: *const u8,
    ahead_stride: usize,
}

/// A register of words. Its functions need their instruction set.
trait Register: Pod {
    unsafe fn splat(word: u32) -> Self;
    unsafe fn add_products(self, a: Self, b: Self) -> Self;
}

impl Job<'_> {
    /// `WIDTH` registers a row, as many as the processor can hold for six rows.
    ///
    /// # Safety
    /// The processor has the instructions of `V`, and every run of every row can be read.
    #[inline(always)]
    unsafe fn run<V: Register, const WIDTH: usize>(&self, sums: &mut [Sums]) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match sums.len() {
                1 => self.run_rows::<V, WIDTH, 1>(sums),
                2 => self.run_rows::<V, WIDTH, 2>(sums),
                3 => self.run_rows::<V, WIDTH, 3>(sums),
                4 => self.run_rows::<V, WIDTH, 4>(sums),
                5 => self.run_rows::<V, WIDTH, 5>(sums),
                _ => self.run_rows::<V, WIDTH, TILE_ROWS>(sums),
            }
        }
    }

    #[inline(always)]
    unsafe fn run_rows<V: Register, const WIDTH: usize, const ROWS: usize>(
        &self,
        sums: &mut [Sums],
    ) {
        let run_steps = self.weights.len() / self.runs;
        let parts = size_of::<Sums>() / size_of::<[V; WIDTH]>();
        let sums: &mut [V] = bytemuck::cast_slice_mut(&mut sums[..ROWS]);
        let mut ahead = self.ahead;
        for part in 0..parts {
            let at = |row: usize, column: usize| (row * parts + part) * WIDTH + column;
            let mut totals = [[V::zeroed(); WIDTH]; ROWS];
            let mut rows = [self.factors; ROWS];
            for row in 0..ROWS {
                rows[row] = rows[row].wrapping_add(self.starts[row]);
                for column in (0..WIDTH).filter(|_| self.resume) {
                    totals[row][column] = sums[at(row, column)];
                }
            }
            for (run, steps) in self.weights.chunks_exact(run_steps).enumerate() {
                for (index, step) in steps.iter().enumerate() {
                    prefetch(ahead);
                    if parts == 1 {
                        prefetch(ahead.wrapping_add(self.ahead_stride / 2));
                    }
                    ahead = ahead.wrapping_add(self.ahead_stride / parts);
                    let weights: &[V] = &bytemuck::cast_slice(&step.0)[part * WIDTH..][..WIDTH];
                    let offset = run * self.run_stride_bytes + index * size_of::<u32>();
                    for row in 0..ROWS {
                        // SAFETY: promised by the caller of `run`.
                        unsafe {
                            let word =
                                V::splat(rows[row].add(offset).cast::<u32>().read_unaligned());
                            for column in 0..WIDTH {
                                let total = &mut totals[row][column];
                                *total = total.add_products(word, weights[column]);
                            }
                        }
                    }
                }
            }
            for row in 0..ROWS {
                for column in 0..WIDTH {
                    sums[at(row, column)] = totals[row][column];
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it accepts any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T1);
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
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Job, Pod, Register, Sums, Zeroable};

    macro_rules! kernel {
        ($kernel:ident, $features:literal, $name:ident($register:ty) x $width:literal, $splat:ident, $add_products:expr) => {
            #[derive(Clone, Copy, Pod, Zeroable)]
            #[repr(transparent)]
            struct $name($register);

            impl Register for $name {
                #[inline(always)]
                unsafe fn splat(word: u32) -> Self {
                    // SAFETY: the caller has the instruction set.
                    Self(unsafe { $splat(f32::from_bits(word)) })
                }

                #[inline(always)]
                unsafe fn add_products(self, a: Self, b: Self) -> Self {
                    // SAFETY: the caller has the instruction set.
                    Self(unsafe { $add_products(a.0, b.0, self.0) })
                }
            }

            #[target_feature(enable = $features)]
            pub unsafe fn $kernel(job: &Job, sums: &mut [Sums]) {
                // SAFETY: the caller's promise is passed on.
                unsafe { job.run::<$name, $width>(sums) }
            }
        };
    }

    kernel!(avx512_bf16, "avx512f,avx512bf16", Pairs(__m512) x 4, _mm512_set1_ps, add_pair_products);
    kernel!(avx512, "avx512f", Wide(__m512) x 4, _mm512_set1_ps, _mm512_fmadd_ps);
    kernel!(avx2, "avx2,fma", Narrow(__m256) x 2, _mm256_set1_ps, _mm256_fmadd_ps);

    #[inline]
    #[target_feature(enable = "avx512f,avx512bf16")]
    fn add_pair_products(a: __m512, b: __m512, total: __m512) -> __m512 {
        // SAFETY: both types are 512 plain bits.
        let [a, b] = unsafe { transmute::<[__m512; 2], [__m512bh; 2]>([a, b]) };
        _mm512_dpbf16_ps(total, a, b)
    }
}
