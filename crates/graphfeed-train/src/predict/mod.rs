//! A saved run's predictions, streamed into a file.

mod links;
mod nodes;

pub use links::{LinkOutput, predict_links};
pub use nodes::{Output, PREDICTION_FORMATS, predict};
