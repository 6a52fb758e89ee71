//! A model's outputs without dropout or gradients: for nodes, exactly or at their times, and for links.

mod catalogue;
mod destinations;
mod exact;
mod layer_input;
mod layers;
pub mod links;
mod outputs;

pub(crate) use catalogue::{Catalogue, stacked};
pub(crate) use destinations::{Destinations, LinkRows};
pub use exact::Inference;
pub(crate) use outputs::{Outputs, timed_sampler};
