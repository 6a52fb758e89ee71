//! Products of two dense matrices: through the `gemm` crate, or skipping one operand's zeros.

#[cfg(target_arch = "x86_64")]
mod compress;
mod factors;
pub mod gemm;
mod masks;
pub mod nonzeros;
