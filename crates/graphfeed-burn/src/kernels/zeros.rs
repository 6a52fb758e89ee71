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
/// The most vectors in a tile's row. Eight keep the multipliers busy.
const MOST_VECTORS: usize = 9;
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
    /// `STRIDE` for each row: the tile's row, then the factor's bits.
    entries: Buffer<[u32; 2]>,
}

/// Not a power of two, so that the rows' lists fall into different cache sets.
const STRIDE: usize = DEPTH + 8;

impl Factors {
    #[inline(always)]
    fn read_rows(&mut self, a: &Nonzeros, mask: usize) {
        let lists = self.entries.as_chunks_mut::<STRIDE>().0;
        for (row, (list, count)) in lists.iter_mut().zip(&mut self.counts).enumerate() {
            let mut found = 0usize;
            a.each(
                row,
                mask,
                #[inline(always)]
                |place, bits| {
                    list[found % DEPTH] = [place as u32, bits];
                    found = found.wrapping_add(1);
                },
            );
            *count = found as u8;
        }
    }

    #[inline(always)]
    fn read_columns(&mut self, a: &Nonzeros, rows: Range<usize>) {
        let lists = self.entries.as_chunks_mut::<STRIDE>().0.chunks_mut(DEPTH);
        for (mask, (lists, counts)) in lists.zip(self.counts.chunks_mut(DEPTH)).enumerate() {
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
            counts.copy_from_slice(&found[..counts.len()]);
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
        let mut factors = Factors { counts: vec![0; rows], entries: Buffer::stale(rows * STRIDE) };
        let vectors = width.div_ceil(lanes);
        let strips = vectors.div_ceil(MOST_VECTORS);
        for start in (0..inner).step_by(DEPTH) {
            let tile = start..inner.min(start + DEPTH);
            match is_transposed {
                true => factors.read_columns(a, tile.clone()),
                false => factors.read_rows(a, start / DEPTH),
            }
            for strip in 0..strips {
                let [from, to] = [strip, strip + 1].map(|strip| strip * vectors / strips);
                let b = b.slice(tile.clone());
                // Weights stay in the cache; a layer's input, read once, comes from memory.
                let next = to * lanes..(2 * to - from) * lanes;
                let next =
                    is_transposed.then(|| b.columns(next.start.min(width)..next.end.min(width)));
                let b = b.columns(from * lanes..width.min(to * lanes));
                let out = &mut out[from * lanes..];
                macro_rules! with_vectors {
                    ($($n:literal)*) => {
                        match to - from {
                            $($n => add_tile::<S, $n>(simd, &factors, b, next, out, width),)*
                            _ => unreachable!("a strip has 1 to {MOST_VECTORS} vectors"),
                        }
                    };
                }
                with_vectors!(1 2 3 4 5 6 7 8 9);
            }
        }
    }
}

/// Adds the products with the tile `b`, while the `next` one loads.
#[inline(always)]
fn add_tile<S: Simd, const N: usize>(
    simd: S,
    factors: &Factors,
    b: View,
    next: Option<View>,
    out: &mut [f32],
    stride: usize,
) {
    let (lanes, len) = (S::F32_LANES, b.width());
    assert!(len >= lanes && len > (N - 1) * lanes);
    let mut tile = Aligned([[simd.splat_f32s(0.0); N]; DEPTH]);
    for (row, vectors) in tile.0.iter_mut().enumerate().take(b.rows()) {
        *vectors = load(simd, &b.row(row)[..len]);
    }
    let lists = factors.entries.as_chunks::<STRIDE>().0.iter().zip(&factors.counts);
    for (row, (list, &count)) in lists.enumerate() {
        if let Some(next) = next
            && row < next.rows()
        {
            memory::prefetch_all(next.row(row));
        }
        if count == 0 {
            continue;
        }
        let mut sums = [simd.splat_f32s(0.0); N];
        for &[row, bits] in &list[..count.into()] {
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

#[repr(align(64))]
struct Aligned<T>(T);
