//! The kinds of sampler that a config can name. Each has a file with its keys and its recipe.

mod cluster;
mod graphs;
pub mod kinds;
mod neighbor;
mod pinsage;
pub mod recipe;
mod saint;
pub mod table;
