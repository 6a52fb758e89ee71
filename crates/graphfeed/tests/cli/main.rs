//! The `graphfeed` program, run as a user runs it.

mod bad_input;
mod commands;
mod data;
mod gpu;
mod links;
mod memory;
mod own_tables;
mod profiling;
mod ranks;
mod released;
mod run_files;
mod scores;
#[cfg(unix)]
mod signals;
mod support;
mod walk;
