//! Products of two dense matrices: through the `gemm` crate, skipping zeros, or in bf16.

#[cfg(target_arch = "x86_64")]
mod compress;
mod factors;
pub mod gemm;
mod masks;
pub mod nonzeros;
pub mod paired;
mod sampled;
