//! Splits a matrix's rows among threads, by sizes alone.
//!
//! Kernels write f32. A block of a bf16 matrix is rounded afterwards, while it is in the cache.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use rayon::prelude::*;

use crate::{Matrix, Precision, matrix::Slots, product::add_scaled, simd::arch};

/// Few enough that a block's output stays in the second-level cache until it is activated.
const BLOCK_ROWS: usize = 256;
/// Enough groups to keep many cores busy; each costs one copy of the partial sums.
const MOST_GROUPS: usize = 32;
const MOST_PARTIAL_VALUES: usize = 64 << 20;

static PARALLEL_NANOSECONDS: AtomicU64 = AtomicU64::new(0);

/// How long this process has so far spent in loops of these kernels that are split among threads.
pub fn parallel_time() -> Duration {
    Duration::from_nanos(PARALLEL_NANOSECONDS.load(Relaxed))
}

/// Counts `work` towards [`parallel_time`].
pub(crate) fn in_parallel<T>(work: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), work());
    PARALLEL_NANOSECONDS.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    result
}

/// A matrix that `fill` writes block by block, in parallel.
pub(crate) fn by_blocks(
    [rows, width]: [usize; 2],
    precision: Precision,
    fill: &(dyn Fn(Range<usize>, &mut [f32]) + Sync),
) -> Matrix {
    let mut matrix = Matrix::stale_in(rows, width, precision);
    let filled = if width == 0 { 0 } else { rows };
    let blocks = Vec::from_iter(split(matrix.slots(), 0..filled, even_block(rows), width));
    in_parallel(|| {
        let blocks = blocks.into_par_iter().with_max_len(1);
        blocks.for_each(|(rows, slots)| slots.write(|out| fill(rows, out)));
    });
    matrix
}

/// Cuts `rows`, and their `slots`, into runs of this length.
pub(crate) fn split(
    mut slots: Slots<'_>,
    rows: Range<usize>,
    run: usize,
    width: usize,
) -> impl Iterator<Item = (Range<usize>, Slots<'_>)> {
    rows.clone().step_by(run.max(1)).map(move |start| {
        let rows = start..rows.end.min(start + run);
        (rows.clone(), slots.split_off(rows.len() * width))
    })
}

/// A matrix that `fill` writes row by row, in parallel; see [`each_row`].
#[inline(always)]
pub(crate) fn by_rows(
    shape: [usize; 2],
    precision: Precision,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Matrix {
    by_blocks(shape, precision, &|rows, out| {
        each_row(
            rows,
            out,
            #[inline(always)]
            |row, out| fill(row, out),
        )
    })
}

/// The size of equal blocks that cover `rows`; at least two blocks, unless there are very few rows.
pub(crate) fn even_block(rows: usize) -> usize {
    rows.div_ceil(rows.div_ceil(BLOCK_ROWS).max(2)).max(16)
}

/// Writes some rows, and adds to the running totals.
type FillAndSum<'a> = &'a (dyn Fn(Range<usize>, &mut [f32], &mut [f32]) + Sync);

/// As [`by_blocks`], where each block also adds to `sums` running totals, which are returned as a row.
pub(crate) fn by_blocks_summing(
    [rows, width]: [usize; 2],
    precision: Precision,
    sums: usize,
    fill: FillAndSum,
) -> (Matrix, Matrix) {
    let most = (MOST_PARTIAL_VALUES / sums.max(1)).clamp(1, MOST_GROUPS);
    let groups =
        1 << (rows / (2 * BLOCK_ROWS)).max(if rows > 64 { 2 } else { 1 }).min(most).ilog2();
    let mut matrix = Matrix::stale_in(rows, width, precision);
    let groups = Vec::from_iter(split(matrix.slots(), 0..rows, rows.div_ceil(groups), width));
    let sum_group = |(rows, slots): (Range<usize>, Slots)| {
        let (mut partial, block) =
            (Matrix::zeros(1, sums), rows.len().div_ceil(rows.len().div_ceil(BLOCK_ROWS)));
        for (rows, slots) in split(slots, rows, block, width) {
            slots.write(|out| fill(rows, out, partial.values_mut()));
        }
        partial
    };
    let totals = in_parallel(|| {
        let mut partials: Vec<_> = groups.into_par_iter().with_max_len(1).map(sum_group).collect();
        let mut totals = if rows == 0 { Matrix::zeros(1, sums) } else { partials.remove(0) };
        totals.values_mut().par_chunks_mut(1 << 13).enumerate().for_each(|(index, totals)| {
            for partial in &partials {
                add_scaled(totals, 1.0, &partial.values()[index << 13..]);
            }
        });
        totals
    });
    (matrix, totals)
}

/// Calls `visit(row, its values in out)`, compiled for the widest vectors that the processor has.
#[inline(always)]
pub(crate) fn each_row(
    rows: Range<usize>,
    out: &mut [f32],
    mut visit: impl FnMut(usize, &mut [f32]),
) {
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
