use serde::{Deserialize, Serialize};

use crate::kernels::bf16::Bf16;

/// How exactly a layer's dense products are taken. Tensors are f32 either way.
///
/// Give it to a batch with [`GraphBatch::with_precision`](crate::GraphBatch::with_precision).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Precision {
    /// In f32 throughout.
    #[default]
    F32,
    /// The factors are rounded to bf16, and their products summed in f32.
    ///
    /// This needs a processor with AVX-512 BF16. Other processors and GPUs stay in f32, since
    /// rounding would only slow them down.
    Bf16,
}

impl Precision {
    /// Whether this processor has the instructions for it.
    pub fn is_native(self) -> bool {
        self == Self::F32 || self.rounding().is_some()
    }

    pub(crate) fn rounding(self) -> Option<Bf16> {
        Bf16::detect().filter(|_| self == Self::Bf16)
    }
}
