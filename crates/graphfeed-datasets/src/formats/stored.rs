//! What a store remembers of how its data was read.

use std::path::Path;

use graphfeed_graph::{
    Dataset, INPUT_FEATURE,
    files::Existing,
    store::{self, Metadata, Precision, Store},
};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, features::FeatureColumns, reading::Reading, report::FileReport};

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
    /// Each node type with its columns. Version 1 kept only `feature_names`.
    columns: Option<Vec<(usize, FeatureColumns)>>,
    is_checked: bool,
    files: Vec<FileReport>,
    /// A `[dataset]` table. It is not needed to open the store, so it need not be understood.
    keys: serde_json::Value,
}

pub(crate) fn write(
    dataset: &Dataset,
    source: &str,
    reading: &Reading,
    folder: &Path,
    (precision, other_data): (Precision, Existing),
) -> Result<()> {
    let record = Record {
        source: source.into(),
        notes: reading.notes.clone(),
        undirected: reading.is_undirected,
        direction_is_open: reading.direction_is_open,
        split: reading.shares,
        feature_names: reading.feature_names.clone(),
        columns: Some(reading.columns.clone().into_iter().collect()),
        is_checked: reading.is_checked,
        files: reading.files.clone(),
        keys: serde_json::to_value(&reading.imported_with).unwrap_or_default(),
    };
    let record = serde_json::to_string(&record).map_err(|cause| Error::content(folder, cause))?;
    let metadata = Metadata::from([(KEY.into(), record)]);
    store::write_with(dataset, folder, precision, metadata, other_data)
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
    reading.files = record.files;
    let columns = record.columns.unwrap_or_else(|| headed(store.dataset(), &record.feature_names));
    reading.columns = columns.into_iter().collect();
    reading.feature_names = record.feature_names;
    (reading.is_stored, reading.is_checked) = (true, record.is_checked);
    reading.imported_with = serde_json::from_value(record.keys).ok();
    let origin =
        if record.source.is_empty() { String::new() } else { format!(", of {}", record.source) };
    Ok((store.dataset().clone(), format!("the store {}{origin}", path.display())))
}

/// The columns of the node types that `headings` show to have come from tables.
fn headed(dataset: &Dataset, headings: &[String]) -> Vec<(usize, FeatureColumns)> {
    let sets = dataset.graph().node_sets().iter().enumerate();
    let widths =
        sets.filter_map(|(of, set)| Some((of, set.features().find(INPUT_FEATURE)?.width())));
    let widths = Vec::from_iter(widths);
    let fits = widths.iter().map(|(_, width)| width).sum::<usize>() == headings.len();
    let mut table = FeatureColumns { has_numbers: true, ..FeatureColumns::default() };
    if fits && widths.len() == 1 {
        table.headings = headings.iter().cloned().map(Some).collect();
    }
    let are_tables = !headings.is_empty() && (fits || widths.len() == 1);
    widths.iter().filter(|_| are_tables).map(|&(of, _)| (of, table.clone())).collect()
}
