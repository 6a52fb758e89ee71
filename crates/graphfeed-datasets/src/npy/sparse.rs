//! scipy's sparse matrices, as `save_npz` and gnn-benchmark write them.

use graphfeed_graph::{EdgeSource, Edges, NodeId};

use super::{Archive, Array, EdgeArray};
use crate::{Error, Result, features::SparseRows, limits};

pub(crate) struct SparseMatrix {
    pub shape: [usize; 2],
    /// Each entry's row as a source, and its column as a destination.
    pub places: EdgeArray,
    pub values: Array,
}

impl SparseMatrix {
    /// Whether `archive` holds a matrix under keys that start with `prefix`.
    pub fn is_in(archive: &Archive, prefix: &str) -> bool {
        ["shape", "data"].iter().all(|key| archive.has(&format!("{prefix}{key}")))
    }

    pub fn open(archive: &Archive, prefix: &str) -> Result<Self> {
        let has = |key: &str| archive.has(&format!("{prefix}{key}"));
        let array = |key: &str| archive.array(&format!("{prefix}{key}"));
        let (shape, values) = (array("shape")?, array("data")?);
        let entries = values.len();
        let per_entry = |key: &str| {
            let array = array(key)?;
            let expected = || array.wrong_shape(&format!("[{entries}], like that of the values"));
            if array.shape == [entries] { Ok(array) } else { Err(expected()) }
        };
        let [rows, columns] = shape.vector::<NodeId>()?[..] else {
            return Err(shape.wrong_shape("[2]"));
        };
        let format = if has("format") { array("format")?.texts()?.concat() } else { "csr".into() };
        let places = match format.as_str() {
            "coo" if has("coords") => EdgeArray::new(array("coords")?)?,
            "coo" => EdgeArray::Apart([(per_entry("row")?, 0), (per_entry("col")?, 0)], entries),
            "csr" | "csc" => {
                let (indptr, by_column) = (array("indptr")?, format == "csc");
                let count = if by_column { columns } else { rows }.index();
                let offsets = row_offsets(indptr.vector()?, count, entries);
                let offsets = offsets.map_err(|error| indptr.blame(error))?;
                EdgeArray::Compressed { offsets, others: per_entry("indices")?, by_column }
            }
            _ => {
                let problem =
                    format!("the sparse format is `{format}`; save it as csr, csc or coo");
                return Err(Error::content(&archive.path, problem));
            }
        };
        let listed = entries + if has("indptr") { array("indptr")?.len() } else { 0 };
        limits::nodes(rows.max(columns).0.into(), listed).map_err(|error| shape.blame(error))?;
        Ok(Self { shape: [rows.index(), columns.index()], places, values })
    }

    /// The number of nodes of the graph whose adjacency this is.
    pub fn nodes(&self) -> Result<usize> {
        match self.shape {
            [rows, columns] if rows == columns => Ok(rows),
            shape => {
                Err(self.values.error(format!("an adjacency matrix is square, not {shape:?}")))
            }
        }
    }

    /// The values, unless they are all 1.
    pub fn weights(&self) -> Result<Option<Vec<f32>>> {
        let mut all_one = true;
        self.values.pieces(|piece: &[f32]| {
            all_one &= piece.iter().all(|&value| value == 1.0);
            Ok(())
        })?;
        (!all_one).then(|| self.values.vector()).transpose()
    }

    /// An edge from row to column for each entry, with its value as the weight.
    pub fn edges(&self) -> Result<Edges<'static>> {
        let edges = Edges::new(self.places.clone());
        Ok(match self.weights()? {
            Some(weights) => edges.with_weights(weights),
            None => edges,
        })
    }

    pub fn features(&self) -> Result<SparseRows> {
        let mut values = self.values.vector::<f32>()?.into_iter();
        let mut entries = Vec::with_capacity(values.len());
        self.places.read(&mut |rows, columns| {
            let places = rows.iter().zip(columns).zip(&mut values);
            entries.extend(places.map(|((row, column), value)| (row.0, column.0, value)));
            Ok(())
        })?;
        SparseRows::new(self.shape, entries).map_err(|error| self.values.blame(error))
    }
}

/// Checks scipy's `indptr` against the numbers of rows and entries.
pub(crate) fn row_offsets(indptr: Vec<i64>, rows: usize, entries: usize) -> Result<Vec<usize>> {
    let spans = indptr.first() == Some(&0) && indptr.last() == Some(&(entries as i64));
    if !spans || indptr.len() - 1 != rows || !indptr.is_sorted() {
        return Err(Error::Invalid(format!(
            "`indptr` must rise from 0 to {entries} in {rows} steps"
        )));
    }
    Ok(indptr.into_iter().map(|offset| offset as usize).collect())
}
