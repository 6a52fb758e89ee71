//! Lists nonzeros 16 at a time, with AVX-512's compress instruction.

use std::{arch::x86_64::__m512, array, mem};

use bytemuck::cast;
use pulp::{Simd, x86::V4};

use super::factors::{DEPTH, Factors};
use crate::{
    View,
    memory::prefetch,
    simd::shuffles::{interleaved, transposed},
};

const LANES: usize = 16;
/// With fewer nonzeros than this, visiting them one by one is faster.
pub(super) const LEAST_DENSITY: f32 = 0.05;

#[inline(always)]
pub(super) fn read_rows(simd: V4, factors: &mut Factors, a: View) {
    let mut rest = &mut *factors.entries;
    for (row, count) in factors.counts.iter_mut().enumerate() {
        let (values, mut vectors) = (a.row(row), [cast([0u32; LANES]); DEPTH / LANES]);
        for (index, vector) in vectors.iter_mut().enumerate() {
            prefetch(values, LANES * a.stride() + index * LANES);
            *vector = load(simd, values, index * LANES);
        }
        *count = append(simd, vectors, &mut rest);
    }
}

#[inline(always)]
pub(super) fn read_columns(simd: V4, factors: &mut Factors, a: View) {
    let mut rest = &mut *factors.entries;
    let mut rows = [&[][..]; DEPTH];
    rows.iter_mut().zip(0..a.rows()).for_each(|(values, row)| *values = a.row(row));
    let mut squares = [[cast([0u32; LANES]); LANES]; DEPTH / LANES];
    for (start, counts) in (0..).step_by(LANES).zip(factors.counts.chunks_mut(LANES)) {
        let groups = rows.as_chunks::<LANES>().0.iter().take(a.rows().div_ceil(LANES));
        for (square, rows) in squares.iter_mut().zip(groups) {
            let mut vectors = [cast([0u32; LANES]); LANES];
            for (vector, values) in vectors.iter_mut().zip(rows) {
                prefetch(values, start + LANES);
                *vector = load(simd, values, start);
            }
            *square = transposed(simd, vectors);
        }
        for (column, count) in counts.iter_mut().enumerate() {
            *count = append(simd, array::from_fn(|square| squares[square][column]), &mut rest);
        }
    }
}

/// The values from `start` on, then zeros.
#[inline(always)]
fn load(simd: V4, values: &[f32], start: usize) -> __m512 {
    match values.get(start..).unwrap_or_default() {
        [] => cast([0u32; LANES]),
        rest => match rest.first_chunk::<LANES>() {
            Some(&whole) => cast(whole),
            None => cast(simd.partial_load_f32s(rest)),
        },
    }
}

/// Writes the place and bits of each nonzero to the front of `rest`, moves past them and counts them.
#[inline(always)]
fn append(simd: V4, vectors: [__m512; DEPTH / LANES], rest: &mut &mut [[u32; 2]]) -> u8 {
    let (list, mut found) = (&mut rest[..DEPTH], 0);
    for (index, values) in vectors.into_iter().enumerate() {
        let mask = !simd.equal_f32s(cast(values), simd.splat_f32s(0.0)).0;
        let places = array::from_fn::<_, LANES, _>(|lane| (index * LANES + lane) as u32);
        let places = simd.avx512f._mm512_maskz_compress_ps(mask, cast(places));
        let values = simd.avx512f._mm512_maskz_compress_ps(mask, values);
        let [first, second]: [[[u32; 2]; LANES / 2]; 2] = cast(interleaved(simd, places, values));
        let (out, count) = (&mut list[found..][..LANES], mask.count_ones() as usize);
        out[..LANES / 2].copy_from_slice(&first);
        if count > LANES / 2 {
            out[LANES / 2..].copy_from_slice(&second);
        }
        found += count;
    }
    *rest = &mut mem::take(rest)[found..];
    found as u8
}
