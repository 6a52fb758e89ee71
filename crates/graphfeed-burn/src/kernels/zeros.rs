//! Matrix products that skip the zeros of their left operand.
//!
//! After ReLU and dropout, three values in four are zero, in a layer's output and in its gradient;
//! bags of words have far more. The right operand is cut into tiles that fit the first-level cache,
//! and each sparse row sums its rows of a tile in vector registers.

use std::ops::Range;

use graphfeed_graph::memory;
use graphfeed_sample::{
    Buffer, View,
    product::vectors::{load, store},
};
use pulp::{Arch, Simd, WithSimd};

/// The rows of a tile: one for each bit of a mask.
const DEPTH: usize = 64;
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

/// The time of a product that skips `a`'s zeros, as a share of `gemm`'s, if the right operand has
/// `width` columns. It is judged by some evenly spaced rows, and is at most 1.
pub(super) fn cost(a: View, width: usize) -> f32 {
    if width < NARROWEST || a.rows() * a.width() == 0 {
        return 1.0;
    }
    let rows = (0..a.rows()).step_by(a.rows().div_ceil(SAMPLED_ROWS));
    let count = |row| a.row(row).iter().filter(|&&value| value != 0.0).count();
    let density = rows.clone().map(count).sum::<usize>() as f32 / (rows.len() * a.width()) as f32;
    (density * PRODUCT_COST + (density + 0.1) * FINDING_COST / width as f32).min(1.0)
}

/// A matrix, with a bit for each of its nonzeros.
pub(super) struct Nonzeros<'a> {
    values: View<'a>,
    /// For each row, a mask for each `DEPTH` columns.
    masks: Vec<u64>,
    masks_in_row: usize,
}

impl<'a> Nonzeros<'a> {
    pub fn of(values: View<'a>) -> Self {
        let masks_in_row = values.width().div_ceil(DEPTH);
        let mut masks = vec![0; values.rows() * masks_in_row];
        let rows = masks.chunks_exact_mut(masks_in_row.max(1)).enumerate();
        Arch::new().dispatch(
            #[inline(always)]
            || {
                for (row, masks) in rows {
                    let (whole, rest) = values.row(row).as_chunks::<DEPTH>();
                    for (mask, values) in masks.iter_mut().zip(whole) {
                        *mask = mask_of(values);
                    }
                    if let Some(last) = masks.get_mut(whole.len()) {
                        *last = mask_of(rest);
                    }
                }
            },
        );
        Self { values, masks, masks_in_row }
    }

    /// `out += self b`, on this thread.
    pub fn multiply_add(&self, b: View, out: &mut [f32]) {
        Arch::new().dispatch(Product { a: self, is_transposed: false, b, out });
    }

    /// `out += selfᵀ b`, on this thread.
    pub fn transposed_multiply_add(&self, b: View, out: &mut [f32]) {
        Arch::new().dispatch(Product { a: self, is_transposed: true, b, out });
    }

    /// Calls `visit` with the place and bits of each nonzero under one of a row's masks.
    #[inline(always)]
    fn each(&self, row: usize, mask: usize, mut visit: impl FnMut(usize, u32)) {
        let values = &self.values.row(row)[mask * DEPTH..];
        let mut mask = self.masks[row * self.masks_in_row + mask];
        while mask != 0 {
            let place = mask.trailing_zeros() as usize;
            visit(place, values[place].to_bits());
            mask &= mask - 1;
        }
    }
}

/// A bit for each nonzero among up to 64 values. A product gathers eight flags into a byte.
#[inline(always)]
fn mask_of(values: &[f32]) -> u64 {
    let mut flags = [0u8; DEPTH];
    for (flag, &value) in flags.iter_mut().zip(values) {
        *flag = u8::from(value != 0.0);
    }
    let mut mask = 0;
    for (index, &eight) in flags.as_chunks::<8>().0.iter().enumerate() {
        mask |= u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * index);
    }
    mask
}

/// For each row of the result, its nonzero factors of one tile's rows.
struct Factors {
    counts: Vec<u8>,
    /// List after list: the tile's row, then the factor's bits.
    entries: Buffer<[u32; 2]>,
}

/// Not a power of two, so that the lists being filled fall into different cache sets.
const STRIDE: usize = DEPTH + 8;

impl Factors {
    #[inline(always)]
    fn read_rows(&mut self, a: &Nonzeros, mask: usize) {
        let mut rest = &mut *self.entries;
        for (row, count) in self.counts.iter_mut().enumerate() {
            let (list, mut found) = (&mut rest[..DEPTH], 0usize);
            a.each(
                row,
                mask,
                #[inline(always)]
                |place, bits| {
                    list[found % DEPTH] = [place as u32, bits];
                    found = found.wrapping_add(1);
                },
            );
            (*count, rest) = (found as u8, &mut rest[found..]);
        }
    }

    #[inline(always)]
    fn read_columns(&mut self, a: &Nonzeros, rows: Range<usize>) {
        let (mut lists, mut rest) = ([[[0; 2]; STRIDE]; DEPTH], &mut *self.entries);
        for (mask, counts) in self.counts.chunks_mut(DEPTH).enumerate() {
            let mut found = [0u8; DEPTH];
            for (within, row) in rows.clone().enumerate() {
                a.each(
                    row,
                    mask,
                    #[inline(always)]
                    |place, bits| {
                        lists[place][usize::from(found[place]) % DEPTH] = [within as u32, bits];
                        found[place] = found[place].wrapping_add(1);
                    },
                );
            }
            for ((count, found), list) in counts.iter_mut().zip(found).zip(&lists) {
                // Copies of a fixed size need no call. The next list overwrites the excess.
                const PIECE: usize = 32;
                for piece in 0..usize::from(found).div_ceil(PIECE) {
                    rest[piece * PIECE..][..PIECE].copy_from_slice(&list[piece * PIECE..][..PIECE]);
                }
                (*count, rest) = (found, &mut rest[found.into()..]);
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
            match is_transposed {
                true => factors.read_columns(a, tile.clone()),
                false => factors.read_rows(a, start / DEPTH),
            }
            for strip in 0..strips {
                let [from, to] = [strip, strip + 1].map(|strip| strip * vectors / strips);
                let next = match strip + 1 < strips {
                    true => start * b.stride() + to * lanes,
                    false => tile.end * b.stride(),
                };
                let next = b.span().get(next..).unwrap_or_default();
                let b = b.slice(tile.clone()).columns(from * lanes..width.min(to * lanes));
                let out = &mut out[from * lanes..];
                macro_rules! with_vectors {
                    ($($n:literal)*) => {
                        match to - from {
                            $($n => add_tile::<S, $n>(simd, &factors, b, next, out, width),)*
                            _ => unreachable!("a strip has 1 to {MOST_VECTORS} vectors"),
                        }
                    };
                }
                with_vectors!(1 2 3 4 5 6 7 8 9 10 11 12);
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
struct Aligned<T>(T);
