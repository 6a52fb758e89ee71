//! OGB's collections of graphs: the files of one graph, end to end, with ids that start again in each.

use graphfeed_graph::{Collection, Dataset, NodeId};

use super::{
    super::{
        collections::{self, Kind},
        grid,
    },
    files::Raw,
};
use crate::{Error, Result, reading::Reading, text::cells};

/// `None` if the files hold one graph with nothing said of it as a whole.
pub(super) fn read(raw: &Raw, reading: &mut Reading) -> Result<Option<Dataset>> {
    if raw.is_typed || raw.is_binary {
        return Ok(None);
    }
    let file = |name| raw.text("", name);
    let (size_file, label_file) = (file("num-node-list"), file("graph-label"));
    let sizes = grid::columns(&size_file, 1, cells::count)?;
    if sizes.len() < 2 && !label_file.exists() && !reading.keys.whole_graphs {
        return Ok(None);
    }
    let collection = Collection::from_sizes(sizes.iter().map(|&size| size as usize));
    let collection = collection.map_err(Error::in_file(&size_file))?;

    let (count_file, edge_file) = (file("num-edge-list"), file("edge"));
    let (counts, ids) =
        (grid::columns(&count_file, 1, cells::count)?, grid::columns(&edge_file, 2, cells::count)?);
    if counts.len() != sizes.len() {
        let problem = format!("it has {} rows for {} graphs", counts.len(), sizes.len());
        return Err(Error::content(count_file, problem));
    }
    let (pairs, claimed) =
        (ids.as_chunks().0, counts.iter().fold(0u64, |sum, &n| sum.saturating_add(n)));
    if pairs.len() as u64 != claimed {
        let problem = format!(
            "it must hold {claimed} pairs, as the file beside it says, not {}",
            pairs.len()
        );
        return Err(Error::content(edge_file, problem));
    }
    let owners = counts.iter().enumerate().flat_map(|(graph, &n)| (0..n).map(move |_| graph));
    let mut ends = (Vec::new(), Vec::new());
    for (edge, (&[u, v], graph)) in pairs.iter().zip(owners).enumerate() {
        let (size, first) = (sizes[graph], collection.bounds()[graph]);
        if u.max(v) >= size {
            let problem = format!("graph {graph} has {size} nodes, so none is number {}", u.max(v));
            return Err(Error::at_line(edge_file, edge as u64 + 1, problem));
        }
        ends.extend([(NodeId(first + u as u32), NodeId(first + v as u32))]);
    }

    // The package adds reverse edges to its molecules and proteins. The files do not say so.
    if reading.undirected(true) && reading.wants_undirected.is_none() {
        reading.notes.push(
            "each edge gets its reverse, as in OGB's molecules; `dataset.undirected = false` keeps them as listed".into(),
        );
    }
    let [nodes, edges] = ["node-feat", "edge-feat"].map(|name| [(file(name), Kind::Either)]);
    let dataset = collections::assemble(collection, ends, [&nodes, &edges], &edge_file, reading)?;
    if !label_file.exists() {
        return Ok(Some(dataset));
    }
    collections::with_labels(dataset, &label_file, reading.keys.regression, reading).map(Some)
}
