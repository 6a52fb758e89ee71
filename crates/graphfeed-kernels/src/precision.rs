//! The two types that a matrix's values may rest in. Sums are always taken in f32.

use bytemuck::Pod;
use half::bf16;

use crate::simd::arch;

/// The type of a matrix's values in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// Single precision.
    #[default]
    F32,
    /// Single precision's range in 16 bits, of which 8 are significant.
    Bf16,
}

impl Precision {
    /// Whether this processor multiplies in it. bf16 needs AMX or AVX-512 BF16, and is otherwise
    /// emulated, which is slower than f32.
    pub fn is_native(self) -> bool {
        self == Self::F32 || crate::matmul::paired::Engine::fastest().is_native()
    }
}

/// What a kernel may read.
pub(crate) trait Float: Pod + Sync {
    fn widened(self) -> f32;
}

impl Float for f32 {
    #[inline(always)]
    fn widened(self) -> f32 {
        self
    }
}

impl Float for bf16 {
    /// `to_f32` also quiets a NaN, which costs more than the shift.
    #[inline(always)]
    fn widened(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }
}

#[inline(always)]
pub(crate) fn widen(values: &[impl Float], out: &mut [f32]) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out = value.widened());
}

/// Rounds to the nearest, and a tie to the even one. Unlike `bf16::from_f32`, it has no branch.
pub fn round(values: &[f32], out: &mut [bf16]) {
    arch().dispatch(
        #[inline(always)]
        || {
            for (out, value) in out.iter_mut().zip(values) {
                let bits = value.to_bits();
                let nearest = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
                let bits = if value.is_nan() { u32::MAX } else { nearest };
                *out = bf16::from_bits((bits >> 16) as u16);
            }
        },
    );
}
