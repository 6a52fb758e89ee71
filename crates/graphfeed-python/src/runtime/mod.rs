//! Living with the interpreter: its lock, its signals, its warnings and its forks.

pub mod fork;
pub mod waiting;
pub mod warnings;
