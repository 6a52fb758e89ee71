//! The built-in samplers, one method each.

pub mod cluster;
pub mod flat;
pub mod graphs;
pub mod neighbor;
pub mod pinsage;
pub mod saint;
