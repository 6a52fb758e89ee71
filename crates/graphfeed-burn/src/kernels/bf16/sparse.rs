//! Products that skip zeros. Two nonzeros go at once, with their rows of the tile interleaved.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Bf16, LANES, load, rounded, store};
use crate::kernels::zeros::{DEPTH, Tile};

#[target_feature(enable = "avx512bf16,avx512vl")]
pub(super) fn add_tile(tile: Tile) {
    match tile.b.width().div_ceil(Bf16::TILE_LANES) {
        1 => in_registers::<1>(tile),
        2 => in_registers::<2>(tile),
        3 => in_registers::<3>(tile),
        4 => in_registers::<4>(tile),
        5 => in_registers::<5>(tile),
        6 => in_registers::<6>(tile),
        7 => in_registers::<7>(tile),
        _ => in_registers::<{ Bf16::TILE_VECTORS }>(tile),
    }
}

#[target_feature(enable = "avx512bf16,avx512vl")]
fn in_registers<const N: usize>(tile: Tile) {
    let len = tile.b.width();
    assert!(len > (N - 1) * Bf16::TILE_LANES && len <= N * Bf16::TILE_LANES);
    // Interleaving works within each quarter of a vector. This order makes its result sequential.
    let order = _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7);
    let mut rows = [[_mm512_setzero_si512(); N]; DEPTH];
    for (row, vectors) in rows.iter_mut().enumerate().take(tile.b.rows()) {
        let values = tile.b.row(row);
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = _mm512_permutexvar_epi64(order, rounded(values, index * Bf16::TILE_LANES));
        }
    }
    tile.each_list(N * Bf16::TILE_LANES, |list, out| {
        let mut sums = [[_mm512_setzero_ps(); 2]; N];
        let (pairs, odd) = list.as_chunks::<2>();
        for &pair in pairs {
            add_pair(&mut sums, pair, &rows);
        }
        if let &[[row, bits]] = odd {
            add_pair(&mut sums, [[row, bits], [row, 0]], &rows);
        }
        let out = &mut out[..len];
        for (index, &sum) in sums.as_flattened().iter().enumerate() {
            store(_mm512_add_ps(sum, load(out, index * LANES)), out, index * LANES);
        }
    });
}

#[inline]
#[target_feature(enable = "avx512bf16,avx512vl")]
fn add_pair<const N: usize>(
    sums: &mut [[__m512; 2]; N],
    pair: [[u32; 2]; 2],
    rows: &[[__m512i; N]; DEPTH],
) {
    // The rows' numbers are rounded too, but only the second and fourth word are kept.
    let words = _mm512_castsi128_si512(cast(_mm_cvtneps_pbh(cast(pair))));
    let factors = cast(_mm512_permutexvar_epi16(_mm512_set1_epi32(3 << 16 | 1), words));
    let (first, second) = (&rows[pair[0][0] as usize % DEPTH], &rows[pair[1][0] as usize % DEPTH]);
    for ([low, high], (&first, &second)) in sums.iter_mut().zip(first.iter().zip(second)) {
        *low = _mm512_dpbf16_ps(*low, factors, cast(_mm512_unpacklo_epi16(first, second)));
        *high = _mm512_dpbf16_ps(*high, factors, cast(_mm512_unpackhi_epi16(first, second)));
    }
}
