//! The layout of TU Dortmund's collections: `NAME_A.txt`, `NAME_graph_indicator.txt` and so on.

use std::path::{Path, PathBuf};

use graphfeed_graph::{Dataset, NodeId};

use super::{
    Folder,
    collections::{self, Kind},
    folder::note_unread,
    grid,
};
use crate::{Error, Result, file_names::stem, reading::Reading, text::cells};

const INDICATOR: &str = "_graph_indicator";

pub(super) fn is_indicator(file: &Path) -> bool {
    stem(file).ends_with(INDICATOR)
}

pub(super) fn read(indicator: &Path, reading: &mut Reading) -> Result<Dataset> {
    let parent = indicator.parent().filter(|parent| parent != &Path::new(""));
    let (mut folder, own) = (Folder::open(parent.unwrap_or(Path::new(".")))?, stem(indicator));
    let name = own.trim_end_matches(INDICATOR);
    let mut take = |part: &str| -> Option<PathBuf> {
        let at = folder.files.iter().position(|file| stem(file) == format!("{name}_{part}"))?;
        Some(folder.files.remove(at))
    };
    take(&INDICATOR[1..]);
    let graph_id = |cell: &[u8]| cells::count(cell).map(|id| id.min(i64::MAX as u64) as i64);
    let graphs = grid::columns(indicator, 1, graph_id)?;
    let collection = collections::from_runs(&graphs).map_err(Error::in_file(indicator))?;
    let edge_file = take("a").ok_or_else(|| {
        Error::content(indicator, "the edges, whose file's name ends in `_A.txt`, are missing")
    })?;
    let ids = grid::columns(&edge_file, 2, |cell| cells::from_one(cell, graphs.len() as u64))?;
    let ends = ids.as_chunks().0.iter().map(|&[u, v]| (NodeId(u), NodeId(v))).unzip();

    let [nodes, edges] = ["node", "edge"].map(|of| {
        let parts = [("attributes", Kind::Numbers), ("labels", Kind::Codes)].into_iter();
        Vec::from_iter(
            parts.filter_map(|(part, kind)| Some((take(&format!("{of}_{part}"))?, kind))),
        )
    });
    reading.undirected(false);
    let mut dataset =
        collections::assemble(collection, ends, [&nodes, &edges], &edge_file, reading)?;
    reading.ask_direction_if_listed_once(&dataset);

    let is_regression = reading.keys.regression;
    let mut parts = [("graph_labels", is_regression), ("graph_attributes", true)];
    if is_regression {
        parts.reverse();
    }
    if let Some((file, are_numbers)) =
        parts.iter().find_map(|&(part, numbers)| Some((take(part)?, numbers)))
    {
        dataset = collections::with_labels(dataset, &file, are_numbers, reading)?;
    }
    note_unread(&folder.path, &folder.files, reading);
    Ok(dataset)
}
