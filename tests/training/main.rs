//! Models and the trainer, through the library.

mod accumulation;
mod chance;
mod defaults;
mod edges;
mod embedding;
mod exactness;
mod from_memory;
mod links;
mod published;
mod serving;
mod staged_input;
mod support;
mod trainer;
mod typed;
