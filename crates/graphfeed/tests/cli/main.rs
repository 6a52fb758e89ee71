//! The `graphfeed` program, run as a user runs it.

mod arrays;
mod bad_input;
mod commands;
mod data;
mod forms;
mod gpu;
mod graphs;
mod links;
mod memory;
mod models;
#[cfg(unix)]
mod outputs;
mod own_tables;
mod profiling;
mod ranks;
mod regression;
mod relations;
mod released;
mod run_files;
mod scores;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod stores;
mod support;
mod walk;
