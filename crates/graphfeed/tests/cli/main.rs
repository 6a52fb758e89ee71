//! The `graphfeed` program, run as a user runs it.

mod bad_input;
mod commands;
mod memory;
mod profiling;
#[cfg(unix)]
mod signals;
mod support;
