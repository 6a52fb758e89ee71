//! What `graphfeed.pyg` runs on. A sampler makes a [`Draw`](draw::Draw) of each batch's seeds, and a
//! [`Gatherer`](gather::Gatherer) turns that into arrays, at once or through a
//! [`Stream`](stream::Stream) of workers.

mod batch;
mod clock;
pub mod clusters;
pub mod draw;
pub mod gather;
pub mod graph;
pub mod graphs;
pub mod neighbors;
mod packed;
pub mod saint;
pub mod stream;
