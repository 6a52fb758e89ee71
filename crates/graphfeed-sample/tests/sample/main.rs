//! Samplers, norms and the sparse product against plain versions.

mod cluster;
mod neighbor;
mod norms;
mod saint;
mod support;
