//! MindSpore's graph files, read in parallel and without their SQLite index.
//!
//! Types and features are named by their numbers, and relations `source:type:destination`. Rows are
//! put in the order of their ids, so the graph does not depend on how the file is sharded.

mod assemble;
mod header;
mod records;

use std::{fs::File, io::Read, path::Path};

use graphfeed_graph::Dataset;
use rayon::prelude::*;

use crate::{Error, Result};

/// Whether the file opens as every shard does: with a short length, then a JSON object.
pub(crate) fn recognises(path: &Path) -> bool {
    let mut start = [0; 10];
    let read =
        path.is_file() && File::open(path).and_then(|mut f| f.read_exact(&mut start)).is_ok();
    read && matches!(start, [_, _, _, _, 0, 0, 0, 0, b'{', b'"'])
}

/// Reads the shard at `path`, and those beside it that it names.
pub(crate) fn read(path: &Path, notes: &mut Vec<String>) -> Result<Dataset> {
    let (layout, groups) = header::read_all(path)?;
    let pieces: Vec<_> = groups.par_iter().map(|group| records::read(group, &layout)).collect();
    let pieces: Vec<_> = pieces.into_iter().collect::<Result<_>>()?;
    let pieces: Vec<_> = pieces.into_iter().flatten().collect();
    assemble::graph(&pieces, &layout, notes).map(Dataset::new).map_err(Error::in_file(path))
}
