//! Models and the trainer, through the library.

mod exactness;
mod links;
mod precision;
mod published;
mod support;
mod trainer;
mod typed;
