//! Dense products. Each word holds two bf16 values that are neighbours along the inner dimension.

use std::{arch::x86_64::*, array};

use bytemuck::cast;
use graphfeed_graph::memory::prefetch;
use graphfeed_sample::{Buffer, View};

use super::{LANES, load, rounded, store};

/// The sums of this many rows of a strip fill 24 of the 32 registers.
const ROWS: usize = 6;
const VECTORS: usize = 4;
const STRIP: usize = VECTORS * LANES;
/// The words of the right operand that stay in the second-level cache while rows pass.
const PANEL_WORDS: usize = 96 << 10;

type Line = [u32; STRIP];

/// A matrix whose rows are taken in pairs, in strips of columns. It is padded with zeros.
pub(in crate::kernels) struct Paired {
    /// Strip after strip, a line for each pair of rows.
    lines: Buffer<Line>,
    rows: usize,
    width: usize,
}

impl Paired {
    #[target_feature(enable = "avx512bf16")]
    pub(super) fn of(matrix: View) -> Self {
        let (rows, width) = (matrix.rows(), matrix.width());
        let (pairs, strips) = (rows.div_ceil(2), width.div_ceil(STRIP));
        let mut lines = Buffer::<Line>::stale(strips * pairs);
        let alternate = cast(array::from_fn::<u16, 32, _>(|at| (at / 2 + at % 2 * LANES) as u16));
        for pair in 0..pairs {
            let first = matrix.row(2 * pair);
            let second = if 2 * pair + 1 < rows { matrix.row(2 * pair + 1) } else { &first[..0] };
            for strip in 0..strips {
                let vectors = lines[strip * pairs + pair].as_chunks_mut::<LANES>().0;
                for (start, words) in (strip * STRIP..).step_by(LANES).zip(vectors) {
                    prefetch(first, ROWS * matrix.stride() + start);
                    prefetch(first, (ROWS + 1) * matrix.stride() + start);
                    let both = _mm512_cvtne2ps_pbh(load(second, start), load(first, start));
                    *words = cast(_mm512_permutexvar_epi16(alternate, cast(both)));
                }
            }
        }
        Self { lines, rows, width }
    }

    fn strips(&self) -> usize {
        self.width.div_ceil(STRIP)
    }

    fn strip(&self, strip: usize) -> &[Line] {
        let pairs = self.rows.div_ceil(2);
        &self.lines[strip * pairs..][..pairs]
    }
}

#[target_feature(enable = "avx512bf16")]
pub(super) fn multiply(a: View, b: &Paired, out: &mut [f32]) {
    assert!(a.width() == b.rows && a.rows() * b.width == out.len(), "the shapes do not fit");
    let pairs = b.rows.div_ceil(2);
    let vectors = pairs.div_ceil(LANES);
    let mut left = Buffer::<[u32; LANES]>::stale(ROWS * vectors);
    let in_panel = (PANEL_WORDS / STRIP / pairs.max(1)).max(1);
    for first in (0..b.strips()).step_by(in_panel) {
        let panel = first..b.strips().min(first + in_panel);
        for (start, out) in (0..).step_by(ROWS).zip(out.chunks_mut(ROWS * b.width)) {
            for row in 0..ROWS.min(a.rows() - start) {
                let values = a.row(start + row);
                for (vector, words) in left[row * vectors..][..vectors].iter_mut().enumerate() {
                    *words = cast(rounded(values, 2 * LANES * vector));
                }
            }
            let words: [&[u32]; ROWS] =
                array::from_fn(|row| &left[row * vectors..].as_flattened()[..pairs]);
            for strip in panel.clone() {
                // The next rows arrive a share at a time, between the strips.
                for row in (start + ROWS + strip - first..start + 2 * ROWS).step_by(panel.len()) {
                    (0..=2 * vectors)
                        .for_each(|line| prefetch(a.span(), row * a.stride() + line * LANES));
                }
                products::<false>(|row, pair| words[row][pair], b, strip, out);
            }
        }
    }
}

#[target_feature(enable = "avx512bf16")]
pub(super) fn transposed_multiply_add(a: View, b: View, out: &mut [f32]) {
    assert!(a.rows() == b.rows() && a.width() * b.width() == out.len(), "the shapes do not fit");
    let (a, b) = (Paired::of(a), Paired::of(b));
    for strip in 0..b.strips() {
        for (left, out) in out.chunks_mut(STRIP * b.width).enumerate() {
            let lines = a.strip(left);
            for (start, out) in (0..).step_by(ROWS).zip(out.chunks_mut(ROWS * b.width)) {
                products::<true>(|row, pair| lines[pair][(start + row) % STRIP], &b, strip, out);
            }
        }
    }
}

/// Writes or adds one strip of the up to `ROWS` rows in `out`. `left` takes a row and a pair.
#[inline]
#[target_feature(enable = "avx512bf16")]
fn products<const ADDS: bool>(
    left: impl Fn(usize, usize) -> u32,
    b: &Paired,
    strip: usize,
    out: &mut [f32],
) {
    match (b.width - strip * STRIP).div_ceil(LANES) {
        1 => in_registers::<1, ADDS>(left, b, strip, out),
        2 => in_registers::<2, ADDS>(left, b, strip, out),
        3 => in_registers::<3, ADDS>(left, b, strip, out),
        _ => in_registers::<VECTORS, ADDS>(left, b, strip, out),
    }
}

#[inline]
#[target_feature(enable = "avx512bf16")]
fn in_registers<const N: usize, const ADDS: bool>(
    left: impl Fn(usize, usize) -> u32,
    b: &Paired,
    strip: usize,
    out: &mut [f32],
) {
    let place = |vector: usize| strip * STRIP + vector * LANES;
    for row in 0..ROWS {
        (0..N).for_each(|vector| prefetch(out, row * b.width + place(vector)));
    }
    let mut sums = [[_mm512_setzero_ps(); N]; ROWS];
    for (pair, line) in b.strip(strip).iter().enumerate() {
        let right = line.as_chunks::<LANES>().0;
        for (row, sums) in sums.iter_mut().enumerate() {
            let factors = cast(_mm512_set1_epi32(left(row, pair) as i32));
            for (sum, &right) in sums.iter_mut().zip(right) {
                *sum = _mm512_dpbf16_ps(*sum, factors, cast(right));
            }
        }
    }
    for (sums, out) in sums.iter().zip(out.chunks_exact_mut(b.width)) {
        for (vector, &sum) in sums.iter().enumerate() {
            let sum = if ADDS { _mm512_add_ps(sum, load(out, place(vector))) } else { sum };
            store(sum, out, place(vector));
        }
    }
}
