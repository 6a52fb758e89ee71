//! A job's data: read, kept within a budget, rescaled, split, and told from other data.

pub mod belonging;
mod degrees;
mod edge_scales;
mod features;
pub mod link_split;
pub mod memory;
mod prepared;
pub mod reach;
mod schema;
mod targets;

pub(crate) use edge_scales::EdgeScales;
pub use features::Preprocessing;
pub use link_split::HeldOut;
pub(crate) use prepared::Prepared;
pub use prepared::has_times;
pub use schema::{NodeInput, Schema, id_key};
pub use targets::TargetScale;
