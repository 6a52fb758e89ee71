//! Users' files, named data sets and a graph generator.
//!
//! [`load`] takes the `[dataset]` table of a config, recognises the format by its file names, and
//! reads the files as they are.
//!
//! ```
//! use graphfeed_datasets::{DatasetConfig, Generator, load};
//!
//! let generate = Some(Generator { nodes: 500, ..Generator::default() });
//! let loaded = load(&DatasetConfig { generate, ..DatasetConfig::default() }, 0)?;
//! assert_eq!(loaded.dataset.splits().train.len(), 300);
//! # Ok::<(), graphfeed_datasets::Error>(())
//! ```

mod carry;
mod config;
mod features;
mod file_names;
mod formats;
mod generate;
mod ids;
mod json;
mod labels;
mod leak;
mod limits;
mod load;
mod mindrecord;
mod named;
pub mod npy;
mod numbers;
mod reading;
mod report;
pub mod sheet;
mod tables;
mod text;
mod units;

pub use config::{
    ArrayNames, Column, DEFAULT_SPLIT, DatasetConfig, EdgeTable, FeatureTable, Fill, IdList,
    LabelTable, NodeTable, Parts, TimeTable, Transform,
};
pub use generate::Generator;
pub use graphfeed_graph::{Error, Result};
use ids::Lookup;
pub use load::{
    Loaded, import, import_with, load, load_for_disk, load_like, load_unchecked, verify,
};
pub use report::{ColumnReport, FileReport, Role, Skipped};
pub use tables::{HeldOutLinks, parse_time, read_held_out, read_pairs};
