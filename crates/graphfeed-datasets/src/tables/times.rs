//! A time for each node of a type, joined by id.

use graphfeed_graph::{Dataset, NodeSet, NodeType};

use super::NodeTypes;
use crate::{
    DatasetConfig, Error, Result, TimeTable,
    config::Part,
    formats::is_numpy,
    ids::Lookup,
    npy::Array,
    text::{Hints, Table, cells},
};

/// Gives nodes the times that `config` names.
pub(crate) fn attach(
    mut dataset: Dataset,
    config: &DatasetConfig,
    notes: &mut Vec<String>,
) -> Result<Dataset> {
    let mut types = NodeTypes::default();
    dataset.graph().node_sets().iter().for_each(|set| _ = types.add(set.name()));
    for part in &config.times.0 {
        let of = NodeType(types.find(&part.node_type, "dataset.times")?);
        let (graph, path) = (dataset.graph(), part.file()?.path);
        let times = read(part, graph.node_set(of), notes)?;
        let timed = graph.with_node_times(of, times).map_err(Error::in_file(path))?;
        dataset = dataset.with_graph(timed)?;
    }
    Ok(dataset)
}

/// A node that the file leaves out gets NaN.
fn read(part: &TimeTable, nodes: &NodeSet, notes: &mut Vec<String>) -> Result<Vec<f64>> {
    let (file, lookup) = (part.file()?, Lookup::new(nodes));
    if is_numpy(file.path) {
        if nodes.names().is_some() {
            return Err(file.error("an array has no ids, and the nodes' ids are not their rows"));
        }
        return Array::open_either(file.path, "times")?.vector();
    }
    let is_id = |cell: &str| lookup.find(cell).is_some();
    let table = Table::open(file, &Hints::new(part.id.iter().chain(&part.column), &is_id), notes)?;
    let (columns, id) = (&table.columns, table.columns.ids(&part.id)?);
    let at = match (columns.find_if(&part.column)?, &columns.others(&[id])[..]) {
        (Some(at), _) | (None, &[at]) => at,
        (None, _) => return Err(file.error("set `dataset.times.column` to the column of times")),
    };
    let (comma, first) = (columns.decimal_comma, columns.cells(at).next().unwrap_or_default());
    let has_dates = part.time_format.is_some() || cells::number(first.as_bytes(), comma).is_err();
    let mut times = vec![f64::NAN; nodes.count()];
    table.for_each(|row| {
        let node = lookup.need(cells::id(row.get(id))?)?;
        let time = match has_dates {
            true => cells::date(row.get(at), part.time_format.as_deref())?,
            false => cells::number(row.get(at), comma)?,
        };
        match std::mem::replace(&mut times[node.index()], time) {
            earlier if earlier.is_nan() || earlier == time => Ok(()),
            _ => Err(format!("node {} has two times", nodes.name_of(node))),
        }
    })?;
    Ok(times)
}
