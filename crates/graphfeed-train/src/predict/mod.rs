//! A saved run's predictions, streamed into a file.

mod link_model;
mod links;
mod nodes;

pub(crate) use link_model::LinkModel;
pub use links::{LinkOutput, predict_links};
pub use nodes::{Output, PREDICTION_FORMATS, predict};
pub(crate) use nodes::{OutputFormat, example_outputs};
