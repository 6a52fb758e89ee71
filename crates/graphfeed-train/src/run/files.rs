//! The names in a run's folder, and the version of their format.

use std::io;

use graphfeed_graph::random;
use serde::{Deserialize, de::DeserializeOwned};

pub(super) use crate::config::{
    RUN_CONFIG as CONFIG, RUN_DESCRIPTION as DESCRIPTION, RUN_METRICS as METRICS,
};

/// Covers every file of the folder. Raise it with any change that an older reader would misread.
pub(super) const FORMAT_VERSION: u32 = 2;

pub(super) const CHECKPOINT: &str = "checkpoint.zip";
pub(crate) const WEIGHTS: &str = "best.bpk";
pub(super) const SPLIT: &str = "split.csv";
pub(super) const ROW_IDS: &str = "row_ids.npy";
pub(super) const CURVES: &str = "curves.svg";
pub(super) const RESULT: &str = "result.json";
pub(super) const LOCK: &str = ".lock";

/// The files that make up a run. Its folder may hold others, such as predictions.
pub const RUN_FILES: &[&str] =
    &[CONFIG, DESCRIPTION, CHECKPOINT, WEIGHTS, METRICS, CURVES, SPLIT, ROW_IDS, RESULT, LOCK];

/// Reads the version first, since a later format may have any other keys.
pub(super) fn parse_versioned<T: DeserializeOwned>(json: &[u8]) -> io::Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    match serde_json::from_slice::<Versioned>(json)?.version {
        1..=FORMAT_VERSION => Ok(serde_json::from_slice(json)?),
        version => Err(io::Error::other(format!(
            "its format is version {version}, but this graphfeed reads up to version {FORMAT_VERSION}: upgrade graphfeed"
        ))),
    }
}

pub(super) fn checksum(bytes: &[u8]) -> String {
    format!("{:016x}", random::digest(bytes))
}
