//! Models and the trainer, through the library.

mod exactness;
mod links;
mod published;
mod support;
mod trainer;
mod typed;
