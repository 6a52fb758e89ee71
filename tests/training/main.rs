//! Models and the trainer, through the library.

mod chance;
mod exactness;
mod from_memory;
mod links;
mod published;
mod support;
mod trainer;
mod typed;
