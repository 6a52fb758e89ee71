//! A layer's output, kept for the next layer of exact inference.
//!
//! Rows that are too many for memory go to scratch files, one for each strip of columns. A sum over
//! neighbours treats each column alone, so it can load one strip at a time. A strip takes a fixed
//! number of bytes for each node, so the passes over the edges do not grow in number with the graph.

use std::{ops::Range, sync::Arc};

use bytemuck::{cast_slice, cast_slice_mut};
use graphfeed_kernels::{Buffer, View};
use rayon::prelude::*;

use super::{
    ScratchFile,
    writer::{TableMemory, table_memory},
};
use crate::{Error, NodeId, Result, RowFile, features::budget::Budget, memory};

/// Strips are whole cache lines wide, and vectors of any processor fit them.
const LINE: usize = 16;
const READ_VALUES: usize = 1 << 20;
const ABSENT: u32 = u32::MAX;

/// Some nodes, in the order that their rows have. Cloning is cheap.
#[derive(Clone)]
pub struct Places {
    of_node: Arc<[u32]>,
    rows: usize,
}

impl Places {
    /// Panics unless `nodes` are below `count`.
    pub fn new(nodes: &[NodeId], count: usize) -> Self {
        let mut of_node = vec![ABSENT; count];
        (0..).zip(nodes).for_each(|(place, node)| of_node[node.index()] = place);
        Self { of_node: of_node.into(), rows: nodes.len() }
    }

    /// Each node's row; `u32::MAX` if it has none.
    pub fn of_nodes(&self) -> &[u32] {
        &self.of_node
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }
}

/// A row for each of some nodes, in memory or in scratch files.
pub struct LayerRows {
    places: Places,
    width: usize,
    appended: usize,
    home: Home,
}

enum Home {
    Memory(Box<dyn TableMemory>),
    Disk(Vec<(Range<usize>, RowFile)>),
}

impl LayerRows {
    /// A place for rows that are going to be summed over neighbours.
    pub fn to_sum(places: Places, width: usize, budget: Budget) -> Result<Self> {
        let columns = budget.summed(places.rows) / size_of::<f32>() / places.rows.max(1);
        if width <= columns {
            return Self::in_memory(places, width, budget);
        }
        let lines = (width / LINE).max(1);
        let strips = lines.div_ceil((columns / LINE).max(1));
        let start =
            |strip: usize| if strip == strips { width } else { strip * lines / strips * LINE };
        Self::on_disk(places, (0..strips).map(|strip| start(strip)..start(strip + 1)))
    }

    /// A place for rows that are each read once.
    pub fn to_read(places: Places, width: usize, budget: Budget) -> Result<Self> {
        match places.rows * width * size_of::<f32>() <= budget.read_once() {
            true => Self::in_memory(places, width, budget),
            false => Self::on_disk(places, std::iter::once(0..width)),
        }
    }

    fn in_memory(places: Places, width: usize, budget: Budget) -> Result<Self> {
        let values = table_memory(places.rows * width, budget)?;
        Ok(Self { places, width, appended: 0, home: Home::Memory(values) })
    }

    fn on_disk(places: Places, strips: impl Iterator<Item = Range<usize>>) -> Result<Self> {
        let open = |columns: Range<usize>| {
            Ok((columns.clone(), ScratchFile::new()?.finish(columns.len())?))
        };
        let strips: Vec<_> = strips.map(open).collect::<Result<_>>()?;
        let width = strips.last().map_or(0, |(columns, _)| columns.end);
        Ok(Self { places, width, appended: 0, home: Home::Disk(strips) })
    }

    /// Which node has which row.
    pub fn places(&self) -> &Places {
        &self.places
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// All the rows, if they are in memory.
    pub fn view(&self) -> Option<View<'_>> {
        match &self.home {
            Home::Memory(values) => {
                Some(View::new(values, self.places.rows, self.width, self.width))
            }
            Home::Disk(_) => None,
        }
    }

