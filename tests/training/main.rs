//! Models and the trainer, through the library.

mod exactness;
mod published;
mod support;
mod trainer;
