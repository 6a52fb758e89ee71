//! Memory that crosses between NumPy and Rust, in both directions without a copy.

pub mod column;
pub mod edge_list;
pub mod foreign;
pub mod handover;
