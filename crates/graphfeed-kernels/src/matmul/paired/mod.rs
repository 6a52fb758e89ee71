//! Products of bf16 matrices, summed in f32.
//!
//! AMX and AVX-512 BF16 both multiply two neighbouring terms of a sum at once. So the operands are
//! cut into squares, in which the values of such a pair lie side by side.

mod engine;

use std::array;

use bytemuck::{cast_mut, cast_slice_mut};
pub use engine::Engine;
use engine::{SIDE, Square, Sums};
use half::bf16;

use crate::{Buffer, View, matrix::rounded, product::add_scaled, simd::arch};

/// An operand in squares, padded with zeros: for each `SIDE` rows or columns of the result, the
/// squares along their sums.
struct Squares {
    values: Buffer<bf16>,
    /// Rows or columns of the result.
    len: usize,
    /// The terms of each sum.
    inner: usize,
}

impl Squares {
    /// `fill` gets the first of the result's rows or columns, the first term, and their square.
    #[inline(always)]
    fn new(len: usize, inner: usize, fill: impl Fn(usize, usize, &mut Square)) -> Self {
        let depth = inner.div_ceil(SIDE);
        let mut values = Buffer::stale(len.div_ceil(SIDE) * depth * SIDE * SIDE);
        arch().dispatch(
            #[inline(always)]
            || {
                for (index, square) in values.as_chunks_mut().0.iter_mut().enumerate() {
                    fill(index / depth * SIDE, index % depth * SIDE, square);
                }
            },
        );
        Self { values, len, inner }
    }

    /// Each first row or column of the result, with the squares that make it.
    fn panels(&self) -> impl Iterator<Item = (usize, &[Square])> {
        let squares = self.values.as_chunks().0;
        (0..).step_by(SIDE).zip(squares.chunks_exact(self.inner.div_ceil(SIDE).max(1)))
    }
}

/// `SIDE` values of a row from `start` on, with zeros beyond the matrix.
#[inline(always)]
fn padded(matrix: View<bf16>, row: usize, start: usize) -> [bf16; SIDE] {
    let values = if row < matrix.rows() { &matrix.row(row)[start..] } else { &[] };
    values.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [bf16::ZERO; SIDE];
        padded[..values.len()].copy_from_slice(values);
        padded
    })
}

/// Fills `square` with rows of `matrix`, interleaved two by two.
#[inline(always)]
fn interleave(matrix: View<bf16>, column: usize, row: usize, square: &mut Square) {
    for (pair, out) in square.as_chunks_mut::<{ 2 * SIDE }>().0.iter_mut().enumerate() {
        let even = padded(matrix, row + 2 * pair, column);
        let odd = padded(matrix, row + 2 * pair + 1, column);
        for (at, out) in out.as_chunks_mut().0.iter_mut().enumerate() {
            *out = [even[at], odd[at]];
        }
    }
}

/// A left operand.
pub struct Left(Squares);

impl Left {
    pub fn of(matrix: View<bf16>) -> Self {
        Self(Squares::new(
            matrix.rows(),
            matrix.width(),
            #[inline(always)]
            |first, column, square| {
                for (row, out) in (first..).zip(square.as_chunks_mut().0) {
                    *out = padded(matrix, row, column);
                }
            },
        ))
    }

    pub fn transposed(matrix: View<bf16>) -> Self {
        let mut squares = Right::of(matrix).0;
        let pairs: &mut [u32] = cast_slice_mut(&mut squares.values);
        for square in pairs.as_chunks_mut::<{ SIDE * SIDE / 2 }>().0 {
            let rows: &mut [[u32; SIDE / 2]; SIDE] = cast_mut(square);
            let mut halves = [0, 1].map(|half| array::from_fn(|row| rows[2 * row + half]));
            halves.iter_mut().for_each(crate::simd::transpose);
            rows.copy_from_slice(halves.as_flattened());
        }
        Self(squares)
    }

    /// `out += self right`, on this thread.
    pub fn multiply_add(&self, right: &Right, out: &mut [f32]) {
        self.multiply_add_on(Engine::fastest(), right, out);
    }

    pub fn multiply_add_on(&self, engine: Engine, Right(right): &Right, out: &mut [f32]) {
        let (rows, width) = (self.0.len, right.len);
        assert!(self.0.inner == right.inner && rows * width == out.len(), "the shapes do not fit");
        let (ready, mut sums) = (engine.start(), Sums([[0.0; SIDE]; SIDE]));
        for (row, left) in self.0.panels() {
            for (column, right) in right.panels() {
                ready.multiply(left, right, &mut sums);
                let outs = out[row * width + column..].chunks_mut(width).zip(&sums.0);
                arch().dispatch(
                    #[inline(always)]
                    || {
                        for (out, sums) in outs {
                            match out.first_chunk_mut::<SIDE>() {
                                Some(out) if column + SIDE <= width => add_scaled(out, 1.0, sums),
                                _ => add_scaled(&mut out[..width - column], 1.0, sums),
                            }
                        }
                    },
                );
            }
        }
    }
}

/// A right operand.
pub struct Right(Squares);

impl Right {
    pub fn of(matrix: View<bf16>) -> Self {
        Self(Squares::new(
            matrix.width(),
            matrix.rows(),
            #[inline(always)]
            |column, row, square| interleave(matrix, column, row, square),
        ))
    }

    pub fn rounding(matrix: View) -> Self {
        let values = rounded(matrix.span());
        Self::of(View::new(&values, matrix.rows(), matrix.width(), matrix.stride()))
    }
}
