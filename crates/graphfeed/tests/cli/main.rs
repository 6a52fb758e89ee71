//! The `graphfeed` program, run as a user runs it.

mod bad_input;
mod commands;
mod gpu;
#[cfg(unix)]
mod links;
mod memory;
mod profiling;
mod ranks;
mod signals;
mod support;
mod walk;
