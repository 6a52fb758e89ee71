use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    ops::DerefMut,
    path::{Path, PathBuf},
    sync::Arc,
};

use graphfeed_kernels::{Buffer, View};

use super::paged::DiskFeatures;
use crate::{
    Element, Error, Features, NodeId, Result, RowFile, Storage, Table, Values,
    features::budget::Budget, files, memory,
};

/// Collects computed rows, such as a hidden layer's: in memory if they fit, else in a scratch file.
pub struct RowWriter {
    rows: usize,
    width: usize,
    destination: Destination,
}

enum Destination {
    Memory(Box<dyn TableMemory>),
    Disk { file: ScratchFile, places: Vec<u32>, budget: Budget },
}

/// A pooled buffer, or a vector that is freed with its table.
pub(super) trait TableMemory: DerefMut<Target = [f32]> + Send + Sync {}
impl<T: DerefMut<Target = [f32]> + Send + Sync> TableMemory for T {}

impl AsRef<[f32]> for Box<dyn TableMemory> {
    fn as_ref(&self) -> &[f32] {
        self
    }
}

pub(super) fn table_memory(len: usize, budget: Budget) -> Result<Box<dyn TableMemory>> {
    // Each validation needs such tables, and fresh pages cost a third of its time.
    Ok(match budget.pools(len * size_of::<f32>()) {
        true => Box::new(Buffer::stale(len)),
        false => Box::new(memory::try_zeroed(len)?),
    })
}

impl RowWriter {
    /// A place for `rows` rows, within `budget`.
    pub fn new(rows: usize, width: usize, budget: Budget) -> Result<Self> {
        let destination = if rows.saturating_mul(width) > budget.table() / size_of::<f32>() {
            Destination::Disk { file: ScratchFile::new()?, places: vec![u32::MAX; rows], budget }
        } else {
            Destination::Memory(table_memory(rows * width, budget)?)
        };
        Ok(Self { rows, width, destination })
    }

    /// A place in memory, however many the rows are.
    pub fn in_memory(rows: usize, width: usize) -> Result<Self> {
        let destination = Destination::Memory(Box::new(memory::try_zeroed(rows * width)?));
        Ok(Self { rows, width, destination })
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
                Destination::Disk { file, places, .. } => {
                    places[node] = (file.values() / self.width) as u32;
                    file.append(values.row(row))?;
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
            Destination::Disk { file, places, budget } => {
                let mut features = DiskFeatures::new(file.finish(self.width)?, self.rows, budget);
                features.places = Some(places);
                Arc::new(features)
            }
        })
    }
}

/// Values in a file without a name, so that no crash leaves it behind.
pub struct ScratchFile {
    file: BufWriter<File>,
    /// What errors call it.
    name: PathBuf,
    values: usize,
}

impl ScratchFile {
    /// A file in the cache folder, because the temporary folder is often in memory.
    pub fn new() -> Result<Self> {
        let folder = files::cache_dir()?;
        Self::open(&folder, folder.join("(scratch file; GRAPHFEED_CACHE chooses its folder)"))
    }

    /// A file in `folder`, which is created if need be.
    pub fn in_folder(folder: &Path) -> Result<Self> {
        Self::open(folder, folder.into())
    }

    fn open(folder: &Path, name: PathBuf) -> Result<Self> {
        let file = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        let file = BufWriter::with_capacity(1 << 20, file.map_err(Error::io(&name))?);
        Ok(Self { file, name, values: 0 })
    }

    /// How many values the file holds.
    pub fn values(&self) -> usize {
        self.values
    }

    /// Adds values at the end.
    pub fn append(&mut self, values: &[f32]) -> Result<()> {
        self.values += values.len();
        self.file.write_all(bytemuck::cast_slice(values)).map_err(Error::io(&self.name))
    }

    /// The values, as rows of `width`.
    pub fn finish(self, width: usize) -> Result<RowFile> {
        let file = self.file.into_inner().map_err(|cause| Error::io(&self.name)(cause.into()))?;
        let (file, path) = (file.into(), self.name.into());
        Ok(RowFile { file, path, offset: 0, element: Element::F32, width })
    }
}
