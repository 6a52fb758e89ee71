//! The operations of graph layers, each with its gradient.
//!
//! Edges are a [`Sparse`](crate::product::Sparse) matrix with a row for each destination;
//! `by_source` is its transpose. A `gradient` is that of the operation's `output`. The caller checks
//! the shapes: those that do not fit may panic, or give a result without meaning.
//!
//! An operation on an [`Operand`](crate::Operand) gives its result, and that operand's gradient, in
//! its precision. The gradients of weights are f32.

mod activation;
mod aggregate;
mod attention;
mod batch_norm;
mod dense;
mod layer_norm;
mod loss;
mod messages;
mod noise;
mod sparse_input;

pub use self::{
    activation::*, aggregate::*, attention::*, batch_norm::*, dense::*, layer_norm::*, loss::*,
    messages::*, noise::Noise, sparse_input::*,
};
