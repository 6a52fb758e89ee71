//! The processes that train one model together.

mod group;
mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
mod world;

pub use group::Ranks;
pub(crate) use group::Visit;
pub(crate) use launcher::Launch;
