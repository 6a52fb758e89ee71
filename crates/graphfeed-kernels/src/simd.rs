//! Chooses the vector instructions, and moves runs of values in and out of vectors.

use pulp::{Arch, Simd};

use crate::precision::{Float, widen};

/// The widest instructions that the processor has.
#[inline(always)]
pub(crate) fn arch() -> Arch {
    #[cfg(test)]
    if let Some(forced) = FORCED.get() {
        return forced;
    }
    Arch::new()
}

/// Evaluates `$body` with the constant `$N` set to `$count`, so that `$N` sums can stay in registers.
macro_rules! with_vectors {
    ($N:ident = $count:expr, [$($n:literal)*], $body:expr) => {
        match $count {
            $($n => {
                const $N: usize = $n;
                $body
            })*
            count => unreachable!("no kernel holds {count} vectors"),
        }
    };
}
pub(crate) use with_vectors;

/// The last of `N` vectors ends where the run does, overlapping the one before it if need be, so no
/// length needs a scalar tail.
#[inline(always)]
fn place<S: Simd, const N: usize>(vector: usize, len: usize) -> usize {
    assert!(len >= S::F32_LANES && len > (N - 1) * S::F32_LANES);
    if vector + 1 < N { vector * S::F32_LANES } else { len - S::F32_LANES }
}

/// Panics unless `values` fill one vector and need all `N`.
#[inline(always)]
pub fn load<S: Simd, const N: usize>(simd: S, values: &[impl Float]) -> [S::f32s; N] {
    let mut vectors = [simd.splat_f32s(0.0); N];
    for (index, vector) in vectors.iter_mut().enumerate() {
        let start = place::<S, N>(index, values.len());
        widen(
            &values[start..][..S::F32_LANES],
            bytemuck::cast_slice_mut(std::slice::from_mut(vector)),
        );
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

/// The sum of `term(a, b)` over two rows, in 16 lanes, because one running sum cannot be vectorised.
#[inline(always)]
pub fn sum_pairs(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        (0..16).for_each(|lane| lanes[lane] += term(a[lane], b[lane]));
    }
    for half in [8, 4, 2, 1] {
        (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
    }
    lanes[0] + a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum::<f32>()
}

pub fn transpose(square: &mut [[u32; 16]; 16]) {
    #[cfg(target_arch = "x86_64")]
    if let Arch::V4(simd) = arch() {
        return simd.vectorize(
            #[inline(always)]
            || *square = bytemuck::cast(shuffles::transposed(simd, bytemuck::cast(*square))),
        );
    }
    *square = std::array::from_fn(|row| square.map(|values| values[row]));
}

#[cfg(target_arch = "x86_64")]
pub mod shuffles {
    use std::{arch::x86_64::__m512, array};

    use bytemuck::cast;
    use pulp::x86::V4;

    const LANES: usize = 16;

    /// Four perfect shuffles transpose 16 vectors of 16.
    #[inline(always)]
    pub fn transposed(simd: V4, vectors: [__m512; LANES]) -> [__m512; LANES] {
        shuffled(simd, shuffled(simd, shuffled(simd, shuffled(simd, vectors))))
    }

    #[inline(always)]
    fn shuffled(simd: V4, vectors: [__m512; LANES]) -> [__m512; LANES] {
        let mut out = vectors;
        for (index, pair) in out.as_chunks_mut::<2>().0.iter_mut().enumerate() {
            *pair = interleaved(simd, vectors[index], vectors[index + LANES / 2]);
        }
        out
    }

    #[inline(always)]
    pub fn interleaved(simd: V4, a: __m512, b: __m512) -> [__m512; 2] {
        let from = |first: usize| {
            array::from_fn::<_, LANES, _>(|at| (first + at / 2 + at % 2 * LANES) as u32)
        };
        [
            simd.avx512f._mm512_permutex2var_ps(a, cast(from(0)), b),
            simd.avx512f._mm512_permutex2var_ps(a, cast(from(LANES / 2)), b),
        ]
    }
}

#[cfg(test)]
thread_local! {
    pub(crate) static FORCED: std::cell::Cell<Option<Arch>> = const { std::cell::Cell::new(None) };
}
