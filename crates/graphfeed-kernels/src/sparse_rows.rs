use std::sync::{Arc, OnceLock};

use crate::{Buffer, View, counting_sort, product::Sparse};

/// A matrix of mostly zeros, in compressed rows, plus a row that is added to every row.
#[derive(Debug)]
pub struct SparseRows {
    by_row: Entries,
    width: usize,
    shift: Option<Arc<[f32]>>,
    by_column: OnceLock<Entries>,
}

#[derive(Debug)]
struct Entries {
    offsets: Buffer<u32>,
    places: Buffer<u32>,
    values: Buffer<f32>,
}

impl Entries {
    fn sparse(&self) -> Sparse<'_> {
        let values = Some(View::new(&self.values, self.values.len(), 1, 1));
        Sparse { offsets: &self.offsets, columns: &self.places, values, row_scales: None }
    }
}

impl SparseRows {
    /// Row `i` has the entries `offsets[i]..offsets[i + 1]` of `columns` and `values`, on top of
    /// `shift`. What does not fit together makes a later use panic.
    pub fn new(
        offsets: Buffer<u32>,
        (columns, values): (Buffer<u32>, Buffer<f32>),
        width: usize,
        shift: Option<Arc<[f32]>>,
    ) -> Self {
        let by_row = Entries { offsets, places: columns, values };
        Self { by_row, width, shift, by_column: OnceLock::new() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.by_row.offsets.len() - 1
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// What is added to every row, as standardising does.
    pub fn shift(&self) -> Option<&[f32]> {
        self.shift.as_deref()
    }

    /// The entries, without the shift.
    pub fn by_row(&self) -> Sparse<'_> {
        self.by_row.sparse()
    }

    /// Their transpose, which a weight's gradient needs. It is built on first use.
    pub fn by_column(&self) -> Sparse<'_> {
        let transpose = || {
            let Entries { places: columns, values, .. } = &self.by_row;
            let mut offsets = Buffer::filled(self.width + 1, 0);
            let [mut order, mut rows] = [(); 2].map(|()| Buffer::stale(columns.len()));
            counting_sort(columns, &mut offsets, &mut order);
            let (by_row, rows, values) = (self.by_row(), &mut *rows, &**values);
            (0..self.rows()).for_each(|row| rows[by_row.range(row)].fill(row as u32));
            let entries = || order.iter().map(|&entry| entry as usize);
            Entries {
                offsets,
                places: Buffer::from_exact(entries().map(|entry| rows[entry])),
                values: Buffer::from_exact(entries().map(|entry| values[entry])),
            }
        };
        self.by_column.get_or_init(transpose).sparse()
    }

    /// A copy of the first rows. Panics if there are fewer.
    pub fn first(&self, rows: usize) -> Self {
        let Entries { offsets, places, values } = &self.by_row;
        let len = offsets[rows] as usize;
        let entries = (places[..len].into(), values[..len].into());
        Self::new(offsets[..=rows].into(), entries, self.width, self.shift.clone())
    }

    /// A copy in which `change` has had each row's number, columns and values.
    pub(crate) fn changed(&self, change: impl Fn(usize, &[u32], &mut [f32])) -> Self {
        let (mut copy, by_row) = (self.first(self.rows()), self.by_row());
        for (row, range) in (0..self.rows()).map(|row| (row, by_row.range(row))) {
            change(row, &by_row.columns[range.clone()], &mut copy.by_row.values[range]);
        }
        copy
    }

    pub(crate) fn bytes(&self) -> usize {
        let both = [Some(&self.by_row), self.by_column.get()].into_iter().flatten();
        both.map(|entries| 4 * entries.offsets.len() + 8 * entries.places.len()).sum()
    }

    pub(crate) fn filled_in(&self) -> Buffer<f32> {
        let (mut all, by_row) = (Buffer::stale(self.rows() * self.width), self.by_row());
        for (row, out) in all.chunks_exact_mut(self.width.max(1)).enumerate() {
            match self.shift() {
                Some(shift) => out.copy_from_slice(shift),
                None => out.fill(0.0),
            }
            let values = &self.by_row.values[by_row.range(row)];
            for (&column, value) in by_row.columns[by_row.range(row)].iter().zip(values) {
                out[column as usize] += value;
            }
        }
        all
    }
}
