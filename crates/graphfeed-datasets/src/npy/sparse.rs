//! scipy's sparse matrices, as `save_npz` and gnn-benchmark write them.

use graphfeed_graph::{EdgeSource, EdgeVisitor, Edges, NodeId};

use super::{Archive, Array, EdgeArray};
use crate::{Error, Result, limits};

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

    /// An edge from row to column for each entry, and how many zeros were left out.
    ///
    /// The values are the weights, unless they are all 1.
    pub fn edges(&self, keeps_zeros: bool) -> Result<(Edges<'static>, usize)> {
        let (mut zeros, mut all_one, mut index) = (Vec::new(), true, 0);
        self.values.pieces(|piece: &[f64]| {
            for &value in piece {
                if value == 0.0 && !keeps_zeros {
                    zeros.push(index);
                } else {
                    all_one &= value as f32 == 1.0;
                }
                index += 1;
            }
            Ok(())
        })?;
        let weights = (!all_one).then(|| self.values.vector::<f32>()).transpose()?;
        let (count, places) = (zeros.len(), self.places.clone());
        let weights = weights.map(|mut all| {
            let mut keep = all_but(&zeros);
            all.retain(|_| keep());
            all
        });
        let edges = match count {
            0 => Edges::new(places),
            _ => Edges::new(Without { places, left_out: zeros }),
        };
        Ok((weights.into_iter().fold(edges, Edges::with_weights), count))
    }

    /// Each entry's row, column and value.
    pub fn entries(&self) -> Result<Vec<(u32, u32, f32)>> {
        let mut values = self.values.vector::<f32>()?.into_iter();
        let mut entries = Vec::with_capacity(values.len());
        self.places.read(&mut |rows, columns| {
            let places = rows.iter().zip(columns).zip(&mut values);
            entries.extend(places.map(|((row, column), value)| (row.0, column.0, value)));
            Ok(())
        })?;
        Ok(entries)
    }
}

/// A matrix's places, but for those at some rising indices.
struct Without {
    places: EdgeArray,
    left_out: Vec<usize>,
}

impl EdgeSource for Without {
    fn read(&self, visit: &mut EdgeVisitor) -> Result<()> {
        let mut keep = all_but(&self.left_out);
        self.places.read(&mut |from, to| {
            let kept = from.iter().copied().zip(to.iter().copied()).filter(|_| keep());
            let (from, to): (Vec<_>, Vec<_>) = kept.unzip();
            visit(&from, &to)
        })
    }
}

/// Tells for the indices 0, 1, 2 and so on whether they are not `left_out`.
fn all_but(left_out: &[usize]) -> impl FnMut() -> bool {
    let (mut left_out, mut indices) = (left_out.iter().peekable(), 0..);
    move || {
        let index = indices.next();
        left_out.next_if(|&&at| Some(at) == index).is_none()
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
