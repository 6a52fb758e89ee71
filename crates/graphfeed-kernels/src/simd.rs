//! Chooses the vector instructions, and moves runs of values in and out of vectors.

use pulp::{Arch, Simd};

/// The widest instructions that the processor has.
#[inline(always)]
pub(crate) fn arch() -> Arch {
    Arch::new()
}

/// The last of `N` vectors ends where the run does, overlapping the one before it if need be, so no
/// length needs a scalar tail.
#[inline(always)]
fn place<S: Simd, const N: usize>(vector: usize, len: usize) -> usize {
    assert!(len >= S::F32_LANES && len > (N - 1) * S::F32_LANES);
    if vector + 1 < N { vector * S::F32_LANES } else { len - S::F32_LANES }
}

/// Panics unless `values` fill one vector and need all `N`.
#[inline(always)]
pub fn load<S: Simd, const N: usize>(simd: S, values: &[f32]) -> [S::f32s; N] {
    let mut vectors = [simd.splat_f32s(0.0); N];
    for (index, vector) in vectors.iter_mut().enumerate() {
        let start = place::<S, N>(index, values.len());
        *vector = S::as_simd_f32s(&values[start..][..S::F32_LANES]).0[0];
    }
    vectors
}

/// The reverse of [`load`].
#[inline(always)]
pub fn store<S: Simd, const N: usize>(vectors: [S::f32s; N], out: &mut [f32]) {
    for (index, vector) in vectors.into_iter().enumerate() {
        let start = place::<S, N>(index, out.len());
        S::as_mut_simd_f32s(&mut out[start..][..S::F32_LANES]).0[0] = vector;
    }
}
