use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    ops::DerefMut,
    path::PathBuf,
    sync::Arc,
};

use graphfeed_graph::{
    Error as FileError, Features, Graph, NodeId, Storage, Table, Values, files, memory,
    store::Element,
};
use graphfeed_sample::{Buffer, View};

use super::{Budget, DiskFeatures, RowFile};
use crate::{Error, Result};

/// Collects computed rows, such as a hidden layer's: in memory if they fit, else in a scratch file.
#[doc(hidden)]
pub struct RowWriter {
    rows: usize,
    width: usize,
    destination: Destination,
}

enum Destination {
    Memory(Box<dyn Rows>),
    Disk { file: ScratchFile, places: Vec<u32>, written: u32, budget: Budget },
}

trait Rows: DerefMut<Target = [f32]> + Send + Sync {}
impl<T: DerefMut<Target = [f32]> + Send + Sync> Rows for T {}

impl AsRef<[f32]> for Box<dyn Rows> {
    fn as_ref(&self) -> &[f32] {
        self
    }
}

impl RowWriter {
    /// A place for `rows` rows, within the budget of `graph`'s features if they have one.
    pub fn new(graph: &Graph, rows: usize, width: usize) -> Result<Self> {
        let budget = Budget::of(graph);
        if rows.saturating_mul(width) <= budget.table() / size_of::<f32>() {
            if budget.0.is_some() {
                return Self::in_memory(rows, width);
            }
            // Each validation needs such tables, and fresh pages cost a third of its time.
            let destination = Destination::Memory(Box::new(Buffer::stale(rows * width)));
            return Ok(Self { rows, width, destination });
        }
        let (file, places) = (ScratchFile::new()?, vec![u32::MAX; rows]);
        Ok(Self {
            rows,
            width,
            destination: Destination::Disk { file, places, written: 0, budget },
        })
    }

    pub(crate) fn in_memory(rows: usize, width: usize) -> Result<Self> {
        Ok(Self {
            rows,
            width,
            destination: Destination::Memory(Box::new(memory::try_zeroed(rows * width)?)),
        })
    }

    /// Records a row for each of `nodes`. Rows that are written together are quick to read together.
    pub fn push(&mut self, nodes: &[NodeId], values: View) -> Result<()> {
        let (found, expected) = ([values.rows(), values.width()], [nodes.len(), self.width]);
        if found != expected {
            return Err(Error::Invalid(format!("rows have the shape {found:?}, not {expected:?}")));
        }
        for (row, node) in nodes.iter().enumerate() {
            let node = NodeId::checked(node.0, self.rows, || "a row to write".into())?.index();
            match &mut self.destination {
                Destination::Memory(table) => {
                    table[node * self.width..][..self.width].copy_from_slice(values.row(row));
                }
                Destination::Disk { file, places, written, .. } => {
                    file.append(values.row(row))?;
                    places[node] = *written;
                    *written += 1;
                }
            }
        }
        Ok(())
    }

    /// The rows as features. Only those that were written may be read.
    pub fn finish(self) -> Result<Arc<dyn Features>> {
        Ok(match self.destination {
            Destination::Memory(table) => {
                Arc::new(Table::unscanned(Values::F32(Storage::new(table)), self.width)?)
            }
            Destination::Disk { file, places, budget, .. } => {
                let features = DiskFeatures::new(file.finish(self.width)?, self.rows, budget);
                Arc::new(features.with_places(places, None))
            }
        })
    }
}

/// A file without a name, so that no crash leaves it behind. It is in the cache folder because the
/// temporary folder is often in memory.
pub(super) struct ScratchFile {
    file: BufWriter<File>,
    /// What errors call it.
    name: PathBuf,
}

impl ScratchFile {
    pub fn new() -> Result<Self> {
        let folder = files::cache_dir()?;
        let name = folder.join("(scratch file; GRAPHFEED_CACHE chooses its folder)");
        let file = fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        Ok(Self {
            file: BufWriter::with_capacity(1 << 20, file.map_err(FileError::io(&name))?),
            name,
        })
    }

    pub fn append(&mut self, values: &[f32]) -> Result<()> {
        let written = self.file.write_all(bytemuck::cast_slice(values));
        written.map_err(|cause| FileError::io(&self.name)(cause).into())
    }

    pub fn finish(self, width: usize) -> Result<RowFile> {
        let file =
            self.file.into_inner().map_err(|cause| FileError::io(&self.name)(cause.into()))?;
        Ok(RowFile::new(file.into(), self.name.into(), 0, Element::F32, width))
    }
}
