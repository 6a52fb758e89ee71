//! Products whose factors are rounded to bf16 and summed in f32, with AVX-512 BF16.
//!
//! Its one instruction multiplies two pairs of values in each lane, and adds both to an f32 sum.
#![allow(unsafe_code)]

#[deny(unsafe_code)]
mod dense;
#[deny(unsafe_code)]
mod sparse;

use std::arch::x86_64::*;

use bytemuck::cast;
pub(super) use dense::Paired;
use graphfeed_sample::View;

use super::zeros::Tile;

const LANES: usize = 16;

/// Proof that the processor has the instructions that this module's functions enable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bf16(());

impl Bf16 {
    /// The values in a vector of a [`Tile`].
    pub(super) const TILE_LANES: usize = 2 * LANES;
    /// The most vectors in a tile's row, so that the tile fits the first-level cache.
    pub(super) const TILE_VECTORS: usize = 8;

    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512vl"))
            .then_some(Self(()))
    }

    /// The right operand of [`multiply`](Self::multiply).
    pub(super) fn paired(self, b: View) -> Paired {
        // SAFETY: `self` proves the features.
        unsafe { Paired::of(b) }
    }

    /// `out = a b`, on this thread.
    pub(super) fn multiply(self, a: View, b: &Paired, out: &mut [f32]) {
        // SAFETY: `self` proves the features.
        unsafe { dense::multiply(a, b, out) }
    }

    /// `out += aᵀ b`, on this thread.
    pub(super) fn transposed_multiply_add(self, a: View, b: View, out: &mut [f32]) {
        // SAFETY: `self` proves the features.
        unsafe { dense::transposed_multiply_add(a, b, out) }
    }

    pub(super) fn add_tile(self, tile: Tile) {
        // SAFETY: `self` proves the features.
        unsafe { sparse::add_tile(tile) }
    }
}

/// A bit for each lane that has a value, from `start` on.
#[inline]
fn mask(values: &[f32], start: usize) -> u16 {
    !(u32::MAX << values.len().saturating_sub(start).min(LANES)) as u16
}

/// The values from `start` on, then zeros.
#[inline]
#[target_feature(enable = "avx512f")]
fn load(values: &[f32], start: usize) -> __m512 {
    // SAFETY: only lanes in the mask are read, and those lie in `values`.
    unsafe { _mm512_maskz_loadu_ps(mask(values, start), values.as_ptr().wrapping_add(start)) }
}

/// Writes the lanes that have a place, from `start` on.
#[inline]
#[target_feature(enable = "avx512f")]
fn store(vector: __m512, values: &mut [f32], start: usize) {
    let mask = mask(values, start);
    // SAFETY: only lanes in the mask are written, and those lie in `values`.
    unsafe { _mm512_mask_storeu_ps(values.as_mut_ptr().wrapping_add(start), mask, vector) }
}

/// 32 values from `start` on, rounded to the nearest bf16.
#[inline]
#[target_feature(enable = "avx512bf16")]
fn rounded(values: &[f32], start: usize) -> __m512i {
    cast(_mm512_cvtne2ps_pbh(load(values, start + LANES), load(values, start)))
}
