//! The product for a dense matrix that goes past a block of rows at a time, as from a disk.

use pulp::{Simd, WithSimd};

use super::{Sparse, rows::PREFETCH_VALUES};
use crate::{View, memory, simd::arch};

const PREFETCH_EDGES: usize = 4;

impl Sparse<'_> {
    /// Adds to `sums` the terms of `block`, which holds the dense matrix's rows from `first` on.
    ///
    /// Blocks and each row's columns must ascend. `cursors` starts as the offsets, and holds each
    /// row's first entry that is not yet in its sum. The row scales are left to the caller.
    pub fn add_block(self, block: View, first: usize, cursors: &mut [u32], sums: &mut [f32]) {
        arch().dispatch(Add { sparse: self, block, first, cursors, sums });
    }
}

struct Term {
    destination: u32,
    source: u32,
    weight: f32,
}

struct Add<'a> {
    sparse: Sparse<'a>,
    block: View<'a>,
    first: usize,
    cursors: &'a mut [u32],
    sums: &'a mut [f32],
}

impl WithSimd for Add<'_> {
    type Output = ();

    /// Rounds as the sparse product does, which takes narrow rows without vectors.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.block.width() < S::F32_LANES {
            true => self.run(pulp::Scalar::new()),
            false => self.run(simd),
        }
    }
}

impl Add<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { sparse: Sparse { offsets, columns, values, .. }, block, first, cursors, sums } =
            self;
        let (width, end) = (block.width(), first + block.rows());
        // Listing the edges first lets their rows be prefetched.
        let mut terms = Vec::new();
        for (destination, (cursor, &last)) in (0u32..).zip(cursors.iter_mut().zip(&offsets[1..])) {
            while *cursor < last && (columns[*cursor as usize] as usize) < end {
                let weight = values.map_or(1.0, |values| values.row(*cursor as usize)[0]);
                let source = columns[*cursor as usize] - first as u32;
                terms.push(Term { destination, source, weight });
                *cursor += 1;
            }
        }
        let head = width.min(PREFETCH_VALUES);
        for (index, &Term { destination, source, weight }) in terms.iter().enumerate() {
            if let Some(&Term { destination: next, source, .. }) = terms.get(index + PREFETCH_EDGES)
            {
                memory::prefetch_all(&block.row(source as usize)[..head]);
                if next != terms[index + PREFETCH_EDGES - 1].destination {
                    memory::prefetch_all(&sums[next as usize * width..][..head]);
                }
            }
            let weight = simd.splat_f32s(weight);
            let (row, row_tail) = S::as_simd_f32s(block.row(source as usize));
            let (sum, tail) =
                S::as_mut_simd_f32s(&mut sums[destination as usize * width..][..width]);
            for (sum, &value) in sum.iter_mut().zip(row) {
                *sum = simd.mul_add_e_f32s(weight, value, *sum);
            }
            if !tail.is_empty() {
                let (value, sum) = (simd.partial_load_f32s(row_tail), simd.partial_load_f32s(tail));
                simd.partial_store_f32s(tail, simd.mul_add_e_f32s(weight, value, sum));
            }
        }
    }
}
