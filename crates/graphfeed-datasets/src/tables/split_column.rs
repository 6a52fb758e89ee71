//! A split that stands in a table of features or nodes, and not beside the labels.

use graphfeed_graph::{Dataset, Name, Splits};

use super::label_table::Sides;
use crate::{
    Column, DatasetConfig, LabelTable, Result,
    config::{Part, TableFile},
    ids::Lookup,
    reading::Reading,
    report::{ColumnReport, Role},
    text::{Hints, Table},
};

/// Gives labelled data without a split the one in a column that its tables left unread, if any.
pub(super) fn attach(
    dataset: Dataset,
    config: &DatasetConfig,
    reading: &mut Reading,
) -> Result<Dataset> {
    let is_settled = !dataset.splits().is_empty()
        || config.split_file.is_some()
        || config.labels.0.iter().any(|labels| labels.split.is_some());
    if is_settled || dataset.labels().is_none() || config.first_release {
        return Ok(dataset);
    }
    let nodes = dataset.examples();
    let id_role = if dataset.collection().is_some() { Role::Graph } else { Role::Id };
    let features = config.features.0.iter().map(|part| (part.file(), &part.node_type));
    let lists = config.nodes.0.iter().map(|part| (part.file(), &part.node_type));
    for (file, node_type) in features.chain(lists) {
        // A pipe can be read only once.
        let Some(file) = file.ok().filter(|file| file.path.is_file() || file.path.is_dir()) else {
            continue;
        };
        let own = file.report(0);
        let report = reading.files.iter_mut().find(|r| r.path == own.path && r.role == own.role);
        let is_target = node_type.as_ref().is_none_or(|name| name == nodes.name());
        let Some(report) = report.filter(|report| is_target && report.header) else { continue };
        let is_unread = |column: &ColumnReport| column.role == Role::Unread;
        let id = report.columns.iter().position(|column| column.role == id_role);
        let Some(id) = id.filter(|_| report.columns.iter().any(is_unread)) else { continue };

        // A message names the key that turns a split off.
        let (key, text_ids) = ("dataset.labels", config.text_ids);
        let file = TableFile { key, text_ids, header: Some(true), kept: Some(report), ..file };
        let (id, lookup) = (Column::Position(id as i64), Lookup::new(nodes));
        let has_id = &|id: Name| lookup.get(id).is_some();
        let hints =
            Hints { ids: vec![Some(&id)], has_id, has_marked: lookup.has_marked(), ..Hints::NONE };
        let Table { mut columns, body } = Table::open(file, &hints)?;
        // The labels are elsewhere, so any column but the ids may be the split.
        let keys = LabelTable { column: Some(id.clone()), ..LabelTable::default() };
        let id = columns.ids(&hints)?;
        let Some(sides) = Sides::find(&keys, &columns, true)? else { continue };
        let places = sides.positions();
        if !places.iter().all(|&at| report.columns.get(at).is_some_and(is_unread)) {
            continue;
        }
        let mut splits = [const { Vec::new() }; 3];
        body.for_each(&columns, |row| {
            if let Some(side) = sides.read(&columns, row)? {
                splits[side].extend(lookup.get(id.read(row)?));
            }
            Ok(())
        })?;
        places.into_iter().for_each(|at| report.columns[at].role = Role::Split);
        let [train, val, test] = splits.map(|mut side| {
            side.sort();
            side.dedup();
            dataset.labelled(side).into()
        });
        return dataset.clone().with_splits(Splits { train, val, test });
    }
    Ok(dataset)
}