    /// Records the next rows.
    pub fn append(&mut self, rows: View) -> Result<()> {
        let (first, width) = (self.appended, self.width);
        self.appended += rows.rows();
        if rows.width() != width || self.appended > self.places.rows {
            let (found, room) = ([rows.rows(), rows.width()], [self.places.rows - first, width]);
            self.appended = first;
            return Err(Error::Invalid(format!(
                "rows have the shape {found:?}, not up to {room:?}"
            )));
        }
        match &mut self.home {
            Home::Memory(values) => {
                pack(rows, &mut values[first * width..]);
                Ok(())
            }
            Home::Disk(strips) => strips.par_iter().try_for_each(|(columns, file)| {
                let mut values = Buffer::stale(rows.rows() * columns.len());
                pack(rows.columns(columns.clone()), &mut values);
                file.write_rows(first, cast_slice(&values))
            }),
        }
    }

    /// Writes the rows of `nodes` to the start of each `stride` values of `out`.
    pub fn read(&self, nodes: &[NodeId], out: &mut [f32], stride: usize) -> Result<()> {
        let place = |node: &NodeId| match self.places.of_node.get(node.index()) {
            Some(&place) if place != ABSENT => Ok(place),
            _ => Err(Error::Invalid(format!("row {node} was never written"))),
        };
        let places: Vec<_> = nodes.iter().map(place).collect::<Result<_>>()?;
        let (width, stride) = (self.width, stride.max(1));
        match &self.home {
            Home::Memory(values) => {
                for (&place, out) in places.iter().zip(out.chunks_mut(stride)) {
                    out[..width].copy_from_slice(&values[place as usize * width..][..width]);
                }
                Ok(())
            }
            Home::Disk(strips) => strips.iter().try_for_each(|(columns, file)| {
                let outs = out.chunks_mut(stride).map(|out| &mut out[columns.clone()]);
                let mut requests = Vec::from_iter(places.iter().copied().zip(outs));
                requests.sort_unstable_by_key(|&(place, _)| place);
                file.read(&mut requests, &mut Vec::new())
            }),
        }
    }

    /// Rows on disk for other `places`, made strip by strip. Panics if these rows are in memory.
    ///
    /// `compute` gets a strip of all the rows, and one of the `runs` of new rows to write.
    pub fn map_strips<E: From<Error> + Send>(
        &self,
        places: Places,
        runs: &[Range<usize>],
        compute: impl Fn(View, Range<usize>, &mut [f32]) -> Result<(), E> + Sync,
    ) -> Result<Self, E> {
        let strips = self.strips();
        let mapped = Self::on_disk(places, strips.iter().map(|strip| strip.0.clone()))?;
        let widest = strips.iter().map(|(columns, _)| columns.len()).max().unwrap_or(0);
        let mut values = memory::try_zeroed::<f32>(self.places.rows * widest)?;
        for ((_, file), (_, out_file)) in strips.iter().zip(mapped.strips()) {
            let (rows, width) = (self.places.rows, file.width);
            let reads = values[..rows * width].par_chunks_mut(READ_VALUES).enumerate();
            reads.try_for_each(|(index, values)| {
                let start = index * READ_VALUES * size_of::<f32>();
                file.read_bytes(start as u64, cast_slice_mut(values))
            })?;
            let strip = View::new(&values, rows, width, width);
            runs.par_iter().with_max_len(1).try_for_each(|run| {
                let mut out = Buffer::stale(run.len() * width);
                compute(strip, run.clone(), &mut out)?;
                Ok::<_, E>(out_file.write_rows(run.start, cast_slice(&out))?)
            })?;
        }
        Ok(mapped)
    }

    fn strips(&self) -> &[(Range<usize>, RowFile)] {
        let Home::Disk(strips) = &self.home else { panic!("rows in memory have no strips") };
        strips
    }
}

/// Copies `rows` end to end.
fn pack(rows: View, out: &mut [f32]) {
    for (row, out) in (0..rows.rows()).zip(out.chunks_exact_mut(rows.width().max(1))) {
        out.copy_from_slice(rows.row(row));
    }
}
