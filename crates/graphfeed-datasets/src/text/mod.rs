//! Tables as people save them. What a file proves is decided, and the rest is a question.
//!
//! From the bottom up: `lines` are bytes; `cells` and `rows` cut them; `dialect` and `header` find
//! where the table is; `columns` and `values` say what it holds; and `body` reads it.

mod body;
pub(crate) mod cells;
mod columns;
mod dialect;
mod foot;
mod header;
pub(crate) mod headings;
mod hints;
mod lines;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
mod rows;
mod table;
mod values;

pub(crate) use body::Body;
pub(crate) use columns::Columns;
pub(crate) use hints::Hints;
pub(crate) use lines::{Lines, open_text, peek_text, words};
pub(crate) use rows::Row;
pub(crate) use table::Table;
pub(crate) use values::IdColumn;
