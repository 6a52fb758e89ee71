//! A time for each node of a type, joined by id.

use graphfeed_graph::{Dataset, NodeSet, NodeType};

use super::{NodeTypes, Scale, clock::Clock};
use crate::{
    DatasetConfig, Error, Result, TimeTable,
    config::Part,
    formats::is_numpy,
    ids::Lookup,
    npy::Array,
    reading::Reading,
    text::{Hints, Row, Table, cells},
};

/// Gives nodes the times that `config` names, and checks that all times have one unit.
pub(crate) fn attach(
    mut dataset: Dataset,
    config: &DatasetConfig,
    reading: &mut Reading,
) -> Result<Dataset> {
    let mut scales = std::mem::take(&mut reading.scales);
    if scales.is_empty() && !config.times.is_empty() {
        scales = Scale::of_edges(dataset.graph());
    }
    let mut types = NodeTypes::default();
    dataset.graph().node_sets().iter().for_each(|set| _ = types.add(set.name()));
    for part in &config.times.0 {
        let of = NodeType(types.find(&part.node_type, "dataset.times")?);
        let (graph, path) = (dataset.graph(), part.file()?.path);
        let (times, clock) = read(part, graph.node_set(of), &mut reading.notes)?;
        scales.push(clock.scale(&times));
        let timed = graph.with_node_times(of, times).map_err(Error::in_file(path))?;
        dataset = dataset.with_graph(timed)?;
    }
    Scale::check_alike(&scales)?;
    Ok(dataset)
}

/// A node that the file leaves out gets NaN.
fn read<'a>(
    part: &'a TimeTable,
    nodes: &NodeSet,
    notes: &mut Vec<String>,
) -> Result<(Vec<f64>, Clock<'a>)> {
    let (file, format, lookup) = (part.file()?, part.time_format.as_deref(), Lookup::new(nodes));
    if is_numpy(file.path) {
        if nodes.names().is_some() {
            return Err(file.error("an array has no ids, and the nodes' ids are not their rows"));
        }
        let array = Array::open_either(file.path, "times")?;
        let clock = Clock::of_array(file, if array.holds_dates() { Some("%s") } else { format })?;
        let numbers = array.times()?;
        return Ok((numbers.into_iter().map(|number| clock.convert(number)).collect(), clock));
    }
    let is_id = |cell: &str| lookup.find(cell).is_some();
    let hints = Hints::new(part.id.iter().chain(&part.column), &is_id).marked(lookup.has_marked());
    let table = Table::open(file, &hints, notes)?;
    let (columns, id) = (&table.columns, table.columns.ids(&part.id)?);
    let at = match (columns.find_if(&part.column)?, &columns.others(&[id])[..]) {
        (Some(at), _) | (None, &[at]) => at,
        (None, _) => return Err(file.error("set `dataset.times.column` to the column of times")),
    };
    let clock = Clock::of_column(file, format, columns, at);
    let mut times = vec![f64::NAN; nodes.count()];
    let is_known = |row: Row| is_id(row.word(id));
    table.for_each(notes, is_known, |row| {
        let node = lookup.need(cells::id(row.get(id))?)?;
        let time = clock.read(row.get(at))?;
        match std::mem::replace(&mut times[node.index()], time) {
            earlier if earlier.is_nan() || earlier == time => Ok(()),
            _ => Err(format!("node {} has two times", nodes.name_of(node))),
        }
    })?;
    Ok((times, clock))
}
