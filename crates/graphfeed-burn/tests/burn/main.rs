//! The operations, layers and adapters, against plain versions and finite differences.

mod dense;
mod gradients;
mod loading;
mod sparse;
mod support;
