//! Readers against files that the tests write, and against real data.

mod carrying;
mod cells;
mod collections;
mod damage;
mod dialects;
mod exports;
mod generated;
mod importing;
mod layouts;
mod leaks;
mod margins;
mod mindrecord;
mod named_arrays;
mod numpy;
mod parquet;
mod predictions;
mod real;
mod regression;
mod rules;
mod samples;
mod sources;
mod spreadsheets;
mod support;
mod tables;
mod times;
