//! Cluster-GCN.
fn main() {}
