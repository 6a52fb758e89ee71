//! Readers against files that the tests write, and against real data.

mod generated;
mod mindrecord;
