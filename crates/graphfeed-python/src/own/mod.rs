//! What `graphfeed.Dataset` and `graphfeed.Loader` run on: the library's own data and loader.

pub mod dataset;
pub mod loader;
