//! Who sends to whom: edge lists become compressed rows, those relations, and those a graph.

pub mod builder;
pub mod csr;
pub mod edges;
pub mod graph;
pub mod relation;
pub mod timeline;
