//! Batches as PyTorch Geometric defines them: one list of nodes and one of edges for all layers.
//!
//! Its rules differ from those of [`Sampler`](crate::Sampler). A hop draws only for the rows that
//! the last hop added, seeds may repeat, and every edge carries its id. The pickers and the
//! numbering are the same.

mod both_ways;
mod hidden;
mod links;
mod neighbor;
mod rows;
mod saint;
mod sample;

pub use self::{
    both_ways::Reverse,
    links::{LinkOptions, LinkSampler, Negatives},
    neighbor::{NeighborOptions, NeighborSampler, SubgraphType},
    saint::{Hits, SaintDraw, SaintSampler},
    sample::{Run, Sample, SampledEdges, SampledNodes},
};
