//! Lists nonzeros one by one, from a bit for each. It runs anywhere, and suits very sparse values.

use std::ops::Range;

use super::factors::{DEPTH, Factors};
use crate::{View, simd::arch};

/// Not a power of two, so that the lists being filled fall into different cache sets.
const STRIDE: usize = DEPTH + 8;

/// A matrix, with a bit for each of its nonzeros.
pub(super) struct Masks<'a> {
    values: View<'a>,
    /// For each row, a mask for each `DEPTH` columns.
    masks: Vec<u64>,
    masks_in_row: usize,
}

impl<'a> Masks<'a> {
    pub fn of(values: View<'a>) -> Self {
        let masks_in_row = values.width().div_ceil(DEPTH);
        let mut masks = vec![0; values.rows() * masks_in_row];
        let rows = masks.chunks_exact_mut(masks_in_row.max(1)).enumerate();
        arch().dispatch(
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

    #[inline(always)]
    pub fn read_rows(&self, factors: &mut Factors, mask: usize) {
        let mut rest = &mut *factors.entries;
        for (row, count) in factors.counts.iter_mut().enumerate() {
            let (list, mut found) = (&mut rest[..DEPTH], 0usize);
            self.each(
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
    pub fn read_columns(&self, factors: &mut Factors, rows: Range<usize>) {
        let (mut lists, mut rest) = ([[[0; 2]; STRIDE]; DEPTH], &mut *factors.entries);
        for (mask, counts) in factors.counts.chunks_mut(DEPTH).enumerate() {
            let mut found = [0u8; DEPTH];
            for (within, row) in rows.clone().enumerate() {
                self.each(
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
