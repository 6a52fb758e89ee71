//! Matrix products that skip the zeros of their left operand.
//!
//! After ReLU and dropout, three values in four are zero, in a layer's output and in its gradient;
//! bags of words have far more. The right operand is cut into tiles that fit the first-level cache,
//! and each sparse row sums its rows of a tile in vector registers.

use std::ops::Range;

use pulp::{Simd, WithSimd};

#[cfg(target_arch = "x86_64")]
use super::compress;
use super::{
    factors::{DEPTH, Factors},
    masks::Masks,
};
use crate::{
    Buffer, View, memory,
    simd::{arch, load, store, with_vectors},
};

/// The most vectors in a tile's row, so that AVX2's 16 registers hold their sums.
const MOST_VECTORS: usize = 12;
/// With AVX-512, a wider tile would not fit the first-level cache.
const MOST_COLUMNS: usize = 144;
/// The values in a cache line.
const LINE: usize = 16;
/// A nonzero's product costs about this many of `gemm`'s.
const PRODUCT_COST: f32 = 1.75;
/// Finding a nonzero costs about this many of `gemm`'s products, and passing over a zero a tenth.
const FINDING_COST: f32 = 100.0;
/// The right operand must fill a vector of any processor.
const NARROWEST: usize = 16;
const SAMPLED_ROWS: usize = 16;

/// The time of a product that skips `a`'s zeros, as a share of `gemm`'s, if the right operand
/// has `width` columns. It is at most 1.
pub fn cost(a: View, width: usize) -> f32 {
    if width < NARROWEST || a.rows() * a.width() == 0 {
        return 1.0;
    }
    let density = density(a);
    (density * PRODUCT_COST + (density + 0.1) * FINDING_COST / width as f32).min(1.0)
}

/// The share of nonzeros in some evenly spaced rows.
fn density(a: View) -> f32 {
    let rows = (0..a.rows()).step_by(a.rows().div_ceil(SAMPLED_ROWS).max(1));
    let count = |row| a.row(row).iter().filter(|&&value| value != 0.0).count();
    rows.clone().map(count).sum::<usize>() as f32 / (rows.len() * a.width()).max(1) as f32
}

/// A left operand, with a way to list its nonzeros. Every way gives the same lists.
pub struct Nonzeros<'a> {
    values: View<'a>,
    finder: Finder<'a>,
}

enum Finder<'a> {
    Masks(Masks<'a>),
    #[cfg(target_arch = "x86_64")]
    Compress(pulp::x86::V4),
}

impl<'a> Finder<'a> {
    fn of(values: View<'a>) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let pulp::Arch::V4(simd) = arch()
            && density(values) >= compress::LEAST_DENSITY
        {
            return Self::Compress(simd);
        }
        Self::Masks(Masks::of(values))
    }
}

impl<'a> Nonzeros<'a> {
    pub fn of(values: View<'a>) -> Self {
        Self { values, finder: Finder::of(values) }
    }

    /// `out += self b`, on this thread.
    pub fn multiply_add(&self, b: View, out: &mut [f32]) {
        arch().dispatch(Product { a: self, is_transposed: false, b, out });
    }

    /// `out += selfᵀ b`, on this thread.
    pub fn transposed_multiply_add(&self, b: View, out: &mut [f32]) {
        arch().dispatch(Product { a: self, is_transposed: true, b, out });
    }

    /// Lists the nonzeros that multiply these rows of the right operand.
    #[inline(always)]
    pub(super) fn list(&self, tile: Range<usize>, is_transposed: bool, factors: &mut Factors) {
        match (&self.finder, is_transposed) {
            (Finder::Masks(masks), true) => masks.read_columns(factors, tile),
            (Finder::Masks(masks), false) => masks.read_rows(factors, tile.start / DEPTH),
            #[cfg(target_arch = "x86_64")]
            (&Finder::Compress(simd), true) => {
                compress::read_columns(simd, factors, self.values.slice(tile))
            }
            #[cfg(target_arch = "x86_64")]
            (&Finder::Compress(simd), false) => {
                compress::read_rows(simd, factors, self.values.columns(tile))
            }
        }
    }
}

