//! Rows of numbers that are fetched by number, whether they lie in memory or in a file.

pub mod budget;
pub mod columns;
pub mod element;
pub mod file;
pub mod normalize;
pub mod rounded;
pub mod sparse;
pub mod table;
