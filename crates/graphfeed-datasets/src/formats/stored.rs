//! What a store remembers of how its data was read.

use std::path::Path;

use graphfeed_graph::{
    Dataset,
    store::{self, Metadata, Precision, Store},
};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, reading::Reading};

const KEY: &str = "import";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    source: String,
    notes: Vec<String>,
    undirected: bool,
    direction_is_open: bool,
    split: Option<[f64; 3]>,
    feature_names: Vec<String>,
}

pub(crate) fn write(
    dataset: &Dataset,
    source: &str,
    reading: &Reading,
    folder: &Path,
    precision: Precision,
) -> Result<()> {
    let record = Record {
        source: source.into(),
        notes: reading.notes.clone(),
        undirected: reading.is_undirected,
        direction_is_open: reading.direction_is_open,
        split: reading.shares,
        feature_names: reading.feature_names.clone(),
    };
    let record = serde_json::to_string(&record).map_err(|cause| Error::content(folder, cause))?;
    store::write(dataset, folder, precision, Metadata::from([(KEY.into(), record)]))
}

pub(crate) fn read(path: &Path, reading: &mut Reading) -> Result<(Dataset, String)> {
    let store = if reading.scratch.is_some() { Store::read(path) } else { Store::open(path) }?;
    let record = store.metadata().get(KEY).map(|text| serde_json::from_str(text)).transpose();
    let record: Record = record.map_err(|cause| Error::content(path, cause))?.unwrap_or_default();
    if record.undirected && reading.wants_undirected == Some(false) {
        let problem =
            "its edges were made undirected; for `undirected = false`, read the original files";
        return Err(Error::content(path, problem));
    }
    reading.notes.extend(record.notes);
    reading.is_undirected = record.undirected;
    reading.direction_is_open = record.direction_is_open;
    reading.shares = record.split;
    reading.feature_names = record.feature_names;
    let origin =
        if record.source.is_empty() { String::new() } else { format!(", of {}", record.source) };
    Ok((store.dataset().clone(), format!("the store {}{origin}", path.display())))
}