struct Product<'a> {
    a: &'a Nonzeros<'a>,
    is_transposed: bool,
    b: View<'a>,
    out: &'a mut [f32],
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { a, is_transposed, b, out } = self;
        let shape = (a.values.rows(), a.values.width());
        let (rows, inner) = if is_transposed { (shape.1, shape.0) } else { shape };
        let (width, lanes) = (b.width(), S::F32_LANES);
        assert!(
            inner == b.rows() && rows * width == out.len() && width >= lanes,
            "the shapes do not fit"
        );
        let mut factors = Factors { counts: vec![0; rows], entries: Buffer::stale(rows * DEPTH) };
        let vectors = width.div_ceil(lanes);
        let strips = vectors.div_ceil(MOST_VECTORS.min(MOST_COLUMNS / lanes));
        for start in (0..inner).step_by(DEPTH) {
            let tile = start..inner.min(start + DEPTH);
            a.list(tile.clone(), is_transposed, &mut factors);
            for strip in 0..strips {
                let [from, to] = [strip, strip + 1].map(|strip| strip * vectors / strips);
                let next = match strip + 1 < strips {
                    true => start * b.stride() + to * lanes,
                    false => tile.end * b.stride(),
                };
                let next = b.span().get(next..).unwrap_or_default();
                let b = b.slice(tile.clone()).columns(from * lanes..width.min(to * lanes));
                let out = &mut out[from * lanes..];
                with_vectors!(
                    N = to - from,
                    [1 2 3 4 5 6 7 8 9 10 11 12],
                    add_tile::<S, N>(simd, &factors, b, next, out, width)
                );
            }
        }
    }
}

/// Adds the products with the tile `b`, while the one that starts at `next` loads.
#[inline(always)]
fn add_tile<S: Simd, const N: usize>(
    simd: S,
    factors: &Factors,
    b: View,
    next: &[f32],
    out: &mut [f32],
    stride: usize,
) {
    let (lanes, len) = (S::F32_LANES, b.width());
    assert!(len >= lanes && len > (N - 1) * lanes);
    let mut tile = Aligned([[simd.splat_f32s(0.0); N]; DEPTH]);
    for (row, vectors) in tile.0.iter_mut().enumerate().take(b.rows()) {
        *vectors = load(simd, &b.row(row)[..len]);
    }
    let (mut rest, lines) = (&*factors.entries, (N * lanes).div_ceil(LINE) + 1);
    for (row, &count) in factors.counts.iter().enumerate() {
        if row < 2 * DEPTH {
            let half = (row / 2).wrapping_mul(b.stride()).wrapping_add(row % 2 * lines / 2 * LINE);
            prefetch(next, half, lines.div_ceil(2));
        }
        if count == 0 {
            continue;
        }
        prefetch(out, row.wrapping_add(2).wrapping_mul(stride), lines);
        let (list, mut sums) =
            (rest.split_off(..count.into()).unwrap_or_default(), [simd.splat_f32s(0.0); N]);
        for &[row, bits] in list {
            let factor = simd.splat_f32s(f32::from_bits(bits));
            for (sum, &vector) in sums.iter_mut().zip(&tile.0[row as usize % DEPTH]) {
                *sum = simd.mul_add_e_f32s(factor, vector, *sum);
            }
        }
        let out = &mut out[row * stride..][..len];
        for (sum, before) in sums.iter_mut().zip(load::<S, N>(simd, out)) {
            *sum = simd.add_f32s(*sum, before);
        }
        store::<S, N>(sums, out);
    }
}

#[inline(always)]
fn prefetch(values: &[f32], start: usize, lines: usize) {
    for line in 0..lines {
        memory::prefetch(values, start.wrapping_add(line * LINE));
    }
}

#[repr(align(64))]
pub(super) struct Aligned<T>(pub T);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::sparse_matrix;

    /// Through the public operations, a processor with AVX-512 gives the masks only sparse values.
    #[test]
    fn every_finder_lists_the_nonzeros_in_order() {
        for (rows, width, share) in [(1, 1, 1.0), (70, 130, 0.3), (129, 47, 0.9), (64, 64, 1.0)] {
            let values = sparse_matrix(0, rows, width, share);
            let values = values.view();
            for finder in [Finder::of(values), Finder::Masks(Masks::of(values))] {
                let a = Nonzeros { values, finder };
                check(&a, false, [rows, width], |list, inner| values.row(list)[inner]);
                check(&a, true, [width, rows], |list, inner| values.row(inner)[list]);
            }
        }
    }

    fn check(
        a: &Nonzeros,
        is_transposed: bool,
        [lists, inner]: [usize; 2],
        value: impl Fn(usize, usize) -> f32,
    ) {
        let mut found = Factors { counts: vec![0; lists], entries: Buffer::stale(lists * DEPTH) };
        for start in (0..inner).step_by(DEPTH) {
            let tile = start..inner.min(start + DEPTH);
            a.list(tile.clone(), is_transposed, &mut found);
            let mut rest = &*found.entries;
            for (list, &count) in found.counts.iter().enumerate() {
                let nonzeros = tile.clone().filter(|&at| value(list, at) != 0.0);
                let expected = nonzeros.map(|at| [(at - start) as u32, value(list, at).to_bits()]);
                assert_eq!(rest.split_off(..count.into()).unwrap(), Vec::from_iter(expected));
            }
        }
    }
}
