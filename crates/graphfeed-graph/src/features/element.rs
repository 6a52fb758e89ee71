use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16, slice::HalfFloatSliceExt};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The type of a feature's values at rest, in memory or, little-endian, in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Element {
    /// Single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// Single precision's range in 16 bits.
    Bf16,
    /// Integers.
    I64,
}

impl Element {
    /// The size of one value.
    pub fn bytes(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::I64 => 8,
        }
    }

    /// `bytes` must be aligned for the element, here and below.
    #[inline(always)]
    pub(crate) fn decode(self, bytes: &[u8], out: &mut [f32]) {
        match self {
            Self::F32 => out.copy_from_slice(cast_slice(bytes)),
            Self::F16 => cast_slice::<_, f16>(bytes).convert_to_f32_slice(out),
            Self::Bf16 => cast_slice::<_, bf16>(bytes).convert_to_f32_slice(out),
            Self::I64 => {
                out.iter_mut().zip(cast_slice::<_, i64>(bytes)).for_each(|(x, &n)| *x = n as f32);
            }
        }
    }

    /// Undoes [`decode`](Self::decode), and rounds any other values.
    pub(crate) fn encode(self, values: &[f32], out: &mut [u8]) {
        match self {
            Self::F32 => out.copy_from_slice(cast_slice(values)),
            Self::F16 => cast_slice_mut::<_, f16>(out).convert_from_f32_slice(values),
            Self::Bf16 => cast_slice_mut::<_, bf16>(out).convert_from_f32_slice(values),
            Self::I64 => {
                cast_slice_mut(out).iter_mut().zip(values).for_each(|(n, &x)| *n = x as i64);
            }
        }
    }

    /// The index and value of the first number that is infinite or NaN.
    pub(crate) fn first_not_finite(self, bytes: &[u8]) -> Option<(usize, f32)> {
        match self {
            Self::F32 => first_not(bytes, f32::is_finite),
            Self::F16 => first_not(bytes, f16::is_finite),
            Self::Bf16 => first_not(bytes, bf16::is_finite),
            Self::I64 => None,
        }
    }
}

fn first_not<T: Pod + Sync + Into<f32>>(
    bytes: &[u8],
    sound: impl Fn(T) -> bool + Sync,
) -> Option<(usize, f32)> {
    const CHUNK: usize = 1 << 14;
    let values: &[T] = cast_slice(bytes);
    // No early exit inside a chunk, so that the scan vectorises.
    let spoilt = |chunk: &[T]| chunk.iter().fold(false, |found, &value| found | !sound(value));
    let start = values.par_chunks(CHUNK).position_first(spoilt)? * CHUNK;
    let index = (start..values.len()).find(|&index| !sound(values[index]))?;
    Some((index, values[index].into()))
}

/// The first `len` bytes of `words`, which grow if need be. They are aligned for any element.
pub(crate) fn aligned_bytes(words: &mut Vec<u64>, len: usize) -> &mut [u8] {
    words.resize(words.len().max(len.div_ceil(8)), 0);
    &mut cast_slice_mut(words)[..len]
}
