use graphfeed_graph::{Features, NodeId, Storage, check_gather};

use crate::{Error, Result, limits};

/// Features that are mostly zeros. A row is filled in as it is gathered, which costs about a copy.
#[derive(Debug)]
pub(crate) struct SparseRows {
    offsets: Storage<usize>,
    entries: Storage<(u32, f32)>,
    width: usize,
}

impl SparseRows {
    /// From (row, column, value) in any order. Values in one place add up, as in scipy.
    pub fn new([rows, width]: [usize; 2], mut entries: Vec<(u32, u32, f32)>) -> Result<Self> {
        if limits::width(width as u64, entries.len())? == 0 {
            return Err(Error::Invalid("there is not one feature".into()));
        }
        entries.sort_by_key(|&(row, column, _)| (row, column));
        let (mut offsets, mut summed) = (vec![0; rows + 1], Vec::with_capacity(entries.len()));
        for copies in entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (row, column, _) = copies[0];
            NodeId::checked(row, rows, || "the row of an entry".into())?;
            NodeId::checked(column, width, || format!("a column in row {row}"))?;
            let value: f32 = copies.iter().map(|entry| entry.2).sum();
            if !value.is_finite() {
                return Err(Error::Invalid(format!("row {row}, column {column} is {value}")));
            }
            summed.push((column, value));
            offsets[row as usize + 1] += 1;
        }
        (0..rows).for_each(|row| offsets[row + 1] += offsets[row]);
        Ok(Self { offsets: offsets.into(), entries: summed.into(), width })
    }
}

impl Features for SparseRows {
    fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    fn width(&self) -> usize {
        self.width
    }

    fn gather(&self, rows: &[u32], out: &mut [f32]) -> Result<()> {
        check_gather(self, rows, out)?;
        let (offsets, entries) = (&*self.offsets, &*self.entries);
        for (&row, out) in rows.iter().zip(out.chunks_exact_mut(self.width)) {
            out.fill(0.0);
            for &(column, value) in &entries[offsets[row as usize]..offsets[row as usize + 1]] {
                out[column as usize] = value;
            }
        }
        Ok(())
    }
}
