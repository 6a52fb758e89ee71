//! Many small graphs as concatenated columns, so that a batch is copies of contiguous ranges.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use graphfeed_graph::NodeId;
use graphfeed_kernels::Buffer;
use pyo3::{prelude::*, types::PyTuple};

use crate::{
    arrays::{foreign::Foreign, handover::to_vectors},
    error::{Error, Result},
};

/// One attribute of all graphs, of the shape `[planes, rows, width]` in bytes.
#[derive(FromPyObject)]
pub struct ColumnInput {
    values: Foreign<u8>,
    planes: usize,
    width: usize,
    /// Which counts give each graph's rows.
    rows: usize,
    /// For ids, the counts that each plane rises by from graph to graph; else empty.
    shifts: Vec<usize>,
    /// Whether ids have 32 bits.
    is_narrow: bool,
}

struct Column {
    /// Aligned for any integer.
    values: Buffer<u8>,
    planes: usize,
    width: usize,
    rows: usize,
    shifts: Vec<usize>,
    is_narrow: bool,
}

pub struct Collection {
    pub graphs: usize,
    /// For each kind of count, such as nodes or edges: where each graph starts, and the last ends.
    bounds: Vec<Vec<i64>>,
    columns: Vec<Column>,
    /// The counts for whose rows a batch tells the graph.
    followed: Vec<usize>,
}

impl Collection {
    pub fn new(
        graphs: usize,
        counts: &[Foreign<i64>],
        columns: Vec<ColumnInput>,
        followed: Vec<usize>,
    ) -> Result<Self> {
        let bounds: Vec<_> = counts.iter().map(|all| bounds(all.to_vec().into_iter())).collect();
        let total = |of: usize| {
            let bounds = bounds.get(of).filter(|bounds| bounds.is_sorted())?;
            usize::try_from(*bounds.get(graphs)?).ok()
        };
        let fits = |column: &ColumnInput| {
            let bytes =
                || total(column.rows)?.checked_mul(column.planes)?.checked_mul(column.width);
            bytes() == Some(column.values.len())
                && [0, column.planes].contains(&column.shifts.len())
                && column.shifts.iter().all(|&by| {
                    by < bounds.len()
                        && column.width.is_multiple_of(if column.is_narrow { 4 } else { 8 })
                })
        };
        if !(counts.iter().all(|all| all.len() == graphs)
            && columns.iter().all(fits)
            && followed.iter().all(|&of| total(of).is_some()))
        {
            return Err(Error::value("the graphs' columns do not match their counts"));
        }
        let copied = |ColumnInput { values: given, planes, width, rows, shifts, is_narrow }| {
            let mut values = Buffer::stale(given.len());
            given.read(0, &mut values);
            Column { values, planes, width, rows, shifts, is_narrow }
        };
        let columns = columns.into_iter().map(copied).collect();
        Ok(Self { graphs, bounds, columns, followed })
    }

    pub fn join(&self, graphs: &[NodeId]) -> Joined {
        let chosen = |all: &Vec<i64>| {
            let count = |graph: &NodeId| all[graph.index() + 1].wrapping_sub(all[graph.index()]);
            Buffer::from(bounds(graphs.iter().map(count)))
        };
        let bounds: Vec<_> = self.bounds.iter().map(chosen).collect();
        let columns = self.columns.iter().map(|column| self.ranges(column, graphs, &bounds));
        let owners = self.followed.iter().map(|&of| {
            let mut owners = Buffer::stale(bounds[of][graphs.len()] as usize);
            for (graph, &[start, end]) in (0..).zip(bounds[of].array_windows()) {
                owners[start as usize..end as usize].fill(graph);
            }
            owners
        });
        Joined { columns: columns.collect(), owners: owners.collect(), bounds }
    }

    /// One column of a batch whose bounds are `joined`.
    fn ranges(
        &self,
        Column { values, planes, width, rows, shifts, is_narrow }: &Column,
        graphs: &[NodeId],
        joined: &[Buffer<i64>],
    ) -> Buffer<u8> {
        let start = |graph: usize| self.bounds[*rows][graph] as usize * width;
        let mut out = Buffer::stale(planes * joined[*rows][graphs.len()] as usize * width);
        let mut rest = &mut out[..];
        for (index, plane) in values.chunks(start(self.graphs).max(1)).enumerate() {
            let firsts = shifts.get(index).map(|&by| &joined[by][..]);
            for (place, graph) in graphs.iter().enumerate() {
                let from = &plane[start(graph.index())..start(graph.index() + 1)];
                let to = rest.split_off_mut(..from.len()).expect("the rows were counted");
                match firsts.map(|firsts| firsts[place]) {
                    None => to.copy_from_slice(from),
                    Some(first) if *is_narrow => {
                        shifted(from, to, |id: i32| id.wrapping_add(first as i32))
                    }
                    Some(first) => shifted(from, to, |id: i64| id.wrapping_add(first)),
                }
            }
        }
        out
    }
}

/// Some graphs of a [`Collection`], joined in the same form.
pub struct Joined {
    bounds: Vec<Buffer<i64>>,
    columns: Vec<Buffer<u8>>,
    /// For each count that is followed, each row's graph.
    owners: Vec<Buffer<i64>>,
}

impl Joined {
    pub fn bytes(&self) -> usize {
        let integers = self.bounds.iter().chain(&self.owners).map(|values| 8 * values.len());
        integers.chain(self.columns.iter().map(|column| column.len())).sum()
    }

    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyTuple>> {
        let totals = Vec::from_iter(self.bounds.iter().map(|bounds| bounds[bounds.len() - 1]));
        let (bounds, owners) = (to_vectors(py, self.bounds)?, to_vectors(py, self.owners)?);
        (totals, bounds, to_vectors(py, self.columns)?, owners).into_pyobject(py)
    }
}

/// 0, and then the running sums.
fn bounds(counts: impl ExactSizeIterator<Item = i64>) -> Vec<i64> {
    let mut sums = vec![0i64; counts.len() + 1];
    counts.enumerate().for_each(|(at, count)| sums[at + 1] = sums[at].wrapping_add(count));
    sums
}

fn shifted<T: Pod>(from: &[u8], to: &mut [u8], shift: impl Fn(T) -> T) {
    cast_slice_mut(to).iter_mut().zip(cast_slice(from)).for_each(|(to, &id)| *to = shift(id));
}
