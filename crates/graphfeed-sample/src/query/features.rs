use std::sync::Arc;

use bytemuck::Pod;
use graphfeed_graph::{Columns, Features, NodeSet, Relation};
use ndarray::{ArrayD, ArrayView, Dimension};
use rayon::prelude::*;

use super::{Queries, ids::integers, try_map};
use crate::{Error, NO_NODE, Result, error::ensure, shared::tables::zeroed_table};

const ROWS_PER_TASK: usize = 1024;

/// One feature's values: the shape of the ids, then an axis as long as the feature is wide.
#[derive(Clone, Debug, PartialEq)]
pub enum Gathered {
    /// The feature holds floats, in at least one of the types that have it.
    Float(ArrayD<f32>),
    /// The feature holds integers.
    Integer(ArrayD<i64>),
}

impl Gathered {
    /// The array's shape.
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Float(values) => values.shape(),
            Self::Integer(values) => values.shape(),
        }
    }
}

/// A node type or relation by its index, and a row of its features.
type Place = Option<(usize, u32)>;

impl Queries {
    /// The named features of nodes of any types. -1, or a type without the feature, gives zeros.
    pub fn node_features<D: Dimension>(
        &self,
        nodes: ArrayView<i64, D>,
        names: &[&str],
    ) -> Result<Vec<Gathered>> {
        let owners: Vec<_> = self.graph().node_sets().iter().map(NodeSet::features).collect();
        gather_all(&owners, nodes, names, |id| {
            Ok(Some(self.find_node(id)?).filter(|&node| node != NO_NODE).map(|node| {
                let node_type = self.forward.type_of(node);
                (node_type.0, node.0 - self.forward.ids_of(node_type).start)
            }))
        })
    }

    /// The named features of edges of any types. -1, or a type without the feature, gives zeros.
    pub fn edge_features<D: Dimension>(
        &self,
        edges: ArrayView<i64, D>,
        names: &[&str],
    ) -> Result<Vec<Gathered>> {
        let owners: Vec<_> = self.graph().relations().iter().map(Relation::features).collect();
        gather_all(&owners, edges, names, |id| {
            let Some((relation, number)) = self.find_edge(id)? else { return Ok(None) };
            ensure!(
                u32::try_from(number).is_ok(),
                "edge {id} lies past the 2^32 rows that features can have"
            );
            Ok(Some((relation, number as u32)))
        })
    }
}

fn gather_all<D: Dimension>(
    owners: &[&Columns],
    ids: ArrayView<i64, D>,
    names: &[&str],
    place: impl Fn(i64) -> Result<Place> + Sync,
) -> Result<Vec<Gathered>> {
    let places = try_map(&ids.iter().copied().collect::<Vec<_>>(), None, |&id| place(id))?;
    names.iter().map(|name| gather(owners, &places, ids.shape(), name)).collect()
}

fn gather(owners: &[&Columns], places: &[Place], shape: &[usize], name: &str) -> Result<Gathered> {
    let columns: Vec<_> = owners.iter().map(|owner| owner.find(name)).collect();
    let Some(first) = columns.iter().flatten().next() else {
        let mut known: Vec<_> =
            owners.iter().flat_map(|owner| owner.iter()).map(|(name, _)| name.to_owned()).collect();
        known.sort();
        known.dedup();
        return Err(graphfeed_graph::Error::UnknownName {
            kind: "feature",
            name: name.into(),
            known,
        }
        .into());
    };
    // Types may give one name different widths, as long as one query does not mix them.
    let widths: Vec<_> = columns.iter().map(|column| column.map(|column| column.width())).collect();
    let mut asked = places.iter().filter_map(|place| widths[place.as_ref()?.0]);
    let width = asked.next().unwrap_or(first.width());
    if let Some(other) = asked.find(|&other| other != width) {
        return Err(Error::Invalid(format!(
            "feature `{name}` has width {width} for some of these ids and {other} for others: ask for one type at a time"
        )));
    }
    if !columns.iter().flatten().all(|column| integers(column).is_some()) {
        let read = |column: &Arc<dyn Features>, rows: &[u32], out: &mut [f32]| {
            Ok(column.gather(rows, out)?)
        };
        return gather_as(&columns, places, shape, width, read).map(Gathered::Float);
    }
    let read = |column: &Arc<dyn Features>, rows: &[u32], out: &mut [i64]| {
        let values = integers(column).unwrap_or_default();
        for (out, &row) in out.chunks_exact_mut(width).zip(rows) {
            out.copy_from_slice(&values[row as usize * width..][..width]);
        }
        Ok(())
    };
    gather_as(&columns, places, shape, width, read).map(Gathered::Integer)
}

/// Reads each run of places with one owner in a single call, so that its rows are prefetched.
fn gather_as<T: Pod + Send>(
    columns: &[Option<&Arc<dyn Features>>],
    places: &[Place],
    shape: &[usize],
    width: usize,
    read: impl Fn(&Arc<dyn Features>, &[u32], &mut [T]) -> Result<()> + Sync,
) -> Result<ArrayD<T>> {
    let owner = |place: &Place| place.map(|(owner, _)| owner);
    let mut outcome = Ok(());
    let table = zeroed_table(places.len(), width, |table| {
        let tasks =
            table.par_chunks_mut(ROWS_PER_TASK * width).zip(places.par_chunks(ROWS_PER_TASK));
        outcome = tasks.try_for_each_init(Vec::new, |rows, (mut rest, places)| {
            places.chunk_by(|a, b| owner(a) == owner(b)).try_for_each(|run| {
                let out = rest.split_off_mut(..run.len() * width).unwrap_or_default();
                rows.clear();
                rows.extend(run.iter().flatten().map(|&(_, row)| row));
                owner(&run[0])
                    .and_then(|owner| columns[owner])
                    .map_or(Ok(()), |column| read(column, rows, out))
            })
        });
    })?;
    outcome?;
    table
        .into_shape_with_order([shape, &[width]].concat())
        .map_err(|cause| Error::Invalid(cause.to_string()))
}
