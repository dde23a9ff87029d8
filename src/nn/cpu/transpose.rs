//! A matrix turned over, a square of registers at a time.

use itertools::iproduct;
use ndarray::{ArrayView2, s};

use super::isa::Isa;

const SIDE: usize = 8;
type Square = [[f32; SIDE]; SIDE];

/// Writes each column of `source` as a row of `target`, whose rows lie `stride` apart.
pub fn transpose(isa: Isa, source: ArrayView2<f32>, target: &mut [f32], stride: usize) {
    let (height, width) = source.dim();
    let is_dense = source.row(0).is_standard_layout();
    let whole = if is_dense { height - height % SIDE } else { 0 };
    isa.vectorise(
        #[inline(always)]
        || {
            for top in (0..whole).step_by(SIDE) {
                let rows: [_; SIDE] = std::array::from_fn(|row| {
                    source.row(top + row).to_slice().expect("dense").as_chunks::<SIDE>()
                });
                for square in 0..width / SIDE {
                    let mut values = [[0.0; SIDE]; SIDE];
                    for row in 0..SIDE {
                        values[row] = rows[row].0[square];
                    }
                    for (column, values) in turn(isa, values).iter().enumerate() {
                        target[(square * SIDE + column) * stride + top..][..SIDE]
                            .copy_from_slice(values);
                    }
                }
                for (column, row) in iproduct!(0..width % SIDE, 0..SIDE) {
                    target[(width - width % SIDE + column) * stride + top + row] =
                        rows[row].1[column];
                }
            }
        },
    );
    if whole < height {
        let rest = source.slice(s![whole.., ..]);
        for (column, target) in rest.columns().into_iter().zip(target.chunks_mut(stride)) {
            ndarray::aview_mut1(&mut target[whole..height]).assign(&column);
        }
    }
}

#[inline(always)]
fn turn(_isa: Isa, square: Square) -> Square {
    #[cfg(target_arch = "x86_64")]
    if _isa.instructions() != super::isa::Instructions::Portable {
        use std::arch::x86_64::*;
        let rows: [__m256; SIDE] = bytemuck::cast(square);
        let (mut pairs, mut quads, mut columns) = (rows, rows, rows);
        // SAFETY: the `Isa` proves AVX2.
        unsafe {
            for at in [0, 2, 4, 6] {
                pairs[at] = _mm256_unpacklo_ps(rows[at], rows[at + 1]);
                pairs[at + 1] = _mm256_unpackhi_ps(rows[at], rows[at + 1]);
            }
            for (at, from) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
                quads[at] = _mm256_shuffle_ps::<0x44>(pairs[from], pairs[from + 2]);
                quads[at + 1] = _mm256_shuffle_ps::<0xee>(pairs[from], pairs[from + 2]);
            }
            for at in 0..4 {
                columns[at] = _mm256_permute2f128_ps::<0x20>(quads[at], quads[at + 4]);
                columns[at + 4] = _mm256_permute2f128_ps::<0x31>(quads[at], quads[at + 4]);
            }
        }
        return bytemuck::cast(columns);
    }
    std::array::from_fn(|column| std::array::from_fn(|row| square[row][column]))
}
