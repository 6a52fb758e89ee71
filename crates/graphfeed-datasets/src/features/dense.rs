//! Dense features go to memory or, during an import, through a scratch file, so they may be larger.

use std::{path::Path, sync::Arc};

use graphfeed_graph::{Features, RowFile, Table, check_gather, disk::ScratchFile};

use super::sparse::from_sparse_array;
use crate::{Error, Result, npy::Array};

/// Features from an array of `[nodes, features]`, or of `[nodes]` for a single feature.
pub(crate) fn from_array(array: &Array, scratch: Option<&Path>) -> Result<Arc<dyn Features>> {
    let width = match array.shape[..] {
        [_] => 1,
        [_, width] if width > 0 => width,
        _ => return Err(array.wrong_shape("[nodes, features]")),
    };
    if !array.column_major
        && let Some(table) = from_sparse_array(array, [array.shape[0], width])
    {
        return Ok(Arc::new(table));
    }
    if scratch.is_none() {
        return Ok(Arc::new(Table::unscanned(array.values::<f32>()?.into(), width)?));
    }
    let mut writer = DenseWriter::new(scratch)?;
    array.pieces(|piece| writer.push(piece))?;
    writer.finish(width, array.column_major)
}

/// Collects finite values, end to end.
pub(crate) enum DenseWriter {
    Memory(Vec<f32>),
    Disk(ScratchFile),
}

impl DenseWriter {
    /// With a `scratch` folder, values go to a nameless file there, which no crash leaves behind.
    pub fn new(scratch: Option<&Path>) -> Result<Self> {
        let Some(folder) = scratch else { return Ok(Self::Memory(Vec::new())) };
        Ok(Self::Disk(ScratchFile::in_folder(folder)?))
    }

    pub fn push(&mut self, more: &[f32]) -> Result<()> {
        match self {
            Self::Memory(values) => {
                let advice = "the features do not fit in memory; `graphfeed import` streams them";
                values.try_reserve(more.len()).map_err(|_| Error::Invalid(advice.into()))?;
                values.extend_from_slice(more);
                Ok(())
            }
            Self::Disk(file) => file.append(more),
        }
    }

    /// Only values on disk can be `column_major`.
    pub fn finish(self, width: usize, column_major: bool) -> Result<Arc<dyn Features>> {
        match self {
            Self::Memory(mut values) => {
                values.shrink_to_fit();
                Ok(Arc::new(Table::unscanned(values.into(), width)?))
            }
            Self::Disk(file) => {
                let rows = file.values() / width;
                Ok(Arc::new(ScratchFeatures { file: file.finish(width)?, rows, column_major }))
            }
        }
    }
}

/// Features in a scratch file. Quick only for runs of consecutive rows.
#[derive(Debug)]
struct ScratchFeatures {
    file: RowFile,
    rows: usize,
    column_major: bool,
}

impl ScratchFeatures {
    fn read_at(&self, index: usize, out: &mut [f32]) -> Result<()> {
        self.file.read_bytes((index * size_of::<f32>()) as u64, bytemuck::cast_slice_mut(out))
    }

    fn read_run(&self, first: usize, out: &mut [f32]) -> Result<()> {
        if !self.column_major {
            return self.read_at(first * self.width(), out);
        }
        let mut values = vec![0.0; out.len() / self.width()];
        (0..self.width()).try_for_each(|column| {
            self.read_at(column * self.rows + first, &mut values)?;
            out.chunks_exact_mut(self.width()).zip(&values).for_each(|(row, &x)| row[column] = x);
            Ok(())
        })
    }
}

impl Features for ScratchFeatures {
    fn rows(&self) -> usize {
        self.rows
    }

    fn width(&self) -> usize {
        self.file.width
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        check_gather(self, rows, out)?;
        let mut end = 0;
        for run in rows.chunk_by(|row, next| row + 1 == *next) {
            let start = end;
            end += run.len() * self.width();
            self.read_run(run[0] as usize, &mut out[start..end])?;
        }
        Ok(())
    }
}
