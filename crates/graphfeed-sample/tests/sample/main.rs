//! Samplers, norms and the sparse product against plain versions.

mod cluster;
mod flat;
mod hubs;
mod links;
mod mindspore;
mod negatives;
mod neighbor;
mod norms;
mod queries;
mod restarts;
mod saint;
mod support;
mod triples;
mod walks;
mod weights;
