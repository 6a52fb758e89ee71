//! Splits a matrix's rows among threads, by sizes alone.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Matrix, product::add_scaled, simd::arch};

/// Few enough that a block's output stays in the second-level cache until it is activated.
const BLOCK_ROWS: usize = 256;
/// Enough groups to keep many cores busy; each costs one copy of the partial sums.
const MOST_GROUPS: usize = 32;
const MOST_PARTIAL_VALUES: usize = 64 << 20;

/// A matrix that `fill` writes block by block, in parallel.
pub fn by_blocks(
    rows: usize,
    width: usize,
    fill: impl Fn(Range<usize>, &mut [f32]) + Sync,
) -> Matrix {
    let mut matrix = Matrix::stale(rows, width);
    let block = even_block(rows);
    let blocks =
        matrix.values_mut().par_chunks_mut((block * width).max(1)).with_max_len(1).enumerate();
    blocks.for_each(|(index, out)| fill(index * block..rows.min((index + 1) * block), out));
    matrix
}

/// A matrix that `fill` writes row by row, in parallel; see [`each_row`].
#[inline(always)]
pub fn by_rows(rows: usize, width: usize, fill: impl Fn(usize, &mut [f32]) + Sync) -> Matrix {
    by_blocks(rows, width, |rows, out| {
        each_row(
            rows,
            out,
            #[inline(always)]
            |row, out| fill(row, out),
        )
    })
}

/// The size of equal blocks that cover `rows`; at least two blocks, unless there are very few rows.
pub fn even_block(rows: usize) -> usize {
    rows.div_ceil(rows.div_ceil(BLOCK_ROWS).max(2)).max(16)
}

/// As [`by_blocks`], where each block also adds to `sums` running totals, which are returned as a row.
pub fn by_blocks_summing(
    rows: usize,
    width: usize,
    sums: usize,
    fill: impl Fn(Range<usize>, &mut [f32], &mut [f32]) + Sync,
) -> (Matrix, Matrix) {
    let most = (MOST_PARTIAL_VALUES / sums.max(1)).clamp(1, MOST_GROUPS);
    let groups =
        1 << (rows / (2 * BLOCK_ROWS)).max(if rows > 64 { 2 } else { 1 }).min(most).ilog2();
    let (mut matrix, group_rows) = (Matrix::stale(rows, width), rows.div_ceil(groups));
    let mut rest = matrix.values_mut();
    let group = |index: usize| {
        let rows = rows.min(index * group_rows)..rows.min((index + 1) * group_rows);
        (rest.split_off_mut(..rows.len() * width).unwrap_or_default(), rows)
    };
    let sum_group = |(out, rows): (&mut [f32], Range<usize>)| {
        let (mut partial, block) =
            (Matrix::zeros(1, sums), rows.len().div_ceil(rows.len().div_ceil(BLOCK_ROWS).max(1)));
        for start in rows.clone().step_by(block.max(1)) {
            let end = rows.end.min(start + block);
            fill(
                start..end,
                &mut out[(start - rows.start) * width..(end - rows.start) * width],
                partial.values_mut(),
            );
        }
        partial
    };
    let groups: Vec<_> = (0..groups).map(group).collect();
    let mut partials: Vec<_> = groups.into_par_iter().with_max_len(1).map(sum_group).collect();
    let mut totals = partials.remove(0);
    totals.values_mut().par_chunks_mut(1 << 14).enumerate().for_each(|(index, totals)| {
        partials
            .iter()
            .for_each(|partial| add_scaled(totals, 1.0, &partial.values()[index << 14..]));
    });
    (matrix, totals)
}

/// Calls `visit(row, its values in out)`, compiled for the widest vectors that the processor has.
#[inline(always)]
pub fn each_row(rows: Range<usize>, out: &mut [f32], mut visit: impl FnMut(usize, &mut [f32])) {
    let width = out.len().checked_div(rows.len()).unwrap_or(0).max(1);
    arch().dispatch(
        #[inline(always)]
        || {
            for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
                visit(row, out);
            }
        },
    );
}
