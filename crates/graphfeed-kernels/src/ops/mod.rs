//! The operations of graph layers, each with its gradient.
//!
//! Edges are a [`Sparse`](crate::product::Sparse) matrix with a row for each destination;
//! `by_source` is its transpose. A `gradient` is that of the operation's `output`. The caller checks
//! the shapes: those that do not fit may panic, or give a result without meaning.

mod activation;
mod aggregate;
mod attention;
mod dense;
mod layer_norm;
mod loss;
mod noise;

pub use self::{
    activation::*, aggregate::*, attention::*, dense::*, layer_norm::*, loss::*, noise::Noise,
};
