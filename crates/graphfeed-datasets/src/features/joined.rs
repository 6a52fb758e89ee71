use std::sync::Arc;

use graphfeed_graph::{Features, SparseTable, Storage, check_gather};

use crate::Result;

/// Marks a node that has no row in a file.
pub(crate) const NO_ROW: u32 = u32::MAX;

/// Features in which node `n` has the row `row_of[n]` of a file, or zeros.
pub(crate) fn joined(file: Arc<dyn Features>, row_of: Vec<u32>) -> Result<Arc<dyn Features>> {
    if row_of.iter().copied().eq(0..file.rows() as u32) {
        return Ok(file);
    }
    if let Some(table) = file.as_sparse() {
        let entries = |row: u32| (row != NO_ROW).then(|| table.row(row)).into_iter().flatten();
        return Ok(Arc::new(SparseTable::from_rows(
            table.width(),
            row_of.into_iter().map(entries),
        )?));
    }
    Ok(Arc::new(Joined { file, row_of: row_of.into() }))
}

#[derive(Debug)]
struct Joined {
    file: Arc<dyn Features>,
    row_of: Storage<u32>,
}

impl Features for Joined {
    fn rows(&self) -> usize {
        self.row_of.len()
    }

    fn width(&self) -> usize {
        self.file.width()
    }

    fn gather(&self, nodes: &[u32], out: &mut [f32]) -> Result<()> {
        check_gather(self, nodes, out)?;
        let row_of = &*self.row_of;
        let rows: Vec<_> = nodes.iter().map(|&node| row_of[node as usize]).collect();
        let mut end = 0;
        for run in rows.chunk_by(|&a, &b| (a == NO_ROW) == (b == NO_ROW)) {
            let start = end;
            end += run.len() * self.width();
            match run[0] {
                NO_ROW => out[start..end].fill(0.0),
                _ => self.file.gather(run, &mut out[start..end])?,
            }
        }
        Ok(())
    }
}
