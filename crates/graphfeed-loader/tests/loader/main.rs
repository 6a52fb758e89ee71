//! The loader's order, contents, faults and stages.

mod batches;
mod buffers;
mod disk;
mod faults;
mod inductive;
mod leaks;
mod order;
mod shards;
mod support;
mod topology;
