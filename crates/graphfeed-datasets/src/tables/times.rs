//! A time for each node of a type, joined by id.

use graphfeed_graph::{Dataset, NodeSet, NodeType};

use super::{NodeTypes, clock::Clock};
use crate::{
    DatasetConfig, Error, Result, TimeTable,
    config::TableFile,
    file_names::is_numpy,
    ids::Lookup,
    npy::Array,
    reading::Reading,
    report::{FileReport, Role},
    text::{Hints, Table},
    units::Scale,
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
    for (index, part) in config.times.0.iter().enumerate() {
        let of = NodeType(types.find(&part.node_type, "dataset.times")?);
        let (graph, file) = (dataset.graph(), reading.file(part, index)?);
        let (times, clock, report) = read(file, part, graph.node_set(of))?;
        reading.record(report);
        scales.push(clock.scale(&times));
        let timed = graph.with_node_times(of, times).map_err(Error::in_file(file.path))?;
        dataset = dataset.with_graph(timed)?;
    }
    Scale::check_alike(&scales)?;
    Ok(dataset)
}

/// A node that the file leaves out gets NaN.
fn read<'a>(
    file: TableFile<'a>,
    part: &'a TimeTable,
    nodes: &NodeSet,
) -> Result<(Vec<f64>, Clock<'a>, FileReport)> {
    let (format, lookup) = (part.time_format.as_deref(), Lookup::new(nodes));
    if is_numpy(file.path) {
        if nodes.names().is_some() {
            return Err(file.error("an array has no ids, and the nodes' ids are not their rows"));
        }
        let array = Array::open_either(file.path, "times")?;
        let clock = Clock::of_array(file, if array.holds_dates() { Some("%s") } else { format })?;
        let numbers = array.times()?;
        let report = file.report(numbers.len());
        return Ok((
            numbers.into_iter().map(|number| clock.convert(number)).collect(),
            clock,
            report,
        ));
    }
    let hints = Hints {
        ids: vec![part.id.as_ref()],
        others: part.column.iter().collect(),
        has_id: &|id| lookup.get(id).is_some(),
        has_marked: lookup.has_marked(),
        ..Hints::NONE
    };
    let Table { mut columns, body } = Table::open(file, &hints)?;
    let id = columns.ids(&hints)?;
    let at = match (columns.find_if(&part.column)?, &columns.free()[..]) {
        (Some(at), _) | (None, &[at]) => at,
        (None, free) => {
            let option = file.set(&[("column", &columns.spelt(free.last().copied().unwrap_or(1)))]);
            return Err(columns.error(format!("name the column of times, as in {option}")));
        }
    };
    columns.assign([at], Role::Time);
    let clock = Clock::of_column(&columns, at, format);
    let mut times = vec![f64::NAN; nodes.count()];
    let report = body.for_each(&columns, |row| {
        let node = lookup.need(id.read(row)?)?;
        let time = clock.read(&columns, at, row.get(at))?;
        match std::mem::replace(&mut times[node.index()], time) {
            earlier if earlier.is_nan() || earlier == time => Ok(()),
            _ => Err(format!("node {} has two times", nodes.name_of(node))),
        }
    })?;
    Ok((times, clock, report))
}
