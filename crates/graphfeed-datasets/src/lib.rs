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

mod config;
mod formats;
mod generate;
mod load;
mod mindrecord;
pub mod npy;

pub use config::{DEFAULT_SPLIT, DatasetConfig};
pub use generate::Generator;
pub use graphfeed_graph::{Error, Result};
pub use load::{Loaded, load};
